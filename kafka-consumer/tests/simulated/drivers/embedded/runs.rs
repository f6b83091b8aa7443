//! What happens in the middle of a run, whose records the reader takes without asking the machine.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use kafka_consumer::embedded::{Address, Client, Reader, Received, Runtime};
use kafka_consumer::tracker::{Scope, Target};
use kafka_consumer::{Disconnect, Event, Heap};
use kafka_sim::embedded::{Simulation, Stream};
use kafka_wire::records::{BatchBuilder, Compression, Compressor, NewRecord};

use super::{CONFIG, LIMIT, committed, secs, simulation};

const RECORDS: i64 = 4000;

/// A simulation that counts how often it is asked the time, and may claim that this is real.
#[derive(Clone, Copy)]
struct Watched<'a, const IS_REAL_TIME: bool> {
    sim: &'a Simulation,
    readings: &'a Cell<i64>,
}

impl<const IS_REAL_TIME: bool> Runtime for Watched<'_, IS_REAL_TIME> {
    type Lock<T> = RefCell<T>;
    type Stream = Stream;
    const IS_REAL_TIME: bool = IS_REAL_TIME;

    async fn connect(&self, to: Address<'_>) -> Result<Stream, Disconnect> {
        self.sim.connect(to).await
    }

    async fn sleep(&self, duration: Duration) {
        self.sim.sleep(duration).await;
    }

    fn now(&self) -> Duration {
        self.readings.update(|count| count + 1);
        self.sim.now()
    }

    fn entropy(&self) -> [u8; 16] {
        self.sim.entropy()
    }
}

type TestClient<'a, const REAL: bool> = Client<'static, Watched<'a, REAL>, Heap>;
type TestReader<'c, 'a, const REAL: bool> = Reader<'c, 'static, Watched<'a, REAL>, Heap, Vec<u8>>;

/// Runs a story on one batch, plain and then compressed, and checks what is committed in the end.
fn play<const REAL: bool>(
    processed: i64,
    story: impl AsyncFn(Watched<'_, REAL>, &TestClient<'_, REAL>, TestReader<'_, '_, REAL>),
) {
    let (mut plain, mut packed) = (vec![0; 1 << 17], Vec::new());
    let mut builder = BatchBuilder::new(&mut plain).unwrap();
    for offset in 0..RECORDS {
        builder.push(NewRecord::new(0).with_value(Some(&offset.to_be_bytes()))).unwrap();
    }
    let batch = builder.finish();
    for codec in [Compression::None, Compression::Lz4] {
        let (sim, readings) = (&simulation(1, 0), &Cell::new(0));
        let batch = Compressor::new(codec).compress(&batch, &mut packed).unwrap();
        sim.with(|cluster, now| cluster.append_batch(now, "t", 0, batch.bytes())).unwrap();
        let runtime = Watched { sim, readings };
        let client = Client::new(&CONFIG, runtime).unwrap();
        client.subscribe(["t"]).unwrap();
        let reader = client.reader(Vec::new()).unwrap();
        sim.run(LIMIT, [pin!(client.run()), pin!(story(runtime, &client, reader))]);
        assert_eq!(committed(sim), Some(processed), "{codec:?}");
    }
}

async fn take<const REAL: bool>(
    reader: &mut TestReader<'_, '_, REAL>,
    offsets: impl Iterator<Item = i64>,
) {
    for offset in offsets {
        let record = reader.recv().await.unwrap();
        assert_eq!((record.topic(), record.offset()), ("t", offset));
        assert_eq!(record.receipt().offset(), offset);
        assert_eq!(record.value(), Some(&offset.to_be_bytes()[..]));
    }
}

async fn no_record_before<const REAL: bool>(
    reader: &mut TestReader<'_, '_, REAL>,
    is_awaited: fn(Event<'_>) -> bool,
) {
    loop {
        match reader.recv_event(is_awaited).await.unwrap() {
            Received::Record(record) => panic!("{record:?} comes too late"),
            Received::Event(true) => return,
            Received::Event(false) => {}
        }
    }
}

fn obeys_commands<const REAL: bool>() {
    play::<REAL>(105, async |Watched { sim, .. }, client, mut reader| {
        take(&mut reader, 0..5).await;
        client.with(|consumer, _| consumer.pause(Scope::All)).unwrap();
        assert!(sim.within(secs(1), reader.recv()).await.is_none());
        client.with(|consumer, _| consumer.resume(Scope::All)).unwrap();
        take(&mut reader, 5..10).await;
        client.with(|consumer, _| consumer.seek("t", 0, Target::offset(100))).unwrap();
        take(&mut reader, 100..105).await;
        client.with(|consumer, now| consumer.unsubscribe(now));
        no_record_before(&mut reader, |event| matches!(event, Event::Revoked { .. })).await;
    });
}

#[test]
fn a_pause_a_seek_and_a_revocation_take_effect_at_the_next_record() {
    obeys_commands::<false>();
    obeys_commands::<true>();
}

#[test]
fn in_real_time_no_record_comes_after_a_freeze() {
    play::<true>(0, async |Watched { sim, .. }, _, mut reader| {
        take(&mut reader, 0..5).await;
        sim.compute(secs(100));
        // Real time must pass too. The coarse clock ticks at least every 10 ms.
        std::thread::sleep(Duration::from_millis(50));
        no_record_before(&mut reader, |event| matches!(event, Event::Lost { .. })).await;
    });
}

#[test]
#[cfg(target_os = "linux")]
fn in_real_time_the_runtime_is_not_asked_the_time_for_each_record() {
    play::<true>(RECORDS - 1, async |Watched { readings, .. }, _, mut reader| {
        take(&mut reader, 0..1).await;
        readings.set(0);
        take(&mut reader, 1..RECORDS).await;
        assert!(readings.get() < RECORDS / 2, "{readings:?}");
    });
}

#[test]
fn a_handler_that_panics_acks_only_the_records_before() {
    play::<false>(4, async |_, _, mut reader| {
        let mut task = Box::pin(async move {
            take(&mut reader, 0..5).await;
            resume_unwind(Box::new("the handler fails"));
        });
        let outcome = poll_fn(|cx| {
            catch_unwind(AssertUnwindSafe(|| task.as_mut().poll(cx)))
                .map_or_else(|panic| Poll::Ready(Err(panic)), |poll| poll.map(Ok))
        });
        assert!(outcome.await.is_err_and(|panic| panic.is::<&str>()));
    });
}
