//! One start of one member: a consumer on either storage, its application, and its own clock.

use std::time::Duration;

use kafka_consumer::member::{CloseMode, Phase};
use kafka_consumer::tracker::{Scope, Target};
use kafka_consumer::{Disconnect, Fixed, Heap, Link, Storage};
use kafka_wire::ApiKey;
use kafka_wire::connection::Incoming;
use kafka_wire::messages::OffsetCommitRequest;

use super::Check;
use super::application::Application;
use super::network::{Network, Packet, Way};
use super::setup::{Profile, SESSION, SMALL_BUFFER, TOPICS};
use super::stage::{Part, Stage, check, note};
use crate::host::{self, Host};

const PARTS: usize = Part::COUNT;
type Small<const FRAMES: usize> = Fixed<
    PARTS,
    5,
    FRAMES,
    64,
    128,
    kafka_group::Fixed<8, 16, 16, 256, 2048, 1024>,
    kafka_offsets::Fixed<PARTS>,
>;

const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

/// What the application decides to do.
#[derive(Clone, Copy, Debug)]
pub(super) enum Command {
    Subscribe(&'static [&'static str]),
    SubscribePattern(&'static str),
    Pause(Scope<'static>),
    Resume(Scope<'static>),
    Seek(Part, Target),
    /// Once its work is done, or at once.
    Close {
        mode: CloseMode,
        waits: bool,
    },
}

/// A process, whatever its storage.
pub(super) trait Process {
    /// Takes what has arrived, lets the application work, and sends. Gives when to call again.
    fn turn(&mut self, stage: &mut Stage, network: &mut Network) -> Check<Option<Duration>>;
    fn command(&mut self, stage: &mut Stage, command: Command);
    fn jump_clock(&mut self, by: Duration);
    fn application(&mut self) -> &mut Application;
    fn profile(&self) -> Profile;
    fn phase(&self) -> Phase;
}

pub(super) fn start(stage: &mut Stage, member: usize, profile: Profile) -> Box<dyn Process> {
    match profile.fixed {
        true if profile.workers == 1 => Box::new(Running::<Small<1>>::new(stage, member, profile)),
        true => Box::new(Running::<Small<3>>::new(stage, member, profile)),
        false => Box::new(Running::<Heap>::new(stage, member, profile)),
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

/// The member's session, as the network shows it.
#[derive(Default)]
struct Session {
    /// The link of the group request in flight, and whether the coordinator may park that.
    awaited: Option<(Link, bool)>,
    /// When such a request last ended, on the process's clock.
    renewed: Duration,
}

impl<S: Storage> Running<S> {
    fn new(stage: &mut Stage, member: usize, profile: Profile) -> Self {
        let config = stage.setup.config(member, &profile);
        let mut host = Host::new(&config, stage.noise.seed()).expect("the settings fit together");
        if profile.fixed {
            host.receive_capacity = SMALL_BUFFER;
        }
        let (application, skew) = (Application::new(member, profile), stage.noise.millis(0..=9999));
        let (closing, session, phase) = (None, Session::default(), Phase::Unsubscribed);
        Self { member, profile, host, application, skew, closing, session, phase }
    }

    fn receive(&mut self, stage: &mut Stage, network: &mut Network, now: Duration) {
        for index in 0..network.pipes.len() {
            while network.pipes[index].member == self.member
                && let Some(link) = network.pipes[index].link
                && let Some(packet) = network.pipes[index].take(stage.now, Way::ToMember)
            {
                if self.session.awaited.is_some_and(|(awaited, _)| awaited == link) {
                    self.session.renewed = now;
                }
                match packet {
                    Packet::Open => self.host.consumer.handle_connected(now, link, [0; 16]),
                    Packet::Bytes(bytes) => self.host.receive(now, link, &bytes),
                    Packet::Close => {
                        self.session.end(link, now);
                        self.host.consumer.handle_closed(now, link, Disconnect::Closed);
                        network.abandon(stage, index);
                    }
                }
            }
        }
    }

    fn transmit(&mut self, stage: &mut Stage, network: &mut Network, now: Duration) -> Check<bool> {
        let Self { member, application, session, .. } = self;
        let mut outlet =
            Outlet { member: *member, now, stage, network, application, session, verdict: Ok(()) };
        let asked = self.host.transmit(now, &mut outlet);
        outlet.verdict.map(|()| asked)
    }

    fn count_phase(&mut self, stage: &mut Stage) {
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
            note!(stage, "m{} is {name}", self.member);
            stage.tally.add("member phase", name, 1);
        }
    }
}

impl<S: Storage> Process for Running<S> {
    fn turn(&mut self, stage: &mut Stage, network: &mut Network) -> Check<Option<Duration>> {
        let (member, now) = (self.member, stage.now + self.skew);
        self.receive(stage, network, now);
        // After a freeze the network's thread is first, and finds that the session is over.
        if now > self.session.renewed + SESSION {
            self.host.consumer.handle_timeout(now);
        }
        loop {
            let taken = self.application.turn(stage, &mut self.host, now)?;
            if taken > 0 {
                stage.tally.add("run", "records delivered", taken);
                let Session { awaited, renewed } = self.session;
                check!(
                    now <= renewed + SESSION || awaited.is_some_and(|(_, may_park)| may_park),
                    "m{member} was given records a whole session after the coordinator last spoke"
                );
            }
            if let Some(mode) = self.closing.take_if(|_| !self.application.is_busy()) {
                self.application.commit(&mut self.host.consumer, now);
                self.host.consumer.close(now, mode, CLOSE_TIMEOUT);
                continue;
            }
            let news = self.host.consumer.has_news();
            if !self.transmit(stage, network, now)? && news == self.host.consumer.has_news() {
                break;
            }
        }
        self.count_phase(stage);
        // Each of three nodes can overshoot by one batch, and a reply has more than records.
        let (kept, budget) = (self.host.kept_bytes(), self.profile.buffered_bytes as usize);
        check!(kept <= budget + 4 * SMALL_BUFFER, "m{member} holds {kept} bytes of records");
        let timeout = self.host.consumer.poll_timeout().map(|at| at.saturating_sub(self.skew));
        Ok(timeout.into_iter().chain(self.application.next_time()).min())
    }

    fn command(&mut self, stage: &mut Stage, command: Command) {
        let (consumer, now) = (&mut *self.host.consumer, stage.now + self.skew);
        note!(stage, "m{}: {command:?}", self.member);
        match command {
            // A consumer that is closing refuses.
            Command::Subscribe(topics) => _ = consumer.subscribe(now, topics.iter().copied()),
            Command::SubscribePattern(pattern) => _ = consumer.subscribe_pattern(now, pattern),
            Command::Pause(scope) => self.application.pause(consumer, scope, true),
            Command::Resume(scope) => self.application.pause(consumer, scope, false),
            Command::Seek(part, target) => self.application.seek(stage, consumer, part, target),
            Command::Close { mode, waits: true } => self.closing = Some(mode),
            Command::Close { mode, waits: false } => {
                self.application.abandon(stage);
                consumer.close(now, mode, CLOSE_TIMEOUT);
            }
        }
    }

    fn jump_clock(&mut self, by: Duration) {
        self.skew += by;
    }

    fn application(&mut self) -> &mut Application {
        &mut self.application
    }

    fn profile(&self) -> Profile {
        self.profile
    }

    fn phase(&self) -> Phase {
        self.phase
    }
}

impl Session {
    /// A session may be counted from the end of a parked request, answered or not.
    fn end(&mut self, link: Link, now: Duration) {
        if let Some((_, true)) = self.awaited.take_if(|(awaited, _)| *awaited == link) {
            self.renewed = now;
        }
    }
}

/// Where a host's requests go, past the checks on them.
struct Outlet<'a> {
    member: usize,
    now: Duration,
    stage: &'a mut Stage,
    network: &'a mut Network,
    application: &'a mut Application,
    session: &'a mut Session,
    verdict: Check,
}

impl Outlet<'_> {
    fn inspect(&mut self, link: Link, pipe: usize, frame: &[u8]) -> Check {
        let request = Incoming::parse(frame).map_err(|error| error.to_string())?;
        self.session.awaited.take_if(|(awaited, _)| *awaited == link);
        match request.api_key() {
            ApiKey::JOIN_GROUP | ApiKey::SYNC_GROUP => self.session.awaited = Some((link, true)),
            ApiKey::HEARTBEAT | ApiKey::CONSUMER_GROUP_HEARTBEAT => {
                self.session.awaited = Some((link, false));
            }
            ApiKey::OFFSET_COMMIT => {
                let commit = request.decode().map_err(|error| error.to_string())?;
                return self.inspect_commit(pipe, &commit);
            }
            _ => {}
        }
        Ok(())
    }

    fn inspect_commit(&mut self, pipe: usize, commit: &OffsetCommitRequest<'_>) -> Check {
        commit.member_id().clone_into(&mut self.network.pipes[pipe].committer);
        for topic in commit.topics() {
            let is_it = |name: &&str| {
                *name == topic.name() || self.stage.cluster.topic_id(name) == Some(topic.topic_id())
            };
            // One that has been deleted can do no harm.
            let Some(name) = TOPICS.into_iter().find(is_it) else { continue };
            for entry in topic.partitions() {
                let (part, offset) =
                    (Part::of(name, entry.partition_index()), entry.committed_offset());
                note!(self.stage, "m{} sends a commit of {part:?} at {offset}", self.member);
                self.application.check_commit(self.stage, part, offset)?;
            }
        }
        Ok(())
    }
}

impl host::Network for Outlet<'_> {
    fn connect(&mut self, link: Link, host: &str, port: u16) {
        let node = self.stage.cluster.node_at(host, port).expect("it was advertised");
        self.network.open(self.stage, self.member, link, node);
    }

    fn send(&mut self, link: Link, frame: &[u8]) {
        let pipe = self.network.find(self.member, link).expect("it sends on an open link");
        if self.verdict.is_ok() {
            self.verdict = self.inspect(link, pipe, frame);
        }
        self.network.put(self.stage, pipe, Way::ToNode, Packet::Bytes(frame.into()));
    }

    fn close(&mut self, link: Link) {
        self.session.end(link, self.now);
        if let Some(pipe) = self.network.find(self.member, link) {
            self.network.abandon(self.stage, pipe);
        }
    }
}
