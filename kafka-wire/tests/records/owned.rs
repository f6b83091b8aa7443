use std::thread;

use bytes::Bytes;
use kafka_wire::records::{BatchError, Batches, Decompressor, OwnedRecord};

use crate::support::*;

fn own(frame: &Bytes) -> Vec<OwnedRecord> {
    let mut decompressor = Decompressor::new();
    let batches = Batches::new(frame).map(Result::unwrap);
    batches.flat_map(|batch| decompressor.owned_records(frame, &batch).unwrap()).flatten().collect()
}

#[test]
fn owned_records_outlive_the_frame_and_cross_threads() {
    let mut written = rows(0..200);
    written[1] =
        Row { offset: 1, key: Some(vec![]), headers: vec![("h".into(), None)], ..Row::default() };
    for mode in available_modes() {
        let batches = written.chunks(150).flat_map(|rows| compress(&build(rows), mode));
        let records = own(&batches.collect());
        let rows = thread::spawn(move || records.iter().map(|r| r.as_record().into()).collect());
        let rows: Vec<Row> = rows.join().unwrap();
        assert_eq!(rows, written);
    }
}

#[test]
fn an_uncompressed_value_is_not_copied() {
    let frame = Bytes::from(build(&rows(0..3)));
    let value = own(&frame)[2].value_bytes().unwrap();
    assert_eq!(Some(value.to_vec()), rows([2])[0].value);
    assert!(frame.as_ptr_range().contains(&value.as_ptr()));
}

#[test]
fn another_frame_is_refused() {
    let bytes = build(&rows([0]));
    let (batch, copy) = (parse(&bytes), Bytes::copy_from_slice(&bytes));
    let record = batch.records().unwrap().next().unwrap().unwrap();
    assert_eq!(OwnedRecord::new(&copy, &record), Err(BatchError::WrongBytes));
    assert_eq!(
        Decompressor::new().owned_records(&copy, &batch).err(),
        Some(BatchError::WrongBytes)
    );
}
