use crc::{CRC_32_ISO_HDLC, Crc};
use kafka_wire::records::{Compression::Gzip, Fault};

use crate::support::*;

#[test]
fn optional_header_fields_are_skipped_and_their_crc_is_checked() {
    let plain = build(&rows(0..3));
    let bytes = compress(&plain, Gzip);
    let header = b"\x1f\x8b\x08\x1f\x01\x02\x03\x04\0\x03\x03\0x\0yname\0comment\0";
    let crc = Crc::<u32>::new(&CRC_32_ISO_HDLC).checksum(header) as u16;
    let with_crc = |crc: u16| {
        with_payload(
            &plain,
            Gzip,
            &[header, &crc.to_le_bytes()[..], &payload(&bytes)[10..]].concat(),
        )
    };
    assert_eq!(read(&with_crc(crc)).unwrap(), rows(0..3));
    assert_eq!(fault(&with_crc(crc ^ 1)), Fault::Stream(Gzip));
}

#[test]
fn the_trailer_is_checked() {
    let bytes = compress(&build(&rows(0..3)), Gzip);
    for at in bytes.len() - 8..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[at] ^= 1;
        assert_eq!(fault(&reseal(damaged)), Fault::Stream(Gzip));
    }
}
