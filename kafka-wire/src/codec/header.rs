//! What stands between a frame's size and its body.

use super::api_key::ApiKey;
use super::encoder::Encoder;
use super::error::DecodeError;
use super::field::Field;
use super::layout::Layout;
use super::read::{self, Parsed};
use super::tags::UnknownTags;

const API_KEY: &Field = &Field::new("RequestHeader.api_key", 0, i16::MAX);
const API_VERSION: &Field = &Field::new("RequestHeader.api_version", 0, i16::MAX);
const REQUEST_ID: &Field = &Field::new("RequestHeader.correlation_id", 0, i16::MAX);
const CLIENT_ID: &Field =
    &Field::new("RequestHeader.client_id", 1, i16::MAX).nullable(1, i16::MAX).ignorable();
const RESPONSE_ID: &Field = &Field::new("ResponseHeader.correlation_id", 0, i16::MAX);

/// The header of a request. Its own version follows from the API and version that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct RequestHeader<'a> {
    api_key: ApiKey,
    api_version: i16,
    correlation_id: i32,
    client_id: Option<&'a str>,
    unknown_tags: UnknownTags<'a>,
}

impl<'a> RequestHeader<'a> {
    /// A header with a null client id.
    #[inline]
    pub const fn new(api_key: ApiKey, api_version: i16, correlation_id: i32) -> Self {
        let unknown_tags = UnknownTags::NONE;
        Self { api_key, api_version, correlation_id, client_id: None, unknown_tags }
    }

    /// Splits a frame, without its four bytes of size, into header and body.
    ///
    /// This works for APIs and versions that are newer than this build, too.
    #[inline]
    pub fn decode(frame: &'a [u8]) -> Result<(Self, &'a [u8]), DecodeError> {
        let mut header = Self::new(ApiKey::new(-1), 0, 0);
        match header.read(frame) {
            Ok((body, ())) => Ok((header, body)),
            Err(error) => {
                Err(read::decode_error(error, frame, "RequestHeader", header.layout().version))
            }
        }
    }

    /// The API of the body.
    #[inline]
    pub const fn api_key(&self) -> ApiKey {
        self.api_key
    }

    #[inline]
    pub(crate) const fn with_api_key(self, api_key: ApiKey) -> Self {
        Self { api_key, ..self }
    }

    /// The version of the body.
    #[inline]
    pub const fn api_version(&self) -> i16 {
        self.api_version
    }

    /// Sets `api_version`.
    #[inline]
    pub const fn with_api_version(self, api_version: i16) -> Self {
        Self { api_version, ..self }
    }

    /// The number that the response repeats.
    #[inline]
    pub const fn correlation_id(&self) -> i32 {
        self.correlation_id
    }

    /// Sets `correlation_id`.
    #[inline]
    pub const fn with_correlation_id(self, correlation_id: i32) -> Self {
        Self { correlation_id, ..self }
    }

