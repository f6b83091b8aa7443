//! The machines that every part of the consumer works on. Each guards its own state.

use core::time::Duration;

use kafka_cluster::{Action, Cluster};
use kafka_group::{
    member::{self, CloseMode, Member},
    rebalancer::Rebalancer,
};
use kafka_offsets::tracker::{self, Tracker};

use super::{lifecycle::Lifecycle, reports::Reports, settings::Settings};
use crate::{Error, Storage};

/// How long a consumer that has failed may take to commit and leave.
const FAILURE_CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// What a request is for. It is the tag that comes back with the reply.
#[derive(Debug, Clone, Copy, Default)]
pub(super) enum Purpose {
    Member(member::Ticket),
    Offsets {
        ticket: tracker::Ticket,
        generation: i32,
    },
    #[default]
    Fetch,
    EndFetchSession,
    LogEnds,
    #[cfg(feature = "share")]
    Share(ShareRequest),
}

#[cfg(feature = "share")]
#[derive(Debug, Clone, Copy)]
pub(super) enum ShareRequest {
    Fetch,
    Acknowledge,
    EndSession,
    GroupSettings,
}

/// What the host must do for a request, if one was written.
pub(super) type Sent = Result<Option<Action>, Error>;

pub(super) struct Context<S: Storage> {
    pub settings: Settings<S>,
    pub lifecycle: Lifecycle,
    pub cluster: Cluster<S::Cluster, Purpose>,
    pub member: Member<S::Group>,
    pub tracker: Tracker<S::Offsets>,
    pub rebalancer: Rebalancer<S::Group>,
    pub reports: Reports<S>,
    /// In a share group these take the place of the rebalancer and of the tracker's positions. The
    /// tracker still keeps the topics, the leaders and the pauses, and gives each partition its index.
    #[cfg(feature = "share")]
    pub acquisitions: kafka_offsets::share::Acquisitions<S::Offsets>,
}

impl<S: Storage> Context<S> {
    /// Whether the group decides the assignment. Otherwise the application does.
    #[inline]
    pub fn is_subscribed(&self) -> bool {
        self.rebalancer.follows_member()
    }

    #[cfg(feature = "share")]
    #[inline]
    pub fn is_share(&self) -> bool {
        self.member.protocol() == member::Protocol::Share
    }

    /// Commits what is processed, leaves the group to the others, and ends with `error`.
    pub fn fail(&mut self, now: Duration, error: Error) {
        trace!(ERROR, "the consumer stops: {error}");
        self.lifecycle.note_failure(error);
        self.close(now, CloseMode::Leave, FAILURE_CLOSE_TIMEOUT);
    }

    pub fn close(&mut self, now: Duration, mode: CloseMode, timeout: Duration) {
        if self.lifecycle.is_running() {
            // Every broker gets one more try at once, after which there is no need to wait for any.
            self.cluster.retry_now();
        }
        if_share!(self, {
            self.lifecycle.close_by(now.saturating_add(timeout));
            self.acquisitions.close();
            self.member.close(now, mode, timeout);
        });
        if self.lifecycle.close_by(now.saturating_add(timeout)) {
            self.rebalancer.close(now, mode, timeout, &mut self.member, &mut self.tracker);
        }
    }
}
