//! Small batches that are read through one cursor.

use kafka_wire::records::{BatchError, Compression, Cursor};

use crate::support::*;

/// The records of the joined batches, their size and the offset after them.
fn read_joined(bytes: &[u8]) -> Option<(Vec<Row>, usize, i64)> {
    let (cursor, next_offset) = Cursor::join(bytes)?;
    let rows: Vec<_> = cursor.records(bytes).map(|record| Row::from(record.unwrap())).collect();
    assert_eq!(rows.len(), cursor.remaining() as usize);
    Some((rows, cursor.end(), next_offset))
}

#[test]
fn they_give_the_records_that_each_gives_alone() {
    for is_append_time in [false, true] {
        let batches = [5..6, 6..9, 9..25, 25..26].map(|offsets| {
            build_with(&rows(offsets.clone()), |builder| match is_append_time {
                true => builder.with_log_append_time(7_000 + offsets.start),
                false => builder,
            })
        });
        let bytes = batches.concat();
        assert_eq!(read_joined(&bytes), Some((read(&bytes).unwrap(), bytes.len(), 26)));
    }
}

#[test]
fn they_end_before_a_batch_that_is_unsound_or_unlike_them() {
    let (first, plain) = ([build(&rows([0])), build(&rows([1]))].concat(), build(&rows(2..4)));
    let patched = |at: usize, bits: u8| {
        let mut batch = plain.clone();
        batch[at] ^= bits;
        batch
    };
    let trailing = [payload(&plain), &[0]].concat();
    let cases = [
        ("cut off", plain[..plain.len() - 1].to_vec(), false),
        ("a bad checksum", patched(plain.len() - 2, 1), false),
        ("a bad record", reseal(patched(61, 0x40)), false),
        ("trailing bytes", with_payload(&plain, Compression::None, &trailing), false),
        ("a control batch", reseal(patched(22, 1 << 5)), false),
        ("compressed", reseal(patched(22, 3)), false),
        ("a gap inside", build(&rows([2, 4])), false),
        ("a gap at the end", build_with(&rows([2]), |it| it.with_last_offset_delta(1)), false),
        ("many records", build(&rows(2..19)), false),
        ("a gap before", build(&rows([3])), true),
        ("a repeat", build(&rows([1])), true),
        ("another epoch", build_with(&rows([2]), |it| it.with_leader_epoch(9)), true),
        ("another time", build_with(&rows([2]), |it| it.with_log_append_time(9)), true),
    ];
    for (name, batch, can_be_first) in cases {
        let joined = read_joined(&[&first[..], &batch].concat());
        assert_eq!(joined, Some((rows(0..2), first.len(), 2)), "{name}");
        assert_eq!(read_joined(&batch).is_some(), can_be_first, "{name}");
    }
}

#[test]
fn they_are_no_larger_than_a_usual_batch() {
    let batches: Vec<_> = (100..400).map(|offset| build(&rows([offset]))).collect();
    let fitting = (16 << 10) / batches[0].len();
    let (joined, ..) = read_joined(&batches.concat()).unwrap();
    assert_eq!(joined, rows(100..100 + fitting as i64));
}

#[test]
fn a_cursor_knows_where_one_ends_and_refuses_other_bytes() {
    let first = build(&rows(0..2));
    let bytes = [first.clone(), build(&rows([2]))].concat();
    let (mut cursor, _) = Cursor::join(&bytes).unwrap();
    for expected in [(false, true), (true, true)] {
        cursor.next(&bytes).unwrap();
        assert_eq!((cursor.is_at_joined_batch(), cursor.has_joined_batch()), expected);
    }
    assert_eq!(cursor.next(&first), Err(BatchError::WrongBytes));
    assert_eq!(cursor.next(&bytes).unwrap().map(|record| record.offset()), Some(2));
    assert!(!cursor.is_at_joined_batch() && !cursor.has_joined_batch());
}
