//! The member, on a virtual clock: alone against a scripted coordinator, and in groups against
//! ours.

#![cfg(feature = "alloc")]

/// Tests that run once on each storage, and must leave the same trace on both.
macro_rules! stories {
    ($(fn $name:ident<S>() $body:block)+) => {$(
        #[test]
        fn $name() {
            fn story<S: kafka_group::Storage>() $body
            let fixed = crate::trace::of(story::<kafka_group::Fixed>);
            assert!(!fixed.is_empty());
            assert_eq!(fixed, crate::trace::of(story::<kafka_group::Heap>));
        }
    )+};
}

mod clocks;
mod closing;
mod config;
mod consumer;
mod error_codes;
mod faults;
mod fencing;
mod groups;
mod leader;
mod limits;
mod opaque;
#[cfg(feature = "offsets")]
mod rebalancer;
mod rebalances;
mod restarts;
mod rig;
#[cfg(feature = "share")]
mod share;
mod trace;
mod waits;
#[cfg(feature = "wire")]
mod wire;
mod world;
