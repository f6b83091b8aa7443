//! Feeds a member arbitrary replies, commands and time, on both storages at once.
//!
//! It must not panic, its events must add up to its assignment, a close must end in time, the two
//! storages must agree, and it must never wait without a request in flight or a deadline.

#![no_main]

mod host;
mod input;

use arbitrary::{Arbitrary, Unstructured};
use kafka_group::{Fixed, Heap};

use crate::host::Host;
use crate::input::{Setup, Step};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut input = Unstructured::new(bytes);
    let Ok(setup) = Setup::arbitrary(&mut input) else { return };
    let Some(mut fixed) = Host::<Fixed>::new(&setup) else { return };
    let mut heap = Host::<Heap>::new(&setup).expect("the same settings suit both storages");
    while !input.is_empty()
        && let Ok(step) = Step::arbitrary(&mut input)
    {
        assert_eq!(fixed.take(&step), heap.take(&step), "after {step:?}");
    }
    assert_eq!(fixed.finish(), heap.finish());
});
