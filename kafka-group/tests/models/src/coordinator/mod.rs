//! Runs the kit's scripted members on a coordinator whose log is slow, fails and is compacted, and
//! which restarts. The fuzz target and the seeded test share it. Beyond the kit's checks:
//!
//! - Under KIP-848 no partition has two owners in the coordinator's own books.
//! - The state is always what a replay of the durable log gives, compacted or not.
//! - A list of the groups agrees with their descriptions.
//! - The counts of bytes equal a recount, and no request takes them past the limit.
//! - Left alone, every group ends up empty with no timer running.

mod limit;
mod log;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kafka_group::coordinator::*;
use kafka_group::fuzzing::{Action, Counts, Members};
pub use limit::Limit;
pub use log::stored;
use log::{Log, load};

const PARTITIONS: usize = 2;
pub const TOPICS: [(&str, [u8; 16], i32); 2] = [("t", [1; 16], 3), ("u", [2; 16], 3)];

/// Understands `name`, `prefix*` and `prefix.*`.
#[derive(Debug)]
pub struct Prefixes;

impl Matcher for Prefixes {
    fn select(&self, pattern: &str, topics: &[&str]) -> Option<Vec<String>> {
        let matches = |topic: &&&str| {
            pattern
                .strip_suffix(".*")
                .or(pattern.strip_suffix('*'))
                .map_or(**topic == pattern, |prefix| topic.starts_with(prefix))
        };
        let selected = topics.iter().filter(matches).map(ToString::to_string);
        (!pattern.contains('(')).then(|| selected.collect())
    }
}

struct World<'a> {
    config: Config,
    /// The limit on all groups, until a topic changes: what the host adds is never refused.
    limit: Limit,
    coordinator: Coordinator,
    now: Duration,
    logs: [Log; PARTITIONS],
    topics: BTreeMap<&'static str, ([u8; 16], i32)>,
    members: Members<'a>,
    starts: u64,
    /// The groups whose books have changed since they were last checked.
    changed: [bool; Members::GROUPS.len()],
    /// How many groups each open deletion names.
    deletions: BTreeMap<u64, usize>,
    reached: BTreeSet<GroupState>,
}

pub fn pick<T: Copy>(members: &mut Members<'_>, options: &[T]) -> T {
    options[members.choose(options.len())]
}

/// The coordinator's settings, of which the first choices are the usual ones, and their limit on all
/// groups. A group with one member counts for about 6,000 bytes.
pub fn config(members: &mut Members<'_>) -> (Config, Limit) {
    let config = Config::new()
        .with_initial_rebalance_delay(Duration::from_secs(pick(members, &[0, 0, 3])))
        .with_assignment_interval(Duration::from_secs(pick(members, &[0, 0, 1])))
        .with_consumer_session_timeout(Duration::from_secs(pick(members, &[45, 45, 10])))
        .with_heartbeat_interval(Duration::from_secs(pick(members, &[5, 1])))
        .with_max_group_size(pick(members, &[9, 9, 3]));
    let limits = members.choose(256);
    let config = config
        .with_max_groups([9, 9, 2][limits % 3])
        .with_upgrade(members.choose(8) < 7)
        .with_downgrade(members.choose(8) < 7);
    let bytes = 5000 + limits % 32 * 500;
    let (config, max_bytes) = match limits / 32 {
        0..3 => (config, usize::MAX),
        3 => (config.with_max_group_bytes(bytes).with_max_member_bytes(bytes / 4), usize::MAX),
        4 => (config.with_max_pending_bytes(bytes - 4999), usize::MAX),
        _ => (config, bytes),
    };
    (config.with_max_bytes(max_bytes), Limit::new(max_bytes))
}

