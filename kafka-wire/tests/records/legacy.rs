use crc::{CRC_32_ISO_HDLC, Crc};
use kafka_wire::records::{
    BatchError, Compression, Compressor, Fault, MessageSetBuilder, NewRecord, TimestampType,
};

use crate::support::*;

const LOG_APPEND_TIME: u8 = 1 << 3;

fn message(magic: u8, attributes: u8, row: &Row) -> Vec<u8> {
    let mut body = vec![magic, attributes];
    if magic == 1 {
        body.extend(row.timestamp.to_be_bytes());
    }
    for field in [&row.key, &row.value] {
        body.extend(field.as_ref().map_or(-1, |field| field.len() as i32).to_be_bytes());
        body.extend(field.iter().flatten());
    }
    let crc = Crc::<u32>::new(&CRC_32_ISO_HDLC).checksum(&body);
    let length = body.len() as u32 + 4;
    [&row.offset.to_be_bytes()[..], &length.to_be_bytes(), &crc.to_be_bytes(), &body].concat()
}

fn messages(magic: u8, rows: &[Row]) -> Vec<u8> {
    rows.iter().flat_map(|row| message(magic, 0, row)).collect()
}

fn wrapper(magic: u8, mode: Compression, flags: u8, offset: i64, inner: &[u8]) -> Vec<u8> {
    let carrier = with_payload(&build(&[]), Compression::None, inner);
    let value = Some(payload(&compress(&carrier, mode)).to_vec());
    message(magic, mode as u8 | flags, &Row { offset, timestamp: 77, value, ..Row::default() })
}

fn wrapper_modes() -> impl Iterator<Item = Compression> {
    available_modes().filter(|mode| !matches!(mode, Compression::None | Compression::Zstd))
}

fn stamped(timestamp: i64, rows: Vec<Row>) -> Vec<Row> {
    rows.into_iter().map(|row| Row { timestamp, ..row }).collect()
}

#[test]
fn formats_mix_in_one_response() {
    let empty_and_null = Row { offset: 4, timestamp: 9, key: Some(vec![]), ..Row::default() };
    let second = [rows(2..4), vec![empty_and_null]].concat();
    let bytes = [messages(0, &rows(0..2)), messages(1, &second), build(&rows(5..7))].concat();
    assert_eq!(read(&bytes).unwrap(), [stamped(-1, rows(0..2)), second, rows(5..7)].concat());

    let header = *parse(&bytes).header();
    assert_eq!((header.magic(), header.timestamp_type()), (0, TimestampType::None));
    assert_eq!((header.next_offset(), header.leader_epoch(), header.producer_id()), (1, -1, -1));
    for cut in 0..header.size() {
        assert_eq!(read(&bytes[..cut]).unwrap(), []);
    }
}

#[test]
fn a_damaged_message_fails_its_crc() {
    for magic in [0, 1] {
        let mut bytes = messages(magic, &rows([0]));
        *bytes.last_mut().unwrap() ^= 1;
        assert!(matches!(fault(&bytes), Fault::Checksum { .. }));
        for mode in wrapper_modes() {
            assert!(matches!(fault(&wrapper(magic, mode, 0, 0, &bytes)), Fault::Checksum { .. }));
        }
    }
}

#[test]
fn inner_offsets_are_absolute_in_magic_0_and_relative_in_magic_1() {
    for mode in wrapper_modes() {
        let absolute = wrapper(0, mode, 0, 105, &messages(0, &rows([100, 103, 105])));
        assert_eq!(read(&absolute).unwrap(), stamped(-1, rows([100, 103, 105])));
        let header = *parse(&absolute).header();
        assert_eq!((header.next_offset(), header.record_count()), (106, None));

        let inner = messages(1, &rows([0, 3, 5]));
        let offsets = |wrapper_offset| {
            let rows = read(&wrapper(1, mode, 0, wrapper_offset, &inner)).unwrap();
            rows.iter().map(|row| (row.offset, row.timestamp)).collect::<Vec<_>>()
        };
        assert_eq!(offsets(105), [(100, 1_000), (103, 1_003), (105, 1_005)]);
        assert_eq!(offsets(0), [(0, 1_000), (3, 1_003), (5, 1_005)]);

        let appended = wrapper(1, mode, LOG_APPEND_TIME, 5, &inner);
        assert_eq!(read(&appended).unwrap(), stamped(77, rows([0, 3, 5])));
    }
}

#[test]
fn bad_wrappers_are_refused() {
    assert_eq!(fault(&message(1, Compression::Zstd as u8, &rows([0])[0])), Fault::Codec(4));
    assert_eq!(fault(&message(1, Compression::Gzip as u8, &Row::default())), Fault::Wrapper);
    for mode in wrapper_modes() {
        let inner = messages(1, &rows([8]));
        let nested = wrapper(1, mode, 0, 8, &inner);
        for bad in [&[][..], &nested, &messages(0, &rows([8])), &build(&rows([8]))] {
            assert_eq!(fault(&wrapper(1, mode, 0, 8, bad)), Fault::Wrapper);
        }
        assert_eq!(fault(&wrapper(1, mode, 0, 7, &inner)), Fault::Wrapper);
        assert!(matches!(
            fault(&wrapper(1, mode, 0, 8, &inner[..30])),
            Fault::Record { position: 0, .. }
        ));
    }
}

#[test]
#[cfg(feature = "lz4")]
fn the_lz4_descriptor_check_is_skipped_for_magic_0_only() {
    let with_wrong_check = |magic: u8| {
        let good = wrapper(magic, Compression::Lz4, 0, 0, &messages(magic, &rows([0])));
        let mut frame = good[26 + 8 * usize::from(magic)..].to_vec();
        frame[6] ^= 0xff;
        message(magic, Compression::Lz4 as u8, &Row { value: Some(frame), ..Row::default() })
    };
    assert_eq!(read(&with_wrong_check(0)).unwrap(), stamped(-1, rows([0])));
    assert_eq!(fault(&with_wrong_check(1)), Fault::Stream(Compression::Lz4));
}

#[test]
fn old_formats_are_not_written() {
    let (bytes, mut out) = (messages(1, &rows([0])), [0; 200]);
    let result = Compressor::new(Compression::None).compress(&parse(&bytes), &mut out);
    assert_eq!(result, Err(BatchError::LegacyFormat));
}

#[test]
fn a_message_set_is_written_as_kafka_0_10_has_it() {
    let rows = [
        Row { offset: 0, timestamp: 77, key: Some(b"k".into()), ..Row::default() },
        Row { offset: 1, timestamp: 5, value: Some(vec![7; 100]), ..Row::default() },
    ];
    let mut buffer = [0; 200];
    let mut builder = MessageSetBuilder::new(&mut buffer);
    for row in &rows {
        let too_large = builder.push(NewRecord::new(99).with_value(Some(&[0; 200])));
        assert!(matches!(too_large, Err(BatchError::BufferTooSmall { available: 200, .. })));
        let record = NewRecord::new(row.timestamp).with_key(row.key.as_deref());
        builder.push(record.with_value(row.value.as_deref())).unwrap();
    }
    let (set, plain) = (builder.finish(), messages(1, &rows));
    assert_eq!(set.bytes(), plain);

    let compress =
        |mode| Compressor::new(mode).compress_message_set(&set, &mut Vec::new()).map(Vec::from);
    assert_eq!(compress(Compression::Zstd), Err(BatchError::LegacyFormat));
    #[cfg(feature = "snappy")]
    assert_eq!(compress(Compression::Snappy), Ok(wrapper(1, Compression::Snappy, 0, 1, &plain)));
}
