//! Drives a coordinator from a script of bytes, and checks its promises after every step. The
//! fuzz target and the seeded test share it.
//!
//! - Every request gets exactly one reply, and a cancelled one gets none.
//! - Under KIP-848 no partition has two owners, in the coordinator's books or in what it has
//!   told the members.
//! - The state is always what a replay of the durable log gives, compacted or not.
//! - Left alone, every group ends up empty with no timer running.

mod clients;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use clients::{Clients, GROUPS, TOPICS, topic_id};
use kafka_group::coordinator::*;

const PARTITIONS: i32 = 2;

/// Understands `name` and `prefix*`.
#[derive(Debug)]
pub struct Prefixes;

impl Matcher for Prefixes {
    fn select(&self, pattern: &str, topics: &[&str]) -> Option<Vec<String>> {
        let matches = |topic: &&&str| {
            pattern.strip_suffix('*').map_or(**topic == pattern, |prefix| topic.starts_with(prefix))
        };
        let selected = topics.iter().filter(matches).map(ToString::to_string);
        (!pattern.contains('(')).then(|| selected.collect())
    }
}

struct Script<'a>(std::slice::Iter<'a, u8>);

impl Script<'_> {
    fn below(&mut self, limit: usize) -> usize {
        self.0.next().map_or(0, |byte| usize::from(*byte) % limit)
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }
}

#[derive(Default)]
struct Log {
    records: Vec<Record>,
    /// Where each batch that is not durable yet ends.
    batches: Vec<usize>,
    durable: usize,
}

struct World {
    config: Config,
    coordinator: Coordinator,
    now: Duration,
    logs: [Log; PARTITIONS as usize],
    topics: BTreeMap<&'static str, ([u8; 16], i32)>,
    clients: Clients,
    starts: u64,
    reached: BTreeSet<GroupState>,
}

/// Returns the group states that the script reached.
pub fn run(script: &[u8]) -> BTreeSet<GroupState> {
    let mut script = Script(script.iter());
    let config = Config::new()
        .with_partitions(PARTITIONS)
        .with_initial_rebalance_delay(Duration::from_secs(script.pick(&[0, 0, 3])))
        .with_assignment_interval(Duration::from_secs(script.pick(&[0, 0, 1])))
        .with_max_group_size(script.pick(&[9, 9, 3]))
        .with_max_groups(script.pick(&[9, 9, 2]))
        .with_upgrade(!script.one_in(8))
        .with_downgrade(!script.one_in(8));
    let mut world = World {
        config,
        coordinator: Coordinator::new(config, 0).unwrap(),
        now: Duration::ZERO,
        logs: Default::default(),
        topics: TOPICS.into_iter().map(|name| (name, (topic_id(name, 0), 3))).collect(),
        clients: Clients::new(&mut script),
        starts: 0,
        reached: BTreeSet::new(),
    };
    world.restart();
    let slow_disk = script.one_in(2);
    while script.0.len() > 0 {
        world.step(&mut script);
        world.check_owners();
        world.collect();
        if !slow_disk || script.one_in(2) {
            world.flush();
        }
    }
    world.wind_down();
    world.reached
}

impl World {
    fn step(&mut self, script: &mut Script<'_>) {
        let partition = script.below(PARTITIONS as usize);
        match script.below(64) {
            0..=49 => self.clients.act(script, &mut self.coordinator, self.now),
            50..=54 => {
                self.now += Duration::from_millis(script.pick(&[1, 500, 1000, 3000, 9000, 31_000]));
                self.coordinator.handle_timeout(self.now);
                assert!(self.coordinator.poll_timeout().is_none_or(|time| time > self.now));
            }
            55..=56 => {
                let log = &mut self.logs[partition];
                let settled = script.below(3).min(log.batches.len());
                log.durable = log.batches.drain(..settled).next_back().unwrap_or(log.durable);
                self.coordinator.handle_durable(partition as i32, log.durable as i64);
            }
            57..=59 => {
                self.logs[partition].lose_tail();
                self.coordinator.handle_write_failed(self.now, partition as i32, 15);
                self.check_replay(partition);
            }
            60 => self.clients.cancel(script, &mut self.coordinator),
            61 => self.change_topic(script),
            62 => {
                let log = &mut self.logs[partition];
                log.lose_tail();
                if script.one_in(2) {
                    log.records = compacted(&log.records, script.below(256));
                    log.durable = log.records.len();
                }
                load(&mut self.coordinator, self.now, partition, &log.records);
            }
            _ => self.restart(),
        }
    }

    fn change_topic(&mut self, script: &mut Script<'_>) {
        let name = script.pick(&TOPICS);
        if script.one_in(4) {
            self.topics.remove(name);
            self.coordinator.delete_topic(name);
        } else {
            let (id, partitions) =
                (topic_id(name, script.pick(&[0, 0, 1])), script.pick(&[1, 4, 6]));
            self.topics.insert(name, (id, partitions));
            self.coordinator.set_topic(name, id, partitions);
        }
    }

