use kafka_wire::records::{Batches, Compression, Fault};

use crate::support::*;

#[test]
fn every_bit_that_the_crc_covers_is_checked() {
    let bytes = build(&rows(0..2));
    for bit in 17 * 8..bytes.len() * 8 {
        let mut damaged = bytes.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        let fault = fault(&damaged);
        assert!(matches!(fault, Fault::Checksum { .. } | Fault::Codec(_) | Fault::Count(_)));
    }
}

#[test]
fn a_corrupt_header_is_reported_once_with_its_offset() {
    let cases: [(usize, &[u8], _); 7] = [
        (8, &[0, 0, 0, 13], Fault::Length(13)),
        (8, &[0, 0, 0, 48], Fault::Length(48)),
        (8, &[0xff; 4], Fault::Length(-1)),
        (16, &[3], Fault::Magic(3)),
        (16, &[0xff], Fault::Magic(-1)),
        (22, &[5], Fault::Codec(5)),
        (57, &[0xff; 4], Fault::Count(-1)),
    ];
    for (at, patch, expected) in cases {
        let mut second = build(&rows(2..4));
        second[at..at + patch.len()].copy_from_slice(patch);
        let bytes = [build(&rows(0..2)), second, build(&rows(4..6))].concat();
        assert_eq!(fault(&bytes), expected);

        let mut batches = Batches::new(&bytes);
        let message = batches.nth(1).unwrap().unwrap_err().to_string();
        assert!(message.starts_with("the record batch at offset 2 is corrupt: its"), "{message}");
        assert_eq!((batches.next(), batches.cut_off()), (None, None));
    }
}

#[test]
fn malformed_records_are_refused_even_under_a_good_crc() {
    let one = build(&rows([0]));
    let with = |record: &[u8]| with_payload(&one, Compression::None, record);
    assert_eq!(read(&with(b"\x0c\0\0\0\x01\x01\0")).unwrap().len(), 1);
    let malformed: [(&str, &[u8]); 10] = [
        ("missing", b""),
        ("negative length", b"\x01\0\0\0\x01\x01\0"),
        ("longer than the batch", b"\x0e\0\0\0\x01\x01\0"),
        ("key longer than the record", b"\x0c\0\0\0\x06\x01\0"),
        ("no header count", b"\x0a\0\0\0\x01\x01"),
        ("negative header count", b"\x0c\0\0\0\x01\x01\x01"),
        ("more headers than bytes", b"\x14\0\0\0\x01\x01\xfe\xff\xff\xff\x0f"),
        ("null header key", b"\x10\0\0\0\x01\x01\x02\x01\x01"),
        ("byte after the headers", b"\x0e\0\0\0\x01\x01\0\0"),
        ("endless varint", b"\x16\0\0\x80\x80\x80\x80\x80\0\x01\x01\0"),
    ];
    for (what, record) in malformed {
        assert!(matches!(fault(&with(record)), Fault::Record { position: 61, .. }), "{what}");
    }
    assert_eq!(fault(&with(b"\x0c\0\0\0\x01\x01\0\0")), Fault::TrailingBytes);
}

#[test]
fn a_false_count_gives_the_real_records_then_one_error() {
    let mut bytes = build(&rows(0..2));
    bytes[57..61].copy_from_slice(&i32::MAX.to_be_bytes());
    let bytes = reseal(bytes);
    let records = parse(&bytes).records().unwrap();
    assert_eq!(records.map(|record| record.is_ok()).collect::<Vec<_>>(), [true, true, false]);
}
