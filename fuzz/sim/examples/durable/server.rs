//! The two machines on one log: persist, then reply.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant, SystemTime};

use kafka_group::coordinator::{self, Coordinator};
use kafka_group::wire::coordinator as group_wire;
use kafka_offsets::store::{self, Store};
use kafka_offsets::wire::{log as offset_wire, server as store_wire};
use kafka_wire::connection::Ticket;
use kafka_wire::{ApiKey, EncodeError};

use crate::Result;
use crate::journal::{Entry, Journal};

/// The log's only partition.
const SHARD: i32 = 0;
const SWEEP_INTERVAL: Duration = Duration::from_mins(10);

pub struct Server {
    pub coordinator: Coordinator,
    pub store: Store,
    pub port: u16,
    pub topics: BTreeMap<String, i32>,
    journal: Journal,
    /// The requests that a machine is yet to answer, by token.
    waiting: HashMap<u64, (Ticket, Sender<Vec<u8>>)>,
    last_token: u64,
    started: Instant,
    next_sweep: Duration,
}

impl Server {
    pub fn open(path: &Path, port: u16, topics: BTreeMap<String, i32>) -> Result<Self> {
        let config = coordinator::Config::new().with_partitions(1);
        let mut coordinator = Coordinator::new(config, RandomState::new().hash_one(0))?;
        let mut store = Store::new(store::Config::new().with_partitions(1))?;
        coordinator.set_wall_clock(Duration::ZERO, wall_clock());
        for (name, &partitions) in &topics {
            coordinator.set_topic(name, topic_id(name), partitions);
            store.set_topic(name, topic_id(name), partitions);
        }

        coordinator.load(SHARD);
        store.load(SHARD);
        let journal = Journal::open(path, |key, value| {
            let is_taken = if let Some(record) = offset_wire::read_record(key, value)? {
                store.replay(SHARD, None, &record)
            } else {
                group_wire::read_record(key, value)?.is_none_or(|it| coordinator.replay(SHARD, it))
            };
            if is_taken { Ok(()) } else { Err("a record is of another partition".into()) }
        })?;
        store.finish_load(SHARD);
        if !store.groups(SHARD).all(|group| coordinator.replay_offsets(group)) {
            return Err("a group is of another partition".into());
        }
        coordinator.finish_load(Duration::ZERO, SHARD);

        let (waiting, started) = (HashMap::new(), Instant::now());
        Ok(Self {
            coordinator,
            store,
            port,
            topics,
            journal,
            waiting,
            last_token: 0,
            started,
            next_sweep: Duration::ZERO,
        })
    }

    pub fn now(&self) -> Duration {
        self.started.elapsed()
    }

    /// How long it has nothing to do, unless a request comes.
    pub fn idle_time(&self) -> Duration {
        let timeout = self.coordinator.poll_timeout().unwrap_or(Duration::MAX);
        timeout.min(self.next_sweep).saturating_sub(self.now())
    }

    /// Keeps a request until a machine answers it, and gives the token for that.
    pub fn park(&mut self, ticket: Ticket, reply_to: Sender<Vec<u8>>) -> u64 {
        self.last_token += 1;
        self.waiting.insert(self.last_token, (ticket, reply_to));
        self.last_token
    }

    /// Appends what the machines have written. Each one's writes go in before the other is called,
    /// which keeps groups and offsets in one order.
    pub fn append_writes(&mut self) -> Result {
        self.append_offsets()?;
        while let Some(write) = self.coordinator.poll_write() {
            if let Some(group) = write.deleted_group() {
                self.store.delete_group(group);
                self.append_offsets()?;
            }
            let entries = entries(write.records(), group_wire::write_record)?;
            let end = self.journal.append(wall_clock(), &entries)?;
            self.coordinator.handle_appended(write.id(), end);
        }
        Ok(())
    }

