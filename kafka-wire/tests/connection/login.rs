use std::time::Duration;

use kafka_wire::connection::{Error, Incoming, Offer, Sasl, SaslError};
use kafka_wire::messages::{
    HeartbeatResponse, SaslAuthenticateRequest, SaslAuthenticateResponse, SaslHandshakeRequest,
    SaslHandshakeResponse,
};
use kafka_wire::{ApiKey, List};

use crate::rig::{APIS, CONFIG, Rig, TIMEOUT, answer, framed};

const PLAIN: Sasl = Sasl::plain("alice", "hunter2");
const SCRAM: Sasl = Sasl::scram_sha_512("alice", "hunter2");
const ACCEPTED: SaslAuthenticateResponse = SaslAuthenticateResponse::new();

fn millis(ms: u64) -> Duration {
    Duration::from_millis(ms)
}

/// Accepts the mechanism that the client names next, and returns its name.
fn accept_mechanism(rig: &mut Rig) -> String {
    let frame = rig.transmit();
    rig.receive(&answer(&frame, &SaslHandshakeResponse::new())).unwrap();
    Incoming::parse(&frame).unwrap().decode::<SaslHandshakeRequest>().unwrap().mechanism().into()
}

fn logging_in(sasl: Sasl<'static>) -> Rig {
    let mut rig = Rig::negotiated(CONFIG.with_sasl(sasl), APIS);
    assert_eq!(accept_mechanism(&mut rig), sasl.mechanism().name());
    rig
}

/// The client's next frame, and the SASL message in it.
fn next_message(rig: &mut Rig) -> (Vec<u8>, String) {
    assert!(!rig.is_ready());
    let frame = rig.transmit();
    let request: SaslAuthenticateRequest = Incoming::parse(&frame).unwrap().decode().unwrap();
    let message = String::from_utf8(request.auth_bytes().to_vec()).unwrap();
    (frame, message)
}

/// Answers the client's next SASL message, and returns that message.
fn exchange(rig: &mut Rig, response: SaslAuthenticateResponse) -> Result<String, Error> {
    let (frame, message) = next_message(rig);
    rig.receive(&answer(&frame, &response)).map(|_| message)
}

/// Answers SCRAM's first message with `challenge`, in which `{}` stands for the client's nonce.
fn challenge(rig: &mut Rig, challenge: &str) -> Result<String, Error> {
    let (frame, message) = next_message(rig);
    let nonce = message.split_once(",r=").unwrap().1;
    let challenge = challenge.replace("{}", nonce);
    rig.receive(&answer(&frame, &ACCEPTED.with_auth_bytes(challenge.as_bytes())))?;
    Ok(nonce.into())
}

fn cause<T: std::fmt::Debug>(result: Result<T, Error>) -> SaslError {
    match result {
        Err(Error::Sasl { cause, .. }) => cause,
        other => panic!("{other:?}"),
    }
}

#[test]
fn plain_logs_in_at_every_version() {
    for version in 0..=2 {
        let apis = [(ApiKey::SASL_HANDSHAKE, 0, 1), (ApiKey::SASL_AUTHENTICATE, 0, version)];
        let mut rig = Rig::negotiated(CONFIG.with_sasl(PLAIN), &apis);
        accept_mechanism(&mut rig);
        assert_eq!(exchange(&mut rig, ACCEPTED).unwrap(), "\0alice\0hunter2");
        assert!(rig.is_ready());
        assert_eq!(rig.client.poll_timeout(), None);
    }
}

#[test]
fn plain_is_accepted_with_text_or_null_in_the_answer() {
    for version in 0..=2 {
        let apis = [(ApiKey::SASL_HANDSHAKE, 0, 1), (ApiKey::SASL_AUTHENTICATE, 0, version)];
        let start = || {
            let mut rig = Rig::negotiated(CONFIG.with_sasl(PLAIN), &apis);
            accept_mechanism(&mut rig);
            rig
        };
        let mut rig = start();
        exchange(&mut rig, ACCEPTED.with_auth_bytes(b"welcome")).unwrap();
        assert!(rig.is_ready());

        let with_null = |request: &[u8], response: SaslAuthenticateResponse| {
            let mut frame = answer(request, &response.with_session_lifetime_ms(8000));
            let (after, null) = [(0, &[255; 4][..]), (8, &[255; 4]), (9, &[0])][version as usize];
            let end = frame.len() - after;
            frame[end - null.len()..end].copy_from_slice(null);
            frame
        };
        let mut rig = start();
        let frame = with_null(&rig.transmit(), ACCEPTED.with_error_message(Some("fine")));
        assert_eq!(rig.client.login_refusal(&frame), None);
        rig.receive(&frame).unwrap();
        assert!(rig.is_ready());
        assert_eq!(rig.client.poll_timeout().is_some(), version > 0);

        let mut rig = start();
        let refusal = ACCEPTED.with_error_code(58).with_error_message(Some("locked"));
        let frame = with_null(&rig.transmit(), refusal);
        assert_eq!(rig.client.login_refusal(&frame), Some("locked"));
        assert_eq!(cause(rig.receive(&frame)), SaslError::Refused);
    }
}

