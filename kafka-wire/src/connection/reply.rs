//! A reply that has been paired with its request. Its body is decoded only on demand.

use core::fmt;
use core::time::Duration;

use super::Error;
use crate::{ApiKey, Response};

/// The reply to a request. It borrows the frame, not the [`Client`](super::Client).
#[derive(Clone, Copy)]
pub struct Reply<'f, T> {
    pub(super) tag: T,
    pub(super) api: ApiKey,
    pub(super) version: i16,
    pub(super) body: &'f [u8],
    pub(super) frame_len: usize,
    pub(super) missing: usize,
    pub(super) throttle_time: Duration,
}

impl<'f, T: Copy> Reply<'f, T> {
    /// The tag that the request was sent with.
    pub fn tag(&self) -> T {
        self.tag
    }

    /// The request's API.
    pub fn api_key(&self) -> ApiKey {
        self.api
    }

    /// The request's version, which is also the reply's.
    pub fn version(&self) -> i16 {
        self.version
    }

    /// The bytes after the response header, as far as they were handed over.
    pub fn body(&self) -> &'f [u8] {
        self.body
    }

    /// The length of the whole frame, whether or not all of it was handed over.
    pub fn frame_len(&self) -> usize {
        self.frame_len
    }

    /// How many bytes of the frame were not handed over.
    ///
    /// A host whose buffer is smaller than a reply hands over what fits, and reads and discards
    /// this many bytes, before or afterwards. The connection stays usable.
    pub fn missing(&self) -> usize {
        self.missing
    }

    /// For how long the broker holds this connection back to enforce a quota (KIP-219), up to ten
    /// minutes. The [`Client`](super::Client) adds it to the next request's timeout.
    pub fn throttle_time(&self) -> Duration {
        self.throttle_time
    }

    /// Decodes the body. Like Java's client, it ignores any bytes after the message.
    ///
    /// # Errors
    ///
    /// The body is malformed or partly [missing](Self::missing), or `R` is of another API.
    pub fn decode<R: Response<'f>>(&self) -> Result<R, Error> {
        Error::check_api(self.api, R::KEY)?;
        if self.missing > 0 {
            return Err(Error::Truncated { needed: self.frame_len });
        }
        Ok(R::decode_prefix(self.body, self.version)?.0)
    }
}

// The body may hold credentials or megabytes of records.
impl<T: fmt::Debug> fmt::Debug for Reply<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply")
            .field("tag", &self.tag)
            .field("api", &self.api)
            .field("version", &self.version)
            .field("frame_len", &self.frame_len)
            .field("missing", &self.missing)
            .finish_non_exhaustive()
    }
}
