//! Sets of message versions.

use std::ops::{BitAnd, BitOr, Sub};
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};

/// A bit for each of the versions 0 to 63.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VersionSet(u64);

impl VersionSet {
    pub fn only(version: u32) -> Self {
        Self(1 << version)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    pub fn contains(self, version: u32) -> bool {
        !(self & Self::only(version)).is_empty()
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = u32> {
        (0..u64::BITS).filter(move |&version| self.contains(version))
    }

    /// The first and last version. The generated code cannot express gaps.
    pub fn bounds(self) -> Result<(u32, u32)> {
        let min = self.iter().next().context("there are no versions")?;
        let max = self.0.ilog2();
        ensure!(max - min + 1 == self.len(), "the versions from {min} to {max} have a gap");
        Ok((min, max))
    }
}

/// Reads the schemas' notation: `none`, `3`, `3+` or `3-5`.
impl FromStr for VersionSet {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let from = |version: &str| {
            u64::MAX.checked_shl(version.parse()?).context("versions above 63 are not supported")
        };
        Ok(Self(match (text.strip_suffix('+'), text.split_once('-').unwrap_or((text, text))) {
            _ if text == "none" => 0,
            (Some(min), _) => from(min)?,
            (None, (min, max)) => from(min)? & !(from(max)? << 1),
        }))
    }
}

impl BitAnd for VersionSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for VersionSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for VersionSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
