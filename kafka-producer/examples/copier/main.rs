//! The command line and the output of Apache Kafka's `TransactionalMessageCopier`, on either driver.

mod options;
mod progress;

use std::{
    error::Error,
    io::{self, Write},
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use kafka_producer::{Record, pipeline::Polled};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::{options::Options, progress::Progress};

type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// The whole copier. The drivers differ in nothing but `.await`.
macro_rules! copy {
    ($driver:ident, $options:ident, $progress:ident, $signal:ident $(, $await:tt)?) => {{
        let (input, output) = ($options.consumer.config()?, $options.producer.config()?);
        let mut pipeline = kafka_producer::$driver::Pipeline::new(&input, &output)?;
        let consumer = pipeline.consumer().clone();
        match $options.input_partition {
            Some(partition) => consumer.assign(&$options.input_topic, partition)?,
            None => consumer.subscribe([&$options.input_topic])?,
        }
        while $signal.load(Relaxed) == 0
            && let Some(limit) = $progress.next_limit()?
        {
            let transaction = match pipeline.poll(limit)$(.$await)?? {
                Polled::Transaction(transaction) => transaction,
                Polled::Event(event) => {
                    $progress.handle_event(event)?;
                    continue;
                }
            };
            $progress.count(&consumer.partitions())?;
            let count = transaction.records().len();
            for record in transaction.records() {
                let copy = Record::nullable(&$options.output_topic, record.key(), record.value());
                transaction.send(&copy.with_partition(record.partition()))$(.$await)??;
            }
            if $options.has_random_aborts && fastrand::u8(..3) == 0 {
                transaction.flush()$(.$await)??;
                transaction.abort()$(.$await)??;
            } else {
                $progress.handle_outcome(transaction.commit()$(.$await)??, count);
            }
        }
        Ok(pipeline.close()$(.$await)??)
    }};
}

fn main() -> ExitCode {
    let outcome = Options::from_env().and_then(|options| match options {
        Some(options) => run(options),
        None => Ok(writeln!(io::stdout(), "{}", options::USAGE).map(|()| 0)?),
    });
    ExitCode::from(outcome.unwrap_or_else(|error| {
        eprintln!("copier: {error}");
        1
    }))
}

/// Gives the exit status, which after a signal is 128 plus its number.
fn run(options: Options) -> Result<u8> {
    for key in
        options.producer.ignored().filter(|&key| options.consumer.ignored().any(|it| it == key))
    {
        eprintln!("copier: {key} has no effect");
    }
    let signal = Arc::new(AtomicUsize::new(0));
    for number in [SIGTERM, SIGINT] {
        signal_hook::flag::register_usize(number, Arc::clone(&signal), 128 + number as usize)?;
    }
    let (mut progress, own_signal) = (Progress::new(&options), Arc::clone(&signal));
    let (copied, progress) = if options.on_tokio {
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        runtime.block_on(runtime.spawn(async move {
            (copy_on_tokio(&options, &mut progress, &own_signal).await, progress)
        }))?
    } else {
        (copy_blocking(&options, &mut progress, &own_signal), progress)
    };
    progress.print("ShutdownComplete")?;
    copied.map(|()| signal.load(Relaxed) as u8)
}

fn copy_blocking(options: &Options, progress: &mut Progress, signal: &AtomicUsize) -> Result {
    copy!(blocking, options, progress, signal)
}

async fn copy_on_tokio(options: &Options, progress: &mut Progress, signal: &AtomicUsize) -> Result {
    copy!(tokio, options, progress, signal, await)
}
