//! One start of one member: a consumer on either storage, between its application and the network.

use std::time::Duration;

use kafka_consumer::{Disconnect, Fixed, Heap, Link, Storage};
use kafka_wire::connection::{Incoming, frame};

use super::Request;
use super::account::Account;
use super::application::{Application, Command, Turn};
use super::audit::Audit;
use super::settings::Habits;
use crate::host::{self, Host};
use crate::simulator::context::{Context, Part};
use crate::simulator::exchange::Exchange;
use crate::simulator::network::{Direction, Network, Packet};
use crate::simulator::setup::SMALL_BUFFER;

/// A member that sends more requests than this in one second, and gets no record, is in a busy loop.
const MOST_IDLE_REQUESTS: u64 = 150;

type Small<const FRAMES: usize, const ACQUIRED: usize> = Fixed<
    6,
    5,
    FRAMES,
    64,
    128,
    kafka_group::Fixed<8, 16>,
    kafka_offsets::Fixed<4, 6, 64, 16, 4, 16, 1, ACQUIRED>,
>;

/// A member, whatever its storage.
pub(super) trait Member {
    /// Takes what has arrived, lets the application work, and sends. Gives when to call again.
    fn turn(
        &mut self,
        cx: &mut Context,
        network: &mut Network,
        audit: &mut Audit,
        command: Option<Command>,
    ) -> Option<Duration>;
    fn application(&self) -> &Application;
    /// Flips these bits, at this place of the next reply.
    fn damage_reply(&mut self, place: usize, bits: u8);
}

/// `slot` is its place on the network, which a later member may take over.
pub(super) fn start(
    cx: &mut Context,
    audit: &mut Audit,
    slot: usize,
    habits: Habits,
) -> Box<dyn Member> {
    let number = audit.accounts.len();
    audit.accounts.push(Account::new(habits));
    audit.timeline.note(cx.now, format_args!("m{number} starts in slot {slot}: {habits:?}"));
    match (habits.is_fixed, habits.workers) {
        (true, 1) => Box::new(Running::<Small<1, 32>>::new(cx, number, slot, habits)),
        (true, _) => Box::new(Running::<Small<3, 16>>::new(cx, number, slot, habits)),
        (false, _) => Box::new(Running::<Heap>::new(cx, number, slot, habits)),
    }
}

struct Running<S: Storage> {
    host: Host<S>,
    application: Application,
    sender: Sender,
    damage: Option<(usize, u8)>,
}

struct Sender {
    number: usize,
    slot: usize,
    requests: u64,
    /// The second in which it last sent a request, and how many since it last acknowledged anything.
    idle: (u64, u64),
    /// The links that were to lead to an address that no node has.
    refused: Vec<Link>,
}

impl<S: Storage> Running<S> {
    fn new(cx: &mut Context, number: usize, slot: usize, habits: Habits) -> Self {
        let mut host = Host::new(&habits.config(), cx.noise.seed()).expect("the settings fit");
        if habits.is_fixed {
            host.receive_capacity = SMALL_BUFFER;
        }
        let sender = Sender { number, slot, requests: 0, idle: (0, 0), refused: Vec::new() };
        Self { host, application: Application::new(number, habits), sender, damage: None }
    }

    fn receive(&mut self, cx: &mut Context, network: &mut Network) {
        for index in 0..network.pipes.len() {
            while network.pipes[index].member == self.sender.slot
                && let Some(link) = network.pipes[index].link
                && let Some(packet) = network.pipes[index].take(cx.now, Direction::ToMember)
            {
                match packet {
                    Packet::Open => self.host.consumer.handle_connected(cx.now, link, [0; 16]),
                    Packet::Bytes(mut bytes) => {
                        // The size of a frame is the host's business.
                        if let Some(body @ [_, ..]) = bytes.get_mut(frame::PREFIX_LEN..)
                            && let Some((place, bits)) = self.damage.take()
                        {
                            body[place % body.len()] ^= bits;
                        }
                        self.host.receive(cx.now, link, &bytes);
                    }
                    Packet::Close => {
                        self.host.consumer.handle_closed(cx.now, link, Disconnect::Closed);
                        network.abandon(cx, index);
                    }
                }
            }
        }
    }
}

