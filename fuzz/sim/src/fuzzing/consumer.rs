//! Our consumer as the scripted broker's client.

use std::mem;
use std::time::Duration;

use kafka_consumer::assignor::{Assignor, CooperativeSticky};
use kafka_consumer::member::{self, CloseMode, Protocol};
use kafka_consumer::{Config, ConfigError, Heap, Record, Storage};

use super::settings::{self, SESSION_TIMEOUT, TOPIC};
use super::{Reached, ScriptedBroker, Turn, Violation};
use crate::Client;

/// Runs our consumer against the broker that `input` describes, and gives each record to `handler`.
///
/// A record counts as processed when the handler returns. The handler outlives the consumer's
/// crashes, as a database would, so it meets records again as it does in production. A panic in it
/// is passed on, for the fuzzer to report.
pub fn consume(input: &[u8], mut handler: impl FnMut(Record<'_>)) -> Result<Reached, Violation> {
    consume_with(input, &mut handler)
}

/// It is not generic, so that a change to a handler does not compile the consumer again.
fn consume_with(input: &[u8], handler: &mut dyn FnMut(Record<'_>)) -> Result<Reached, Violation> {
    let mut broker = ScriptedBroker::new(input);
    let (config, mut scratch) = (broker.consumer_config(), Vec::new());
    let application = |turn, client: &mut Client<Heap>, broker: &mut ScriptedBroker<'_>| {
        let (now, (consumer, frames)) = (broker.now(), client.consumer_and_frames());
        match turn {
            Turn::Start => consumer.subscribe(now, [TOPIC]).expect("it has a group"),
            Turn::Command => _ = consumer.commit(now),
            Turn::Run => {}
        }
        loop {
            while let Some(event) = consumer.poll_event(now) {
                broker.trace(format_args!("event: {event:?}"));
            }
            let Some(id) = consumer.poll_batch(now) else { return };
            let frame = &frames[id.index()];
            consumer.open_batch(frame, &mut scratch);
            if let Some(record) = consumer.poll_record(now, frame, &scratch) {
                let (partition, offset) = (record.partition(), record.offset());
                broker.note_delivered(partition, offset, record.value().unwrap_or_default());
                handler(record);
                broker.note_processed(partition, offset);
            }
        }
    };
    broker.run(|seed| Client::new(&config, seed), application).expect("these settings are valid");
    broker.check()
}

/// Our consumer.
impl ScriptedBroker<'_> {
    /// Settings for a member of [`GROUP`](super::GROUP), with the protocol and the assignor that the
    /// input chose, and with short timeouts.
    pub fn group_config(&self) -> member::Config<'static> {
        const COOPERATIVE: &[&dyn Assignor] = &[&CooperativeSticky];
        let config = settings::group_config(self.setup.protocol);
        let is_cooperative = self.setup.protocol == Protocol::Classic && self.setup.is_cooperative;
        if is_cooperative { config.with_assignors(COOPERATIVE) } else { config }
    }

    /// Settings for a consumer of this cluster, with [`group_config`](Self::group_config).
    pub fn consumer_config(&self) -> Config<'static> {
        settings::consumer_config(self.group_config())
    }

    /// Plays the whole script with our consumer as the client, and then closes it.
    ///
    /// `new_client` makes the consumer from a seed, at first and after each crash. In the
    /// recovery, one that has stopped is replaced, once. `application` is called in each turn, and
    /// again with [`Turn::Run`] whenever the network has brought something. It subscribes, takes
    /// events and records, gives commands, and makes the notes that the checks need.
    pub fn run<S: Storage>(
        &mut self,
        mut new_client: impl FnMut(u64) -> Result<Client<S>, ConfigError>,
        mut application: impl FnMut(Turn, &mut Client<S>, &mut Self),
    ) -> Result<(), ConfigError> {
        let (mut client, mut starts, mut may_replace) = (new_client(0)?, 0, true);
        while let Some(turn) = self.advance(client.poll_timeout()) {
            if turn == Turn::Start {
                if starts > 0 {
                    client = new_client(starts)?;
                }
                starts += 1;
                client.set_wall_clock(self.now, Duration::from_millis(self.cluster.wall() as u64));
            }
            self.take_turn(turn, &mut client, &mut application);
            if self.is_recovering() && client.is_stopped() && mem::take(&mut may_replace) {
                self.restart();
            }
        }
        client.close(self.now, CloseMode::Default, SESSION_TIMEOUT);
        self.take_turn(Turn::Run, &mut client, &mut application);
        Ok(())
    }

    fn take_turn<S: Storage>(
        &mut self,
        turn: Turn,
        client: &mut Client<S>,
        application: &mut impl FnMut(Turn, &mut Client<S>, &mut Self),
    ) {
        application(turn, client, self);
        // An event can come of a timeout alone. But an application may leave events untaken, so
        // they give it only one more call.
        let mut was_busy = true;
        loop {
            let is_busy = client.exchange_with(self.now, self);
            if !(is_busy || was_busy && client.has_news()) {
                return;
            }
            was_busy = is_busy;
            application(Turn::Run, client, self);
        }
    }
}
