//! The Kafka wire protocol without I/O or allocation: messages, record batches and connection
//! state.
//!
//! | Part | Job |
//! |---|---|
//! | [`messages`] | every request and response in every version, read and written through [`Message`] |
//! | [`records`] | record batches, and their compression |
//! | [`connection`] | one connection's framing, correlation, versions and SASL, on either side |
//!
//! The caller owns every buffer. Reading checks a whole message once and returns a view of its
//! bytes, whose getters cannot fail. Writing goes into a slice, and says how large that must be if
//! it is too small. Bad input gives a typed error, never a panic.
//!
//! ```
//! use kafka_wire::messages::{MetadataRequest, metadata_request::MetadataRequestTopic};
//! use kafka_wire::{ApiKey, List, Message, Request, RequestHeader};
//!
//! // A client writes a frame: size, header and body.
//! let topics = [MetadataRequestTopic::new().with_name(Some("orders"))];
//! let request = MetadataRequest::new().with_topics(Some(List::of(&topics)));
//! let (version, correlation_id, mut buffer) = (12, 1, [0; 64]);
//! let size = request.encode_frame(version, correlation_id, Some("my-client"), &mut buffer)?;
//!
//! // A server reads what follows the size.
//! let (header, body) = RequestHeader::decode(&buffer[4..size])?;
//! assert_eq!(header.api_key(), ApiKey::METADATA);
//! let request = MetadataRequest::decode(body, header.api_version())?;
//! for topic in request.topics().unwrap_or_default() {
//!     assert_eq!(topic.name(), Some("orders"));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! See [`List`] for building nested messages, and [`messages::AnyRequest`] for proxies.
//!
//! # Features
//!
//! With none, the crate is `no_std`, needs no allocator, and has all that a consumer needs.
//!
//! | Feature | Adds |
//! |---|---|
//! | `std` (default) | `alloc`, `bytes` and hardware CRC-32C |
//! | `alloc` | writing to a `Vec`, and `Owned` messages |
//! | `bytes` | owned records, and frames that share large payloads instead of copying them |
//! | `admin`, `transactions`, `share`, `streams`, `broker`, or `all-apis` | the other APIs |
//! | `coordinator-records` | the records of `__consumer_offsets` |
//! | `gzip`, `snappy`, `lz4`, `zstd` | compression in pure Rust; `zstd-c` uses the C library |
//! | `sasl-plain`, `sasl-scram`, `sasl-oauthbearer`, or `sasl` | logging in |
//! | `proxy` | mapping names and addresses as a message is written |
//! | `json` | printing any message as JSON |
//! | `arbitrary` | valid random frames for fuzzing |
//! | `defmt` | `defmt::Format` for errors |

#![no_std]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![forbid(unsafe_code)]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod codec;
pub mod connection;
#[rustfmt::skip]
pub mod messages;
#[cfg(feature = "coordinator-records")]
pub mod offsets_log;
#[cfg(feature = "proxy")]
pub mod proxy;
pub mod records;

#[cfg(feature = "json")]
pub use codec::Json;
#[cfg(feature = "alloc")]
pub use codec::Owned;
#[cfg(feature = "arbitrary")]
pub use codec::fuzzing;
pub use codec::{
    ApiKey, DecodeError, DecodeErrorKind, EncodeError, EncodeErrorKind, ErrorCode, List, Message,
    Request, RequestHeader, Response, ResponseHeader, Sink, UnknownTags, Versions, inspect, list,
};
