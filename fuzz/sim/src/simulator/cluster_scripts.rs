//! Clusters and networks that mislead, each as a fixed list of steps.
//!
//! A seed's fault ends within seconds, and a consumer that merely outlasts it passes. Here
//! the consumer must get on while the fault lasts.

use std::time::Duration;

use kafka_consumer::member::CloseMode;
use kafka_wire::{ApiKey, ErrorCode};

use super::application::Seek;
use super::faults::GROUP_APIS;
use super::network::Direction;
use super::process::Command;
use super::producer::Batch;
use super::scripts::{A0, EAGER, KIP_848, ONLY_A, Script, millis, setup};
use super::setup::{Broker, Profile, Setup, Style, Subscription};
use super::step::Step;
use crate::BadAnswer;

/// Longer than a run may take to settle.
const FOREVER: Duration = Duration::from_hours(1);
const LONG: Duration = Duration::from_secs(20);
const FIVE_RECORDS: Step = Step::Produce(A0, Batch::Plain(5));
const START: Step = Step::Start(0, EAGER);
const CLOSE: Command = Command::Close { mode: CloseMode::Default, waits: true };
const SERVER_ERROR: BadAnswer = BadAnswer::Error(ErrorCode::UNKNOWN_SERVER_ERROR);

const fn by_pattern(profile: Profile) -> Profile {
    Profile { subscription: Subscription::ALL_BY_PATTERN, may_create_topics: true, ..profile }
}

