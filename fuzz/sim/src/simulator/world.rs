//! The loop that moves time on to whatever happens next.

use std::collections::BTreeMap;
use std::time::Duration;

use super::audit::{Audit, Sender};
use super::by_hand::Placement;
use super::dice::Dice;
use super::exchange::Exchange;
use super::network::{Network, Way};
use super::process::{self, Command, First, Process};
use super::producer::Batch;
use super::setup::{MOST_MEMBERS, Profile, Setup, Style, TOPICS};
use super::stage::{Part, Stage, check, note, verify};
use super::step::Step;
use super::{Check, Failure};

/// A run that needs more steps is spinning.
const MOST_STEPS: u64 = 200_000;

/// Something that is planned for a later time.
#[derive(Clone, Copy, Debug)]
pub(super) enum Cue {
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
    pub stage: Stage,
    pub network: Network,
    pub dice: Dice,
    pub audit: Audit,
    pub restarts: Restarts,
    pub placements: [Placement; Part::COUNT],
    pub steps: u64,
    members: [Option<Member>; MOST_MEMBERS],
    /// By time, and then in the order in which they were planned.
    cues: BTreeMap<(Duration, usize), Cue>,
    cues_planned: usize,
    cluster_wakes_at: Option<Duration>,
}

impl World {
    pub fn new(setup: Setup, mut dice: Dice, keeps_timeline: bool) -> Self {
        Self {
            stage: Stage::new(setup, dice.fork(), keeps_timeline),
            network: Network::default(),
            dice,
            audit: Audit::default(),
            restarts: Restarts::Supervised,
            placements: Default::default(),
            steps: 0,
            members: Default::default(),
            cues: BTreeMap::new(),
            cues_planned: 0,
            cluster_wakes_at: None,
        }
    }

    pub fn into_failure(self, violation: String) -> Failure {
        let (setup, timeline) = (format!("{:?}", self.stage.setup), self.stage.timeline);
        Failure { violation, setup, timeline: timeline.unwrap_or_default() }
    }

    pub fn run_for(&mut self, time: Duration) -> Check {
        let end = self.stage.now + time;
        while let Some(next) = self.next_time().filter(|&next| next <= end) {
            self.steps += 1;
            check!(self.steps < MOST_STEPS, "something spins");
            self.stage.now = self.stage.now.max(next);
            self.step_cluster()?;
            self.step_members()?;
        }
        self.stage.now = end;
        Ok(())
    }

    /// Whether a fault has yet to end, or a process to start.
    pub fn has_plans(&self) -> bool {
        let is_frozen = |it: &Member| it.frozen_until > self.stage.now;
        !self.cues.is_empty() || self.members.iter().flatten().any(is_frozen)
    }

    fn next_time(&self) -> Option<Duration> {
        let cue = self.cues.first_key_value().map(|(&(at, _), _)| at);
        let members = self.members.iter().flatten();
        let members = members.filter_map(|it| Some(it.wakes_at?.max(it.frozen_until)));
        let packets = self.network.pipes.iter().filter_map(|pipe| pipe.due(Way::ToNode));
        members.chain(packets).chain(cue).chain(self.cluster_wakes_at).min()
    }

    fn step_cluster(&mut self) -> Check {
        let now = self.stage.now;
        let mut has_cues = false;
        while let Some(entry) = self.cues.first_entry().filter(|entry| entry.key().0 <= now) {
            let cue = entry.remove();
            self.follow(cue)?;
            has_cues = true;
        }
        let mut has_moved = has_cues || self.cluster_wakes_at.is_some_and(|at| at <= now);
        if has_moved {
            self.stage.cluster.handle_timeout(self.stage.cluster_now());
            self.audit.look(&mut self.stage, None)?;
        }
        for index in 0..self.network.pipes.len() {
            while let Some(packet) = self.network.pipes[index].take(now, Way::ToNode) {
                self.network.arrive(&mut self.stage, index, packet);
                self.audit_request(index)?;
                has_moved = true;
            }
        }
        if has_moved {
            self.network.collect(&mut self.stage, has_cues);
            let timeout = self.stage.cluster.poll_timeout();
            self.cluster_wakes_at = timeout.map(|at| at.saturating_sub(self.stage.cluster_skew));
        }
        Ok(())
    }

    fn audit_request(&mut self, pipe: usize) -> Check {
        let (pipe, stage) = (&self.network.pipes[pipe], &mut self.stage);
        let sender = match &pipe.exchange {
            Exchange::Commit(commit) => Some(Sender { commit, has_abandoned: pipe.link.is_none() }),
            Exchange::Metadata { .. } => {
                for (topic, ids) in TOPICS.iter().zip(&stage.topic_ids) {
                    let is_ours = stage.cluster.topic_id(topic).is_none_or(|id| ids.contains(&id));
                    verify!(stage, NoTopicCreated, is_ours, "m{} created {topic}", pipe.member);
                }
                None
            }
            _ => None,
        };
        self.audit.look(stage, sender)
    }

