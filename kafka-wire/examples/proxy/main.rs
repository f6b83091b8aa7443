//! A proxy on loopback that prints the decoded traffic between any client and a cluster.
//!
//! ```text
//! cargo run -p kafka-wire --features all-apis --example proxy -- 9192 127.0.0.1:9092
//! ```
//!
//! Point a client at 127.0.0.1:9192. Each broker that the cluster advertises gets a port of its
//! own, and the replies are rewritten so that the client stays with the proxy. `Debug` of a message
//! escapes its text and shows only the size of its bytes, so records and SASL messages stay
//! private.

mod relay;
mod rewrite;
mod routes;

use std::error::Error;
use std::process::ExitCode;
use std::{env, thread};

const USAGE: &str = "usage: proxy LOCAL_PORT BROKER_HOST:PORT";

fn main() -> ExitCode {
    if let Err(error) = start() {
        eprintln!("proxy: {error}");
        return ExitCode::FAILURE;
    }
    loop {
        thread::park();
    }
}

fn start() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [local_port, broker] = &arguments[..] else { return Err(USAGE.into()) };
    let (host, port) = broker.rsplit_once(':').ok_or(USAGE)?;
    let [local_port, port] = [local_port, port].map(|port| port.parse().map_err(|_| USAGE));
    routes::find_or_open(host.trim_matches(['[', ']']), port?, local_port?)?;
    Ok(())
}
