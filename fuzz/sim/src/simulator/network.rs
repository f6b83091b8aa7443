//! Connections between members and nodes, and all that goes wrong on them.

use std::collections::VecDeque;
use std::time::Duration;

use kafka_consumer::Link;

use super::context::Context;
use super::exchange::Exchange;
use super::producer::MARK;
use super::random::Random;
use super::setup::{MAX_MEMBERS, NODES};
use crate::{Cluster, ConnectionId};

#[derive(Debug)]
pub(super) enum Packet {
    Open,
    Bytes(Vec<u8>),
    Close,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    ToNode,
    ToMember,
}

/// What is at the far end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Peer {
    Node,
    /// A node of another cluster.
    OtherCluster,
    /// Something that accepts connections and closes them.
    Nothing,
}

/// One connection. Each direction keeps its order, as TCP does.
#[derive(Debug)]
pub(super) struct Pipe {
    pub member: usize,
    pub node: i32,
    /// None once the member has closed its end or died. What it had sent still arrives.
    pub link: Option<Link>,
    /// Nothing more gets through, and neither end is told.
    pub is_lost: bool,
    pub exchange: Exchange,
    pub peer: Peer,
    connection: Option<ConnectionId>,
    /// The node has yet to answer a request.
    is_awaited: bool,
    queues: [VecDeque<(Duration, Packet)>; 2],
}

/// The state of one member's network.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Conditions {
    /// Until when packets are delayed, and by how many milliseconds at most.
    pub delay: (Duration, usize),
    pub split_until: Duration,
    /// By node and direction, until when packets are held up.
    pub cut_until: [[Duration; 2]; NODES],
    /// The next record on its way to the member gets a bit flipped.
    pub damages: bool,
    /// By node, until when its address leads to another cluster.
    pub other_cluster_until: [Duration; NODES],
    pub bad_first_address_until: Duration,
    pub slow_connects_until: Duration,
    /// Until when each connection's replies are slow, and how many bytes a second they bring.
    pub slow: (Duration, u32),
    /// When the last of the replies that were slowed arrives.
    pub slow_replies_arrive_until: Duration,
}

#[derive(Debug, Default)]
pub(super) struct Network {
    pub pipes: Vec<Pipe>,
    pub conditions: [Conditions; MAX_MEMBERS],
}

impl Peer {
    fn cluster(self, cx: &mut Context) -> &mut Cluster {
        cx.other_cluster.as_mut().filter(|_| self == Self::OtherCluster).unwrap_or(&mut cx.cluster)
    }
}

impl Pipe {
    /// When the next packet arrives.
    pub fn due(&self, direction: Direction) -> Option<Duration> {
        self.queues[direction as usize].front().map(|&(at, _)| at)
    }

    pub fn take(&mut self, now: Duration, direction: Direction) -> Option<Packet> {
        self.queues[direction as usize].pop_front_if(|(at, _)| *at <= now).map(|(_, packet)| packet)
    }
}

impl Network {
    pub fn open(
        &mut self,
        cx: &mut Context,
        member: usize,
        link: Link,
        node: i32,
        first_address: usize,
    ) {
        let conditions = &self.conditions[member];
        let peer = if cx.now < conditions.bad_first_address_until && first_address.is_multiple_of(2)
        {
            Peer::Nothing
        } else if cx.now < conditions.other_cluster_until[node as usize] {
            Peer::OtherCluster
        } else {
            Peer::Node
        };
        let (exchange, queues) = Default::default();
        let (link, connection, is_lost, is_awaited) = (Some(link), None, false, false);
        self.pipes.push(Pipe {
            member,
            node,
            link,
            is_lost,
            exchange,
            peer,
            connection,
            is_awaited,
            queues,
        });
        self.put(cx, self.pipes.len() - 1, Direction::ToNode, Packet::Open);
    }

    pub fn find(&self, member: usize, link: Link) -> Option<usize> {
        self.pipes.iter().position(|pipe| (pipe.member, pipe.link) == (member, Some(link)))
    }

    /// The member's end closes.
    pub fn abandon(&mut self, cx: &mut Context, index: usize) {
        let pipe = &mut self.pipes[index];
        (pipe.link, pipe.is_lost) = (None, false);
        pipe.queues[Direction::ToMember as usize].clear();
        self.put(cx, index, Direction::ToNode, Packet::Close);
    }

    /// Both ends see the connection reset, and what was on its way is gone.
    pub fn reset(&mut self, cx: &mut Context, index: usize) {
        self.pipes[index].queues.iter_mut().for_each(VecDeque::clear);
        self.put(cx, index, Direction::ToNode, Packet::Close);
        self.put(cx, index, Direction::ToMember, Packet::Close);
    }

