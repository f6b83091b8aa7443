//! The codecs that a batch can name, whether or not this build has them.

use core::fmt;

/// How a batch's records are compressed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Compression {
    /// Not at all.
    #[default]
    None = 0,
    /// gzip.
    Gzip = 1,
    /// Snappy, bare or in the framing of Java's client.
    Snappy = 2,
    /// LZ4 frames.
    Lz4 = 3,
    /// Zstandard, from magic 2 on.
    Zstd = 4,
}

impl Compression {
    /// Its name in Kafka's `compression.type` setting.
    pub const fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Gzip => "gzip",
            Self::Snappy => "snappy",
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
        }
    }

    /// The Cargo feature that it needs.
    pub const fn feature(self) -> Option<&'static str> {
        if matches!(self, Self::None) { None } else { Some(self.name()) }
    }

    /// Whether this build can read and write it.
    pub const fn is_available(self) -> bool {
        match self {
            Self::None => true,
            Self::Gzip => cfg!(feature = "gzip"),
            Self::Snappy => cfg!(feature = "snappy"),
            Self::Lz4 => cfg!(feature = "lz4"),
            Self::Zstd => cfg!(feature = "zstd"),
        }
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
