//! Writing a message whose API is known only at run time.

#[cfg(feature = "alloc")]
use alloc::vec::Vec;

#[cfg(feature = "bytes")]
use bytes::Bytes;

use super::api_key::ApiKey;
use super::encoder::Encoder;
use super::envelope::Envelope;
#[cfg(feature = "alloc")]
use super::envelope::append;
use super::error::EncodeError;
use super::error_code::ErrorCode;
use super::header::{RequestHeader, ResponseHeader};
#[cfg(feature = "bytes")]
use super::shared;
use crate::messages::{AnyRequest, AnyResponse};

/// The ways to write a request's frame, for a type that has a `key` and is a `Body`.
macro_rules! request_frames {
    () => {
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
    };
}

/// The same for a response.
macro_rules! response_frames {
    () => {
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
    };
}

#[cfg(feature = "proxy")]
pub(crate) use {request_frames, response_frames};

impl AnyRequest<'_> {
    request_frames!();

    /// Whether a broker answers it. Only a Produce with `acks=0` gets no reply.
    pub const fn expects_reply(&self) -> bool {
        !matches!(self, Self::Produce(request) if request.acks() == 0)
    }
}

impl AnyResponse<'_> {
    response_frames!();

    /// The version of a response's `body`, given the API and the version of its request.
    ///
    /// The two differ only when a broker refuses a version of ApiVersions, which it does in
    /// version 0.
    pub fn version_of(body: &[u8], key: ApiKey, asked: i16) -> i16 {
        let refusal = ErrorCode::UNSUPPORTED_VERSION.code().to_be_bytes();
        if key == ApiKey::API_VERSIONS && body.starts_with(&refusal) { 0 } else { asked }
    }
}
