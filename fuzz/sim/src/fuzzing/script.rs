//! The steps of a script, and how they are read from the input.
//!
//! A step is a byte for its kind and a byte for its details, and some take more. Any bytes are a
//! script, and a change to one step mostly leaves the others as they were.

use std::time::Duration;

use arbitrary::Unstructured;
use kafka_wire::{ApiKey, ErrorCode};

use crate::{BadAnswer, Writes};

/// A `partition`, `node`, `member` or `connection` is counted among those that exist, and wraps
/// around.
#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    /// The records follow in the input.
    Produce {
        partition: u8,
        records: u8,
        shape: Shape,
    },
    Wait(Duration),
    /// Time passes, and the client gets no turn.
    Freeze(Duration),
    /// With `waits`, the next step comes only after the session of the former client has ended.
    Restart {
        waits: bool,
    },
    Command,
    /// With `waits`, the next step comes only after the group has had time to settle.
    Join {
        reads: bool,
        has_other_protocol: bool,
        waits: bool,
    },
    Leave {
        member: u8,
    },
    Crash {
        member: u8,
    },
    /// After so many more replies, the rest are held up.
    Delay {
        replies: u8,
        time: Duration,
    },
    Disconnect {
        connection: u8,
    },
    /// The next request of the API takes effect, and its connection closes in place of the reply.
    LoseReply(ApiKey),
    Refuse {
        api: ApiKey,
        code: ErrorCode,
        times: u8,
    },
    RefuseFetches {
        partition: u8,
        code: Option<ErrorCode>,
    },
    MoveLeader {
        partition: u8,
        node: u8,
    },
    MoveCoordinator {
        node: u8,
    },
    StopOrStart {
        node: u8,
    },
    SetWrites(Writes),
    ForgetFetchSessions,
    AddPartition,
    DeleteRecords {
        partition: u8,
        count: u8,
    },
    Lie(Lie),
}

/// What a batch is like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Plain,
    Compressed {
        codec: u8,
    },
    Compacted,
    /// One that stays open ends before the partition's next batch.
    Transaction {
        commits: bool,
        stays_open: bool,
    },
}

/// What a client cannot be expected to get right.
#[derive(Clone, Copy, Debug)]
pub(super) enum Lie {
    /// To the next reply of the API.
    Damage(ApiKey, Damage),
    Answer {
        api: ApiKey,
        answer: BadAnswer,
        times: u8,
    },
    /// The log loses records that it had served.
    Truncate {
        partition: u8,
        count: u8,
    },
    RecreateTopic,
    UnlistNode {
        node: u8,
    },
    RaiseEpochs {
        excess: u8,
    },
    Isolate {
        node: u8,
    },
}

/// A place is counted from the end of the length prefix, and wraps around.
#[derive(Clone, Copy, Debug)]
pub(super) enum Damage {
    Add {
        at: u16,
        amount: u8,
    },
    /// Four bytes, to make a number extreme or negative.
    Overwrite {
        at: u16,
        number: i32,
    },
    /// The frame ends here, and its prefix says so.
    Shorten {
        at: u16,
    },
    Prefix {
        amount: i8,
    },
    Repeat,
}

const WAIT_MILLIS: [u64; 8] = [10, 100, 250, 500, 1000, 1000, 2000, 5000];
const LONG_MILLIS: [u64; 4] = [300, 2000, 5000, 10_000];

/// The requests of a consumer.
const APIS: [ApiKey; 13] = [
    ApiKey::FETCH,
    ApiKey::OFFSET_COMMIT,
    ApiKey::OFFSET_FETCH,
    ApiKey::CONSUMER_GROUP_HEARTBEAT,
    ApiKey::HEARTBEAT,
    ApiKey::JOIN_GROUP,
    ApiKey::SYNC_GROUP,
    ApiKey::FIND_COORDINATOR,
    ApiKey::LIST_OFFSETS,
    ApiKey::OFFSET_FOR_LEADER_EPOCH,
    // These three have no refusals.
    ApiKey::METADATA,
    ApiKey::API_VERSIONS,
    ApiKey::LEAVE_GROUP,
];

