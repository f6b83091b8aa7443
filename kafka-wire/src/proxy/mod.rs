//! Passing messages on with other names and addresses, in any API and version, without allocating.
//!
//! A [`Mapping`] says what replaces each topic's name, group id, transactional id and broker's
//! address. [`Tenant`] is a ready-made one that keeps tenants apart with a prefix.
//!
//! ```
//! use kafka_wire::inspect::Entity;
//! use kafka_wire::messages::{AnyRequest, HeartbeatRequest};
//! use kafka_wire::proxy::{Mapping, Text};
//! use kafka_wire::{ApiKey, Message, RequestHeader};
//!
//! struct Staging;
//!
//! impl Mapping for Staging {
//!     fn name(&self, entity: Entity, name: &str, out: &mut Text<'_>) {
//!         match entity {
//!             Entity::GroupId => write!(out, "{name}-staging"),
//!             _ => out.push(name),
//!         }
//!     }
//! }
//!
//! let request = AnyRequest::Heartbeat(HeartbeatRequest::new().with_group_id("billing"));
//! let (header, mut buffer) = (RequestHeader::new(ApiKey::HEARTBEAT, 4, 1), [0; 64]);
//! let size = request.mapped(&Staging).encode_frame(&header, &mut buffer)?;
//!
//! let (_, body) = RequestHeader::decode(&buffer[4..size])?;
//! assert_eq!(HeartbeatRequest::decode(body, 4)?.group_id(), "billing-staging");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod mapped;
mod pattern;
mod tenant;

pub use self::mapped::Mapped;
pub use self::tenant::Tenant;
pub use crate::codec::mapping::rules::{Mapping, Text};
