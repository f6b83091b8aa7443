//! Calls on `Acquisitions` in any order. Each offset that is acquired must be reported once, and each
//! commit. A host that takes every event at once is also held to the model.

use std::num::NonZeroU32;
use std::time::Duration;

use arbitrary::Unstructured;
use kafka_fuzz::{check_debug, one_in, pick};
use kafka_offsets::Storage;
use kafka_offsets::share::{AckType, Acquisition, Acquisitions, Cause, Config, Lock};
use kafka_offsets::tracker::{self, AckMode, Acked, CommitId, Receipt};

use crate::model::{Held, Model, State};

const PARTITIONS: usize = 3;
const LOCK: Duration = Duration::from_secs(4);
const MOST_CALLS: usize = 400;
const ACK_TYPES: [AckType; 5] =
    [AckType::Accept, AckType::Release, AckType::Reject, AckType::Gap, AckType::Renew];
/// Success, a record in the wrong state, another leader, no session, and a timeout.
const CODES: [Option<i16>; 8] =
    [Some(0), Some(0), Some(0), Some(121), Some(6), Some(122), Some(7), None];

struct Host<S: Storage> {
    held: Acquisitions<S>,
    /// None for a host that leaves events waiting, and whose records may be released for waiting.
    model: Option<Model>,
    now: Duration,
    is_in_order: bool,
    limit: u64,
    is_draining: bool,
    acquisitions: Vec<Acquisition>,
    /// Each with the number of its acquisition.
    receipts: Vec<(Receipt, usize)>,
    /// How many offsets have been acquired and not reported.
    unreported: u64,
    commits: Vec<CommitId>,
}

pub fn run<S: Storage>(input: &mut Unstructured<'_>) {
    let (is_lazy, is_in_order) = (one_in(input, 3), one_in(input, 2));
    let limit = pick(input, &[65_536, 5, 1]);
    let mode = if is_in_order { AckMode::InOrder } else { AckMode::Explicit };
    let acks = tracker::Config::new().with_ack_mode(mode).with_max_in_flight_records(limit);
    let patience = if is_lazy { 2 * LOCK } else { Duration::MAX };
    let mut host = Host::<S> {
        held: Acquisitions::new(Config::new(acks).with_max_poll_interval(patience), 1),
        model: (!is_lazy).then(Model::default),
        now: LOCK,
        is_in_order,
        limit: limit.into(),
        is_draining: false,
        acquisitions: Vec::new(),
        receipts: Vec::new(),
        unreported: 0,
        commits: Vec::new(),
    };
    for _ in 0..MOST_CALLS {
        if input.is_empty() {
            break;
        }
        host.call(input);
        if !is_lazy || one_in(input, 8) {
            host.take_news(None);
        }
    }
    host.close();
}

impl<S: Storage> Host<S> {
    fn call(&mut self, input: &mut Unstructured<'_>) {
        let (now, index) = (self.now, below(input, PARTITIONS));
        match below(input, 32) {
            0..5 => self.acquire(input, index),
            5..11 => self.deliver(input),
            11..17 => self.finish(input),
            17..20 => self.send(index, !one_in(input, 3)),
            20..23 => self.answer(index, pick(input, &CODES)),
            23..25 => self.wait(Duration::from_millis(pick(input, &[100, 1, 1000, 2000]))),
            25 => self.skip(input),
            26 => self.commits.push(self.held.commit()),
            27 => {
                let receipt = self.held.held();
                self.held.accept_held(now);
                // A run keeps no delivery count, so neither does the held receipt.
                let known = self.receipts.iter().rfind(|it| Some(it.0.until(0).first()) == receipt);
                if let (Some(model), Some(&(it, number))) = (&mut self.model, known) {
                    let accepted = State::Decided(AckType::Accept);
                    model.finish(it.index(), it.offset()..it.offset() + 1, number, accepted);
                }
            }
            28 if one_in(input, 2) => self.held.lose(index, Cause::SessionEnded),
            28 => {
                self.held.release_waiting(index);
                let is_released = |other, state| (other, state) == (index, State::Waiting);
                self.model.iter_mut().for_each(|it| it.release_if(is_released));
            }
            29 if one_in(input, 8) => self.held.close(),
            29 if one_in(input, 4) => {
                self.held.drain(now, now + LOCK * pick(input, &[1, 0]));
                self.is_draining = true;
            }
            _ => self.tune(input),
        }
    }

