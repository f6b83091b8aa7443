//! The classic protocol: JoinGroup, SyncGroup, Heartbeat and LeaveGroup.
//!
//! From REBALANCE_IN_PROGRESS to the next record, a member goes through these steps:
//!
//! 1. A heartbeat gets the error, and `handle_error` asks for a join.
//! 2. `reconcile` has an eager member revoke everything. The host commits, and calls `release`.
//!    A cooperative member keeps its partitions, and reads on.
//! 3. `next_request` sends JoinGroup, which the coordinator parks until all members have joined.
//! 4. `handle_join` makes the member a follower, or the leader, which runs the assignor.
//! 5. SyncGroup brings the assignment, and `handle_sync` makes it the target.
//! 6. `reconcile` revokes what the target lacks. Once that is released, it grants what the target
//!    adds, and the host gets `Assigned`. A cooperative member that revoked something joins once
//!    more, so that others can have it.
//! 7. The rebalancer gives the new partitions to the tracker. Once the application has polled its own
//!    `Assigned`, the tracker looks their positions up, and fetching starts.

mod assign;
mod blobs;
mod leader;
mod machine;
mod racks;
mod state;
mod watch;

pub(super) use self::machine::ClassicProtocol;
