//! The stages from a consumer's construction to its last event. It never goes back to an earlier one.

use core::time::Duration;

use crate::Error;

/// A broker evicts an abandoned fetch session in time, so ending one is not worth a long wait.
const SESSION_END_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Vacant,
    Running,
    /// It commits and leaves the group.
    Closing {
        deadline: Duration,
    },
    /// It is done with the group, and frees what it has taken up in the brokers.
    EndingFetchSessions {
        deadline: Duration,
    },
    /// The application has yet to poll the last event.
    Stopped,
    Finished,
}

#[derive(Debug)]
pub(super) struct Lifecycle {
    stage: Stage,
    /// The first error that made it close.
    failure: Option<Error>,
}

impl Lifecycle {
    pub const VACANT: Self = Self { stage: Stage::Vacant, failure: None };

    #[inline]
    pub fn stage(&self) -> Stage {
        self.stage
    }

    pub fn is_running(&self) -> bool {
        self.stage == Stage::Running
    }

    pub fn is_ending_fetch_sessions(&self) -> bool {
        matches!(self.stage, Stage::EndingFetchSessions { .. })
    }

    /// Whether it has any use for the network and the clock.
    pub fn is_live(&self) -> bool {
        !matches!(self.stage, Stage::Vacant | Stage::Stopped | Stage::Finished)
    }

    pub fn start(&mut self) {
        self.stage = Stage::Running;
    }

    pub fn note_failure(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }

    /// Starts to close, or brings the deadline forward. Says whether the group must hear of that.
    pub fn close_by(&mut self, deadline: Duration) -> bool {
        match &mut self.stage {
            Stage::Running => {}
            Stage::Closing { deadline: later } if deadline < *later => {}
            Stage::EndingFetchSessions { deadline: other } => {
                *other = deadline.min(*other);
                return false;
            }
            _ => return false,
        }
        self.stage = Stage::Closing { deadline };
        true
    }

    pub fn start_ending_fetch_sessions(&mut self, now: Duration) {
        let mut deadline = now.saturating_add(SESSION_END_TIMEOUT);
        if let Stage::Closing { deadline: limit } = self.stage {
            deadline = deadline.min(limit);
        }
        self.stage = Stage::EndingFetchSessions { deadline };
    }

    pub fn stop(&mut self) {
        self.stage = Stage::Stopped;
    }

    /// Says, once, how it ended.
    pub fn poll_outcome(&mut self) -> Option<Result<(), Error>> {
        (self.stage == Stage::Stopped).then(|| {
            self.stage = Stage::Finished;
            self.failure.map_or(Ok(()), Err)
        })
    }
}
