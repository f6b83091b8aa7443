//! The fuzzer's moves. They draw on small pools of names, so that they often make sense together.

use std::time::Duration;

use arbitrary::Arbitrary;
use kafka_group::Table;
use kafka_group::assignor::{
    Assignment, CooperativeSticky, Range, RoundRobin, Sticky, SubscriptionWriter,
};
use kafka_group::member::{CloseMode, Config, JoinReply, Peer, Protocol};

pub const TOPICS: [&str; 6] = ["a", "bb", "c.c", "d", "e", "f"];
pub const MEMBERS: [&str; 4] = ["m", "n", "o", ""];
pub const RACKS: [&str; 3] = ["east", "west", "north"];
const CODES: [i16; 16] = [-1, 7, 14, 15, 16, 22, 25, 27, 27, 29, 30, 69, 82, 110, 111, 113];

/// The sizes of the default `Fixed`, so that `Heap` is full at the same moment.
const LIMITS: [(Table, usize); 7] = [
    (Table::Topics, 8),
    (Table::Partitions, 16),
    (Table::Members, 8),
    (Table::Text, 256),
    (Table::Blobs, 1024),
    (Table::Scratch, 768),
    (Table::Racks, 32),
];

pub fn pick<T: Copy>(pool: &[T], choice: u8) -> T {
    pool[usize::from(choice) % pool.len()]
}

/// Squared, so that one byte spans every timeout.
pub fn time(choice: u8) -> Duration {
    Duration::from_millis(u64::from(choice).pow(2))
}

#[derive(Arbitrary, Debug)]
pub struct Setup {
    kind: u8,
    is_static: bool,
    has_rack: bool,
    session: u8,
    max_poll: u8,
    tight: Option<(Table, u8)>,
}

impl Setup {
    pub fn config(&self) -> Config<'static> {
        let base = Config::new("g").with_max_poll_interval(time(self.max_poll));
        let classic = base.with_session_timeout(time(self.session));
        let mut config = match self.kind % 7 {
            0 => classic,
            1 => classic.with_assignors(&[&Sticky, &RoundRobin, &Range]),
            2 | 3 => classic.with_assignors(&[&CooperativeSticky]),
            4 => classic.with_protocol_type("opaque"),
            5 if self.has_rack => classic.with_server_assignor("uniform"),
            _ => base
                .with_protocol(Protocol::Consumer)
                .with_broker_session_timeout(time(self.session)),
        };
        for (table, most) in LIMITS {
            let tight = self.tight.filter(|(tight, _)| *tight == table);
            config =
                config.with_limit(table, tight.map_or(most, |(_, limit)| most.min(limit.into())));
        }
        if self.is_static {
            config = config.with_instance_id("instance");
        }
        if self.has_rack { config.with_rack(RACKS[0]) } else { config }
    }
}

#[derive(Arbitrary, Debug)]
pub enum Step<'a> {
    /// Sends what is due, if anything, and answers the latest request as a coordinator might.
    Exchange(Answer),
    Send,
    Answer(Answer),
    Error {
        code: Code,
        stale: bool,
    },
    Failure {
        stale: bool,
    },
    RawJoin(JoinReply<'a>, Vec<Peer<'a>>),
    RawSync(&'a [u8]),
    RawAssignment {
        epoch: i32,
        interval: i32,
        partitions: Vec<([u8; 16], i32)>,
    },
    Topic {
        name: u8,
        id: u8,
        partitions: u8,
        racks: u8,
    },
    RawTopic(&'a str, [u8; 16], u32, Vec<(i32, &'a str)>),
    Metadata(u8),
    Coordinator(Option<bool>),
    LookupError(Code),
    CommitError {
        code: Code,
        stale: bool,
    },
    Oversize,
    MissingTopic(u8),
    /// Metadata lists only this set of topics.
    OnlyTopics(u8),
    Unsubscribe,
    Subscribe(u8),
    RawSubscribe(Vec<&'a str>),
    Regex(&'a str),
    Offer(u8),
    Assign(Vec<(u8, &'a [u8])>),
    Rejoin,
    Release,
    Progress,
    WantMore,
    Close(CloseMode, u8),
    Event,
    Drain,
    Wake,
    Sleep(u8),
    Jump(Duration),
}

#[derive(Arbitrary, Clone, Copy, Debug)]
pub struct Code(u8);

impl Code {
    pub fn get(self) -> i16 {
        if self.0 < 128 { pick(&CODES, self.0) } else { i16::from(self.0 - 127) }
    }
}

/// A successful reply, whatever the request was.
#[derive(Arbitrary, Debug)]
pub struct Answer {
    pub flags: u8,
    /// The topics of each other member, as a bit set.
    pub peers: [u8; 2],
    /// Four partitions of each of four topics, as a bit set.
    pub partitions: u16,
}

impl Answer {
    pub fn flag(&self, bit: u8) -> bool {
        self.flags >> bit & 1 == 1
    }

    /// Each partition's place in [`TOPICS`], and its number.
    pub fn partitions(&self) -> impl Iterator<Item = (u8, i32)> + Clone {
        let set = self.partitions;
        (0..16_u8).filter(move |bit| set >> bit & 1 == 1).map(|bit| (bit / 4, i32::from(bit % 4)))
    }

    fn named(&self) -> impl Iterator<Item = (&'static str, i32)> + Clone {
        self.partitions().map(|(topic, index)| (pick(&TOPICS, topic), index))
    }

    pub fn assignment(&self) -> Vec<u8> {
        written(|out| Assignment::write(3, self.named(), None, out).unwrap())
    }

    pub fn subscription(&self, set: u8) -> Vec<u8> {
        let rack = (set >= 128).then(|| pick(&RACKS, set));
        let writer = SubscriptionWriter::new().with_generation((set % 3).into()).with_rack(rack);
        written(|out| {
            writer.write(topics(set), self.named().filter(|_| set & 64 != 0), out).unwrap()
        })
    }
}

pub fn topics(set: u8) -> impl Iterator<Item = &'static str> + Clone {
    (0..).zip(TOPICS).filter(move |(bit, _)| set >> bit & 1 == 1).map(|(_, name)| name)
}

fn written(write: impl FnOnce(&mut [u8]) -> usize) -> Vec<u8> {
    let mut bytes = vec![0; 256];
    let len = write(&mut bytes);
    bytes.truncate(len);
    bytes
}
