//! Groups and requests that are generated from a stream of choices, and the checks on what
//! `kafka-group` makes of them. Tests take the choices from a seed, and fuzz targets from their
//! input.

pub mod assignor;
pub mod coordinator;
