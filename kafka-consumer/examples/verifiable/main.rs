//! The command line and the events of Apache Kafka's `VerifiableConsumer`, on either driver,
//! so that one test can drive Java's consumer and this one alike.

mod driver;
mod ending;
mod flags;
mod options;
mod output;
mod tally;

use std::{
    error::Error,
    io, mem,
    process::ExitCode,
    sync::mpsc::{self, Receiver},
    thread,
    time::{Duration, Instant},
};

use kafka_consumer::{
    driver::{Error as DriverError, Event, Handle, Partition},
    member::{CloseMode, Reason},
    tracker::{AckMode, CommitPolicy, Receipt, Scope},
};
use serde_json::{Value, json};
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    iterator::Signals,
};

use crate::{
    driver::{Driver, POLL_TIME},
    ending::is_fatal,
    options::Options,
    output::emit,
    tally::Tally,
};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    let outcome = Options::from_env().and_then(|options| match options {
        Some(options) => Run::start(options)?.finish(),
        None => {
            println!("{}", options::USAGE);
            Ok(ExitCode::SUCCESS)
        }
    });
    outcome.unwrap_or_else(|error| {
        eprintln!("verifiable: {error}");
        ExitCode::FAILURE
    })
}

enum Input {
    Signal(i32),
    Line(String),
}

/// A record that has been taken and is not finished.
struct Work {
    topic: String,
    partition: i32,
    receipt: Receipt,
    fields: Option<Vec<(&'static str, Value)>>,
}

struct Run {
    options: Options,
    driver: Driver,
    consumer: Handle,
    inputs: Receiver<Input>,
    unfinished: Vec<Work>,
    tally: Tally,
    taken: u64,
    signal: Option<i32>,
}

impl Run {
    fn start(options: Options) -> Result<Self> {
        for key in options.properties.ignored() {
            eprintln!("verifiable: {key} has no effect");
        }
        let config = options.properties.config()?;
        let policy =
            if options.auto_commit { CommitPolicy::Automatic } else { CommitPolicy::OnHandOver };
        let mode = if options.shuffle_acks > 0 { AckMode::Explicit } else { AckMode::InOrder };
        let offsets = config.offsets().with_commit_policy(policy).with_ack_mode(mode);
        let driver = Driver::new(&config.with_offsets(offsets), options.on_tokio)?;

        let (sender, inputs) = mpsc::channel();
        let (mut signals, lines) = (Signals::new([SIGTERM, SIGINT])?, sender.clone());
        thread::spawn(move || {
            signals.forever().try_for_each(|signal| sender.send(Input::Signal(signal)))
        });
        thread::spawn(move || {
            io::stdin()
                .lines()
                .map_while(io::Result::ok)
                .try_for_each(|line| lines.send(Input::Line(line)))
        });
        Ok(Self {
            options,
            consumer: driver.handle(),
            driver,
            inputs,
            unfinished: Vec::new(),
            tally: Tally::default(),
            taken: 0,
            signal: None,
        })
    }

    fn finish(mut self) -> Result<ExitCode> {
        emit("startup_complete", &[])?;
        let outcome = self.consume();
        let outcome = outcome.and(self.close());
        ending::report(outcome, self.signal)
    }

    fn consume(&mut self) -> Result {
        self.consumer.subscribe(&self.options.topics)?;
        while self.options.max_messages.is_none_or(|limit| self.taken < limit) {
            match self.inputs.try_recv() {
                Ok(Input::Signal(signal)) => {
                    self.signal = Some(signal);
                    return Ok(emit("shutdown_requested", &[])?);
                }
                Ok(Input::Line(line)) => self.obey(&line)?,
                Err(_) => _ = self.step()?,
            }
        }
        Ok(())
    }

    fn close(&mut self) -> Result {
        self.drain()?;
        if self.options.auto_commit {
            // Closing acks nothing, and the last record is finished.
            self.driver.start_commit();
        }
        self.consumer.start_close(CloseMode::Default, self.options.close_timeout);
        while self.step()? {}
        Ok(())
    }

