//! What `kafka_group::fuzzing` cannot ask of everybody's assignors and coordinators, but ours
//! promise. Tests take their choices from a seed, and fuzz targets from their input.

pub mod assignor;
pub mod coordinator;
