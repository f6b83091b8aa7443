//! Writes a subscription, with the user data that an assignor may add.

use super::write::{UserData, Writer};
use super::{LATEST_VERSION, NO_GENERATION};
use crate::assignor::{Assignor, WriteError};

/// Writes a subscription blob.
///
/// Give topics and partitions sorted: the coordinator compares raw bytes to decide whether a
/// rejoin changed anything. An empty buffer makes the error tell the size.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct SubscriptionWriter<'a> {
    version: i16,
    generation: i32,
    rack: Option<&'a str>,
    user_data: Option<&'a [u8]>,
}

impl Default for SubscriptionWriter<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a> SubscriptionWriter<'a> {
    /// Version 3, with no generation, rack or user data.
    pub const fn new() -> Self {
        Self { version: LATEST_VERSION, generation: NO_GENERATION, rack: None, user_data: None }
    }

    /// Sets the version, 0 to 3. Fields that it lacks are left out.
    pub const fn with_version(mut self, version: i16) -> Self {
        self.version = version;
        self
    }

    /// Sets the generation of the member's last assignment.
    pub const fn with_generation(mut self, generation: i32) -> Self {
        self.generation = generation;
        self
    }

    /// Sets `client.rack`.
    pub const fn with_rack(mut self, rack: Option<&'a str>) -> Self {
        self.rack = rack;
        self
    }

    /// Sets the user data that [`SubscriptionWriter::write`] sends.
    pub const fn with_user_data(mut self, user_data: Option<&'a [u8]>) -> Self {
        self.user_data = user_data;
        self
    }

    /// Writes the blob at the start of `out`, and returns its length.
    pub fn write<'t>(
        &self,
        topics: impl IntoIterator<Item = &'t str>,
        owned: impl IntoIterator<Item = (&'t str, i32)>,
        out: &mut [u8],
    ) -> Result<usize, WriteError> {
        self.write_with(topics, owned, out, |data| data.write_all(self.user_data))
    }

    /// As [`SubscriptionWriter::write`], with the user data that `assignor` makes from the
    /// member's `previous` assignment. That counts even if it has since been revoked.
    pub fn write_for<'t>(
        &self,
        assignor: &dyn Assignor,
        topics: impl IntoIterator<Item = &'t str>,
        owned: impl IntoIterator<Item = (&'t str, i32)>,
        previous: impl IntoIterator<Item = (&'t str, i32)>,
        out: &mut [u8],
    ) -> Result<usize, WriteError> {
        self.write_with(topics, owned, out, |data| {
            assignor.write_user_data(&mut previous.into_iter(), self.generation, data);
        })
    }

    fn write_with<'t>(
        &self,
        topics: impl IntoIterator<Item = &'t str>,
        owned: impl IntoIterator<Item = (&'t str, i32)>,
        out: &mut [u8],
        user_data: impl FnOnce(&mut UserData<'_, '_>),
    ) -> Result<usize, WriteError> {
        let mut writer = Writer::start(self.version, out)?;
        let count_at = writer.reserve_count();
        let count = topics.into_iter().map(|topic| writer.name(topic)).fold(0, |n, ()| n + 1);
        writer.set_count(count_at, count);
        writer.user_data(user_data);
        if self.version >= 1 {
            writer.partitions(&mut owned.into_iter());
        }
        if self.version >= 2 {
            writer.put(&self.generation.to_be_bytes());
        }
        if self.version >= 3 {
            match self.rack {
                Some(rack) => writer.name(rack),
                None => writer.put(&(-1i16).to_be_bytes()),
            }
        }
        writer.finish()
    }
}
