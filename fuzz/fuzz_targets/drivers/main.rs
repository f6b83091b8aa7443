//! The blocking and tokio drivers and their runners, on the virtual clock of `kafka-sim`.
//!
//! The input is a `story`: it starts members, commands them and makes the cluster fail, which `play`
//! acts out. A member is a `reader` that repeats a list of calls, or a `runner`. The `ledger` knows
//! which records were processed, and checks each delivery and commit against that. Threads take
//! turns, so an input always plays in the same way. Set `KAFKA_SIM_TRACE` to see how.
//!
//! A few inputs run on `sockets` instead, for the code that needs the system's clock.

#![no_main]

/// Prints a line of the timeline, if one is wanted.
macro_rules! note {
    ($stage:expr, $($line:tt)*) => {
        if *$crate::HAS_TIMELINE {
            eprintln!("{:8.3}  {}", $stage.now().as_secs_f64(), format_args!($($line)*));
        }
    };
}

mod commands;
mod driver;
mod events;
mod ledger;
mod play;
mod reader;
mod records;
mod runner;
mod settings;
mod sockets;
mod stage;
mod story;

use std::sync::LazyLock;

use story::{Choices, Story};

static HAS_TIMELINE: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("KAFKA_SIM_TRACE").is_some());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let choices = &mut Choices::new(bytes);
    if choices.one_in(128) { sockets::play(choices) } else { play::play(Story::new(choices)) }
});
