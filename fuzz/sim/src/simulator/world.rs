//! The acts of a run, and the loop that moves time on to whatever happens next.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use kafka_consumer::member::{CloseMode, Phase};
use kafka_consumer::tracker::Scope;
use kafka_group::coordinator::GroupState;

use super::audit::{Audit, Sender};
use super::dice::Dice;
use super::network::{Network, Way};
use super::process::{self, Command, Process};
use super::producer::Flaw;
use super::setup::{GROUP, MOST_MEMBERS, Profile, SESSION, Setup, TOPICS};
use super::stage::{Part, Stage, check, note};
use super::{Check, Failure, Tally};
use crate::Writes;

const STORM: Duration = Duration::from_secs(24);
/// How long after the last fault has ended the group must have read everything.
const TIME_TO_SETTLE: Duration = Duration::from_secs(150);
/// No fault lasts longer.
const LONGEST_FAULT: Duration = Duration::from_secs(9);
/// A run that needs more steps is spinning.
const MOST_STEPS: u64 = 100_000;

/// Something that is planned for a later time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cue {
    Produce,
    Strike,
    Act,
    Start(usize),
    StartNode(i32),
    MendWrites,
}

struct Member {
    process: Box<dyn Process>,
    wakes_at: Option<Duration>,
    frozen_until: Duration,
}

pub(super) struct World {
    pub stage: Stage,
    pub network: Network,
    pub dice: Dice,
    members: [Option<Member>; MOST_MEMBERS],
    audit: Audit,
    cues: BinaryHeap<Reverse<(Duration, Cue)>>,
    cluster_wakes_at: Option<Duration>,
    /// A process that ends is started again, as a supervisor would.
    restarts: bool,
    steps: u64,
}

impl World {
    pub fn new(mut dice: Dice, keeps_timeline: bool) -> Self {
        let setup = Setup::new(&mut dice);
        let (now, calm_since, cluster_skew, ledger, tally) = Default::default();
        let (cluster, noise) = (setup.cluster(&mut dice), dice.fork());
        let timeline = keeps_timeline.then(Vec::new);
        let stage =
            Stage { setup, now, calm_since, cluster, cluster_skew, ledger, noise, tally, timeline };
        let (network, members, audit, cues, cluster_wakes_at) = Default::default();
        Self {
            stage,
            network,
            dice,
            members,
            audit,
            cues,
            cluster_wakes_at,
            restarts: true,
            steps: 0,
        }
    }

    pub fn play(&mut self) -> Check {
        self.storm()?;
        self.calm()?;
        if self.stage.setup.is_static {
            self.restart_static_member()?;
        }
        let repeats = self.stage.ledger.check_repeats()?;
        let Stage { tally, setup, .. } = &mut self.stage;
        tally.add("run", "seeds", 1);
        tally.add("run", "steps", self.steps);
        tally.add("run", "records repeated, with cause", repeats as u64);
        tally.add("protocol", setup.protocol_name(), 1);
        Ok(())
    }

    pub fn into_tally(self) -> Tally {
        self.stage.tally
    }

    pub fn into_failure(self, violation: String) -> Failure {
        let (setup, timeline) = (format!("{:?}", self.stage.setup), self.stage.timeline);
        Failure { violation, setup, timeline: timeline.unwrap_or_default() }
    }

    fn storm(&mut self) -> Check {
        for member in 0..self.stage.setup.members {
            let at = self.dice.millis(0..=1500);
            self.cue(at, Cue::Start(member));
        }
        for (cue, counts) in [(Cue::Strike, 4..=12), (Cue::Act, 3..=10)] {
            for _ in 0..self.dice.within(counts) {
                let at = self.dice.millis(1000..=STORM.as_millis() as usize);
                self.cue(at, cue);
            }
        }
        for _ in 0..32 {
            let at = self.stage.noise.millis(0..=STORM.as_millis() as usize);
            self.cue(at, Cue::Produce);
        }
        self.run_until(STORM)
    }