    /// Flushes the log, and sends the replies that waited for it. An error must end the process,
    /// as nobody knows what a failed flush has left in the file.
    pub fn flush(&mut self) -> Result {
        self.coordinator.handle_timeout(self.now());
        if self.now() >= self.next_sweep {
            self.expire()?;
        }
        let mut durable = None;
        // The fate of one write can cause another.
        loop {
            self.append_writes()?;
            let end = self.journal.flush()?;
            self.coordinator.handle_durable(SHARD, end);
            self.store.handle_durable(SHARD, end);
            if durable.replace(end) == Some(end) {
                break;
            }
        }
        while let Some((token, reply)) = self.coordinator.poll_reply() {
            self.answer(token, |ticket, out| {
                group_wire::write_reply(&reply, ticket.version(), out)
            });
        }
        while let Some((token, reply)) = self.store.poll_reply() {
            self.answer(token, |ticket, out| match ticket.api_key() {
                ApiKey::OFFSET_DELETE => {
                    store_wire::write_deletion_reply(&reply, ticket.version(), out)
                }
                _ => store_wire::write_commit_reply(&reply, ticket.version(), out),
            });
        }
        Ok(())
    }

    /// Removes the offsets that have outlived their retention, and the groups left with none.
    fn expire(&mut self) -> Result {
        self.next_sweep = self.now() + SWEEP_INTERVAL;
        self.append_writes()?;
        for group in Vec::from_iter(self.coordinator.groups(SHARD).map(String::from)) {
            let retention = match self.coordinator.retention(&group) {
                coordinator::Retention::Never => store::Retention::Never,
                coordinator::Retention::SinceCommit => store::Retention::SinceCommit,
                coordinator::Retention::SinceEmpty(time) => store::Retention::SinceEmpty(time),
            };
            let is_subscribed = |topic: &str| self.coordinator.is_subscribed(&group, topic);
            if self.store.expire(wall_clock(), &group, retention, is_subscribed) {
                self.coordinator.expire_group(&group);
            }
            self.append_writes()?;
        }
        Ok(())
    }

    fn append_offsets(&mut self) -> Result {
        while let Some(write) = self.store.poll_write() {
            let encode =
                |record, key: &mut _, value: &mut _| offset_wire::write_record(&record, key, value);
            let (id, entries) = (write.id(), entries(write.records(), encode)?);
            let end = self.journal.append(wall_clock(), &entries)?;
            self.store.handle_appended(id, end);
        }
        Ok(())
    }

    fn answer(
        &mut self,
        token: u64,
        write: impl FnOnce(Ticket, &mut Vec<u8>) -> std::result::Result<(), EncodeError>,
    ) {
        let Some((ticket, reply_to)) = self.waiting.remove(&token) else { return };
        match ticket.frame_with(|out| write(ticket, out)) {
            // The client may have gone.
            Ok(frame) => drop(reply_to.send(frame)),
            Err(error) => eprintln!("closing a connection: {error}"),
        }
    }
}

fn entries<R>(
    records: impl IntoIterator<Item = R>,
    encode: impl Fn(R, &mut Vec<u8>, &mut Vec<u8>) -> std::result::Result<bool, EncodeError>,
) -> Result<Vec<Entry>> {
    let entry = |record| {
        let (mut key, mut value) = (Vec::new(), Vec::new());
        let has_value = encode(record, &mut key, &mut value)?;
        Ok((key, has_value.then_some(value)))
    };
    records.into_iter().map(entry).collect()
}

/// The log names topics by id, so a name must give the same one after every restart.
pub fn topic_id(name: &str) -> [u8; 16] {
    // FNV-1a, 128 bits.
    let mix = |hash: u128, byte| (hash ^ u128::from(byte)).wrapping_mul((1 << 88) + 0x13b);
    name.bytes().fold(0x6c62_272e_07bb_0142_62b8_2175_6295_c58d, mix).to_be_bytes()
}

pub fn wall_clock() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64
}
