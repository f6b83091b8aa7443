//! The calls that wait for the network's thread, which also keeps their deadlines.

use std::{collections::BTreeMap, task::Waker, time::Duration, vec::Vec};

use crate::event::FlushId;

/// A call's name, so that it leaves one waker however often it is polled.
pub(super) type CallId = u64;

#[derive(Default)]
pub(super) struct Waiting {
    last_call: CallId,
    /// Those that wait for memory or metadata, in the order in which they came.
    senders: BTreeMap<CallId, Waker>,
    /// The machine's revision when they were last woken, and the first of their deadlines.
    revision: u64,
    deadline: Option<Duration>,
    /// A send that all others must let go first, until its deadline.
    leader: Option<(CallId, Duration)>,
    /// Those that wait for a flush, or with `None` for the end. Later flushes end no sooner.
    flushers: BTreeMap<CallId, (Option<FlushId>, Waker)>,
    last_flushed: CallId,
}

impl Waiting {
    pub fn new_call(&mut self) -> CallId {
        self.last_call += 1;
        self.last_call
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.deadline
    }

    pub fn add_sender(&mut self, call: CallId, deadline: Duration, waker: &Waker) {
        self.senders.insert(call, waker.clone());
        self.deadline = Some(self.deadline.map_or(deadline, |first| first.min(deadline)));
    }

    /// Whether a send must wait for another. One that has not waited yet has no `call`.
    #[inline]
    pub fn is_behind(&self, now: Duration, call: Option<CallId>) -> bool {
        self.leader.is_some_and(|(leader, deadline)| Some(leader) != call && now < deadline)
    }

    pub fn start_leading(&mut self, now: Duration, call: CallId, deadline: Duration) {
        if !self.is_behind(now, Some(call)) {
            self.leader = Some((call, deadline));
        }
    }

    pub fn stop_leading(&mut self, call: CallId) {
        if self.leader.take_if(|(leader, _)| *leader == call).is_some() {
            self.deadline = Some(Duration::ZERO);
        }
    }

    /// Whether a flush has been woken for its end.
    pub fn is_over(&self, call: CallId) -> bool {
        call <= self.last_flushed
    }

    pub fn add_flusher(&mut self, call: CallId, flush: Option<FlushId>, waker: &Waker) {
        self.flushers.insert(call, (flush, waker.clone()));
    }

    pub fn collect(
        &mut self,
        now: Duration,
        revision: u64,
        is_ending_transaction: bool,
        is_flushed: impl Fn(FlushId) -> bool,
        wakers: &mut Vec<Waker>,
    ) {
        // A call that waits alone for a transaction's end would be woken for nothing by each reply.
        let can_sleep_on = is_ending_transaction && self.senders.len() == 1;
        if (!can_sleep_on && std::mem::replace(&mut self.revision, revision) != revision)
            || self.deadline.is_some_and(|it| now >= it)
        {
            self.collect_senders(wakers);
        }
        while let Some(first) = self.flushers.first_entry()
            && first.get().0.is_some_and(&is_flushed)
        {
            self.last_flushed = *first.key();
            wakers.push(first.remove().1);
        }
    }

    pub fn collect_all(&mut self, wakers: &mut Vec<Waker>) {
        self.collect_senders(wakers);
        wakers.extend(std::mem::take(&mut self.flushers).into_values().map(|(_, waker)| waker));
    }

    fn collect_senders(&mut self, wakers: &mut Vec<Waker>) {
        self.deadline = None;
        wakers.extend(std::mem::take(&mut self.senders).into_values());
    }
}
