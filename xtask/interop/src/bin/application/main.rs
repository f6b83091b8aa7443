//! A program on one of the drivers, for scenarios that freeze or kill it. It does what the lines on
//! its standard input say, and prints what happens as JSON lines. Between two lines it is inside its
//! handler for the last record.
//!
//! `application blocking|tokio PROPERTIES`
//!
//! | Line | Does |
//! |---|---|
//! | `subscribe TOPIC`, `pattern REGEX` | subscribes |
//! | `assign TOPIC` | reads partition 0 with no membership |
//! | `recv` | runs the README's loop, and on an error dies with no close |
//! | `poll [N]` | takes events until it has had N more records, or for ever |
//! | `seek TOPIC OFFSET` | moves partition 0 |
//! | `identify` | prints `group_metadata()` |
//! | `freeze`, `sleep` | stops until SIGCONT; in a sleep the monotonic clock stops too |
//! | `commit` | commits, with the record in hand |
//! | `close [MILLISECONDS]` | closes, within that limit or the default, and prints the time taken |
//! | `host NAME MILLISECONDS ADDRESS...` | has lookups of a name take so long, and give these |
//! | `limit-memory BYTES` | makes the process abort if it asks for more |

mod hosts;
mod sleep;

use std::time::{Duration, Instant};
use std::{env, io};

use anyhow::{Result, bail, ensure};
use kafka_consumer::driver::{Error, Event, Handle, Partition, Record};
use kafka_consumer::member::CloseMode;
use kafka_consumer::properties::Properties;
use kafka_consumer::tracker::Target;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use xtask::process::{Signal, send_signal};

fn main() -> Result<()> {
    let args: Vec<_> = env::args().skip(1).collect();
    let [driver, properties] = &args[..] else { bail!("expected a driver and properties") };
    let (properties, runtime) = (Properties::parse(properties)?, Runtime::new()?);
    let config = properties.config()?;
    runtime.block_on(async {
        match driver.as_str() {
            "blocking" => {
                obey(Driver::Blocking(kafka_consumer::blocking::Consumer::new(&config)?)).await
            }
            "tokio" => {
                tokio::spawn(obey(Driver::Tokio(kafka_consumer::tokio::Consumer::new(&config)?)))
                    .await?
            }
            other => bail!("there is no driver {other:?}"),
        }
    })
}

async fn obey(mut driver: Driver) -> Result<()> {
    let (handle, mut line) = (driver.handle(), String::new());
    while io::stdin().read_line(&mut line)? > 0 {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["subscribe", topic] => handle.subscribe([topic])?,
            ["pattern", pattern] => handle.subscribe_pattern(pattern)?,
            ["assign", topic] => handle.assign(topic, 0)?,
            ["recv"] => {
                let error = loop {
                    match driver.recv().await {
                        Ok(record) => print_record(&record),
                        Err(error) => break error,
                    }
                };
                print("recv_failed", json!({"error": error.to_string()}));
                send_signal(std::process::id(), Signal::Kill)?;
            }
            ["poll"] => poll(&mut driver, usize::MAX).await?,
            ["poll", count] => poll(&mut driver, count.parse()?).await?,
            ["seek", topic, offset] => {
                let outcome = handle.seek(topic, 0, Target::offset(offset.parse()?));
                print("sought", json!({"error": outcome.err().map(|error| error.to_string())}));
            }
            ["identify"] => {
                let member = handle.group_metadata().map(|it| (it.member_id, it.generation));
                print("identity", json!({"member": member}));
            }
            ["freeze"] => sleep::freeze(),
            ["sleep"] => sleep::sleep(),
            ["commit"] => driver.commit().await?,
            ["close"] => return close(driver, None).await,
            ["close", limit] => return close(driver, Some(milliseconds(limit)?)).await,
            ["host", name, delay, ref addresses @ ..] => {
                hosts::add(name, milliseconds(delay)?, addresses)?;
            }
            ["limit-memory", bytes] => limit_memory(bytes.parse()?)?,
            _ => bail!("cannot {line:?}"),
        }
        line.clear();
    }
    Ok(())
}

