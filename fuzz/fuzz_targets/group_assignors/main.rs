//! Reads the input as a group. Every built-in assignor must share it out by the laws, a user's must
//! be shown the group as it is and be held to the rules, and a leader must survive damaged
//! subscriptions. Some inputs are read as a pattern to subscribe by.

#![no_main]

mod blobs;
mod custom;
mod patterns;

use kafka_group::assignor::{Assignor, CooperativeSticky, Sticky};
use kafka_group::fuzzing::Case;
use kafka_group_models::assignor::laws;

/// Picks a number below its argument.
type Choose<'a> = &'a mut dyn FnMut(usize) -> usize;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    blobs::round_trip(input);
    let Some((kind, input)) = input.split_first() else { return };
    // The group is read from the front, and all else from the back.
    let mut bytes = input.iter().rev();
    let choose = &mut |bound: usize| bytes.next().map_or(0, |&byte| usize::from(byte) % bound);
    match kind % 8 {
        0 => patterns::check_any(input),
        1 => patterns::check_generated(choose),
        2 => custom::check(&Case::from_bytes(input), choose),
        3 => {
            let assignor = [&Sticky as &dyn Assignor, &CooperativeSticky][choose(2)];
            blobs::damage(&Case::from_bytes(input), assignor, choose);
        }
        _ => laws::check(&Case::from_bytes(input)),
    }
});
