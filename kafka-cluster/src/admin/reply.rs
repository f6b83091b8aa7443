//! A broker's reply as a call keeps it, and what is read from one.

use std::{fmt, format, string::String, vec::Vec};

use bytes::Bytes;
use kafka_wire::{ApiKey, Response, connection};

use super::{Error, ErrorKind, failure::Cause};

/// What a reply says of the one item that was asked about.
pub(super) type Answer<V> = Result<Result<V, Cause>, connection::Error>;

/// What a reply says of each item that it mentions.
pub(super) type Answers<K, V> = Result<Vec<(K, Result<V, Cause>)>, connection::Error>;

/// The answers of a reply whose one error stands for all that was asked.
pub(super) fn fail_all<K: Clone, V>(keys: &[K], cause: &Cause) -> Answers<K, V> {
    Ok(keys.iter().map(|key| (key.clone(), Err(cause.clone()))).collect())
}

/// A broker's reply. It owns its bytes, and the decoded response borrows them.
#[derive(Clone)]
pub struct Reply {
    pub(super) api: ApiKey,
    pub(super) version: i16,
    pub(super) body: Bytes,
    /// Who gave it, in words.
    pub(super) peer: String,
}

impl Reply {
    /// The version at which the request was sent, which is also the reply's.
    pub fn version(&self) -> i16 {
        self.version
    }

    /// The response. It fails only if `R` does not answer the request that was sent.
    pub fn decode<'a, R: Response<'a>>(&'a self) -> Result<R, Error> {
        if R::KEY != self.api {
            let message = format!("a reply to {} is no {}", self.api, R::NAME);
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        self.read().map_err(|error| Error::new(ErrorKind::Protocol(error), format!("{error}")))
    }

    pub(super) fn read<'a, R: Response<'a>>(&'a self) -> Result<R, connection::Error> {
        Ok(R::decode_prefix(&self.body, self.version)?.0)
    }
}

/// The body may hold credentials or megabytes of records.
impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply")
            .field("api", &self.api)
            .field("version", &self.version)
            .finish_non_exhaustive()
    }
}
