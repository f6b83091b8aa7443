//! One member's acknowledgements: what its application said, what was sent, what the broker did with
//! that, and what the member reported.

use std::collections::BTreeMap;

use kafka_consumer::share::{AckType, Outcome};

use super::Place;
use super::settings::Habits;

/// What a broker did with an acknowledgement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    None,
    /// The record was finished already and below the start offset. Kafka answers that with success.
    Ignored,
    Stored,
}

#[derive(Clone, Copy, Debug)]
struct Sent {
    request: u64,
    ack_type: AckType,
    effect: Effect,
    outcome: Option<Outcome>,
}

#[derive(Debug)]
pub(super) struct Account {
    pub habits: Habits,
    pub is_closing: bool,
    /// It has paused, or changed its subscription, after either of which it may release what waits.
    pub has_turned_away: bool,
    /// It has said to reject a batch that cannot be read.
    pub has_skipped_batch: bool,
    /// It has reported that it had no room for some ranges, whose locks it then leaves to run out.
    pub has_overflowed: bool,
    /// The application's verdicts that have no outcome yet, each with the number of commits before it.
    verdicts: BTreeMap<Place, (AckType, usize)>,
    sent: BTreeMap<Place, Vec<Sent>>,
    /// The accepted and rejected records that were not confirmed, by the same number.
    unconfirmed: BTreeMap<usize, Place>,
    commits: usize,
}

impl Account {
    pub fn new(habits: Habits) -> Self {
        Self {
            habits,
            is_closing: false,
            has_turned_away: false,
            has_skipped_batch: false,
            has_overflowed: false,
            verdicts: BTreeMap::new(),
            sent: BTreeMap::new(),
            unconfirmed: BTreeMap::new(),
            commits: 0,
        }
    }

    pub fn verdict(&self, place: Place) -> Option<AckType> {
        self.verdicts.get(&place).map(|it| it.0)
    }

    pub fn note_verdict(&mut self, place: Place, ack_type: AckType) {
        let earlier = self.verdicts.insert(place, (ack_type, self.commits));
        assert!(earlier.is_none(), "{place:?} came again before the outcome of its last verdict");
    }

    pub fn note_sent(&mut self, request: u64, place: Place, ack_type: AckType) {
        let sent = Sent { request, ack_type, effect: Effect::None, outcome: None };
        self.sent.entry(place).or_default().push(sent);
    }

    pub fn note_effect(&mut self, request: u64, place: Place, effect: Effect) {
        let sent = self.sent.get_mut(&place).into_iter().flatten();
        for sent in sent.filter(|it| it.request == request && it.effect != Effect::Stored) {
            sent.effect = effect;
            let has_failed = matches!(sent.outcome, Some(Outcome::Failed(_)));
            assert!(
                !has_failed || effect != Effect::Stored,
                "{place:?}: an acknowledgement was called failed, and was stored later"
            );
        }
    }

    /// Checks that the outcome is true, and the first. Gives what the broker did.
    pub fn note_outcome(&mut self, place: Place, ack_type: AckType, outcome: Outcome) -> Effect {
        let sent = self.sent.get_mut(&place).into_iter().flatten();
        let (mut was_sent, mut effect) = (false, Effect::None);
        // A request that the broker undid is followed by another with the same acknowledgement.
        for sent in sent.filter(|it| it.outcome.is_none()) {
            assert_eq!(sent.ack_type, ack_type, "{place:?}: the outcome is of another type");
            (was_sent, effect, sent.outcome) = (true, sent.effect, Some(outcome));
        }
        let is_true = match outcome {
            Outcome::Confirmed => effect != Effect::None,
            Outcome::Failed(_) => effect != Effect::Stored,
            Outcome::Unknown => was_sent,
        };
        assert!(
            is_true,
            "{place:?}: {ack_type:?} is called {outcome:?}, and its effect is {effect:?}"
        );
        match self.verdicts.remove(&place) {
            Some((verdict, commits)) => {
                assert_eq!(verdict, ack_type, "{place:?}: the outcome is of another verdict");
                if verdict != AckType::Release && outcome != Outcome::Confirmed {
                    self.unconfirmed.insert(commits, place);
                }
            }
            None => assert!(ack_type != AckType::Accept, "{place:?}: an outcome has no verdict"),
        }
        effect
    }

    /// Gives the commit's number.
    pub fn start_commit(&mut self) -> usize {
        self.commits += 1;
        self.commits - 1
    }

    pub fn check_successful_commit(&self, commit: usize) {
        let open = self.verdicts.iter().find(|(_, it)| it.0 != AckType::Release && it.1 <= commit);
        if let Some(place) = open.map(|(place, _)| place).or(self.unconfirmed.get(&commit)) {
            panic!("a commit succeeded, and the verdict on {place:?} is not confirmed");
        }
    }

    pub fn check_every_outcome_came(&self) {
        let sent = self.sent.iter().filter(|(_, sent)| sent.iter().any(|it| it.outcome.is_none()));
        if let Some(place) = self.verdicts.keys().chain(sent.map(|(place, _)| place)).next() {
            panic!("the acknowledgement of {place:?} never had an outcome");
        }
    }
}
