//! `cargo xtask sim`: plays the scripts, and then a range of seeds, on one core.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use kafka_sim::simulator::{self, Failure, Script, Tally, producing};

const USAGE: &str = "\
usage: sim [--seeds N] [--from S] [--producer] [--keep-going] [--timeline]
  --seeds N     how many seeds to play (1000)
  --from S      the first of them (0, and before it the scripts)
  --producer    play only each seed's producer, and not its group
  --keep-going  list every seed that fails, and do not stop at the first
  --timeline    show all of a failure's timeline, and not only its end";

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
    let has_groups = !args.contains("--producer");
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
        let mut play =
            |run: fn(u64) -> Result<Tally, Failure>| run(seed).map(|it| tally.merge(&it));
        match play(producing::run)
            .and_then(|()| if has_groups { play(simulator::run) } else { Ok(()) })
        {
            Ok(()) => {}
            Err(failure) if keep_going => {
                println!("seed {seed}: {}", failure.violation());
                failures += 1;
            }
            Err(failure) => {
                show(&failure);
                println!("replay with: cargo xtask sim --from {seed} --seeds 1 --timeline");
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
