//! What the firmware does with records and events.

use defmt::{info, warn};
use embassy_time::Timer;
use kafka_consumer::embedded::{self, Client, Received, Record, Runtime, Storage};
use kafka_consumer::kafka_cluster::storage::Text;
use kafka_consumer::{Event, ProblemKind};

/// Reads until it meets the value `stop`, and then commits and leaves the group.
pub async fn consume<S: Storage>(
    client: &Client<'_, impl Runtime, S>,
) -> Result<(), embedded::Error<S::OwnedName>> {
    // No codec is built in, so nothing needs scratch to be decompressed into.
    let mut reader = client.reader([])?;
    loop {
        match reader.recv_event(log_event::<S::OwnedName>).await? {
            Received::Record(record) => {
                handle(&record).await;
                if record.value() == Some(b"stop") {
                    break;
                }
            }
            // There is no more memory to be had, so such a batch can only be passed over.
            Received::Event(Some((topic, partition))) => {
                _ = client.with(|consumer, _| consumer.skip_batch(&topic, partition));
            }
            Received::Event(None) => {}
        }
    }
    reader.commit().await?;
    reader.close().await
}

/// The timer stands for work that awaits a device. On the value `slow`, it outlasts the session.
async fn handle(record: &Record<'_>) {
    let value = str::from_utf8(record.value().unwrap_or_default()).unwrap_or("not text");
    Timer::after_millis(if value == "slow" { 20_000 } else { 2 }).await;
    info!(
        "Handled partition: {}, offset: {}, value: {}",
        record.partition(),
        record.offset(),
        value
    );
}

/// Gives the partition that the event is about, if that has a batch which cannot be read.
fn log_event<T: Text>(event: Event<'_>) -> Option<(T, i32)> {
    let Event::Problem(problem) = &event else {
        info!("{}", event);
        return None;
    };
    warn!("{}", event);
    let ProblemKind::Batch { .. } = problem.kind() else { return None };
    Some((T::clipped(problem.topic()?), problem.partition()?))
}