    pub fn put(&mut self, cx: &mut Context, index: usize, direction: Direction, packet: Packet) {
        let pipe = &mut self.pipes[index];
        if pipe.is_lost || (direction == Direction::ToMember && pipe.link.is_none()) {
            return;
        }
        let (now, noise, conditions) = (cx.now, &mut cx.noise, &mut self.conditions[pipe.member]);
        let (cut, delay) =
            (conditions.cut_until[pipe.node as usize][direction as usize], conditions.delay);
        let queue = &mut pipe.queues[direction as usize];
        let rate = (direction == Direction::ToMember && now < conditions.slow.0)
            .then_some(conditions.slow.1);
        let connects_slowly =
            direction == Direction::ToNode && now < conditions.slow_connects_until;
        let mut enqueue = |noise: &mut Random, packet| {
            let latency = noise.millis(1..=if now < delay.0 { delay.1 } else { 2 });
            let behind = queue.back().map_or(now, |&(at, _)| at);
            let time = match (&packet, rate) {
                (Packet::Open, _) if connects_slowly => cx.setup.slow_connect(),
                (Packet::Bytes(bytes), Some(rate)) => {
                    Duration::from_secs(bytes.len() as u64) / rate
                }
                _ => Duration::ZERO,
            };
            queue.push_back(((now + latency).max(cut).max(behind) + time, packet));
        };
        let Packet::Bytes(mut bytes) = packet else { return enqueue(noise, packet) };
        if conditions.damages
            && let Some(at) = bytes.windows(MARK.len()).position(|window| window == MARK)
        {
            (bytes[at], conditions.damages) = (bytes[at] ^ 1, false);
        }
        while let Some(piece) = rate.map(|rate| rate as usize / 4).filter(|&it| it < bytes.len()) {
            let rest = bytes.split_off(piece);
            enqueue(noise, Packet::Bytes(std::mem::replace(&mut bytes, rest)));
        }
        while now < conditions.split_until && bytes.len() > 1 && !noise.one_in(3) {
            let rest = bytes.split_off(noise.within(1..=bytes.len() - 1));
            enqueue(noise, Packet::Bytes(std::mem::replace(&mut bytes, rest)));
        }
        enqueue(noise, Packet::Bytes(bytes));
        if let Some(&(at, _)) = queue.back().filter(|_| rate.is_some()) {
            conditions.slow_replies_arrive_until = conditions.slow_replies_arrive_until.max(at);
        }
    }

    /// Hands a node a packet that has arrived.
    pub fn arrive(&mut self, cx: &mut Context, index: usize, packet: Packet) {
        let (pipe, now) = (&mut self.pipes[index], cx.cluster_now());
        let cluster = pipe.peer.cluster(cx);
        match (packet, pipe.connection) {
            (Packet::Open, _) if pipe.peer == Peer::Nothing => {
                self.put(cx, index, Direction::ToMember, Packet::Open);
                self.put(cx, index, Direction::ToMember, Packet::Close);
            }
            (Packet::Open, _) => {
                pipe.connection = cluster.connect(pipe.node).ok();
                let answer = if pipe.connection.is_some() { Packet::Open } else { Packet::Close };
                self.put(cx, index, Direction::ToMember, answer);
            }
            (Packet::Bytes(bytes), Some(id)) => {
                pipe.is_awaited = true;
                cluster.handle_bytes(now, id, &bytes);
            }
            (Packet::Close, Some(id)) => {
                pipe.connection = None;
                cluster.disconnect(id);
            }
            (_, None) => {}
        }
    }

    /// Sends on the nodes' replies. After a fault it also looks for idle connections that closed.
    pub fn collect(&mut self, cx: &mut Context, after_fault: bool) {
        for index in 0..self.pipes.len() {
            let pipe = &mut self.pipes[index];
            let Some(id) = pipe.connection.filter(|_| pipe.is_awaited || after_fault) else {
                continue;
            };
            let peer = pipe.peer;
            if let Some(frame) = peer.cluster(cx).poll_transmit(id) {
                pipe.is_awaited = false;
                pipe.exchange.answer(cx, &frame);
                self.put(cx, index, Direction::ToMember, Packet::Bytes(frame));
            }
            if peer.cluster(cx).closed(id).is_some() {
                self.arrive(cx, index, Packet::Close);
                self.put(cx, index, Direction::ToMember, Packet::Close);
            }
        }
        self.pipes.retain(|pipe| pipe.link.is_some() || pipe.due(Direction::ToNode).is_some());
    }
}