    fn calm(&mut self) -> Check {
        note!(self.stage, "THE STORM IS OVER");
        let calm = self.stage.now + LONGEST_FAULT;
        self.stage.calm_since = Some(calm);
        for member in self.running().collect::<Vec<_>>() {
            self.command(member, Command::Resume(Scope::All));
            self.command(member, Command::Subscribe(&TOPICS));
        }
        self.settle(calm + TIME_TO_SETTLE)?;
        for part in self.stage.partitions().collect::<Vec<_>>() {
            let missed = self.stage.ledger.first_unprocessed(part);
            check!(missed.is_none(), "nobody processed {part:?} at {missed:?}");
        }
        self.stage.tally.add("run", "members", self.audit.members as u64);
        Ok(())
    }

    fn restart_static_member(&mut self) -> Check {
        // What the storm left on its way has arrived, and every member has fresh metadata.
        self.run_until(self.stage.now + LONGEST_FAULT)?;
        self.settle(self.stage.now + TIME_TO_SETTLE)?;
        let running: Vec<_> = self.running().collect();
        let (member, generation) = (self.dice.pick(&running), self.audit.generation);
        let profile = self.members[member].as_ref().map(|it| it.process.profile());
        note!(self.stage, "m{member} RESTARTS, which must go unnoticed");
        self.restarts = false;
        self.command(member, Command::Close { mode: CloseMode::Default, waits: true });
        self.run_until(self.stage.now + SESSION / 2)?;
        check!(self.start_process(member, profile), "m{member} did not close in time");
        self.settle(self.stage.now + SESSION)?;
        let now = self.audit.generation;
        check!(now == generation, "a static restart moved generation {generation} on to {now}");
        self.stage.tally.add("run", "static restarts without a rebalance", 1);
        Ok(())
    }

    fn settle(&mut self, deadline: Duration) -> Check {
        loop {
            self.run_until(self.stage.now + Duration::from_millis(500))?;
            let Some(unrest) = self.unrest()? else { return Ok(()) };
            check!(self.stage.now < deadline, "the group does not settle: {unrest}");
        }
    }

    /// Why the group is not yet stable with no lag.
    fn unrest(&mut self) -> Check<Option<String>> {
        let is_frozen = |it: &Member| it.frozen_until > self.stage.now;
        if !self.cues.is_empty() || self.members.iter().flatten().any(is_frozen) {
            return Ok(Some("a fault lasts".into()));
        }
        self.audit.describe(&mut self.stage)?;
        let Audit { state, members, .. } = self.audit;
        if state != Some(GroupState::Stable) || members != self.running().count() {
            return Ok(Some(format!("it is {state:?}, with {members} members")));
        }
        let mut phases = self.members.iter().flatten().map(|it| it.process.phase());
        if let Some(phase) = phases.find(|&phase| phase != Phase::Stable) {
            return Ok(Some(format!("a member is {phase:?}")));
        }
        for part in self.stage.partitions().collect::<Vec<_>>() {
            let owners = self.members.iter_mut().flatten();
            let owners = owners.filter_map(|it| it.process.application().owns(part).then_some(()));
            let (owners, end) = (owners.count(), self.stage.log_end(part));
            let committed = self.stage.cluster.committed(GROUP, part.topic(), part.index());
            let is_read = self.stage.ledger.first_unprocessed(part).is_none();
            if owners != 1 || committed.unwrap_or(0) != end || !is_read {
                let why =
                    format!("{part:?} has {owners} owners, and {committed:?} of {end} committed");
                return Ok(Some(if is_read { why } else { why + ", and unprocessed records" }));
            }
        }
        Ok(None)
    }

