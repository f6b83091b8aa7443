use kafka_wire::records::{
    BatchError, BatchHeader, Batches, Cursor, Decompressor, Record, TimestampType,
};

use crate::support::*;

#[test]
fn compacted_batches_give_what_is_left_and_lead_past_their_whole_span() {
    for mode in available_modes() {
        let kept = build_with(&rows([0, 3, 4]), |builder| builder.with_last_offset_delta(9));
        let kept = compress(&kept, mode);
        assert_eq!(read(&kept).unwrap(), rows([0, 3, 4]));
        assert_eq!(parse(&kept).header().next_offset(), 10);
    }
    // An emptied batch still names its codec, and reads even if that is not compiled in.
    for mode in MODES {
        let empty =
            build_with(&[], |builder| builder.with_base_offset(10).with_last_offset_delta(4));
        let empty = with_payload(&empty, mode, &[]);
        assert_eq!(read(&empty).unwrap(), []);
        assert_eq!(parse(&empty).header().next_offset(), 15);
    }
}

#[test]
fn a_batch_may_have_lost_its_first_records_and_carry_a_delete_horizon() {
    let mut bytes = build_with(&rows([5, 8]), |builder| builder.with_base_offset(2));
    bytes[22] |= 1 << 6;
    let bytes = reseal(bytes);
    assert_eq!(read(&bytes).unwrap(), rows([5, 8]));
    assert_eq!(parse(&bytes).header().delete_horizon(), Some(1_005));
}

#[test]
fn a_tail_cut_at_any_byte_is_no_error() {
    let (whole, next) = (build(&rows(0..10)), build(&rows(10..13)));
    for cut in 0..next.len() {
        let bytes = [&whole[..], &next[..cut]].concat();
        assert_eq!(read(&bytes).unwrap(), rows(0..10));

        let mut batches = Batches::new(&bytes);
        assert_eq!(batches.cut_off(), None);
        assert_eq!(batches.next().unwrap().unwrap().header().next_offset(), 10);
        assert_eq!((batches.next(), batches.position()), (None, whole.len()));
        let tail = batches.cut_off();
        assert_eq!(tail.map(|tail| tail.available()), (cut > 0).then_some(cut));
        assert_eq!(tail.and_then(|tail| tail.size()), (cut >= 12).then_some(next.len()));
        let last_offset = tail.and_then(|tail| tail.header()).map(|header| header.last_offset());
        assert_eq!(last_offset, (cut >= BatchHeader::SIZE).then_some(12));
    }
    assert_eq!((Batches::new(&[]).next(), Batches::new(&[]).cut_off()), (None, None));
}

#[test]
fn the_padding_of_a_converted_response_is_a_cut_off_tail() {
    let padding = [&(-1_i64).to_be_bytes()[..], &101_i32.to_be_bytes(), &[0; 88]].concat();
    assert_eq!(read(&[build(&rows(0..2)), padding].concat()).unwrap(), rows(0..2));
}

#[test]
fn log_append_time_stamps_every_record() {
    let bytes = build_with(&rows(0..3), |builder| builder.with_log_append_time(77));
    assert_eq!(parse(&bytes).header().timestamp_type(), TimestampType::LogAppendTime);
    assert_eq!(read(&bytes).unwrap().iter().map(|row| row.timestamp).collect::<Vec<_>>(), [77; 3]);
}

#[test]
fn a_cursor_resumes_on_the_same_bytes_wherever_they_now_are() {
    for mode in available_modes() {
        let bytes = compress(&build(&rows(0..5)), mode);
        let mut scratch = [0; 1000];
        let mut cursor = Decompressor::new().open(&parse(&bytes), &mut scratch).unwrap();
        let source = if cursor.is_decompressed() { &scratch[..] } else { &bytes };
        assert_eq!(cursor.next(&source[..cursor.end() - 1]), Err(BatchError::WrongBytes));
        for (left, row) in (1..=5).rev().zip(rows(0..5)) {
            let moved = [source, b"the next batch"].concat();
            assert_eq!(cursor.remaining(), left);
            assert_eq!(cursor.next(&moved).unwrap().map(Row::from), Some(row));
        }
        assert_eq!(cursor.next(source), Ok(None));
    }
}

#[test]
fn header_keys_need_not_be_text_and_print_escaped() {
    let headers = vec![("k".into(), None)];
    let mut bytes = build(&[Row { value: Some(b"\x1b[2J".into()), headers, ..Row::default() }]);
    *bytes.iter_mut().rev().nth(1).unwrap() = 0xff;
    let bytes = reseal(bytes);
    let record = parse(&bytes).records().unwrap().next().unwrap().unwrap();
    let header = record.headers().next().unwrap();
    assert_eq!((header.key(), header.key_str()), (&[0xff][..], None));
    assert_eq!(
        format!("{record:?}"),
        r#"Record { offset: 0, timestamp: 0, key: None, value: Some("\x1b[2J"), headers: ["\xff": None] }"#
    );
}

#[test]
fn readers_are_small_and_cross_threads() {
    fn shareable<T: Send + Sync>() -> usize {
        size_of::<T>()
    }
    assert!(shareable::<Cursor>() <= 40 && shareable::<Record<'_>>() <= 64);
    assert!(shareable::<Decompressor>() <= 256);
}