    /// These change how much is wanted, and no record's state.
    fn tune(&mut self, input: &mut Unstructured<'_>) {
        let count = pick(input, &[0, 1, 3, u32::MAX]);
        match below(input, 6) {
            0 => self.held.want(self.now, count),
            1 => self.held.gather(self.now, count),
            2 => self.held.set_asked(count.into()),
            3 => self.held.set_bytes_in_flight(count as usize),
            4 => NonZeroU32::new(count).into_iter().for_each(|it| self.held.set_concurrency(it)),
            _ if self.model.is_none() => self.held.release_surplus(self.now, &|index| index == 0),
            _ => _ = check_debug(&self.held),
        }
        assert!(u64::from(self.held.wanted(below(input, 4))) <= self.limit);
    }

    fn acquire(&mut self, input: &mut Unstructured<'_>, index: usize) {
        let (mut first, mut ranges) = (below(input, 64) as i64, Vec::new());
        for _ in 0..pick(input, &[1, 1, 2, 4, 0]) {
            let last = first + pick(input, &[0, 1, 3, 9]);
            ranges.push((first..=last, pick(input, &[1, 1, 2, 0, i16::MAX])));
            first = last + pick(input, &[1, 2]);
        }
        let is_valid = !one_in(input, 32);
        if !is_valid {
            let (first, last) = pick(input, &[(-1, 0), (5, 4), (0, i64::MAX), (0, 1 << 40)]);
            ranges.push((first..=last, 1));
        }
        let sent_at = self.now - pick(input, &[Duration::ZERO, Duration::ZERO, LOCK / 2, LOCK]);
        let lock = Lock::new(sent_at, LOCK).with_renewal(!one_in(input, 4));
        let Ok(acquisition) = self.held.acquire(self.now, index, lock, ranges.clone()) else {
            return;
        };
        assert!(is_valid, "{ranges:?} were taken");
        let is_open = !self.is_draining && !self.held.is_closed();
        let state = if is_open { State::Waiting } else { State::Decided(AckType::Release) };
        for offset in ranges.into_iter().flat_map(|(offsets, _)| offsets) {
            self.unreported += 1;
            let held = Held { state, until: sent_at + LOCK, is_renewing: false };
            let key = (index, offset, self.acquisitions.len());
            self.model.iter_mut().for_each(|it| _ = it.0.insert(key, held));
        }
        self.acquisitions.push(acquisition);
    }

    /// One of the latest acquisitions, by its number, with the first offset that waits.
    fn choose_waiting(&self, input: &mut Unstructured<'_>) -> Option<(usize, Acquisition, i64)> {
        let number = self.acquisitions.len().checked_sub(1 + below(input, 3))?;
        let first = self.held.next_waiting(self.acquisitions[number]).map(|it| it.start);
        self.model.iter().for_each(|model| assert_eq!(first, model.first_waiting(number)));
        Some((number, self.acquisitions[number], first?))
    }

    fn deliver(&mut self, input: &mut Unstructured<'_>) {
        let Some((number, of, first)) = self.choose_waiting(input) else { return };
        let count = pick(input, &[1, 1, 2, 4, 0]);
        let Some(receipt) = self.held.deliver(self.now, of, count) else { return };
        assert_eq!((receipt.index(), receipt.offset()), (of.index(), first));
        let end = first + i64::from(count);
        self.receipts.extend((first..end).map(|offset| (receipt.at(offset), number)));
        if let Some(model) = &mut self.model {
            for (_, held) in model.within(of.index(), first..end) {
                assert_eq!(std::mem::replace(&mut held.state, State::Out), State::Waiting);
            }
            assert!(model.count(State::Out) <= self.limit, "more are out than the limit allows");
        }
        if one_in(input, 2) {
            let taken = first + below(input, count as usize + 1) as i64;
            self.held.end_run(receipt.until(taken), receipt.at(taken).until(end));
            let Some(model) = &mut self.model else { return };
            model.finish(of.index(), taken..end, number, State::Waiting);
            if self.is_in_order {
                model.finish(of.index(), first..taken - 1, number, State::Decided(AckType::Accept));
            }
        }
    }

    fn skip(&mut self, input: &mut Unstructured<'_>) {
        let Some((_, of, first)) = self.choose_waiting(input) else { return };
        let (end, ack_type) = (first + pick(input, &[1, 2, 99, 0]), pick(input, &ACK_TYPES));
        let end = end.min(self.held.next_waiting(of).expect("some wait").end);
        let counts = self.held.room() > 0 && !matches!(ack_type, AckType::Accept | AckType::Renew);
        self.held.skip(of, end, ack_type);
        if let Some(model) = self.model.as_mut().filter(|_| counts) {
            model
                .within(of.index(), first..end)
                .for_each(|it| it.1.state = State::Decided(ack_type));
        }
    }

