//! Any bytes as a partition's batches: reading never panics, and what reads can be written again.

use bytes::Bytes;
use kafka_fuzz::{check_debug, check_text};
use kafka_wire::records::{
    AbortedIndex, Batch, BatchBuilder, BatchError, Batches, Compression, Compressor, Cursor,
    Decompressor, Fault, NewRecord, OwnedRecord, Record, first_batch_in_fetch_prefix, is_aborted,
};

pub fn run(bytes: &[u8]) {
    for version in [0, 4, 11, 12, 13] {
        first_batch_in_fetch_prefix(bytes, version);
    }
    let bytes = Bytes::from(with_good_crcs(bytes));
    let mut decompressor = Decompressor::new().with_limit(1 << 16);
    let mut batches = Batches::new(&bytes);
    for batch in batches.by_ref() {
        let Ok(batch) = batch.inspect_err(|error| _ = check_text(error)) else { break };
        check_copy(&batch);
        let mut scratch = Vec::new();
        let owned = decompressor.owned_records(&bytes, &batch);
        match (decompressor.records(&batch, &mut scratch), owned) {
            (Ok(records), Ok(mut owned)) => {
                for record in records {
                    match (record, owned.next().unwrap()) {
                        (Ok(record), Ok(owned)) => {
                            is_the_same(record, &owned);
                            write_again(record);
                        }
                        (record, owned) => {
                            assert_eq!(record.err(), owned.err());
                            check_text(&record.unwrap_err());
                        }
                    }
                }
                assert_eq!(owned.next(), None);
            }
            (Err(error), Err(other)) => _ = (check_text(&error), check_text(&other)),
            unlike => panic!("only one reader opens the batch: {unlike:?}"),
        }
    }
    if let Some(tail) = batches.cut_off() {
        assert_eq!(batches.position() + tail.available(), bytes.len());
        assert!(tail.size().is_none_or(|size| size > tail.available()), "{batches:?}");
        assert!(tail.header().is_none_or(|header| Some(header.size()) == tail.size()));
    }
    both_filters_agree(&bytes);
    joining_changes_no_record(&bytes);
}

fn joining_changes_no_record(bytes: &[u8]) {
    let Some((cursor, next_offset)) = Cursor::join(bytes) else { return };
    let batches = Batches::new(&bytes[..cursor.end()]).map(Result::unwrap);
    let alone: Vec<_> = batches.flat_map(|it| it.records().unwrap().map(Result::unwrap)).collect();
    assert!(cursor.records(bytes).map(Result::unwrap).eq(alone.iter().copied()));
    assert!(alone.iter().map(Record::offset).eq(alone[0].offset()..next_offset));
}

/// A fuzzer cannot guess checksums, and they would hide everything behind them.
fn with_good_crcs(original: &[u8]) -> Vec<u8> {
    let (mut bytes, mut at) = (original.to_vec(), 0);
    for batch in Batches::new(original).flatten() {
        let (field, crc) = match batch.header().magic() {
            2 => (17, crc_fast::crc32_iscsi(&batch.bytes()[21..])),
            _ => (12, crc_fast::crc32_iso_hdlc(&batch.bytes()[16..])),
        };
        let is_good = batch.bytes()[field..][..4] == crc.to_be_bytes();
        match batch.verify() {
            Err(error @ BatchError::Corrupt { fault: Fault::Checksum { computed, .. }, .. }) => {
                assert_eq!((is_good, computed), (false, crc));
                check_text(&error);
            }
            verdict => assert_eq!((is_good, verdict), (true, Ok(()))),
        }
        bytes[at + field..][..4].copy_from_slice(&crc.to_be_bytes());
        at += batch.bytes().len();
    }
    bytes
}

/// Only an uncompressed batch of today's format can be compressed, and no codec leaves it as it is.
fn check_copy(batch: &Batch<'_>) {
    let (header, mut buffer) = (batch.header(), Vec::new());
    let expected = match header.compression() {
        _ if header.magic() < 2 => Err(BatchError::LegacyFormat),
        Compression::None => Ok(*batch),
        codec => Err(BatchError::Compressed(codec)),
    };
    assert_eq!(Compressor::new(Compression::None).compress(batch, &mut buffer), expected);
    expected.map_or_else(|error| check_text(&error), |batch| check_debug(&batch));
}

fn is_the_same(record: Record<'_>, owned: &OwnedRecord) {
    assert_eq!((owned.offset(), owned.timestamp()), (record.offset(), record.timestamp()));
    assert_eq!((owned.key(), owned.value()), (record.key(), record.value()));
    assert_eq!(owned.key_bytes().as_deref(), record.key());
    assert_eq!(owned.value_bytes().as_deref(), record.value());
    assert!(owned.headers().eq(record.headers()) && owned.clone() == *owned);
    // Printing a long record would take most of the fuzzer's time.
    if record.value().is_none_or(|value| value.len() < 16) {
        check_debug(owned);
    }
}

fn write_again(record: Record<'_>) {
    assert_eq!(record.headers().count(), record.headers().len());
    let headers = record.headers().map(|h| 10 + h.key().len() + h.value().map_or(0, <[u8]>::len));
    let fields = [record.key(), record.value()].map(|field| field.map_or(0, <[u8]>::len));
    let mut buffer = vec![0; 100 + headers.chain(fields).sum::<usize>()];
    let mut builder = BatchBuilder::new(&mut buffer).unwrap().with_base_offset(record.offset());
    builder.push(NewRecord::from(record)).unwrap();
    let batch = Batch::parse(builder.finish().bytes()).unwrap().unwrap();
    assert!(batch.records().unwrap().eq([Ok(record)]));
}

/// They must on any log whose offsets rise.
fn both_filters_agree(bytes: &[u8]) {
    let headers: Vec<_> = Batches::new(bytes).flatten().map(|batch| *batch.header()).collect();
    let aborted = || headers.iter().step_by(3).map(|h| (h.producer_id(), h.base_offset()));
    let mut index = AbortedIndex::new();
    index.load(bytes, aborted());
    let orderly = headers.is_sorted_by(|a, b| a.last_offset() < b.base_offset())
        && headers.iter().all(|h| h.base_offset() <= h.last_offset());
    for header in &headers {
        let answers = [index.is_aborted(header), is_aborted(header, bytes, aborted())];
        assert!(answers[0] == answers[1] || !orderly);
    }
}
