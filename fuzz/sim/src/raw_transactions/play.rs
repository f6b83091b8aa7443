//! Plays requests and faults that bytes choose, and shows the model what came of each.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Debug, Write};
use std::time::Duration;

use kafka_wire::ErrorCode;

use super::model::{Cause, Check, Model, identity_of, require};
use super::{Identity, RawProducer, Versions};
use crate::{Cluster, Config, TransactionState, Writes};

const IDS: [&str; 2] = ["a", "b"];
const TOPIC: &str = "t";
const GROUP: &str = "g";
const NODES: u8 = 3;
const PARTITIONS: u8 = 3;
const MAX_STEPS: usize = 300;
const TIMEOUT_CHECK_INTERVAL: Duration = Duration::from_secs(10);
const SECOND: Duration = Duration::from_secs(1);

/// Plays the story of a seed. See [`run_bytes`].
pub fn run(seed: u64) -> Result<(), String> {
    let mut choices = [0; 600];
    fastrand::Rng::with_seed(seed).fill(&mut choices);
    run_bytes(&choices)
}

/// Plays the story that these bytes choose, and then lets the cluster recover. An error's first line
/// says what was violated, and the others list the steps.
pub fn run_bytes(choices: &[u8]) -> Result<(), String> {
    let mut story = Story::new(Choices(choices));
    story.play().map_err(|violation| format!("{violation}\n{}", story.timeline))
}

struct Choices<'a>(&'a [u8]);

impl Choices<'_> {
    fn below(&mut self, count: u8) -> u8 {
        self.0.split_off_first().map_or(0, |byte| byte % count)
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[usize::from(self.below(options.len() as u8))]
    }
}

struct Story<'a> {
    choices: Choices<'a>,
    cluster: Cluster,
    model: Model,
    /// The versions that most requests have.
    versions: Versions,
    /// Every identity that each id's producers were given, the latest last.
    given: BTreeMap<&'static str, Vec<Identity>>,
    /// When every coordinator that has moved will have loaded.
    loaded_at: Duration,
    /// The partitions to which each producer id has sent a batch under the old protocol.
    tried_as_old: BTreeSet<(i64, i32)>,
    next_offset: i64,
    timeline: String,
}

impl<'a> Story<'a> {
    fn new(mut choices: Choices<'a>) -> Self {
        let versions = choices.pick(&Versions::ALL);
        let config = Config::new()
            .with_nodes(NODES.into())
            .with_replication_factor(choices.pick(&[3, 2, 1]))
            .with_transaction_version(if versions.are_new() { 2 } else { choices.pick(&[0, 2]) })
            .with_marker_delay(Duration::from_millis(choices.pick(&[1, 0, 60])))
            .with_load_delay(Duration::from_millis(choices.pick(&[0, 50])))
            .with_properties(&[("transactional.id.expiration.ms", "100000")])
            .with_topics(&[(TOPIC, PARTITIONS as i32)]);
        Self {
            choices,
            cluster: Cluster::new(config, 0).expect("the settings are valid"),
            model: Model::default(),
            versions,
            given: BTreeMap::new(),
            loaded_at: Duration::ZERO,
            tried_as_old: BTreeSet::new(),
            next_offset: 0,
            timeline: String::new(),
        }
    }

    fn play(&mut self) -> Check {
        for id in IDS {
            self.init(self.producer(id, Identity::NONE))?;
        }
        for _ in 0..MAX_STEPS {
            if self.choices.0.is_empty() {
                break;
            }
            self.step()?;
        }
        self.recover()
    }

    fn step(&mut self) -> Check {
        let producer = self.any_producer();
        match self.choices.below(20) {
            0..=4 => self.produce(producer),
            5..=6 => self.commit_offset(producer),
            7..=9 => self.end(producer),
            10 => self.init(producer),
            11 => self.init(RawProducer { identity: Identity::NONE, ..producer }),
            12..=15 => {
                let millis = self.choices.pick(&[1, 1, 2, 60, 60, 500, 500, 4000, 16_000, 120_000]);
                self.wait(Duration::from_millis(millis))
            }
            16..=17 => self.read(),
            _ => self.fault(producer.transactional_id),
        }
    }

