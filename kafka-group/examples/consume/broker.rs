//! Kafka's part: the coordinator and the offset store, on a log whose writes are durable at once.

use std::time::Duration;

use kafka_group::coordinator::{self, Coordinator};
use kafka_group::service::{GroupService, Reply};
use kafka_offsets::store::{self, Stability, Store, Topic};

use crate::{GROUP, PARTITIONS, Result, TOPIC};

pub const NODE: i32 = 1;
pub const TOPIC_ID: [u8; 16] = [7; 16];

pub struct Broker {
    pub service: GroupService,
    log_end: i64,
}

impl Broker {
    pub fn new() -> Result<Self> {
        let config = coordinator::Config::new().with_partitions(1);
        let coordinator = Coordinator::new(config, getrandom::u64()?)?;
        let store = Store::new(store::Config::new().with_partitions(1))?;
        let mut service = GroupService::new(coordinator, store)?;
        service.set_topic(TOPIC, TOPIC_ID, PARTITIONS);
        service.load(0);
        service.finish_load(Duration::ZERO, 0);
        Ok(Self { service, log_end: 0 })
    }

    /// The next reply, with the number of the connection that it is for.
    pub fn poll_reply(&mut self, now: Duration) -> Option<(u64, Reply)> {
        self.service.handle_timeout(now);
        while let Some(id) = self.service.poll_write().map(|write| write.id()) {
            self.log_end += 1;
            self.service.handle_appended(id, self.log_end);
        }
        self.service.handle_durable(0, self.log_end);
        self.service.poll_reply()
    }

    pub fn committed(&self, partition: i32) -> Result<Option<i64>> {
        let offsets = self.service.store().fetch(GROUP, Stability::Required);
        let offset = offsets.and_then(|offsets| offsets.get(Topic::Name(TOPIC), partition));
        Ok(offset.map_err(|code| format!("error code {code}"))?.map(|it| it.offset()))
    }
}
