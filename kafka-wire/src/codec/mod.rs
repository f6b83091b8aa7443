//! What the generated messages are made of.
//!
//! From the bottom up: `read` and `write` handle bytes; `item` and `list` handle the protocol's
//! types; `field` adds versions, nulls and tags; `macros` strings fields into structs; `message`
//! and `header` are the entry points.
//!
//! Inlining is forced, so that a field's rules fold into constants, but not in debug builds: there
//! nothing folds, and it would only multiply their compile time. Nor on bare metal, where it
//! would take a microcontroller's whole flash.

mod any;
mod api_key;
pub(crate) mod encoder;
mod error;
mod error_code;
pub(crate) mod field;
#[cfg(feature = "arbitrary")]
pub mod fuzzing;
mod header;
pub mod inspect;
pub(crate) mod item;
pub mod list;
pub(crate) mod macros;
pub(crate) mod message;
pub(crate) mod read;
#[cfg(feature = "bytes")]
mod shared;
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