    fn producer(&self, transactional_id: &'static str, identity: Identity) -> RawProducer<'static> {
        let topic = (TOPIC, self.cluster.topic_id(TOPIC).expect("it is never deleted"));
        RawProducer { transactional_id, topic, group: GROUP, identity, versions: self.versions }
    }

    /// Mostly an id's latest producer, and otherwise a former one or one that never was.
    fn any_producer(&mut self) -> RawProducer<'static> {
        let choice = self.choices.below(64);
        let id = IDS[usize::from(choice % 2)];
        let given = self.given.get(id).map_or(&[][..], Vec::as_slice);
        let back = |steps| given.iter().rev().nth(steps).copied().unwrap_or(Identity::NONE);
        let (identity, versions) = match choice / 2 {
            0..=22 => (back(0), self.versions),
            23..=26 => (back(1), self.versions),
            27 => (back(self.choices.below(8).into()), self.versions),
            28 => (Identity { epoch: back(0).epoch.wrapping_add(1), ..back(0) }, self.versions),
            29 => (Identity { id: back(0).id + 100, ..back(0) }, self.versions),
            _ => (back(0), self.choices.pick(&Versions::ALL)),
        };
        RawProducer { versions, ..self.producer(id, identity) }
    }

    fn init(&mut self, producer: RawProducer<'static>) -> Check {
        let (id, claims) = (producer.transactional_id, producer.identity);
        let before = self.cluster.transaction(id).as_ref().map(identity_of);
        let timeout_ms = self.choices.pick(&[5000, 60_000]);
        let result = producer.init(&mut self.cluster, timeout_ms).map(|it| it.identity);
        self.note(producer, "InitProducerId", &result);
        if let Ok(identity) = result {
            require!(self.model.open_by(id).is_none(), "{id} started over an open transaction");
            if claims == Identity::NONE || Some(claims) == before {
                require!(Some(identity) > before, "{before:?} was not fenced by {identity:?}");
            } else {
                let is_repeat = before.is_none_or(|it| it == identity);
                require!(is_repeat, "the fenced {claims:?} took over from {before:?}");
            }
            self.given.entry(id).or_default().push(identity);
        }
        self.observe(id, Cause::Init)
    }

    fn produce(&mut self, producer: RawProducer<'static>) -> Check {
        let (id, by) = (producer.transactional_id, producer.identity);
        let partition = self.choices.below(PARTITIONS).into();
        let mistake = self.choices.below(12);
        if !producer.versions.are_new() && mistake != 11 {
            let result = producer.add(&mut self.cluster, &[partition]);
            self.note(producer, "AddPartitionsToTxn", &(partition, result));
            self.observe_addition(producer, result)?;
        }
        let skip = [(9, -1), (10, 1)].into_iter().find(|it| it.0 == mistake).map_or(0, |it| it.1);
        let expected = self.model.next_sequence(partition, by);
        let (sequence, end) = ((expected + skip).max(0), self.end_of(partition));
        let result = producer.produce(&mut self.cluster, partition, sequence, "");
        self.note(producer, "Produce", &(partition, sequence, result));
        self.observe_write(producer)?;
        self.tried_as_old.extend((!producer.versions.are_new()).then_some((by.id, partition)));
        let Ok(offset) = result else { return Ok(()) };
        // Under the old protocol, a partition that does not know a producer takes any sequence.
        let may_skip = expected == 0 && self.tried_as_old.contains(&(by.id, partition));
        require!(sequence <= expected || may_skip, "{by:?} skipped sequence {expected}");
        let summary = self.cluster.transaction(id);
        self.model.record((id, summary.as_ref()), (TOPIC, partition), (by, sequence), (offset, end))
    }

