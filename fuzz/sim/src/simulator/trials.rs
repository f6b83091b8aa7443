//! The last phase: one thing happens to a stable group.
//!
//! In the fault phase, another fault can always be the reason why something was not reported, or
//! not done in time. Here there is no other, so a trial demands exactly what must follow.

use std::time::Duration;

use kafka_consumer::member::CloseMode;
use kafka_consumer::tracker::Scope;
use kafka_wire::{ApiKey, ErrorCode};

use super::Check;
use super::application::Seek;
use super::cluster_trials::CLUSTER_TRIALS;
use super::context::{Part, Report, check, note};
use super::exchange::Edge;
use super::process::{Command, Process};
use super::producer::Batch;
use super::setup::{
    Broker, GROUP, OFFSETS_RETENTION, Profile, SWEEP_INTERVAL, Settings, Setup, Style,
    Subscription, TOPICS,
};
use super::step::Step;
use super::world::{Restarts, Scheduled, World};

pub(super) const SECOND: Duration = Duration::from_secs(1);
/// The longest that an unchanged offset may go uncommitted.
const RENEWAL: Duration = Duration::from_secs(30);

/// Its name, the setups that it suits, and what it does.
pub(super) type Trial = (&'static str, fn(&Setup) -> bool, fn(&mut World) -> Check);

const TRIALS: &[Trial] = &[
    ("unchanged offsets are committed again", |_| true, stay_quiet),
    ("a fetch error is an event, and an error if it lasts", |_| true, refuse_fetches),
    ("refused commits are reported", |_| true, refuse_commits),
    ("a seek to the start is committed", |_| true, seek_and_commit),
    ("an open transaction is reported", |it| it.read_committed, hold_transaction),
    ("each missing topic is reported", |it| is_quick(it) && it.has_topic_ids(), lose_topics),
    ("a new partition is read from its start", is_quick, grow_topic),
    ("a new topic is read from its start", |it| is_quick(it) && it.has_topic_ids(), recreate_topic),
    (
        "a commit by name checks its topic",
        |it| is_quick(it) && it.broker == Broker::CommitsByName,
        commit_to_new_topic,
    ),
    ("a commit goes before a join", commits_at_once_and_reads_on, commit_and_rejoin),
    ("a killed static member waits for its id", |it| it.is_static && is_kip_848(it), kill_member),
    ("a static member returns with one more topic", |it| it.is_static, add_topic_on_restart),
];

/// With Kafka's timings, a change of topics takes five minutes to be noticed.
pub(super) fn is_quick(setup: &Setup) -> bool {
    setup.settings != Settings::AddressAndGroup
}

/// An eager member commits before every join anyway, and a commit by name may wait for metadata.
fn commits_at_once_and_reads_on(setup: &Setup) -> bool {
    setup.style == Style::Cooperative && setup.broker != Broker::CommitsByName
}

fn is_kip_848(setup: &Setup) -> bool {
    matches!(setup.style, Style::Uniform848 | Style::Range848)
}

impl World {
    pub(super) fn hold_trials(&mut self) -> Check {
        let setup = self.cx.setup;
        self.clear_up()?;
        self.restarts = Restarts::Never;
        if setup.is_static {
            self.hold_trial("a static restart causes no rebalance", restart_static_member)?;
        }
        let trials: Vec<_> =
            TRIALS.iter().chain(CLUSTER_TRIALS).filter(|(_, suits, _)| suits(&setup)).collect();
        let &(name, _, trial) = self.random.pick(&trials);
        self.hold_trial(name, trial)
    }

    /// Sees to it that no earlier fault has yet to take effect.
    fn clear_up(&mut self) -> Check {
        let fault_free = self.cx.fault_free_since.expect("the fault phase is over");
        self.run_for(fault_free.saturating_sub(self.cx.now))?;
        self.network.conditions = Default::default();
        // Those that were assigned by hand, and that a new topic lacks.
        for part in Part::all() {
            if self.cx.log(part).is_none() {
                self.reassign(part)?;
            }
        }
        for pipe in 0..self.network.pipes.len() {
            if std::mem::take(&mut self.network.pipes[pipe].is_lost) {
                self.perform(Step::ResetConnection(pipe))?;
            }
        }
        // What was on its way arrives, and a member that has been evicted finds out.
        self.run_for(3 * SECOND)?;
        // A pattern, and the leader of static members, may have a change of topics still to find.
        let is_pattern =
            |it: &dyn Process| matches!(it.profile().subscription, Subscription::Pattern(_));
        let has_pattern =
            self.running().into_iter().any(|it| self.process(it).is_some_and(is_pattern));
        if let Some(change) = self.cx.appeared_at.into_iter().max().flatten()
            && (has_pattern || self.cx.setup.is_static)
        {
            let found = change.max(fault_free) + self.cx.setup.timings().metadata_age + SECOND;
            self.run_for(found.saturating_sub(self.cx.now))?;
        }
        self.settle(self.cx.setup.timings().time_to_settle)?;
        self.cx.has_recovered = true;
        Ok(())
    }

    fn hold_trial(&mut self, name: &'static str, trial: fn(&mut World) -> Check) -> Check {
        note!(self.cx, "TRIAL: {name}");
        self.cx.reports.clear();
        trial(self)?;
        self.settle(self.cx.setup.timings().time_to_settle)?;
        self.cx.tally.add("trial passed", name, 1);
        Ok(())
    }

    pub(super) fn take_step(&mut self, step: Step) {
        self.schedule(self.cx.now, Scheduled::Step(step));
    }

    pub(super) fn any_owned_part(&mut self) -> (Part, usize) {
        let part = self.any_part().expect("the topics are back");
        (part, self.owners(part).next().expect("the group has settled"))
    }

    fn any_process(&mut self) -> (usize, Profile) {
        let member = self.any_member().expect("the group has settled");
        (member, self.process(member).expect("it runs").profile())
    }

    pub(super) fn first_report(
        &self,
        member: usize,
        name: &str,
        is_it: impl Fn(&Report) -> bool,
    ) -> Option<Duration> {
        let reports = self.cx.reports.iter().filter(|it| (it.member, it.name) == (member, name));
        reports.filter(|it| is_it(it)).map(|it| it.at).next()
    }

    /// Trouble that began then must have become an error, and no sooner than it may.
    fn expect_error(&self, member: usize, name: &str, since: Duration) -> Check {
        let at = self.first_report(member, name, |it| it.needs_attention);
        let is_right = at >= Some(since + self.cx.setup.timings().request_timeout);
        check!(
            is_right,
            "m{member} got \"{name}\" as an error at {at:?}, for trouble from {since:?}"
        );
        Ok(())
    }

    fn slowness_of_fetches(&self, member: usize) -> u32 {
        self.process(member).expect("it runs").profile().slowness_of_fetches()
    }

    /// Long enough for trouble to be met, to last, and to be met again.
    fn time_to_last(&self) -> Duration {
        self.cx.setup.timings().request_timeout * 3 / 2 + 4 * SECOND
    }

    /// Under any reset policy, since every member saw these partitions appear.
    fn expect_all_processed(&mut self, parts: impl Iterator<Item = Part>) -> Check {
        self.settle(self.cx.setup.timings().time_to_settle)?;
        for part in parts {
            // That has been counted as excused.
            if self.cx.misplaced_commits[part.0] == Some(self.cx.incarnation(part)) {
                continue;
            }
            let skipped = self.cx.ledger.records(part).find(|entry| !entry.is_processed);
            let skipped = skipped.map(|entry| entry.written.offset);
            check!(skipped.is_none(), "{part:?} is new, and {skipped:?} of it was skipped");
        }
        Ok(())
    }

    /// A member that has no part in a topic, or a consumer that was never given any, cannot see it
    /// change.
    fn watch_every_topic(&mut self) -> Check {
        for member in self.running() {
            let subscription = self.process(member).expect("it runs").profile().subscription;
            if subscription == Subscription::Pattern("b.*") {
                self.command(member, Command::Subscribe(Subscription::ALL_BY_PATTERN))?;
                self.run_for(2 * SECOND)?;
            }
        }
        self.settle(self.cx.setup.timings().time_to_settle)
    }

    fn restart(&mut self, member: usize, profile: Profile) -> Check {
        self.command(member, Command::Close { mode: CloseMode::Default, waits: true })?;
        self.run_for(self.cx.setup.timings().session / 2)?;
        if self.process(member).is_some() {
            // That is just how long it may wait for a parked fetch, to end the fetch's session.
            self.run_for(SECOND / 10)?;
        }
        check!(self.process(member).is_none(), "m{member} did not close in time");
        self.start_process(member, profile)
    }
}

fn restart_static_member(world: &mut World) -> Check {
    let ((member, profile), before) = (world.any_process(), world.audit.generation);
    let assignor = world.audit.assignor.clone();
    world.restart(member, profile)?;
    world.settle(world.cx.setup.timings().session)?;
    // A member that doubts what it was given back would rejoin within a heartbeat or two.
    world.run_for(2 * SECOND)?;
    world.audit.describe(&mut world.cx)?;
    let after = world.audit.generation;
    // After a failover the coordinator knows only the elected assignor of each member. The last one
    // to join again shows it that all share a better one, and Kafka then rebalances.
    let has_switched =
        world.cx.setup.style == Style::EagerToCooperative && world.audit.assignor != assignor;
    check!(
        after == before || has_switched,
        "a static restart moved generation {before} on to {after}"
    );
    Ok(())
}

/// No group protects the offsets of partitions that were assigned by hand, so those would expire.
fn stay_quiet(world: &mut World) -> Check {
    let is_by_hand = world.cx.setup.style == Style::ByHand;
    world.run_for(if is_by_hand { OFFSETS_RETENTION + 2 * SWEEP_INTERVAL } else { RENEWAL })?;
    for part in world.cx.partitions() {
        let age = world.audit.stored[part.0].map(|it| world.cx.now - it.written_at);
        check!(age.is_some_and(|age| age <= RENEWAL), "the commit of {part:?} is {age:?} old");
    }
    Ok(())
}

fn refuse_fetches(world: &mut World) -> Check {
    let (part, member) = world.any_owned_part();
    let first_since = world.cx.now;
    world.take_step(Step::RefuseFetches(part, SECOND / 2));
    world.run_for(5 * SECOND)?;
    let heard =
        |is_error| world.first_report(member, "fetch refused", |it| it.needs_attention == is_error);
    check!(heard(true).is_none(), "a fetch error that passed was an error for m{member}");

    let (since, time) = (world.cx.now, world.time_to_last() * world.slowness_of_fetches(member));
    world.take_step(Step::RefuseFetches(part, time));
    world.run_for(time)?;
    let event = world.first_report(member, "fetch refused", |it| !it.needs_attention);
    check!(event.is_some(), "m{member} had no event for the fetch errors of {part:?}");
    // One that asks the brokers in turn may have had no good reply between the two. Then it has had
    // no second event, and has seen one trouble.
    let again =
        world.first_report(member, "fetch refused", |it| !it.needs_attention && it.at >= since);
    let is_one_trouble = world.slowness_of_fetches(member) > 1 && again.is_none();
    world.expect_error(member, "fetch refused", if is_one_trouble { first_since } else { since })
}

fn refuse_commits(world: &mut World) -> Check {
    let (part, member) = world.any_owned_part();
    // Failures are counted only as often as commits are made.
    let time = world.time_to_last() + 2 * SECOND;
    world.take_step(Step::RefuseCommits(ErrorCode::OFFSET_METADATA_TOO_LARGE, time));
    world.take_step(Step::Produce(part, Batch::Plain(2)));
    world.run_for(time)?;
    // It may come early, if the last commit of the fault phase was refused too. The application checks
    // that.
    let error = world.first_report(member, "commits refused", |it| it.needs_attention);
    check!(error.is_some(), "every commit of m{member} is refused, and it gets no error");
    Ok(())
}

fn seek_and_commit(world: &mut World) -> Check {
    let (part, member) = world.any_owned_part();
    let scope = Scope::Partition(part.topic(), part.index());
    for command in
        [Command::Pause(scope), Command::Seek(part, Seek::Edge(Edge::Start)), Command::Commit]
    {
        world.command(member, command)?;
    }
    // It may also wait, until it times out, for a seek in a partition that is gone.
    let deadline = world.cx.now + 3 * world.cx.setup.timings().request_timeout;
    while world.process(member).is_some_and(|it| it.application().awaits_commit_report()) {
        check!(world.cx.now < deadline, "m{member}'s commit after a seek does not end");
        world.run_for(Duration::from_millis(2))?;
    }
    let committed = world.cx.cluster.committed(GROUP, part.topic(), part.index());
    let start = world.cx.log(part).map(|log| log.start());
    check!(committed == start, "m{member}'s commit after a seek to {start:?} left {committed:?}");
    world.command(member, Command::Resume(scope))
}

fn hold_transaction(world: &mut World) -> Check {
    let (part, member) = world.any_owned_part();
    // It takes several replies, which are further apart when the member goes back to a follower.
    let (offset, time) = (world.cx.log_end(part), 14 * SECOND * world.slowness_of_fetches(member));
    world.take_step(Step::OpenTransaction(part, time + SECOND));
    world.take_step(Step::Produce(part, Batch::Plain(3)));
    world.run_for(time)?;
    let report = world.first_report(member, "open transaction", |_| true);
    check!(report.is_some(), "m{member} waits in silence for a transaction in {part:?}");
    let lag = world.process(member).and_then(|it| it.lag(part));
    let unread = world.cx.log_end(part).abs_diff(offset);
    check!(lag == Some(unread), "m{member} gives {part:?} a lag of {lag:?}, and not {unread}");
    Ok(())
}

fn lose_topics(world: &mut World) -> Check {
    // A pattern matches only what exists, and a consumer by hand misses only what it was given.
    let (part, member) = world.any_owned_part();
    if world.cx.setup.style != Style::ByHand {
        world.command(member, Command::Subscribe(Subscription::ALL))?;
        world.settle(world.cx.setup.timings().time_to_settle)?;
    }
    let topics = if world.cx.setup.style == Style::ByHand { &[part.topic()] } else { &TOPICS[..] };
    let (since, time) = (world.cx.now, world.time_to_last() + 6 * SECOND);
    TOPICS.into_iter().for_each(|topic| world.take_step(Step::RecreateTopic(topic, 2, time)));
    world.run_for(time)?;
    for topic in topics {
        for is_error in [false, true] {
            let is_it =
                |it: &Report| it.topic.as_deref() == Some(topic) && it.needs_attention == is_error;
            let at = world.first_report(member, "topic missing", is_it);
            check!(at >= Some(since), "m{member} was not told that {topic} is missing: {is_error}");
        }
    }
    Ok(())
}

fn grow_topic(world: &mut World) -> Check {
    world.watch_every_topic()?;
    let is_missing = |part: &Part| world.cx.log(*part).is_none();
    let Some(part) = Part::all().find(is_missing) else { return Ok(()) };
    world.take_step(Step::GrowTopic(part.topic(), part.index() + 1));
    world.take_step(Step::Produce(part, Batch::Plain(3)));
    // By hand it goes to a consumer that knows nothing of its past, and the reset policy applies.
    let is_seen = world.cx.setup.style != Style::ByHand;
    world.expect_all_processed(is_seen.then_some(part).into_iter())
}

fn recreate_topic(world: &mut World) -> Check {
    world.watch_every_topic()?;
    let (topic, after) =
        (world.random.pick(&TOPICS), world.random.pick(&[Duration::ZERO, 8 * SECOND]));
    let part = Part::of(topic, 0);
    world.take_step(Step::RecreateTopic(topic, 1, after));
    world.run_for(Duration::ZERO)?;
    world.schedule(world.cx.now + after, Scheduled::Step(Step::Produce(part, Batch::Plain(3))));
    world.expect_all_processed([part].into_iter())
}

/// While it is paused, no fetch tells the owner of the new topic. The audit checks what is stored.
fn commit_to_new_topic(world: &mut World) -> Check {
    let (part, member) = world.any_owned_part();

    world.command(member, Command::Pause(Scope::All))?;
    world.run_for(3 * SECOND)?;
    world.take_step(Step::RecreateTopic(part.topic(), part.index() + 1, Duration::ZERO));
    world.run_for(SECOND * 6 / 5)?;
    world.command(member, Command::Seek(part, Seek::Offset(0)))?;
    world.command(member, Command::Commit)?;
    world.run_for(SECOND)?;
    world.command(member, Command::Resume(Scope::All))
}

/// Once the join has been sent, the coordinator may refuse the commit.
fn commit_and_rejoin(world: &mut World) -> Check {
    let (part, member) = world.any_owned_part();
    // A commit that outgrows the host's buffer backs off, and is then not due. So the largest, which
    // renews every offset, is sent once beforehand.
    world.run_for(RENEWAL)?;
    world.command(member, Command::Commit)?;
    world.run_for(SECOND)?;
    let start = world.cx.log(part).expect("it exists").start();
    world.command(member, Command::Pause(Scope::All))?;
    world.take_step(Step::Produce(part, Batch::Plain(1)));
    world.run_for(Duration::ZERO)?;
    let offset = if world.cx.log_end(part) - 1 > start { start } else { start + 1 };
    world.cx.requests = Some(Vec::new());
    for command in [Command::Seek(part, Seek::Offset(offset)), Command::Commit, Command::Rejoin] {
        world.command(member, command)?;
    }
    world.run_for(SECOND)?;
    let requests = world.cx.requests.take().unwrap_or_default();
    let turn = |api| requests.iter().position(|&request| request == (member, api));
    let (commit, join) = (turn(ApiKey::OFFSET_COMMIT), turn(ApiKey::JOIN_GROUP));
    check!(
        commit.is_some() && commit < join,
        "m{member} sent its join before a commit that was due"
    );
    world.command(member, Command::Resume(Scope::All))
}

fn kill_member(world: &mut World) -> Check {
    let (member, profile) = world.any_process();
    world.crash(member);
    world.start_process(member, profile)?;
    world.run_for(2 * world.cx.setup.timings().session)?;
    check!(world.process(member).is_some(), "m{member} was killed, and failed on its restart");
    let report = world.first_report(member, "waits for its instance id", |_| true);
    check!(report.is_some(), "m{member} waited in silence for its instance id");
    Ok(())
}

/// It passes if the group then settles, for which someone must read that topic.
fn add_topic_on_restart(world: &mut World) -> Check {
    for member in world.running() {
        world.command(member, Command::Subscribe(Subscription::Topics(&["a"])))?;
    }
    world.run_for(2 * world.cx.setup.timings().session)?;
    let (member, profile) = world.any_process();
    // Kafka would show a returning leader its new topics in the group's description, as this
    // cannot.
    world.cx.cluster.hides_returning_topics =
        world.process(member).is_some_and(|it| !it.is_leader());
    world.restart(member, Profile { subscription: Subscription::ALL, ..profile })
}
