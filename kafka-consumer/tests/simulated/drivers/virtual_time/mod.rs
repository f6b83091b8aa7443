//! Stories on the virtual clock, each of which runs on both drivers.

mod acks;
mod batches;
mod giving_back;
mod limits;
mod mixed;
mod rig;
mod runner;
mod runs;
mod share;
mod simulation;
mod splits;
