//! A proxy on loopback that gives a tenant its own topics, groups and transactional ids, by putting
//! a prefix before each name. Without a prefix it changes no name, and prints each message as JSON.
//!
//! ```text
//! cargo run -p kafka-wire --example proxy -- 9192 127.0.0.1:9092 acme.
//! ```

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Mutex;
use std::{env, thread};

use kafka_wire::connection::{Incoming, Offer, frame};
use kafka_wire::messages::{AnyRequest, AnyResponse, ApiVersionsRequest};
use kafka_wire::proxy::{Mapping, Tenant, Text};
use kafka_wire::{ApiKey, Json, Message, ResponseHeader};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// The proxy's port for each broker's host and port.
static PORTS: Mutex<BTreeMap<(String, u16), u16>> = Mutex::new(BTreeMap::new());

fn main() -> Outcome {
    let usage = "usage: proxy LOCAL_PORT BROKER_HOST:PORT [PREFIX]";
    let mut arguments = env::args().skip(1);
    let local_port = arguments.next().and_then(|port| port.parse().ok()).ok_or(usage)?;
    let broker = arguments.next().ok_or(usage)?;
    let (host, port) = broker.rsplit_once(':').ok_or(usage)?;
    let proxy = Proxy { prefix: arguments.next().unwrap_or_default().leak() };
    proxy.port_for(host.trim_matches(['[', ']']), port.parse().or(Err(usage))?, local_port)?;
    loop {
        thread::park();
    }
}

#[derive(Clone, Copy)]
struct Proxy {
    prefix: &'static str,
}

impl Mapping for Proxy {
    /// Each broker gets a port of the proxy's, so that clients never go round it.
    fn address(&self, _: i32, host: &str, port: i32, out: &mut Text<'_>) -> i32 {
        out.push("127.0.0.1");
        let opened =
            u16::try_from(port).map_err(Into::into).and_then(|p| self.port_for(host, p, 0));
        opened.inspect_err(|error| eprintln!("no port for {host:?}: {error}")).map_or(-1, i32::from)
    }
}

impl Proxy {
    /// The port that leads to a broker. At first sight it listens on `wanted`, or with 0 on any.
    fn port_for(self, host: &str, port: u16, wanted: u16) -> Outcome<u16> {
        let (mut ports, broker) = (PORTS.lock()?, (host.to_owned(), port));
        if let Some(&local_port) = ports.get(&broker) {
            return Ok(local_port);
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, wanted))?;
        let local_port = listener.local_addr()?.port();
        ports.insert(broker.clone(), local_port);
        println!("127.0.0.1:{local_port} leads to {host:?} port {port}");
        thread::spawn(move || {
            for (client, broker) in listener.incoming().flatten().zip(std::iter::repeat(broker)) {
                let relay = move || self.relay(client, TcpStream::connect(broker)?);
                thread::spawn(|| relay().unwrap_or_else(|error| eprintln!("closing: {error}")));
            }
        });
        Ok(local_port)
    }

    /// Like Kafka, it serves one request at a time, and closes on one that it cannot read.
    fn relay(self, mut client: TcpStream, mut broker: TcpStream) -> Outcome {
        client.set_nodelay(true).and(broker.set_nodelay(true))?;
        let (tenant, mut read, mut out) = (Tenant::new(self.prefix, &self), Vec::new(), Vec::new());
        while read_frame(&client, &mut read)? {
            let incoming = Incoming::parse(&read)?;
            let (api, version) = (incoming.api_key(), incoming.version());
            if api == ApiKey::API_VERSIONS && version > ApiVersionsRequest::VERSIONS.max() {
                // A client that is newer than this build is told to ask in an older version.
                let mut refusal = [0; 64];
                let size = incoming.answer_api_versions(&Offer::new(&[]), &mut refusal)?;
                client.write_all(&refusal[..size])?;
                continue;
            }
            let request = AnyRequest::decode(incoming.body(), api, version)?;
            self.print(format_args!("> {api} v{version}"), Json::new(&request, version));
            tenant.request(request).encode_frame_to_vec(&incoming.header(), &mut out)?;
            broker.write_all(out.drain(..).as_slice())?;
            if request.expects_reply() {
                read_frame(&broker, &mut read)?.then_some(()).ok_or("the broker has closed")?;
                let (header, body) = ResponseHeader::decode(&read[4..], api, version)?;
                let version = AnyResponse::version_of(body, api, version);
                let response = AnyResponse::decode(body, api, version)?;
                self.print(format_args!("< {api} v{version}"), Json::new(&response, version));
                tenant.response(response).encode_frame_to_vec(version, &header, &mut out)?;
                client.write_all(out.drain(..).as_slice())?;
            }
        }
        Ok(())
    }

    fn print(self, title: std::fmt::Arguments<'_>, message: Json<'_>) {
        if self.prefix.is_empty() {
            println!("{title} {}", serde_json::to_string(&message).unwrap_or_default());
        }
    }
}

/// Returns `false` if the peer has closed. `frame` grows with what arrives, not with what it claims.
fn read_frame(socket: &TcpStream, frame: &mut Vec<u8>) -> Outcome<bool> {
    frame.clear();
    while let needed @ 1.. = frame::needed(frame, frame::DEFAULT_MAX_LEN)? {
        if socket.take(needed as u64).read_to_end(frame)? < needed {
            return Ok(false);
        }
    }
    Ok(true)
}
