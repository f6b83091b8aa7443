use kafka_wire::connection::{Error, ForeignProtocol, frame};

use crate::rig::{CONFIG, Rig, framed};

#[test]
fn frames_come_out_whole_wherever_the_stream_is_cut() {
    let mut rng = fastrand::Rng::with_seed(1);
    let frames: Vec<_> = (0..200).map(|i| framed(&vec![i; rng.usize(..40)])).collect();
    let stream = frames.concat();

    let (mut rest, mut buf, mut seen) = (&stream[..], Vec::new(), Vec::new());
    while !rest.is_empty() {
        let needed = frame::needed(&buf, 64).unwrap();
        assert_eq!(frame::split(&buf, 64), Ok(None));
        buf.extend(rest.split_off(..rng.usize(1..=needed)).unwrap());
        if frame::needed(&buf, 64) == Ok(0) {
            seen.push(std::mem::take(&mut buf));
        }
    }
    assert_eq!(seen, frames);
}

#[test]
fn the_limit_is_exact_and_applies_from_the_fourth_byte() {
    assert_eq!(frame::len(&[0, 0, 0, 96], 100), Ok(Some(100)));
    let error = frame::len(&[0, 0, 0, 97], 100).unwrap_err();
    assert_eq!(error.to_string(), "a frame of 101 bytes is above the limit of 100");
    assert!(matches!(frame::len(&[0xff; 4], 100), Err(Error::NegativeFrameLength { .. })));

    let rig = Rig::ready();
    assert_eq!(rig.client.needed(&CONFIG, &(100u32 << 20).to_be_bytes()), Ok(100 << 20));
    let strict = CONFIG.with_max_frame_len(100);
    assert_eq!(rig.client.needed(&strict, &[0, 0, 0, 97]), Err(error));
}

#[test]
fn tls_and_http_are_named_even_with_no_limit_set() {
    let config = CONFIG.with_max_frame_len(usize::MAX);
    for (greeting, expected) in [
        (&[0x15, 3, 3, 0, 2, 2, 0x50][..], ForeignProtocol::Tls),
        (&[0x16, 3, 1, 2, 0], ForeignProtocol::Tls),
        (b"HTTP/1.1 400 Bad Request\r\n", ForeignProtocol::Http),
        (b"GET / HTTP/1.1\r\n", ForeignProtocol::Http),
    ] {
        let error = Rig::opened(config).client.needed(&config, greeting).unwrap_err();
        assert!(matches!(error, Error::NotKafka { protocol, .. } if protocol == expected));
        assert!(!error.is_retriable());
        assert_eq!(frame::needed(greeting, frame::DEFAULT_MAX_LEN), Err(error));
    }
}
