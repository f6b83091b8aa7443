use core::{fmt, ops};

use super::numbering::Numbering;
use super::scratch::{NONE, words};
use super::{AssignError, BlobError, Scratch, Size, WriteError};

/// The version and the topic count.
const HEAD_LEN: usize = 6;
/// Null user data, which ends each blob.
const TAIL: [u8; 4] = (-1i32).to_be_bytes();

/// Every member's assignment, ready to be written as blobs for SyncGroup.
///
/// Each blob has the version of that member's subscription.
pub struct Assignments<'a> {
    numbering: Numbering<'a>,
    /// The member for each slot.
    plan: &'a [u32],
    versions: &'a [u32],
    /// Start, end and topic count of each blob, by the caller's index.
    blobs: &'a [[u32; 3]],
    /// For each member: its next byte, the topic it last got, and how many partitions of that.
    cursors: &'a mut [[u32; 3]],
    len: usize,
    unreadable: Option<(usize, BlobError)>,
    withholds: bool,
}

impl<'a> Assignments<'a> {
    pub(super) fn scratch_len(size: &Size) -> usize {
        words([(size.members, 6)])
    }

    pub(super) fn new(
        numbering: Numbering<'a>,
        plan: &'a [u32],
        versions: &'a [u32],
        unreadable: Option<(usize, BlobError)>,
        withholds: bool,
        scratch: &mut Scratch<'a>,
    ) -> Result<Self, AssignError> {
        let empty_len = (HEAD_LEN + TAIL.len()) as u32;
        let sizes = scratch.take_rows(numbering.members.len(), [empty_len, NONE, 0])?;
        for topic in 0..numbering.topics.len() as u32 {
            let topic_len = 6 + numbering.topic(topic).name.len() as u32;
            for &member in &plan[numbering.slots(topic)] {
                let Some([len, last_topic, topics]) = sizes.get_mut(member as usize) else {
                    continue;
                };
                let is_first = u32::from(*last_topic != topic);
                *len = len.saturating_add(4 + is_first * topic_len);
                *topics += is_first;
                *last_topic = topic;
            }
        }

        let blobs = scratch.take_rows(numbering.members.len(), [0; 3])?;
        let mut start = 0u32;
        for (&index, &[len, _, topics]) in numbering.members.iter().zip(&*sizes) {
            let end = start.checked_add(len).filter(|&end| end <= i32::MAX as u32);
            let end = end.ok_or(AssignError::TooLarge)?;
            blobs[index as usize] = [start, end, topics];
            start = end;
        }
        let len = start as usize;
        Ok(Self { numbering, plan, versions, blobs, cursors: sizes, len, unreadable, withholds })
    }

    /// The length of all blobs together.
    pub fn encoded_len(&self) -> usize {
        self.len
    }

    /// Where [`Assignments::write`] puts the blob of the member with this index in the
    /// [`Group`](super::Group). Empty if there is no such member.
    pub fn span(&self, member: usize) -> ops::Range<usize> {
        self.blobs.get(member).map_or(0..0, |&[start, end, _]| start as usize..end as usize)
    }

    /// The index of a member whose subscription could not be read, and why.
    pub fn unreadable(&self) -> Option<(usize, BlobError)> {
        self.unreadable
    }

    /// Whether a partition waits for its owner to release it, so that a second round must follow.
    pub fn withholds(&self) -> bool {
        self.withholds
    }

    /// Writes all blobs at the start of `out`, and returns their length.
    pub fn write(&mut self, out: &mut [u8]) -> Result<usize, WriteError> {
        let out = out.get_mut(..self.len).ok_or(WriteError::BufferTooSmall { needed: self.len })?;
        for (member, &index) in self.numbering.members.iter().enumerate() {
            let [start, end, topics] = self.blobs[index as usize];
            let blob = &mut out[start as usize..end as usize];
            put(blob, 0, (self.versions[member] as u16).to_be_bytes());
            put(blob, 2, topics.to_be_bytes());
            put(blob, blob.len() - TAIL.len(), TAIL);
            self.cursors[member] = [start + HEAD_LEN as u32, NONE, 0];
        }

        // All blobs grow side by side, so the plan is read in order and never sorted by member.
        for topic in 0..self.numbering.topics.len() as u32 {
            let name = self.numbering.topic(topic).name.as_bytes();
            for (partition, &member) in (0u32..).zip(&self.plan[self.numbering.slots(topic)]) {
                let Some([next, last_topic, count]) = self.cursors.get_mut(member as usize) else {
                    continue;
                };
                let mut at = *next as usize;
                if *last_topic != topic {
                    put(out, at, (name.len() as u16).to_be_bytes());
                    out[at + 2..][..name.len()].copy_from_slice(name);
                    at += 2 + name.len() + 4;
                    (*last_topic, *count) = (topic, 0);
                }
                *count += 1;
                put(out, at - 4 * *count as usize, count.to_be_bytes());
                put(out, at, partition.to_be_bytes());
                *next = at as u32 + 4;
            }
        }
        Ok(self.len)
    }
}

impl fmt::Debug for Assignments<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Assignments")
            .field("members", &self.blobs.len())
            .field("encoded_len", &self.len)
            .finish_non_exhaustive()
    }
}

#[inline]
fn put<const N: usize>(out: &mut [u8], at: usize, bytes: [u8; N]) {
    out[at..at + N].copy_from_slice(&bytes);
}
