//! The assignors and the blobs of the consumer protocol.

#![cfg(feature = "alloc")]

mod blobs;
mod custom;
mod limits;
mod properties;
mod text_cases;

use kafka_group_models::assignor::{self as model, laws};

fn seeded(seed: u64, scale: usize) -> model::Case {
    let mut rng = fastrand::Rng::with_seed(seed);
    model::Case::generate(&mut |bound| rng.usize(..bound), scale)
}
