use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use xtask::Arguments;

use crate::context::{Clusters, Context, Variant};

type Body = dyn Fn(&Context<'_>) -> Result<()> + Sync;

/// How many [concurrent](Scenario::concurrent) scenarios run at once.
const MOST_AT_ONCE: usize = 20;

/// A named test. It fails by returning an error or by panicking.
pub struct Scenario {
    name: String,
    has_short_form: bool,
    is_concurrent: bool,
    body: Box<Body>,
}

impl Scenario {
    /// A scenario that also runs under `--short`, where it should take seconds.
    pub fn new(
        name: impl Into<String>,
        body: impl Fn(&Context<'_>) -> Result<()> + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), has_short_form: true, is_concurrent: false, body: Box::new(body) }
    }

    /// Leaves it out of a `--short` run.
    pub fn long_only(self) -> Self {
        self.short_if(false)
    }

    /// Keeps it in a `--short` run only if `has_short_form`, to pick a few cases of a matrix.
    pub fn short_if(self, has_short_form: bool) -> Self {
        Self { has_short_form, ..self }
    }

    /// Runs it at the same time as its neighbours in the list that allow this too. It is for
    /// scenarios that mostly wait, and that print nothing.
    pub fn concurrent(self) -> Self {
        Self { is_concurrent: true, ..self }
    }

    /// Runs it and prints the outcome. After a failure, it gives the folder with the logs.
    fn run(&self, short: bool, clusters: &Clusters) -> Result<Option<PathBuf>> {
        let (name, start) = (&self.name, Instant::now());
        let cx = Context::new(name, short, clusters)?;
        let result = panic::catch_unwind(AssertUnwindSafe(|| (self.body)(&cx)));
        let Err(error) = result.unwrap_or_else(|_| Err(anyhow!("it panicked"))) else {
            println!("ok  {name} ({:.1?})", start.elapsed());
            return Ok(None);
        };
        println!("FAILED {name}: {error:#}\nlogs are in {}", cx.dir().display());
        Ok(Some(cx.dir().into()))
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
    for batch in scenarios.chunk_by(|one, next| one.is_concurrent && next.is_concurrent) {
        match batch {
            [only] => println!("--- {}", only.name),
            _ => println!("--- {} scenarios, up to {MOST_AT_ONCE} at once", batch.len()),
        }
        let (names, dirs): (Vec<_>, Vec<_>) =
            run_batch(batch, short, &clusters)?.into_iter().unzip();
        if !names.is_empty() {
            // A failed scenario may have left a broker down.
            clusters.abandon(&dirs)?;
        }
        failed.extend(names);
    }
    if selected > scenarios.len() {
        println!("{} more run only without --short", selected - scenarios.len());
    }
    println!("interop: {} passed, {} failed", scenarios.len() - failed.len(), failed.len());
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}

/// Runs the scenarios side by side, and gives the name and the folder of each that failed.
fn run_batch<'a>(
    batch: &'a [Scenario],
    short: bool,
    clusters: &Clusters,
) -> Result<Vec<(&'a str, PathBuf)>> {
    let next = AtomicUsize::new(0);
    let work = || -> Result<Vec<_>> {
        let mut failed = Vec::new();
        while let Some(scenario) = batch.get(next.fetch_add(1, Ordering::Relaxed)) {
            failed.extend(scenario.run(short, clusters)?.map(|dir| (&*scenario.name, dir)));
        }
        Ok(failed)
    };
    thread::scope(|scope| {
        let others: Vec<_> =
            (1..batch.len().min(MOST_AT_ONCE)).map(|_| scope.spawn(work)).collect();
        let mut failed = work()?;
        for other in others {
            failed.extend(other.join().expect("a scenario's panic is caught")?);
        }
        Ok(failed)
    })
}
