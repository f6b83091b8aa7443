//! Gives a tracker arbitrary text as the metadata of its committed offset, beside a plain reader of
//! the format in `docs/stored-offsets.md`.
//!
//! The tracker must skip exactly what that reader finds, carry it on in its own commit, and give any
//! text of the application's back unchanged.

#![no_main]

use std::{collections::BTreeSet, ops::Range, time::Duration};

use crc_fast::CrcAlgorithm::Crc64Xz;
use kafka_offsets::{
    Fixed, Heap, Storage,
    tracker::{Answer, Config, Destination, Position, Tracker},
};

const TOPIC_ID: [u8; 16] = [1; 16];
const COMMITTED: Position = Position::new(10, 3);
const DIGITS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const NOW: Duration = Duration::ZERO;

/// Offsets, and their leader epoch.
type Acked = (Range<i64>, i32);

libfuzzer_sys::fuzz_target!(|text: &str| {
    if text.len() > 1500 {
        return;
    }
    // No mutation would find the checksum, so the text is also tried as a body that has one.
    for metadata in [text.to_owned(), format!("~acks:1{text}.{};ours", checksum(text))] {
        let expected = joined(read(&metadata).unwrap_or_default());
        let mut tracker = take_over::<Heap>(&metadata);
        assert_eq!(skipped(&tracker, &expected), expected);

        tracker.set_commit_metadata("t", 0, text).unwrap();
        tracker.commit(NOW);
        let request = tracker.poll_request(NOW, Destination::Coordinator).unwrap();
        let written = request.entries().next().unwrap().metadata();
        assert_eq!(read(written).unwrap_or_default(), expected);
        let next = take_over::<Heap>(written);
        assert_eq!(next.partition("t", 0).unwrap().committed_metadata(), Some(text));

        let small = take_over::<Fixed<1, 1, 1, 1, 1, 40>>(&metadata);
        assert!(expected.starts_with(&skipped(&small, &expected)));
    }
});

fn take_over<S: Storage>(metadata: &str) -> Tracker<S> {
    let mut tracker = Tracker::new(Config::new().with_commit_acks(true), 1).unwrap();
    tracker.assign("t", 0).unwrap();
    tracker.handle_topic("t", TOPIC_ID);
    while tracker.poll_event().is_some() {}
    let ticket = tracker.poll_request(NOW, Destination::Coordinator).unwrap().ticket();
    let answer = Answer::new("t", 0).with_position(COMMITTED).with_metadata(metadata);
    tracker.handle_reply(NOW, ticket, [answer]);
    tracker
}

/// What the tracker skips in the first few epochs, and in those of `expected`.
fn skipped<S: Storage>(tracker: &Tracker<S>, expected: &[Acked]) -> Vec<Acked> {
    let token = tracker.partition("t", 0).unwrap().reading();
    let mut all = Vec::new();
    for epoch in BTreeSet::from_iter(expected.iter().map(|it| it.1).chain(-1..5)) {
        let mut next = 0;
        while let Some(offsets) = tracker.acked_earlier(token, Position::new(next, epoch)) {
            next = offsets.end;
            all.push((offsets, epoch));
        }
    }
    all.sort_by_key(|it| it.0.start);
    all
}

fn checksum(body: &str) -> String {
    let epoch = COMMITTED.leader_epoch().to_be_bytes();
    let covered = [&TOPIC_ID[..], &[0; 4], &epoch, body.as_bytes()].concat();
    format!("{:016x}", crc_fast::checksum(Crc64Xz, &covered))
}

fn read(metadata: &str) -> Option<Vec<Acked>> {
    let (body, stored) = metadata.strip_prefix("~acks:1")?.split_once(';')?.0.rsplit_once('.')?;
    let mut numbers = numbers(body).filter(|_| stored == checksum(body))?.into_iter();
    let mut end = numbers.next().filter(|&it| it == COMMITTED.offset() as u128)?;
    let (mut ranges, mut epoch) = (Vec::new(), None);
    while let Some(first) = numbers.next() {
        if first % 2 == 1 {
            epoch = Some(i32::try_from(numbers.next()?).ok()?);
        }
        let start = end + first / 2;
        end = start + numbers.next().filter(|&length| length > 0)?;
        ranges.push((start.try_into().ok()?..end.try_into().ok()?, epoch?));
    }
    Some(ranges)
}

fn numbers(body: &str) -> Option<Vec<u128>> {
    let (mut numbers, mut number, mut digits) = (Vec::new(), 0, 0);
    for character in body.chars() {
        let value = DIGITS.find(character).filter(|_| digits < 13)? as u128;
        (number, digits) = (number | (value % 32) << (5 * digits), digits + 1);
        if value < 32 {
            numbers.push(u64::try_from(number).ok()?.into());
            (number, digits) = (0, 0);
        }
    }
    (digits == 0).then_some(numbers)
}

/// Makes one range of those that touch and have the same epoch.
fn joined(mut ranges: Vec<Acked>) -> Vec<Acked> {
    ranges.dedup_by(|next, last| {
        let touches = (last.0.end, last.1) == (next.0.start, next.1);
        if touches {
            last.0.end = next.0.end;
        }
        touches
    });
    ranges
}
