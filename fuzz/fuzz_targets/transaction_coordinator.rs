//! The embedded broker's transactions, under raw requests and faults that the input chooses.

#![no_main]

// It has the function that `build.rs` names.
use kafka_fuzz as _;

libfuzzer_sys::fuzz_target!(|choices: &[u8]| {
    if let Err(violation) = kafka_sim::raw_transactions::run_bytes(choices) {
        panic!("{violation}");
    }
});
