//! An application that mostly does what its producer's errors say, and notes all that it is told.

use std::fmt;
use std::time::Duration;

use kafka_producer::transaction::{GroupMember, Offset, Reason, Remedy, TransactionError};
use kafka_producer::{Config, Machine, Producer, Record, SendError, Storage};

use super::ledger::{self, MOST_TRANSACTIONS, SHARED_PARTITION, Said, Transaction};
use super::{Brokers, GROUPS, INPUT, OUTPUTS};
use crate::simulator::Tally;
use crate::simulator::producing::calls::LONG_WAIT;
use crate::simulator::producing::{Rig, ms};
use crate::simulator::random::Random;
use crate::simulator::timeline::Timeline;

/// So many transactions are left for the time after the faults.
const SPARE_TRANSACTIONS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Call {
    Begin,
    Send,
    SendOffsets,
    Commit,
    Abort,
}

/// What the application knows of one producer.
#[derive(Debug, Default)]
pub(super) struct Instance {
    /// The transaction whose end it has yet to hear of.
    pub current: Option<usize>,
    pub is_closed: bool,
    /// When it was told that the producer can do no more.
    pub ended_at: Option<Duration>,
}

pub(super) struct Application<S: Storage> {
    pub rig: Rig<S>,
    pub random: Random,
    pub brokers: Brokers,
    pub transaction_timeout: Duration,
    pub transactions: Vec<Transaction>,
    /// By [`Rig::instance`].
    pub instances: Vec<Instance>,
    pub stopped_node: Option<i32>,
    pub tally: Tally,
    config: Config<'static>,
    timeline: Timeline,
    /// How many of the requests to coordinators are in the timeline.
    noted: usize,
    last_offset: i64,
    /// In one call.
    most_records: usize,
}

