//! A transactional producer on any of the three drivers, behind calls that block.

use std::fmt;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use interop::WAIT_LIMIT;
use kafka_producer::embedded::{self, Buffers};
use kafka_producer::transaction::{GroupMember, Offset, TransactionError};
use kafka_producer::{Config, Fixed, Record, blocking, driver};
use tokio::runtime::Runtime;

use crate::scenarios::producer::embedded::Tokio;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    Blocking,
    /// Each call is a spawned task.
    Tokio,
    /// The client for any async runtime, on storage that needs no heap.
    Fixed,
}

#[derive(Clone, Copy, Debug)]
pub enum Call {
    Begin,
    Send(&'static str),
    Flush,
    /// For partition 0 of the topic, in the group that has the topic's name.
    SendOffset(i64),
    Commit,
    Abort,
}

pub struct Producer {
    client: Client,
    topic: String,
    runtime: Runtime,
}

/// The default length of a name is too short for this harness's.
type Storage = Fixed<2, 8, 4, 4, 1024, 96>;

#[derive(Clone)]
enum Client {
    Blocking(blocking::Producer),
    Tokio(kafka_producer::tokio::Producer),
    Fixed(Arc<embedded::Client<'static, Tokio, Storage>>),
}

/// The drivers' calls differ in nothing but `.await`.
macro_rules! make {
    ($call:ident, $client:ident, $topic:ident $(, $await:tt)?) => {
        match $call {
            Call::Begin => $client.begin_transaction()$(.$await)??,
            Call::Send(value) => _ = $client.send(&Record::new(&$topic, value))$(.$await)??,
            Call::Flush => $client.flush()$(.$await)??,
            Call::SendOffset(next) => {
                let offsets = [Offset::new(&$topic, 0, next)];
                $client.send_offsets(&GroupMember::outside(&$topic), &offsets)$(.$await)??;
            }
            Call::Commit => $client.commit_transaction()$(.$await)??,
            Call::Abort => $client.abort_transaction()$(.$await)??,
        }
    };
}

impl Producer {
    pub fn start(driver: Driver, config: &Config<'_>, topic: &str) -> Result<Self> {
        let runtime = Runtime::new()?;
        let client = match driver {
            Driver::Blocking => Client::Blocking(blocking::Producer::new(config)?),
            Driver::Tokio => Client::Tokio(kafka_producer::tokio::Producer::new(config)?),
            Driver::Fixed => {
                // These stand for a firmware's statics.
                let machine = Box::leak(Box::new(kafka_producer::Producer::<Storage>::vacant()));
                let buffers = Box::leak(Box::new(Buffers::<4, 0>::new()));
                let client = embedded::Client::with_buffers(config, Tokio::new(), machine, buffers);
                let client = Arc::new(client?);
                let network = client.clone();
                runtime.spawn(async move { network.run().await });
                Client::Fixed(client)
            }
        };
        Ok(Self { client, topic: topic.into(), runtime })
    }

    /// Makes the calls in turn, up to the first that fails.
    pub fn call(&self, calls: &[Call]) -> Result<()> {
        calls.iter().try_for_each(|&call| self.make(call).map_err(|it| it.context(call)))
    }

    /// Makes calls, one of which must fail with an error of the transaction.
    pub fn fail(&self, calls: &[Call]) -> Result<TransactionError> {
        let Err(error) = self.call(calls) else { bail!("{calls:?} did not fail") };
        match (error.downcast_ref(), error.downcast_ref()) {
            (Some(&driver::Error::Transaction { error, .. }), _)
            | (_, Some(&embedded::Error::Transaction(error))) => Ok(error),
            _ => Err(error),
        }
    }

    /// Drops it as a program would. The client with no heap can send nothing then, and is closed.
    pub fn abandon(self) -> Result<()> {
        let Self { client, runtime, .. } = self;
        match client {
            Client::Blocking(client) => drop(client),
            Client::Tokio(client) => runtime.block_on(runtime.spawn(async { drop(client) }))?,
            Client::Fixed(client) => {
                let error = runtime.block_on(client.close(WAIT_LIMIT)).err();
                error.ok_or(anyhow!("a close has aborted a transaction without a word"))?;
            }
        }
        Ok(())
    }

    fn make(&self, call: Call) -> Result<()> {
        let topic = self.topic.clone();
        let task = match self.client.clone() {
            Client::Blocking(client) => {
                make!(call, client, topic);
                return Ok(());
            }
            Client::Tokio(client) => self.runtime.spawn(async move {
                make!(call, client, topic, await);
                Ok(())
            }),
            Client::Fixed(client) => self.runtime.spawn(async move {
                make!(call, client, topic, await);
                Ok(())
            }),
        };
        self.runtime.block_on(task)?
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Blocking => "blocking",
            Self::Tokio => "tokio",
            Self::Fixed => "no-heap",
        })
    }
}
