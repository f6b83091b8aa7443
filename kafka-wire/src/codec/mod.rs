//! What the generated messages are made of.
//!
//! From the bottom up: `layout` and `field` hold what the schemas say; `read`, `write` and
//! `encoder` handle bytes; `item` and `list` handle the protocol's types; `slot` adds versions,
//! nulls and tags; `macros` joins fields into structs; `envelope` puts a `header` before a body;
//! `message` is the entry point.
//!
//! Inlining is forced, so that a field's rules fold into constants, but not in debug builds: there
//! nothing folds, and it would only multiply their compile time. Nor on bare metal, where it
//! would take a microcontroller's whole flash.

mod any;
mod api_key;
pub(crate) mod debug;
pub(crate) mod encoder;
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
pub(crate) mod layout;
pub mod list;
pub(crate) mod macros;
mod message;
mod prefix;
pub(crate) mod read;
#[cfg(feature = "bytes")]
mod shared;
pub(crate) mod slot;
pub(crate) mod tags;
mod versions;
pub(crate) mod write;

pub use api_key::ApiKey;
pub use error::{DecodeError, DecodeErrorKind, EncodeError, EncodeErrorKind};
pub use error_code::ErrorCode;
pub use header::{RequestHeader, ResponseHeader};
pub use list::{List, Sink};
pub use message::{Message, Request, Response};
pub use tags::UnknownTags;
pub use versions::Versions;