    fn run_until(&mut self, end: Duration) -> Check {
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

    fn next_time(&self) -> Option<Duration> {
        let cue = self.cues.peek().map(|Reverse((at, _))| *at);
        let members = self.members.iter().flatten();
        let members = members.filter_map(|it| Some(it.wakes_at?.max(it.frozen_until)));
        let packets = self.network.pipes.iter().filter_map(|pipe| pipe.due(Way::ToNode));
        members.chain(packets).chain(cue).chain(self.cluster_wakes_at).min()
    }

    fn step_cluster(&mut self) -> Check {
        let now = self.stage.now;
        let mut has_cues = false;
        while let Some(&Reverse((at, cue))) = self.cues.peek()
            && at <= now
        {
            self.cues.pop();
            self.follow(cue);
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
                let pipe = &self.network.pipes[index];
                // A request that was given up may land after a newer one.
                let sender = self.members[pipe.member].as_mut().filter(|_| pipe.link.is_some());
                let mut sender = sender.map(|it| it.process.application());
                let may_rewind = &mut |part| sender.as_mut().is_none_or(|it| it.was_rewound(part));
                let sender = Sender { member_id: &pipe.committer, may_rewind };
                self.audit.look(&mut self.stage, Some(sender))?;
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

    fn step_members(&mut self) -> Check {
        let now = self.stage.now;
        for index in 0..MOST_MEMBERS {
            let Some(member) = &mut self.members[index] else { continue };
            if member.frozen_until <= now && member.wakes_at.is_some_and(|at| at <= now) {
                member.wakes_at = member.process.turn(&mut self.stage, &mut self.network)?;
                if member.process.application().has_ended {
                    self.end_process(index, false);
                    let at = now + self.stage.noise.millis(0..=5000);
                    self.cues.extend(self.restarts.then_some(Reverse((at, Cue::Start(index)))));
                }
            }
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

    fn follow(&mut self, cue: Cue) {
        let now = self.stage.cluster_now();
        match cue {
            Cue::Produce => _ = self.produce(Flaw::None),
            Cue::Strike => self.strike(),
            Cue::Act => self.act(),
            Cue::Start(member) => _ = self.start_process(member, None),
            Cue::StartNode(node) => self.stage.cluster.start_node(now, node).expect("it exists"),
            Cue::MendWrites => self.stage.cluster.set_writes(now, GROUP, Writes::Durable),
        }
    }

    pub(super) fn cue(&mut self, at: Duration, cue: Cue) {
        self.cues.push(Reverse((at, cue)));
    }

    pub(super) fn running(&self) -> impl Iterator<Item = usize> {
        (0..MOST_MEMBERS).filter(|&member| self.members[member].is_some())
    }

    pub(super) fn owner_of(&mut self, part: Part) -> Option<usize> {
        let owns = |it: &mut Member| it.process.application().owns(part);
        self.members.iter_mut().position(|it| it.as_mut().is_some_and(owns))
    }

    /// Says whether it was not running yet.
    pub(super) fn start_process(&mut self, member: usize, profile: Option<Profile>) -> bool {
        if self.members[member].is_some() {
            return false;
        }
        let profile = profile.unwrap_or_else(|| self.stage.setup.profile(&mut self.dice));
        note!(self.stage, "m{member} starts: {profile:?}");
        self.stage.tally.add("storage", if profile.fixed { "fixed" } else { "heap" }, 1);
        let process = process::start(&mut self.stage, member, profile);
        self.members[member] =
            Some(Member { process, wakes_at: None, frozen_until: Duration::ZERO });
        self.command(member, Command::Subscribe(&TOPICS));
        true
    }

    pub(super) fn end_process(&mut self, member: usize, has_crashed: bool) {
        if let Some(mut ended) = self.members[member].take().filter(|_| has_crashed) {
            ended.process.application().abandon(&mut self.stage);
        }
        for index in 0..self.network.pipes.len() {
            let pipe = &self.network.pipes[index];
            if pipe.member == member && pipe.link.is_some() {
                self.network.abandon(&mut self.stage, index);
            }
        }
    }

    pub(super) fn command(&mut self, member: usize, command: Command) {
        if let Some(it) = &mut self.members[member] {
            it.process.command(&mut self.stage, command);
            it.wakes_at = Some(self.stage.now);
        }
    }

    pub(super) fn freeze(&mut self, member: usize, until: Duration) {
        self.members[member].iter_mut().for_each(|it| it.frozen_until = until);
    }

    pub(super) fn jump_clock(&mut self, member: usize, by: Duration) {
        if let Some(it) = &mut self.members[member] {
            it.process.jump_clock(by);
            it.wakes_at = Some(self.stage.now);
        }
    }
}
