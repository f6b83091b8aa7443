//! What the generated messages are made of.
//!
//! From the bottom up: `layout` and `field` hold what the schemas say; `read`, `write` and
//! `encoder` handle bytes; `item` and `list` handle the protocol's types; `slot` adds versions,
//! nulls and tags; `macros` joins fields into structs; `envelope` puts a `header` before a body;
//! `message` is the entry point. `mapping` changes names as they are written.
//!
//! Inlining is forced, so that a field's rules fold into constants, but not in debug builds: there
//! nothing folds, and it would only multiply their compile time. Nor on bare metal, where it
//! would take a microcontroller's whole flash.

pub(crate) mod any;
mod api_key;
pub(crate) mod debug;
pub(crate) mod encoder;
pub(crate) mod entity;
pub(crate) mod envelope;
mod error;
mod error_code;
pub(crate) mod field;
#[cfg(feature = "arbitrary")]
pub mod fuzzing;
#[cfg(feature = "bytes")]
mod gaps;
mod header;
pub mod inspect;
pub(crate) mod item;
#[cfg(feature = "json")]
mod json;
pub(crate) mod layout;
pub mod list;
pub(crate) mod macros;
#[cfg(feature = "proxy")]
pub(crate) mod mapping;
mod message;
#[cfg(feature = "alloc")]
pub(crate) mod owned;
mod prefix;
pub(crate) mod read;
#[cfg(feature = "bytes")]
pub(crate) mod shared;
pub(crate) mod slot;
pub(crate) mod tags;
mod versions;
pub(crate) mod write;

pub use api_key::ApiKey;
pub use error::{DecodeError, DecodeErrorKind, EncodeError, EncodeErrorKind};
pub use error_code::ErrorCode;
pub use header::{RequestHeader, ResponseHeader};
#[cfg(feature = "json")]
pub use json::Json;
pub use list::{List, Sink};
pub use message::{Message, Request, Response};
#[cfg(feature = "alloc")]
pub use owned::Owned;
pub use tags::UnknownTags;
pub use versions::Versions;
