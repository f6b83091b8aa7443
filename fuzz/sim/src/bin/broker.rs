//! `cargo xtask broker`: the embedded broker on 127.0.0.1, until it is killed.

use std::error::Error;
use std::process::ExitCode;
use std::thread;

use kafka_sim::{Broker, Config};

const USAGE: &str = "cargo xtask broker --port P [--nodes N] [--topic NAME:PARTITIONS]...";

fn main() -> ExitCode {
    match start() {
        Ok(broker) => {
            println!("{}", broker.bootstrap());
            eprintln!("The embedded broker is up. It is for tests, and keeps nothing on disk.");
            loop {
                thread::park();
            }
        }
        Err(error) => {
            let reason = error.to_string().replace(char::is_control, "\u{fffd}");
            eprintln!("error: {reason}\nusage: {USAGE}");
            ExitCode::FAILURE
        }
    }
}

fn start() -> Result<Broker, Box<dyn Error>> {
    let mut args = pico_args::Arguments::from_env();
    let port = args.value_from_str("--port")?;
    let nodes = args.opt_value_from_str("--nodes")?.unwrap_or(1);
    let topics = args.values_from_fn("--topic", parse_topic)?;
    if let Some(stray) = args.finish().first() {
        return Err(format!("unexpected argument {stray:?}").into());
    }
    let config = Config::new().with_nodes(nodes).with_auto_create_topics(true);
    let topics: Vec<_> = topics.iter().map(|(name, count)| (name.as_str(), *count)).collect();
    Ok(Broker::serve(config.with_topics(&topics), port)?)
}

fn parse_topic(text: &str) -> Result<(String, i32), &'static str> {
    let parsed =
        text.split_once(':').and_then(|(name, count)| Some((name.into(), count.parse().ok()?)));
    parsed.ok_or("write NAME:PARTITIONS")
}
