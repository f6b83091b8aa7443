//! Making a call of the machine again while its refusal is temporary.

use std::{
    task::{Poll, Waker},
    time::Duration,
};

use kafka_cluster::network::Shared as _;

use super::{error::Error, handle::Handle, state::State, waiting::CallId};
use crate::{error::SendError, transaction::TransactionError};

pub(super) trait Refusal {
    fn is_temporary(&self) -> bool;

    fn into_error(self, topic: &str, max_block: Duration, state: &State) -> Error;
}

impl Refusal for SendError {
    fn is_temporary(&self) -> bool {
        self.is_temporary()
    }

    fn into_error(self, topic: &str, max_block: Duration, state: &State) -> Error {
        if let Self::Transaction(error) = self {
            return error.into_error(topic, max_block, state);
        }
        let problem = state.problem.clone().filter(|_| self.is_temporary());
        let refusal = || Error::Refused { topic: topic.into(), cause: self, max_block, problem };
        state.check_network().err().unwrap_or_else(refusal)
    }
}

impl Refusal for TransactionError {
    fn is_temporary(&self) -> bool {
        self.is_temporary()
    }

    fn into_error(self, _: &str, _: Duration, state: &State) -> Error {
        let problem = state.problem.clone().filter(|_| self.is_temporary());
        // Nothing may hide that a commit's outcome is unknown.
        let broken = state.check_network().err().filter(|_| !self.may_be_committed);
        broken.unwrap_or(Error::Transaction { error: self, problem })
    }
}

impl Handle {
    /// Repeats `attempt` for up to `max.block.ms`. `topic` is for the error of a record.
    pub(super) fn retrying<T, E: Refusal>(
        &self,
        topic: &str,
        mut attempt: impl FnMut(&mut State, Duration, (CallId, Duration)) -> Result<T, E>,
    ) -> impl FnMut(&Waker) -> Poll<Result<T, Error>> {
        let (mut started, max_block) = (None::<(CallId, Duration)>, self.shared.max_block);
        move |waker| {
            let (mut state, now) = self.shared.lock();
            let (call, deadline) = *started
                .get_or_insert_with(|| (state.waiting.new_call(), now.saturating_add(max_block)));
            let outcome = match attempt(&mut state, now, (call, deadline)) {
                Ok(value) => Poll::Ready(Ok(value)),
                Err(refusal) if refusal.is_temporary() && now < deadline => {
                    state.waiting.add_sender(call, deadline, waker);
                    Poll::Pending
                }
                Err(refusal) => Poll::Ready(Err(refusal.into_error(topic, max_block, &state))),
            };
            self.shared.unlock(state);
            outcome
        }
    }
}
