//! A cluster between its host and its owner, on a virtual clock.

use std::time::Duration;

use kafka_cluster::{
    Cluster, Config, Disconnect, Event, Link, Login, Mechanism, Received, Storage,
};
use kafka_wire::ApiKey;
use kafka_wire::connection::Incoming;

use crate::broker::{self, OUR_ID};
use crate::host::Host;
use crate::input::{Answer, Destination, Peer, Setup, Shape, Step};
use crate::owner::Owner;

pub const BUFFER_LEN: usize = 256;
pub const LOGIN: Login<'_> = Login::new(Mechanism::Plain, "user", "secret");
pub const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_WANTED: usize = 8;

pub struct World<S: Storage> {
    pub cluster: Cluster<S, u32, 3>,
    pub host: Host,
    pub owner: Owner,
    pub now: Duration,
    pub shape: Shape,
    /// The cluster's id, from when it first had one.
    id: Option<String>,
    /// Lost requests are sent again, and brokers give the cluster's id whatever that is.
    is_finishing: bool,
}

impl<S: Storage> World<S> {
    pub fn new(setup: &Setup) -> Self {
        let mut config =
            Config::new(if setup.has_two_addresses { "a:9092,b:9092" } else { "b:9092" });
        if setup.expects_id {
            config = config.with_cluster_id(OUR_ID);
        }
        if setup.logs_in {
            config = config.with_login(LOGIN);
        }
        Self {
            cluster: Cluster::new(&config, setup.seed.into()).expect("the settings are valid"),
            host: Host::default(),
            owner: Owner::default(),
            now: Duration::ZERO,
            shape: Shape { nodes: 0b111, ..Shape::ONE_BROKER },
            id: setup.expects_id.then(|| OUR_ID.into()),
            is_finishing: false,
        }
    }

    pub fn take(&mut self, step: Step<'_>) {
        let pick = |socket| self.host.pick(socket);
        match step {
            Step::Serve { rounds, peer } => (0..rounds % 8).for_each(|_| _ = self.serve(peer)),
            Step::Connect { socket, peer } => {
                pick(socket).into_iter().for_each(|it| _ = self.connect(it, peer))
            }
            Step::Disconnect { socket, cause } => {
                use Disconnect::{Closed, Io, Refused, TimedOut, Tls, Unresolved};
                let cause =
                    [Closed, Refused, Unresolved, TimedOut, Tls, Io][usize::from(cause % 6)];
                if let Some(link) = pick(socket) {
                    self.host.close(link);
                    self.cluster.handle_closed(self.now, link, cause);
                }
            }
            Step::Answer { socket, answer } => {
                pick(socket).into_iter().for_each(|it| _ = self.answer(it, &answer))
            }
            Step::PartialRead { socket, len } => {
                if let Some(link) = pick(socket)
                    && let Some(frame) = self.reply(link, &Answer::Proper)
                {
                    self.cluster.frame_len(
                        self.now,
                        link,
                        &frame[..usize::from(len) % frame.len()],
                    );
                }
            }
            Step::Stale { kind } => self.pass_on_stale_input(kind),
            Step::Reshape(shape) => self.shape = shape,
            Step::Wait { ms } => self.now += Duration::from_millis(ms.into()),
            Step::WaitForDeadline => self.sleep(),
            Step::Want(to) if self.owner.wanted.len() < MAX_WANTED => self.owner.wanted.push(to),
            Step::Want(_) => {}
            Step::Command(command) => self.command(command),
        }
        assert!(self.id.is_none() || self.id.as_deref() == self.cluster.id(), "the id has changed");
        self.id = self.cluster.id().map(String::from);
    }

    /// Follows the calling contract until the host may sleep.
    pub fn settle(&mut self) {
        self.cluster.handle_timeout(self.now);
        let has_settled = (0..1000).any(|_| !self.poll());
        assert!(has_settled, "it goes on with no input and no time passing");

        let deadline = self.cluster.poll_timeout();
        assert!(deadline.is_none_or(|deadline| deadline > self.now), "{deadline:?} has passed");
        let wanted = self.owner.wanted.clone();
        let is_coordinator = |to| matches!(to, Destination::Group | Destination::Transaction);
        // A coordinator that has no room was refused, and does not wait.
        let has_request =
            wanted.into_iter().any(|to| !is_coordinator(to) || self.route(to).is_some());
        let waits =
            has_request || self.cluster.is_metadata_outdated() || !self.owner.in_flight.is_empty();
        assert!(!waits || deadline.is_some(), "{:?} waits with no deadline", self.owner.wanted);
        for (tag, (link, _)) in &self.owner.in_flight {
            assert!(self.host.socket(*link).is_some(), "{tag} has outlived its connection");
        }
    }

