//! The entry points for reading and writing messages.

#[cfg(feature = "alloc")]
use alloc::vec::Vec;

#[cfg(feature = "bytes")]
use bytes::Bytes;

use super::api_key::ApiKey;
use super::encoder::Encoder;
#[cfg(feature = "alloc")]
use super::envelope::append;
use super::envelope::{Body, Envelope};
use super::error::{DecodeError, DecodeErrorKind, EncodeError, EncodeErrorKind};
use super::field::Field;
use super::header::{RequestHeader, ResponseHeader};
use super::inspect::Inspect;
use super::item::Item;
use super::layout::Layout;
use super::read::{self, Fault};
#[cfg(feature = "bytes")]
use super::shared;
use super::versions::Versions;

/// The body of a request or response, or a stored record, in all its versions.
///
/// A decoded message borrows its bytes. To own one, keep the bytes, or use `Owned`.
pub trait Message<'a>: Item<'a> + Inspect + Default + Send + Sync {
    /// Kafka's name for it, such as `FetchRequest`.
    const NAME: &'static str;
    /// The versions that this build knows. See [`ApiKey::versions`] before using the newest.
    const VERSIONS: Versions;
    /// The versions that have compact lengths and tagged fields.
    const FLEXIBLE_VERSIONS: Versions;

    /// Whether `version` has compact lengths and tagged fields.
    #[inline]
    fn is_flexible(version: i16) -> bool {
        Self::FLEXIBLE_VERSIONS.contains(version)
    }

    /// Checks all of `body` and returns a view of it. Fields that `version` lacks have their
    /// defaults.
    ///
    /// Bytes after a request are ignored, as Kafka ignores them: some clients send a few. After any
    /// other message they are an error, since the likely cause is a wrong version.
    #[inline]
    fn decode(body: &'a [u8], version: i16) -> Result<Self, DecodeError> {
        match Self::decode_prefix(body, version)? {
            (message, []) => Ok(message),
            (request, _) if Self::NAME.ends_with("Request") => Ok(request),
            (_, rest) => {
                let fault = Fault::at(rest, DecodeErrorKind::TrailingBytes);
                Err(read::decode_error(fault, body, Self::NAME, version))
            }
        }
    }

    /// Like [`decode`](Self::decode), but also returns what follows the message.
    #[inline]
    fn decode_prefix(bytes: &'a [u8], version: i16) -> Result<(Self, &'a [u8]), DecodeError> {
        if !Self::VERSIONS.contains(version) {
            return Err(DecodeError::new(DecodeErrorKind::UnsupportedVersion, Self::NAME, version));
        }
        match Self::read(bytes, Layout::new(version, Self::is_flexible(version))) {
            Ok((rest, message)) => Ok((message, rest)),
            Err(error) => Err(read::decode_error(error, bytes, Self::NAME, version)),
        }
    }

    /// Writes the body at the start of `buffer` and returns its size.
    ///
    /// A field that `version` lacks is dropped if the schema calls it ignorable. Otherwise it must
    /// have its default. After an error the buffer's contents mean nothing.
    #[inline]
    fn encode(&self, version: i16, buffer: &mut [u8]) -> Result<usize, EncodeError> {
        Envelope::None.encode(self, version, Encoder::new(buffer))
    }

    /// Appends the body to `buffer` and returns its size. An error leaves `buffer` as it was.
    #[cfg(feature = "alloc")]
    #[inline]
    fn encode_to_vec(&self, version: i16, buffer: &mut Vec<u8>) -> Result<usize, EncodeError> {
        append(buffer, |room| self.encode(version, room))
    }

    /// The size of the body.
    #[inline]
    fn encoded_len(&self, version: i16) -> Result<usize, EncodeError> {
        self.encode(version, &mut []).or_else(|error| error.needed().ok_or(error))
    }
}

/// A message that a client sends.
pub trait Request<'a>: Message<'a> {
    /// The key of its API.
    const KEY: ApiKey;
    /// What answers it, in the same version.
    type Response<'r>: Response<'r>;

    /// Writes a whole frame (size, header and body) at the start of `buffer` and returns its size.
    #[inline]
    fn encode_frame(
        &self,
        version: i16,
        correlation_id: i32,
        client_id: Option<&str>,
        buffer: &mut [u8],
    ) -> Result<usize, EncodeError> {
        let header = RequestHeader::new(Self::KEY, version, correlation_id);
        Envelope::Request(&header.with_client_id(client_id)).encode(
            self,
            version,
            Encoder::new(buffer),
        )
    }

    /// Appends a whole frame to `buffer` and returns its size. An error leaves `buffer` as it was.
    #[cfg(feature = "alloc")]
    #[inline]
    fn encode_frame_to_vec(
        &self,
        version: i16,
        correlation_id: i32,
        client_id: Option<&str>,
        buffer: &mut Vec<u8>,
    ) -> Result<usize, EncodeError> {
        append(buffer, |room| self.encode_frame(version, correlation_id, client_id, room))
    }

    /// Writes a whole frame as chunks to send one after another, without copying large payloads.
    ///
    /// Record batches, other bytes and decoded lists of 1 KiB or more that lie inside one of
    /// `owners` become chunks that share its memory. Everything else is copied.
    #[cfg(feature = "bytes")]
    #[inline]
    fn encode_frame_shared(
        &self,
        version: i16,
        correlation_id: i32,
        client_id: Option<&str>,
        owners: &[Bytes],
    ) -> Result<Vec<Bytes>, EncodeError> {
        let header = RequestHeader::new(Self::KEY, version, correlation_id);
        shared::encode(Envelope::Request(&header.with_client_id(client_id)), self, version, owners)
    }
}

/// A message that a broker sends.
pub trait Response<'a>: Message<'a> {
    /// The key of its API.
    const KEY: ApiKey;

    /// Writes a whole frame (size, header and body) at the start of `buffer` and returns its size.
    #[inline]
    fn encode_frame(
        &self,
        version: i16,
        correlation_id: i32,
        buffer: &mut [u8],
    ) -> Result<usize, EncodeError> {
        let header = ResponseHeader::new(correlation_id);
        Envelope::Response(&header, Self::KEY).encode(self, version, Encoder::new(buffer))
    }

    /// Appends a whole frame to `buffer` and returns its size. An error leaves `buffer` as it was.
    #[cfg(feature = "alloc")]
    #[inline]
    fn encode_frame_to_vec(
        &self,
        version: i16,
        correlation_id: i32,
        buffer: &mut Vec<u8>,
    ) -> Result<usize, EncodeError> {
        append(buffer, |room| self.encode_frame(version, correlation_id, room))
    }

    /// Writes a whole frame as chunks. See [`Request::encode_frame_shared`].
    #[cfg(feature = "bytes")]
    #[inline]
    fn encode_frame_shared(
        &self,
        version: i16,
        correlation_id: i32,
        owners: &[Bytes],
    ) -> Result<Vec<Bytes>, EncodeError> {
        let header = ResponseHeader::new(correlation_id);
        shared::encode(Envelope::Response(&header, Self::KEY), self, version, owners)
    }
}

impl<'a, M: Message<'a>> Body for M {
    #[inline]
    fn name(&self) -> &'static str {
        M::NAME
    }

    #[inline]
    fn write_body(&self, encoder: &mut Encoder<'_>, version: i16) {
        const WHOLE: &Field = &Field::new("", 0, i16::MAX);
        if M::VERSIONS.contains(version) {
            self.write(encoder, Layout::new(version, M::is_flexible(version)), WHOLE);
        } else {
            encoder.refuse(EncodeErrorKind::UnsupportedVersion, None);
        }
    }
}
