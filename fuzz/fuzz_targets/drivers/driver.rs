//! Either driver behind one async interface. The blocking one's futures are always ready.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_core::Stream;
use kafka_consumer::driver::{Error, Event, OwnedRecord};
use kafka_consumer::{Config, blocking};
use kafka_sim::Process;

pub enum Either<B, T> {
    Blocking(B),
    Tokio(T),
}

pub type Simulation = Either<kafka_sim::blocking::Simulation, kafka_sim::tokio::Simulation>;
pub type Consumer = Either<blocking::Consumer, kafka_consumer::tokio::Consumer>;
pub type Split = Either<blocking::PartitionRecords, kafka_consumer::tokio::PartitionStream>;

/// Makes the same call on either driver. With `await`, it gives `None` if tokio's call is cancelled
/// after `patience`.
macro_rules! either {
    ($value:expr, $patience:expr, $it:ident => await $call:expr) => {
        match $value {
            $crate::driver::Either::Blocking($it) => Some($call),
            $crate::driver::Either::Tokio($it) => $crate::driver::within($patience, $call).await,
        }
    };
    ($value:expr, $it:ident => $call:expr) => {
        match $value {
            $crate::driver::Either::Blocking($it) => $call,
            $crate::driver::Either::Tokio($it) => $call,
        }
    };
}
pub(crate) use either;

pub async fn within<T>(patience: Option<Duration>, call: impl Future<Output = T>) -> Option<T> {
    match patience {
        Some(time) => tokio::time::timeout(time, call).await.ok(),
        None => Some(call.await),
    }
}

/// Runs a future whose waits all block.
pub fn finish<T>(work: impl Future<Output = T>) -> T {
    match pin!(work).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => unreachable!("nothing awaits on the blocking driver"),
    }
}

impl Simulation {
    pub fn consumer(&self, config: &Config<'_>) -> Result<(Consumer, Process), Error> {
        match self {
            Self::Blocking(it) => {
                it.consumer_with_process(config).map(|(it, of)| (Either::Blocking(it), of))
            }
            Self::Tokio(it) => {
                it.consumer_with_process(config).map(|(it, of)| (Either::Tokio(it), of))
            }
        }
    }
}

impl Consumer {
    pub async fn poll(&mut self, timeout: Duration) -> Option<Result<Event<'_>, Error>> {
        match self {
            Self::Blocking(it) => it.poll(timeout).transpose(),
            Self::Tokio(it) => within(Some(timeout), it.recv_event()).await,
        }
    }

    /// The next item of tokio's stream, whose end becomes an error again.
    pub async fn next(&mut self, patience: Option<Duration>) -> Option<Result<OwnedRecord, Error>> {
        match self {
            Self::Blocking(it) => Some(it.recv_owned()),
            Self::Tokio(it) => {
                let item = within(patience, poll_fn(|cx| Pin::new(&mut *it).poll_next(cx))).await?;
                item.or_else(|| Some(Err(kafka_consumer::Error::Closed.into())))
            }
        }
    }

    pub fn split(&self, topic: &str, partition: i32) -> Result<Split, Error> {
        match self {
            Self::Blocking(it) => it.split(topic, partition).map(Either::Blocking),
            Self::Tokio(it) => it.split(topic, partition).map(Either::Tokio),
        }
    }
}

impl Split {
    pub async fn next(&mut self) -> Option<OwnedRecord> {
        match self {
            Self::Blocking(it) => it.next(),
            Self::Tokio(it) => it.recv().await,
        }
    }
}
