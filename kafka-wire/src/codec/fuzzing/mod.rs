//! Valid random messages, for fuzzing and property-testing code that handles Kafka's protocol.
//!
//! A message borrows its bytes, so what [`Arbitrary`] yields is a frame to decode it from.
//!
//! ```
//! use arbitrary::{Arbitrary, Unstructured};
//! use kafka_wire::{RequestHeader, fuzzing::RequestFrame, messages::AnyRequest};
//!
//! let frame = RequestFrame::arbitrary(&mut Unstructured::new(b"any bytes at all"))?;
//! let (header, body) = RequestHeader::decode(&frame.bytes()[4..])?;
//! let request = AnyRequest::decode(body, header.api_key(), header.api_version())?;
//! assert_eq!(request.key(), frame.key());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub(crate) mod shape;

use alloc::vec::Vec;

use arbitrary::{Arbitrary, Error, Result, Unstructured};

use super::encoder::Encoder;
use super::envelope::{Body, Envelope, append};
use super::layout::Layout;
use crate::messages::{AnyRequest, AnyResponse};
use crate::{ApiKey, EncodeError, Message, RequestHeader, ResponseHeader};
use shape::{Generator, Shape};

/// A valid body of `M`, or [`Error::IncorrectFormat`] if `M` has no such version.
pub fn body<'a, M: Message<'a>>(source: &mut Unstructured<'_>, version: i16) -> Result<Vec<u8>> {
    if !M::VERSIONS.contains(version) {
        return Err(Error::IncorrectFormat);
    }
    Generator::run(source, &M::SHAPE, Layout::new(version, M::is_flexible(version)))
}

/// Writes the body of a [`Message`], [`AnyRequest`] or [`AnyResponse`] field by field.
///
/// Ordinary encoding copies a decoded list whose version stays the same, so a round trip through
/// it says nothing about how the list's elements are written.
pub fn rewrite(message: &impl Body, version: i16) -> core::result::Result<Vec<u8>, EncodeError> {
    let mut body = Vec::new();
    append(&mut body, |room| Envelope::None.encode(message, version, Encoder::rewriting(room)))?;
    Ok(body)
}

macro_rules! frame {
    ($(#[$doc:meta])* $frame:ident, $any:ident, $envelope:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $frame(Frame);

        impl $frame {
            /// A frame of one API and version, or [`Error::IncorrectFormat`] if this build lacks
            /// it.
            #[inline]
            pub fn of(source: &mut Unstructured<'_>, key: ApiKey, version: i16) -> Result<Self> {
                let raw = raw_body(source, $any::shape(key), key, version)?;
                let message = $any::decode(&raw, key, version).map_err(|_| Error::IncorrectFormat)?;
                $envelope(source, key, version, &message).map(Self)
            }

            /// Its API.
            pub fn key(&self) -> ApiKey {
                self.0.key
            }

            /// The version of its body.
            pub fn version(&self) -> i16 {
                self.0.version
            }

            /// All of it: size, header and body.
            pub fn bytes(&self) -> &[u8] {
                &self.0.bytes
            }
        }

        impl<'a> Arbitrary<'a> for $frame {
            #[inline]
            fn arbitrary(source: &mut Unstructured<'a>) -> Result<Self> {
                let built = ApiKey::ALL.iter().filter(|&&key| $any::shape(key).is_some());
                let key = *source.choose(&built.copied().collect::<Vec<_>>())?;
                let versions = key.versions().ok_or(Error::IncorrectFormat)?;
                let version = source.int_in_range(versions.min()..=versions.max())?;
                Self::of(source, key, version)
            }
        }
    };
}

frame! {
    /// A valid request of any API whose feature is on, byte for byte as Java would write it.
    RequestFrame, AnyRequest, Frame::request
}

frame! {
    /// A valid response of any API whose feature is on, byte for byte as Java would write it.
    ResponseFrame, AnyResponse, Frame::response
}

#[derive(Clone, Debug)]
struct Frame {
    key: ApiKey,
    version: i16,
    bytes: Vec<u8>,
}

impl Frame {
    fn request(
        source: &mut Unstructured<'_>,
        key: ApiKey,
        version: i16,
        body: &dyn Body,
    ) -> Result<Self> {
        let header = RequestHeader::new(key, version, source.arbitrary()?);
        let header = header.with_client_id(*source.choose(&[None, Some(""), Some("client")])?);
        Self::new(Envelope::Request(&header), key, version, body)
    }

    fn response(
        source: &mut Unstructured<'_>,
        key: ApiKey,
        version: i16,
        body: &dyn Body,
    ) -> Result<Self> {
        let header = ResponseHeader::new(source.arbitrary()?);
        Self::new(Envelope::Response(&header, key), key, version, body)
    }

    /// Rewriting drops the tagged fields that came out at their default.
    fn new(envelope: Envelope<'_>, key: ApiKey, version: i16, body: &dyn Body) -> Result<Self> {
        let mut bytes = Vec::new();
        append(&mut bytes, |room| envelope.encode(body, version, Encoder::rewriting(room)))
            .map_err(|_| Error::IncorrectFormat)?;
        Ok(Self { key, version, bytes })
    }
}

fn raw_body(
    source: &mut Unstructured<'_>,
    shape: Option<&Shape>,
    key: ApiKey,
    version: i16,
) -> Result<Vec<u8>> {
    let layout = Layout::new(version, key.is_flexible(version));
    Generator::run(source, shape.ok_or(Error::IncorrectFormat)?, layout)
}