impl Step {
    pub fn read(input: &mut Unstructured<'_>) -> Option<Self> {
        let (kind, detail) = (*input.bytes(1).ok()?.first()?, byte(input));
        let (low, high) = (detail & 15, detail >> 4);
        Some(match kind % 32 {
            0..=6 => {
                Self::Produce { partition: low & 3, records: 1 + (low >> 2), shape: shape(high) }
            }
            7..=11 => Self::Wait(Duration::from_millis(pick(&WAIT_MILLIS, detail))),
            12 => Self::Freeze(Duration::from_millis(pick(&LONG_MILLIS, detail))),
            13 => Self::Restart { waits: high < 10 },
            14..=18 => Self::Command,
            19 | 20 => Self::Join {
                reads: low & 1 == 1,
                has_other_protocol: high == 15,
                waits: low & 2 == 0,
            },
            21 if high < 10 => Self::Leave { member: low },
            21 => Self::Crash { member: low },
            22 => {
                Self::Delay { replies: low, time: Duration::from_millis(pick(&LONG_MILLIS, high)) }
            }
            23 if high < 8 => Self::Disconnect { connection: low },
            23 => Self::LoseReply(pick(&APIS, low)),
            24 | 25 => {
                let api = pick(&APIS[..10], low);
                Self::Refuse { api, code: pick(refusals(api), high), times: times(input) }
            }
            26 => Self::MoveLeader { partition: low, node: high },
            27 if high < 8 => Self::MoveCoordinator { node: low },
            27 => Self::StopOrStart { node: low },
            28 | 29 => Self::rare(high, low),
            30 => Self::Lie(Lie::Damage(pick(&APIS, low), Damage::read(high, input))),
            _ => Self::Lie(Lie::read(high, low, input)),
        })
    }

    fn rare(kind: u8, detail: u8) -> Self {
        let (partition, rest) = (detail & 3, detail >> 2);
        let failing = Writes::Failing(ErrorCode::COORDINATOR_NOT_AVAILABLE.code());
        let codes = [ErrorCode::KAFKA_STORAGE_ERROR, ErrorCode::NOT_LEADER_OR_FOLLOWER];
        match kind {
            0..=2 => Self::AddPartition,
            3..=7 => Self::DeleteRecords { partition, count: 1 << rest },
            8 | 9 => Self::ForgetFetchSessions,
            10..=12 => Self::SetWrites(pick(&[Writes::Durable, Writes::Held, failing], detail)),
            _ => Self::RefuseFetches { partition, code: codes.get(usize::from(rest)).copied() },
        }
    }
}

impl Lie {
    fn read(kind: u8, detail: u8, input: &mut Unstructured<'_>) -> Self {
        let mut answer = |answer: fn(u8) -> BadAnswer| {
            let answer = answer(byte(input));
            Self::Answer { api: pick(&APIS, detail), answer, times: times(input) }
        };
        match kind {
            0..=5 => answer(|code| BadAnswer::Error(ErrorCode::new(i16::from(code % 140) - 1))),
            6 | 7 => answer(|_| BadAnswer::LeftOut),
            8 => answer(|version| BadAnswer::ResetAbove((version % 18).into())),
            9 | 10 => Self::Truncate { partition: detail & 3, count: 1 << (detail >> 2) },
            11 | 12 => Self::RecreateTopic,
            13 => Self::UnlistNode { node: detail },
            14 => Self::RaiseEpochs { excess: detail },
            _ => Self::Isolate { node: detail },
        }
    }
}

