//! The simulator, with its setup and its faults chosen by the input.

#![no_main]

libfuzzer_sys::fuzz_target!(|choices: &[u8]| {
    if let Err(failure) = kafka_sim::simulator::run_bytes(choices) {
        panic!("{failure}");
    }
});