impl<S: Storage> Application<S> {
    pub fn new(
        rig: Rig<S>,
        (config, transaction_timeout): (Config<'static>, Duration),
        brokers: Brokers,
        random: Random,
        timeline: Timeline,
    ) -> Self {
        Self {
            rig,
            random,
            brokers,
            transaction_timeout,
            transactions: Vec::new(),
            instances: vec![Instance::default()],
            stopped_node: None,
            tally: Tally::default(),
            config,
            timeline,
            noted: 0,
            last_offset: 0,
            most_records: 6,
        }
    }

    /// Sooner or later, a producer that can do no more is replaced.
    pub fn restart_if_ended(&mut self) {
        if self.instance().ended_at.is_some() && self.random.one_in(2) {
            self.start_successor();
        }
    }

    /// Makes one call, which is now and then out of turn.
    pub fn act(&mut self) {
        use Call::*;
        let call = match self.said() {
            _ if self.random.one_in(10) => {
                self.random.pick(&[Begin, Send, SendOffsets, Commit, Abort])
            }
            None | Some(Said::Committed | Said::NotCommitted) => Begin,
            Some(Said::Open) => {
                self.random.pick(&[Send, Send, Send, SendOffsets, SendOffsets, Commit, Commit])
            }
            Some(Said::MayBeCommitted) => Commit,
            Some(Said::CannotCommit | Said::Aborting) => Abort,
        };
        let patience = ms(self.random.pick(&[40_000, 2000, 2000, 2000, 20, 3, 0]));
        if call != Begin || self.transactions.len() < MOST_TRANSACTIONS - SPARE_TRANSACTIONS {
            _ = self.make(call, patience);
        }
        self.rig.run_for(self.random.millis(0..=8));
    }

    /// Ends the faults, and checks every promise.
    pub fn finish(mut self) -> Tally {
        self.end_faults();
        if self.brokers == Brokers::Damaged {
            self.close_both(ms(1000));
            return self.tally;
        }
        self.rig.swap();
        self.close(LONG_WAIT);
        self.end_transaction();
        self.rig.swap();
        self.end_transaction();
        self.rig.await_stragglers();
        // A connection that hangs is given up by then.
        self.rig.run_for(ms(40_000));
        // Fixed storage writes to one broker after the other, for which a run's delivery timeout can be
        // too short.
        self.most_records = 1;
        // The producer may have yet to learn that it is fenced, or that a leader has moved.
        assert!((0..4).any(|_| self.commit_one()), "it never commits again");

        // The close must abort this one, since the coordinator has no time to.
        self.make(Call::Begin, LONG_WAIT).expect("a transaction after the faults");
        self.send_offsets(LONG_WAIT).expect("offsets after the faults");
        self.rig.run_for(self.random.millis(0..=20));
        self.close_both(LONG_WAIT);
        self.rig.run_for(ms(500));

        self.rig.check_log(&OUTPUTS);
        ledger::audit(&self.rig, &self.transactions, &mut self.tally);
        self.check_predecessors();
        self.tally
    }

    pub fn start_successor(&mut self) {
        self.rig.start_successor(self.config);
        self.instances.push(Instance::default());
        self.note(format_args!("starts"));
    }

    pub fn close(&mut self, timeout: Duration) {
        self.note(format_args!("closes within {timeout:?}"));
        self.rig.producer.close(self.rig.now, timeout);
        self.instance().is_closed = true;
    }

    pub fn note(&mut self, text: fmt::Arguments<'_>) {
        for asked in &self.rig.asked[self.noted..] {
            let (instance, api, fault) = (asked.instance, asked.api, asked.fault);
            self.timeline.note(asked.at, format_args!("    {instance} asks {api}: {fault:?}"));
        }
        self.noted = self.rig.asked.len();
        self.timeline.note(self.rig.now, format_args!("{} {text}", self.rig.instance));
    }

    pub fn instance(&mut self) -> &mut Instance {
        &mut self.instances[self.rig.instance]
    }

    fn current(&mut self) -> Option<&mut Transaction> {
        self.instance().current.map(|number| &mut self.transactions[number])
    }

    fn said(&mut self) -> Option<Said> {
        self.current().map(|transaction| transaction.said)
    }

    fn close_both(&mut self, timeout: Duration) {
        for _ in 0..2 {
            self.close(timeout);
            self.rig.run_until(self.rig.now + timeout, |rig| rig.producer.is_stopped());
            self.end_transaction();
            assert!(self.rig.producer.is_stopped(), "a close does not end");
            self.rig.swap();
        }
    }

    /// Finishes the commit that has been started, or aborts.
    fn end_transaction(&mut self) {
        for call in [Call::Commit, Call::Abort] {
            if call == Call::Abort || self.said() == Some(Said::MayBeCommitted) {
                let remedy = self.make(call, LONG_WAIT).err().map(|error| error.remedy);
                assert_ne!(remedy, Some(Remedy::Retry), "{call:?} does not end");
                assert!(call != Call::Abort || remedy != Some(Remedy::Abort), "an abort fails");
            }
        }
    }

    /// Says whether a transaction with records has been committed.
    fn commit_one(&mut self) -> bool {
        if self.instance().ended_at.is_some() || self.instance().is_closed {
            self.start_successor();
        }
        self.rig.run_for(ms(2000));
        let calls = [Call::Begin, Call::Send, Call::SendOffsets, Call::Commit];
        let result = calls.into_iter().try_for_each(|call| self.make(call, LONG_WAIT));
        assert!(!result.is_err_and(|error| error.is_temporary()), "a call does not end");
        self.end_transaction();
        result.is_ok()
    }

    fn make(&mut self, call: Call, patience: Duration) -> Result<(), TransactionError> {
        let before = self.said();
        let result = match call {
            Call::Begin => self.rig.call(patience, Producer::begin_transaction),
            Call::Send => {
                (0..self.random.within(1..=self.most_records)).try_for_each(|_| self.send())
            }
            Call::SendOffsets => self.send_offsets(patience),
            Call::Commit => self.rig.call(patience, Producer::commit_transaction),
            Call::Abort => self.rig.call(patience, Producer::abort_transaction),
        };
        let current = self.instance().current;
        self.note(format_args!("{call:?} in {current:?}: {result:?}"));
        match result {
            Ok(()) => self.handle_success(call, before),
            Err(error) => self.handle_error(call, error),
        }
        result
    }

    fn send(&mut self) -> Result<(), TransactionError> {
        let value = self.rig.value(self.random.within(1..=199));
        let topic = self.random.pick(&["t", "t", "t", "t", "u", "u", "v"]);
        match self.rig.send_record(&Record::new(topic, &value), &value) {
            Ok(number) => {
                assert_eq!(self.said(), Some(Said::Open), "a record is taken out of turn");
                self.current().unwrap().records.push(number);
            }
            Err(SendError::Transaction(error)) => return Err(error),
            Err(SendError::Closed) if self.instance().is_closed => {}
            Err(SendError::Capacity { parameter: "TOPICS", .. }) => {
                self.tally.add("transactions: error", "no room for a topic", 1);
            }
            Err(error) => {
                assert!(error.is_temporary() || self.brokers == Brokers::Damaged, "{error}");
            }
        }
        Ok(())
    }

    fn send_offsets(&mut self, patience: Duration) -> Result<(), TransactionError> {
        self.last_offset += 1;
        let (next, group) = (self.last_offset, GROUPS[usize::from(self.random.one_in(5))]);
        let partitions = [self.instance().current.unwrap_or(0) as i32, SHARED_PARTITION];
        let partitions = &partitions[..self.random.within(1..=2)];
        let offsets = Vec::from_iter(partitions.iter().map(|&it| Offset::new(INPUT, it, next)));
        let member = GroupMember::outside(group);
        self.rig.call(patience, |producer, now| producer.send_offsets(now, &member, &offsets))?;
        assert_eq!(self.said(), Some(Said::Open), "offsets are taken out of turn");
        self.current().unwrap().offsets.extend(partitions.iter().map(|&it| ((group, it), next)));
        Ok(())
    }

    fn handle_success(&mut self, call: Call, before: Option<Said>) {
        let (said, next) = match (call, before) {
            (Call::Send | Call::SendOffsets, _) => return,
            (Call::Begin, None | Some(Said::Aborting)) => {
                (Said::NotCommitted, Some(self.transactions.len()))
            }
            (Call::Commit, Some(Said::Open | Said::MayBeCommitted)) => (Said::Committed, None),
            (Call::Abort, _) => (Said::NotCommitted, None),
            _ => panic!("{call:?} succeeds in a transaction that is {before:?}"),
        };
        self.current().into_iter().for_each(|transaction| transaction.said = said);
        self.instance().current = next;
        self.transactions.extend(next.map(|_| Transaction {
            instance: self.rig.instance,
            begun_at: self.rig.now,
            said: Said::Open,
            records: Vec::new(),
            offsets: Default::default(),
        }));
    }

    fn handle_error(&mut self, call: Call, error: TransactionError) {
        assert!(!error.to_string().is_empty());
        let before = self.said();
        if let Reason::Misuse(text) = error.reason {
            let is_in_turn = match call {
                Call::Begin => matches!(before, None | Some(Said::Aborting)),
                Call::Send | Call::SendOffsets => before == Some(Said::Open),
                Call::Commit => matches!(before, Some(Said::Open | Said::MayBeCommitted)),
                Call::Abort => before != Some(Said::MayBeCommitted),
            };
            assert!(!is_in_turn, "{call:?} is in turn, and is told: {text}");
            assert_eq!(error.may_be_committed, before == Some(Said::MayBeCommitted));
            return self.tally.add("transactions: error", "a call out of turn", 1);
        }
        let has_ended = matches!(error.remedy, Remedy::StartAfresh | Remedy::Stop);
        if !error.is_temporary() && self.instance().ended_at.is_none() {
            self.check_cause(error);
            self.instance().ended_at = has_ended.then_some(self.rig.now);
        }
        let Some(transaction) = self.current() else { return };
        transaction.said = match (transaction.said, error.remedy) {
            (Said::Open | Said::MayBeCommitted, _) if error.may_be_committed => {
                Said::MayBeCommitted
            }
            (said, _) if error.may_be_committed => panic!("it was {said:?}, and now {error}"),
            _ if has_ended => Said::NotCommitted,
            (_, Remedy::Abort) => Said::CannotCommit,
            _ if call == Call::Abort => Said::Aborting,
            (said, _) => said,
        };
    }
}
