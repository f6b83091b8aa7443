//! The work that is unfinished in all partitions together, and its limit.

use super::config::Config;

#[derive(Debug)]
pub(crate) struct InFlight {
    records: u32,
    /// As the host last said.
    bytes: usize,
}

impl InFlight {
    pub const NONE: Self = Self { records: 0, bytes: 0 };

    /// How many more records may be delivered.
    #[inline]
    pub fn room(&self, config: &Config) -> u32 {
        // Memory that is kept after every ack will not be freed by waiting.
        if self.records > 0 && self.bytes >= config.max_in_flight_bytes {
            return 0;
        }
        config.max_in_flight_records.saturating_sub(self.records)
    }

    #[inline]
    pub fn add(&mut self, records: u32) {
        self.records += records;
    }

    #[inline]
    pub fn remove(&mut self, records: u32) {
        self.records -= records;
    }

    #[inline]
    pub fn set_bytes(&mut self, bytes: usize) {
        self.bytes = bytes;
    }
}
