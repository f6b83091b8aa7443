//! The producer. After `D` the input is a service on one of the drivers, and after `S` it is settings.
//! Otherwise it chooses a run in the simulator: after `T` of transactions, after `P` of pipelines, and else
//! of the machine alone. In the machine's runs, replies can also be hostile or damaged.

#![no_main]

mod drivers;
mod service;
mod settings;

use arbitrary::Unstructured;
use kafka_sim::simulator::{pipelines, producing};

libfuzzer_sys::fuzz_target!(|input: &[u8]| match input {
    [b'D', rest @ ..] => drivers::run(&mut Unstructured::new(rest)),
    [b'S', rest @ ..] => settings::run(&mut Unstructured::new(rest)),
    [b'T', rest @ ..] => producing::transactions::run_bytes(rest),
    [b'P', rest @ ..] => pipelines::run_bytes(rest),
    _ => producing::run_bytes(input),
});
