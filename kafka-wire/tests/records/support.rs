//! Making batches, valid or not, and reading them into values that can be compared.

use crc::{CRC_32_ISCSI, Crc};
use kafka_wire::records::{
    Batch, BatchBuilder, BatchError, BatchHeader, Batches, Compression, Compressor, Decompressor,
    Fault, Header, NewRecord, Record,
};

pub const MODES: [Compression; 5] = [
    Compression::None,
    Compression::Gzip,
    Compression::Snappy,
    Compression::Lz4,
    Compression::Zstd,
];

pub fn available_modes() -> impl Iterator<Item = Compression> {
    MODES.into_iter().filter(|mode| mode.is_available())
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Row {
    pub offset: i64,
    pub timestamp: i64,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
}

impl From<Record<'_>> for Row {
    fn from(record: Record<'_>) -> Self {
        let header = |h: Header<'_>| (h.key_str().unwrap().into(), h.value().map(Vec::from));
        Self {
            offset: record.offset(),
            timestamp: record.timestamp(),
            key: record.key().map(Vec::from),
            value: record.value().map(Vec::from),
            headers: record.headers().map(header).collect(),
        }
    }
}

/// A record at each offset, with a value that compresses.
pub fn rows(offsets: impl IntoIterator<Item = i64>) -> Vec<Row> {
    let row = |offset| Row {
        offset,
        timestamp: 1_000 + offset,
        value: Some(format!("this is the record at offset {offset}, and no other").into()),
        ..Row::default()
    };
    offsets.into_iter().map(row).collect()
}

/// Random bytes, runs and repeats in any mixture.
pub fn mixed_bytes(rng: &mut fastrand::Rng, size: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while bytes.len() < size {
        let longest = 1 << rng.usize(1..10);
        let length = rng.usize(1..=longest);
        if bytes.is_empty() || rng.bool() {
            bytes.extend((0..length).map(|_| rng.u8(..)));
        } else {
            let farthest = bytes.len().min(1 << rng.usize(..17));
            let distance = rng.usize(1..=farthest);
            (0..length).for_each(|_| bytes.push(bytes[bytes.len() - distance]));
        }
    }
    bytes.truncate(size);
    bytes
}

pub fn build_with(rows: &[Row], set_up: impl Fn(BatchBuilder<'_>) -> BatchBuilder<'_>) -> Vec<u8> {
    let mut buffer = vec![0; 1 << 20];
    let base_offset = rows.first().map_or(0, |row| row.offset);
    let mut builder = set_up(BatchBuilder::new(&mut buffer).unwrap().with_base_offset(base_offset));
    for row in rows {
        let headers = row.headers.iter().map(|(key, value)| Header::new(key, value.as_deref()));
        let record = NewRecord::new(row.timestamp).with_offset(row.offset).with_headers(headers);
        builder.push(record.with_key(row.key.as_deref()).with_value(row.value.as_deref())).unwrap();
    }
    builder.finish().bytes().to_vec()
}

pub fn build(rows: &[Row]) -> Vec<u8> {
    build_with(rows, |builder| builder)
}

pub fn parse(bytes: &[u8]) -> Batch<'_> {
    Batch::parse(bytes).unwrap().unwrap()
}

pub fn compress(plain: &[u8], mode: Compression) -> Vec<u8> {
    let mut out = vec![0; plain.len() + plain.len() / 10 + 128];
    Compressor::new(mode).compress(&parse(plain), &mut out[..]).unwrap().bytes().to_vec()
}

/// What follows the header.
pub fn payload(batch: &[u8]) -> &[u8] {
    &batch[BatchHeader::SIZE..]
}

/// The header of `batch` before other bytes, with a length and a CRC that fit them.
pub fn with_payload(batch: &[u8], mode: Compression, payload: &[u8]) -> Vec<u8> {
    let mut bytes = [&batch[..BatchHeader::SIZE], payload].concat();
    bytes[22] = bytes[22] & !7 | mode as u8;
    reseal(bytes)
}

pub fn reseal(mut batch: Vec<u8>) -> Vec<u8> {
    static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISCSI);
    let (length, crc) = (batch.len() as u32 - 12, CRC.checksum(&batch[21..]));
    batch[8..12].copy_from_slice(&length.to_be_bytes());
    batch[17..21].copy_from_slice(&crc.to_be_bytes());
    batch
}

/// Every record of every batch.
pub fn read(bytes: &[u8]) -> Result<Vec<Row>, BatchError> {
    let (mut decompressor, mut scratch, mut rows) = (Decompressor::new(), vec![0; 1 << 20], vec![]);
    for batch in Batches::new(bytes) {
        for record in decompressor.records(&batch?, &mut scratch[..])? {
            rows.push(record?.into());
        }
    }
    Ok(rows)
}

#[track_caller]
pub fn fault(bytes: &[u8]) -> Fault {
    match read(bytes) {
        Err(BatchError::Corrupt { fault, .. }) => fault,
        other => panic!("expected corruption, got {other:?}"),
    }
}
