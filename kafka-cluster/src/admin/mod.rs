//! A client for everything but records: topics, offsets, groups, and any request of `kafka-wire`.
//!
//! Each method of [`Admin`] gives a call. A thread [waits](Call::wait) for it, and a task in any
//! runtime awaits it. The call finds its brokers, and is retried until its deadline.
//!
//! ```no_run
//! use kafka_cluster::{Admin, Config, admin::NewTopic};
//!
//! # async fn run() -> Result<(), kafka_cluster::admin::Error> {
//! let admin = Admin::new(&Config::new("localhost:9092"))?;
//! admin.create_topics([NewTopic::new("orders").with_partitions(6)]).wait()?;
//! for ((topic, partition), offset) in admin.end_offsets(["orders"]).await? {
//!     println!("{topic}-{partition} ends at {offset}");
//! }
//! # Ok(())
//! # }
//! ```

mod call;
mod commits;
mod destination;
mod error;
mod exchange;
mod failure;
mod groups;
mod lag;
mod leaders;
mod metadata;
mod offsets;
mod raw;
mod reply;
mod retry;
mod routing;
mod settings;
mod share_offsets;
mod state;
mod topic_metadata;
mod topics;

use std::{fmt, string::String, sync::Arc, time::Duration};

pub use self::{
    call::{BatchCall, Call},
    commits::{Commit, Reset},
    destination::Destination,
    error::{Error, ErrorKind},
    groups::{Group, GroupListing, GroupProtocol, Member},
    lag::{Lag, ShareLag},
    metadata::{Broker, ClusterDescription},
    offsets::{Partitions, TimedOffset},
    reply::Reply,
    settings::Setting,
    share_offsets::ShareOffset,
    topic_metadata::{Partition, Topic},
    topics::NewTopic,
};
use self::{retry::Context, state::Running};
use crate::{Config, Login, network::Shared as _};

/// A topic's name and a partition's number.
pub type TopicPartition = (String, i32);

/// Administers a cluster. See the [module](self).
///
/// It is cheap to clone, and works from any number of threads and tasks at once. The clones share
/// one thread and its connections, which end when the last clone and the last call are dropped.
#[derive(Clone)]
pub struct Admin {
    running: Arc<Running>,
    timeout: Duration,
}

impl Admin {
    /// Makes a client, which connects at its first call. Whatever the settings say, asking about a
    /// topic never creates it.
    pub fn new(config: &Config<'_>) -> Result<Self, Error> {
        Ok(Self { running: Arc::new(Running::start(config)?), timeout: config.api_timeout() })
    }

    /// A clone whose calls may take this long, in place of `default.api.timeout.ms`.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { timeout, ..self.clone() }
    }

    /// Replaces the SASL credentials, as when a token has been refreshed.
    pub fn set_login(&self, login: Login<'_>) -> Result<(), Error> {
        self.running.shared().lock().0.cluster.set_login(login)?;
        // A login may be waiting for a token.
        self.running.shared().notify();
        Ok(())
    }

    /// A call whose time runs from when it is first waited for.
    fn call<'a, T, F>(&self, body: impl FnOnce(Context) -> F + Send + 'a) -> Call<'a, T>
    where
        F: Future<Output = Result<T, Error>> + Send + 'a,
    {
        let (running, timeout) = (Arc::clone(&self.running), self.timeout);
        Call::new(async move { body(Context::start(running, timeout)).await })
    }
}

impl fmt::Debug for Admin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admin").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}
