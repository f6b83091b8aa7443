//! Why a pattern is refused, in words that a coordinator can pass on to its client.

use core::fmt;

use regex_syntax::ast;

/// Why a pattern was refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum PatternError {
    /// It is longer than 512 KiB.
    TooLong,
    /// Once compiled, it would take more than 256 KiB and 64 times its length, as nested
    /// repetitions can, or more than 16 MiB.
    TooComplex,
    /// Its groups and repetitions are nested more than 200 deep.
    TooDeep,
    /// A parenthesis has no partner.
    Parenthesis,
    /// A character class is not closed, has a range that runs backwards, or has an unknown name.
    Class,
    /// A backslash comes last, or starts an escape that RE2 lacks, such as a back-reference.
    Escape,
    /// A repetition has nothing to repeat, follows another, or has bounds that RE2 does not allow.
    Repetition,
    /// What follows `(?` is neither a name nor RE2's flags. Look-around is one such thing.
    Group,
    /// [Matching](super::TopicPattern::select) it took far more work than the names call for.
    TooSlow,
}

impl PatternError {
    pub(super) const fn message(self) -> &'static str {
        match self {
            Self::TooLong => "the pattern is longer than 512 KiB",
            Self::TooComplex => "the pattern would take too much memory once compiled",
            Self::TooSlow => "the pattern takes too long to match",
            Self::TooDeep => "the pattern is nested more than 200 deep",
            Self::Parenthesis => "the pattern has a parenthesis with no partner",
            Self::Class => {
                "the pattern has a character class that is unclosed, reversed or unknown"
            }
            Self::Escape => "the pattern has an escape that RE2 lacks, such as a back-reference",
            Self::Repetition => {
                "the pattern has a repetition of nothing or of a repetition, or a count that is \
                 reversed or above 1000"
            }
            Self::Group => "the pattern has a `(?` that RE2 lacks, such as look-around",
        }
    }
}

impl From<regex_syntax::Error> for PatternError {
    /// Escapes have been checked by then, and all that can be wrong with a class is its range.
    fn from(error: regex_syntax::Error) -> Self {
        use ast::ErrorKind::*;
        let regex_syntax::Error::Parse(error) = error else { return Self::Class };
        match error.kind() {
            NestLimitExceeded(_) => Self::TooDeep,
            GroupUnclosed | GroupUnopened => Self::Parenthesis,
            RepetitionMissing | RepetitionCountInvalid => Self::Repetition,
            ClassRangeInvalid | ClassRangeLiteral | ClassEscapeInvalid => Self::Class,
            _ => Self::Group,
        }
    }
}

impl fmt::Display for PatternError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl core::error::Error for PatternError {}
