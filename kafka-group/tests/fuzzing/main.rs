//! The fuzzing kit as its users meet it: how far random bytes get, and which planted bugs they find.

#![cfg(feature = "arbitrary")]

mod assignors;
mod coordinators;

/// Repeatable random inputs.
fn inputs(count: u64, len: usize) -> impl Iterator<Item = Vec<u8>> {
    (0..count).map(move |seed| {
        let mut bytes = vec![0; len];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        bytes
    })
}

fn assert_printable(violation: &kafka_group::fuzzing::Violation) {
    let text = violation.to_string();
    assert!(!text.is_empty() && !text.contains(char::is_control), "{text:?}");
}
