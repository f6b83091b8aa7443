//! The producer on the embedded broker. Tests named `pNN_` are failures that other producers have had.

mod batching;
mod drivers;
mod limits;
mod partitions;
mod random;
mod retries;
mod rig;
