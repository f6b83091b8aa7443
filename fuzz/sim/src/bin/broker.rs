//! `cargo xtask broker`: the embedded broker on 127.0.0.1, until it is killed.

use std::error::Error;
use std::process::ExitCode;
use std::thread;

use kafka_sim::{Broker, Config};

const USAGE: &str =
    "cargo xtask broker --port P [--nodes N] [--topic NAME:PARTITIONS]... [--records N]";
const BATCH: usize = 20;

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
    let records: u32 = args.opt_value_from_str("--records")?.unwrap_or(0);
    if let Some(stray) = args.finish().first() {
        return Err(format!("unexpected argument {stray:?}").into());
    }
    let config = Config::new().with_nodes(nodes).with_auto_create_topics(true);
    let topics: Vec<_> = topics.iter().map(|(name, count)| (name.as_str(), *count)).collect();
    let broker = Broker::serve(config.with_topics(&topics), port)?;
    for (topic, count) in topics {
        (0..count).try_for_each(|partition| fill(&broker, topic, partition, records))?;
    }
    Ok(broker)
}

fn fill(broker: &Broker, topic: &str, partition: i32, count: u32) -> Result<(), kafka_sim::Error> {
    (0..count).step_by(BATCH).try_for_each(|first| {
        let values = (first..count).take(BATCH).map(|offset| format!("{partition}-{offset}"));
        broker.with(|cluster, now| cluster.append(now, topic, partition, values)).map(drop)
    })
}

fn parse_topic(text: &str) -> Result<(String, i32), &'static str> {
    let parsed =
        text.split_once(':').and_then(|(name, count)| Some((name.into(), count.parse().ok()?)));
    parsed.ok_or("write NAME:PARTITIONS")
}
