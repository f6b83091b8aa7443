//! What a member holds, one offset at a time.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use kafka_offsets::share::{AckType, Event, EventKind, Outcome};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Waiting,
    Out,
    GivenBack,
    Decided(AckType),
    Sent(AckType),
}

#[derive(Clone, Copy, Debug)]
pub struct Held {
    pub state: State,
    pub until: Duration,
    pub is_renewing: bool,
}

/// By partition, offset, and the number of the acquisition. An offset is there twice only until the end
/// of its earlier lock is reported.
#[derive(Debug, Default)]
pub struct Model(pub BTreeMap<(usize, i64, usize), Held>);

impl Model {
    /// What is held of these offsets, with the number of its acquisition.
    pub fn within(
        &mut self,
        index: usize,
        offsets: Range<i64>,
    ) -> impl Iterator<Item = (usize, &mut Held)> {
        let keys = (index, offsets.start, 0)..(index, offsets.end.max(offsets.start), 0);
        self.0.range_mut(keys).map(|(key, held)| (key.2, held))
    }

    pub fn first_waiting(&self, acquisition: usize) -> Option<i64> {
        let mut all = self.0.iter();
        all.find(|(key, held)| key.2 == acquisition && held.state == State::Waiting)
            .map(|it| it.0.1)
    }

    pub fn count(&self, state: State) -> u64 {
        self.0.values().filter(|held| held.state == state).count() as u64
    }

    /// Changes those that are out from this acquisition or an earlier one, and says whether any were.
    pub fn finish(
        &mut self,
        index: usize,
        offsets: Range<i64>,
        latest: usize,
        state: State,
    ) -> bool {
        let out =
            self.within(index, offsets).filter(|it| it.0 <= latest && it.1.state == State::Out);
        out.map(|(_, held)| held.state = state).count() > 0
    }

    pub fn release_if(&mut self, is_released: impl Fn(usize, State) -> bool) {
        for (_, held) in self.0.iter_mut().filter(|(key, held)| is_released(key.0, held.state)) {
            held.state = State::Decided(AckType::Release);
        }
    }

    pub fn send(&mut self, index: usize, offset: i64, ack_type: AckType) {
        let (_, held) = self.within(index, offset..offset + 1).next().expect("it is held");
        match (held.state, ack_type) {
            (State::Waiting | State::Out | State::GivenBack, AckType::Renew) => {
                held.is_renewing = true;
            }
            (State::GivenBack, AckType::Release) => held.state = State::Sent(ack_type),
            (State::Decided(verdict), _) if verdict == ack_type => {
                held.state = State::Sent(verdict)
            }
            (state, _) => panic!("{ack_type:?} is sent for offset {offset}, which is {state:?}"),
        }
    }

    /// `code` is the broker's answer, if that has caused the event.
    pub fn end(&mut self, event: Event, code: Option<i16>) {
        for offset in event.first_offset..=event.last_offset {
            let oldest = self.within(event.index, offset..offset + 1).next().map(|it| it.0);
            let oldest = oldest.unwrap_or_else(|| panic!("{event:?} tells of {offset} again"));
            let state = self.0.remove(&(event.index, offset, oldest)).expect("it was found").state;
            let is_true = match (state, event.kind) {
                (State::Waiting | State::Out, EventKind::LockLost(_)) => true,
                (State::GivenBack, EventKind::Acknowledged(ack_type, Outcome::Failed(_))) => {
                    ack_type == AckType::Release
                }
                (
                    State::Decided(verdict),
                    EventKind::Acknowledged(ack_type, Outcome::Failed(_)),
                ) => ack_type == verdict,
                (State::Sent(verdict), EventKind::Acknowledged(ack_type, outcome)) => {
                    ack_type == verdict
                        && (outcome == Outcome::Confirmed) == (code == Some(0))
                        && (outcome == Outcome::Unknown || code.is_some())
                }
                _ => false,
            };
            assert!(is_true, "{event:?} tells of {offset}, which is {state:?}, after {code:?}");
        }
    }
}
