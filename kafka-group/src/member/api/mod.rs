//! The public methods of `Member`, by subject.
//!
//! An input first lets time pass with `handle_timeout`, then goes to the part or protocol that it
//! concerns, and ends with `advance`.

mod assignment;
mod commit;
mod metadata;
mod opaque;
mod replies;
mod requests;
mod status;
mod subscription;

pub use self::commit::CommitGate;
