//! The consumer's state machine against the scripted broker, on heap or on small fixed storage, with
//! any settings, any commands and every way to take records.
//!
//! It must not panic. While the broker tells no lie, it passes the broker's checks, and fails only
//! for want of room or of its instance id. Whatever the broker says, only partitions that are ours and
//! not paused deliver, each that is assigned goes once, each commit ends once, and every text is
//! printable.

#![no_main]

mod application;
mod command;
mod reading;
mod settings;

use arbitrary::Arbitrary;
use kafka_consumer::{Fixed, Heap, Storage};
use kafka_sim::Client;
use kafka_sim::fuzzing::{ScriptedBroker, Turn, Violation};

use crate::application::{Application, Context};
use crate::settings::Settings;

/// Room for three of the four partitions, two of the three nodes, and one frame.
type Small = Fixed<
    3,
    4,
    1,
    32,
    32,
    kafka_group::Fixed<2, 4, 3>,
    kafka_offsets::Fixed<2, 3, 16, 2, 1, 48, 2>,
>;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut broker = ScriptedBroker::new(input);
    let Ok(settings) = Settings::arbitrary(broker.input()) else { return };
    if settings.is_fixed() {
        play::<Small>(broker, settings)
    } else {
        play::<Heap>(broker, settings)
    }
});

fn play<S: Storage>(mut broker: ScriptedBroker<'_>, settings: Settings) {
    let config = settings.config(&broker);
    let capacity = settings.receive_capacity() as usize;
    let new_client = |seed| Ok(Client::<S>::new(&config, seed)?.with_receive_capacity(capacity));
    let mut application = Application::new(settings);
    let outcome = broker.run(new_client, |turn, client, broker| {
        if turn == Turn::Start {
            application = Application::new(settings);
        }
        let (consumer, frames) = client.consumer_and_frames();
        application.take_turn(turn, &mut Context { now: broker.now(), consumer, frames, broker });
    });
    outcome.expect("the settings are valid");
    match broker.check() {
        Ok(_) => {}
        Err(Violation::NoProgress { .. }) if application.is_excused => {}
        Err(violation) => panic!("{violation}"),
    }
}
