//! Walking any message without knowing its type, to log it or to convert it to another format.
//!
//! ```
//! use kafka_wire::inspect::{Inspect, Value};
//! use kafka_wire::messages::HeartbeatRequest;
//!
//! let mut strings = Vec::new();
//! HeartbeatRequest::new().with_group_id("orders").for_each_field(&mut |field, value| {
//!     if let Value::String(text) = value {
//!         strings.push(format!("{}={text}", field.name()));
//!     }
//! });
//! assert_eq!(strings, ["group_id=orders", "member_id="]);
//! ```

use core::fmt;

pub use super::entity::Entity;
pub use super::field::Field;

/// A message, or a struct inside one.
pub trait Inspect: Sealed {
    /// Calls `visit` for each field of every version: the untagged ones in wire order, then the
    /// tagged ones.
    fn for_each_field(&self, visit: &mut dyn FnMut(&'static Field, Value<'_>));

    /// Calls `visit` with the tag and the data of each tagged field that this build does not know.
    fn for_each_unknown_tag(&self, visit: &mut dyn FnMut(u32, &[u8]));
}

/// A list of any type.
pub trait Elements: Sealed {
    /// Calls `visit` for each element.
    fn for_each_value(&self, visit: &mut dyn FnMut(Value<'_>));
}

pub(crate) use sealed::Sealed;

mod sealed {
    use core::fmt::Debug;

    pub trait Sealed: Debug {}
}

/// The value of a field or of a list's element.
///
/// `Debug` shows only the size of bytes, since they may be passwords, tokens or users' records.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Value<'a> {
    /// A null of any type.
    Null,
    /// A boolean.
    Bool(bool),
    /// An integer of any width.
    Int(i64),
    /// A floating-point number.
    Float(f64),
    /// A UUID.
    Uuid([u8; 16]),
    /// A string.
    String(&'a str),
    /// Bytes, or record batches.
    Bytes(&'a [u8]),
    /// A list.
    List(&'a dyn Elements),
    /// A struct.
    Struct(&'a dyn Inspect),
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("None"),
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
            Self::Uuid(value) => write!(f, "{:032x}", u128::from_be_bytes(*value)),
            Self::String(value) => value.fmt(f),
            Self::Bytes(value) => write!(f, "<{} bytes>", value.len()),
            Self::List(value) => value.fmt(f),
            Self::Struct(value) => value.fmt(f),
        }
    }
}
