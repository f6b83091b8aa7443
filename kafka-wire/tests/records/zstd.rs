use kafka_wire::records::{BatchError, Compression::Zstd, Decompressor, Fault};

use crate::support::*;

const MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// A frame with `header` after its magic, and `plain` in one uncompressed block.
fn frame(header: &[u8], plain: &[u8]) -> Vec<u8> {
    let block = ((plain.len() as u32) << 3 | 1).to_le_bytes();
    [&MAGIC, header, &block[..3], plain].concat()
}

#[test]
fn a_window_far_larger_than_the_buffer_is_no_obstacle() {
    // Java's client streams, so it declares 2 MiB at the default level and 128 MiB at the highest.
    let plain = build(&rows(0..3));
    let mut decompressor = Decompressor::new().with_limit(1_000);
    for window_log in [10, 21, 27, 10] {
        let bytes =
            with_payload(&plain, Zstd, &frame(&[0, (window_log - 10) << 3], payload(&plain)));
        assert_eq!(
            decompressor.records(&parse(&bytes), &mut [0; 1_000]).unwrap().flatten().count(),
            3
        );
    }
}

#[test]
fn skippable_frames_are_skipped() {
    let plain = build(&rows(0..3));
    let stream = [b"\x50\x2a\x4d\x18\x02\0\0\0ab", &frame(&[0, 0], payload(&plain))[..]].concat();
    assert_eq!(read(&with_payload(&plain, Zstd, &stream)).unwrap(), rows(0..3));
}

#[test]
fn a_false_content_size_or_checksum_is_corruption() {
    let plain = build(&rows(0..3));
    let too_long = frame(&[0x20, payload(&plain).len() as u8 + 1], payload(&plain));
    let wrong_checksum = [frame(&[0x04, 0], payload(&plain)), vec![0; 4]].concat();
    for stream in [too_long, wrong_checksum] {
        assert_eq!(fault(&with_payload(&plain, Zstd, &stream)), Fault::Stream(Zstd));
    }
}

#[test]
fn a_gigabyte_of_runs_stops_at_the_limit() {
    let run_of_128_kib = [0x02, 0x00, 0x10, 0];
    let stream = [&MAGIC[..], &[0, 17 << 3], &run_of_128_kib.repeat(8_192)].concat();
    let bytes = with_payload(&build(&rows([0])), Zstd, &stream);
    let error = Decompressor::new().with_limit(1 << 20).open(&parse(&bytes), &mut Vec::new());
    assert!(matches!(error, Err(BatchError::TooLarge { .. })), "{error:?}");
}

#[test]
#[cfg(not(feature = "zstd-c"))]
fn a_declared_size_allocates_nothing() {
    let plain = build(&rows(0..3));
    let header = [&[0x80, 17 << 3], &(100_u32 << 20).to_le_bytes()[..]].concat();
    let whole = frame(&header, payload(&plain));
    for stream in [&whole[..], &whole[..whole.len() - 1]] {
        let bytes = with_payload(&plain, Zstd, stream);
        let memory = allocation_counter::measure(|| {
            let error = Decompressor::new().open(&parse(&bytes), &mut Vec::new());
            assert!(matches!(error, Err(BatchError::Corrupt { fault: Fault::Stream(Zstd), .. })));
        });
        assert!(memory.bytes_max < 100_000, "{memory:?}");
    }
}

#[test]
fn a_vec_grows_for_blocks_that_follow_a_skippable_frame_and_a_checksum() {
    let plain = build(&rows(0..300));
    let checksum_of_nothing = vec![0x99, 0xe9, 0xd8, 0x51];
    let stream = [
        b"\x5f\x2a\x4d\x18\x02\0\0\0ab".to_vec(),
        frame(&[0x04, 0], &[]),
        checksum_of_nothing,
        frame(&[0, 7 << 3], payload(&plain)),
    ];
    let (bytes, mut out) = (with_payload(&plain, Zstd, &stream.concat()), Vec::new());
    let cursor = Decompressor::new().open(&parse(&bytes), &mut out).unwrap();
    assert_eq!(&out[..cursor.end()], payload(&plain));
}

#[test]
#[cfg(not(kafka_terse))]
fn warm_state_allocates_nothing() {
    let plain = build(&rows(0..300));
    let mut compressor = kafka_wire::records::Compressor::new(Zstd);
    let (mut decompressor, mut out, mut restored) = (Decompressor::new(), Vec::new(), Vec::new());
    let mut round_trip = || {
        let batch = compressor.compress(&parse(&plain), &mut out).unwrap();
        let cursor = decompressor.open(&batch, &mut restored).unwrap();
        assert_eq!(&restored[..cursor.end()], payload(&plain));
    };
    (0..3).for_each(|_| round_trip());
    assert_eq!(allocation_counter::measure(round_trip).count_total, 0);
}
