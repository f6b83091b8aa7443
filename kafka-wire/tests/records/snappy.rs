use kafka_wire::records::{Compression::Snappy, Fault};

use crate::support::*;

const FRAMING: &[u8] = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01";

fn bare(plain: &[u8]) -> Vec<u8> {
    snap::raw::Encoder::new().compress_vec(plain).unwrap()
}

#[test]
fn bare_and_java_framed_blocks_give_the_same_records() {
    let plain = build(&rows(0..2_000));
    assert!(plain.len() > 100 << 10);
    let mut framed = FRAMING.to_vec();
    for block in payload(&plain).chunks(32 << 10).map(bare) {
        framed.extend((block.len() as u32).to_be_bytes());
        framed.extend(block);
    }
    for stream in [bare(payload(&plain)), framed] {
        assert_eq!(read(&with_payload(&plain, Snappy, &stream)).unwrap(), rows(0..2_000));
    }
}

#[test]
fn blocks_agree_with_the_snap_crate_in_both_directions() {
    let mut rng = fastrand::Rng::with_seed(0);
    for _ in 0..200 {
        let size = rng.usize(..5_000);
        let written = [Row { value: Some(mixed_bytes(&mut rng, size)), ..Row::default() }];
        let plain = build(&written);
        assert_eq!(read(&with_payload(&plain, Snappy, &bare(payload(&plain)))).unwrap(), written);

        let ours = compress(&plain, Snappy);
        let block = &payload(&ours).strip_prefix(FRAMING).unwrap()[4..];
        assert_eq!(snap::raw::Decoder::new().decompress_vec(block).unwrap(), payload(&plain));
    }
}

#[test]
fn the_long_forms_that_no_common_writer_uses_are_read() {
    let written = [Row { value: Some(b"ababab".into()), ..Row::default() }];
    let plain = build(&written);
    // A literal with a 4-byte length, a copy with a 4-byte distance, a literal with a 3-byte
    // length.
    let block = [b"\x0d\xfc\x07\0\0\0", &payload(&plain)[..8], b"\x0f\x02\0\0\0\xf8\0\0\0\0"];
    assert_eq!(read(&with_payload(&plain, Snappy, &block.concat())).unwrap(), written);
}

#[test]
fn impossible_blocks_are_refused_before_any_room_is_made() {
    let blocks: [(&str, &[u8]); 6] = [
        ("declares 100 MB", b"\x80\xc2\xd7\x2f\0a"),
        ("shorter than declared", b"\x02\0a"),
        ("longer than declared", b"\x01\x04ab"),
        ("copies from distance 0", b"\x05\0a\x01\0"),
        ("copies from before the start", b"\x05\0a\x01\x02"),
        ("a literal of 4 GiB", b"\x05\xfc\xff\xff\xff\xffa"),
    ];
    for (what, block) in blocks {
        let bytes = with_payload(&build(&rows([0])), Snappy, block);
        assert_eq!(fault(&bytes), Fault::Stream(Snappy), "{what}");
    }
}