    /// Deals with one record or event, and says whether there can be more.
    fn step(&mut self) -> Result<bool> {
        let idle = self.tally.is_empty() && self.unfinished.is_empty();
        match self.driver.poll(if idle { POLL_TIME } else { Duration::ZERO }) {
            Ok(Some(Event::Record(record))) => {
                self.unfinished.push(Work {
                    topic: record.topic().to_owned(),
                    partition: record.partition(),
                    receipt: record.receipt(),
                    fields: self.options.verbose.then(|| output::record_fields(&record)),
                });
                self.taken += 1;
                if self.unfinished.len() > self.options.shuffle_acks {
                    self.finish_one()?;
                }
            }
            Ok(Some(Event::Assigned { partitions, .. })) => {
                self.drain()?;
                let entry = |of: &Partition| json!({"topic": of.topic, "partition": of.partition, "paused": of.paused});
                emit(
                    "partitions_assigned",
                    &[("partitions", partitions.iter().map(entry).collect())],
                )?;
            }
            Ok(Some(Event::Revoked { partitions, reason, .. })) => {
                self.give_up(&partitions, false, reason)?
            }
            Ok(Some(Event::Lost { partitions, reason, .. })) => {
                self.give_up(&partitions, true, reason)?
            }
            Ok(Some(Event::Problem(problem))) if is_fatal(&problem) => {
                return Err(problem.to_string().into());
            }
            Ok(Some(Event::Problem(problem))) => eprintln!("verifiable: {problem}"),
            Ok(Some(Event::Committed(report))) if !report.is_success() => {
                eprintln!("verifiable: {report}")
            }
            Ok(Some(Event::Closed)) => return Ok(false),
            Ok(Some(_)) => {}
            Ok(None) => self.drain()?,
            Err(error) if error.is_closed() => return Ok(false),
            Err(error) => return Err(error.into()),
        }
        Ok(true)
    }

    fn finish_one(&mut self) -> Result {
        let work = self.unfinished.swap_remove(fastrand::usize(..self.unfinished.len()));
        let started = Instant::now();
        thread::sleep(self.options.process_time);
        if let Some(fields) = &work.fields {
            emit("record_data", fields)?;
        }
        self.tally.add(work.topic, work.partition, work.receipt.offset(), started);
        if self.options.shuffle_acks > 0 {
            self.consumer.ack(work.receipt);
        }
        if self.tally.is_due() { self.report() } else { Ok(()) }
    }

    /// Finishes and reports every record that has been taken.
    fn drain(&mut self) -> Result {
        while !self.unfinished.is_empty() {
            self.finish_one()?;
        }
        self.report()
    }

    fn report(&mut self) -> Result {
        let tally = mem::take(&mut self.tally);
        if tally.is_empty() {
            return Ok(());
        }
        emit("records_consumed", &tally.consumed())?;
        if !self.options.auto_commit {
            match self.driver.commit() {
                Ok(report) | Err(DriverError::Commit(report)) => {
                    emit("offsets_committed", &tally.committed(&report))?
                }
                Err(error) => eprintln!("verifiable: the commit failed: {error}"),
            }
        }
        Ok(())
    }

    fn give_up(&mut self, partitions: &[Partition], lost: bool, reason: Reason) -> Result {
        self.drain()?;
        let partitions =
            partitions.iter().map(|of| json!({"topic": of.topic, "partition": of.partition}));
        let fields = [
            ("partitions", partitions.collect()),
            ("lost", json!(lost)),
            ("reason", json!(reason.to_string())),
        ];
        Ok(emit("partitions_revoked", &fields)?)
    }

    fn obey(&mut self, line: &str) -> Result {
        let words: Vec<&str> = line.split_whitespace().collect();
        let scope = match words[..] {
            [] => return Ok(()),
            [_] => Some(Scope::All),
            [_, topic, partition] => {
                partition.parse().ok().map(|partition| Scope::Partition(topic, partition))
            }
            _ => None,
        };
        self.drain()?;
        let obeyed = match (words[0], scope) {
            ("pause", Some(scope)) => self.consumer.pause(scope).map(|()| "paused"),
            ("resume", Some(scope)) => self.consumer.resume(scope).map(|()| "resumed"),
            _ => {
                eprintln!(
                    "verifiable: {line:?} is not pause or resume, alone or with TOPIC PARTITION"
                );
                return Ok(());
            }
        };
        match (obeyed, scope) {
            (Ok(name), Some(Scope::Partition(topic, partition))) => {
                emit(name, &[("topic", json!(topic)), ("partition", json!(partition))])?;
            }
            (Ok(name), _) => emit(name, &[])?,
            (Err(error), _) => eprintln!("verifiable: {line:?}: {error}"),
        }
        Ok(())
    }
}
