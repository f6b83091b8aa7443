//! A consumer on smol, over TLS. `glue.rs` is all that is particular to that runtime.
//!
//! Usage: `smol-example PROPERTIES TOPIC COUNT [HANDLER_MS]`. The file has `bootstrap.servers`,
//! `group.id` and `security.protocol=SSL` or `SASL_SSL`. It prints so many records, commits and closes.

mod glue;

use std::{error::Error, sync::Arc, time::Duration};

use kafka_consumer::{Heap, embedded::Client, properties::Properties};

use self::glue::Smol;

type Failure = Box<dyn Error + Send + Sync>;

fn main() -> Result<(), Failure> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [file, topic, count, rest @ ..] = &args[..] else {
        return Err("usage: smol-example PROPERTIES TOPIC COUNT [HANDLER_MS]".into());
    };
    let work = Duration::from_millis(rest.first().map_or(Ok(0), |millis| millis.parse())?);
    let properties = Properties::parse_bytes(&std::fs::read(file)?)?;
    let config = properties.config()?;
    let tls = config.tls().ok_or("security.protocol must be SSL or SASL_SSL")?;
    let runtime = Smol(Arc::clone(tls.client_config()).into(), boot_time::Instant::now());
    let client = Arc::new(Client::new(&config, runtime)?);
    client.subscribe([topic])?;

    let shared = Arc::clone(&client);
    let network = smol::spawn(async move { shared.run().await });
    let outcome = smol::block_on(smol::spawn(consume(client, count.parse()?, work)));
    // After an error too, the network commits what is processed and leaves the group.
    smol::block_on(network);
    outcome
}

async fn consume(
    client: Arc<Client<'static, Smol, Heap>>,
    count: u64,
    work: Duration,
) -> Result<(), Failure> {
    let mut reader = client.reader(Vec::new())?;
    for _ in 0..count {
        let record = reader.recv().await?;
        // However long this takes, the network's task goes on with heartbeats.
        smol::Timer::after(work).await;
        let value = record.value().unwrap_or_default().escape_ascii();
        println!("{}@{}: {value}", record.partition(), record.offset());
    }
    reader.commit().await?;
    Ok(reader.close().await?)
}
