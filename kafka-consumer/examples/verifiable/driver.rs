//! Either driver behind one blocking call.

use std::time::Duration;

use kafka_consumer::{
    Config, blocking,
    driver::{CommitReport, Error, Event, Handle},
    tokio as asynchronous,
};
use tokio::{runtime, time};

/// How long a poll waits, and so how soon a signal or a command is noticed.
pub const POLL_TIME: Duration = Duration::from_millis(100);

pub enum Driver {
    Blocking(blocking::Consumer),
    Tokio(asynchronous::Consumer, runtime::Runtime),
}

impl Driver {
    pub fn new(config: &Config<'_>, on_tokio: bool) -> Result<Self, Error> {
        if !on_tokio {
            return blocking::Consumer::new(config).map(Self::Blocking);
        }
        let runtime =
            runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let consumer = runtime.block_on(async { asynchronous::Consumer::new(config) })?;
        Ok(Self::Tokio(consumer, runtime))
    }

    pub fn handle(&self) -> Handle {
        match self {
            Self::Blocking(consumer) => consumer.handle(),
            Self::Tokio(consumer, _) => consumer.handle(),
        }
    }

    pub fn commit(&mut self) -> Result<CommitReport, Error> {
        match self {
            Self::Blocking(consumer) => consumer.commit(),
            Self::Tokio(consumer, runtime) => runtime.block_on(consumer.commit()),
        }
    }

    pub fn start_commit(&mut self) {
        match self {
            Self::Blocking(consumer) => consumer.start_commit(),
            Self::Tokio(consumer, _) => consumer.start_commit(),
        };
    }

    pub fn poll(&mut self, timeout: Duration) -> Result<Option<Event<'_>>, Error> {
        match self {
            Self::Blocking(consumer) => consumer.poll(timeout),
            Self::Tokio(consumer, runtime) => {
                let event = async { time::timeout(timeout, consumer.recv_event()).await };
                runtime.block_on(event).ok().transpose()
            }
        }
    }
}
