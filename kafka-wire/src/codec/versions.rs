//! Ranges of versions.

use core::fmt;

/// An inclusive range of versions of a message or a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Versions {
    min: i16,
    max: i16,
}

impl Versions {
    pub(crate) const NONE: Self = Self::new(i16::MAX, i16::MIN);

    /// The versions from `min` to `max`; none if `min` is the greater.
    #[inline]
    pub const fn new(min: i16, max: i16) -> Self {
        Self { min, max }
    }

    /// The oldest version.
    #[inline]
    pub const fn min(self) -> i16 {
        self.min
    }

    /// The newest version.
    #[inline]
    pub const fn max(self) -> i16 {
        self.max
    }

    /// Whether `version` is in the range.
    #[inline]
    pub const fn contains(self, version: i16) -> bool {
        self.min <= version && version <= self.max
    }
}

impl fmt::Display for Versions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.min, self.max) {
            (min, max) if min > max => f.write_str("none"),
            (min, max) if min == max => write!(f, "{min}"),
            (min, i16::MAX) => write!(f, "{min}+"),
            (min, max) => write!(f, "{min}-{max}"),
        }
    }
}
