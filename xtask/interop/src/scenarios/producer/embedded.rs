//! The producer for any async runtime, here on tokio's sockets.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use embedded_io_adapters::tokio_1::FromTokio;
use interop::{Context, WAIT_LIMIT, now_ms};
use kafka_producer::embedded::{Address, Client, Error, Runtime};
use kafka_producer::{Compression, Config, Disconnect};
use tokio::net::TcpStream;

use super::{ensure_log, to_send};
use crate::scenarios::records::sample;

pub struct Tokio(Instant);

impl Tokio {
    pub fn new() -> Self {
        Self(Instant::now())
    }
}

impl Runtime for Tokio {
    type Lock<T> = Mutex<T>;
    type Stream = FromTokio<TcpStream>;

    async fn connect(&self, to: Address<'_>) -> Result<Self::Stream, Disconnect> {
        Ok(FromTokio::new(TcpStream::connect((to.host, to.port)).await?))
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }

    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    fn entropy(&self) -> [u8; 16] {
        fastrand::u128(..).to_le_bytes()
    }
}

pub fn run(cx: &Context<'_>) -> Result<()> {
    let topic = cx.topic(&*cx.kafka()?, 1)?;
    let config = Config::new(&topic.bootstrap).with_compression(Compression::Snappy);
    let client = Arc::new(Client::new(&config, Tokio::new())?);
    let (records, runtime) =
        (sample(0, cx.pick(300, 5_000), now_ms()), tokio::runtime::Runtime::new()?);

    let network = client.clone();
    let network = runtime.spawn(async move { network.run().await });
    let (name, all) = (topic.name.clone(), records.clone());
    let sending = runtime.spawn(async move {
        let (last, others) = all.split_last().expect("there are records");
        for record in others {
            client.send(&to_send(&name, record)).await?;
        }
        let written = client.deliver(&to_send(&name, last)).await?;
        client.close(WAIT_LIMIT).await?;
        Ok::<_, Error>(written.offset)
    });
    let last_offset = runtime.block_on(sending)??;
    runtime.block_on(network)?;
    ensure!(last_offset == Some(records.len() as i64 - 1), "the last is at {last_offset:?}");
    ensure_log(cx, interop::Client::Java, &topic, &records)
}
