//! A dead-letter handler for the runner of `kafka-consumer`.

use std::{
    string::{String, ToString},
    vec::Vec,
};

use kafka_consumer::{driver::OwnedRecord, runner::HandlerError};
use kafka_wire::records::Header;

use crate::record::Record;

/// More of an error's text could make the record too large for its topic.
const LONGEST_ERROR: usize = 1024;

const HEADER_KEYS: [&str; 5] = [
    "dead-letter.topic",
    "dead-letter.partition",
    "dead-letter.offset",
    "dead-letter.timestamp",
    "dead-letter.error",
];

/// The values of those headers.
struct Origin([String; 5]);

impl Origin {
    fn of(record: &OwnedRecord, error: &HandlerError) -> Self {
        let mut error = error.to_string();
        error.truncate(error.floor_char_boundary(LONGEST_ERROR));
        let [partition, offset, timestamp] =
            [record.partition().into(), record.offset(), record.timestamp()]
                .map(|it: i64| it.to_string());
        Self([record.topic().into(), partition, offset, timestamp, error])
    }

    /// The record's own, and then these.
    fn headers<'a>(&'a self, record: &'a OwnedRecord) -> Vec<Header<'a>> {
        let added = HEADER_KEYS
            .iter()
            .zip(&self.0)
            .map(|(key, text)| Header::new(key, Some(text.as_bytes())));
        record.headers().chain(added).collect()
    }
}

/// It gets a new timestamp, or retention could delete an old record as soon as it is written.
fn letter<'a>(
    topic: &'a str,
    record: &'a OwnedRecord,
    headers: &'a [Header<'a>],
) -> Record<'a, &'a [Header<'a>]> {
    Record::nullable(topic, record.key(), record.value()).with_headers(headers)
}

impl crate::blocking::Producer {
    /// A handler for the runner's `with_dead_letter`, which copies a record to `topic`. It returns, and so
    /// lets the record be acked, only once the copy is written. If that fails, the run ends.
    ///
    /// The copy has the record's key, value and headers. The headers `dead-letter.topic`, `.partition`,
    /// `.offset`, `.timestamp` and `.error` follow, with text for their values.
    pub fn dead_letter(
        &self,
        topic: &str,
    ) -> impl Fn(&OwnedRecord, HandlerError) -> Result<(), HandlerError> + Send + Sync + use<> {
        let (producer, topic) = (self.clone(), String::from(topic));
        move |record, error| {
            let origin = Origin::of(record, &error);
            producer.send(&letter(&topic, record, &origin.headers(record)))?.wait()?;
            Ok(())
        }
    }
}

#[cfg(feature = "tokio")]
mod for_tokio {
    use std::{boxed::Box, pin::Pin, sync::Arc};

    use super::{HandlerError, Origin, OwnedRecord};

    type Writing = Pin<Box<dyn Future<Output = Result<(), HandlerError>> + Send>>;

    impl crate::tokio::Producer {
        /// As [the blocking producer's](crate::blocking::Producer::dead_letter), for the runner on tokio.
        pub fn dead_letter(
            &self,
            topic: &str,
        ) -> impl Fn(OwnedRecord, HandlerError) -> Writing + Send + Sync + use<> {
            let (producer, topic) = (self.clone(), Arc::<str>::from(topic));
            move |record, error| {
                let (producer, topic) = (producer.clone(), Arc::clone(&topic));
                Box::pin(async move {
                    let origin = Origin::of(&record, &error);
                    let headers = origin.headers(&record);
                    producer.send(&super::letter(&topic, &record, &headers)).await?.await?;
                    Ok(())
                })
            }
        }
    }
}
