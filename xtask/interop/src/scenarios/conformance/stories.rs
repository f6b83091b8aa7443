//! What is sent: scripts for what clients rely on, and seeded sequences for the rest.

use fastrand::Rng;
use kafka_sim::raw_transactions::Versions;

use self::Step::*;
use self::Who::*;

pub struct Story {
    pub title: String,
    pub versions: Versions,
    pub steps: Vec<Step>,
}

/// Who a request says that it is from.
#[derive(Clone, Copy, Debug)]
pub enum Who {
    /// The producer that was last given an identity.
    Latest,
    /// The one so many before it.
    Former(usize),
    /// The latest, with an epoch that it was not given yet.
    Ahead,
    /// A producer id that nobody has.
    Stranger,
    /// A producer that has just started.
    Nobody,
    /// The latest producer id with no epoch.
    NoEpoch,
}

/// Who commits offsets, as the group sees it.
#[derive(Clone, Copy, Debug)]
pub enum Member {
    Anonymous,
    Unknown,
    /// The group's member, with this added to its generation or epoch.
    Joined(i32),
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Init(Who),
    InitWithTimeout(i32),
    /// Repeats InitProducerId until it gives this epoch.
    InitUntil(i16),
    Add(Who, &'static [i32]),
    AddOffsets(Who),
    /// To a partition, with this added to the sequence that is due.
    Produce(Who, i32, i32),
    /// A batch from the latest producer that is not transactional.
    ProducePlain,
    ProduceWithoutId,
    ProduceWithoutSequence,
    /// An offset for a partition.
    Offset(Who, Member, i32),
    Commit(Who),
    Abort(Who),
    /// Starts a producer with a short timeout, writes a record, and waits for the abort.
    TimeOut,
    JoinClassic,
    JoinConsumer,
    Use(Versions),
    /// Each request with an empty transactional id.
    EmptyId,
}

const OPEN: &[Step] = &[Add(Latest, &[0]), Produce(Latest, 0, 0)];
const ANONYMOUS: Step = Offset(Latest, Member::Anonymous, 0);
const MEMBERS: &[Step] = &[
    AddOffsets(Latest),
    Offset(Latest, Member::Unknown, 0),
    Offset(Latest, Member::Joined(1), 0),
    Offset(Latest, Member::Joined(-1), 0),
    Offset(Latest, Member::Joined(0), 0),
    ANONYMOUS,
    Commit(Latest),
];
const START: &[Step] = &[Init(Nobody)];

#[rustfmt::skip]
const SCRIPTS: &[(&str, &[&[Step]])] = &[
    ("commit, abort and repeat", &[START, OPEN, &[Add(Latest, &[1]), Produce(Latest, 1, 0), Commit(Latest), Commit(Former(1)), Abort(Former(1)), Commit(Latest)], OPEN, &[Abort(Latest), Abort(Former(1)), Commit(Former(1)), Abort(Latest)]]),
    ("nothing is open", &[START, &[Commit(Latest), Abort(Latest), Abort(Former(1)), Abort(Latest)]]),
    ("no id is known", &[&[Add(Stranger, &[0]), AddOffsets(Stranger), Produce(Stranger, 0, 0), Offset(Stranger, Member::Anonymous, 0), Commit(Stranger), Init(Stranger)]]),
    ("nothing was added", &[START, &[Produce(Latest, 0, 0), ANONYMOUS, Add(Latest, &[1]), Produce(Latest, 0, 0), ANONYMOUS, Commit(Latest)]]),
    ("a late end", &[START, OPEN, &[Commit(Latest)], OPEN, &[Commit(Former(1)), Produce(Latest, 0, 0), Abort(Latest)]]),
    ("a late write", &[START, OPEN, &[Abort(Latest), Produce(Former(1), 0, 0), Produce(Former(1), 1, 0)], OPEN, &[Produce(Former(1), 0, 0), Commit(Latest)]]),
    ("a takeover", &[START, OPEN, &[Init(Nobody), Init(Nobody), Produce(Former(1), 0, 0), Produce(Former(1), 1, 0), Add(Former(1), &[0]), AddOffsets(Former(1)), Offset(Former(1), Member::Anonymous, 0), Commit(Former(1)), Abort(Former(1)), Init(Former(1))], OPEN, &[Init(Former(1)), Commit(Latest), Abort(Latest)]]),
    ("a takeover is cut short", &[START, OPEN, &[Init(Nobody), Commit(Latest), Abort(Latest), Init(Latest)]]),
    ("a new epoch", &[START, &[Init(Latest), Init(Former(1)), Init(Ahead), Init(Stranger), Init(NoEpoch)], OPEN, &[Init(Stranger), Init(Latest), Init(Latest)], OPEN, &[Commit(Latest), Init(Former(1)), Init(Latest)]]),
    ("a timeout and an abort", &[&[TimeOut, Produce(Latest, 0, 0), Produce(Latest, 1, 0), Add(Latest, &[0]), Commit(Latest), Abort(Latest)]]),
    ("a timeout and a new epoch", &[&[TimeOut, Init(Latest)], OPEN, &[Commit(Latest)]]),
    ("sequences", &[START, &[Add(Latest, &[0, 1]), Produce(Latest, 0, 3), Produce(Latest, 1, 0), Produce(Latest, 1, -1), Produce(Latest, 1, 1), Commit(Latest), Add(Latest, &[1]), Produce(Latest, 1, 1), Produce(Latest, 1, 0)]]),
    ("offsets", &[START, &[AddOffsets(Latest), ANONYMOUS, Commit(Latest), AddOffsets(Latest), ANONYMOUS, Abort(Latest), Offset(Latest, Member::Anonymous, 9), AddOffsets(Latest), ANONYMOUS, Init(Nobody)]]),
    ("no group", &[START, MEMBERS]),
    ("a classic group", &[START, &[JoinClassic], MEMBERS]),
    ("a consumer group", &[START, &[JoinConsumer], MEMBERS]),
    ("bad requests", &[&[EmptyId, InitWithTimeout(0), InitWithTimeout(900_001), InitWithTimeout(900_000), Add(Latest, &[0, 9]), Add(Latest, &[9, 0]), Produce(Latest, 9, 0)], OPEN, &[ProducePlain, ProduceWithoutId, ProduceWithoutSequence]]),
];

/// The scripts in each of these versions, and so many seeded sequences.
pub fn ordinary(all: &[Versions], seeds: u64) -> Vec<Story> {
    let scripted = SCRIPTS
        .iter()
        .flat_map(|(title, parts)| all.iter().map(move |&it| script(title, it, parts)));
    scripted.chain((0..seeds).map(|seed| random(all, seed))).collect()
}

/// The scripts in which the coordinator aborts a transaction, which is all that `transaction.version`
/// changes. For the rest the embedded broker plays Kafka 4.4, which mends some faults of 3.9.
pub fn of_the_older_coordinator() -> Vec<Story> {
    let mut stories = ordinary(&[Versions::Oldest, Versions::Old], 0);
    stories.retain(|it| {
        ["takeover", "timeout", "new epoch"].iter().any(|word| it.title.contains(word))
    });
    stories
}

/// Each takes 32,766 requests to get there.
pub fn at_the_last_epoch() -> Vec<Story> {
    let last: &[Step] = &[InitUntil(i16::MAX - 1)];
    let after: &[Step] = &[Commit(Former(1)), Abort(Former(1)), Init(Former(1))];
    let fenced: &[Step] = &[Init(Nobody), Abort(Latest), Init(Latest), Init(Nobody)];
    vec![
        script("a commit", Versions::New, &[last, OPEN, &[Commit(Latest)], after, OPEN]),
        script("a new id", Versions::Old, &[last, OPEN, &[Commit(Latest), Init(Latest)], after]),
        script("a takeover", Versions::New, &[last, OPEN, fenced, OPEN]),
    ]
}

fn script(title: &str, versions: Versions, parts: &[&[Step]]) -> Story {
    Story { title: format!("{title} ({versions:?})"), versions, steps: parts.concat() }
}

fn random(all: &[Versions], seed: u64) -> Story {
    let mut rng = Rng::with_seed(seed);
    let mut steps = vec![Init(Nobody)];
    for _ in 0..30 {
        let who = match rng.u8(..20) {
            0..=2 => Former(1),
            3 => Former(2),
            4 => Ahead,
            5 => Stranger,
            _ => Latest,
        };
        let partition = rng.i32(0..2);
        let skip = [0, 0, 0, 0, -1, 1][rng.usize(..6)];
        match rng.u8(..20) {
            0..=3 => steps.extend([
                Add(who, [&[0], &[1]][partition as usize]),
                Produce(who, partition, skip),
            ]),
            4..=7 => steps.push(Produce(who, partition, skip)),
            8..=9 => steps.extend([AddOffsets(who), Offset(who, Member::Anonymous, 0)]),
            10 => steps.push(Offset(who, Member::Anonymous, 0)),
            11..=13 => steps.push(Commit(who)),
            14..=15 => steps.push(Abort(who)),
            16..=17 => steps.push(Init(who)),
            18 => steps.push(Init(Nobody)),
            _ => steps.push(Use(all[rng.usize(..all.len())])),
        }
    }
    Story { title: format!("seed {seed}"), versions: all[seed as usize % all.len()], steps }
}
