//! What holds for every codec.

use kafka_wire::records::{BatchError, Compression, Compressor, Decompressor, Fault};

use crate::support::*;

fn codecs() -> impl Iterator<Item = Compression> {
    available_modes().skip(1)
}

#[test]
fn a_codec_either_works_or_names_its_feature() {
    let plain = build(&rows(0..100));
    for mode in MODES.into_iter().skip(1) {
        if mode.is_available() {
            let bytes = compress(&plain, mode);
            assert!(bytes.len() < plain.len() / 2, "{mode}: {}", bytes.len());
            assert_eq!(parse(&bytes).header().compression(), mode);
            assert_eq!(parse(&bytes).cursor(), Err(BatchError::Compressed(mode)));
            assert_eq!(read(&bytes).unwrap(), rows(0..100));
        } else {
            let error = read(&with_payload(&plain, mode, b"unread")).unwrap_err();
            assert!(error.to_string().contains(&format!("enable the `{mode}` feature")), "{error}");
            assert_eq!(Compressor::new(mode).compress(&parse(&plain), &mut [0; 99]), Err(error));
        }
    }
}

#[test]
fn any_content_round_trips_through_reused_state_and_an_exact_buffer() {
    for mode in available_modes() {
        let mut rng = fastrand::Rng::with_seed(mode as u64);
        let (mut compressor, mut decompressor) = (Compressor::new(mode), Decompressor::new());
        for size in (0..40).chain([255, 256, 4_000, 32_768, 65_535, 140_000]) {
            let noise = (0..size).map(|_| rng.u8(..)).collect();
            for value in [mixed_bytes(&mut rng, size), noise, vec![0; size]] {
                let written = [Row { value: Some(value), ..Row::default() }];
                let plain = build(&written);
                let mut out = vec![0; plain.len() + plain.len() / 10 + 128];
                let batch = compressor.compress(&parse(&plain), &mut out[..]).unwrap();
                assert_eq!(batch, parse(batch.bytes()));

                let mut exact = vec![0; payload(&plain).len()];
                let records = decompressor.records(&batch, &mut exact[..]).unwrap();
                assert!(records.map(|record| Row::from(record.unwrap())).eq(written), "{mode}");
            }
        }
    }
}

#[test]
fn one_byte_too_few_is_a_typed_refusal() {
    let plain = build(&rows(0..50));
    let size = payload(&plain).len();
    for mode in codecs() {
        let (bytes, mut scratch) = (compress(&plain, mode), vec![0; size]);
        let mut decompressor = Decompressor::new().with_limit(size);
        for room in [0, 1, size / 2, size - 1] {
            let error = decompressor.open(&parse(&bytes), &mut scratch[..room]).unwrap_err();
            let BatchError::BufferTooSmall { needed, available, .. } = error else {
                panic!("{mode}: {error}");
            };
            assert!(available == room && (room + 1..=size).contains(&needed), "{mode}: {error}");
        }
        assert!(decompressor.open(&parse(&bytes), &mut scratch[..]).is_ok(), "{mode}");
        let error = decompressor.with_limit(size - 1).open(&parse(&bytes), &mut scratch[..]);
        assert!(matches!(error, Err(BatchError::TooLarge { limit, .. }) if limit == size - 1));

        let error = Compressor::new(mode).compress(&parse(&plain), &mut scratch[..100]);
        assert!(matches!(error, Err(BatchError::BufferTooSmall { .. })), "{mode}");
    }
}

#[test]
#[cfg(feature = "alloc")]
fn a_vec_grows_as_needed_but_never_past_the_limit() {
    let plain = build(&[Row { value: Some(vec![0; 300_000]), ..Row::default() }]);
    for mode in codecs() {
        let (mut out, mut scratch) = (Vec::new(), Vec::new());
        let bomb = Compressor::new(mode).compress(&parse(&plain), &mut out).unwrap();
        let error = Decompressor::new().with_limit(100_000).open(&bomb, &mut scratch);
        assert!(matches!(error, Err(BatchError::TooLarge { limit: 100_000, .. })), "{mode}");
        assert!(scratch.capacity() <= 100_000);

        let cursor = Decompressor::new().open(&bomb, &mut scratch).unwrap();
        assert!(&scratch[..cursor.end()] == payload(&plain) && scratch.len() < 600_000, "{mode}");
    }
}

#[test]
fn a_stream_cut_anywhere_or_followed_by_garbage_is_corrupt() {
    let plain = build(&rows(0..10));
    for mode in codecs() {
        let bytes = compress(&plain, mode);
        let stream = payload(&bytes);
        for cut in 0..stream.len() {
            // A cut between frames leaves a valid stream with too few records.
            let fault = fault(&with_payload(&plain, mode, &stream[..cut]));
            assert!(
                matches!(fault, Fault::Stream(_) | Fault::Record { position: 0, .. }),
                "{mode}"
            );
        }
        let garbage = with_payload(&plain, mode, &[stream, b"garbage"].concat());
        assert_eq!(fault(&garbage), Fault::Stream(mode));
    }
}

#[test]
fn streams_may_follow_one_another() {
    let plain = build(&rows(0..10));
    for mode in codecs() {
        let part = |part| {
            payload(&compress(&with_payload(&plain, Compression::None, part), mode)).to_vec()
        };
        let (first, second) = payload(&plain).split_at(123);
        let joined = [part(first), part(&[]), part(second)].concat();
        assert_eq!(read(&with_payload(&plain, mode, &joined)).unwrap(), rows(0..10), "{mode}");
    }
}

#[test]
fn a_damaged_batch_is_not_given_a_new_crc() {
    let mut bytes = build(&rows(0..2));
    bytes[70] ^= 1;
    let mut out = [0; 500];
    let error = Compressor::new(Compression::None).compress(&parse(&bytes), &mut out);
    assert!(matches!(error, Err(BatchError::Corrupt { fault: Fault::Checksum { .. }, .. })));
}