    /// The brokers behave from now on. Whatever came before, every destination is then reached.
    pub fn finish(&mut self) {
        (self.shape, self.is_finishing) = (Shape::ONE_BROKER, true);
        _ = self.cluster.set_login(LOGIN);
        self.owner.wanted =
            vec![Destination::AnyBroker, Destination::Controller, Destination::Node(0)];
        for to in [Destination::Group, Destination::Transaction] {
            if self.route(to).is_some() {
                self.owner.wanted.push(to);
            }
        }
        // These may be to brokers that can never serve the request, such as one that is too old.
        for link in self.host.links() {
            self.host.close(link);
            self.cluster.handle_closed(self.now, link, Disconnect::Closed);
        }
        while let Some(event) = self.cluster.poll_event() {
            if let Event::Lost(tag) = event {
                self.owner.end(tag);
            }
        }
        assert!(self.owner.in_flight.is_empty(), "{:?} never ended", self.owner.in_flight);

        let start = self.now;
        while !self.owner.wanted.is_empty() || !self.owner.in_flight.is_empty() {
            assert!(self.now - start < TIMEOUT, "{:?} is never reached", self.owner.wanted);
            self.now += Duration::from_millis(10);
            if !self.serve(Peer::Ours) {
                self.sleep();
            }
        }
    }

    /// Sleeps until the deadline. Waking a moment earlier must show that nothing was due.
    fn sleep(&mut self) {
        self.settle();
        let deadline = self.cluster.poll_timeout().unwrap_or(self.now + Duration::from_secs(3600));
        self.now = deadline - Duration::from_nanos(1);
        self.cluster.handle_timeout(self.now);
        assert!(!self.poll(), "something was due before the deadline");
        self.now = deadline;
    }

    /// Says whether there was anything to do.
    fn poll(&mut self) -> bool {
        if let Some(event) = self.cluster.poll_event() {
            if let Event::Lost(tag) = event {
                let (_, to) = self.owner.end(tag);
                self.owner.wanted.extend(self.is_finishing.then_some(to));
            }
            return true;
        }
        if let Some(problem) = self.cluster.poll_problem() {
            assert!(!format!("{problem} {problem:?}").contains("secret"));
            return true;
        }
        self.send_next() || self.poll_action()
    }

    pub fn poll_action(&mut self) -> bool {
        let mut buffer = [0; BUFFER_LEN];
        let action =
            self.cluster.poll_action(self.now, &mut buffer).expect("the buffer is large enough");
        action.map(|action| self.host.obey(self.cluster.transmit(action), &buffer)).is_some()
    }

    /// One round in which all goes well. Says whether there was anything to do.
    fn serve(&mut self, peer: Peer) -> bool {
        self.settle();
        let mut was_busy = false;
        for link in self.host.links() {
            was_busy |= self.connect(link, peer) || self.answer(link, &Answer::Proper);
        }
        was_busy
    }

    pub fn connect(&mut self, link: Link, peer: Peer) -> bool {
        let Some(socket) = self.host.socket(link).filter(|it| it.peer.is_none()) else {
            return false;
        };
        let id = self.cluster.id().filter(|_| self.is_finishing).or(peer.cluster_id());
        (socket.peer, socket.cluster_id) = (Some(peer), id.map(String::from));
        socket.was_id_known = self.cluster.id().is_some();
        self.cluster.handle_connected(self.now, link, [1; 16]);
        true
    }

    /// The reply to the oldest request of a link.
    fn reply(&mut self, link: Link, answer: &Answer<'_>) -> Option<Vec<u8>> {
        let socket = self.host.socket(link)?;
        let request = Incoming::parse(socket.unanswered.front()?).ok()?;
        let is_damaged = matches!(answer, Answer::Corrupt { .. } | Answer::Garbage(_));
        socket.is_garbled |=
            is_damaged && matches!(request.api_key(), ApiKey::API_VERSIONS | ApiKey::METADATA);
        Some(broker::reply(
            &request,
            socket.peer?,
            socket.cluster_id.as_deref(),
            &self.shape,
            answer,
        ))
    }

    fn answer(&mut self, link: Link, answer: &Answer<'_>) -> bool {
        let Some(mut frame) = self.reply(link, answer) else { return false };
        let socket = self.host.socket(link).expect("it has a request");
        socket.unanswered.pop_front();
        let len = frame.len();
        match *answer {
            Answer::Corrupt { at, byte } => frame[usize::from(at) % len] = byte,
            Answer::Garbage(bytes) => frame = bytes.into(),
            Answer::Cut { len } => frame.truncate(usize::from(len).max(8)),
            _ => {}
        }
        let Some(len) = self.cluster.frame_len(self.now, link, &frame) else { return true };
        let Some(received) =
            self.cluster.handle_frame(self.now, link, &frame[..len.min(frame.len())])
        else {
            return true;
        };
        match received {
            Received::Reply { route, reply, .. } => {
                assert_eq!((self.owner.end(reply.tag()).0, route.index()), (link, link.index()));
                assert_eq!(reply.api_key(), ApiKey::HEARTBEAT);
            }
            Received::Metadata(_) | Received::Coordinator { .. } => {}
            _ => return true,
        }
        socket.assert_is_ours(self.cluster.id());
        true
    }

    fn pass_on_stale_input(&mut self, kind: u8) {
        let Some(link) = self.host.last_closed else { return };
        let before = (self.cluster.poll_timeout(), self.cluster.statistics());
        match kind % 3 {
            0 => self.cluster.handle_connected(self.now, link, [2; 16]),
            1 => self.cluster.handle_closed(self.now, link, Disconnect::Io),
            _ => assert!(
                self.cluster.handle_frame(self.now, link, &[0, 0, 0, 4, 0, 0, 0, 0]).is_none()
            ),
        }
        assert_eq!((self.cluster.poll_timeout(), self.cluster.statistics()), before);
    }
}
