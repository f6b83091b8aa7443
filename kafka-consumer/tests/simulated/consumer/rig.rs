//! A cluster of three nodes with the topic `t`, and one consumer on it.

use std::time::Duration;

use kafka_consumer::tracker::Partitions;
use kafka_consumer::{Config, Event, Storage, member};
use kafka_sim::{Client, Cluster};
use kafka_wire::records::{BatchBuilder, NewRecord};

pub const TICK: Duration = Duration::from_millis(50);
/// With no group.
pub const ALONE: Config<'static> = Config::new("node-0:9092,node-1:9093");
pub const GROUP: member::Config<'static> = member::Config::new("g");

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub struct Rig<S: Storage> {
    pub now: Duration,
    pub cluster: Cluster,
    pub client: Client<S>,
    /// Every event but the reports of commits that went well, in words.
    pub events: Vec<String>,
    /// Those that a driver's `recv` would return as errors, each with its time in seconds.
    pub errors: Vec<(u64, String)>,
}

impl<S: Storage> Rig<S> {
    pub fn new(config: Config<'_>, partitions: i32) -> Self {
        let topics = [("t", partitions)];
        let shape = kafka_sim::Config::new().with_nodes(3).with_racks(&["r0", "r1", "r2"]);
        let cluster = Cluster::new(shape.with_topics(&topics), 1).unwrap();
        let client = Client::new(&config, 1).unwrap();
        Self { now: Duration::ZERO, cluster, client, events: Vec::new(), errors: Vec::new() }
    }

    /// With every partition assigned by hand, and led by node 0.
    pub fn assigned(config: Config<'_>, partitions: i32) -> Self {
        let mut rig = Self::new(config, partitions);
        for partition in 0..partitions {
            rig.cluster.move_leader(rig.now, "t", partition, 0).unwrap();
            rig.client.assign("t", partition).unwrap();
        }
        rig
    }

    pub fn subscribed(group: member::Config<'_>, partitions: i32) -> Self {
        let mut rig = Self::new(ALONE.with_group(group), partitions);
        rig.client.subscribe(rig.now, ["t"]).unwrap();
        rig
    }

    pub fn append(&mut self, partition: i32, count: usize) {
        self.cluster.append(self.now, "t", partition, vec!["a value"; count]).unwrap();
    }

    pub fn append_batch(&mut self, batch: &[u8]) {
        self.cluster.append_batch(self.now, "t", 0, batch).unwrap();
    }

    /// Time passes, and the network runs while the application does not.
    pub fn work(&mut self, time: Duration) {
        let end = self.now + time;
        while self.now < end {
            self.now += TICK;
            self.client.exchange(self.now, &mut self.cluster);
        }
    }

    /// The partitions and offsets of up to `count` records, as they come within 10 seconds.
    pub fn take(&mut self, count: usize) -> Vec<(i32, i64)> {
        let (mut taken, end) = (Vec::new(), self.now + secs(10));
        while taken.len() < count && self.now < end {
            if let Some(record) = self.client.poll_record(self.now) {
                taken.push((record.partition, record.offset));
            } else if let Some(event) = self.client.poll_event(self.now) {
                if matches!(event, Event::Problem(problem) if problem.needs_attention()) {
                    self.errors.extend(words(event).map(|words| (self.now.as_secs(), words)));
                }
                self.events.extend(words(event));
            } else {
                self.work(TICK);
            }
        }
        taken
    }

    /// The offsets of all that comes within 10 seconds.
    pub fn offsets(&mut self) -> Vec<i64> {
        self.take(usize::MAX).into_iter().map(|(_, offset)| offset).collect()
    }

    /// The application waits for records, and gets none, until the clock shows `seconds`.
    #[track_caller]
    pub fn idle_until(&mut self, seconds: u64) {
        while self.now < secs(seconds) {
            assert_eq!(self.take(1), []);
        }
    }

    /// The one event that has `words` in it.
    #[track_caller]
    pub fn heard(&self, words: &str) -> &str {
        let found: Vec<_> = self.events.iter().filter(|event| event.contains(words)).collect();
        assert_eq!(found.len(), 1, "{words:?} in {:#?}", self.events);
        found[0]
    }

    pub fn committed(&self, partition: i32) -> Option<i64> {
        self.cluster.committed("g", "t", partition)
    }
}

fn words(event: Event<'_>) -> Option<String> {
    let list = |of: Partitions<'_>| {
        Vec::from_iter(of.iter().map(|it| format!("{}-{}", it.topic(), it.partition()))).join(" ")
    };
    Some(match event {
        Event::Assigned { partitions, .. } => format!("assigned {}", list(partitions)),
        Event::Revoked { partitions, .. } => format!("revoked {}", list(partitions)),
        Event::Lost { partitions, .. } => format!("lost {}", list(partitions)),
        Event::Committed(report) => {
            format!("not committed: {}", report.results().find_map(|it| it.result.err())?)
        }
        Event::Problem(problem) => problem.to_string(),
        Event::Failed(error) => format!("failed: {error}"),
        other => format!("{other:?}"),
    })
}

/// A batch with a record at each of `deltas`, from a builder that `prepare` has set up.
pub fn batch(
    deltas: &[i64],
    prepare: impl FnOnce(BatchBuilder<'_>) -> BatchBuilder<'_>,
) -> Vec<u8> {
    let mut buffer = [0; 512];
    let mut builder = prepare(BatchBuilder::new(&mut buffer).unwrap());
    for &delta in deltas {
        builder.push(NewRecord::new(0).with_offset(delta).with_value(Some(b"a value"))).unwrap();
    }
    builder.finish().bytes().to_vec()
}
