//! One start of one member: a consumer on either storage, its application, and its own clock.

use std::time::Duration;

use kafka_consumer::member::{CloseMode, Phase};
use kafka_consumer::tracker::Scope;
use kafka_consumer::{Consumer, Disconnect, Fixed, Heap, Link, Storage};
use kafka_wire::ApiKey;
use kafka_wire::connection::Incoming;

use super::Check;
use super::application::{Application, Seek, Snapshot, view_of};
use super::context::{Context, Part, check, note, verify};
use super::exchange::{Edge, Exchange};
use super::network::{Direction, Network, Packet, Peer};
use super::session::Session;
use super::setup::{
    FIXED_ACK_BLOCKS, FIXED_GIVEN_BACK, FIXED_METADATA_BYTES, Profile, SMALL_BUFFER, Style,
    Subscription,
};
use crate::host::{self, Host};

const PARTS: usize = Part::COUNT;
type Small<const FRAMES: usize> = Fixed<
    PARTS,
    5,
    FRAMES,
    64,
    128,
    kafka_group::Fixed<8, 16, 16, 256, 2048, 1024>,
    kafka_offsets::Fixed<
        4,
        PARTS,
        64,
        16,
        FIXED_ACK_BLOCKS,
        FIXED_METADATA_BYTES,
        FIXED_GIVEN_BACK,
    >,
>;

/// What the application decides to do.
#[derive(Clone, Copy, Debug)]
pub(super) enum Command {
    Subscribe(Subscription),
    Assign(Part),
    Unassign(Part),
    Pause(Scope<'static>),
    Resume(Scope<'static>),
    Seek(Part, Seek),
    Commit,
    Rejoin,
    /// Once its work is done, or at once.
    Close {
        mode: CloseMode,
        waits: bool,
    },
}

/// Which of a process's threads is first to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum First {
    Network,
    /// It asks for records before the consumer has been told what time it is, or what has arrived.
    Application,
}

/// A process, whatever its storage.
pub(super) trait Process {
    /// Takes what has arrived, lets the application work, and sends. Gives when to call again.
    fn turn(
        &mut self,
        cx: &mut Context,
        network: &mut Network,
        first: First,
    ) -> Check<Option<Duration>>;
    fn command(&mut self, cx: &mut Context, command: Command) -> Check;
    fn jump_clock(&mut self, cx: &mut Context, by: Duration);
    fn freeze(&mut self, until: Duration);
    fn application(&self) -> &Application;
    fn crash(&mut self, cx: &mut Context);
    /// With the subscription that it has now.
    fn profile(&self) -> Profile;
    fn phase(&self) -> Phase;
    fn is_leader(&self) -> bool;
    /// Whether the consumer has the partition, whatever the application has heard.
    fn holds(&self, part: Part) -> bool;
    fn lag(&self, part: Part) -> Option<u64>;
}

pub(super) fn start(cx: &mut Context, member: usize, profile: Profile) -> Box<dyn Process> {
    match profile.fixed {
        true if profile.habits.workers == 1 => {
            Box::new(Running::<Small<1>>::new(cx, member, profile))
        }
        true => Box::new(Running::<Small<3>>::new(cx, member, profile)),
        false => Box::new(Running::<Heap>::new(cx, member, profile)),
    }
}

struct Running<S: Storage> {
    member: usize,
    profile: Profile,
    host: Host<S>,
    application: Application,
    /// How far its clock is ahead.
    skew: Duration,
    closing: Option<CloseMode>,
    session: Session,
    phase: Phase,
}

impl<S: Storage> Running<S> {
    fn new(cx: &mut Context, member: usize, profile: Profile) -> Self {
        let config = cx.setup.config(member, &profile);
        let seed = cx.noise.seed();
        let mut host = Host::new(&config, seed).expect("the settings fit together");
        if profile.fixed {
            host.receive_capacity = SMALL_BUFFER;
        }
        let application = Application::new(member, profile, cx.now, seed);
        let (skew, phase) = (cx.noise.millis(0..=9999), Phase::Unsubscribed);
        let (closing, session) = Default::default();
        Self { member, profile, host, application, skew, closing, session, phase }
    }

    fn receive(&mut self, cx: &mut Context, network: &mut Network, now: Duration) -> Check {
        for index in 0..network.pipes.len() {
            while network.pipes[index].member == self.member
                && let Some(link) = network.pipes[index].link
                && let Some(packet) = network.pipes[index].take(cx.now, Direction::ToMember)
            {
                match packet {
                    Packet::Open => self.host.consumer.handle_connected(now, link, [0; 16]),
                    Packet::Bytes(bytes) => {
                        self.read(cx, now, link, &bytes, &network.pipes[index].exchange)?;
                    }
                    Packet::Close => {
                        self.session.close(now, link);
                        self.host.consumer.handle_closed(now, link, Disconnect::Closed);
                        network.abandon(cx, index);
                    }
                }
            }
        }
        Ok(())
    }

