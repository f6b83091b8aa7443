//! Writing a message whose API is known only at run time.

#[cfg(feature = "alloc")]
use alloc::vec::Vec;

use super::encoder::Encoder;
use super::error::EncodeError;
use super::header::{RequestHeader, ResponseHeader};
use super::message::Envelope;
#[cfg(feature = "alloc")]
use super::message::append;
use crate::messages::{AnyRequest, AnyResponse};

impl AnyRequest<'_> {
    /// Writes a whole frame in the header's version at the start of `buffer`, and returns its size.
    /// The API key that is written is the message's.
    #[inline]
    pub fn encode_frame(
        &self,
        header: &RequestHeader<'_>,
        buffer: &mut [u8],
    ) -> Result<usize, EncodeError> {
        let version = header.api_version();
        let header = RequestHeader::new(self.key(), version, header.correlation_id())
            .with_client_id(header.client_id())
            .with_unknown_tags(header.unknown_tags());
        Envelope::Request(&header).encode(self.body(), version, Encoder::new(buffer))
    }

    /// Appends a whole frame to `buffer` and returns its size. An error leaves `buffer` as it was.
    #[cfg(feature = "alloc")]
    #[inline]
    pub fn encode_frame_to_vec(
        &self,
        header: &RequestHeader<'_>,
        buffer: &mut Vec<u8>,
    ) -> Result<usize, EncodeError> {
        append(buffer, |room| self.encode_frame(header, room))
    }
}

impl AnyResponse<'_> {
    /// Writes a whole frame at the start of `buffer` and returns its size.
    #[inline]
    pub fn encode_frame(
        &self,
        version: i16,
        header: &ResponseHeader<'_>,
        buffer: &mut [u8],
    ) -> Result<usize, EncodeError> {
        Envelope::Response(header, self.key()).encode(self.body(), version, Encoder::new(buffer))
    }

    /// Appends a whole frame to `buffer` and returns its size. An error leaves `buffer` as it was.
    #[cfg(feature = "alloc")]
    #[inline]
    pub fn encode_frame_to_vec(
        &self,
        version: i16,
        header: &ResponseHeader<'_>,
        buffer: &mut Vec<u8>,
    ) -> Result<usize, EncodeError> {
        append(buffer, |room| self.encode_frame(version, header, room))
    }
}
