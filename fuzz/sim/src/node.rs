use std::time::Duration;

use kafka_group::coordinator::Coordinator;
use kafka_group::pattern::Re2Matcher;
use kafka_group::service::GroupService;
use kafka_offsets::store::{self, Store};
use kafka_wire::ErrorCode;

use crate::session::Sessions;
use crate::{Config, Error, share};

/// A broker. It holds the groups of the offsets partitions that it leads.
#[derive(Debug)]
pub(crate) struct Node {
    pub(crate) id: i32,
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) rack: Option<String>,
    pub(crate) is_running: bool,
    pub(crate) groups: GroupService,
    pub(crate) sessions: Sessions,
    pub(crate) share_sessions: share::Sessions,
}

impl Node {
    pub(crate) fn new(id: u16, config: &Config<'_>, seed: u64) -> Result<Self, Error> {
        let partitions = config.offsets_partitions;
        let coordinator = config.coordinator.with_share_groups(config.share.for_coordinator());
        let mut coordinator =
            Coordinator::new(coordinator.with_partitions(partitions.into()), seed)
                .map_err(|error| Error::new(ErrorCode::INVALID_CONFIG, error))?;
        coordinator.set_matcher(Box::new(Re2Matcher));
        coordinator.set_wall_clock(Duration::ZERO, config.wall_clock);
        let store = store::Config::new().with_partitions(partitions.into());
        let store = store.with_max_metadata(config.max_commit_metadata);
        let store = Store::new(store.with_retention(config.offsets_retention))
            .map_err(|error| Error::new(ErrorCode::INVALID_CONFIG, error))?;
        let groups = GroupService::new(coordinator, store)
            .map_err(|error| Error::new(ErrorCode::INVALID_CONFIG, error))?;
        Ok(Self {
            id: id.into(),
            host: format!("node-{id}"),
            port: id.wrapping_add(9092),
            rack: config.racks.iter().cycle().nth(id.into()).map(|&rack| rack.into()),
            is_running: true,
            groups,
            sessions: Sessions::default(),
            share_sessions: share::Sessions::default(),
        })
    }
}
