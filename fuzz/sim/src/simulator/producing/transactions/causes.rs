//! Whether each error has a cause, and whether a producer that is fenced leaves its successor alone.

use std::time::Duration;

use kafka_producer::Storage;
use kafka_producer::transaction::{Reason, Remedy, TransactionError};
use kafka_wire::{ApiKey, ErrorCode};

use super::application::Application;
use super::ledger::Said;
use super::{Brokers, TRANSACTIONAL_ID};
use crate::simulator::producing::{Asked, Fault};

impl<S: Storage> Application<S> {
    /// An abort may be asked for on any ground, but a producer must not give up without one.
    pub fn check_cause(&mut self, error: TransactionError) {
        let current = self.instance().current.map(|number| self.transactions[number].begun_at);
        let is_overdue = current.is_some_and(|at| self.rig.now - at >= self.transaction_timeout);
        let name = match (error.remedy, error.reason) {
            (_, Reason::Closed) if self.instance().is_closed => "closed",
            _ if self.brokers != Brokers::Sound => "from a hostile broker",
            (Remedy::Abort, Reason::Record(_)) => "abort: a record has failed",
            (Remedy::Abort, Reason::TimedOut) if is_overdue => "abort: timed out",
            (Remedy::Abort, reason) if reason != Reason::TimedOut => "abort: a request has failed",
            (Remedy::StartAfresh, Reason::TimedOut) if is_overdue => "start afresh: timed out",
            (Remedy::StartAfresh, Reason::Refused { code, .. }) if self.was_refused_with(code) => {
                "start afresh: refused"
            }
            (Remedy::StartAfresh, Reason::Refused { code: ErrorCode::INVALID_TXN_STATE, .. })
                if error.may_be_committed
                    && (is_overdue || self.has_rival() || self.may_have_fenced_itself()) =>
            {
                "start afresh: a commit in doubt was too late"
            }
            (Remedy::StartAfresh, Reason::Refused { api: ApiKey::INIT_PRODUCER_ID, code, .. })
                if code == ErrorCode::PRODUCER_FENCED
                    && (self.has_repeated_init()
                        || self.has_rival()
                        || self.may_have_fenced_itself()) =>
            {
                "start afresh: a new epoch was lost"
            }
            // After the last epoch the successor has another producer id.
            (Remedy::StartAfresh, Reason::Refused { code, .. })
                if code == ErrorCode::INVALID_PRODUCER_ID_MAPPING && self.has_new_producer_id() =>
            {
                "start afresh: the producer id has changed"
            }
            (Remedy::Stop, Reason::Fenced) if self.has_rival() => "stop: fenced",
            // No client can tell this from a successor.
            (Remedy::Stop, Reason::Fenced) if self.may_have_fenced_itself() => {
                "stop: fenced by a late request of its own"
            }
            _ => panic!("an error has no cause: {error}"),
        };
        self.tally.add("transactions: error", name, 1);
    }

    /// A producer that begins a transaction after its successor has can only fail. It must not ask for
    /// an epoch, since that would abort the successor's transaction. Nor does one that has given up.
    pub fn check_predecessors(&mut self) {
        for (instance, state) in self.instances.iter().enumerate() {
            let last_init = self.inits().filter(|it| it.instance == instance).map(|it| it.at).max();
            // A request takes less than a second to arrive.
            let latest = state.ended_at.map(|at| at + Duration::from_secs(1));
            assert!(latest.is_none() || last_init <= latest, "{instance} starts again by itself");

            let Some(taken_over_at) = self.taken_over_at(instance) else { continue };
            let own = self.transactions.iter().filter(|it| it.instance == instance);
            for late in own.filter(|it| it.begun_at > taken_over_at) {
                let is_committed = late.said == Said::Committed && !late.is_empty();
                assert!(!is_committed, "{instance} commits though it is fenced");
                assert!(last_init <= Some(late.begun_at), "{instance} disturbs its successor");
                self.tally.add("transactions: outcome", "begun by a fenced producer", 1);
            }
        }
    }

    /// When a producer that asked for its epoch after this one had its own first began a transaction.
    fn taken_over_at(&self, instance: usize) -> Option<Duration> {
        let first_begin =
            |of| self.transactions.iter().find(|it| it.instance == of).map(|it| it.begun_at);
        let first_init = |of| self.inits().find(|it| it.instance == of).map(|it| it.at);
        let own = Some(first_begin(instance)?);
        (0..self.instances.len()).filter(|&it| first_init(it) > own).filter_map(first_begin).min()
    }

    /// Whether another producer's InitProducerId has arrived since this one's first.
    fn has_rival(&self) -> bool {
        let own = self.rig.instance;
        let first = self.inits().find(|it| it.instance == own).map(|it| it.at);
        self.inits().any(|it| it.instance != own && Some(arrival(it)) >= first)
    }

    /// InitProducerId aborts whatever is open, and fences its producer. So a late one does, and so does
    /// one that meets a transaction which a late request has opened.
    fn may_have_fenced_itself(&self) -> bool {
        let mut own = self.rig.asked.iter().filter(|it| it.instance == self.rig.instance);
        own.any(|it| it.api != ApiKey::END_TXN && arrival(it) > it.at)
    }

    /// Whether its last two requests were both InitProducerId.
    fn has_repeated_init(&self) -> bool {
        let own = self.rig.asked.iter().rev().filter(|it| it.instance == self.rig.instance);
        own.take_while(|it| it.api == ApiKey::INIT_PRODUCER_ID).count() > 1
    }

    fn has_new_producer_id(&self) -> bool {
        self.rig.cluster.transaction(TRANSACTIONAL_ID).is_some_and(|it| it.producer_id > 1)
    }

    fn was_refused_with(&self, code: ErrorCode) -> bool {
        let last = self.rig.asked.iter().rfind(|it| it.instance == self.rig.instance);
        last.is_some_and(|it| [Fault::Refuse(code), Fault::WriteThen(code)].contains(&it.fault))
    }

    fn inits(&self) -> impl Iterator<Item = &Asked> {
        self.rig.asked.iter().filter(|it| it.api == ApiKey::INIT_PRODUCER_ID)
    }
}

fn arrival(asked: &Asked) -> Duration {
    match asked.fault {
        Fault::Straggle(delay) => asked.at + delay,
        _ => asked.at,
    }
}
