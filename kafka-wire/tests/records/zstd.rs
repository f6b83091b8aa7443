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
