//! Writes assignments, user data, and the fields that all blobs are made of.

use super::{Assignment, LATEST_VERSION};
use crate::assignor::WriteError;

impl Assignment<'_> {
    /// Writes an assignment blob of `version` 0 to 3 at the start of `out`, and returns its
    /// length. Give each topic's partitions together.
    pub fn write<'t>(
        version: i16,
        partitions: impl IntoIterator<Item = (&'t str, i32)>,
        user_data: Option<&[u8]>,
        out: &mut [u8],
    ) -> Result<usize, WriteError> {
        let mut writer = Writer::start(version, out)?;
        writer.partitions(&mut partitions.into_iter());
        writer.user_data(|data| data.write_all(user_data));
        writer.finish()
    }
}

/// Where an [`Assignor`](crate::assignor::Assignor) writes the user data of a subscription.
#[derive(Debug)]
pub struct UserData<'w, 'out> {
    writer: &'w mut Writer<'out>,
    is_null: bool,
}

impl UserData<'_, '_> {
    /// Appends bytes. If they do not fit, the subscription's writer reports the size needed.
    pub fn write(&mut self, bytes: &[u8]) {
        self.is_null = false;
        self.writer.put(bytes);
    }

    /// Appends a list of topics, each with its list of partitions.
    pub fn write_partitions(&mut self, partitions: &mut dyn Iterator<Item = (&str, i32)>) {
        self.is_null = false;
        self.writer.partitions(partitions);
    }

    pub(super) fn write_all(&mut self, data: Option<&[u8]>) {
        if let Some(data) = data {
            self.write(data);
        }
    }
}

/// Goes on counting past the end of the buffer, so that the error can state the size needed.
#[derive(Debug)]
pub(super) struct Writer<'out> {
    out: &'out mut [u8],
    len: usize,
    too_long: bool,
}

impl<'out> Writer<'out> {
    pub(super) fn start(version: i16, out: &'out mut [u8]) -> Result<Self, WriteError> {
        if !(0..=LATEST_VERSION).contains(&version) {
            return Err(WriteError::UnsupportedVersion(version));
        }
        let mut writer = Self { out, len: 0, too_long: false };
        writer.put(&version.to_be_bytes());
        Ok(writer)
    }

    pub(super) fn put(&mut self, bytes: &[u8]) {
        self.put_at(self.len, bytes);
        self.len = self.len.saturating_add(bytes.len());
    }

    fn put_at(&mut self, position: usize, bytes: &[u8]) {
        if let Some(slot) = self.out.get_mut(position..position.saturating_add(bytes.len())) {
            slot.copy_from_slice(bytes);
        }
    }

    /// Writes a null length, and returns its place for `set_count`.
    pub(super) fn reserve_count(&mut self) -> usize {
        let position = self.len;
        self.put(&(-1i32).to_be_bytes());
        position
    }

    pub(super) fn set_count(&mut self, position: usize, count: usize) {
        self.too_long |= count > i32::MAX as usize;
        self.put_at(position, &(count as i32).to_be_bytes());
    }

    pub(super) fn name(&mut self, name: &str) {
        self.too_long |= name.len() > i16::MAX as usize;
        self.put(&(name.len() as i16).to_be_bytes());
        self.put(name.as_bytes());
    }

    pub(super) fn partitions(&mut self, partitions: &mut dyn Iterator<Item = (&str, i32)>) {
        let mut partitions = partitions.peekable();
        let (topics_at, mut topics) = (self.reserve_count(), 0);
        while let Some(&(topic, _)) = partitions.peek() {
            self.name(topic);
            let (numbers_at, mut numbers) = (self.reserve_count(), 0);
            while let Some((_, number)) = partitions.next_if(|(next, _)| *next == topic) {
                self.put(&number.to_be_bytes());
                numbers += 1;
            }
            self.set_count(numbers_at, numbers);
            topics += 1;
        }
        self.set_count(topics_at, topics);
    }

    pub(super) fn user_data(&mut self, fill: impl FnOnce(&mut UserData<'_, '_>)) {
        let len_at = self.reserve_count();
        let start = self.len;
        let mut data = UserData { writer: self, is_null: true };
        fill(&mut data);
        if !data.is_null {
            self.set_count(len_at, self.len - start);
        }
    }

    pub(super) fn finish(self) -> Result<usize, WriteError> {
        if self.too_long {
            Err(WriteError::TooLong)
        } else if self.len > self.out.len() {
            Err(WriteError::BufferTooSmall { needed: self.len })
        } else {
            Ok(self.len)
        }
    }
}

/// Asks a writer of blobs for its size, and then gives it exactly that.
#[cfg(feature = "alloc")]
pub(crate) fn to_vec(
    write: impl Fn(&mut [u8]) -> Result<usize, WriteError>,
) -> Result<alloc::vec::Vec<u8>, WriteError> {
    let len = match write(&mut []) {
        Err(WriteError::BufferTooSmall { needed }) => needed,
        other => other?,
    };
    let mut out = alloc::vec![0; len];
    write(&mut out).map(|_| out)
}
