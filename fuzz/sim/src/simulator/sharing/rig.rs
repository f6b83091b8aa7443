//! The cluster, the network and the members, on a virtual clock.

use std::time::Duration;

use super::application::Command;
use super::audit::Audit;
use super::member::{self, Member};
use super::settings::{Habits, Settings};
use crate::simulator::context::Context;
use crate::simulator::exchange::Exchange;
use crate::simulator::network::{Direction, Network, Packet};
use crate::simulator::random::Random;
use crate::simulator::setup::{MAX_MEMBERS, Setup, TOPICS};
use crate::simulator::timeline::Timeline;

pub(super) struct Slot {
    pub member: Box<dyn Member>,
    wake_at: Option<Duration>,
    pub frozen_until: Duration,
}

pub(super) struct Rig {
    pub cx: Context,
    pub network: Network,
    pub audit: Audit,
    pub slots: [Option<Slot>; MAX_MEMBERS],
}

impl Rig {
    pub fn new(settings: Settings, mut noise: Random, timeline: Timeline) -> Self {
        timeline.note(Duration::ZERO, format_args!("{settings:?}"));
        // Of a consumer group's setup, the log and the network ask only what is visible, and how slow a
        // slow connect is.
        let setup = Setup { read_committed: settings.read_committed, ..Setup::new(&mut noise) };
        let cluster = settings.cluster(noise.seed());
        let topic_ids = TOPICS.map(|topic| Vec::from_iter(cluster.topic_id(topic)));
        let cx = Context { cluster, topic_ids, ..Context::new(setup, noise, false) };
        let (network, slots) = Default::default();
        Self { cx, network, audit: Audit::new(settings, timeline), slots }
    }

    pub fn start(&mut self, slot: usize, habits: Habits) {
        let member = member::start(&mut self.cx, &mut self.audit, slot, habits);
        self.slots[slot] = Some(Slot { member, wake_at: None, frozen_until: Duration::ZERO });
        self.turn(slot, Some(Command::Subscribe(&TOPICS)));
    }

    /// The process ends, and its connections with it.
    pub fn kill(&mut self, slot: usize) {
        self.slots[slot] = None;
        for index in self.pipes_of(slot) {
            self.network.abandon(&mut self.cx, index);
        }
    }

    /// The connections that a member has open.
    pub fn pipes_of(&self, slot: usize) -> Vec<usize> {
        let pipes = self.network.pipes.iter().enumerate();
        pipes.filter(|(_, it)| it.member == slot && it.link.is_some()).map(|it| it.0).collect()
    }

    /// Gives a member a turn, unless it is frozen.
    pub fn turn(&mut self, slot: usize, command: Option<Command>) {
        let Self { cx, network, audit, slots } = self;
        let Some(it) = slots[slot].as_mut().filter(|it| it.frozen_until <= cx.now) else { return };
        it.wake_at = it.member.turn(cx, network, audit, command);
        if it.member.application().has_ended {
            if audit.is_on() {
                it.member.application().check_all_has_ended(audit);
            }
            self.kill(slot);
        }
    }

    /// Follows a change to the cluster that no request has made.
    pub fn notice_change(&mut self) {
        self.audit.observe(&mut self.cx, &self.network, None);
        self.network.collect(&mut self.cx, true);
    }

    /// A member has a turn only when a host would give it one: after news, or at its timeout.
    pub fn run_for(&mut self, time: Duration) {
        let (end, mut rounds) = (self.cx.now + time, 0);
        loop {
            self.serve();
            for slot in 0..MAX_MEMBERS {
                if self.due(slot).is_some_and(|at| at <= self.cx.now) {
                    self.turn(slot, None);
                }
            }
            if self.cx.now >= end {
                return;
            }
            let arrivals = self.network.pipes.iter().filter_map(|it| it.due(Direction::ToNode));
            let turns = (0..MAX_MEMBERS).filter_map(|slot| self.due(slot));
            let times = arrivals.chain(turns).chain(self.cx.cluster.poll_timeout());
            let next = times.fold(end, Duration::min);
            rounds = if next > self.cx.now { 0 } else { rounds + 1 };
            assert!(rounds < 100, "a member asks to be woken while no time passes");
            self.cx.now = self.cx.now.max(next);
        }
    }

    fn due(&self, slot: usize) -> Option<Duration> {
        let Slot { wake_at, frozen_until, .. } = self.slots[slot].as_ref()?;
        let pipes = self.network.pipes.iter().filter(|pipe| pipe.member == slot);
        let first = pipes.filter_map(|pipe| pipe.due(Direction::ToMember)).chain(*wake_at).min()?;
        Some(first.max(*frozen_until))
    }

    /// The audit looks after each event, so that it knows what has ended a lock.
    fn serve(&mut self) {
        let Self { cx, network, audit, .. } = self;
        if cx.cluster.poll_timeout().is_some_and(|at| at <= cx.now) {
            cx.cluster.handle_timeout(cx.now);
            audit.observe(cx, network, None);
        }
        for index in 0..network.pipes.len() {
            while let Some(packet) = network.pipes[index].take(cx.now, Direction::ToNode) {
                let is_close = matches!(packet, Packet::Close);
                network.arrive(cx, index, packet);
                match &network.pipes[index].exchange {
                    _ if is_close => audit.observe(cx, network, None),
                    Exchange::Share(request) => audit.observe(cx, network, Some(request)),
                    _ => {}
                }
            }
        }
        network.collect(cx, false);
    }
}
