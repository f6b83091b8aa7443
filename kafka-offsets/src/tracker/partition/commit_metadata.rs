//! The metadata that one partition's commits carry: a header with acked ranges, if there are any,
//! and then the application's text.

use core::mem;

use crate::{
    storage::Text,
    tracker::{
        ack_format::{self, AckedRange, Binding},
        code,
        error::Error,
    },
};

pub(crate) struct CommitMetadata<T> {
    text: T,
    /// How long ranges may make the text.
    limit: u16,
    /// The coordinator has refused the size, so commits go without ranges until one is accepted.
    is_refused: bool,
    /// The coordinator held ranges when we took the partition over.
    had_ranges: bool,
}

impl<T: Text> CommitMetadata<T> {
    pub const EMPTY: Self = Self {
        text: T::EMPTY,
        limit: ack_format::MOST_BYTES,
        is_refused: false,
        had_ranges: false,
    };

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Replaces the application's text, to which the ranges give way.
    pub fn set_text(&mut self, text: &str) -> Result<(), Error> {
        let (header, limit) = (ack_format::split(&self.text).0, usize::from(self.limit));
        let keeps_ranges =
            ack_format::has_ranges(header) && header.len() + text.len() <= limit.min(T::CAPACITY);
        let header = if keeps_ranges { header } else { ack_format::header_without_ranges(text) };
        let full = Error::Full { table: "METADATA_BYTES", capacity: T::CAPACITY };
        self.text = T::joined(header, text).ok_or(full)?;
        Ok(())
    }

    /// Replaces the ranges by as many of these as fit, and says whether that changes anything.
    pub fn set_ranges(
        &mut self,
        binding: &Binding,
        ranges: &mut dyn Iterator<Item = AckedRange>,
    ) -> bool {
        let limit = if self.is_refused { 0 } else { T::CAPACITY.min(self.limit.into()) };
        let room = limit.saturating_sub(ack_format::split(&self.text).1.len());
        let mut header = T::EMPTY;
        ack_format::write_header(&mut header, binding, ranges, room);
        self.set_header(&header)
    }

    /// Drops the ranges, and says whether the coordinator may hold some.
    pub fn clear_ranges(&mut self) -> bool {
        self.set_header("") | mem::take(&mut self.had_ranges)
    }

    pub fn set_had_ranges(&mut self, had_ranges: bool) {
        self.had_ranges = had_ranges;
    }

    /// Takes the coordinator's answer to a commit. Says whether to try again without ranges.
    pub fn handle_answer(&mut self, error: i16) -> bool {
        if error != code::OFFSET_METADATA_TOO_LARGE {
            self.is_refused &= error != code::NONE;
            return false;
        }
        let refused = self.text.len();
        if self.set_header("") {
            // A client is not told the broker's limit, so later commits feel for it.
            self.limit = (refused / 2) as u16;
        }
        // Each further refusal is that of the application's text, and ends its commit. If those were
        // tried again too, two partitions could take turns and keep a round from ever ending.
        !mem::replace(&mut self.is_refused, true)
    }

    fn set_header(&mut self, header: &str) -> bool {
        let (former, text) = ack_format::split(&self.text);
        let header =
            if header.is_empty() { ack_format::header_without_ranges(text) } else { header };
        let changed = (header != former).then(|| T::joined(header, text)).flatten();
        changed.map(|text| self.text = text).is_some()
    }
}
