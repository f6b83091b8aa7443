//! Publishes one record with `kafka-wire` alone.

use core::time::Duration;

use app::Frame;
use kafka_consumer::kafka_wire::List;
use kafka_consumer::kafka_wire::connection::{Client, Config};
use kafka_consumer::kafka_wire::messages::produce_request::{
    PartitionProduceData, TopicProduceData,
};
use kafka_consumer::kafka_wire::messages::{ProduceRequest, ProduceResponse};
use kafka_consumer::kafka_wire::records::{BatchBuilder, NewRecord};
use mps2::Uart;

const CONFIG: Config<'_> = Config::new("firmware");
const TIMEOUT: Duration = Duration::from_secs(30);

/// Appends `count`, as six digits, to partition 0 of `topic`. Gives its offset.
#[inline(never)]
pub fn count(mut uart: Uart, topic: &str, count: u64) -> Option<i64> {
    let (mut client, mut request) = (Client::<(), 1>::new(), [0; 256]);
    let mut frame = Frame::<1024>::EMPTY;
    // Zeros do only because this has no login. SCRAM needs bytes from a hardware generator.
    client.open(mps2::now(), [0; 16]);
    while let Some(len) = client.poll_transmit(mps2::now(), &CONFIG, &mut request).ok()? {
        uart.write(&request[..len]);
        receive(&mut uart, &mut frame, |reply| {
            client.handle_frame(mps2::now(), &CONFIG, reply).ok().map(drop)
        })?;
    }

    let digits = [5, 4, 3, 2, 1, 0].map(|place| b'0' + (count / 10_u64.pow(place) % 10) as u8);
    let mut batch = [0; 96];
    let mut builder = BatchBuilder::new(&mut batch).ok()?;
    builder.push(NewRecord::new(-1).with_value(Some(&digits))).ok()?;
    let data = [PartitionProduceData::new().with_records(Some(builder.finish().bytes()))];
    let topics = [TopicProduceData::new().with_name(topic).with_partition_data(List::of(&data))];
    let produce = ProduceRequest::new().with_acks(-1).with_timeout_ms(15_000);
    let produce = produce.with_topic_data(List::of(&topics));
    let version = client.version::<ProduceRequest<'_>>(3..=12).ok()?;
    let len =
        client.send(mps2::now(), &CONFIG, &produce, version, TIMEOUT, (), &mut request).ok()?;
    uart.write(&request[..len]);
    receive(&mut uart, &mut frame, |reply| {
        let reply = client.handle_frame(mps2::now(), &CONFIG, reply).ok()??;
        let topic = reply.decode::<ProduceResponse<'_>>().ok()?.responses().first()?;
        let stored = topic.partition_responses().first().filter(|it| it.error_code() == 0)?;
        Some(stored.base_offset())
    })
}

fn receive<T>(
    uart: &mut Uart,
    frame: &mut Frame<1024>,
    read: impl FnOnce(&[u8]) -> Option<T>,
) -> Option<T> {
    let deadline = mps2::now() + TIMEOUT;
    while mps2::now() < deadline {
        if let Some(reply) = uart.read().and_then(|byte| frame.push(byte)) {
            return read(reply);
        }
    }
    None
}
