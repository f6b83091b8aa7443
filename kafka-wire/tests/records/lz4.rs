use std::io::{Read, Write};

use kafka_wire::records::{Compression::Lz4, Fault};
use lz4_flex::frame::{BlockMode, BlockSize, FrameDecoder, FrameEncoder, FrameInfo};

use crate::support::*;

fn frame(info: FrameInfo, plain: &[u8]) -> Vec<u8> {
    let mut encoder = FrameEncoder::with_frame_info(info, Vec::new());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn our_frames_declare_independent_blocks_as_java_requires() {
    let plain = build(&rows(0..2_000));
    let bytes = compress(&plain, Lz4);
    assert_eq!(payload(&bytes)[..7], [0x04, 0x22, 0x4d, 0x18, 0x60, 0x40, 0x82]);
    let mut restored = Vec::new();
    FrameDecoder::new(payload(&bytes)).read_to_end(&mut restored).unwrap();
    assert!(restored == payload(&plain));
}

#[test]
fn every_frame_option_is_read() {
    let plain = build(&rows(0..2_000));
    let small = || FrameInfo::new().block_size(BlockSize::Max64KB);
    let options = [
        small().block_mode(BlockMode::Linked),
        small().block_checksums(true).content_checksum(true),
        small().content_size(Some(payload(&plain).len() as u64)),
        FrameInfo::new().block_size(BlockSize::Max4MB),
    ];
    for info in options {
        let bytes = with_payload(&plain, Lz4, &frame(info, payload(&plain)));
        assert_eq!(read(&bytes).unwrap(), rows(0..2_000));
    }
}

#[test]
fn the_frames_own_checksums_are_checked() {
    let plain = build(&rows(0..3));
    for info in [FrameInfo::new().block_checksums(true), FrameInfo::new().content_checksum(true)] {
        let mut stream = frame(info, payload(&plain));
        stream[25] ^= 1;
        assert_eq!(fault(&with_payload(&plain, Lz4, &stream)), Fault::Stream(Lz4));
    }
}
