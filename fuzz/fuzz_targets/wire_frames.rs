//! Any bytes, cut anywhere, as a server receives them.

#![no_main]

use kafka_fuzz::{check_debug, check_text};
use kafka_wire::connection::{Error, Incoming, Offer, Server, frame};
use kafka_wire::messages::ApiVersionsResponse;
use kafka_wire::{ApiKey, Message};

const MAX_LEN: usize = 1024;
const OFFER: Offer = Offer::new(&[(ApiKey::API_VERSIONS, 0, 5)]).with_identity("cluster", 1);

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&step, mut stream)) = input.split_first() else { return };
    let mut server: Server<i32, 3> = Server::new();
    let (mut accepted, mut sent) = (Vec::new(), Vec::new());

    loop {
        let whole = frame::split(stream, MAX_LEN);
        assert_eq!(in_chunks(stream, usize::from(step) + 1), whole.map(|w| w.map(|w| w.0.len())));
        let Ok(Some((frame, rest))) = whole.inspect_err(|error| _ = check_text(error)) else {
            break;
        };
        stream = rest;
        let Ok(request) = Incoming::parse(frame).inspect_err(|error| _ = check_text(error)) else {
            continue;
        };
        assert!(check_debug(&request).contains(&check_debug(&request.header())));
        check_reply(&request);
        check_answer(&request);
        if !server.has_room() {
            check_text(&server.accept(&request).unwrap_err());
            finish_newest_first(&mut server, &mut sent);
        }
        accepted.push(server.accept(&request).unwrap().correlation_id());
    }
    finish_newest_first(&mut server, &mut sent);
    assert_eq!(sent, accepted);
});

/// The first frame's length, found by reading at most `step` bytes at a time.
fn in_chunks(stream: &[u8], step: usize) -> Result<Option<usize>, Error> {
    let mut filled = 0;
    while let needed @ 1.. = frame::needed(&stream[..filled], MAX_LEN)? {
        if filled == stream.len() {
            return Ok(None);
        }
        filled = stream.len().min(filled + needed.min(step));
    }
    Ok(Some(filled))
}

fn check_answer(request: &Incoming<'_>) {
    let mut buf = [0; 64];
    if let Ok(len) = request.answer_api_versions(&OFFER, &mut buf) {
        assert_eq!(frame::len(&buf, MAX_LEN), Ok(Some(len)));
        assert_eq!(buf[4..8], request.correlation_id().to_be_bytes());
        let offered = OFFER.includes(ApiKey::API_VERSIONS, request.version());
        let version = if offered { request.version() } else { 0 };
        let response = ApiVersionsResponse::decode(&buf[8..len], version).unwrap();
        assert_eq!(response.error_code() != 35, offered);
    }
}

/// A ticket writes the same frame in every way, and only for its own API.
fn check_reply(request: &Incoming<'_>) {
    let (ticket, response, mut buf) = (request.ticket(), ApiVersionsResponse::new(), [0; 64]);
    let written = ticket.encode(&response, &mut buf).map(|len| buf[..len].to_vec());
    assert_eq!(written, ticket.to_vec(&response));
    assert_eq!(written.is_ok(), OFFER.includes(request.api_key(), request.version()));
    match written {
        Ok(frame) => {
            let body = |out: &mut _| response.encode_to_vec(ticket.version(), out).map(drop);
            assert_eq!(ticket.frame_with(body), Ok(frame));
        }
        Err(error) => _ = check_text(&error),
    }
}

fn finish_newest_first(server: &mut Server<i32, 3>, sent: &mut Vec<i32>) {
    while let Some(ticket) = server.pending().last() {
        server.complete(ticket, ticket.correlation_id()).unwrap();
        check_text(&server.complete(ticket, 0).unwrap_err());
        sent.extend(std::iter::from_fn(|| server.poll_transmit()));
    }
}