impl Damage {
    fn read(kind: u8, input: &mut Unstructured<'_>) -> Self {
        let (at, value) = (u16::from_le_bytes([byte(input), byte(input)]), byte(input));
        match kind {
            0..=8 => Self::Add { at, amount: value.max(1) },
            9..=12 => Self::Overwrite { at, number: pick(&[-1, 0, i32::MAX, i32::MIN, -2], value) },
            13 => Self::Shorten { at },
            14 => Self::Prefix { amount: value.max(1).cast_signed() },
            _ => Self::Repeat,
        }
    }

    /// Takes a whole frame, which has at least a prefix and a correlation id.
    pub fn apply(self, frame: &mut Vec<u8>) {
        let len = frame.len() - 4;
        let place = |at: u16| 4 + usize::from(at) % len;
        match self {
            Self::Add { at, amount } => frame[place(at)] = frame[place(at)].wrapping_add(amount),
            Self::Overwrite { at, number } => {
                let places = frame[place(at)..].iter_mut();
                places.zip(number.to_be_bytes()).for_each(|(old, new)| *old = new);
            }
            Self::Shorten { at } => {
                frame.truncate(place(at));
                frame[..4].copy_from_slice(&(place(at) as i32 - 4).to_be_bytes());
            }
            Self::Prefix { amount } => {
                frame[..4].copy_from_slice(&(len as i32 + i32::from(amount)).to_be_bytes());
            }
            Self::Repeat => frame.extend_from_within(..),
        }
    }
}

fn shape(choice: u8) -> Shape {
    match choice {
        0..=8 => Shape::Plain,
        9 | 10 => Shape::Compressed { codec: choice - 9 },
        11 => Shape::Compacted,
        _ => Shape::Transaction { commits: choice & 1 == 0, stays_open: choice & 2 != 0 },
    }
}

/// The errors that Kafka gives to a request in passing, and that a client must get over.
fn refusals(api: ApiKey) -> &'static [ErrorCode] {
    const COORDINATOR: [ErrorCode; 6] = [
        ErrorCode::COORDINATOR_NOT_AVAILABLE,
        ErrorCode::COORDINATOR_LOAD_IN_PROGRESS,
        ErrorCode::NOT_COORDINATOR,
        ErrorCode::UNKNOWN_MEMBER_ID,
        ErrorCode::REBALANCE_IN_PROGRESS,
        ErrorCode::ILLEGAL_GENERATION,
    ];
    match api {
        ApiKey::FETCH => {
            &[ErrorCode::FETCH_SESSION_ID_NOT_FOUND, ErrorCode::INVALID_FETCH_SESSION_EPOCH]
        }
        ApiKey::LIST_OFFSETS | ApiKey::OFFSET_FOR_LEADER_EPOCH => &[
            ErrorCode::NOT_LEADER_OR_FOLLOWER,
            ErrorCode::FENCED_LEADER_EPOCH,
            ErrorCode::UNKNOWN_LEADER_EPOCH,
        ],
        ApiKey::CONSUMER_GROUP_HEARTBEAT => &[
            ErrorCode::COORDINATOR_LOAD_IN_PROGRESS,
            ErrorCode::NOT_COORDINATOR,
            ErrorCode::UNKNOWN_MEMBER_ID,
            ErrorCode::FENCED_MEMBER_EPOCH,
        ],
        ApiKey::FIND_COORDINATOR => &COORDINATOR[..1],
        ApiKey::OFFSET_FETCH => &COORDINATOR[..3],
        ApiKey::JOIN_GROUP | ApiKey::OFFSET_COMMIT => &COORDINATOR[..4],
        _ => &COORDINATOR,
    }
}

fn times(input: &mut Unstructured<'_>) -> u8 {
    pick(&[1, 1, 2, 12], byte(input))
}

/// The next byte, or 0 once the input has ended.
pub(super) fn byte(input: &mut Unstructured<'_>) -> u8 {
    input.arbitrary().unwrap_or(0)
}

fn pick<T: Copy>(choices: &[T], choice: u8) -> T {
    choices[usize::from(choice) % choices.len()]
}
