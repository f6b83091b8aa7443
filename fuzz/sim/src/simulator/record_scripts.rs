//! Scripts in which acks are stored behind a slow record, and something then happens to them.

use std::time::Duration;

use super::application::Seek;
use super::habits::Habits;
use super::process::Command;
use super::producer::Batch;
use super::scripts::{A0, KIP_848, ONLY_A, Script, setup};
use super::setup::{Profile, Setup, Style};
use super::step::Step;

const STORES_ACKS: Profile = Profile {
    habits: Habits { stores_acks: true, ..Habits::WORKERS },
    subscription: ONLY_A,
    ..KIP_848
};

/// The acks come after the start has been committed, so their commit has the same offset.
const STORED: &str = "m0 sends a commit of a-0 at 0, 1..21 acked in epoch 0";
const INHERITED: &str = "m1 resumes a-0 at 0, with Some(0) committed, 1..21 acked in epoch 0";

/// One member crashes with the slow record in hand, and another takes over after 6 s or so.
macro_rules! after_crash {
    ($($step:expr),* $(,)?) => {
        &[
            (0, Step::Produce(A0, Batch::Slow)),
            (0, Step::Produce(A0, Batch::Plain(20))),
            (0, Step::Start(0, STORES_ACKS)),
            (2500, Step::Crash(0)),
            (2600, Step::Start(1, STORES_ACKS)),
            $($step),*
        ]
    };
}

pub(super) const RECORD_SCRIPTS: &[Script] = &[
    Script {
        name: "with stored acks, a crash repeats only the record that was out",
        setup: setup(Style::Uniform848),
        steps: after_crash![(3000, Step::Produce(A0, Batch::Plain(1)))],
        reaches: &[STORED, INHERITED, "m1 takes a-0@0", "skipped acked records of a-0, up to 21"],
    },
    Script {
        name: "stored acks do not hold for the records that follow a truncation",
        setup: setup(Style::Uniform848),
        steps: after_crash![
            (3000, Step::Truncate(A0, 1)),
            (3000, Step::Produce(A0, Batch::Plain(25))),
        ],
        reaches: &[STORED, INHERITED, "m1 sends a commit of a-0 at 0, 1..26 acked in epoch 1"],
    },
    Script {
        name: "stored acks do not hold in a topic that was made again",
        setup: setup(Style::Range),
        steps: &[
            (0, Step::Produce(A0, Batch::Slow)),
            (0, Step::Produce(A0, Batch::Plain(20))),
            (0, Step::Start(0, Profile { kip_848: false, ..STORES_ACKS })),
            (2500, Step::Crash(0)),
            (2600, Step::Start(1, Profile { kip_848: false, ..STORES_ACKS })),
            (9000, Step::RecreateTopic("a", 1, Duration::ZERO)),
            (9001, Step::Produce(A0, Batch::Plain(25))),
        ],
        reaches: &[STORED, INHERITED, "m1 hears: a-0: the topic was deleted and made again"],
    },
    Script {
        name: "a seek forgets stored acks",
        setup: setup(Style::Uniform848),
        steps: after_crash![
            (9000, Step::Command(1, Command::Seek(A0, Seek::Offset(0)))),
            (9500, Step::Produce(A0, Batch::Plain(1))),
        ],
        reaches: &[STORED, INHERITED, "m1 seeks a-0", "m1 takes a-0@0"],
    },
    Script {
        name: "a commit whose acks are too large goes without them",
        setup: Setup { max_metadata: 10, ..setup(Style::Uniform848) },
        steps: &[
            (0, Step::Produce(A0, Batch::Plain(2))),
            (0, Step::Produce(A0, Batch::Slow)),
            (0, Step::Produce(A0, Batch::Plain(20))),
            (0, Step::Start(0, STORES_ACKS)),
            (2500, Step::Crash(0)),
            (2600, Step::Start(1, STORES_ACKS)),
        ],
        reaches: &["m0 sends a commit of a-0 at 2, 3..23 acked", "m1 resumes a-0 at 2"],
    },
];
