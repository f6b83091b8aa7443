//! With default settings, no record is skipped without a word, no aborted one is delivered, and no
//! two members read one partition.
//!
//! A scenario changes only the settings that it is about, and timeouts that it would wait for.

mod commits;
mod fencing;
mod missing_topics;
mod new_records;
mod retention;
mod runtimes;
mod start;
mod static_members;
mod transactions;

use anyhow::Result;
use interop::Scenario;

use super::stage::{Stage, Variant};

/// Those that take longest come first, so that the others run beside them.
pub fn scenarios() -> Vec<Scenario> {
    let themes = [
        commits::scenarios(),
        fencing::scenarios(),
        runtimes::scenarios(),
        new_records::scenarios(),
        static_members::scenarios(),
        retention::scenarios(),
        missing_topics::scenarios(),
        transactions::scenarios(),
        start::scenarios(),
    ];
    themes.into_iter().flatten().collect()
}

/// A scenario for each variant. Those in `long` are left out of a short run.
fn each(
    name: &str,
    short: &[Variant],
    long: &[Variant],
    body: impl Fn(&Stage<'_>) -> Result<()> + Copy + Sync + 'static,
) -> Vec<Scenario> {
    let scenario = |&variant: &Variant| {
        let name = format!("defaults/{name}/{variant}");
        let scenario = Scenario::new(name, move |cx| body(&Stage::new(cx, variant)?));
        scenario.short_if(short.contains(&variant)).concurrent()
    };
    short.iter().chain(long).map(scenario).collect()
}