pub(super) const CLUSTER_SCRIPTS: &[Script] = &[
    Script {
        name: "another cluster at our addresses is reported and not used",
        setup: setup(Style::Range),
        steps: &[
            (0, FIVE_RECORDS),
            (0, START),
            (2000, Step::OtherCluster(0, 0, LONG)),
            (2000, Step::OtherCluster(0, 1, LONG)),
            (2000, Step::OtherCluster(0, 2, LONG)),
            (3000, FIVE_RECORDS),
        ],
        reaches: &["it belongs to another cluster", "m0 sends a commit of a-0 at 10"],
    },
    Script {
        name: "a name's second address is tried",
        setup: setup(Style::Range),
        steps: &[(0, Step::BadFirstAddress(0, FOREVER)), (0, FIVE_RECORDS), (0, START)],
        reaches: &["m0 hears: broker node-0:9092", "m0 sends a commit of a-0 at 5"],
    },
    Script {
        name: "the time to connect grows",
        setup: setup(Style::ByHand),
        steps: &[(0, Step::SlowConnects(0, FOREVER)), (0, FIVE_RECORDS), (0, START)],
        reaches: &["connecting timed out", "m0 sends a commit of a-0 at 5"],
    },
    Script {
        name: "a reply that takes longer than request.timeout.ms to arrive is read",
        setup: setup(Style::Range),
        steps: &[
            (0, START),
            (2000, Step::SlowLink(0, 300, FOREVER)),
            (2000, Step::Produce(A0, Batch::Huge)),
        ],
        reaches: &["a-0 gains"],
    },
    Script {
        name: "a member reads on after its ACL was gone, and after error -1 to a join and a sync",
        setup: setup(Style::Range),
        steps: &[
            (0, Step::BadAnswers(&[ApiKey::JOIN_GROUP], SERVER_ERROR, millis(50))),
            (0, START),
            (2000, Step::BadAnswers(&[ApiKey::SYNC_GROUP], SERVER_ERROR, millis(50))),
            (2000, Step::Command(0, Command::Rejoin)),
            (
                4000,
                Step::BadAnswers(
                    GROUP_APIS,
                    BadAnswer::Error(ErrorCode::GROUP_AUTHORIZATION_FAILED),
                    millis(6000),
                ),
            ),
            (10_000, FIVE_RECORDS),
        ],
        reaches: &[
            "JoinGroup",
            "m0 hears",
            "SyncGroup",
            "m0 hears",
            "m0 sends a commit of a-0 at 5",
        ],
    },
    Script {
        name: "a lower version of ApiVersions is tried after a reset",
        setup: setup(Style::Range),
        steps: &[
            (0, Step::BadAnswers(&[ApiKey::API_VERSIONS], BadAnswer::ResetAbove(3), LONG)),
            (0, FIVE_RECORDS),
            (0, START),
        ],
        reaches: &["m0 hears: broker", "m0 sends a commit of a-0 at 5", "GoodAnswers"],
    },
    Script {
        name: "a topic that a pattern matched stays deleted, and the other is read on",
        setup: setup(Style::Mixed),
        steps: &[
            (0, Step::Start(0, by_pattern(EAGER))),
            (500, Step::Start(1, by_pattern(KIP_848))),
            (4000, Step::RecreateTopic("b", 1, LONG)),
            (14_000, FIVE_RECORDS),
        ],
        reaches: &["RecreateTopic", "sends a commit of a-0 at 5", "CreateTopic"],
    },
    Script {
        name: "a pattern finds a new topic though every commit asks for metadata",
        setup: Setup { broker: Broker::CommitsByName, partitions: [1, 0], ..setup(Style::Range) },
        steps: &[
            (0, Step::Start(0, by_pattern(EAGER))),
            (200, FIVE_RECORDS),
            (1700, FIVE_RECORDS),
            (2000, Step::CreateTopic("b", 1)),
            (3200, FIVE_RECORDS),
            (4700, FIVE_RECORDS),
            (6200, FIVE_RECORDS),
            (7700, FIVE_RECORDS),
            (9200, FIVE_RECORDS),
            (10_700, FIVE_RECORDS),
        ],
        reaches: &["m0 is assigned [a-0, b-0]", "m0 sends a commit of a-0 at 40"],
    },
    Script {
        name: "a leader that is cut off from the controller moves no commit back",
        setup: setup(Style::Range),
        steps: CUT_OFF_LEADER,
        reaches: &["m1 resumes a-0 at 10", "m1 sends a commit of a-0 at 15", "RejoinNode"],
    },
    Script {
        name: "nor does it move back a commit that has no epoch",
        setup: setup(Style::Range),
        steps: &[
            (0, Step::MoveCoordinator(2)),
            (0, Step::MoveLeader(A0, 0)),
            (0, FIVE_RECORDS),
            (0, Step::IsolateNode(0, LONG)),
            (0, Step::MoveLeader(A0, 1)),
            (0, FIVE_RECORDS),
            (0, Step::Start(0, Profile { subscription: ONLY_A, ..EAGER })),
            (2000, Step::Command(0, Command::Seek(A0, Seek::Offset(10)))),
            (3000, FIVE_RECORDS),
        ],
        reaches: &["m0 seeks a-0", "m0 sends a commit of a-0 at 15", "RejoinNode"],
    },
    Script {
        name: "the true leader is found before the next periodic refresh",
        setup: setup(Style::Range),
        steps: &[
            (0, Step::MoveCoordinator(2)),
            (0, Step::MoveLeader(A0, 0)),
            (0, FIVE_RECORDS),
            (0, Step::IsolateNode(0, millis(5500))),
            (0, Step::MoveLeader(A0, 1)),
            (0, FIVE_RECORDS),
            (0, Step::Start(0, Profile { subscription: ONLY_A, ..EAGER })),
            (1000, Step::Command(0, Command::Seek(A0, Seek::Offset(10)))),
            (1000, FIVE_RECORDS),
        ],
        reaches: &["m0 seeks a-0", "m0 sends a commit of a-0 at 15", "RejoinNode"],
    },
    Script {
        name: "a leader that is cut off does not pass for one with no new records",
        setup: setup(Style::Range),
        steps: &[
            (0, Step::MoveCoordinator(2)),
            (0, Step::MoveLeader(A0, 0)),
            (0, FIVE_RECORDS),
            (0, Step::Start(0, Profile { subscription: ONLY_A, ..EAGER })),
            (2000, Step::IsolateNode(0, LONG)),
            (2000, Step::MoveLeader(A0, 1)),
            (2000, FIVE_RECORDS),
        ],
        reaches: &["m0 sends a commit of a-0 at 10", "RejoinNode"],
    },
    Script {
        name: "a quiet partition does not wait after its leader has been elected again",
        setup: setup(Style::Range),
        steps: &[
            (0, Step::MoveLeader(A0, 1)),
            (0, FIVE_RECORDS),
            (0, START),
            (2000, Step::MoveLeader(A0, 1)),
            (20_000, FIVE_RECORDS),
        ],
        reaches: &["MoveLeader", "m0 sends a commit of a-0 at 10"],
    },
    Script {
        name: "an epoch that metadata takes back is dropped",
        setup: setup(Style::Range),
        steps: &[(0, Step::FalseEpochs(millis(2000))), (0, FIVE_RECORDS), (0, START)],
        reaches: &["TrueEpochs", "a-0: no broker knows leader epoch 50", "commit of a-0 at 5"],
    },
    Script {
        name: "a commit with an epoch that never was keeps its offset",
        setup: setup(Style::Range),
        steps: &[
            (0, FIVE_RECORDS),
            (0, FIVE_RECORDS),
            (0, Step::CommitFalseEpoch(A0, 4)),
            (0, START),
        ],
        reaches: &["m0 resumes a-0 at 4", "no broker knows leader epoch 50", "commit of a-0 at 10"],
    },
    Script {
        name: "a broker that leaves out offsets and commits is read from",
        setup: setup(Style::Range),
        steps: &[
            (
                0,
                Step::BadAnswers(
                    &[ApiKey::OFFSET_FETCH, ApiKey::OFFSET_COMMIT],
                    BadAnswer::LeftOut,
                    LONG,
                ),
            ),
            (0, FIVE_RECORDS),
            (0, START),
        ],
        reaches: &[
            "a-0: OffsetFetch leaves it out",
            "could not commit a-0 at 0: the coordinator's replies leave",
            "m0 sends a commit of a-0 at 5",
            "GoodAnswers",
        ],
    },
    Script {
        name: "each kind of wait says what it is for, from whom, and the last answer",
        setup: setup(Style::Range),
        steps: &[
            (0, Step::MoveCoordinator(2)),
            (0, Step::MoveLeader(A0, 1)),
            (0, FIVE_RECORDS),
            (0, Step::BadAnswers(&[ApiKey::METADATA], BadAnswer::LeftOut, millis(5000))),
            (0, Step::UnlistNode(1, millis(14_000))),
            (0, Step::Start(0, Profile { subscription: ONLY_A, ..EAGER })),
            (17_000, Step::BadAnswers(&[ApiKey::FETCH], BadAnswer::LeftOut, millis(8000))),
            (
                26_000,
                Step::BadAnswers(
                    &[ApiKey::OFFSET_COMMIT],
                    BadAnswer::Error(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS),
                    millis(8000),
                ),
            ),
            (26_000, FIVE_RECORDS),
            (36_000, FIVE_RECORDS),
        ],
        reaches: &[
            "m0 is assigned []",
            "an error: topic a: has waited 3 s for an answer to Metadata",
            "topic a: no longer waits",
            "an error: a-0: has waited 6 s for the address of broker 1",
            "a-0: no longer waits",
            "for an answer to Fetch from broker 1; the last reply left it out",
            "a-0: no longer waits",
            "for an answer to OffsetCommit from broker 2; the last reply was COORDINATOR_LOAD",
            "a commit no longer waits",
        ],
    },
];

/// Node 0 goes on leading with 5 records. The true leader has 10, and the group commits them.
const CUT_OFF_LEADER: &[(u64, Step)] = &[
    (0, Step::MoveCoordinator(2)),
    (0, Step::MoveLeader(A0, 0)),
    (0, FIVE_RECORDS),
    (0, Step::IsolateNode(0, millis(40_000))),
    (0, Step::MoveLeader(A0, 1)),
    (0, FIVE_RECORDS),
    // So that this member has its metadata from another node.
    (0, Step::Cut(0, Some(0), Direction::ToNode, millis(8000))),
    (0, Step::Start(0, Profile { subscription: ONLY_A, ..EAGER })),
    (7000, Step::Command(0, CLOSE)),
    (9000, Step::Start(1, Profile { subscription: ONLY_A, ..EAGER })),
    (10_000, FIVE_RECORDS),
];
