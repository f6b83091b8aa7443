//! Any order of a host's inputs and an owner's calls on a cluster, on fixed and on heap storage,
//! against brokers that mostly answer well.
//!
//! It must not panic. Every request ends exactly once, with its reply or its loss. The owner is never
//! given a connection to another cluster, or its metadata. Every wait has a deadline, and once the
//! brokers behave, every kind of request is answered again.

#![no_main]

mod broker;
mod host;
mod input;
mod owner;
mod world;

use arbitrary::{Arbitrary, Unstructured};
use kafka_cluster::{Fixed, Heap, Storage};

use crate::input::{Setup, Step};
use crate::world::World;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Few links, so that the table fills up.
    play::<Fixed<4>>(bytes);
    play::<Heap>(bytes);
});

fn play<S: Storage>(bytes: &[u8]) {
    let mut input = Unstructured::new(bytes);
    let Ok(setup) = Setup::arbitrary(&mut input) else { return };
    let mut world = World::<S>::new(&setup);
    while !input.is_empty()
        && let Ok((step, choice)) = <(Step<'_>, u8)>::arbitrary(&mut input)
    {
        world.take(step);
        // Now and then the next call comes before the cluster has been polled.
        if choice % 4 != 3 {
            world.settle();
        }
    }
    world.finish();
}