    fn step_members(&mut self) -> Check {
        let now = self.stage.now;
        for index in 0..MOST_MEMBERS {
            let Some(member) = &mut self.members[index] else { continue };
            if member.frozen_until <= now && member.wakes_at.is_some_and(|at| at <= now) {
                let first = std::mem::replace(&mut member.first, First::Network);
                member.wakes_at = member.process.turn(&mut self.stage, &mut self.network, first)?;
                if member.process.application().has_ended() {
                    self.end_process(index);
                    if self.restarts == Restarts::Supervised {
                        let at = now + self.stage.noise.millis(0..=5000);
                        self.cue(at, Cue::AnyStart(index));
                    }
                }
            }
        }
        if self.stage.setup.style == Style::ByHand {
            self.place_partitions()?;
        }
        for pipe in &self.network.pipes {
            if let Some(at) = pipe.due(Way::ToMember)
                && let Some(member) = &mut self.members[pipe.member]
            {
                member.wakes_at = Some(member.wakes_at.map_or(at, |other| other.min(at)));
            }
        }
        Ok(())
    }

    fn follow(&mut self, cue: Cue) -> Check {
        let step = match cue {
            Cue::Step(step) => Some(step),
            Cue::AnyBatch => {
                let parts: Vec<_> = self.stage.partitions().collect();
                let part = (!parts.is_empty()).then(|| self.stage.noise.pick(&parts));
                part.map(|part| Step::Produce(part, Batch::Any))
            }
            Cue::AnyFault => self.choose_fault(),
            Cue::AnyAction => self.choose_action(),
            Cue::AnyStart(member) => {
                Some(Step::Start(member, self.stage.setup.profile(&mut self.dice)))
            }
        };
        step.map_or(Ok(()), |step| self.perform(step))
    }

    pub fn cue(&mut self, at: Duration, cue: Cue) {
        self.cues.insert((at, self.cues_planned), cue);
        self.cues_planned += 1;
    }

    pub fn running(&self) -> Vec<usize> {
        (0..MOST_MEMBERS).filter(|&member| self.members[member].is_some()).collect()
    }

    pub fn process(&self, member: usize) -> Option<&dyn Process> {
        self.members[member].as_ref().map(|it| &*it.process)
    }

    /// The members whose applications take the partition for their own.
    pub fn owners(&self, part: Part) -> impl Iterator<Item = usize> {
        let owns = move |it: &dyn Process| it.application().owns(part);
        (0..MOST_MEMBERS).filter(move |&member| self.process(member).is_some_and(owns))
    }

    /// One that is running already is left alone.
    pub fn start_process(&mut self, member: usize, profile: Profile) -> Check {
        if self.members[member].is_some() {
            return Ok(());
        }
        note!(self.stage, "m{member} starts: {profile:?}");
        self.stage.tally.add("storage", if profile.fixed { "fixed" } else { "heap" }, 1);
        // A process takes the first cluster that it meets for its own.
        self.network.weather[member].stranger_until = Default::default();
        let process = process::start(&mut self.stage, member, profile);
        let (wakes_at, frozen_until, first) = (None, Duration::ZERO, First::Network);
        self.members[member] = Some(Member { process, wakes_at, frozen_until, first });
        match self.stage.setup.style {
            Style::ByHand => Ok(()),
            _ => self.command(member, Command::Subscribe(profile.subscription)),
        }
    }

    pub fn crash(&mut self, member: usize) {
        self.members[member].iter_mut().for_each(|it| it.process.crash(&mut self.stage));
        self.end_process(member);
    }

    fn end_process(&mut self, member: usize) {
        self.members[member] = None;
        self.free_partitions_of(member);
        for index in 0..self.network.pipes.len() {
            let pipe = &self.network.pipes[index];
            if pipe.member == member && pipe.link.is_some() {
                self.network.abandon(&mut self.stage, index);
            }
        }
    }

    pub fn command(&mut self, member: usize, command: Command) -> Check {
        let Some(it) = &mut self.members[member] else { return Ok(()) };
        it.wakes_at = Some(self.stage.now);
        it.process.command(&mut self.stage, command)
    }

    pub fn freeze(&mut self, member: usize, until: Duration, first: First) {
        if let Some(it) = &mut self.members[member] {
            (it.frozen_until, it.first) = (until, first);
            it.process.freeze(until);
        }
    }

    pub fn jump_clock(&mut self, member: usize, by: Duration, first: First) {
        if let Some(it) = &mut self.members[member] {
            it.process.jump_clock(&mut self.stage, by);
            (it.wakes_at, it.first) = (Some(self.stage.now), first);
        }
    }
}