impl<S: Storage> Member for Running<S> {
    fn turn(
        &mut self,
        cx: &mut Context,
        network: &mut Network,
        audit: &mut Audit,
        command: Option<Command>,
    ) -> Option<Duration> {
        let (now, number) = (cx.now, self.sender.number);
        // The application's thread may be the first to run.
        if cx.noise.one_in(4) {
            self.application.work(&mut Turn { cx, audit, host: &mut self.host });
        }
        if let Some(command) = command {
            audit.timeline.note(now, format_args!("m{number}: {command:?}"));
            self.application.obey(&mut Turn { cx, audit, host: &mut self.host }, command);
        }
        self.receive(cx, network);
        for round in 0.. {
            assert!(round < 1000, "m{number} spins");
            self.application.work(&mut Turn { cx, audit, host: &mut self.host });
            let (sender, paused) = (&mut self.sender, &self.application.paused);
            let asked =
                self.host.transmit(now, &mut Checked { cx, network, audit, sender, paused });
            for link in self.sender.refused.drain(..) {
                self.host.consumer.handle_closed(now, link, Disconnect::Refused);
            }
            if !asked && !self.host.consumer.has_news() {
                break;
            }
        }
        let Application { close_by, has_ended, .. } = self.application;
        assert!(has_ended || close_by.is_none_or(|it| now < it), "m{number} did not close in time");
        let timeout = self.host.consumer.poll_timeout();
        let times = [timeout, self.application.next_time(), close_by];
        times.into_iter().flatten().min()
    }

    fn application(&self) -> &Application {
        &self.application
    }

    fn damage_reply(&mut self, place: usize, bits: u8) {
        self.damage = Some((place, bits));
    }
}

/// Where a member's requests go, past the checks on them.
struct Checked<'a> {
    cx: &'a mut Context,
    network: &'a mut Network,
    audit: &'a mut Audit,
    sender: &'a mut Sender,
    paused: &'a [Part],
}

impl Checked<'_> {
    fn inspect(&mut self, frame: &[u8]) -> Exchange {
        let Sender { number, requests, idle, .. } = self.sender;
        let incoming = Incoming::parse(frame).expect("a member's request can be read");
        let request = Request::read(self.cx, *number, &incoming);
        let (second, api) = (self.cx.now.as_secs(), incoming.api_key());
        let is_idle = request.as_ref().is_none_or(|it| it.acks.is_empty());
        *idle = (second, if is_idle && idle.0 == second { idle.1 + 1 } else { 0 });
        assert!(idle.1 <= MOST_IDLE_REQUESTS, "m{number} is in a busy loop of {api}");
        let Some(request) = request else { return Exchange::Other };
        *requests += 1;
        let request = Request { paused: self.paused.into(), number: *requests, ..request };
        self.audit.check_request(self.cx, &request);
        Exchange::Share(request)
    }
}

impl host::Network for Checked<'_> {
    fn connect(&mut self, link: Link, host: &str, port: u16, first_address: usize) {
        match self.cx.cluster.node_at(host, port) {
            Some(node) => self.network.open(self.cx, self.sender.slot, link, node, first_address),
            None => self.sender.refused.push(link),
        }
    }

    fn send(&mut self, link: Link, frame: &[u8]) {
        let pipe = self.network.find(self.sender.slot, link).expect("it sends on an open link");
        if self.audit.is_on() {
            self.network.pipes[pipe].exchange = self.inspect(frame);
        }
        self.network.put(self.cx, pipe, Direction::ToNode, Packet::Bytes(frame.into()));
    }

    fn close(&mut self, link: Link) {
        if let Some(pipe) = self.network.find(self.sender.slot, link) {
            self.network.abandon(self.cx, pipe);
        }
    }
}
