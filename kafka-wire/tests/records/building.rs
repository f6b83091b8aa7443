use kafka_wire::records::{BatchBuilder, BatchError, Marker, NewRecord, TimestampType};

use crate::support::*;

#[test]
fn null_empty_and_repeated_stay_apart_through_encoding_again() {
    let headers = [("a", Some("1")), ("b", None), ("a", Some("2")), ("c", Some(""))];
    let headers = headers.map(|(key, value)| (key.to_owned(), value.map(Vec::from))).into();
    let written = [
        Row { offset: 0, key: None, value: Some(vec![]), headers, ..Row::default() },
        Row { offset: 1, key: Some(vec![]), value: None, ..Row::default() },
    ];
    let bytes = build(&written);
    // Lengths are zigzag varints, so 1 is null, 0 is empty and 2 is one byte.
    let first = b"\x28\0\0\0\x01\0\x08\x02a\x021\x02b\x01\x02a\x022\x02c\0";
    assert_eq!(payload(&bytes), [&first[..], b"\x0c\0\0\x02\0\x01\0"].concat());
    assert_eq!(read(&bytes).unwrap(), written);

    let mut buffer = [0; 200];
    let mut again = BatchBuilder::new(&mut buffer).unwrap();
    for record in parse(&bytes).records().unwrap() {
        again.push(record.unwrap().into()).unwrap();
    }
    assert_eq!(again.finish().bytes(), bytes);
}

#[test]
fn timestamps_may_be_further_apart_than_32_bits_in_either_direction() {
    let start = 1_700_000_000_000;
    let times = [start, start + 2_592_000_000, start - 2_592_000_000, -1, i64::MIN, i64::MAX];
    let written =
        (0..).zip(times).map(|(offset, timestamp)| Row { offset, timestamp, ..Row::default() });
    let bytes = build(&written.collect::<Vec<_>>());
    assert_eq!(read(&bytes).unwrap().iter().map(|row| row.timestamp).collect::<Vec<_>>(), times);
    assert_eq!(parse(&bytes).header().max_timestamp(), i64::MAX);
}

#[test]
fn the_header_says_what_the_builder_was_told() {
    let bytes = build_with(&rows(7..10), |builder| {
        builder.with_leader_epoch(3).with_producer(44, 5, 600).with_transactional(true)
    });
    let header = *parse(&bytes).header();
    assert_eq!((header.base_offset(), header.last_offset(), header.next_offset()), (7, 9, 10));
    assert_eq!(
        (header.producer_id(), header.producer_epoch(), header.base_sequence()),
        (44, 5, 600)
    );
    assert_eq!((header.leader_epoch(), header.magic(), header.size()), (3, 2, bytes.len()));
    assert_eq!((header.record_count(), header.max_timestamp()), (Some(3), 1_009));
    assert_eq!((header.is_transactional(), header.is_control()), (true, false));
    assert_eq!(
        (header.timestamp_type(), header.delete_horizon()),
        (TimestampType::CreateTime, None)
    );
}

#[test]
fn a_record_that_does_not_fit_states_its_need_and_changes_nothing() {
    let record = NewRecord::new(5).with_value(Some(&[7; 100]));
    let mut roomy = [0; 400];
    let mut builder = BatchBuilder::new(&mut roomy).unwrap();
    builder.push(record).unwrap();
    let one = builder.size();
    builder.push(record).unwrap();
    let two = builder.size();

    for size in one..two {
        let mut buffer = vec![0; size];
        let mut builder = BatchBuilder::new(&mut buffer).unwrap();
        builder.push(record).unwrap();
        let error = builder.push(record).unwrap_err();
        assert!(matches!(error, BatchError::BufferTooSmall { needed, .. } if needed == two));
        assert_eq!(read(builder.finish().bytes()).unwrap().len(), 1);
    }
    let error = BatchBuilder::new(&mut [0; 60]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the record batch needs at least 61 bytes, but the buffer has 60"
    );
}

#[test]
fn offsets_must_rise_and_stay_within_32_bits_of_the_base() {
    let mut buffer = [0; 200];
    let mut builder = BatchBuilder::new(&mut buffer).unwrap().with_base_offset(10);
    let last = 10 + i64::from(i32::MAX);
    builder.push(NewRecord::new(0).with_offset(12)).unwrap();
    for offset in [i64::MIN, 9, 12, last + 1, i64::MAX] {
        let error = builder.push(NewRecord::new(0).with_offset(offset));
        assert_eq!(error, Err(BatchError::OffsetOutOfOrder(offset)));
    }
    builder.push(NewRecord::new(0).with_offset(last)).unwrap();
    assert_eq!(builder.push(NewRecord::new(0)), Err(BatchError::OffsetOutOfOrder(last + 1)));
    assert_eq!(builder.finish().header().last_offset(), last);
}

#[test]
fn a_marker_is_alone_in_its_batch() {
    let mut buffer = [0; 200];
    let mut builder = BatchBuilder::new(&mut buffer).unwrap();
    builder.push(NewRecord::new(0)).unwrap();
    assert_eq!(builder.push_marker(0, Marker::Commit, 0), Err(BatchError::MarkerNotAlone));

    let mut builder = BatchBuilder::new(&mut buffer).unwrap();
    builder.push_marker(0, Marker::Commit, 9).unwrap();
    assert_eq!(builder.push(NewRecord::new(0)), Err(BatchError::MarkerNotAlone));
    let batch = builder.finish();
    let record = batch.records().unwrap().next().unwrap().unwrap();
    assert!(batch.header().is_control() && batch.header().is_transactional());
    assert_eq!(Marker::of(&record), Some(Marker::Commit));
    assert_eq!(record.value(), Some(&[0, 0, 0, 0, 0, 9][..]));
}
