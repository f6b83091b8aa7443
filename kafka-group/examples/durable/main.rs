//! A group coordinator that survives `kill -9`, a power cut and a full disk: `kafka-group`'s
//! coordinator, `kafka-offsets`' store, and one file. It serves groups and offsets on 127.0.0.1,
//! and holds no records.
//!
//! ```sh
//! cargo run -p kafka-group --features offsets,wire --example durable -- groups.log 9092 orders:6
//! ```

mod journal;
mod requests;
mod server;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::fmt::Display;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::{env, thread};

use kafka_wire::connection::frame;

use crate::server::Server;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// A request's frame, and where its reply goes. Dropping the sender closes the connection.
type Arrival = (Vec<u8>, Sender<Vec<u8>>);

const USAGE: &str = "usage: durable [--salvage=BYTE] FILE PORT [TOPIC:PARTITIONS]...";
const MAX_REQUEST_LEN: usize = 1 << 20;

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    warn(format_args!("error: {error}"));
    ExitCode::FAILURE
}

/// Unlike `eprintln!`, this does not panic when the output goes to a full disk.
fn warn(message: impl Display) {
    let line = message.to_string().replace(char::is_control, " ");
    // Only the macro's output is captured in a test.
    match cfg!(test) {
        true => eprintln!("{line}"),
        false => _ = writeln!(io::stderr(), "{line}"),
    }
}

fn run() -> Result {
    let mut args = env::args().skip(1).peekable();
    let salvage = match args.next_if(|arg| arg.starts_with("--")) {
        Some(flag) => Some(flag.strip_prefix("--salvage=").ok_or(USAGE)?.parse().or(Err(USAGE))?),
        None => None,
    };
    let args: Vec<String> = args.collect();
    let [file, port, topics @ ..] = &args[..] else { return Err(USAGE.into()) };
    let topics = topics.iter().map(|topic| {
        let (name, partitions) = topic.split_once(':')?;
        Some((name.to_owned(), partitions.parse().ok().filter(|n| (1..=100_000).contains(n))?))
    });
    let topics = topics.collect::<Option<_>>().ok_or(USAGE)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.parse().or(Err(USAGE))?))?;
    let address = listener.local_addr()?;
    let mut server = Server::open(file.as_ref(), salvage, address.port(), topics)?;
    _ = writeln!(io::stdout(), "{address}");

    let (sender, arrivals) = mpsc::channel();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let sender = sender.clone();
            // However a connection ends, it is only that client's concern.
            thread::spawn(move || drop(converse(socket, &sender)));
        }
    });
    loop {
        let first = match arrivals.recv_timeout(server.idle_time()) {
            Err(RecvTimeoutError::Disconnected) => return Err("the listener has ended".into()),
            arrival => arrival.ok(),
        };
        // All that has arrived shares one flush.
        for arrival in first.into_iter().chain(arrivals.try_iter()) {
            if let Err(error) = server.handle_request(arrival) {
                warn(format_args!("closing a connection: {error}"));
            }
        }
        server.flush()?;
    }
}

/// Passes on one request at a time, as Kafka does.
fn converse(mut socket: TcpStream, server: &Sender<Arrival>) -> Result {
    socket.set_nodelay(true)?;
    loop {
        let mut request = vec![0; 4];
        socket.read_exact(&mut request)?;
        let len = frame::len(&request, MAX_REQUEST_LEN)?.ok_or("that is no frame")?;
        request.resize(len, 0);
        socket.read_exact(&mut request[4..])?;
        let (sender, reply) = mpsc::channel();
        server.send((request, sender))?;
        socket.write_all(&reply.recv()?)?;
    }
}
