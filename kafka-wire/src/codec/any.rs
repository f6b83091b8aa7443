//! Writing a message whose API is known only at run time.

#[cfg(feature = "alloc")]
use alloc::vec::Vec;

#[cfg(feature = "bytes")]
use bytes::Bytes;

use super::encoder::Encoder;
use super::envelope::Envelope;
#[cfg(feature = "alloc")]
use super::envelope::append;
use super::error::EncodeError;
use super::header::{RequestHeader, ResponseHeader};
#[cfg(feature = "bytes")]
use super::shared;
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
        let header = header.with_api_key(self.key());
        Envelope::Request(&header).encode(self, header.api_version(), Encoder::new(buffer))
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

    /// Writes a whole frame as chunks. See
    /// [`Request::encode_frame_shared`](crate::Request::encode_frame_shared).
    #[cfg(feature = "bytes")]
    #[inline]
    pub fn encode_frame_shared(
        &self,
        header: &RequestHeader<'_>,
        owners: &[Bytes],
    ) -> Result<Vec<Bytes>, EncodeError> {
        let header = header.with_api_key(self.key());
        shared::encode(Envelope::Request(&header), self, header.api_version(), owners)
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
        Envelope::Response(header, self.key()).encode(self, version, Encoder::new(buffer))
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

    /// Writes a whole frame as chunks. See
    /// [`Request::encode_frame_shared`](crate::Request::encode_frame_shared).
    #[cfg(feature = "bytes")]
    #[inline]
    pub fn encode_frame_shared(
        &self,
        version: i16,
        header: &ResponseHeader<'_>,
        owners: &[Bytes],
    ) -> Result<Vec<Bytes>, EncodeError> {
        shared::encode(Envelope::Response(header, self.key()), self, version, owners)
    }
}
