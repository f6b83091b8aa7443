//! Groups and offsets on one log: persist, then reply.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::Path;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant, SystemTime};

use kafka_group::coordinator::{self, Coordinator};
use kafka_group::service::GroupService;
use kafka_group::wire::service as service_wire;
use kafka_offsets::store::{self, Store};
use kafka_wire::ErrorCode;
use kafka_wire::connection::Ticket;

use crate::journal::Journal;
use crate::{Result, warn};

/// The log's only partition.
const SHARD: i32 = 0;
const SWEEP_INTERVAL: Duration = Duration::from_mins(10);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

pub struct Server {
    pub service: GroupService,
    pub port: u16,
    pub topics: BTreeMap<String, i32>,
    journal: Journal,
    /// The requests that the service is yet to answer, by token.
    waiting: HashMap<u64, (Ticket, Sender<Vec<u8>>)>,
    last_token: u64,
    started: Instant,
    next_sweep: Duration,
    next_warning: Duration,
}

impl Server {
    pub fn open(
        path: &Path,
        salvage: Option<u64>,
        port: u16,
        topics: BTreeMap<String, i32>,
    ) -> Result<Self> {
        let config = coordinator::Config::new().with_partitions(1);
        let coordinator = Coordinator::new(config, RandomState::new().hash_one(0))?;
        let store = Store::new(store::Config::new().with_partitions(1))?;
        let mut service = GroupService::new(coordinator, store)?;
        service.set_wall_clock(Duration::ZERO, wall_clock());
        for (name, &partitions) in &topics {
            service.set_topic(name, topic_id(name), partitions);
        }

        service.load(SHARD);
        let journal = Journal::open(path, salvage, |batch| {
            for record in batch.records()? {
                let record = record?;
                let key = record.key().unwrap_or_default();
                if !service_wire::replay(&mut service, SHARD, None, key, record.value())? {
                    return Err("a record is of another partition".into());
                }
            }
            Ok(())
        });
        let journal = journal.map_err(|error| format!("cannot open {path:?}: {error}"))?;
        service.finish_load(Duration::ZERO, SHARD);

        let (waiting, started) = (HashMap::new(), Instant::now());
        Ok(Self {
            service,
            port,
            topics,
            journal,
            waiting,
            last_token: 0,
            started,
            next_sweep: Duration::ZERO,
            next_warning: Duration::ZERO,
        })
    }

    pub fn now(&self) -> Duration {
        self.started.elapsed()
    }

    /// How long it has nothing to do, unless a request comes.
    pub fn idle_time(&self) -> Duration {
        let timeout = self.service.poll_timeout().unwrap_or(Duration::MAX);
        timeout.min(self.next_sweep).saturating_sub(self.now())
    }

    /// Keeps a request until the service answers it, and gives the token for that.
    pub fn park(&mut self, ticket: Ticket, reply_to: Sender<Vec<u8>>) -> u64 {
        self.last_token += 1;
        self.waiting.insert(self.last_token, (ticket, reply_to));
        self.last_token
    }

    /// Appends what the service has written, flushes the log, and sends the replies that waited
    /// for it. An error must end the process, as nobody knows what the file then holds.
    pub fn flush(&mut self) -> Result {
        self.service.handle_timeout(self.now());
        if self.now() >= self.next_sweep {
            self.next_sweep = self.now() + SWEEP_INTERVAL;
            self.service.expire(wall_clock(), SHARD);
        }
        while let Some(write) = self.service.poll_write() {
            let (id, mut entries) = (write.id(), Vec::new());
            let push = |key: &[u8], value: Option<&[u8]>| -> Result {
                entries.push((key.into(), value.map(Vec::from)));
                Ok(())
            };
            service_wire::write_records(&write, &mut Vec::new(), &mut Vec::new(), push)?;
            let end = self.journal.append(wall_clock(), &entries)?;
            self.service.handle_appended(id, end);
        }
        match self.journal.flush() {
            Ok(end) => self.service.handle_durable(SHARD, end),
            Err(error) => self.refuse_writes(&error)?,
        }

        while let Some((token, reply)) = self.service.poll_reply() {
            let Some((ticket, reply_to)) = self.waiting.remove(&token) else { continue };
            let (api, version) = (ticket.api_key(), ticket.version());
            match ticket.frame_with(|out| service_wire::write_reply(&reply, api, version, out)) {
                // The client may have gone.
                Ok(frame) => drop(reply_to.send(frame)),
                Err(error) => warn(format_args!("closing a connection: {error}")),
            }
        }
        Ok(())
    }

    fn refuse_writes(&mut self, error: &io::Error) -> Result {
        let rolled_back = self.journal.roll_back();
        rolled_back.map_err(|cause| format!("cannot undo a failed write ({error}): {cause}"))?;
        // Kafka's answer when its disk fails. Clients look for the coordinator, and try again.
        self.service.handle_write_failed(self.now(), SHARD, ErrorCode::NOT_COORDINATOR.code());
        if self.now() >= self.next_warning {
            self.next_warning = self.now() + WARNING_INTERVAL;
            warn(format_args!("refusing writes until the log takes them: {error}"));
        }
        Ok(())
    }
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
