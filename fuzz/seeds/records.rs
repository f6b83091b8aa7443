//! Batches of every format and codec.

use kafka_wire::records::{
    BatchBuilder, BatchHeader, Compression, Compressor, Header, Marker, NewRecord,
};

use crate::Seeds;

const CODECS: [Compression; 4] =
    [Compression::Gzip, Compression::Snappy, Compression::Lz4, Compression::Zstd];

pub fn write(seeds: &mut Seeds) {
    let log: Vec<_> = (0..9).flat_map(transactional).collect();
    seeds.add("wire_batch", &log);
    seeds.add_random_after("wire_batch", b"B");
    for (choice, codec) in (0..).zip(CODECS) {
        for count in [1, 8, 60] {
            let plain = data(0, count);
            let batch = compress(&plain, codec);
            seeds.add("wire_batch", &batch);
            seeds.add("wire_compression", &[&[choice], &batch[BatchHeader::SIZE..]].concat());
            seeds.add("wire_compression", &[&[0xf0 + choice], &plain[..]].concat());
        }
        for magic in [0, 1] {
            let inner = [0, 1].map(|offset| message(magic, 0, offset, b"value")).concat();
            let mut carrier = [&data(0, 1)[..BatchHeader::SIZE], &inner].concat();
            let (length, crc) = (carrier.len() as u32 - 12, crc_fast::crc32_iscsi(&carrier[21..]));
            carrier[8..12].copy_from_slice(&length.to_be_bytes());
            carrier[17..21].copy_from_slice(&crc.to_be_bytes());
            let stream = &compress(&carrier, codec)[BatchHeader::SIZE..];
            seeds.add("wire_batch", &[inner, message(magic, codec as u8, 9, stream)].concat());
        }
    }
    let bare = snap::raw::Encoder::new().compress_vec(&log).expect("the log is small");
    seeds.add("wire_compression", &[&[1], &bare[..]].concat());
}

fn data(base_offset: i64, count: i64) -> Vec<u8> {
    let mut buffer = [0; 8_192];
    let builder = BatchBuilder::new(&mut buffer).unwrap().with_base_offset(base_offset);
    let mut builder = builder.with_producer(1, 0, 0).with_transactional(true);
    for index in 0..count {
        let value = format!("record number {}", index * index);
        let headers = [Header::new("a", None), Header::new("b", Some(b"c"))];
        let record = NewRecord::new(index << index).with_value(Some(value.as_bytes()));
        builder.push(record.with_headers(&headers[..index as usize % 3])).unwrap();
    }
    builder.finish().bytes().to_vec()
}

fn transactional(offset: i64) -> Vec<u8> {
    if offset % 4 < 3 {
        return data(offset, 1);
    }
    let mut buffer = [0; 100];
    let builder = BatchBuilder::new(&mut buffer).unwrap().with_base_offset(offset);
    let mut builder = builder.with_producer(1, 0, -1);
    builder.push_marker(0, Marker::Abort, 0).unwrap();
    builder.finish().bytes().to_vec()
}

fn compress(plain: &[u8], codec: Compression) -> Vec<u8> {
    let batch = kafka_wire::records::Batch::parse(plain).unwrap().unwrap();
    Compressor::new(codec).compress(&batch, &mut Vec::new()).unwrap().bytes().to_vec()
}

/// A message of magic 0 or 1 with a null key.
fn message(magic: u8, attributes: u8, offset: i64, value: &[u8]) -> Vec<u8> {
    let timestamp = &[1; 8][..8 * usize::from(magic)];
    let size = (value.len() as u32).to_be_bytes();
    let body = [&[magic, attributes], timestamp, &[0xff; 4], &size, value].concat();
    let (length, crc) = (body.len() as u32 + 4, crc_fast::crc32_iso_hdlc(&body));
    [&offset.to_be_bytes()[..], &length.to_be_bytes(), &crc.to_be_bytes(), &body].concat()
}
