//! A relay on loopback in front of a broker of one node, which can lose what passes.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use kafka_sim::Broker;
use kafka_wire::ApiKey;

#[derive(Clone)]
pub enum Fault {
    /// The broker acts, and the connection ends in place of its reply.
    LoseReply,
    /// The request goes nowhere, and the connection stays open.
    DropRequest,
    /// The reply has these bytes after its correlation id.
    Answer(Vec<u8>),
}

/// Each is for the next request of its API.
type Plan = Mutex<Vec<(ApiKey, Fault)>>;

pub struct Relay {
    pub address: String,
    plan: Arc<Plan>,
}

impl Relay {
    /// The broker advertises the relay as its address from now on.
    pub fn new(broker: &Broker) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, target) = (listener.local_addr().unwrap(), broker.bootstrap());
        broker.with(|cluster, _| cluster.set_address(0, "127.0.0.1", address.port())).unwrap();
        let relay = Self { address: address.to_string(), plan: Arc::default() };
        let plan = relay.plan.clone();
        thread::spawn(move || {
            for client in listener.incoming() {
                let (plan, broker) = (plan.clone(), TcpStream::connect(&target));
                thread::spawn(move || pass(client?, broker?, &plan));
            }
        });
        relay
    }

    pub fn plant(&self, api: ApiKey, fault: Fault) {
        self.plan.lock().unwrap().push((api, fault));
    }
}

fn pass(mut client: TcpStream, mut broker: TcpStream, plan: &Plan) -> io::Result<()> {
    loop {
        let request = read_frame(&mut client)?;
        let api = ApiKey::new(i16::from_be_bytes([request[4], request[5]]));
        let fault = plan.lock().unwrap().extract_if(.., |it| it.0 == api).next();
        let reply = match &fault {
            Some((_, Fault::DropRequest)) => continue,
            Some((_, Fault::Answer(rest))) => {
                [&(rest.len() as u32 + 4).to_be_bytes(), &request[8..12], rest].concat()
            }
            _ => broker.write_all(&request).and_then(|()| read_frame(&mut broker))?,
        };
        if let Some((_, Fault::LoseReply)) = fault {
            return Ok(());
        }
        client.write_all(&reply)?;
    }
}

fn read_frame(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut prefix = [0; 4];
    stream.read_exact(&mut prefix)?;
    let mut frame = vec![0; 4 + u32::from_be_bytes(prefix) as usize];
    frame[..4].copy_from_slice(&prefix);
    stream.read_exact(&mut frame[4..]).map(|()| frame)
}
