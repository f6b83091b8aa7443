//! The methods of [`Producer`](super::Producer) that join its parts. They keep no state of their own.
//!
//! | File | Job |
//! |---|---|
//! | `ending` | giving batches their outcomes, in order, and reporting them |
//! | `gaps` | getting a partition's sequences going again after a failure |
//! | `metadata` | topics and leaders |
//! | `identity` | getting a producer id |
//! | `schedule` | which batch is next, and where it goes |
//! | `coordinator_request` | the next request for a transaction |
//! | `coordinator_reply` | what its reply, or its loss, means |
//! | `transaction` | beginning, committing and aborting |
//! | `sending` | putting a record into a batch |
//! | `request` | writing a Produce request |
//! | `reply` | what its reply, or its loss, means for each batch |
//! | `io` | what the host calls |

mod coordinator_reply;
mod coordinator_request;
mod ending;
mod gaps;
mod identity;
mod io;
mod metadata;
mod reply;
mod request;
mod schedule;
mod sending;
mod transaction;
