//! The two facts that decide how every value of a message is written: its version, and whether
//! that version is flexible.

/// How a message is laid out.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub(crate) version: i16,
    /// Lengths are varints, and structs end in tagged fields (KIP-482).
    pub(crate) flexible: bool,
    /// The bytes have been checked before, so skipping them need only find their end.
    pub(crate) validated: bool,
}

impl Layout {
    #[inline]
    pub(crate) const fn new(version: i16, flexible: bool) -> Self {
        Self { version, flexible, validated: false }
    }

    /// Whether both give the same bytes. A list of strings may come from another API, where the
    /// same version number is flexible or not.
    #[inline]
    pub(crate) const fn is_like(self, other: Self) -> bool {
        self.version == other.version && self.flexible == other.flexible
    }
}
