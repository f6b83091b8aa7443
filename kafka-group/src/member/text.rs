//! The member's ids and other variable-length values, packed into one table.

use core::ops::Range;

use crate::storage::{Full, Limits, Rows, Storage, Table};

/// Reads back bytes that were stored from a `&str`.
pub(super) fn utf8(bytes: &[u8]) -> &str {
    core::str::from_utf8(bytes).unwrap_or_default()
}

/// Names one of the values. An empty value stands for none.
#[derive(Clone, Copy)]
pub(super) enum Field {
    GroupId,
    InstanceId,
    Rack,
    ProtocolType,
    ServerAssignor,
    Regex,
    MemberId,
    /// The name of the protocol that the group elected.
    Elected,
    /// [`Chunks`]: the name and metadata of each opaque protocol.
    Offers,
    /// [`Chunks`]: the brokers' racks.
    RackNames,
}

const FIELDS: usize = Field::RackNames as usize + 1;

/// The values lie end to end in the order of [`Field`], so that they share one capacity.
pub(super) struct Fields<S: Storage> {
    bytes: Rows<S::Text>,
    ends: [u32; FIELDS],
}

impl<S: Storage> Fields<S> {
    pub(super) const fn new() -> Self {
        Self { bytes: Rows::new(Table::Text), ends: [0; FIELDS] }
    }

    pub(super) fn reset(&mut self, limits: &Limits) {
        self.bytes.reset(limits);
        self.ends = [0; FIELDS];
    }

    /// Whether values of `len` bytes in all would fit after a [`reset`](Self::reset) to `limits`.
    pub(super) fn check_room(&self, limits: &Limits, len: usize) -> Result<(), Full> {
        self.bytes.check(limits, len)
    }

    fn range(&self, field: Field) -> Range<usize> {
        let index = field as usize;
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        start as usize..self.ends[index] as usize
    }

    pub(super) fn raw(&self, field: Field) -> &[u8] {
        &self.bytes[self.range(field)]
    }

    pub(super) fn get(&self, field: Field) -> &str {
        utf8(self.raw(field))
    }

    pub(super) fn has(&self, field: Field) -> bool {
        !self.range(field).is_empty()
    }

    pub(super) fn optional(&self, field: Field) -> Option<&str> {
        self.has(field).then(|| self.get(field))
    }

    pub(super) fn set(&mut self, field: Field, text: &str) -> Result<(), Full> {
        self.resize(field, text.len())?.copy_from_slice(text.as_bytes());
        Ok(())
    }

    pub(super) fn clear(&mut self, field: Field) {
        let range = self.range(field);
        self.bytes.remove(range.clone());
        self.move_ends(field, range.len(), 0);
    }

    /// Keeps as much of the value as fits `len`.
    pub(super) fn resize(&mut self, field: Field, len: usize) -> Result<&mut [u8], Full> {
        let old = self.range(field);
        self.bytes.resize_range(old.clone(), len)?;
        self.move_ends(field, old.len(), len);
        Ok(&mut self.bytes[old.start..old.start + len])
    }

    fn move_ends(&mut self, from: Field, old_len: usize, len: usize) {
        for end in &mut self.ends[from as usize..] {
            *end = *end - old_len as u32 + len as u32;
        }
    }
}

/// Byte strings end to end, each after its length.
#[derive(Clone, Debug)]
pub(super) struct Chunks<'a>(pub(super) &'a [u8]);

impl Chunks<'_> {
    pub(super) const HEADER: usize = size_of::<u32>();

    /// Starts a chunk that fills `room`, and returns the part for its contents.
    pub(super) fn frame(room: &mut [u8]) -> &mut [u8] {
        let (header, contents) = room.split_at_mut(Self::HEADER);
        header.copy_from_slice(&(contents.len() as u32).to_ne_bytes());
        contents
    }
}

impl<'a> Iterator for Chunks<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let (header, rest) = self.0.split_first_chunk()?;
        let (chunk, rest) = rest.split_at_checked(u32::from_ne_bytes(*header) as usize)?;
        self.0 = rest;
        Some(chunk)
    }
}
