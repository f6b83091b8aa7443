//! The acked ranges in a commit's metadata, read as `docs/stored-offsets.md` describes them and with
//! none of the tracker's code.

use std::fmt;
use std::ops::Range;

use super::Check;
use super::ledger::Written;

const DIGITS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

#[derive(Clone, Debug, Default)]
pub(super) struct StoredAcks {
    /// Each with its leader epoch.
    ranges: Vec<(Range<i64>, i32)>,
    /// The length of the metadata.
    pub bytes: usize,
}

impl StoredAcks {
    /// No application of ours stores a text of its own.
    pub fn parse(metadata: Option<&str>, committed: i64) -> Check<Self> {
        let metadata = metadata.unwrap_or_default();
        let ranges = if metadata.is_empty() { Some(vec![]) } else { ranges(metadata, committed) };
        let ranges = ranges.ok_or_else(|| format!("{metadata:?} is no header for {committed}"))?;
        Ok(Self { ranges, bytes: metadata.len() })
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    pub fn covers(&self, record: &Written) -> bool {
        let mut ranges = self.ranges.iter();
        ranges.any(|(offsets, epoch)| offsets.contains(&record.offset) && *epoch == record.epoch)
    }
}

impl fmt::Display for StoredAcks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ranges.iter().try_for_each(|(it, epoch)| write!(f, ", {it:?} acked in epoch {epoch}"))
    }
}

fn ranges(metadata: &str, committed: i64) -> Option<Vec<(Range<i64>, i32)>> {
    let (body, _checksum) = metadata.strip_prefix("~acks:1")?.split_once('.')?;
    let mut numbers = numbers(body)?.into_iter();
    let mut end = numbers.next().filter(|&offset| offset == committed)?;
    let (mut ranges, mut epoch) = (Vec::new(), None);
    while let Some(gap) = numbers.next() {
        if gap % 2 == 1 {
            epoch = numbers.next();
        }
        let start = end + gap / 2;
        end = start + numbers.next()?;
        ranges.push((start..end, epoch? as i32));
    }
    Some(ranges)
}

fn numbers(body: &str) -> Option<Vec<i64>> {
    let (mut numbers, mut number, mut shift) = (Vec::new(), 0, 0);
    for digit in body.chars() {
        let value = DIGITS.find(digit)? as i64;
        (number, shift) = (number | (value % 32) << shift, shift + 5);
        if value < 32 {
            numbers.push(number);
            (number, shift) = (0, 0);
        }
    }
    (shift == 0).then_some(numbers)
}
