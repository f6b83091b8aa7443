//! The command line and the events of Apache Kafka's `VerifiableShareConsumer`, on either driver, so
//! that one test can drive Java's share consumer and this one alike.

#[path = "../verifiable/driver.rs"]
mod driver;
#[path = "../verifiable/ending.rs"]
mod ending;
#[path = "../verifiable/flags.rs"]
mod flags;
mod offsets;
mod options;
#[path = "../verifiable/output.rs"]
mod output;

use std::{error::Error, mem, process::ExitCode, thread, time::Duration};

use kafka_consumer::{
    driver::{Error as DriverError, Event, Handle},
    member::CloseMode,
    share::{AckType, Outcome},
    tracker::{Acked, Receipt},
};
use serde_json::{Value, json};
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    iterator::Signals,
};

use crate::{
    driver::{Driver, POLL_TIME},
    offsets::Offsets,
    options::{Mode, Options},
    output::emit,
};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// As many as one poll of Java's consumer asks for.
const MOST_IN_A_LINE: u64 = 500;
const CLOSE_TIMEOUT: Duration = Duration::from_secs(30);

fn main() -> ExitCode {
    let outcome = Options::from_env().and_then(|options| match options {
        Some(options) => Run::start(options)?.finish(),
        None => {
            println!("{}", options::USAGE);
            Ok(ExitCode::SUCCESS)
        }
    });
    outcome.unwrap_or_else(|error| {
        eprintln!("verifiable_share: {error}");
        ExitCode::FAILURE
    })
}

struct Run {
    options: Options,
    driver: Driver,
    consumer: Handle,
    signals: Signals,
    signal: Option<i32>,
    /// The records since the last `records_consumed` line.
    consumed: Offsets,
    /// The records whose acknowledgements have no outcome yet.
    unanswered: Offsets,
    confirmed: u64,
}

impl Run {
    fn start(options: Options) -> Result<Self> {
        for key in options.properties.ignored() {
            eprintln!("verifiable_share: {key} has no effect");
        }
        let driver = Driver::new(&options.properties.config()?, options.on_tokio)?;
        Ok(Self {
            options,
            consumer: driver.handle(),
            driver,
            signals: Signals::new([SIGTERM, SIGINT])?,
            signal: None,
            consumed: Offsets::default(),
            unanswered: Offsets::default(),
            confirmed: 0,
        })
    }

    fn finish(mut self) -> Result<ExitCode> {
        emit("startup_complete", &[])?;
        let outcome = self.set_offset_reset().and_then(|()| self.consume());
        let outcome = outcome.and(self.close());
        ending::report(outcome, self.signal)
    }

    fn set_offset_reset(&self) -> Result {
        let Some(strategy) = self.options.offset_reset.as_deref() else { return Ok(()) };
        let change = [("share.auto.offset.reset", Some(strategy))];
        self.consumer.admin()?.change_group_settings(&self.options.group, change).wait()?;
        Ok(emit("offset_reset_strategy_set", &[("offsetResetStrategy", json!(strategy))])?)
    }

    fn consume(&mut self) -> Result {
        self.consumer.subscribe([&self.options.topic])?;
        let limit = self.options.max_messages.unwrap_or(u64::MAX);
        while self.confirmed < limit {
            self.signal = self.signals.pending().next();
            if self.signal.is_some() {
                return Ok(emit("shutdown_requested", &[])?);
            }
            if self.confirmed + self.unanswered.len() >= limit {
                // The outcomes then come before any record, and tell whether more are needed.
                self.commit(Mode::Sync)?;
            }
            self.step()?;
        }
        Ok(())
    }

    fn close(&mut self) -> Result {
        self.print_consumed()?;
        self.consumer.start_close(CloseMode::Default, CLOSE_TIMEOUT);
        while self.step()? {}
        Ok(())
    }

