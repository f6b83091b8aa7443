//! A message together with the mapping that it is written by.

#[cfg(feature = "alloc")]
use alloc::vec::Vec;
use core::fmt;

#[cfg(feature = "bytes")]
use bytes::Bytes;

use crate::codec::any::{request_frames, response_frames};
use crate::codec::encoder::Encoder;
#[cfg(feature = "alloc")]
use crate::codec::envelope::append;
use crate::codec::envelope::{Body, Envelope};
use crate::codec::mapping::rules::Mapping;
#[cfg(feature = "bytes")]
use crate::codec::shared;
use crate::messages::api_versions_response::ApiVersion;
use crate::messages::{AnyRequest, AnyResponse};
use crate::{ApiKey, EncodeError, List, RequestHeader, ResponseHeader};

/// A request or a response whose names and addresses are mapped as it is written.
///
/// That covers every field with an [`Entity`](crate::inspect::Entity), the resources of ACLs and
/// settings, brokers' addresses, and the topics in a classic consumer's subscription and
/// assignment. It does not cover the text of error messages, or the values of settings.
#[derive(Clone, Copy)]
pub struct Mapped<'m, M> {
    message: M,
    mapping: &'m dyn Mapping,
}

impl<'a> AnyRequest<'a> {
    /// This request, to be written through `mapping`.
    pub fn mapped<'m>(self, mapping: &'m dyn Mapping) -> Mapped<'m, Self> {
        Mapped { message: self, mapping }
    }
}

impl<'a> AnyResponse<'a> {
    /// This response, to be written through `mapping`.
    ///
    /// An ApiVersions response then offers only the APIs and versions that this build can read,
    /// since no others could be mapped.
    pub fn mapped<'m>(self, mapping: &'m dyn Mapping) -> Mapped<'m, Self> {
        Mapped { message: self, mapping }
    }
}

impl Mapped<'_, AnyRequest<'_>> {
    request_frames!();

    fn key(&self) -> ApiKey {
        self.message.key()
    }
}

impl Mapped<'_, AnyResponse<'_>> {
    response_frames!();

    fn key(&self) -> ApiKey {
        self.message.key()
    }
}

impl Body for Mapped<'_, AnyRequest<'_>> {
    #[inline]
    fn name(&self) -> &'static str {
        self.message.name()
    }

    #[inline]
    fn write_body(&self, encoder: &mut Encoder<'_>, version: i16) {
        self.message.write_body(encoder, version);
    }

    fn mapping(&self) -> Option<&dyn Mapping> {
        Some(self.mapping)
    }
}

impl Body for Mapped<'_, AnyResponse<'_>> {
    #[inline]
    fn name(&self) -> &'static str {
        self.message.name()
    }

    #[inline]
    fn write_body(&self, encoder: &mut Encoder<'_>, version: i16) {
        let AnyResponse::ApiVersions(response) = self.message else {
            return self.message.write_body(encoder, version);
        };
        let offers = |out: &mut crate::Sink<'_, ApiVersion<'_>>| {
            response.api_keys().for_each(|offer| out.extend(readable_part(offer)));
        };
        response.with_api_keys(List::from_fn(&offers)).write_body(encoder, version);
    }

    fn mapping(&self) -> Option<&dyn Mapping> {
        Some(self.mapping)
    }
}

fn readable_part(offer: ApiVersion<'_>) -> Option<ApiVersion<'_>> {
    let key = ApiKey::new(offer.api_key());
    let max = key.versions().filter(|_| key.is_built())?.max().min(offer.max_version());
    (offer.min_version() <= max).then(|| offer.with_max_version(max))
}

impl<M: fmt::Debug> fmt::Debug for Mapped<'_, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mapped").field("message", &self.message).finish_non_exhaustive()
    }
}
