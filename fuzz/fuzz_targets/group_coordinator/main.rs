//! Drives the coordinator with requests, time, failed writes and restarts.
//!
//! Most inputs are a script for the kit's members. They talk to the coordinator in its own types, or
//! in frames to a broker that is made of the coordinator and the offset store. The rest are wholly
//! arbitrary requests and stored records.

#![no_main]

mod anything;
mod broker;
mod operator;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((kind, script)) = data.split_first() else { return };
    match kind % 4 {
        0 => anything::run(script),
        1 => operator::run(script),
        _ => _ = kafka_group_models::coordinator::run(script),
    }
});