    fn restart(&mut self) {
        self.starts += 1;
        self.clients.disconnect();
        self.coordinator = Coordinator::new(self.config, self.starts).unwrap();
        self.coordinator.set_matcher(Box::new(Prefixes));
        self.coordinator.set_wall_clock(Duration::ZERO, 1);
        for (name, (id, partitions)) in &self.topics {
            self.coordinator.set_topic(name, *id, *partitions);
        }
        for (partition, log) in self.logs.iter_mut().enumerate() {
            log.lose_tail();
            load(&mut self.coordinator, self.now, partition, &log.records);
        }
    }

    fn collect(&mut self) {
        while let Some(write) = self.coordinator.poll_write() {
            let log = &mut self.logs[write.partition() as usize];
            log.records.extend_from_slice(write.records());
            log.batches.push(log.records.len());
            self.coordinator.handle_appended(write.id(), log.records.len() as i64);
        }
        while let Some((token, reply)) = self.coordinator.poll_reply() {
            self.clients.receive(token, reply);
        }
    }

    fn flush(&mut self) {
        for (partition, log) in (0..).zip(&mut self.logs) {
            log.batches.clear();
            log.durable = log.records.len();
            self.coordinator.handle_durable(partition, log.durable as i64);
        }
        self.collect();
    }

    fn check_owners(&mut self) {
        for id in GROUPS {
            self.reached.extend(self.coordinator.describe(id).map(|group| group.state));
            let group = self.coordinator.describe_consumer(id);
            self.clients.forget_departed(id, group.as_ref().map_or(&[], |group| &group.members));
            let Ok(group) = group else { continue };
            self.reached.insert(group.state);
            let (mut held, mut targeted) = (BTreeSet::new(), BTreeSet::new());
            for ConsumerMember { current, target, .. } in &group.members {
                assert!(current.epoch <= group.target_epoch && group.target_epoch <= group.epoch);
                let mut holds = current.assigned.keys().chain(current.revoking.keys());
                assert!(holds.all(|partition| held.insert(partition)), "two owners: {group:?}");
                assert!(target.iter().all(|partition| targeted.insert(partition)), "{group:?}");
            }
        }
    }

    fn check_replay(&self, partition: usize) {
        let state = stored(&self.coordinator, partition);
        let log = &self.logs[partition].records;
        let snapshot = self.coordinator.snapshot(partition as i32).unwrap().collect();
        for records in [log, &compacted(log, log.len() / 2), &compacted(log, log.len()), &snapshot]
        {
            let mut fresh = Coordinator::new(self.config, 0).unwrap();
            load(&mut fresh, self.now, partition, records);
            assert_eq!(stored(&fresh, partition), state);
        }
    }

    fn wind_down(&mut self) {
        self.flush();
        (0..self.logs.len()).for_each(|partition| self.check_replay(partition));
        let limit = self.now + Duration::from_secs(3600);
        while let Some(time) = self.coordinator.poll_timeout() {
            assert!(time < limit, "the timers never stop");
            self.now = self.now.max(time);
            self.coordinator.handle_timeout(self.now);
            self.check_owners();
            self.collect();
            self.flush();
        }
        self.clients.assert_all_answered();
        for id in GROUPS {
            let classic = self.coordinator.describe(id).map(|group| group.state);
            let state = classic.or(self.coordinator.describe_consumer(id).map(|group| group.state));
            assert!(matches!(state, Ok(GroupState::Empty) | Err(69)), "{id} is {state:?}");
        }
    }
}

impl Log {
    fn lose_tail(&mut self) {
        self.records.truncate(self.durable);
        self.batches.clear();
    }
}

fn load(coordinator: &mut Coordinator, now: Duration, partition: usize, records: &[Record]) {
    coordinator.load(partition as i32);
    for record in records {
        assert!(coordinator.replay(partition as i32, record.clone()));
    }
    coordinator.finish_load(now, partition as i32);
}

fn key(record: &Record) -> (String, u8, String) {
    let (kind, name) = match &record.entry {
        Entry::Classic(_) => (2, ""),
        Entry::Epoch(_) => (3, ""),
        Entry::Member(id, _) => (5, id.as_str()),
        Entry::TargetEpoch(_) => (6, ""),
        Entry::Target(id, _) => (7, id.as_str()),
        Entry::Current(id, _) => (8, id.as_str()),
        Entry::Regex(pattern, _) => (16, pattern.as_str()),
        _ => (4, ""),
    };
    (record.group.clone(), kind, name.into())
}

/// Of the first `cleaned` records, keeps only the last of each key, as Kafka's cleaner does.
fn compacted(log: &[Record], cleaned: usize) -> Vec<Record> {
    let (head, tail) = log.split_at(cleaned.min(log.len()));
    let last: BTreeMap<_, usize> = head.iter().map(key).zip(0..).collect();
    let kept: BTreeSet<usize> = last.into_values().collect();
    kept.into_iter().map(|index| &head[index]).chain(tail).cloned().collect()
}

/// Leaves out groups that only a commit created: those live in the offset store's records.
fn stored(coordinator: &Coordinator, partition: usize) -> BTreeMap<(String, u8, String), Entry> {
    let records = coordinator.snapshot(partition as i32).unwrap();
    let simple = Entry::Classic(Some(ClassicState::default()));
    records.filter(|record| record.entry != simple).map(|r| (key(&r), r.entry)).collect()
}
