//! Nothing waits in silence.
//!
//! What a consumer wants is judged from outside: records that are in the log and that an idle
//! application could take, or a place in the group. If it goes without for too long, it must have
//! said so. It must say so again at long intervals, and say when the wait has ended.

use std::time::Duration;

use kafka_consumer::member::Phase;
use kafka_consumer::tracker::Position;
use kafka_consumer::{Awaited, Consumer, Problem, ProblemKind, Storage};
use kafka_wire::ApiKey;

use super::{Activity, Application, view_of};
use crate::simulator::Check;
use crate::simulator::context::{Context, Part, check, verify};
use crate::simulator::rule::Rule;
use crate::simulator::setup::TOPICS;

/// For a fetch that is parked, and for the consumer to look.
const MARGIN: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub(super) struct Waits {
    partitions: [Watch; Part::COUNT],
    member: Watch,
    commits: Watch,
    topics: [Watch; TOPICS.len()],
    /// Where each partition was last seen to fetch from.
    fetched: [Option<Position>; Part::COUNT],
    /// A process that is frozen can say nothing.
    pub frozen_until: Duration,
}

#[derive(Debug, Default)]
struct Watch {
    wanted_since: Option<Duration>,
    reported_at: Option<Duration>,
    end: End,
}

/// Whether the end of a wait is to be reported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum End {
    #[default]
    NotExpected,
    Expected,
    /// The partition has gone meanwhile, which says as much.
    Allowed,
}

impl Watch {
    /// Gives how long it has been wanted, if a report is overdue.
    fn overdue(&mut self, now: Duration, is_wanted: bool, limit: Duration) -> Option<Duration> {
        self.wanted_since = is_wanted.then(|| self.wanted_since.unwrap_or(now));
        let since = self.wanted_since?;
        // The next report comes when the wait's age has doubled. The consumer may count that from
        // earlier than we do, though not from before the run.
        let due = match self.reported_at {
            Some(at) if self.end != End::NotExpected || at >= since => since.max(2 * at),
            _ => since,
        };
        (now > due + limit).then(|| now - since)
    }
}

impl Waits {
    pub fn note_progress(&mut self, part: Part) {
        self.partitions[part.0].wanted_since = None;
    }

    pub fn note_loss(&mut self, part: Part) {
        let watch = &mut self.partitions[part.0];
        watch.wanted_since = None;
        if watch.end == End::Expected {
            watch.end = End::Allowed;
        }
    }

    /// Whether a wait has been reported, and its end has not.
    pub fn is_any_open(&self, cx: &Context) -> bool {
        // One that was assigned by hand, and that a new topic lacks, is right to wait.
        let watches = cx.partitions().map(|part| &self.partitions[part.0]).chain(&self.topics);
        watches.chain([&self.member, &self.commits]).any(|watch| watch.end == End::Expected)
    }
}

impl Application {
    /// Takes a report that something waits, or no longer does.
    pub(super) fn check_wait_report(
        &mut self,
        cx: &mut Context,
        problem: &Problem<String>,
        part: Option<Part>,
    ) -> Check {
        let (ProblemKind::Waiting(wait) | ProblemKind::WaitEnded(wait)) = *problem.kind() else {
            return Ok(());
        };
        let is_long = wait.waited >= cx.setup.timings().request_timeout
            && wait.waited <= self.time_since(cx, self.started_at);
        verify!(cx, RealProblem, is_long, "m{} cannot have waited so: {problem}", self.member);
        let is_owned = part.is_none_or(|part| self.owns(part));
        let watch = match (part, problem.topic()) {
            (Some(part), _) => &mut self.waits.partitions[part.0],
            (None, Some(topic)) => &mut self.waits.topics[Part::of(topic, 0).topic_number()],
            (None, None) if wait.awaited == Awaited::Answer(ApiKey::OFFSET_COMMIT) => {
                &mut self.waits.commits
            }
            // The rules on waits are for those that the cluster causes.
            (None, None) if wait.awaited == Awaited::Acks => return Ok(()),
            (None, None) => &mut self.waits.member,
        };
        if matches!(problem.kind(), ProblemKind::Waiting(_)) {
            watch.reported_at = Some(cx.now);
            watch.end = if is_owned { End::Expected } else { End::Allowed };
            return Ok(());
        }
        check!(watch.end != End::NotExpected, "m{} had not heard it begin: {problem}", self.member);
        *watch = Watch::default();
        cx.tally.count_check(Rule::WaitEnds);
        Ok(())
    }

    /// Call it when the application has taken all that there is. On a slow link, a reply that is
    /// arriving is progress, though it is no record yet.
    pub fn check_waits<S: Storage>(
        &mut self,
        cx: &mut Context,
        consumer: &Consumer<S>,
        is_link_slow: bool,
    ) -> Check {
        let (member, now) = (self.member, cx.now);
        let has_thawed = self.waits.frozen_until > Duration::ZERO && now >= self.waits.frozen_until;
        if has_thawed {
            self.waits.frozen_until = Duration::ZERO;
        }
        let is_listening = self.activity == Activity::Polling
            && self.unfinished().next().is_none()
            && !self.is_closing
            && !has_thawed
            && !is_link_slow;
        let limit = cx.setup.timings().request_timeout + MARGIN;

        let is_joining = matches!(
            consumer.phase(),
            Phase::Joining | Phase::Assigning | Phase::Syncing | Phase::Reconciling
        );
        let overdue = self.waits.member.overdue(now, is_listening && is_joining, limit);
        if is_joining {
            verify!(cx, NoSilentWait, overdue.is_none(), "m{member} is silent about its join");
        }

        for part in Part::all() {
            let view = view_of(consumer, part).filter(|view| !view.is_revoking());
            let fetched = view.and_then(|view| view.fetched());
            let has_moved = std::mem::replace(&mut self.waits.fetched[part.0], fetched) != fetched;
            let state = &self.partitions[part.0];
            let is_wanted = is_listening
                && !has_moved
                && view.is_some()
                && state.is_owned
                && !state.is_paused
                // That has a report of its own.
                && cx.transactions[part.0].is_none()
                && cx.ledger.first_unprocessed(part).is_some();
            let limit = limit * self.profile.slowness_of_fetches();
            let overdue = self.waits.partitions[part.0].overdue(now, is_wanted, limit);
            if is_wanted {
                verify!(
                    cx,
                    NoSilentWait,
                    overdue.is_none(),
                    "m{member} has had no record of {part:?} for {overdue:?}, and is silent"
                );
            }
        }
        Ok(())
    }
}