fn milliseconds(text: &str) -> Result<Duration> {
    Ok(Duration::from_millis(text.parse()?))
}

fn limit_memory(bytes: libc::rlim_t) -> Result<()> {
    let limit = libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
    // SAFETY: the pointer is to an `rlimit` that outlives the call.
    let result = unsafe { libc::setrlimit(libc::RLIMIT_DATA, &raw const limit) };
    ensure!(result == 0, "cannot limit memory: {}", io::Error::last_os_error());
    Ok(())
}

async fn close(driver: Driver, limit: Option<Duration>) -> Result<()> {
    let start = Instant::now();
    if let Some(limit) = limit {
        driver.handle().start_close(CloseMode::Default, limit);
    }
    let outcome = match driver {
        Driver::Blocking(consumer) => consumer.close(),
        Driver::Tokio(consumer) => consumer.close().await,
    };
    let error = outcome.err().map(|error| error.to_string());
    print("closed", json!({"elapsed_ms": start.elapsed().as_millis(), "error": error}));
    Ok(())
}

async fn poll(driver: &mut Driver, mut records: usize) -> Result<()> {
    let list = |partitions: &[Partition]| -> Value {
        partitions.iter().map(|it| json!({"topic": it.topic, "partition": it.partition})).collect()
    };
    while records > 0 {
        match driver.next_event().await? {
            Some(Event::Record(record)) => {
                print_record(&record);
                records -= 1;
            }
            Some(Event::Assigned { partitions, generation, .. }) => {
                print(
                    "partitions_assigned",
                    json!({"partitions": list(&partitions), "generation": generation}),
                );
            }
            Some(Event::Revoked { partitions, .. }) => {
                print(
                    "partitions_revoked",
                    json!({"partitions": list(&partitions), "lost": false}),
                );
            }
            Some(Event::Lost { partitions, .. }) => {
                print("partitions_revoked", json!({"partitions": list(&partitions), "lost": true}));
            }
            Some(Event::Problem(problem)) => {
                print(
                    "problem",
                    json!({"text": problem.to_string(), "needs_attention": problem.needs_attention()}),
                );
            }
            _ => {}
        }
    }
    Ok(())
}

/// The harness keeps no topic with a record, so the key stands for it. A long value is cut.
fn print_record(record: &Record<'_>) {
    let fields = json!({
        "key": record.topic(),
        "partition": record.partition(),
        "offset": record.offset(),
        "value": record.value().map(|value| String::from_utf8_lossy(&value[..value.len().min(64)])),
    });
    print("record_data", fields);
}

fn print(name: &str, mut fields: Value) {
    (fields["name"], fields["timestamp"]) = (name.into(), interop::now_ms().into());
    println!("{fields}");
}

enum Driver {
    Blocking(kafka_consumer::blocking::Consumer),
    Tokio(kafka_consumer::tokio::Consumer),
}

impl Driver {
    fn handle(&self) -> Handle {
        match self {
            Self::Blocking(consumer) => consumer.handle(),
            Self::Tokio(consumer) => consumer.handle(),
        }
    }

    async fn recv(&mut self) -> Result<Record<'_>, Error> {
        match self {
            Self::Blocking(consumer) => consumer.recv(),
            Self::Tokio(consumer) => consumer.recv().await,
        }
    }

    async fn commit(&mut self) -> Result<(), Error> {
        match self {
            Self::Blocking(consumer) => consumer.commit().map(drop),
            Self::Tokio(consumer) => consumer.commit().await.map(drop),
        }
    }

    async fn next_event(&mut self) -> Result<Option<Event<'_>>, Error> {
        match self {
            Self::Blocking(consumer) => consumer.poll(interop::WAIT_LIMIT),
            Self::Tokio(consumer) => consumer.recv_event().await.map(Some),
        }
    }
}
