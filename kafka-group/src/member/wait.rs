//! What the member waits for, so that a host can report a wait that is long.

use super::consumer::InstanceIdWait;
use super::request::Api;
use super::{Member, Stage};
use crate::storage::Storage;

/// What a member needs before it can go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Need {
    /// The host is to find the coordinator.
    Coordinator,
    /// The coordinator is to accept this request.
    Answer(Api),
    /// The coordinator holds its JoinGroup or SyncGroup until the other members are ready, which may
    /// rightly take as long as the rebalance timeout.
    OtherMembers,
    /// The session of the member that has its instance id is to end.
    InstanceId,
    /// Metadata: a leader needs the topics' sizes, and a KIP-848 member their names.
    Metadata,
}

impl<S: Storage> Member<S> {
    /// What it needs from the cluster, and the last error code since it was last accepted.
    ///
    /// A member at rest waits for each heartbeat's reply too. So the wait of a stable member is a new
    /// one if [`Status::last_heartbeat`](super::Status::last_heartbeat) has changed.
    pub fn waits_for(&self) -> Option<(Need, Option<i16>)> {
        let state = &self.state;
        let classic = self.settings.is_classic();
        let answer = |api| Need::Answer(if classic { api } else { Api::ConsumerGroupHeartbeat });
        let is_failing = state.link.retry.failures > 0;
        let need = match (state.stage, state.link.flight) {
            (Stage::Out | Stage::Ended, _) => return None,
            _ if self.coordinator().is_none() => Need::Coordinator,
            _ if self.wants_metadata() => Need::Metadata,
            _ if state.instance_id_wait != InstanceIdWait::None => Need::InstanceId,
            (_, Some(flight)) if flight.ticket.parks() => Need::OtherMembers,
            (_, Some(flight)) => Need::Answer(flight.ticket.api),
            (Stage::Joining, None) => answer(Api::JoinGroup),
            (Stage::Syncing, None) => answer(Api::SyncGroup),
            (Stage::Leaving { .. }, None) => answer(Api::LeaveGroup),
            (_, None) if is_failing => answer(Api::Heartbeat),
            (Stage::Stable | Stage::Assigning { .. }, None) => return None,
        };
        Some((need, state.last_error))
    }
}
