//! Why a message could not be read or written.

use core::fmt;

use super::field::Field;

/// What is wrong with the bytes of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum DecodeErrorKind {
    /// The input ends inside a value, or a length promises more than there is.
    Truncated,
    /// A variable-length integer does not fit its type.
    VarintTooLong,
    /// A string is not UTF-8.
    InvalidUtf8,
    /// A string is longer than 32,767 bytes.
    StringTooLong,
    /// A field is null in a version that does not allow it.
    UnexpectedNull,
    /// Tagged fields are repeated or not in ascending order.
    TagOutOfOrder,
    /// A tagged field appears in a version that does not have it.
    TagNotInVersion,
    /// Bytes are left over after a response, a stored record or a tagged field.
    TrailingBytes,
    /// This build does not know the version. The bytes may be sound.
    UnsupportedVersion,
    /// This build does not know the API key, or its feature is off. The bytes may be sound.
    UnsupportedApi,
}

/// A message that could not be read: what is wrong, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct DecodeError {
    kind: DecodeErrorKind,
    place: Place,
    position: usize,
}

impl DecodeError {
    pub(crate) const fn new(kind: DecodeErrorKind, message: &'static str, version: i16) -> Self {
        Self { kind, place: Place { message, version, field: None }, position: 0 }
    }

    pub(crate) const fn at(self, field: Option<&'static Field>, position: usize) -> Self {
        Self { place: Place { field, ..self.place }, position, ..self }
    }

    /// What is wrong.
    pub const fn kind(&self) -> DecodeErrorKind {
        self.kind
    }

    /// Whether the peer is merely newer or older than this build, rather than at fault.
    pub const fn is_incompatibility(&self) -> bool {
        matches!(self.kind, DecodeErrorKind::UnsupportedVersion | DecodeErrorKind::UnsupportedApi)
    }

    /// The name of the message, such as `FetchResponse`.
    pub const fn message(&self) -> &'static str {
        self.place.message
    }

    /// The version that it was read as.
    pub const fn version(&self) -> i16 {
        self.place.version
    }

    /// The innermost field that was being read.
    pub const fn field(&self) -> Option<&'static Field> {
        self.place.field
    }

    /// The offset of the fault in the bytes that were given to `decode`.
    pub const fn position(&self) -> usize {
        self.position
    }
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use DecodeErrorKind::*;
        write!(f, "cannot read {}", self.place)?;
        if !self.is_incompatibility() {
            write!(f, ", at byte {}", self.position)?;
        }
        f.write_str(match self.kind {
            Truncated => ": the data ends too early",
            VarintTooLong => ": a varint is too long",
            InvalidUtf8 => ": a string is not UTF-8",
            StringTooLong => ": a string is longer than 32767 bytes",
            UnexpectedNull => ": null is not allowed in this version",
            TagOutOfOrder => ": tagged fields are repeated or out of order",
            TagNotInVersion => ": this version does not have the tagged field",
            TrailingBytes => ": bytes are left over; check the version",
            UnsupportedVersion => ": this build of kafka-wire does not know the version",
            UnsupportedApi => ": the API is unknown, or its feature of kafka-wire is off",
        })
    }
}

impl core::error::Error for DecodeError {}

/// Why a message cannot be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum EncodeErrorKind {
    /// The buffer is too small; [`EncodeError::needed`] has the size that will do.
    BufferTooSmall,
    /// The message is larger than the 2 GiB that a frame can hold.
    TooLarge,
    /// A string is longer than 32,767 bytes.
    StringTooLong,
    /// A field is null in a version that does not allow it.
    NullNotInVersion,
    /// A field that changes the message's meaning is set, and the version does not have it.
    FieldNotInVersion,
    /// There are unknown tagged fields, and the version has no tagged fields.
    TagsNotInVersion,
    /// An unknown tagged field has the number of one that the struct knows.
    TagIsKnown,
    /// This build does not know the version.
    UnsupportedVersion,
    /// A mapping hid a name or an address that is in no list.
    #[cfg(feature = "proxy")]
    Hidden,
}

/// A message that could not be written: what is wrong, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct EncodeError {
    kind: EncodeErrorKind,
    place: Place,
    size: usize,
}

impl EncodeError {
    #[cold]
    pub(crate) const fn new(
        kind: EncodeErrorKind,
        message: &'static str,
        version: i16,
        field: Option<&'static Field>,
        size: usize,
    ) -> Self {
        Self { kind, place: Place { message, version, field }, size }
    }

    /// What is wrong.
    pub const fn kind(&self) -> EncodeErrorKind {
        self.kind
    }

    /// The size of buffer that will do, if a too small one is all that is wrong.
    pub const fn needed(&self) -> Option<usize> {
        match self.kind {
            EncodeErrorKind::BufferTooSmall => Some(self.size),
            _ => None,
        }
    }

    /// Whether the message is sound but this version cannot express it.
    pub const fn is_incompatibility(&self) -> bool {
        use EncodeErrorKind::*;
        matches!(
            self.kind,
            NullNotInVersion | FieldNotInVersion | TagsNotInVersion | UnsupportedVersion
        )
    }

    /// The name of the message, such as `FetchRequest`.
    pub const fn message(&self) -> &'static str {
        self.place.message
    }

    /// The version that it was written as.
    pub const fn version(&self) -> i16 {
        self.place.version
    }

    /// The first field that could not be written.
    pub const fn field(&self) -> Option<&'static Field> {
        self.place.field
    }
}

impl fmt::Display for EncodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use EncodeErrorKind::*;
        write!(f, "cannot write {}: ", self.place)?;
        match (self.kind, self.place.field) {
            (BufferTooSmall, _) => write!(f, "it needs a buffer of {} bytes", self.size),
            (TooLarge, _) => write!(f, "its {} bytes exceed a frame's 2 GiB", self.size),
            (StringTooLong, _) => f.write_str("a string is longer than 32767 bytes"),
            (NullNotInVersion, _) => f.write_str("null is not allowed in this version"),
            (FieldNotInVersion, Some(field)) => write!(
                f,
                "only versions {} have the field; use one of them or leave it at its default",
                field.versions()
            ),
            (FieldNotInVersion, None) => f.write_str("this version does not have the field"),
            (TagsNotInVersion, _) => f.write_str("this version cannot carry unknown tagged fields"),
            (TagIsKnown, _) => f.write_str("an unknown tagged field has a known field's tag"),
            #[cfg(feature = "proxy")]
            (Hidden, _) => f.write_str("the mapping hides a value that the message cannot lack"),
            (UnsupportedVersion, _) => {
                f.write_str("this build of kafka-wire does not know the version")
            }
        }
    }
}

impl core::error::Error for EncodeError {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
struct Place {
    message: &'static str,
    version: i16,
    field: Option<&'static Field>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} v{}", self.message, self.version)?;
        self.field
            .filter(|_| !cfg!(kafka_terse))
            .map_or(Ok(()), |field| write!(f, ", field {field}"))
    }
}
