//! What an input means. Each byte makes one choice, and 0 makes the plainest.

use std::time::Duration;

use arbitrary::Unstructured;
use kafka_consumer::member::CloseMode;
use kafka_consumer::tracker::Scope;
use kafka_sim::{BadAnswer, Writes};
use kafka_wire::{ApiKey, ErrorCode};

use crate::records::{NewBatch, Part};
use crate::settings::{RunnerSettings, Settings, Setup};

const MOST_STEPS: usize = 40;

pub struct Choices<'a>(Unstructured<'a>);

impl<'a> Choices<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(Unstructured::new(bytes))
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.0.choose_index(count).expect("there is something to choose")
    }

    pub fn one_in(&mut self, count: u8) -> bool {
        kafka_fuzz::one_in(&mut self.0, count)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        kafka_fuzz::pick(&mut self.0, choices)
    }

    pub fn millis(&mut self, choices: &[u64]) -> Duration {
        Duration::from_millis(self.pick(choices))
    }

    pub fn part(&mut self) -> Part {
        self.pick(&Part::ALL)
    }

    /// From one to `most` items.
    pub fn list<T>(&mut self, most: usize, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..=self.below(most)).map(|_| item(self)).collect()
    }
}

#[derive(Debug)]
pub struct Story {
    pub setup: Setup,
    /// Each with the time that passes after it.
    pub steps: Vec<(Step, Duration)>,
}

#[derive(Debug)]
pub enum Step {
    Start(Box<(Settings, Application)>),
    Produce(NewBatch),
    /// The number of a member counts back from the newest.
    Command(usize, Command),
    Freeze(usize, Duration),
    Kill(usize),
    Fault(Fault),
    Mend,
}

#[derive(Debug)]
pub enum Application {
    Reader(Vec<Call>),
    Runner(RunnerSettings),
}

/// What only the owner of a consumer can do.
#[derive(Debug, Clone, Copy)]
pub enum Call {
    /// So many times. On tokio each call is cancelled after `patience`.
    Read {
        way: Way,
        times: usize,
        patience: Option<Duration>,
        fate: Fate,
    },
    /// Its reader takes up to `most` records, each for `work`, and is then dropped.
    Split {
        part: Part,
        most: usize,
        work: Duration,
        fate: Fate,
    },
    Work(Duration),
    Commit {
        patience: Option<Duration>,
    },
    StartCommit,
    Command(Command),
    /// It may first take one more record, which is then in hand.
    End {
        end: End,
        reads_first: bool,
    },
}

#[derive(Debug, Clone, Copy)]
pub enum Way {
    Poll(Duration),
    Borrowed,
    Owned,
    Stream,
    Batch { records: u32, bytes: usize, time: Duration, takes_events: bool },
}

/// What the application does with a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Process,
    /// The same, but a borrowed record or a batch is made into owned records first.
    Own,
    /// A later command may process it.
    Keep,
    GiveBack(Duration),
}

#[derive(Debug, Clone, Copy)]
pub enum End {
    Close,
    CloseWithin(Duration),
    Drain(Duration),
    Drop,
}

