//! The loop that moves time on to whatever happens next.

use std::collections::BTreeMap;
use std::time::Duration;

use super::audit::{Audit, Sender};
use super::by_hand::Placement;
use super::context::{Context, Part, check, note, verify};
use super::exchange::Exchange;
use super::network::{Direction, Network};
use super::process::{self, Command, First, Process};
use super::producer::Batch;
use super::random::Random;
use super::setup::{MAX_MEMBERS, Profile, Setup, Style, TOPICS};
use super::step::Step;
use super::{Check, Failure};

/// A run that needs more steps is spinning.
const MAX_STEPS: u64 = 200_000;

/// Something that is planned for a later time.
#[derive(Clone, Copy, Debug)]
pub(super) enum Scheduled {
    Step(Step),
    /// These four are chosen when their time has come, from what there is then.
    AnyBatch,
    AnyFault,
    AnyAction,
    AnyStart(usize),
}

/// What becomes of a process that ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Restarts {
    /// A supervisor starts it again after a while, with any settings.
    Supervised,
    Never,
}

struct Member {
    process: Box<dyn Process>,
    wakes_at: Option<Duration>,
    frozen_until: Duration,
    /// Who runs first in its next turn.
    first: First,
}

pub(super) struct World {
    pub cx: Context,
    pub network: Network,
    pub random: Random,
    pub audit: Audit,
    pub restarts: Restarts,
    pub placements: [Placement; Part::COUNT],
    pub steps: u64,
    members: [Option<Member>; MAX_MEMBERS],
    /// By time, and then in the order in which they were planned.
    scheduled: BTreeMap<(Duration, usize), Scheduled>,
    scheduled_count: usize,
    cluster_wakes_at: Option<Duration>,
}

impl World {
    pub fn new(setup: Setup, mut random: Random, keeps_timeline: bool) -> Self {
        Self {
            cx: Context::new(setup, random.fork(), keeps_timeline),
            network: Network::default(),
            random,
            audit: Audit::default(),
            restarts: Restarts::Supervised,
            placements: Default::default(),
            steps: 0,
            members: Default::default(),
            scheduled: BTreeMap::new(),
            scheduled_count: 0,
            cluster_wakes_at: None,
        }
    }

    pub fn into_failure(self, violation: String) -> Failure {
        let (setup, timeline) = (format!("{:?}", self.cx.setup), self.cx.timeline);
        Failure { violation, setup, timeline: timeline.unwrap_or_default() }
    }

    pub fn run_for(&mut self, time: Duration) -> Check {
        let end = self.cx.now + time;
        while let Some(next) = self.next_time().filter(|&next| next <= end) {
            self.steps += 1;
            check!(self.steps < MAX_STEPS, "something spins");
            self.cx.now = self.cx.now.max(next);
            self.step_cluster()?;
            self.step_members()?;
        }
        self.cx.now = end;
        Ok(())
    }

    /// Whether a fault has yet to end, or a process to start.
    pub fn has_plans(&self) -> bool {
        let is_frozen = |it: &Member| it.frozen_until > self.cx.now;
        !self.scheduled.is_empty() || self.members.iter().flatten().any(is_frozen)
    }

    fn next_time(&self) -> Option<Duration> {
        let item = self.scheduled.first_key_value().map(|(&(at, _), _)| at);
        let members = self.members.iter().flatten();
        let members = members.filter_map(|it| Some(it.wakes_at?.max(it.frozen_until)));
        let packets = self.network.pipes.iter().filter_map(|pipe| pipe.due(Direction::ToNode));
        members.chain(packets).chain(item).chain(self.cluster_wakes_at).min()
    }

    fn step_cluster(&mut self) -> Check {
        let now = self.cx.now;
        let mut had_scheduled = false;
        while let Some(entry) = self.scheduled.first_entry().filter(|entry| entry.key().0 <= now) {
            let item = entry.remove();
            self.run_scheduled(item)?;
            had_scheduled = true;
        }
        let mut has_moved = had_scheduled || self.cluster_wakes_at.is_some_and(|at| at <= now);
        if has_moved {
            self.cx.cluster.handle_timeout(self.cx.cluster_now());
            self.audit.look(&mut self.cx, None)?;
        }
        for index in 0..self.network.pipes.len() {
            while let Some(packet) = self.network.pipes[index].take(now, Direction::ToNode) {
                self.network.arrive(&mut self.cx, index, packet);
                self.audit_request(index)?;
                has_moved = true;
            }
        }
        if has_moved {
            self.network.collect(&mut self.cx, had_scheduled);
            let timeout = self.cx.cluster.poll_timeout();
            self.cluster_wakes_at = timeout.map(|at| at.saturating_sub(self.cx.cluster_skew));
        }
        Ok(())
    }

