use std::time::Duration;

use kafka_wire::connection::{Client, Error, Incoming, Phase};
use kafka_wire::messages::{
    HeartbeatRequest, HeartbeatResponse, ProduceRequest, ProduceResponse, SaslAuthenticateRequest,
    SaslAuthenticateResponse,
};

use crate::rig::{CONFIG, Rig, TIMEOUT, answer, framed};

const OK: HeartbeatResponse = HeartbeatResponse::new();

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

#[test]
fn replies_carry_their_tags_and_outlive_later_calls() {
    let mut rig = Rig::ready();
    let requests = [1, 2, 3].map(|tag| rig.heartbeat(tag, TIMEOUT).unwrap());
    assert_eq!(Incoming::parse(&requests[0]).unwrap().client_id(), "test");
    assert!(!rig.is_ready());
    assert!(matches!(rig.heartbeat(4, TIMEOUT), Err(Error::Full { capacity: 3, .. })));

    let frame = answer(&requests[0], &OK.with_error_code(27));
    let held = rig.client.handle_frame(rig.now, &CONFIG, &frame).unwrap().unwrap();
    assert_eq!(rig.receive(&answer(&requests[1], &OK)), Ok(Some(2)));
    rig.heartbeat(4, TIMEOUT).unwrap();
    assert_eq!((held.tag(), held.decode::<HeartbeatResponse>().unwrap().error_code()), (1, 27));
    assert!(matches!(held.decode::<ProduceResponse>(), Err(Error::WrongApi { .. })));
}

#[test]
fn a_refused_send_changes_nothing() {
    let mut rig = Rig::ready();
    let before = format!("{:?}", rig.client);
    let request = HeartbeatRequest::new().with_group_instance_id(Some("a"));
    let mut send = |version, size| {
        rig.client.send(secs(1), &CONFIG, &request, version, TIMEOUT, 0, &mut vec![0; size])
    };
    assert!(matches!(send(4, 27), Err(Error::BufferTooSmall { needed: 28, .. })));
    assert!(matches!(send(5, 64), Err(Error::NoCommonVersion { .. })));
    assert!(matches!(send(2, 64), Err(Error::Encode(_))));
    assert_eq!(format!("{:?}", rig.client), before);
}

#[test]
fn a_request_behind_a_slow_one_gets_its_whole_timeout() {
    let mut rig = Rig::ready();
    assert_eq!(rig.client.poll_timeout(), None);
    let slow = rig.heartbeat(1, secs(300)).unwrap();
    rig.now = secs(10);
    rig.heartbeat(2, secs(30)).unwrap();
    rig.heartbeat(3, Duration::MAX).unwrap();
    assert_eq!(rig.client.poll_timeout(), Some(secs(300)));

    rig.now = secs(299);
    assert_eq!(rig.client.handle_timeout(rig.now), Ok(()));
    assert_eq!(rig.receive(&answer(&slow, &OK)), Ok(Some(1)));
    assert_eq!(rig.client.poll_timeout(), Some(secs(329)));
    assert_eq!(rig.client.poll_abandoned(), None);

    assert!(rig.client.handle_timeout(secs(329)).unwrap_err().is_retriable());
    assert_eq!(rig.client.poll_timeout(), None);
    assert_eq!([(); 3].map(|()| rig.client.poll_abandoned()), [Some(2), Some(3), None]);
}

#[test]
fn a_produce_without_acks_awaits_nothing_and_may_be_answered_anyway() {
    for answered in [false, true] {
        let mut rig = Rig::ready();
        let mut buf = [0; 64];
        let produce = ProduceRequest::new();
        let len = rig.client.send_without_reply(rig.now, &CONFIG, &produce, 9, &mut buf).unwrap();
        assert_eq!((rig.client.in_flight(), rig.client.poll_timeout()), (0, None));

        let heartbeat = rig.heartbeat(1, TIMEOUT).unwrap();
        let stray = answer(&buf[..len], &ProduceResponse::new());
        if answered {
            assert_eq!(rig.receive(&stray), Ok(None));
        }
        assert_eq!(rig.receive(&answer(&heartbeat, &OK)), Ok(Some(1)));
        assert!(matches!(rig.receive(&stray), Err(Error::UnexpectedReply { .. })));
    }
}

