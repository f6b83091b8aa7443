use kafka_wire::connection::{Error, Incoming, Offer, Server};
use kafka_wire::messages::{ApiVersionsRequest, ApiVersionsResponse, HeartbeatRequest};
use kafka_wire::{ApiKey, Message, Request};

use crate::rig::{APIS, framed};

fn frame_of<'a>(request: &impl Request<'a>, version: i16) -> Vec<u8> {
    let mut buf = [0; 128];
    let len = request.encode_frame(version, 7, None, &mut buf).unwrap();
    buf[..len].to_vec()
}

fn answer_to(frame: &[u8], offer: &Offer) -> Vec<u8> {
    let mut buf = [0; 128];
    let len = Incoming::parse(frame).unwrap().answer_api_versions(offer, &mut buf).unwrap();
    buf[..len].to_vec()
}

#[test]
fn replies_leave_in_request_order_however_they_complete() {
    // All of them have the same correlation id, which Kafka allows.
    let frame = frame_of(&HeartbeatRequest::new(), 4);
    let request = Incoming::parse(&frame).unwrap();
    let mut rng = fastrand::Rng::with_seed(2);
    let mut server: Server<u32, 5> = Server::new();
    let (mut accepted, mut working, mut sent) = (0, Vec::new(), Vec::new());

    while sent.len() < 1000 {
        if !server.has_room() {
            assert!(matches!(server.accept(&request), Err(Error::Full { capacity: 5, .. })));
        } else if rng.bool() {
            working.push((server.accept(&request).unwrap(), accepted));
            accepted += 1;
        }
        if !working.is_empty() && rng.bool() {
            let (ticket, number) = working.remove(rng.usize(..working.len()));
            assert_eq!(server.complete(ticket, number), Ok(()));
            assert_eq!(server.complete(ticket, 0), Err(Error::UnknownTicket));
        }
        assert!(server.pending().eq(working.iter().map(|&(ticket, _)| ticket)));
        sent.extend(server.poll_transmit());
    }
    assert!(sent.into_iter().eq(0..1000));
}

#[test]
fn an_api_versions_request_from_the_future_is_answered_in_the_first_layout() {
    let request = framed(&[0, 18, 0, 99, 0, 0, 0, 7, 0xff, 0xff, 0, 0xde, 0xad]);
    let offer = Offer::new(&[(ApiKey::FETCH, 4, 17), (ApiKey::API_VERSIONS, 0, 3)]);
    let refusal = framed(&[0, 0, 0, 7, 0, 35, 0, 0, 0, 1, 0, 18, 0, 0, 0, 3]);
    assert_eq!(answer_to(&request, &offer), refusal);
    assert!(offer.includes(ApiKey::FETCH, 4) && !offer.includes(ApiKey::FETCH, 3));
}

#[test]
fn an_invalid_api_versions_request_is_told_so() {
    let valid =
        ApiVersionsRequest::new().with_client_software_name("a").with_client_software_version("1");
    for (request, version, code, apis) in [
        (valid, 5, 0, APIS.len()),
        (ApiVersionsRequest::new(), 2, 0, APIS.len()),
        (ApiVersionsRequest::new(), 3, 42, 0),
        (valid.with_client_software_name("a_b"), 3, 42, 0),
        (valid.with_node_id(1), 5, 42, 0),
        (valid.with_cluster_id(Some("blue")), 5, 42, 0),
    ] {
        let frame = answer_to(&frame_of(&request, version), &Offer::new(APIS));
        let response = ApiVersionsResponse::decode(&frame[8..], version).unwrap();
        assert_eq!((response.error_code(), response.api_keys().len()), (code, apis), "{request:?}");
    }
}

#[test]
fn a_message_of_another_api_is_refused() {
    let frame = frame_of(&HeartbeatRequest::new(), 0);
    let request = Incoming::parse(&frame).unwrap();
    let ticket = Server::<()>::new().accept(&request).unwrap();
    let buf = &mut [0; 64];
    for result in [
        request.decode::<ApiVersionsRequest>().map(|_| 0),
        request.answer_api_versions(&Offer::new(APIS), buf),
        ticket.encode(&ApiVersionsResponse::new(), buf),
    ] {
        assert!(matches!(result, Err(Error::WrongApi { expected: ApiKey::HEARTBEAT, .. })));
    }
}

#[cfg(feature = "alloc")]
#[test]
fn a_body_written_apart_gets_the_same_frame() {
    for version in 0..=4 {
        let frame = frame_of(&HeartbeatRequest::new(), version);
        let ticket = Server::<()>::new().accept(&Incoming::parse(&frame).unwrap()).unwrap();
        let response = kafka_wire::messages::HeartbeatResponse::new().with_error_code(27);
        let framed = ticket.frame_with(|body| response.encode_to_vec(version, body).map(drop));
        assert_eq!(framed.unwrap(), ticket.to_vec(&response).unwrap());
    }
}
