//! `cargo xtask sim`: plays the scripts, and then a range of seeds, on one core.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use kafka_sim::simulator::producing::{self, transactions};
use kafka_sim::simulator::{self, Failure, Script, Tally, pipelines, sharing};

const USAGE: &str = "\
usage: sim [--seeds N] [--from S] [PART]... [--keep-going] [--timeline]
  --seeds N     how many seeds to play (1000)
  --from S      the first of them (0, and before it the scripts)
  --keep-going  list every seed that fails, and do not stop at the first
  --timeline    show all of a failure's timeline, and not only its end
Each seed plays every part, unless some are named:
  --group, --producer, --transactions, --pipeline, --broker, --share";

type Run = fn(u64) -> Result<Tally, Failure>;

const GROUP: &str = "--group";
const PARTS: [(&str, Run); 6] = [
    ("--broker", simulator::run_broker),
    ("--producer", producing::run),
    ("--transactions", transactions::run),
    ("--pipeline", pipelines::run),
    ("--share", sharing::run),
    (GROUP, simulator::run),
];

fn main() -> ExitCode {
    match play(pico_args::Arguments::from_env()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}\n{USAGE}");
            ExitCode::FAILURE
        }
    }
}

/// Says whether every seed passed.
fn play(mut args: pico_args::Arguments) -> Result<bool, Box<dyn std::error::Error>> {
    let seeds: u64 = args.opt_value_from_str("--seeds")?.unwrap_or(1000);
    let from: u64 = args.opt_value_from_str("--from")?.unwrap_or(0);
    let (keep_going, whole) = (args.contains("--keep-going"), args.contains("--timeline"));
    let named = Vec::from_iter(PARTS.into_iter().filter(|&(flag, _)| args.contains(flag)));
    let parts = if named.is_empty() { &PARTS[..] } else { &named };
    let has_groups = parts.iter().any(|&(flag, _)| flag == GROUP);
    if let Some(unknown) = args.finish().first() {
        return Err(format!("unknown argument {unknown:?}").into());
    }
    let end = from.checked_add(seeds).filter(|_| seeds > 0);
    let end = end.ok_or("--seeds must be at least 1, and end within 64 bits")?;

    let show = |failure: &Failure| match whole {
        true => println!("{failure:#}"),
        false => println!("{failure}"),
    };
    let (mut tally, mut failures) = (Tally::default(), 0);
    // With `--from`, a seed is being replayed, or a range is being shared out.
    for script in Script::all().filter(|_| from == 0 && has_groups) {
        let Err(failure) = script.run() else { continue };
        show(&failure);
        println!("in the script: {}", script.name());
        failures += 1;
        if !keep_going {
            return Ok(false);
        }
    }
    let (start, mut told) = (Instant::now(), Instant::now());
    for seed in from..end {
        let play = |&(flag, run): &(&'static str, Run)| {
            run(seed).map(|it| tally.merge(&it)).map_err(|failure| (flag, failure))
        };
        match parts.iter().try_for_each(play) {
            Ok(()) => {}
            Err((_, failure)) if keep_going => {
                println!("seed {seed}: {}", failure.violation());
                failures += 1;
            }
            Err((flag, failure)) => {
                show(&failure);
                println!("replay with: cargo xtask sim --from {seed} --seeds 1 {flag} --timeline");
                return Ok(false);
            }
        }
        if told.elapsed() > Duration::from_secs(10) {
            eprintln!("{} of {seeds} seeds", seed + 1 - from);
            told = Instant::now();
        }
    }
    let rate = seeds as f64 / start.elapsed().as_secs_f64();
    println!("{tally}\n{seeds} seeds from {from}, {rate:.0} a second: {failures} violations");
    Ok(failures == 0)
}
