//! Where the batches of the acquired records lie in the host's frames.

use core::mem;

use kafka_cluster::FrameId;
use kafka_offsets::share::{AckType, Acquisition};
use kafka_wire::records::Decompressor;

use crate::{
    Storage,
    machine::fetch::{FetchTable, OpenBatch},
    storage::List,
};

/// The unread batches of one acquisition.
#[derive(Debug, Clone, Copy)]
pub(super) struct Span {
    pub acquisition: Acquisition,
    pub frame: FrameId,
    pub start: u32,
    pub end: u32,
    /// A batch before them could not be read, so an offset that they lack may have a record.
    pub follows_bad_batch: bool,
}

impl Span {
    /// What to say of an offset that it has no record for.
    pub fn missing(self) -> AckType {
        if self.follows_bad_batch { AckType::Release } else { AckType::Gap }
    }
}

pub(super) struct Delivery<S: Storage> {
    /// The oldest first, since their locks end first.
    pub spans: S::Partitions<Span>,
    /// The place of the span that the host was last told of.
    pub chosen: usize,
    /// The first batch of a span, once its checksum has passed.
    pub open: Option<(Acquisition, OpenBatch)>,
    pub decompressor: Decompressor,
    /// A fetch waits for a frame to be released.
    pub is_frame_awaited: bool,
}

impl<S: Storage> Delivery<S> {
    pub const EMPTY: Self = Self {
        spans: List::EMPTY,
        chosen: 0,
        open: None,
        decompressor: Decompressor::new(),
        is_frame_awaited: false,
    };

    pub fn set_decompression_limit(&mut self, bytes: usize) {
        self.decompressor = Decompressor::new().with_limit(bytes);
    }

    /// Whether there is room for replies about so many partitions.
    pub fn has_room(&self, partitions: usize) -> bool {
        self.spans.is_empty() || self.spans.len() + partitions <= <S::Partitions<Span>>::CAPACITY
    }

    /// Keeps the `records` of an acquisition, which lie in the frame. Says whether there was room.
    pub fn add(
        &mut self,
        table: &mut FetchTable<S>,
        acquisition: Acquisition,
        (frame, bytes): (FrameId, &[u8]),
        records: &[u8],
    ) -> bool {
        let start =
            records.first().and_then(|first| bytes.element_offset(first)).unwrap_or(0) as u32;
        let span = Span {
            acquisition,
            frame,
            start,
            end: start + records.len() as u32,
            follows_bad_batch: false,
        };
        self.spans.append(span).inspect(|()| table.frames_mut().pin(frame)).is_ok()
    }

    pub fn drop_all(&mut self, table: &mut FetchTable<S>) {
        (0..self.spans.len()).rev().for_each(|place| self.drop_span(table, place));
    }

    pub fn drop_span(&mut self, table: &mut FetchTable<S>, place: usize) {
        let span = self.spans[place];
        self.spans.copy_within(place + 1.., place);
        self.spans.shorten(self.spans.len() - 1);
        self.open.take_if(|(of, _)| *of == span.acquisition);
        if table.frames_mut().unpin(span.frame) && mem::take(&mut self.is_frame_awaited) {
            table.mark_changed();
        }
    }

    /// The chosen span, and its batch if that is open.
    pub fn chosen(&mut self) -> Option<(Span, Option<&mut OpenBatch>)> {
        let span = *self.spans.get(self.chosen)?;
        let open = self.open.as_mut().filter(|(of, _)| *of == span.acquisition);
        Some((span, open.map(|(_, batch)| batch)))
    }

    pub fn finish_batch(&mut self, size: u32) {
        self.spans[self.chosen].start += size;
        self.open = None;
    }
}