    fn commit_offset(&mut self, producer: RawProducer<'static>) -> Check {
        let (id, mistake) = (producer.transactional_id, self.choices.below(10));
        if !producer.versions.are_new() && mistake != 9 {
            let result = producer.add_offsets(&mut self.cluster);
            self.note(producer, "AddOffsetsToTxn", &result);
            self.observe_addition(producer, result)?;
        }
        let member = if mistake == 8 { ("stranger", 1) } else { ("", -1) };
        self.next_offset += 1;
        let result = producer.commit_offset(&mut self.cluster, member, 0, self.next_offset);
        self.note(producer, "TxnOffsetCommit", &(member, self.next_offset, result));
        self.observe_write(producer)?;
        if result.is_err() {
            return Ok(());
        }
        require!(member.1 < 0, "a commit was taken from someone who is no member");
        let summary = self.cluster.transaction(id);
        self.model.offset((id, summary.as_ref()), producer.identity, self.next_offset)
    }

    fn end(&mut self, producer: RawProducer<'static>) -> Check {
        let (id, by) = (producer.transactional_id, producer.identity);
        let commits = self.choices.below(3) < 2;
        let must_succeed = self.model.open_by(id) == Some(by) && self.is_served(id);
        let result = producer.end(&mut self.cluster, commits).map(|it| it.identity);
        self.note(producer, "EndTxn", &(commits, result));
        let Ok(next) = result else {
            require!(!must_succeed, "{by:?} cannot end its transaction: {result:?}");
            return self.observe(id, Cause::Nothing);
        };
        if next != by {
            self.given.entry(id).or_default().push(next);
        }
        self.observe(id, Cause::End { by, commits, next, is_new: producer.versions.are_new() })
    }

    fn read(&mut self) -> Check {
        let reader = self.producer(IDS[0], Identity::NONE);
        let partition = self.choices.below(PARTITIONS).into();
        let from = i64::from(self.choices.below(u8::MAX)) % (self.end_of(partition) + 1);
        let max_bytes = self.choices.pick(&[1 << 20, 1, 200]);
        if let Ok(fetched) = reader.fetch(&mut self.cluster, partition, from, max_bytes) {
            self.note(reader, "Fetch", &(partition, from, &fetched));
            self.model.check_fetch(partition, from, &fetched)?;
            let listed = reader.stable_end(&mut self.cluster, partition);
            require!(listed == Ok(fetched.stable_end), "ListOffsets gives {listed:?}");
        }
        let offset = reader.committed(&mut self.cluster, true);
        self.note(reader, "OffsetFetch", &offset);
        offset.map_or(Ok(()), |offset| self.model.check_stable_offset(offset))
    }

    fn fault(&mut self, id: &'static str) -> Check {
        let (kind, node) = (self.choices.below(10), self.choices.below(NODES).into());
        let (now, cluster) = (self.cluster.now, &mut self.cluster);
        let mut set_writes = |writes| {
            cluster.set_writes(now, GROUP, writes);
            Ok(())
        };
        // Some are refused, as a move to a stopped node is.
        let done = match kind {
            0 => ("fail the group's writes", set_writes(Writes::Failing(15))),
            1..=2 => ("mend the group's writes", set_writes(Writes::Durable)),
            3 => ("stop", cluster.stop_node(now, node)),
            4..=5 => ("start", cluster.start_node(now, node)),
            6 => ("move the group to", cluster.move_coordinator(now, GROUP, node)),
            7..=8 => ("move the id to", cluster.move_transaction_coordinator(now, id, node)),
            _ => ("skip epochs", cluster.set_producer_epoch(now, id, i16::MAX - 2 - node as i16)),
        };
        self.loaded_at = now + cluster.load_delay;
        self.note(self.producer(id, Identity::NONE), "a fault", &(done, node));
        self.observe(id, Cause::Nothing)
    }

