//! Share groups. A test whose name starts with a number is a failure that other clients have had.

mod locks;
mod refusals;
mod sessions;
mod sharing;
mod verdicts;

use std::time::Duration;

use kafka_consumer::driver::{Event, OwnedRecord};
use kafka_consumer::share::{AckType, Cause, Outcome};
use kafka_consumer::{AcquireMode, Config, ProblemKind, member};
use kafka_sim::ShareRecordState;

use super::rig::*;

const MEMBER: member::Config<'_> = member::Config::new("g").with_protocol(member::Protocol::Share);
const SHARE: Config<'_> = Config::new("node-0:9092").with_group(MEMBER);
/// It acquires a whole batch, whatever it asks for.
const WHOLE: Config<'_> = SHARE.with_acquire_mode(AcquireMode::BatchOptimized);
/// The broker's default.
const LOCK: Duration = secs(30);

fn in_share_group(story: impl AsyncFn(Rig)) {
    in_share_group_on(kafka_sim::Config::new().with_topics(&[("t", 1)]), story);
}

fn in_share_group_on(cluster: kafka_sim::Config<'_>, story: impl AsyncFn(Rig)) {
    on_both_drivers_with(cluster, async |rig| {
        rig.set("share.auto.offset.reset", "earliest");
        rig.set("share.isolation.level", "read_committed");
        story(rig).await;
    });
}

impl Rig {
    fn set(&self, name: &str, value: &str) {
        self.with(|cluster, _| cluster.set_group_setting("g", name, value)).unwrap();
    }

    /// The offset before which every record is finished.
    fn start(&self, partition: i32) -> i64 {
        self.with(|cluster, _| cluster.share_partition("g", "t", partition).unwrap().start())
    }

    /// The offsets that some member has locked.
    fn locked(&self, partition: i32) -> Vec<i64> {
        self.with(|cluster, _| {
            let records = cluster
                .share_partition("g", "t", partition)
                .into_iter()
                .flat_map(|it| it.records());
            let locked = records.filter(|it| matches!(it.state, ShareRecordState::Acquired { .. }));
            locked.map(|it| it.offset).collect()
        })
    }
}

/// What a consumer has given and reported, offset by offset.
#[derive(Debug, Default)]
struct Told {
    records: Vec<OwnedRecord>,
    acks: Vec<(i64, AckType, Outcome)>,
    lost: Vec<(i64, Cause)>,
    problems: Vec<String>,
}

impl Consumer {
    /// Polls for so long, and acks nothing.
    async fn told(&mut self, rig: &Rig, time: Duration) -> Told {
        let (end, mut told) = (rig.now() + time, Told::default());
        while rig.now() < end {
            match self.poll(end - rig.now()).await {
                Some(Event::Record(_)) => told.records.extend(match self {
                    Self::Blocking(it) => it.take_record(),
                    Self::Tokio(it) => it.take_record(),
                }),
                Some(Event::Acknowledged {
                    first_offset, last_offset, ack_type, outcome, ..
                }) => {
                    told.acks
                        .extend((first_offset..=last_offset).map(|it| (it, ack_type, outcome)));
                }
                Some(Event::Problem(problem)) => match *problem.kind() {
                    ProblemKind::LockLost { first_offset, last_offset, cause, .. } => {
                        told.lost.extend((first_offset..=last_offset).map(|it| (it, cause)));
                    }
                    _ => told.problems.push(problem.to_string()),
                },
                _ => {}
            }
        }
        told
    }
}

fn deliveries<'a>(records: impl IntoIterator<Item = &'a OwnedRecord>) -> Vec<(i64, u32)> {
    records.into_iter().map(|it| (it.offset(), it.delivery_count())).collect()
}

fn each<T: Copy>(offsets: std::ops::Range<i64>, with: T) -> Vec<(i64, T)> {
    offsets.map(|offset| (offset, with)).collect()
}

fn accepted(offsets: std::ops::Range<i64>, outcome: Outcome) -> Vec<(i64, AckType, Outcome)> {
    offsets.map(|offset| (offset, AckType::Accept, outcome)).collect()
}
