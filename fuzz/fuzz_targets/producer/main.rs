//! The producer. After `D` the input is a service on one of the drivers, and after `S` it is settings.
//! Otherwise it chooses a run of the machine in the simulator, where replies can also be damaged.

#![no_main]

mod drivers;
mod service;
mod settings;

use arbitrary::Unstructured;

libfuzzer_sys::fuzz_target!(|input: &[u8]| match input {
    [b'D', rest @ ..] => drivers::run(&mut Unstructured::new(rest)),
    [b'S', rest @ ..] => settings::run(&mut Unstructured::new(rest)),
    _ => kafka_sim::simulator::producing::run_bytes(input),
});
