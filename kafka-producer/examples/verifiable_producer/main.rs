//! The command line and the events of Apache Kafka's `VerifiableProducer`, on either driver. Unlike
//! Java's tool it keeps the producer's safe defaults, so it is idempotent.

mod options;

use std::{
    error::Error,
    io::{self, BufWriter, Write},
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
        mpsc::{self, Receiver, SyncSender},
    },
    thread,
    time::{Duration, Instant, SystemTime},
};

use kafka_producer::{
    Failure, Record, blocking,
    driver::{self, Delivery},
};
use serde_json::{Value, json};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::options::Options;

type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// A record's key and value, and what came of sending it.
type Sent = (Option<String>, String, std::result::Result<Delivery, driver::Error>);

fn main() -> ExitCode {
    let outcome = match Options::from_env() {
        Ok(Some(options)) => run(options),
        Ok(None) => writeln!(io::stdout(), "{}", options::USAGE).map(|()| 0).map_err(Into::into),
        Err(error) => Err(error.to_string().into()),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("verifiable_producer: {error}");
            ExitCode::FAILURE
        },
        ExitCode::from,
    )
}

/// Gives the exit status, which as in Java is 0 even if records have failed.
fn run(options: Options) -> Result<u8> {
    for key in options.properties.ignored() {
        eprintln!("verifiable_producer: {key} has no effect");
    }
    let signal = Arc::new(AtomicUsize::new(0));
    for number in [SIGTERM, SIGINT] {
        signal_hook::flag::register_usize(number, Arc::clone(&signal), number as usize)?;
    }
    let (topic, target) =
        (options.topic.clone(), options.throughput.map_or(json!(-1), Value::from));
    let (reports, inbox) = mpsc::sync_channel(1 << 16);
    let source = Source { options, signal: Arc::clone(&signal), start: Instant::now(), count: 0 };
    let sending = if source.options.on_tokio {
        start_on_tokio(source, reports)?
    } else {
        start_blocking(source, reports)?
    };

    let (start, mut out) = (Instant::now(), BufWriter::new(io::stdout()));
    emit(&mut out, "startup_complete", &[])?;
    let (sent, acked) = print_outcomes(&mut out, &topic, &inbox)?;
    sending.join().or(Err("the sending thread has panicked"))?;
    emit(&mut out, "shutdown_complete", &[])?;
    let average = json!(acked as f64 / start.elapsed().as_secs_f64());
    let totals = [
        ("sent", json!(sent)),
        ("acked", json!(acked)),
        ("target_throughput", target),
        ("avg_throughput", average),
    ];
    emit(&mut out, "tool_data", &totals)?;
    out.flush()?;
    Ok(match signal.load(Ordering::Relaxed) {
        0 => 0,
        number => 128 + number as u8,
    })
}

// Every failure is printed from its delivery, so what `close` says of them is not needed.
fn start_blocking(mut source: Source, reports: SyncSender<Sent>) -> Result<thread::JoinHandle<()>> {
    let producer = blocking::Producer::new(&source.options.properties.config()?)?;
    Ok(thread::spawn(move || {
        while let Some((key, value)) = source.next() {
            let sent = producer.send(&source.record(&key, &value));
            _ = reports.send((key, value, sent));
        }
        _ = producer.close();
    }))
}

fn start_on_tokio(mut source: Source, reports: SyncSender<Sent>) -> Result<thread::JoinHandle<()>> {
    let producer = kafka_producer::tokio::Producer::new(&source.options.properties.config()?)?;
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    // It is the runtime's only task, so it may sleep between records.
    let task = runtime.spawn(async move {
        while let Some((key, value)) = source.next() {
            let sent = producer.send(&source.record(&key, &value)).await;
            _ = reports.send((key, value, sent));
        }
        _ = producer.close().await;
    });
    Ok(thread::spawn(move || runtime.block_on(task).expect("the task does not panic")))
}

struct Source {
    options: Options,
    signal: Arc<AtomicUsize>,
    start: Instant,
    count: u64,
}

impl Source {
    /// Waits until the next record is due, and gives its key and value.
    fn next(&mut self) -> Option<(Option<String>, String)> {
        let (options, number) = (&self.options, self.count);
        // As in Java, a throughput of 0 sends one record.
        let is_early =
            |rate| u128::from(number) * 1000 > self.start.elapsed().as_millis() * u128::from(rate);
        loop {
            if Some(number) == options.max_messages || self.signal.load(Ordering::Relaxed) != 0 {
                return None;
            }
            if !options.throughput.is_some_and(is_early) {
                break;
            }
            thread::sleep(Duration::from_millis(1));
        }
        self.count += 1;
        let value =
            options.value_prefix.map_or(number.to_string(), |prefix| format!("{prefix}.{number}"));
        Some((options.repeating_keys.map(|keys| (number % keys).to_string()), value))
    }

    fn record<'a>(&'a self, key: &'a Option<String>, value: &'a str) -> Record<'a> {
        let record = Record::nullable(
            &self.options.topic,
            key.as_deref().map(str::as_bytes),
            Some(value.as_bytes()),
        );
        match self.options.create_time {
            Some(first) => record.with_timestamp(
                (first as i64).saturating_add(self.start.elapsed().as_millis() as i64),
            ),
            None => record,
        }
    }
}

/// Gives how many records were sent, and how many written.
fn print_outcomes(
    out: &mut impl Write,
    topic: &str,
    inbox: &Receiver<Sent>,
) -> io::Result<(u64, u64)> {
    let (mut count, mut acked) = (0, 0);
    // Lines are flushed whenever there is a wait.
    while let Ok((key, value, sent)) =
        inbox.try_recv().or_else(|_| out.flush().ok().and_then(|()| inbox.recv().ok()).ok_or(()))
    {
        let outcome = match sent {
            Ok(mut delivery) => {
                let outcome =
                    delivery.outcome().map_or_else(|| out.flush().map(|()| delivery.wait()), Ok)?;
                outcome.map_err(|error| match error.failure() {
                    Failure::NotWritten(_) => ("NotWritten", error.to_string()),
                    Failure::Unknown(_) => ("Unknown", error.to_string()),
                })
            }
            Err(error) => Err(("Refused", error.to_string())),
        };
        let (key, value, topic) =
            (("key", json!(key)), ("value", json!(value)), ("topic", json!(topic)));
        count += 1;
        match outcome {
            Ok(written) => {
                let place = (
                    ("offset", json!(written.offset.unwrap_or(-1))),
                    ("partition", json!(written.partition)),
                );
                emit(out, "producer_send_success", &[key, value, place.0, topic, place.1])?;
                acked += 1;
            }
            Err((kind, message)) => {
                let error =
                    (("exception", json!(format!("class {kind}"))), ("message", json!(message)));
                emit(out, "producer_send_error", &[topic, key, value, error.0, error.1])?;
            }
        }
    }
    out.flush().map(|()| (count, acked))
}

fn emit(out: &mut impl Write, name: &str, fields: &[(&str, Value)]) -> io::Result<()> {
    let timestamp = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
    write!(out, r#"{{"timestamp":{timestamp},"name":"{name}""#)?;
    fields.iter().try_for_each(|(key, value)| write!(out, r#","{key}":{value}"#))?;
    writeln!(out, "}}")
}