#[test]
fn a_reply_out_of_order_closes_the_connection_and_loses_no_request() {
    let mut rig = Rig::ready();
    let [_, second] = [1, 2].map(|tag| rig.heartbeat(tag, TIMEOUT).unwrap());
    let error = rig.receive(&answer(&second, &OK)).unwrap_err();
    assert_eq!(error.to_string(), "a reply has correlation id 2 where 1 is due");
    assert_eq!([(); 3].map(|()| rig.client.poll_abandoned()), [Some(1), Some(2), None]);
    assert_eq!(rig.heartbeat(3, TIMEOUT), Err(Error::NotReady));
}

#[test]
fn a_reply_larger_than_the_buffer_leaves_the_connection_usable() {
    let mut rig = Rig::ready();
    let mut buf = [0; 64];
    let request = SaslAuthenticateRequest::new();
    let len = rig.client.send(rig.now, &CONFIG, &request, 2, TIMEOUT, 1, &mut buf).unwrap();
    let heartbeat = rig.heartbeat(2, TIMEOUT).unwrap();

    let large = answer(&buf[..len], &SaslAuthenticateResponse::new().with_auth_bytes(&[9; 5000]));
    let reply = rig.client.handle_frame(rig.now, &CONFIG, &large[..100]).unwrap().unwrap();
    assert_eq!((reply.tag(), reply.frame_len()), (1, large.len()));
    assert_eq!((reply.body(), reply.missing()), (&large[9..100], large.len() - 100));
    let error = reply.decode::<SaslAuthenticateResponse>().unwrap_err();
    assert!(matches!(error, Error::Truncated { needed, .. } if needed == large.len()));
    assert_eq!(rig.receive(&answer(&heartbeat, &OK)), Ok(Some(2)));
}

#[test]
fn bytes_that_are_not_one_frame_are_refused() {
    let outcome = |frame: &[u8]| {
        let mut rig = Rig::ready();
        rig.heartbeat(1, TIMEOUT).unwrap();
        let error = rig.receive(frame).unwrap_err();
        assert_eq!(rig.client.poll_abandoned(), Some(1));
        error
    };
    assert_eq!(outcome(&framed(&[0, 0])), Error::FrameTooShort);
    assert!(matches!(outcome(&framed(&[0, 0, 0, 1])), Error::Decode(_)));
    assert!(matches!(outcome(&[0, 0, 0, 9, 0, 0, 0, 1]), Error::Truncated { needed: 13, .. }));
    assert!(matches!(outcome(&[0, 0, 0, 0, 1]), Error::BytesAfterFrame { len: 4, .. }));
}

#[test]
fn a_close_at_the_first_request_hints_at_a_missing_login() {
    let phase = |rig: &Rig| match rig.client.clone().handle_eof() {
        Error::ClosedByPeer { phase, .. } => phase,
        error => panic!("{error}"),
    };
    let mut rig = Rig::ready();
    assert_eq!(phase(&rig), Phase::Established);
    let [first, _] = [1, 2].map(|tag| rig.heartbeat(tag, TIMEOUT).unwrap());
    assert_eq!(phase(&rig), Phase::FirstRequest);
    rig.receive(&answer(&first, &OK)).unwrap();
    assert_eq!(phase(&rig), Phase::Established);
}

#[test]
fn a_client_is_small_enough_for_firmware() {
    let limit = if cfg!(feature = "sasl-scram") { 896 } else { 512 };
    assert!(size_of::<Client<u32, 4>>() <= limit, "{}", size_of::<Client<u32, 4>>());
}

#[test]
fn a_timeout_runs_from_the_end_of_a_throttle_and_from_the_last_bytes() {
    let mut rig = Rig::ready();
    let request = rig.heartbeat(1, TIMEOUT).unwrap();
    rig.receive(&answer(&request, &OK.with_throttle_time_ms(40_000))).unwrap();
    rig.now = secs(10);
    rig.heartbeat(2, TIMEOUT).unwrap();
    assert_eq!(rig.client.poll_timeout(), Some(secs(40) + TIMEOUT));
    rig.client.handle_progress(secs(65));
    assert_eq!(rig.client.poll_timeout(), Some(secs(65) + TIMEOUT));
}
