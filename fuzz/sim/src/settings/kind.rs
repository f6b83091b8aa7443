//! The values that a setting can have.

use crate::error::quoted;
use crate::share::OffsetReset;

/// A reply of any version can carry it.
const MAX_VALUE_LEN: usize = i16::MAX as usize;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Bool,
    /// From the first to the second.
    Int(i32, i32),
    /// From this up.
    Long(i64),
    /// -1, or from 1 to 9.
    GzipLevel,
    /// From 0 to 1.
    Ratio,
    Text,
    OneOf(&'static [&'static str]),
    /// `earliest`, `latest`, or `by_duration:` and an ISO 8601 duration.
    Reset,
    List,
    ListOf(&'static [&'static str]),
    /// `*`, or a list of `PARTITION:BROKER`.
    Replicas,
}

impl Kind {
    pub(crate) const fn int_from(min: i32) -> Self {
        Self::Int(min, i32::MAX)
    }

    /// The `config_type` of DescribeConfigs.
    pub(crate) fn code(self) -> i8 {
        match self {
            Self::Bool => 1,
            Self::Text | Self::OneOf(_) | Self::Reset => 2,
            Self::Int(..) | Self::GzipLevel => 3,
            Self::Long(_) => 5,
            Self::Ratio => 6,
            Self::List | Self::ListOf(_) | Self::Replicas => 7,
        }
    }

    pub(super) fn is_list(self) -> bool {
        self.code() == Self::List.code()
    }

    /// The value as Kafka would describe it, or why the setting `name` cannot have it.
    pub(super) fn normalize(self, name: &str, text: &str) -> Result<String, String> {
        if text.len() > MAX_VALUE_LEN {
            return Err(format!("the value of `{name}` is longer than {MAX_VALUE_LEN} bytes"));
        }
        self.parse(text.trim())
            .ok_or_else(|| format!("`{name}` must be {}, not {}", self.allowed(), quoted(text)))
    }

    fn parse(self, text: &str) -> Option<String> {
        let number = |is_allowed: &dyn Fn(i64) -> bool| {
            text.parse().ok().filter(|&it| is_allowed(it)).map(|it| it.to_string())
        };
        let list = |is_allowed: &dyn Fn(&str) -> bool| {
            items(text).all(is_allowed).then(|| Vec::from_iter(items(text)).join(","))
        };
        match self {
            Self::Bool => Self::OneOf(&["true", "false"]).parse(&text.to_ascii_lowercase()),
            Self::Int(min, max) => number(&|it| (min.into()..=max.into()).contains(&it)),
            Self::Long(min) => number(&|it| it >= min),
            Self::GzipLevel => number(&|it| matches!(it, -1 | 1..=9)),
            Self::Ratio => {
                let ratio = text.parse::<f64>().ok().filter(|it| (0.0..=1.0).contains(it));
                ratio.map(|it| format!("{it:?}"))
            }
            Self::Text => Some(text.into()),
            Self::OneOf(words) => words.contains(&text).then(|| text.into()),
            Self::Reset => OffsetReset::parse(text).map(|_| text.into()),
            Self::List => list(&|_| true),
            Self::ListOf(words) => list(&|item| words.contains(&item)),
            Self::Replicas => list(&|item| {
                let is_number = |text: &str| text.parse::<u32>().is_ok();
                text == "*"
                    || item.split_once(':').is_some_and(|it| is_number(it.0) && is_number(it.1))
            }),
        }
    }

    fn allowed(self) -> String {
        match self {
            Self::Bool => "true or false".into(),
            Self::Int(min, max) => format!("a whole number from {min} to {max}"),
            Self::Long(min) => format!("a whole number from {min} to {}", i64::MAX),
            Self::GzipLevel => "-1, or a whole number from 1 to 9".into(),
            Self::Ratio => "a number from 0 to 1".into(),
            Self::Text | Self::List => "text".into(),
            Self::OneOf(words) => format!("one of {}", words.join(", ")),
            Self::Reset => "earliest, latest, or a duration such as by_duration:PT1H".into(),
            Self::ListOf(words) => format!("a list of any of {}", words.join(", ")),
            Self::Replicas => "* or a list of PARTITION:BROKER".into(),
        }
    }
}

pub(super) fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}