    fn wait(&mut self, time: Duration) -> Check {
        self.cluster.handle_timeout(self.cluster.now + time);
        self.observe(IDS[0], Cause::Nothing)
    }

    /// With all faults mended, every transaction must end, and readers must get to the end.
    fn recover(&mut self) -> Check {
        let now = self.cluster.now;
        self.cluster.set_writes(now, GROUP, Writes::Durable);
        (0..NODES).for_each(|node| self.cluster.start_node(now, node.into()).expect("it exists"));
        self.wait(75 * SECOND)?;
        // A marker that was refused is tried again only after a pause.
        self.wait(SECOND)?;
        for id in IDS {
            use TransactionState::*;
            let state = self.cluster.transaction(id).map(|it| it.state);
            let has_ended = !matches!(state, Some(Ongoing | PrepareCommit | PrepareAbort));
            require!(has_ended, "{id} hangs in {state:?}");
        }
        let reader = self.producer(IDS[0], Identity::NONE);
        let failed = |code: ErrorCode| format!("a reader still gets {code}");
        for partition in 0..PARTITIONS.into() {
            let fetched =
                reader.fetch(&mut self.cluster, partition, 0, i32::MAX).map_err(failed)?;
            require!(fetched.stable_end == fetched.end, "a transaction hangs in {fetched:?}");
            self.model.check_fetch(partition, 0, &fetched)?;
            let records =
                self.cluster.log(TOPIC, partition).and_then(|log| log.committed_records());
            let offsets = Vec::from_iter(records.iter().flatten().map(|it| it.offset));
            self.model.check_committed(partition, 0, fetched.end, &offsets)?;
        }
        self.model.check_stable_offset(reader.committed(&mut self.cluster, true).map_err(failed)?)
    }

    fn observe_addition(
        &mut self,
        producer: RawProducer<'static>,
        result: Result<(), ErrorCode>,
    ) -> Check {
        let (id, by) = (producer.transactional_id, producer.identity);
        self.observe(id, result.map_or(Cause::Nothing, |()| Cause::Addition(by)))?;
        require!(result.is_err() || self.model.open_by(id) == Some(by), "{by:?} added to nothing");
        Ok(())
    }

    /// Under the new protocol even a write that is refused can have opened a transaction.
    fn observe_write(&mut self, producer: RawProducer<'static>) -> Check {
        let is_new = producer.versions.are_new();
        let cause = if is_new { Cause::Addition(producer.identity) } else { Cause::Nothing };
        self.observe(producer.transactional_id, cause)
    }

    /// Shows the model every id and partition, after a step that concerned one id.
    fn observe(&mut self, concerned: &str, cause: Cause) -> Check {
        let now = self.cluster.now;
        for id in IDS {
            let cause = if id == concerned { cause } else { Cause::Nothing };
            self.model.observe(now, id, cause, self.cluster.transaction(id).as_ref())?;
            let is_late =
                self.model.deadline(id).is_some_and(|it| now > it + TIMEOUT_CHECK_INTERVAL);
            require!(!(is_late && self.is_served(id)), "{id} is open past its timeout");
        }
        (0..PARTITIONS.into()).try_for_each(|partition| {
            let log = self.cluster.log(TOPIC, partition).expect("it is never deleted");
            self.model.check_stable_end(partition, log.stable_end())
        })
    }

    fn is_served(&self, id: &str) -> bool {
        self.cluster.transaction_coordinator_node(id).is_some()
            && self.cluster.now >= self.loaded_at
    }

    fn end_of(&self, partition: i32) -> i64 {
        self.cluster.log(TOPIC, partition).expect("it is never deleted").end()
    }

    fn note(&mut self, by: RawProducer<'_>, what: &str, details: &dyn Debug) {
        let RawProducer { transactional_id: id, identity, versions, .. } = by;
        let now = self.cluster.now;
        // Writing to a string cannot fail.
        _ = writeln!(self.timeline, "{now:?} {id} {identity:?} {versions:?}: {what} {details:?}");
    }
}