    /// The client's name for itself. Brokers treat null as empty.
    #[inline]
    pub const fn client_id(&self) -> Option<&'a str> {
        self.client_id
    }

    /// Sets `client_id`.
    #[inline]
    pub const fn with_client_id(self, client_id: Option<&'a str>) -> Self {
        Self { client_id, ..self }
    }

    /// The tagged fields that this build does not know.
    #[inline]
    pub const fn unknown_tags(&self) -> UnknownTags<'a> {
        self.unknown_tags
    }

    /// Sets `unknown_tags`.
    #[inline]
    pub const fn with_unknown_tags(self, unknown_tags: UnknownTags<'a>) -> Self {
        Self { unknown_tags, ..self }
    }

    #[cfg_attr(not(kafka_terse), inline(always))]
    fn layout(&self) -> Layout {
        match (self.api_key, self.api_version) {
            (ApiKey::CONTROLLED_SHUTDOWN, 0) => Layout::new(0, false),
            (key, version) if key.is_flexible(version) => Layout::new(2, true),
            _ => Layout::new(1, false),
        }
    }

    #[inline]
    fn read(&mut self, mut input: &'a [u8]) -> Parsed<'a, ()> {
        let (start, mut key) = (Layout::new(0, false), 0);
        API_KEY.read(&mut input, start, &mut key)?;
        self.api_key = ApiKey::new(key);
        API_VERSION.read(&mut input, start, &mut self.api_version)?;
        let layout = self.layout();
        REQUEST_ID.read(&mut input, layout, &mut self.correlation_id)?;
        // The client id is never compact, so that an old broker can read any ApiVersions header.
        CLIENT_ID.read(&mut input, Layout::new(layout.version, false), &mut self.client_id)?;
        (input, self.unknown_tags) = UnknownTags::read(input, layout)?;
        Ok((input, ()))
    }

    #[cfg_attr(not(kafka_terse), inline(always))]
    pub(crate) fn write(&self, encoder: &mut Encoder<'_>) {
        let layout = self.layout();
        encoder.put(&self.api_key.code().to_be_bytes());
        encoder.put(&self.api_version.to_be_bytes());
        encoder.put(&self.correlation_id.to_be_bytes());
        CLIENT_ID.write(encoder, Layout::new(layout.version, false), &self.client_id, &None);
        self.unknown_tags.write(encoder, layout);
    }
}

/// The header of a response. Its version follows from the request that it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct ResponseHeader<'a> {
    correlation_id: i32,
    unknown_tags: UnknownTags<'a>,
}

impl<'a> ResponseHeader<'a> {
    /// The header that answers the request with this id.
    #[inline]
    pub const fn new(correlation_id: i32) -> Self {
        Self { correlation_id, unknown_tags: UnknownTags::NONE }
    }

    /// Splits a frame, without its four bytes of size, into header and body. `key` and `version`
    /// are the request's.
    #[inline]
    pub fn decode(
        frame: &'a [u8],
        key: ApiKey,
        version: i16,
    ) -> Result<(Self, &'a [u8]), DecodeError> {
        let layout = Self::layout(key, version);
        match Self::read(frame, layout) {
            Ok((body, header)) => Ok((header, body)),
            Err(error) => Err(read::decode_error(error, frame, "ResponseHeader", layout.version)),
        }
    }

    /// The number of the request that it answers.
    #[inline]
    pub const fn correlation_id(&self) -> i32 {
        self.correlation_id
    }

    /// Sets `correlation_id`.
    #[inline]
    pub const fn with_correlation_id(self, correlation_id: i32) -> Self {
        Self { correlation_id, ..self }
    }

    /// The tagged fields that this build does not know.
    #[inline]
    pub const fn unknown_tags(&self) -> UnknownTags<'a> {
        self.unknown_tags
    }

    /// Sets `unknown_tags`.
    #[inline]
    pub const fn with_unknown_tags(self, unknown_tags: UnknownTags<'a>) -> Self {
        Self { unknown_tags, ..self }
    }

    #[cfg_attr(not(kafka_terse), inline(always))]
    fn layout(key: ApiKey, version: i16) -> Layout {
        // A client must be able to read an ApiVersions response before it knows any version.
        let flexible = key != ApiKey::API_VERSIONS && key.is_flexible(version);
        Layout::new(flexible.into(), flexible)
    }

    #[cfg_attr(not(kafka_terse), inline(always))]
    fn read(mut input: &'a [u8], layout: Layout) -> Parsed<'a, Self> {
        let mut header = Self::new(0);
        RESPONSE_ID.read(&mut input, layout, &mut header.correlation_id)?;
        (input, header.unknown_tags) = UnknownTags::read(input, layout)?;
        Ok((input, header))
    }

    #[cfg_attr(not(kafka_terse), inline(always))]
    pub(crate) fn write(&self, encoder: &mut Encoder<'_>, key: ApiKey, version: i16) {
        encoder.put(&self.correlation_id.to_be_bytes());
        self.unknown_tags.write(encoder, Self::layout(key, version));
    }
}
