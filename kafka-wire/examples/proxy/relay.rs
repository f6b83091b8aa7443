//! Carries the frames of one connection, with a thread for each direction.

use std::error::Error;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;

use kafka_wire::ApiKey;
use kafka_wire::connection::{Incoming, frame};
use kafka_wire::messages::{AnyRequest, AnyResponse};
use kafka_wire::{ErrorCode, ResponseHeader};

use crate::{rewrite, routes};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// A reply says neither its API nor its version, so they are remembered from the request.
type Awaited = (ApiKey, i16);

pub fn run(client: &TcpStream, broker: &TcpStream) {
    let name = client.peer_addr().map_or(0, |address| address.port());
    let report = |outcome: Outcome| {
        if let Err(error) = outcome {
            eprintln!("{name} ends: {error}");
        }
    };
    // The other end learns of a close only if it is passed on. Failing means it is closed already.
    let close = |socket: &TcpStream, how| drop(socket.shutdown(how));
    let (announce, awaited) = mpsc::sync_channel(256);
    thread::scope(|scope| {
        scope.spawn(|| {
            report(requests(name, client, broker, announce));
            close(broker, Shutdown::Write);
        });
        report(replies(name, broker, client, awaited));
        close(client, Shutdown::Both);
    });
}

fn requests(
    name: u16,
    client: &TcpStream,
    mut broker: &TcpStream,
    announce: SyncSender<Awaited>,
) -> Outcome {
    broker.set_nodelay(true)?;
    let mut frame = Vec::new();
    while read_frame(client, &mut frame)? {
        let incoming = Incoming::parse(&frame)?;
        let (api, version) = (incoming.api_key(), incoming.version());
        if (api, version) == (ApiKey::SASL_HANDSHAKE, 0) {
            return Err("SaslHandshake v0 goes on without headers, and cannot be followed".into());
        }
        let (id, client_id) = (incoming.correlation_id(), incoming.client_id());
        let request = AnyRequest::decode(incoming.body(), api, version);
        match &request {
            Ok(request) => println!("{name} > #{id} v{version} {client_id:?} {request:?}"),
            Err(error) => println!("{name} > #{id} v{version} {client_id:?} {api}: {error}"),
        }
        if !matches!(request, Ok(AnyRequest::Produce(produce)) if produce.acks() == 0) {
            announce.send((api, version))?;
        }
        broker.write_all(&frame)?;
    }
    Ok(())
}

fn replies(
    name: u16,
    broker: &TcpStream,
    mut client: &TcpStream,
    awaited: Receiver<Awaited>,
) -> Outcome {
    client.set_nodelay(true)?;
    let (mut frame, mut rewritten) = (Vec::new(), Vec::new());
    while read_frame(broker, &mut frame)? {
        let (api, mut version) = awaited.try_recv().map_err(|_| "a reply to no request")?;
        let (header, body) = ResponseHeader::decode(&frame[frame::PREFIX_LEN..], api, version)?;
        let refusal = ErrorCode::UNSUPPORTED_VERSION.code().to_be_bytes();
        if api == ApiKey::API_VERSIONS && body.starts_with(&refusal) {
            version = 0;
        }
        // A reply that cannot be read may hold addresses, so it is not passed on.
        let response = AnyResponse::decode(body, api, version)?;
        println!("{name} < #{} v{version} {response:?}", header.correlation_id());

        rewritten.clear();
        let written = rewrite::rewrite(response, &routes::local_port, |response| {
            response.encode_frame_to_vec(version, &header, &mut rewritten)
        });
        client.write_all(if written.transpose()?.is_some() { &rewritten } else { &frame })?;
    }
    Ok(())
}

/// Returns `false` if the peer has closed the connection between frames.
fn read_frame(socket: &TcpStream, frame: &mut Vec<u8>) -> Outcome<bool> {
    frame.clear();
    while let needed @ 1.. = frame::needed(frame, frame::DEFAULT_MAX_LEN)? {
        // The buffer grows with what arrives, not with what the prefix claims.
        if socket.take(needed as u64).read_to_end(frame)? < needed {
            return if frame.is_empty() { Ok(false) } else { Err("closed inside a frame".into()) };
        }
    }
    Ok(true)
}
