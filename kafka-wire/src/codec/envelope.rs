//! Putting a frame's size and header around a body. Every way to write a message ends here.

#[cfg(feature = "alloc")]
use alloc::vec::Vec;
use core::fmt::Debug;

use super::api_key::ApiKey;
use super::encoder::Encoder;
use super::error::EncodeError;
use super::header::{RequestHeader, ResponseHeader};
#[cfg(feature = "proxy")]
use super::mapping::rules::{Mapper, Mapping};

/// The part of [`Message`](crate::Message) that works through `dyn`.
pub trait Body: Debug {
    fn name(&self) -> &'static str;
    fn write_body(&self, encoder: &mut Encoder<'_>, version: i16);

    /// What its names are mapped by as it is written.
    #[cfg(feature = "proxy")]
    #[inline]
    fn mapping(&self) -> Option<&dyn Mapping> {
        None
    }
}

/// What goes before a body.
#[derive(Clone, Copy)]
pub(crate) enum Envelope<'h> {
    None,
    Request(&'h RequestHeader<'h>),
    Response(&'h ResponseHeader<'h>, ApiKey),
}

impl Envelope<'_> {
    #[cfg_attr(not(kafka_terse), inline(always))]
    pub(crate) fn encode(
        self,
        body: &(impl Body + ?Sized),
        version: i16,
        encoder: Encoder<'_>,
    ) -> Result<usize, EncodeError> {
        #[cfg(feature = "proxy")]
        let encoder = encoder.with_mapper(body.mapping().map(Mapper::new));
        let mut encoder = encoder;
        let size = (!matches!(self, Self::None)).then(|| encoder.placeholder(false));
        match self {
            Self::None => {}
            Self::Request(header) => header.write(&mut encoder),
            Self::Response(header, key) => header.write(&mut encoder, key, version),
        }
        body.write_body(&mut encoder, version);
        if let Some(size) = size {
            encoder.fill_int(size, encoder.size() - size_of::<i32>());
        }
        encoder.finish(body.name(), version)
    }
}

/// Appends what `encode` writes.
#[cfg(feature = "alloc")]
#[inline]
pub(crate) fn append(
    buffer: &mut Vec<u8>,
    mut encode: impl FnMut(&mut [u8]) -> Result<usize, EncodeError>,
) -> Result<usize, EncodeError> {
    // Room must be zeroed before it is lent. A little is cheap and spares most messages a second
    // pass; the others learn their size from the first.
    const FIRST_TRY: usize = 256;

    let start = buffer.len();
    let mut attempt = |room: usize| {
        buffer.resize(start + room, 0);
        let result = encode(&mut buffer[start..]);
        buffer.truncate(start + result.unwrap_or(0));
        result
    };
    attempt(FIRST_TRY).or_else(|error| error.needed().map_or(Err(error), attempt))
}
