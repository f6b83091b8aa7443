//! The consumer is not fooled and does not stall in silence, whatever the network, the name server
//! or a broker does.
//!
//! A scenario changes only the settings that it is about, and timeouts that it would wait for. The
//! consumer is the program `application`, and is judged by what it prints.

mod application;
mod close;
mod connecting;
mod epochs;
mod group_errors;
mod identity;
mod links;
mod patterns;
pub mod proxy;
mod waits;

use anyhow::Result;
use interop::Scenario;

use super::stage::Driver::{Blocking, Tokio};
use super::stage::Variant::{Classic, Kip848};
use super::stage::{Driver, Stage, Variant};

/// The two group protocols.
const PROTOCOLS: &[Variant] = &[Classic, Kip848];

/// What a short run can pick: either protocol, each on another driver.
const CLASSIC: (Variant, Driver) = (Classic, Blocking);
const KIP_848: (Variant, Driver) = (Kip848, Tokio);

/// Those that take longest come first, so that the others run beside them.
pub fn scenarios() -> Vec<Scenario> {
    let themes = [
        epochs::scenarios(),
        links::scenarios(),
        connecting::scenarios(),
        waits::scenarios(),
        identity::scenarios(),
        patterns::scenarios(),
        group_errors::scenarios(),
        close::scenarios(),
    ];
    themes.into_iter().flatten().collect()
}

/// A scenario for each variant on each driver. A short run has only those in `short`.
fn each(
    name: &str,
    variants: &[Variant],
    short: &[(Variant, Driver)],
    body: impl Fn(&Stage<'_>, Driver) -> Result<()> + Copy + Sync + 'static,
) -> Vec<Scenario> {
    let scenario = |(variant, driver)| {
        let name = format!("faults/{name}/{variant}/{driver}");
        let scenario = Scenario::new(name, move |cx| body(&Stage::new(cx, variant)?, driver));
        scenario.short_if(short.contains(&(variant, driver))).concurrent()
    };
    variants
        .iter()
        .flat_map(|&variant| [(variant, Blocking), (variant, Tokio)])
        .map(scenario)
        .collect()
}