/// What any thread can do with a handle.
#[derive(Debug, Clone, Copy)]
pub enum Command {
    AckAll,
    /// These three name a record by its place among those that are kept.
    Ack(usize),
    AckThrough(usize),
    GiveBack(usize, Duration),
    Pause(Scope<'static>),
    Resume(Scope<'static>),
    Seek(Part, Place),
    Commit {
        patience: Option<Duration>,
    },
    CommitOffset(Part),
    StartCommit,
    SetCommitMetadata(Part),
    Rejoin,
    /// It subscribes or assigns, and unsubscribes or unassigns.
    Join,
    Leave(Part),
    /// Calls that must be refused.
    Misuse,
    Inspect,
    Close {
        mode: CloseMode,
        timeout: Duration,
        drains: bool,
    },
    StopRunner,
}

#[derive(Debug, Clone, Copy)]
pub enum Place {
    Start,
    /// By age, before the first record.
    LongAgo,
    /// So many eighths into the log, by offset or by time.
    Offset(i64),
    Time(i64),
}

#[derive(Debug, Clone, Copy)]
pub enum Fault {
    StopNode(i32),
    MoveLeader(Part, i32),
    MoveCoordinator(i32),
    UnlistNode(i32),
    ForgetFetchSessions,
    /// Retention takes so many eighths of the log.
    DeleteRecords(Part, i64),
    RefuseFetches(Part),
    Writes(Writes),
    BadAnswer(ApiKey, BadAnswer),
}

impl Story {
    pub fn new(it: &mut Choices<'_>) -> Self {
        let setup = Setup::new(it);
        // Few stories would by chance have nothing that excuses a repeated record.
        let is_gentle = it.one_in(8);
        let mut steps = vec![(Step::Produce(NewBatch::new(it)), Duration::ZERO)];
        steps.push((Step::start(it, is_gentle), it.millis(&[1000, 0])));
        while !it.0.is_empty() && steps.len() < MOST_STEPS {
            let step = if is_gentle { Step::gentle(it) } else { Step::new(it) };
            steps.push((step, it.millis(&[0, 0, 1, 20, 100, 300, 700, 2500])));
        }
        // Some reports come only after half a minute of trouble.
        if setup.lingers {
            steps.last_mut().expect("there are two").1 = Duration::from_secs(35);
        }
        Self { setup, steps }
    }
}

impl Step {
    fn new(it: &mut Choices<'_>) -> Self {
        match it.below(32) {
            0..10 => Self::Produce(NewBatch::new(it)),
            10..19 => Self::Command(it.below(3), Command::new(it)),
            19..22 => Self::start(it, false),
            22..27 => Self::Fault(Fault::new(it)),
            27..30 => Self::Mend,
            30 => Self::Freeze(it.below(3), it.millis(&[200, 2000, 7000])),
            _ => Self::Kill(it.below(3)),
        }
    }

    fn gentle(it: &mut Choices<'_>) -> Self {
        let commands =
            [Command::Rejoin, Command::StopRunner, Command::Leave(Part(0)), Command::Join];
        match it.below(4) {
            0 | 1 => Self::Produce(NewBatch::new(it)),
            2 => Self::Command(it.below(3), it.pick(&commands)),
            _ => Self::start(it, true),
        }
    }

    fn start(it: &mut Choices<'_>, is_gentle: bool) -> Self {
        if is_gentle {
            let plain = Settings::new(&mut Choices::new(&[]));
            return Self::Start(Box::new((plain, Application::Runner(RunnerSettings::gentle(it)))));
        }
        let application = match it.one_in(3) {
            false => Application::Reader(it.list(8, Call::new)),
            true => Application::Runner(RunnerSettings::new(it)),
        };
        Self::Start(Box::new((Settings::new(it), application)))
    }
}

impl Call {
    fn new(it: &mut Choices<'_>) -> Self {
        match it.below(32) {
            0..16 => Self::Read {
                way: Way::new(it),
                times: it.pick(&[1, 2, 5, 20]),
                patience: patience(it),
                fate: Fate::new(it),
            },
            16..19 => Self::Split {
                part: it.part(),
                most: it.pick(&[usize::MAX, usize::MAX, 3, 0]),
                work: it.millis(&[0, 0, 3, 400]),
                fate: Fate::new(it),
            },
            19..22 => Self::Work(it.millis(&[1, 30, 600, 5000])),
            22 | 23 => Self::Commit { patience: patience(it) },
            24 => Self::StartCommit,
            25..30 => Self::Command(Command::new(it)),
            _ => {
                let timeout = it.millis(&[8000, 300, 0]);
                let ends = [End::Close, End::CloseWithin(timeout), End::Drain(timeout), End::Drop];
                Self::End { end: it.pick(&ends), reads_first: it.one_in(2) }
            }
        }
    }
}

impl Way {
    fn new(it: &mut Choices<'_>) -> Self {
        match it.below(8) {
            0..3 => Self::Poll(it.millis(&[200, 0, 1000])),
            3 => Self::Borrowed,
            4 => Self::Owned,
            5 => Self::Stream,
            _ => Self::Batch {
                records: it.pick(&[10, 0, 3, 500]),
                bytes: it.pick(&[usize::MAX, 300, 1]),
                time: it.millis(&[200, 0, 700]),
                takes_events: it.one_in(2),
            },
        }
    }
}

impl Fate {
    fn new(it: &mut Choices<'_>) -> Self {
        let again = Self::GiveBack(it.millis(&[0, 50, 1500]));
        it.pick(&[Self::Process, Self::Process, Self::Own, Self::Keep, Self::Keep, again])
    }
}

impl Command {
    fn new(it: &mut Choices<'_>) -> Self {
        let part = it.part();
        let scopes =
            [Scope::All, Scope::Topic(part.topic()), Scope::Partition(part.topic(), part.index())];
        match it.below(32) {
            0..4 => Self::Inspect,
            4..7 => Self::AckAll,
            7 | 8 => Self::Ack(it.below(16)),
            9 | 10 => Self::AckThrough(it.below(16)),
            11 | 12 => Self::GiveBack(it.below(16), it.millis(&[0, 50, 1500])),
            13 | 14 => Self::Pause(it.pick(&scopes)),
            15 | 16 => Self::Resume(it.pick(&scopes)),
            17..20 => {
                let eighths = it.below(9) as i64;
                let (offset, time) = (Place::Offset(eighths), Place::Time(eighths));
                Self::Seek(part, it.pick(&[offset, offset, time, Place::Start, Place::LongAgo]))
            }
            20 | 21 => Self::Commit { patience: patience(it) },
            22 => Self::CommitOffset(part),
            23 => Self::StartCommit,
            24 => Self::SetCommitMetadata(part),
            25 => Self::Rejoin,
            26 | 27 => Self::Join,
            28 => Self::Leave(part),
            29 => Self::Misuse,
            30 => Self::StopRunner,
            _ => Self::Close {
                mode: it.pick(&[CloseMode::Default, CloseMode::Leave, CloseMode::Stay]),
                timeout: it.millis(&[8000, 300, 0]),
                drains: it.one_in(2),
            },
        }
    }
}

impl Fault {
    pub const APIS: [ApiKey; 11] = [
        ApiKey::OFFSET_COMMIT,
        ApiKey::FETCH,
        ApiKey::OFFSET_FETCH,
        ApiKey::LIST_OFFSETS,
        ApiKey::OFFSET_FOR_LEADER_EPOCH,
        ApiKey::METADATA,
        ApiKey::FIND_COORDINATOR,
        ApiKey::JOIN_GROUP,
        ApiKey::SYNC_GROUP,
        ApiKey::HEARTBEAT,
        ApiKey::CONSUMER_GROUP_HEARTBEAT,
    ];
    /// These may make a consumer stop.
    pub const LASTING_ERRORS: [BadAnswer; 2] = [
        BadAnswer::Error(ErrorCode::UNKNOWN_SERVER_ERROR),
        BadAnswer::Error(ErrorCode::GROUP_AUTHORIZATION_FAILED),
    ];

    fn new(it: &mut Choices<'_>) -> Self {
        let (part, node) = (it.part(), it.below(Setup::NODES.into()) as i32);
        let unavailable = ErrorCode::COORDINATOR_NOT_AVAILABLE;
        match it.below(16) {
            0 | 1 => Self::MoveLeader(part, node),
            2 => Self::MoveCoordinator(node),
            3..6 => Self::StopNode(node),
            6 => Self::UnlistNode(node),
            7 => Self::ForgetFetchSessions,
            8..11 => Self::DeleteRecords(part, it.below(9) as i64),
            11 => Self::RefuseFetches(part),
            12 => Self::Writes(it.pick(&[Writes::Held, Writes::Failing(unavailable.code())])),
            _ => {
                let ([unknown, denied], passing) =
                    (Self::LASTING_ERRORS, BadAnswer::Error(unavailable));
                let answers = [passing, BadAnswer::LeftOut, unknown, denied];
                Self::BadAnswer(it.pick(&Self::APIS), it.pick(&answers))
            }
        }
    }
}

fn patience(it: &mut Choices<'_>) -> Option<Duration> {
    it.pick(&[None, None, Some(0), Some(150)]).map(Duration::from_millis)
}
