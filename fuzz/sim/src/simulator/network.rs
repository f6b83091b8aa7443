//! Connections between members and nodes, and all that goes wrong on them.

use std::collections::VecDeque;
use std::time::Duration;

use kafka_consumer::Link;

use super::dice::Dice;
use super::exchange::Exchange;
use super::producer::MARK;
use super::setup::{MOST_MEMBERS, NODES};
use super::stage::Stage;
use crate::ConnectionId;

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
}

#[derive(Debug, Default)]
pub(super) struct Network {
    pub pipes: Vec<Pipe>,
    pub weather: [Weather; MOST_MEMBERS],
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
    pub fn open(&mut self, stage: &mut Stage, member: usize, link: Link, node: i32) {
        let (exchange, queues) = Default::default();
        let (link, connection, is_lost, is_awaited) = (Some(link), None, false, false);
        self.pipes.push(Pipe {
            member,
            node,
            link,
            is_lost,
            exchange,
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
        let mut enqueue = |noise: &mut Dice, packet| {
            let latency = noise.millis(1..=if now < delay.0 { delay.1 } else { 2 });
            let behind = queue.back().map_or(now, |&(at, _)| at);
            queue.push_back(((now + latency).max(cut).max(behind), packet));
        };
        let Packet::Bytes(mut bytes) = packet else { return enqueue(noise, packet) };
        if weather.damages
            && let Some(at) = bytes.windows(MARK.len()).position(|window| window == MARK)
        {
            (bytes[at], weather.damages) = (bytes[at] ^ 1, false);
        }
        while now < weather.split_until && bytes.len() > 1 && !noise.one_in(3) {
            let rest = bytes.split_off(noise.within(1..=bytes.len() - 1));
            enqueue(noise, Packet::Bytes(std::mem::replace(&mut bytes, rest)));
        }
        enqueue(noise, Packet::Bytes(bytes));
    }

    /// Hands a node a packet that has arrived.
    pub fn arrive(&mut self, stage: &mut Stage, index: usize, packet: Packet) {
        let (pipe, now) = (&mut self.pipes[index], stage.cluster_now());
        match (packet, pipe.connection) {
            (Packet::Open, _) => {
                pipe.connection = stage.cluster.connect(pipe.node).ok();
                let answer = if pipe.connection.is_some() { Packet::Open } else { Packet::Close };
                self.put(stage, index, Way::ToMember, answer);
            }
            (Packet::Bytes(bytes), Some(id)) => {
                pipe.is_awaited = true;
                stage.cluster.handle_bytes(now, id, &bytes);
            }
            (Packet::Close, Some(id)) => {
                pipe.connection = None;
                stage.cluster.disconnect(id);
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
            if let Some(frame) = stage.cluster.poll_transmit(id) {
                pipe.is_awaited = false;
                pipe.exchange.answer(stage, &frame);
                self.put(stage, index, Way::ToMember, Packet::Bytes(frame));
            }
            if stage.cluster.closed(id).is_some() {
                self.arrive(stage, index, Packet::Close);
                self.put(stage, index, Way::ToMember, Packet::Close);
            }
        }
        self.pipes.retain(|pipe| pipe.link.is_some() || pipe.due(Way::ToNode).is_some());
    }
}
