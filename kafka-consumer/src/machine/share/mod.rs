//! Reading in a share group (KIP-932). The rules for records are those of `Acquisitions`, and those for
//! membership the member's. This adds the share sessions, and the places of the records in the frames.
//!
//! 1. `membership` takes up each assigned `partition`, and keeps it until nothing of it is held.
//! 2. `request` builds the next fetch or acknowledgement of each leader's `session`.
//! 3. `reply` passes on the answers and what was acquired.
//! 4. `delivery` finds the acquired records in their batches, and hands them out in runs.
//!
//! `settings` asks once for the group's settings, and `state` is the struct that all of these work on.

mod delivery;
mod membership;
mod partition;
mod reply;
mod request;
mod session;
mod settings;
mod spans;
mod state;

pub(super) use self::state::Share;