    fn read(
        &mut self,
        cx: &mut Context,
        now: Duration,
        link: Link,
        bytes: &[u8],
        exchange: &Exchange,
    ) -> Check {
        self.session.receive(now, link, cx.setup.timings().session, held(&self.host.consumer));
        if let Exchange::Commit(commit) = exchange {
            self.application.note_commit_answered(commit);
        }
        let moves_partitions = !matches!(exchange, Exchange::Other | Exchange::Commit(_));
        let before = moves_partitions.then(|| Snapshot::of(&self.host.consumer));
        self.host.receive(now, link, bytes);
        let Some(before) = before else { return Ok(()) };
        self.application.follow_reply(cx, &self.host.consumer, exchange, &before)
    }

    fn run_application(&mut self, cx: &mut Context, now: Duration) -> Check {
        let taken = self.application.turn(cx, &mut self.host, now)?;
        if taken > 0 {
            cx.tally.add("run", "records delivered", taken);
            if cx.setup.style != Style::ByHand {
                self.session.check_delivery(cx, self.member, now)?;
            }
        }
        Ok(())
    }

    fn transmit(&mut self, cx: &mut Context, network: &mut Network, now: Duration) -> Check<bool> {
        let Self { member, application, session, .. } = self;
        let views = self.host.consumer.partitions().iter();
        let positioned = views.filter(|it| it.fetched().is_some()).map(|it| Part::of_view(&it));
        let mut checked = CheckedNetwork {
            positioned: positioned.collect(),
            member: *member,
            now,
            cx,
            network,
            application,
            session,
            verdict: Ok(()),
        };
        let asked = self.host.transmit(now, &mut checked);
        checked.verdict.map(|()| asked)
    }

    fn count_phase(&mut self, cx: &mut Context) {
        let phase = self.host.consumer.phase();
        if std::mem::replace(&mut self.phase, phase) != phase {
            let name = match phase {
                Phase::Unsubscribed => "Unsubscribed",
                Phase::Joining => "Joining",
                Phase::Assigning => "Assigning",
                Phase::Syncing => "Syncing",
                Phase::Stable => "Stable",
                Phase::Revoking => "Revoking",
                Phase::Reconciling => "Reconciling",
                Phase::Leaving => "Leaving",
                Phase::Stalled => "Stalled",
                Phase::Closed => "Closed",
                _ => "Failed",
            };
            note!(cx, "m{} is {name}", self.member);
            cx.tally.add("member phase", name, 1);
        }
    }
}

impl<S: Storage> Process for Running<S> {
    fn turn(
        &mut self,
        cx: &mut Context,
        network: &mut Network,
        first: First,
    ) -> Check<Option<Duration>> {
        let (member, now) = (self.member, cx.now + self.skew);
        if first == First::Application {
            self.run_application(cx, now)?;
        }
        self.receive(cx, network, now)?;
        loop {
            self.run_application(cx, now)?;
            if let Some(mode) = self.closing.take_if(|_| !self.application.is_busy()) {
                // As one must whose commits are manual.
                self.application.commit(cx, &mut self.host.consumer, now);
                self.application.close(&mut self.host.consumer, now, mode);
                continue;
            }
            let news = self.host.consumer.has_news();
            if !self.transmit(cx, network, now)? && news == self.host.consumer.has_news() {
                break;
            }
        }
        self.count_phase(cx);
        let is_link_slow = cx.now < network.conditions[member].slow_replies_arrive_until;
        self.application.check_waits(cx, &self.host.consumer, is_link_slow)?;
        self.session.check_partitions(cx, member, held(&self.host.consumer))?;
        // Each of three nodes can overshoot by one batch, and a reply has more than records.
        let (kept, budget) = (self.host.kept_bytes(), self.profile.buffered_bytes as usize);
        check!(kept <= budget + 4 * SMALL_BUFFER, "m{member} holds {kept} bytes of records");
        let timeout = self.host.consumer.poll_timeout().map(|at| at.saturating_sub(self.skew));
        Ok(timeout.into_iter().chain(self.application.next_time()).min())
    }