#[test]
fn before_kafka_1_the_messages_travel_without_a_header() {
    let apis = [(ApiKey::HEARTBEAT, 0, 4), (ApiKey::SASL_HANDSHAKE, 0, 0)];
    let mut rig = Rig::negotiated(CONFIG.with_sasl(PLAIN), &apis);
    accept_mechanism(&mut rig);
    assert_eq!(rig.transmit(), framed(b"\0alice\0hunter2"));
    assert!(rig.client.clone().handle_eof().to_string().contains("check the credentials"));
    assert_eq!(rig.receive(&framed(b"")), Ok(None));
    let heartbeat = rig.heartbeat(1, TIMEOUT).unwrap();
    assert_eq!(rig.receive(&answer(&heartbeat, &HeartbeatResponse::new())), Ok(Some(1)));
}

#[test]
fn a_refusal_is_clear_and_no_output_holds_the_secret() {
    let mut rig = logging_in(PLAIN);
    let (frame, _) = next_message(&mut rig);
    let incoming = Incoming::parse(&frame).unwrap();
    let state = format!("{:?} {:?} {incoming:?}", rig.client, rig.config);
    let echo = ACCEPTED.with_error_code(58).with_error_message(Some("hunter2 is wrong"));
    let error = rig.receive(&answer(&frame, &echo)).unwrap_err();
    assert!(error.to_string().starts_with("SASL PLAIN login failed: the broker refused"));
    assert!(!error.is_retriable() && rig.client.is_closed());

    let request: SaslAuthenticateRequest = incoming.decode().unwrap();
    let all = format!("{state} {error} {error:?} {request:?}");
    assert!(!all.contains("hunter2") && !all.contains("104, 117, 110"), "{all}");
    assert!(!all.contains("68756e"), "{all}");
}

#[test]
fn a_listener_without_the_mechanism_says_what_it_has() {
    let refuse = |response: SaslHandshakeResponse| {
        let mut rig = Rig::negotiated(CONFIG.with_sasl(PLAIN), APIS);
        let frame = rig.transmit();
        cause(rig.receive(&answer(&frame, &response)))
    };
    let response = SaslHandshakeResponse::new();
    let enabled = List::of(&["GSSAPI", "\x1b[2J", "SCRAM-SHA-512"]);
    assert_eq!(
        refuse(response.with_error_code(33).with_mechanisms(enabled)).to_string(),
        "the broker does not enable this mechanism; it enables SCRAM-SHA-512, GSSAPI"
    );
    assert_eq!(refuse(response.with_error_code(34)), SaslError::NotExpected);
}

#[test]
fn credentials_that_would_change_the_message_are_never_sent() {
    for sasl in [
        Sasl::plain("alice\0bob", "x"),
        Sasl::plain("alice", "x\0"),
        Sasl::plain("", "x"),
        PLAIN.with_extensions(&[("a", "b")]),
        Sasl::scram_sha_256("alice", ""),
        SCRAM.with_extensions(&[("a", "b,c=d")]),
        Sasl::oauthbearer("token\n"),
        Sasl::oauthbearer("t").with_extensions(&[("auth", "x")]),
        Sasl::oauthbearer("t").with_extensions(&[("a", "b\x01c=d")]),
    ] {
        let mut rig = Rig::negotiated(CONFIG.with_sasl(sasl), APIS);
        assert!(matches!(cause(rig.poll()), SaslError::InvalidCredentials { .. }));
    }
    let mut rig = logging_in(SCRAM);
    rig.config = CONFIG.with_sasl(PLAIN);
    assert_eq!(cause(rig.poll()), SaslError::ConfigChanged);
}