/// Returns how far the members got, and the states that groups were listed in.
pub fn run(script: &[u8]) -> (Counts, BTreeSet<GroupState>) {
    let mut members = Members::new(script, &TOPICS);
    let (config, limit) = config(&mut members);
    let config = config.with_partitions(PARTITIONS as i32);
    let slow_disk = members.choose(2) == 1;
    let mut world = World {
        config,
        limit,
        coordinator: Coordinator::new(config, 0).unwrap(),
        now: Duration::ZERO,
        logs: Default::default(),
        topics: TOPICS.into_iter().map(|(name, id, count)| (name, (id, count))).collect(),
        members,
        starts: 0,
        changed: Default::default(),
        deletions: BTreeMap::new(),
        reached: BTreeSet::new(),
    };
    world.restart();
    while let Some(action) = world.members.poll_action() {
        world.act(action);
        world.collect();
        let choice = world.members.choose(256);
        world.disturb(choice / 2);
        if !slow_disk || choice.is_multiple_of(2) {
            world.flush();
        }
    }
    world.wind_down();
    (world.members.finish().unwrap(), world.reached)
}

impl World<'_> {
    fn act(&mut self, action: Action) {
        self.now = self.members.now();
        let (coordinator, now) = (&mut self.coordinator, self.now);
        let before = coordinator.held_bytes();
        let is_classic_join = matches!(action, Action::Request(_, Request::Join(_)));
        match action {
            Action::Request(token, request) => coordinator.handle_request(now, token, request),
            Action::Commit(token, commit) => {
                let outcome =
                    coordinator.validate_commit(now, &commit.committer(), commit.partitions());
                self.members.handle_commit_reply(token, outcome).unwrap();
            }
            Action::Wait => {
                coordinator.handle_timeout(now);
                assert!(coordinator.poll_timeout().is_none_or(|time| time > now));
            }
        }
        self.limit.check(coordinator, before, is_classic_join);
    }

    /// Most of the 128 choices do nothing.
    fn disturb(&mut self, choice: usize) {
        let (index, now) = (choice % PARTITIONS, self.now);
        let (partition, log) = (index as i32, &mut self.logs[index]);
        match choice {
            0..108 => return,
            108..112 => {
                let settled = self.members.choose(3).min(log.batches.len());
                log.durable = log.batches.drain(..settled).next_back().unwrap_or(log.durable);
                self.coordinator.handle_durable(partition, log.durable as i64);
            }
            112..118 => {
                let had_tail = !log.batches.is_empty();
                log.lose_tail();
                self.coordinator.handle_write_failed(now, partition, 15);
                if had_tail {
                    log.check_replay(&self.coordinator, self.config, now, partition);
                    self.note_reload();
                }
            }
            118..120 => {
                log.lose_tail();
                if self.members.choose(2) == 1 {
                    log.compact(self.members.choose(256));
                }
                load(&mut self.coordinator, now, partition, &log.records);
                self.note_reload();
            }
            120 => self.restart(),
            121 => self.members.cancel().into_iter().for_each(|it| self.coordinator.cancel(it)),
            122 => self.change_topic(),
            123 => {
                // From a client that is no member, which may create the group.
                let committer =
                    Committer::new(pick(&mut self.members, &Members::GROUPS), -1, "", None);
                _ = self.coordinator.validate_commit(now, &committer, [("t", [0; 16], 0)]);
            }
            124..126 => {
                let groups = &Members::GROUPS[self.members.choose(3)..];
                let token = self.send(Request::Delete(GroupsRequest::new(groups.iter().copied())));
                self.deletions.insert(token, groups.len());
            }
            _ => _ = self.send(Request::List(ListRequest::default())),
        }
        self.collect();
    }

    fn send(&mut self, request: Request) -> u64 {
        let token = self.members.note_request(&request);
        self.coordinator.handle_request(self.now, token, request);
        token
    }

    fn change_topic(&mut self) {
        self.limit = Limit::new(usize::MAX);
        let (name, id, _) = pick(&mut self.members, &TOPICS);
        if self.members.choose(4) == 3 {
            self.topics.remove(name);
            self.coordinator.delete_topic(name);
        } else {
            let id = pick(&mut self.members, &[id, id, [id[0] + 2; 16]]);
            let partitions = pick(&mut self.members, &[1, 4, 6]);
            self.topics.insert(name, (id, partitions));
            self.coordinator.set_topic(name, id, partitions);
            self.members.set_topic(name, id, partitions);
        }
    }

    fn note_reload(&mut self) {
        self.members.handle_reload();
        self.limit.note_load(&self.coordinator);
        self.changed.fill(true);
    }

    fn restart(&mut self) {
        self.starts += 1;
        self.members.handle_restart();
        self.changed.fill(true);
        self.coordinator = Coordinator::new(self.config, self.starts).unwrap();
        self.coordinator.set_matcher(Box::new(Prefixes));
        self.coordinator.set_wall_clock(Duration::ZERO, 1);
        for (name, (id, partitions)) in &self.topics {
            self.coordinator.set_topic(name, *id, *partitions);
        }
        for (partition, log) in (0..).zip(&mut self.logs) {
            log.lose_tail();
            load(&mut self.coordinator, self.now, partition, &log.records);
        }
        self.limit.note_load(&self.coordinator);
    }

    fn collect(&mut self) {
        while let Some(write) = self.coordinator.poll_write() {
            let group = Members::GROUPS.iter().position(|id| *id == write.records()[0].group);
            group.into_iter().for_each(|group| self.changed[group] = true);
            let log = &mut self.logs[write.partition() as usize];
            log.records.extend_from_slice(write.records());
            log.batches.push(log.records.len());
            self.coordinator.handle_appended(write.id(), log.records.len() as i64);
        }
        self.coordinator.check_counts();
        self.check_books();
        while let Some((token, reply)) = self.coordinator.poll_reply() {
            self.members.handle_reply(token, &reply).unwrap();
            match reply {
                Reply::Delete(reply) => assert_eq!(reply.groups.len(), self.deletions[&token]),
                Reply::List(reply) => {
                    for Listing { group, state, .. } in reply.groups {
                        assert_eq!(self.state(&group), Ok(state));
                        self.reached.insert(state);
                    }
                }
                _ => {}
            }
        }
    }

    fn flush(&mut self) {
        while self.logs.iter().any(|log| !log.batches.is_empty()) {
            for (partition, log) in (0..).zip(&mut self.logs) {
                log.batches.clear();
                log.durable = log.records.len();
                self.coordinator.handle_durable(partition, log.durable as i64);
            }
            self.collect();
        }
    }

    /// The books change only with a write or a reload: if not, a replay would differ from them.
    fn check_books(&mut self) {
        let changed = std::mem::take(&mut self.changed);
        for (id, _) in Members::GROUPS.into_iter().zip(changed).filter(|it| it.1) {
            let Ok(group) = self.coordinator.describe_consumer(id) else { continue };
            let (mut held, mut targeted) = (BTreeSet::new(), BTreeSet::new());
            for ConsumerMember { current, target, .. } in &group.members {
                assert!(current.epoch <= group.target_epoch && group.target_epoch <= group.epoch);
                let mut holds = current.assigned.keys().chain(current.revoking.keys());
                assert!(holds.all(|partition| held.insert(partition)), "two owners: {group:?}");
                assert!(target.iter().all(|partition| targeted.insert(partition)), "{group:?}");
            }
        }
    }

    fn state(&self, id: &str) -> Result<GroupState, i16> {
        let classic = self.coordinator.describe(id).map(|group| group.state);
        classic.or_else(|_| self.coordinator.describe_consumer(id).map(|group| group.state))
    }

    fn wind_down(&mut self) {
        self.flush();
        for (partition, log) in (0..).zip(&self.logs) {
            log.check_replay(&self.coordinator, self.config, self.now, partition);
        }
        let limit = self.now + Duration::from_secs(3600);
        while let Some(time) = self.coordinator.poll_timeout() {
            assert!(time < limit, "the timers never stop");
            self.now = self.now.max(time);
            self.coordinator.handle_timeout(self.now);
            self.collect();
            self.flush();
        }
        assert_eq!(self.coordinator.pending_bytes(), 0);
        for id in Members::GROUPS {
            let state = self.state(id);
            assert!(matches!(state, Ok(GroupState::Empty) | Err(69)), "{id} is {state:?}");
        }
    }
}
