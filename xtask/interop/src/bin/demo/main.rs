//! `cargo xtask demo`: our consumers at work, on TCP, with a timeline of what they did.

mod acts;
mod share_group;
mod stage;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use interop::{Client, Context};
use kafka_sim::{Broker, Config};
use xtask::Arguments;

use crate::share_group::Unsupported;
use crate::stage::Stage;

const YOUR_CLUSTER: &str = "your cluster";

fn main() -> ExitCode {
    xtask::exit_code(run(Arguments::from_env()))
}

fn run(mut args: Arguments) -> Result<()> {
    let bootstrap: Option<String> = args.opt_value_from_str("--bootstrap")?;
    let on_kafka = args.contains("--kafka");
    let stray = args.finish();
    ensure!(stray.is_empty(), "unexpected argument {:?}; see `cargo xtask help`", stray[0]);
    ensure!(!on_kafka || bootstrap.is_none(), "give --bootstrap or --kafka, not both");

    println!("Building the consumer");
    Client::Ours.prepare()?;
    Context::standalone("demo", |cx| match bootstrap {
        Some(bootstrap) => play(cx, YOUR_CLUSTER, bootstrap),
        None if on_kafka => play(cx, "Apache Kafka", cx.kafka()?.bootstrap()),
        None => {
            let broker = Broker::serve(Config::new().with_nodes(3), 0)?;
            play(cx, "the embedded broker", broker.bootstrap())
        }
    })
}

fn play(cx: &Context<'_>, cluster: &str, bootstrap: String) -> Result<()> {
    println!("Running on {cluster} at {}", bootstrap.escape_debug());
    for (title, act) in acts::ALL {
        println!("\n{title}");
        match act(&Stage::set(cx, &bootstrap)?) {
            Err(error) if cluster == YOUR_CLUSTER && error.is::<Unsupported>() => {
                println!("This act is left out: {error:#}");
            }
            result => result?,
        }
    }
    println!("\nAll held. Each consumer's own output is in {}", cx.dir().display());
    Ok(())
}
