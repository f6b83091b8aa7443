//! The assignors and the blobs of the consumer protocol.

#![cfg(feature = "alloc")]

mod blobs;
mod custom;
mod laws;
mod limits;
mod model;
mod properties;
mod text_cases;

fn seeded(seed: u64, scale: usize) -> model::Case {
    let mut rng = fastrand::Rng::with_seed(seed);
    model::Case::generate(&mut |bound| rng.usize(..bound), scale)
}
