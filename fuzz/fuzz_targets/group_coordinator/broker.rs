//! The least broker around a [`GroupService`]: frames in, frames out, and a log of bytes.

use std::collections::BTreeMap;
use std::time::Duration;

use kafka_group::coordinator::{Config, Coordinator};
use kafka_group::service::{GroupService, Write};
use kafka_group::wire::{coordinator as group_wire, service as service_wire};
use kafka_group_models::coordinator::{Prefixes, TOPICS, stored};
use kafka_offsets::log::{Marker, Producer};
use kafka_offsets::store::{self, Store};
use kafka_offsets::wire::server as store_wire;
use kafka_wire::connection::{Incoming, Ticket};
use kafka_wire::{ApiKey, EncodeError};

enum Entry {
    Record(Option<Producer>, Vec<u8>, Option<Vec<u8>>),
    Marker(i64, Marker),
}

pub struct Broker {
    pub service: GroupService,
    pub now: Duration,
    log: Vec<Entry>,
    /// The request that is open on each connection, whose number is its token.
    open: BTreeMap<u64, Ticket>,
    pub replies: Vec<(usize, Vec<u8>)>,
}

impl Broker {
    pub fn new(config: Config) -> Self {
        let mut coordinator = Coordinator::new(config.with_partitions(1), 0).unwrap();
        coordinator.set_matcher(Box::new(Prefixes));
        let config = store::Config::new().with_retention(Duration::from_secs(20));
        let store = Store::new(config.with_partitions(1)).unwrap();
        let mut service = GroupService::new(coordinator, store).unwrap();
        service.set_wall_clock(Duration::ZERO, 1);
        TOPICS.into_iter().for_each(|(name, id, count)| service.set_topic(name, id, count));
        let (log, open, replies) = Default::default();
        let mut broker = Self { service, now: Duration::ZERO, log, open, replies };
        broker.reload();
        broker
    }

    pub fn wall(&self) -> i64 {
        1 + self.now.as_millis() as i64
    }

    pub fn handle_frame(&mut self, connection: usize, frame: &[u8]) {
        let request = Incoming::parse(frame).unwrap();
        let (api, version, token) = (request.api_key(), request.version(), connection as u64);
        let (now, wall, service) = (self.now, self.wall(), &mut self.service);
        match api {
            ApiKey::OFFSET_FETCH => {
                let fetch = request.decode().unwrap();
                let write =
                    |out: &mut _| service_wire::write_fetch_reply(service, &fetch, version, out);
                return self
                    .replies
                    .push((connection, request.ticket().frame_with(write).unwrap()));
            }
            ApiKey::OFFSET_COMMIT => {
                let request = request.decode().unwrap();
                let commit = store_wire::read_commit(&request, version);
                let committer = group_wire::committer(&request, version);
                _ = service.handle_commit(now, wall, token, &committer, commit);
            }
            ApiKey::TXN_OFFSET_COMMIT => {
                let request = request.decode().unwrap();
                let commit = store_wire::read_txn_commit(&request, version);
                let committer = group_wire::txn_committer(&request, version);
                _ = service.handle_commit(now, wall, token, &committer, commit);
            }
            ApiKey::OFFSET_DELETE => {
                service.handle_delete(token, store_wire::read_deletion(&request.decode().unwrap()));
            }
            _ => {
                let (body, client) = (request.body(), request.client_id());
                let read = group_wire::read_request(api, version, body, client, "/127.0.0.1");
                service.handle_request(now, token, read.unwrap());
            }
        }
        assert!(self.open.insert(token, request.ticket()).is_none(), "the connection is in use");
    }

    /// Appends what is to be written and makes it durable.
    pub fn flush(&mut self) {
        let (mut key, mut value) = (Vec::new(), Vec::new());
        while let Some(write) = self.service.poll_write() {
            let (producer, marker) = match &write {
                Write::Offsets(write) => (write.producer(), write.marker()),
                Write::Group(_) => (None, None),
            };
            let append = |key: &[u8], value: Option<&[u8]>| {
                self.log.push(Entry::Record(producer, key.into(), value.map(Vec::from)));
                Ok::<_, EncodeError>(())
            };
            service_wire::write_records(&write, &mut key, &mut value, append).unwrap();
            self.log
                .extend(producer.zip(marker).map(|(it, marker)| Entry::Marker(it.id(), marker)));
            let id = write.id();
            assert_eq!(write.partition(), 0);
            self.service.handle_appended(id, self.log.len() as i64);
        }
        self.service.handle_durable(0, self.log.len() as i64);
        self.service.coordinator().check_counts();
        while let Some((token, reply)) = self.service.poll_reply() {
            // The end of a transaction comes from no connection.
            let Some(ticket) = self.open.remove(&token) else { continue };
            let (api, version) = (ticket.api_key(), ticket.version());
            let frame =
                ticket.frame_with(|out| service_wire::write_reply(&reply, api, version, out));
            self.replies.push((token as usize, frame.unwrap()));
        }
    }

    pub fn cancel(&mut self, connection: usize) {
        self.open.remove(&(connection as u64));
        self.service.cancel(connection as u64);
    }

    /// The bytes of the log must give the groups as they were. All must have been flushed.
    pub fn reload(&mut self) {
        let snapshot =
            |service: &GroupService| service.coordinator().snapshot(0).map(Vec::from_iter);
        let before = snapshot(&self.service).unwrap_or_default();
        self.service.unload(0);
        self.service.load(0);
        for entry in &self.log {
            assert!(match entry {
                Entry::Record(producer, key, value) => {
                    service_wire::replay(&mut self.service, 0, *producer, key, value.as_deref())
                        .unwrap()
                }
                Entry::Marker(id, marker) => self.service.replay_marker(0, *id, *marker),
            });
        }
        self.service.finish_load(self.now, 0);
        assert_eq!(stored(&snapshot(&self.service).unwrap()), stored(&before));
    }
}
