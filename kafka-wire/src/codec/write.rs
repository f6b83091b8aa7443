//! Writing bytes and varints into a slice. What does not fit is counted, never written.

/// Writes into a caller's buffer and goes on counting past its end, so that one pass either
/// writes a message or finds its size. Over an empty buffer it only counts.
#[derive(Debug)]
pub(crate) struct Writer<'b> {
    buffer: &'b mut [u8],
    position: usize,
}

impl<'b> Writer<'b> {
    #[inline]
    pub(crate) fn new(buffer: &'b mut [u8]) -> Self {
        Self { buffer, position: 0 }
    }

    /// A writer that goes on from here, for a shorter borrow. Take its work back with `resume_at`.
    #[inline]
    pub(crate) fn reborrow(&mut self) -> Writer<'_> {
        Writer { buffer: self.buffer, position: self.position }
    }

    #[inline]
    pub(crate) fn resume_at(&mut self, position: usize) {
        self.position = position;
    }

    /// How many bytes were put, whether they fitted or not.
    #[inline]
    pub(crate) fn position(&self) -> usize {
        self.position
    }

    /// Whether all that was put is in the buffer.
    #[inline]
    pub(crate) fn fits(&self) -> bool {
        self.position <= self.buffer.len()
    }

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub(crate) fn put(&mut self, bytes: &[u8]) {
        let at = self.position;
        self.position = at.saturating_add(bytes.len());
        self.patch(at, bytes);
    }

    /// Overwrites bytes that were put earlier.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub(crate) fn patch(&mut self, at: usize, bytes: &[u8]) {
        if let Some(room) = self.buffer.get_mut(at..at.wrapping_add(bytes.len())) {
            room.copy_from_slice(bytes);
        }
    }

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub(crate) fn uvarint(&mut self, value: u32) {
        if value < 0x80 {
            self.put(&[value as u8]);
        } else {
            self.long_uvarint(value);
        }
    }

    fn long_uvarint(&mut self, mut value: u32) {
        while value >= 0x80 {
            self.put(&[value as u8 | 0x80]);
            value >>= 7;
        }
        self.put(&[value as u8]);
    }

    /// Replaces the one byte at `at` with a varint, moves what follows if that needs more room,
    /// and returns how far it moved.
    #[inline]
    pub(crate) fn patch_uvarint(&mut self, at: usize, value: u32) -> usize {
        if value < 0x80 {
            self.patch(at, &[value as u8]);
            return 0;
        }
        self.patch_long_uvarint(at, value)
    }

    fn patch_long_uvarint(&mut self, at: usize, value: u32) -> usize {
        let extra = value.ilog2() as usize / 7;
        let end = self.position;
        self.position = end.saturating_add(extra);
        if self.fits() {
            self.buffer.copy_within(at + 1..end, at + 1 + extra);
            Writer { buffer: self.buffer, position: at }.uvarint(value);
        }
        extra
    }
}
