//! Workers finish records in any order, and a backlog pauses the consumer until it has shrunk.
//!
//! Usage: `worker_pool HOST:PORT TOPIC GROUP`. It stops after a few seconds without records.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use kafka_consumer::driver::{Event, Handle, OwnedRecord};
use kafka_consumer::tracker::Scope;
use kafka_consumer::{Config, blocking::Consumer, member};

const WORKERS: usize = 8;
const PAUSE_AT: usize = 64;
const RESUME_AT: usize = 16;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [servers, topic, group] = &args[..] else {
        return Err("usage: worker_pool HOST:PORT TOPIC GROUP".into());
    };
    let config = Config::new(servers).with_group(member::Config::new(group));
    let mut consumer = Consumer::new(&config)?;
    consumer.subscribe([topic.as_str()])?;

    let (queue, jobs) = mpsc::channel();
    let (jobs, backlog, handle) = (Mutex::new(jobs), AtomicUsize::new(0), consumer.handle());
    thread::scope(|scope| {
        for _ in 0..WORKERS {
            scope.spawn(|| work(&jobs, &backlog, &handle));
        }
        dispatch(&mut consumer, queue, &backlog)
    })?;
    // Only what the workers have acked is committed, however the program ends.
    Ok(consumer.close()?)
}

fn dispatch(
    consumer: &mut Consumer,
    queue: mpsc::Sender<OwnedRecord>,
    backlog: &AtomicUsize,
) -> Result<(), Box<dyn std::error::Error>> {
    let (mut paused, mut last_record) = (false, None::<Instant>);
    while paused || last_record.is_none_or(|time| time.elapsed().as_secs() < 2) {
        // Polling goes on while paused, so that rebalances do. A revocation waits for the acks.
        match consumer.poll(Duration::from_millis(10))? {
            Some(Event::Record(_)) => {
                backlog.fetch_add(1, Ordering::Relaxed);
                queue.send(consumer.take_record().ok_or("a record was just received")?)?;
                last_record = Some(Instant::now());
            }
            Some(Event::Problem(problem)) => eprintln!("{problem}"),
            _ => {}
        }
        let waiting = backlog.load(Ordering::Relaxed);
        if !paused && waiting >= PAUSE_AT {
            consumer.pause(Scope::All)?;
            eprintln!("paused with {waiting} records waiting");
            paused = true;
        } else if paused && waiting <= RESUME_AT {
            consumer.resume(Scope::All)?;
            (paused, last_record) = (false, Some(Instant::now()));
        }
    }
    Ok(())
}

fn work(jobs: &Mutex<mpsc::Receiver<OwnedRecord>>, backlog: &AtomicUsize, consumer: &Handle) {
    let next = || jobs.lock().ok()?.recv().ok();
    while let Some(record) = next() {
        thread::sleep(Duration::from_millis(fastrand::u64(..10)));
        let value = record.value().unwrap_or_default().escape_ascii();
        println!("{}@{}: {value}", record.partition(), record.offset());
        consumer.ack(record.receipt());
        backlog.fetch_sub(1, Ordering::Relaxed);
    }
}
