//! A request as a server sees it, and the answer to ApiVersions.

use core::fmt;

use super::Error;
use super::config::is_valid_software_text;
use super::frame::Payload;
use crate::messages::api_versions_response::ApiVersion;
use crate::messages::{ApiVersionsRequest, ApiVersionsResponse};
use crate::{ApiKey, ErrorCode, List, Message, Request, RequestHeader, Response};

/// A request's frame with its header read. It borrows the frame.
#[derive(Clone, Copy)]
pub struct Incoming<'f> {
    header: RequestHeader<'f>,
    body: &'f [u8],
}

impl<'f> Incoming<'f> {
    /// Reads the header of one whole frame, given with its length prefix.
    ///
    /// # Errors
    ///
    /// `frame` is not exactly one frame, or its header is malformed. A broker then closes the
    /// connection.
    pub fn parse(frame: &'f [u8]) -> Result<Self, Error> {
        let (header, body) = RequestHeader::decode(Payload::of(frame, usize::MAX)?.whole()?)?;
        Ok(Self { header, body })
    }

    /// The whole header, for a proxy to send on.
    pub fn header(&self) -> RequestHeader<'f> {
        self.header
    }

    /// The request's API.
    pub fn api_key(&self) -> ApiKey {
        self.header.api_key()
    }

    /// The request's version, at which it must be answered.
    pub fn version(&self) -> i16 {
        self.header.api_version()
    }

    /// The number by which the client recognises the reply.
    pub fn correlation_id(&self) -> i32 {
        self.header.correlation_id()
    }

    /// What the client calls itself. As in Kafka, null reads as empty.
    pub fn client_id(&self) -> &'f str {
        self.header.client_id().unwrap_or_default()
    }

    /// The bytes after the header.
    pub fn body(&self) -> &'f [u8] {
        self.body
    }

    /// Decodes the body. Like Kafka, it ignores any bytes after the message.
    ///
    /// # Errors
    ///
    /// The body is malformed, its version is unknown, or `R` is of another API.
    pub fn decode<R: Request<'f>>(&self) -> Result<R, Error> {
        Error::check_api(self.api_key(), R::KEY)?;
        Ok(R::decode_prefix(self.body, self.version())?.0)
    }

    /// Writes the frame that answers this ApiVersions request as Kafka does, and returns its
    /// length.
    ///
    /// A version that is not on offer gets `UNSUPPORTED_VERSION` in the layout of version 0, with
    /// the versions to try instead. A bad software name or version gets `INVALID_REQUEST`.
    /// The frame takes at most 32 bytes, and 7 for each API.
    ///
    /// # Errors
    ///
    /// The request is malformed or of another API, or `buf` is too small.
    pub fn answer_api_versions(&self, offer: &Offer<'_>, buf: &mut [u8]) -> Result<usize, Error> {
        let api = ApiKey::API_VERSIONS;
        Error::check_api(self.api_key(), api)?;
        let mut answer = |version, code: ErrorCode, apis: &[(ApiKey, i16, i16)]| {
            let apis = apis.iter().map(|&(api, min, max)| {
                ApiVersion::new()
                    .with_api_key(api.code())
                    .with_min_version(min)
                    .with_max_version(max)
            });
            let response = ApiVersionsResponse::new()
                .with_error_code(code.code())
                .with_api_keys(List::from_iterator(&apis));
            Ok(response.encode_frame(version, self.correlation_id(), buf)?)
        };

        let (min, max) = offer.range(api).unwrap_or((0, i16::MAX));
        let (min, max) = (min.max(0), max.min(ApiVersionsRequest::VERSIONS.max()));
        if !(min..=max).contains(&self.version()) {
            return answer(0, ErrorCode::UNSUPPORTED_VERSION, &[(api, min, max)]);
        }
        match offer.check_request(&self.decode()?, self.version()) {
            ErrorCode::NONE => answer(self.version(), ErrorCode::NONE, offer.apis),
            code => answer(self.version(), code, &[]),
        }
    }
}

// The body may hold credentials or megabytes of records.
impl fmt::Debug for Incoming<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Incoming").field("header", &self.header).finish_non_exhaustive()
    }
}

/// What a server offers its clients.
#[derive(Clone, Copy, Debug)]
pub struct Offer<'a> {
    apis: &'a [(ApiKey, i16, i16)],
    identity: Option<(&'a str, i32)>,
}

impl<'a> Offer<'a> {
    /// Offers each API from its lowest to its highest version. List ApiVersions among them.
    pub const fn new(apis: &'a [(ApiKey, i16, i16)]) -> Self {
        Self { apis, identity: None }
    }

    /// Tells a client that expects another cluster or node to bootstrap again (KIP-1242).
    #[must_use]
    pub const fn with_identity(mut self, cluster_id: &'a str, node_id: i32) -> Self {
        self.identity = Some((cluster_id, node_id));
        self
    }

    /// Whether this version of `api` is on offer. Kafka closes the connection on a request for
    /// which it is not, except ApiVersions.
    pub fn includes(&self, api: ApiKey, version: i16) -> bool {
        self.range(api).is_some_and(|(min, max)| (min..=max).contains(&version))
    }

    fn range(&self, api: ApiKey) -> Option<(i16, i16)> {
        self.apis.iter().find(|offered| offered.0 == api).map(|&(_, min, max)| (min, max))
    }

    fn check_request(&self, request: &ApiVersionsRequest<'_>, version: i16) -> ErrorCode {
        let software = [request.client_software_name(), request.client_software_version()];
        if version >= 3 && !software.into_iter().all(is_valid_software_text) {
            return ErrorCode::INVALID_REQUEST;
        }
        match (request.cluster_id(), request.node_id()) {
            (None, -1) => ErrorCode::NONE,
            (None, _) | (_, -1) => ErrorCode::INVALID_REQUEST,
            (Some(cluster), node) if self.identity.is_some_and(|own| own != (cluster, node)) => {
                ErrorCode::REBOOTSTRAP_REQUIRED
            }
            _ => ErrorCode::NONE,
        }
    }
}
