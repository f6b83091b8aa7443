//! Connections between members and nodes, and all that goes wrong on them.

use std::collections::VecDeque;
use std::time::Duration;

use kafka_consumer::Link;

use super::dice::Dice;
use super::exchange::Exchange;
use super::producer::MARK;
use super::setup::{MOST_MEMBERS, NODES};
use super::stage::Stage;
use crate::{Cluster, ConnectionId};

#[derive(Debug)]
pub(super) enum Packet {
    Open,
    Bytes(Vec<u8>),
    Close,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Way {
    ToNode,
    ToMember,
}

/// What is at the far end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Peer {
    Node,
    /// A node of another cluster.
    Stranger,
    /// Something that accepts connections and closes them.
    Nothing,
}

/// One connection. Each way keeps its order, as TCP does.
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
pub(super) struct Weather {
    /// Until when packets are delayed, and by how many milliseconds at most.
    pub delay: (Duration, usize),
    pub split_until: Duration,
    /// By node and way, until when packets are held up.
    pub cut_until: [[Duration; 2]; NODES],
    /// The next record on its way to the member gets a bit flipped.
    pub damages: bool,
    /// By node, until when its address leads to another cluster.
    pub stranger_until: [Duration; NODES],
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
    pub weather: [Weather; MOST_MEMBERS],
}

impl Peer {
    fn cluster(self, stage: &mut Stage) -> &mut Cluster {
        stage.stranger.as_mut().filter(|_| self == Self::Stranger).unwrap_or(&mut stage.cluster)
    }
}

impl Pipe {
    /// When the next packet arrives.
    pub fn due(&self, way: Way) -> Option<Duration> {
        self.queues[way as usize].front().map(|&(at, _)| at)
    }

    pub fn take(&mut self, now: Duration, way: Way) -> Option<Packet> {
        self.queues[way as usize].pop_front_if(|(at, _)| *at <= now).map(|(_, packet)| packet)
    }
}

impl Network {
    pub fn open(
        &mut self,
        stage: &mut Stage,
        member: usize,
        link: Link,
        node: i32,
        first_address: usize,
    ) {
        let weather = &self.weather[member];
        let peer = if stage.now < weather.bad_first_address_until && first_address.is_multiple_of(2)
        {
            Peer::Nothing
        } else if stage.now < weather.stranger_until[node as usize] {
            Peer::Stranger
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
        self.put(stage, self.pipes.len() - 1, Way::ToNode, Packet::Open);
    }

    pub fn find(&self, member: usize, link: Link) -> Option<usize> {
        self.pipes.iter().position(|pipe| (pipe.member, pipe.link) == (member, Some(link)))
    }

    /// The member's end closes.
    pub fn abandon(&mut self, stage: &mut Stage, index: usize) {
        let pipe = &mut self.pipes[index];
        (pipe.link, pipe.is_lost) = (None, false);
        pipe.queues[Way::ToMember as usize].clear();
        self.put(stage, index, Way::ToNode, Packet::Close);
    }

    /// Both ends see the connection reset, and what was on its way is gone.
    pub fn reset(&mut self, stage: &mut Stage, index: usize) {
        self.pipes[index].queues.iter_mut().for_each(VecDeque::clear);
        self.put(stage, index, Way::ToNode, Packet::Close);
        self.put(stage, index, Way::ToMember, Packet::Close);
    }

    pub fn put(&mut self, stage: &mut Stage, index: usize, way: Way, packet: Packet) {
        let pipe = &mut self.pipes[index];
        if pipe.is_lost || (way == Way::ToMember && pipe.link.is_none()) {
            return;
        }
        let (now, noise, weather) = (stage.now, &mut stage.noise, &mut self.weather[pipe.member]);
        let (cut, delay) = (weather.cut_until[pipe.node as usize][way as usize], weather.delay);
        let queue = &mut pipe.queues[way as usize];
        let rate = (way == Way::ToMember && now < weather.slow.0).then_some(weather.slow.1);
        let connects_slowly = way == Way::ToNode && now < weather.slow_connects_until;
        let mut enqueue = |noise: &mut Dice, packet| {
            let latency = noise.millis(1..=if now < delay.0 { delay.1 } else { 2 });
            let behind = queue.back().map_or(now, |&(at, _)| at);
            let time = match (&packet, rate) {
                (Packet::Open, _) if connects_slowly => stage.setup.slow_connect(),
                (Packet::Bytes(bytes), Some(rate)) => {
                    Duration::from_secs(bytes.len() as u64) / rate
                }
                _ => Duration::ZERO,
            };
            queue.push_back(((now + latency).max(cut).max(behind) + time, packet));
        };
        let Packet::Bytes(mut bytes) = packet else { return enqueue(noise, packet) };
        if weather.damages
            && let Some(at) = bytes.windows(MARK.len()).position(|window| window == MARK)
        {
            (bytes[at], weather.damages) = (bytes[at] ^ 1, false);
        }
        while let Some(piece) = rate.map(|rate| rate as usize / 4).filter(|&it| it < bytes.len()) {
            let rest = bytes.split_off(piece);
            enqueue(noise, Packet::Bytes(std::mem::replace(&mut bytes, rest)));
        }
        while now < weather.split_until && bytes.len() > 1 && !noise.one_in(3) {
            let rest = bytes.split_off(noise.within(1..=bytes.len() - 1));
            enqueue(noise, Packet::Bytes(std::mem::replace(&mut bytes, rest)));
        }
        enqueue(noise, Packet::Bytes(bytes));
        if let Some(&(at, _)) = queue.back().filter(|_| rate.is_some()) {
            weather.slow_replies_arrive_until = weather.slow_replies_arrive_until.max(at);
        }
    }

    /// Hands a node a packet that has arrived.
    pub fn arrive(&mut self, stage: &mut Stage, index: usize, packet: Packet) {
        let (pipe, now) = (&mut self.pipes[index], stage.cluster_now());
        let cluster = pipe.peer.cluster(stage);
        match (packet, pipe.connection) {
            (Packet::Open, _) if pipe.peer == Peer::Nothing => {
                self.put(stage, index, Way::ToMember, Packet::Open);
                self.put(stage, index, Way::ToMember, Packet::Close);
            }
            (Packet::Open, _) => {
                pipe.connection = cluster.connect(pipe.node).ok();
                let answer = if pipe.connection.is_some() { Packet::Open } else { Packet::Close };
                self.put(stage, index, Way::ToMember, answer);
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
    pub fn collect(&mut self, stage: &mut Stage, after_fault: bool) {
        for index in 0..self.pipes.len() {
            let pipe = &mut self.pipes[index];
            let Some(id) = pipe.connection.filter(|_| pipe.is_awaited || after_fault) else {
                continue;
            };
            let peer = pipe.peer;
            if let Some(frame) = peer.cluster(stage).poll_transmit(id) {
                pipe.is_awaited = false;
                pipe.exchange.answer(stage, &frame);
                self.put(stage, index, Way::ToMember, Packet::Bytes(frame));
            }
            if peer.cluster(stage).closed(id).is_some() {
                self.arrive(stage, index, Packet::Close);
                self.put(stage, index, Way::ToMember, Packet::Close);
            }
        }
        self.pipes.retain(|pipe| pipe.link.is_some() || pipe.due(Way::ToNode).is_some());
    }
}