    /// Deals with one record or event, and says whether there can be more.
    fn step(&mut self) -> Result<bool> {
        match self.driver.poll(if self.consumed.is_empty() { POLL_TIME } else { Duration::ZERO }) {
            Ok(Some(Event::Record(record))) => {
                let fields = self.options.verbose.then(|| {
                    let mut fields = output::record_fields(&record);
                    fields.push(("delivery_count", json!(record.delivery_count())));
                    fields
                });
                let (partition, receipt) = (record.partition(), record.receipt());
                self.process(partition, receipt, fields.as_deref())?;
            }
            Ok(Some(Event::Acknowledged {
                partition,
                first_offset,
                last_offset,
                ack_type,
                outcome,
                ..
            })) => {
                // The consumer also acknowledges gaps, and releases records that we never took.
                let ours = self.unanswered.take(partition, first_offset, last_offset);
                let error = (outcome != Outcome::Confirmed).then(|| outcome.to_string());
                self.print_acknowledged(&ours, ack_type, error.as_deref())?;
            }
            Ok(Some(Event::Problem(problem))) if ending::is_fatal(&problem) => {
                return Err(problem.to_string().into());
            }
            Ok(Some(Event::Problem(problem))) => eprintln!("verifiable_share: {problem}"),
            Ok(Some(Event::Closed)) => return Ok(false),
            Ok(Some(_)) => {}
            Ok(None) => self.end_batch()?,
            Err(error) if error.is_closed() => return Ok(false),
            Err(error) => return Err(error.into()),
        }
        Ok(true)
    }

    fn process(
        &mut self,
        partition: i32,
        receipt: Receipt,
        fields: Option<&[(&str, Value)]>,
    ) -> Result {
        let offset = receipt.offset();
        let mut renewals = 0;
        let (ack_type, acked) = loop {
            // A line lists no offset twice.
            if self.consumed.contains(partition, offset) {
                self.print_consumed()?;
            }
            thread::sleep(self.options.process_time);
            if let Some(fields) = fields {
                emit("record_data", fields)?;
            }
            self.consumed.add(partition, offset);
            let ack_type = self.options.ack_type(offset, renewals);
            match ack_type {
                AckType::Renew => renewals += 1,
                AckType::Release => break (ack_type, self.consumer.release(receipt)?),
                AckType::Reject => break (ack_type, self.consumer.reject(receipt)?),
                _ => break (ack_type, self.consumer.ack(receipt)),
            }
        };
        if acked == Acked::Processed {
            self.unanswered.add(partition, offset);
        } else {
            let mut lost = Offsets::default();
            lost.add(partition, offset);
            self.print_acknowledged(&lost, ack_type, Some("the record's lock was lost"))?;
        }
        if self.consumed.len() >= MOST_IN_A_LINE { self.end_batch() } else { Ok(()) }
    }

    fn end_batch(&mut self) -> Result {
        self.print_consumed()?;
        if self.unanswered.is_empty() { Ok(()) } else { self.commit(self.options.mode) }
    }

    fn commit(&mut self, mode: Mode) -> Result {
        match mode {
            Mode::Auto => {}
            Mode::Async => self.driver.start_commit(),
            Mode::Sync => match self.driver.commit() {
                // Each acknowledgement that failed has an event of its own.
                Ok(_) | Err(DriverError::Commit(_)) => {}
                Err(error) => return Err(error.into()),
            },
        }
        Ok(())
    }

    fn print_consumed(&mut self) -> Result {
        let consumed = mem::take(&mut self.consumed);
        if !consumed.is_empty() {
            emit("records_consumed", &consumed.fields(&self.options.topic))?;
        }
        Ok(())
    }

    fn print_acknowledged(
        &mut self,
        offsets: &Offsets,
        ack_type: AckType,
        error: Option<&str>,
    ) -> Result {
        if offsets.is_empty() {
            return Ok(());
        }
        // As with Java's tool, a record is reported as consumed before it is as acknowledged.
        self.print_consumed()?;
        let mut fields = offsets.fields(&self.options.topic);
        fields.extend(error.map(|error| ("error", json!(error))));
        fields.push(("success", json!(error.is_none())));
        if error.is_none() {
            self.confirmed += offsets.len();
            if self.options.pattern.is_some() {
                let name = format!("{ack_type:?}").to_uppercase();
                fields.push(("ackTypeCounts", json!({name: offsets.len()})));
            }
        }
        Ok(emit("offsets_acknowledged", &fields)?)
    }
}
