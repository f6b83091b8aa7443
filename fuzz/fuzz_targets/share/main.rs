//! Share groups. After `G` the input chooses a run of the simulator's share group, in which replies can
//! also be damaged. Otherwise it is calls on `Acquisitions`, in any order.

#![no_main]

mod calls;
mod model;

use arbitrary::Unstructured;
use kafka_offsets::{Fixed, Heap};
use kafka_sim::simulator::sharing;

type Rows<const ACQUIRED: usize> = Fixed<1, 1, 1, 1, 1, 1, 1, ACQUIRED>;

libfuzzer_sys::fuzz_target!(|input: &[u8]| match input {
    [b'G', rest @ ..] => sharing::run_bytes(rest),
    _ => {
        calls::run::<Rows<4>>(&mut Unstructured::new(input));
        calls::run::<Rows<12>>(&mut Unstructured::new(input));
        calls::run::<Heap>(&mut Unstructured::new(input));
    }
});