    /// A verdict on a record that is out must count, however full the table is.
    fn finish(&mut self, input: &mut Unstructured<'_>) {
        let Some(place) = self.receipts.len().checked_sub(1 + below(input, 12)) else { return };
        let ((receipt, number), ack_type) = (self.receipts[place], pick(input, &ACK_TYPES));
        let (now, one) = (self.now, receipt.until(receipt.offset() + 1));
        let run =
            pick(input, &[one, one, receipt.until(receipt.offset() + 3), receipt.and_earlier()]);
        let (acked, run, state) = match one_in(input, 6) {
            true => (self.held.give_back(now, receipt, LOCK / 4), one, State::GivenBack),
            false => (self.held.acknowledge_run(now, run, ack_type), run, State::Decided(ack_type)),
        };
        if let Some(model) = &mut self.model {
            let is_verdict = !matches!(state, State::Decided(AckType::Gap | AckType::Renew));
            let counts = is_verdict && model.finish(receipt.index(), run.offsets(), number, state);
            assert_eq!(acked == Acked::Processed, counts, "{state:?} for {run:?}");
        }
    }

    fn send(&mut self, index: usize, with_renewals: bool) {
        let mut next = 0;
        for (offsets, ack_type) in self.held.batches(index, with_renewals) {
            assert!(*offsets.start() >= next && !offsets.is_empty(), "batches must ascend");
            assert!(with_renewals || ack_type != AckType::Renew);
            next = offsets.end() + 1;
            if let Some(model) = &mut self.model {
                offsets.for_each(|offset| model.send(index, offset, ack_type));
            }
        }
        self.held.mark_sent(index, with_renewals);
    }

    fn answer(&mut self, index: usize, code: Option<i16>) {
        self.held.handle_answer(index, code, Lock::new(self.now, LOCK));
        if self.model.is_some() {
            self.take_news(code);
        }
        for (_, held) in self.model.iter_mut().flat_map(|it| it.within(index, 0..i64::MAX)) {
            if std::mem::take(&mut held.is_renewing) && code == Some(0) {
                held.until = self.now + LOCK;
            }
            if let State::Sent(ack_type) = held.state {
                assert_eq!(code, Some(121), "only what the broker has undone is sent again");
                held.state = State::Decided(ack_type);
            }
        }
    }

    fn wait(&mut self, time: Duration) {
        self.now += time;
        self.held.handle_timeout(self.now);
        assert!(self.held.poll_timeout().is_none_or(|at| at > self.now), "a busy loop");
        if self.model.is_some() {
            self.take_news(None);
        }
        for held in self.model.iter().flat_map(|it| it.0.values()) {
            let is_trusted = matches!(held.state, State::Waiting | State::Out);
            assert!(!is_trusted || self.now < held.until, "{held:?} has outlasted its lock");
        }
    }

    fn take_news(&mut self, code: Option<i16>) {
        while let Some(event) = self.held.poll_event() {
            let count = event.last_offset.abs_diff(event.first_offset) + 1;
            self.unreported = self.unreported.checked_sub(count).expect("each is reported once");
            self.model.iter_mut().for_each(|model| model.end(event, code));
        }
        while let Some(ended) = self.held.poll_commits() {
            let count = self.commits.extract_if(.., |id| ended.ids.contains(id)).count();
            assert!(count > 0 || ended.ids.is_empty(), "{ended:?} were reported before");
        }
        let Some(model) = &mut self.model else { return };
        let is_closed = self.held.is_closed();
        model.release_if(|_, state| match state {
            State::Waiting => self.is_draining || is_closed,
            State::Out | State::GivenBack => is_closed,
            State::Decided(_) | State::Sent(_) => false,
        });
        assert_eq!(self.held.waiting(&|_| true), model.count(State::Waiting));
        assert_eq!(self.held.is_empty(), model.0.is_empty());
    }

    /// Once every request is answered, nothing is left.
    fn close(mut self) {
        self.held.close();
        self.take_news(None);
        for _ in 0..=self.unreported {
            for index in Vec::from_iter(self.held.due().map(|(index, _)| index)) {
                self.send(index, true);
                self.answer(index, Some(0));
            }
        }
        self.take_news(None);
        assert!(self.held.is_empty() && !self.held.has_news());
        assert_eq!((self.unreported, self.commits), (0, Vec::new()), "some were never reported");
    }
}

fn below(input: &mut Unstructured<'_>, count: usize) -> usize {
    input.choose_index(count).expect("there is something to choose")
}