#[test]
fn a_rejected_token_is_acknowledged_and_never_counts_as_a_login() {
    for last_word in [ACCEPTED.with_error_code(58), ACCEPTED] {
        let token = "t".repeat(200).leak();
        let mut rig = logging_in(Sasl::oauthbearer(token).with_extensions(&[("pool", "p-1")]));
        let rejection = ACCEPTED.with_auth_bytes(br#"{"status":"invalid_token"}"#);
        let first = exchange(&mut rig, rejection).unwrap();
        assert_eq!(first, format!("n,,\x01auth=Bearer {token}\x01pool=p-1\x01\x01"));
        let (frame, message) = next_message(&mut rig);
        assert_eq!(message, "\x01");
        assert_eq!(cause(rig.receive(&answer(&frame, &last_word))), SaslError::Refused);
    }
}

#[test]
fn scram_escapes_the_user_name() {
    let sasl = Sasl::scram_sha_256("a=b,c", "x").with_extensions(&[("tokenauth", "true")]);
    let (_, message) = next_message(&mut logging_in(sasl));
    assert!(message.starts_with("n,,n=a=3Db=2Cc,r=") && message.ends_with(",tokenauth=true"));
}

#[test]
fn scram_refuses_a_bad_challenge() {
    for text in ["r={}x,s=c2FsdA==,i=4095", "r={}x,s=c2FsdA==,i=16385", "r={}x,s=,i=4000000000"] {
        let result = challenge(&mut logging_in(SCRAM), text);
        assert!(matches!(cause(result), SaslError::Iterations { max: 16_384, .. }), "{text}");
    }
    let long = format!("r={{}}{},s=c2FsdA==,i=4096", "x".repeat(300));
    for text in [
        "r=other,s=c2FsdA==,i=4096",
        "r={},s=c2FsdA==,i=4096",
        "m=must,r={}x,s=c2FsdA==,i=4096",
        "r={}x,s=!,i=4096",
        "r={}x,s=c2FsdA==,i=-1",
        "",
        &long,
    ] {
        let result = challenge(&mut logging_in(SCRAM), text);
        assert!(matches!(cause(result), SaslError::Malformed { .. }), "{text}");
    }
}

#[test]
fn scram_does_not_trust_a_server_that_proves_nothing() {
    let mut rig = logging_in(SCRAM);
    let nonce = challenge(&mut rig, "r={}x,s=c2FsdA==,i=4096").unwrap();
    let (frame, message) = next_message(&mut rig);
    assert!(message.starts_with(&format!("c=biws,r={nonce}x,p=")));
    assert_eq!(cause(rig.receive(&answer(&frame, &ACCEPTED))), SaslError::ServerNotAuthentic);
}

#[test]
fn scram_nonces_differ_by_entropy_and_by_login() {
    let first = next_message(&mut logging_in(SCRAM)).1;

    let mut rig = Rig::opened(CONFIG.with_sasl(SCRAM));
    rig.client.open(rig.now, [8; 16]);
    rig.offer(&Offer::new(APIS)).unwrap();
    accept_mechanism(&mut rig);
    assert_ne!(next_message(&mut rig).1, first);

    // The same entropy, later in the connection's life.
    let mut rig = Rig::opened(CONFIG.with_sasl(SCRAM));
    let apis = [APIS[4], (ApiKey::API_VERSIONS, 0, 3), APIS[6]];
    assert_eq!([(); 2].map(|()| rig.offer(&Offer::new(&apis))), [Ok(4), Ok(3)]);
    accept_mechanism(&mut rig);
    assert_ne!(next_message(&mut rig).1, first);
}

#[test]
fn an_expiring_login_is_renewed_with_the_fresh_token_once_replies_are_in() {
    let mut rig = logging_in(Sasl::oauthbearer("old"));
    exchange(&mut rig, ACCEPTED.with_session_lifetime_ms(8000)).unwrap();
    assert_eq!(rig.client.poll_timeout(), Some(millis(7000)));

    rig.now = millis(6999);
    let heartbeat = rig.heartbeat(1, TIMEOUT).unwrap();
    rig.now = millis(7000);
    assert_eq!(rig.heartbeat(2, TIMEOUT), Err(Error::NotReady));
    assert_eq!(rig.poll(), Ok(None));
    assert_eq!(rig.client.poll_timeout(), Some(millis(6999) + TIMEOUT));
    assert_eq!(rig.receive(&answer(&heartbeat, &HeartbeatResponse::new())), Ok(Some(1)));

    rig.config = CONFIG.with_sasl(Sasl::oauthbearer("new"));
    accept_mechanism(&mut rig);
    let message = exchange(&mut rig, ACCEPTED.with_session_lifetime_ms(8000)).unwrap();
    assert!(message.contains("Bearer new") && rig.is_ready());
    assert_eq!(rig.client.poll_timeout(), Some(millis(14_000)));
}

#[test]
fn a_reply_that_is_read_late_does_not_lengthen_the_session() {
    let mut rig = logging_in(PLAIN);
    let (frame, _) = next_message(&mut rig);
    rig.now = millis(2000);
    rig.receive(&answer(&frame, &ACCEPTED.with_session_lifetime_ms(8000))).unwrap();
    assert_eq!(rig.client.poll_timeout(), Some(millis(7000)));
}

#[test]
fn logins_are_a_second_apart_however_short_the_session() {
    let mut rig = logging_in(PLAIN);
    exchange(&mut rig, ACCEPTED.with_session_lifetime_ms(80)).unwrap();
    rig.now = millis(999);
    assert!(!rig.is_ready());
    assert_eq!((rig.poll(), rig.client.poll_timeout()), (Ok(None), Some(millis(1000))));
    rig.now = millis(1000);
    assert_eq!(rig.client.handle_timeout(rig.now), Ok(()));
    assert_eq!(accept_mechanism(&mut rig), "PLAIN");
}
