//! Conversions between this crate's machines and the messages of `kafka-wire`.
//!
//! The member's are methods: [`poll_transmit`](crate::member::Member::poll_transmit),
//! [`handle_response`](crate::member::Member::handle_response) and
//! [`handle_metadata_response`](crate::member::Member::handle_metadata_response).

mod member;

#[cfg(feature = "alloc")]
pub mod coordinator;
#[cfg(all(feature = "alloc", feature = "offsets"))]
pub mod service;
