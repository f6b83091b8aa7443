//! The numbers that name APIs.

use core::fmt;

use super::versions::Versions;

/// The number of an API. Unknown numbers are kept.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ApiKey(i16);

impl ApiKey {
    /// The key with this number.
    #[inline]
    pub const fn new(code: i16) -> Self {
        Self(code)
    }

    /// Its number.
    #[inline]
    pub const fn code(self) -> i16 {
        self.0
    }

    /// Kafka's name for the API, such as `OffsetCommit`, or `None` if this build does not know it.
    pub const fn name(self) -> Option<&'static str> {
        match self.facts() {
            Some((name, ..)) => Some(name),
            None => None,
        }
    }

    /// The versions that this build knows.
    ///
    /// They grow with Kafka's releases, and a new version may need fields that your code does not
    /// set. Negotiate no higher than the version that you wrote it for.
    #[inline]
    pub const fn versions(self) -> Option<Versions> {
        match self.facts() {
            Some((_, versions, _)) => Some(versions),
            None => None,
        }
    }

    /// Whether a version has tagged fields. Every API that is newer than this build has.
    #[inline]
    pub(crate) const fn is_flexible(self, version: i16) -> bool {
        match self.facts() {
            Some((.., flexible)) => version >= flexible,
            None => true,
        }
    }
}

impl fmt::Display for ApiKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.pad(name),
            None => write!(f, "API {}", self.0),
        }
    }
}

impl fmt::Debug for ApiKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
