//! The macros that the generated files are written in.

mod structs;
mod tables;

pub(crate) use structs::{coding, data, field_type, first, leading_throttle, message, structs};
pub(crate) use tables::{any, apis, error_codes};
