use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use xtask::Arguments;

use crate::context::{Clusters, Context, Variant};

type Body = dyn Fn(&Context<'_>) -> Result<()>;

/// A named test. It fails by returning an error or by panicking.
pub struct Scenario {
    name: String,
    has_short_form: bool,
    body: Box<Body>,
}

impl Scenario {
    /// A scenario that also runs under `--short`, where it should take seconds.
    pub fn new(
        name: impl Into<String>,
        body: impl Fn(&Context<'_>) -> Result<()> + 'static,
    ) -> Self {
        Self { name: name.into(), has_short_form: true, body: Box::new(body) }
    }

    /// Leaves it out of a `--short` run.
    pub fn long_only(self) -> Self {
        self.short_if(false)
    }

    /// Keeps it in a `--short` run only if `has_short_form`, to pick a few cases of a matrix.
    pub fn short_if(self, has_short_form: bool) -> Self {
        Self { has_short_form, ..self }
    }

    /// A filter is a family such as `member`, or any part of a name if no family has it.
    fn is_in(&self, family: &str) -> bool {
        format!("{}/", self.name).starts_with(&format!("{family}/"))
    }
}

/// Runs the scenarios that the command line `args` selects.
pub fn run(mut scenarios: Vec<Scenario>, mut args: Arguments) -> Result<()> {
    let (short, list) = (args.contains("--short"), args.contains("--list"));
    let variant = Variant { tokio: args.contains("--tokio"), secure: args.contains("--sasl-ssl") };
    let filter = xtask::finish_with_name(args)?.unwrap_or_default();
    let is_family = scenarios.iter().any(|scenario| scenario.is_in(&filter));
    scenarios
        .retain(|each| if is_family { each.is_in(&filter) } else { each.name.contains(&filter) });
    let selected = scenarios.len();
    scenarios.retain(|scenario| scenario.has_short_form || !short);
    ensure!(!scenarios.is_empty(), "no scenario matches {filter:?}; see `interop --list`");
    if list {
        scenarios.iter().for_each(|scenario| println!("{}", scenario.name));
        return Ok(());
    }

    crate::client::WITH_TLS.store(true, Ordering::Relaxed);
    let clusters = Clusters::new(variant);
    let mut failed = Vec::new();
    for Scenario { name, body, .. } in &scenarios {
        println!("--- {name}");
        let start = Instant::now();
        let cx = Context::new(name, short, &clusters)?;
        let result = panic::catch_unwind(AssertUnwindSafe(|| body(&cx)));
        match result.unwrap_or_else(|_| Err(anyhow!("it panicked"))) {
            Ok(()) => println!("ok  {name} ({:.1?})", start.elapsed()),
            Err(error) => {
                println!("FAILED {name}: {error:#}\nlogs are in {}", cx.dir().display());
                // A failed scenario may have left a broker down.
                clusters.abandon(cx.dir())?;
                failed.push(name.as_str());
            }
        }
    }
    if selected > scenarios.len() {
        println!("{} more run only without --short", selected - scenarios.len());
    }
    println!("interop: {} passed, {} failed", scenarios.len() - failed.len(), failed.len());
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}