    fn command(&mut self, cx: &mut Context, command: Command) -> Check {
        let (consumer, now) = (&mut *self.host.consumer, cx.now + self.skew);
        note!(cx, "m{}: {command:?}", self.member);
        match command {
            // A consumer that is closing refuses these three.
            Command::Subscribe(subscription) => {
                self.profile.subscription = subscription;
                self.application.note_subscription(subscription);
                _ = match subscription {
                    Subscription::Topics(topics) => consumer.subscribe(now, topics.iter().copied()),
                    Subscription::Pattern(pattern) => consumer.subscribe_pattern(now, pattern),
                };
            }
            Command::Assign(part) => _ = consumer.assign(part.topic(), part.index()),
            Command::Unassign(part) => {
                let timeout = cx.setup.timings().session;
                _ = consumer.unassign(now, part.topic(), part.index(), timeout);
            }
            Command::Pause(scope) => self.application.pause(consumer, scope, true),
            Command::Resume(scope) => self.application.pause(consumer, scope, false),
            Command::Seek(part, seek) => self.application.seek(cx, consumer, part, seek)?,
            Command::Commit => self.application.commit(cx, consumer, now),
            Command::Rejoin => consumer.rejoin(now),
            Command::Close { mode, waits: true } if self.application.may_drain(cx) => {
                self.application.drain(cx, consumer, now, mode);
            }
            Command::Close { mode, waits: true } => self.closing = Some(mode),
            Command::Close { mode, waits: false } => {
                self.application.abandon(cx);
                self.application.close(consumer, now, mode);
            }
        }
        Ok(())
    }

    fn jump_clock(&mut self, cx: &mut Context, by: Duration) {
        self.skew += by;
        self.application.note_clock_jump(cx, by);
    }

    fn freeze(&mut self, until: Duration) {
        self.application.note_freeze(until);
    }

    fn application(&self) -> &Application {
        &self.application
    }

    fn crash(&mut self, cx: &mut Context) {
        self.application.abandon(cx);
    }

    fn profile(&self) -> Profile {
        self.profile
    }

    fn phase(&self) -> Phase {
        self.phase
    }

    fn is_leader(&self) -> bool {
        self.host.consumer.statistics().group.leader
    }

    fn holds(&self, part: Part) -> bool {
        view_of(&self.host.consumer, part).is_some()
    }

    fn lag(&self, part: Part) -> Option<u64> {
        view_of(&self.host.consumer, part)?.lag()
    }
}

fn held<S: Storage>(consumer: &Consumer<S>) -> impl Iterator<Item = Part> {
    consumer.partitions().iter().map(|view| Part::of_view(&view))
}

/// Where a host's requests go, past the checks on them.
struct CheckedNetwork<'a> {
    member: usize,
    now: Duration,
    cx: &'a mut Context,
    network: &'a mut Network,
    application: &'a mut Application,
    session: &'a mut Session,
    /// The partitions that have a position.
    positioned: Vec<Part>,
    verdict: Check,
}

impl CheckedNetwork<'_> {
    fn inspect(&mut self, link: Link, pipe: usize, frame: &[u8]) -> Check {
        let request = Incoming::parse(frame).map_err(|error| error.to_string())?;
        if self.network.pipes[pipe].peer == Peer::OtherCluster {
            let (member, api) = (self.member, request.api_key());
            let is_harmless = matches!(api, ApiKey::API_VERSIONS | ApiKey::METADATA);
            verify!(self.cx, OwnCluster, is_harmless, "m{member} sent {api} to another cluster");
            return Ok(());
        }
        self.session.send(self.now, link, request.api_key());
        if let Some(requests) = &mut self.cx.requests {
            requests.push((self.member, request.api_key()));
        }
        let mut exchange = Exchange::begin(self.cx, &request)?;
        match &mut exchange {
            Exchange::Commit(commit) => self.application.check_commit(self.cx, commit)?,
            Exchange::ListOffsets { lookups, .. }
                if lookups
                    .iter()
                    .all(|it| it.edge == Edge::End && self.positioned.contains(&it.part)) =>
            {
                exchange = Exchange::LogEnds;
            }
            Exchange::ListOffsets { lookups, .. } => {
                lookups.iter().try_for_each(|it| self.application.check_lookup(self.cx, it))?;
            }
            _ => {}
        }
        self.network.pipes[pipe].exchange = exchange;
        Ok(())
    }
}

impl host::Network for CheckedNetwork<'_> {
    fn connect(&mut self, link: Link, host: &str, port: u16, first_address: usize) {
        let node = self.cx.cluster.node_at(host, port).expect("it was advertised");
        self.network.open(self.cx, self.member, link, node, first_address);
    }

    fn send(&mut self, link: Link, frame: &[u8]) {
        let pipe = self.network.find(self.member, link).expect("it sends on an open link");
        if self.verdict.is_ok() {
            self.verdict = self.inspect(link, pipe, frame);
        }
        self.network.put(self.cx, pipe, Direction::ToNode, Packet::Bytes(frame.into()));
    }

    fn close(&mut self, link: Link) {
        self.session.close(self.now, link);
        if let Some(pipe) = self.network.find(self.member, link) {
            self.network.abandon(self.cx, pipe);
        }
    }
}
