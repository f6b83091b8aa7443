//! The simulator, with its setup and its faults chosen by the input.

#![no_main]

// It has the function that `build.rs` names.
use kafka_fuzz as _;

libfuzzer_sys::fuzz_target!(|choices: &[u8]| {
    if let Err(failure) = kafka_sim::simulator::run_bytes(choices) {
        panic!("{failure:#}");
    }
});