    fn audit_request(&mut self, pipe: usize) -> Check {
        let (pipe, cx) = (&self.network.pipes[pipe], &mut self.cx);
        let sender = match &pipe.exchange {
            Exchange::Commit(commit) => Some(Sender { commit, has_abandoned: pipe.link.is_none() }),
            Exchange::Metadata { .. } => {
                for (topic, ids) in TOPICS.iter().zip(&cx.topic_ids) {
                    let is_ours = cx.cluster.topic_id(topic).is_none_or(|id| ids.contains(&id));
                    verify!(cx, NoTopicCreated, is_ours, "m{} created {topic}", pipe.member);
                }
                None
            }
            _ => None,
        };
        self.audit.look(cx, sender)
    }

    fn step_members(&mut self) -> Check {
        let now = self.cx.now;
        for index in 0..MAX_MEMBERS {
            let Some(member) = &mut self.members[index] else { continue };
            if member.frozen_until <= now && member.wakes_at.is_some_and(|at| at <= now) {
                let first = std::mem::replace(&mut member.first, First::Network);
                member.wakes_at = member.process.turn(&mut self.cx, &mut self.network, first)?;
                if member.process.application().has_ended() {
                    self.end_process(index);
                    if self.restarts == Restarts::Supervised {
                        let at = now + self.cx.noise.millis(0..=5000);
                        self.schedule(at, Scheduled::AnyStart(index));
                    }
                }
            }
        }
        if self.cx.setup.style == Style::ByHand {
            self.place_partitions()?;
        }
        for pipe in &self.network.pipes {
            if let Some(at) = pipe.due(Direction::ToMember)
                && let Some(member) = &mut self.members[pipe.member]
            {
                member.wakes_at = Some(member.wakes_at.map_or(at, |other| other.min(at)));
            }
        }
        Ok(())
    }

    fn run_scheduled(&mut self, item: Scheduled) -> Check {
        let step = match item {
            Scheduled::Step(step) => Some(step),
            Scheduled::AnyBatch => {
                let parts: Vec<_> = self.cx.partitions().collect();
                let part = (!parts.is_empty()).then(|| self.cx.noise.pick(&parts));
                part.map(|part| Step::Produce(part, Batch::Any))
            }
            Scheduled::AnyFault => self.choose_fault(),
            Scheduled::AnyAction => self.choose_action(),
            Scheduled::AnyStart(member) => {
                Some(Step::Start(member, self.cx.setup.profile(&mut self.random)))
            }
        };
        step.map_or(Ok(()), |step| self.perform(step))
    }

    pub fn schedule(&mut self, at: Duration, item: Scheduled) {
        self.scheduled.insert((at, self.scheduled_count), item);
        self.scheduled_count += 1;
    }

    pub fn running(&self) -> Vec<usize> {
        (0..MAX_MEMBERS).filter(|&member| self.members[member].is_some()).collect()
    }

    pub fn process(&self, member: usize) -> Option<&dyn Process> {
        self.members[member].as_ref().map(|it| &*it.process)
    }

    /// The members whose applications take the partition for their own.
    pub fn owners(&self, part: Part) -> impl Iterator<Item = usize> {
        let owns = move |it: &dyn Process| it.application().owns(part);
        (0..MAX_MEMBERS).filter(move |&member| self.process(member).is_some_and(owns))
    }

    /// One that is running already is left alone.
    pub fn start_process(&mut self, member: usize, profile: Profile) -> Check {
        if self.members[member].is_some() {
            return Ok(());
        }
        note!(self.cx, "m{member} starts: {profile:?}");
        self.cx.tally.add("storage", if profile.fixed { "fixed" } else { "heap" }, 1);
        // A process takes the first cluster that it meets for its own.
        self.network.conditions[member].other_cluster_until = Default::default();
        let process = process::start(&mut self.cx, member, profile);
        let (wakes_at, frozen_until, first) = (None, Duration::ZERO, First::Network);
        self.members[member] = Some(Member { process, wakes_at, frozen_until, first });
        match self.cx.setup.style {
            Style::ByHand => Ok(()),
            _ => self.command(member, Command::Subscribe(profile.subscription)),
        }
    }

    pub fn crash(&mut self, member: usize) {
        self.members[member].iter_mut().for_each(|it| it.process.crash(&mut self.cx));
        self.end_process(member);
    }

    fn end_process(&mut self, member: usize) {
        self.members[member] = None;
        self.free_partitions_of(member);
        for index in 0..self.network.pipes.len() {
            let pipe = &self.network.pipes[index];
            if pipe.member == member && pipe.link.is_some() {
                self.network.abandon(&mut self.cx, index);
            }
        }
    }

    pub fn command(&mut self, member: usize, command: Command) -> Check {
        let Some(it) = &mut self.members[member] else { return Ok(()) };
        it.wakes_at = Some(self.cx.now);
        it.process.command(&mut self.cx, command)
    }

    pub fn freeze(&mut self, member: usize, until: Duration, first: First) {
        if let Some(it) = &mut self.members[member] {
            (it.frozen_until, it.first) = (until, first);
            it.process.freeze(until);
        }
    }

    pub fn jump_clock(&mut self, member: usize, by: Duration, first: First) {
        if let Some(it) = &mut self.members[member] {
            it.process.jump_clock(&mut self.cx, by);
            (it.wakes_at, it.first) = (Some(self.cx.now), first);
        }
    }
}
