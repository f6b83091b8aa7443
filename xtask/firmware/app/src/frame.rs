//! Gathers a frame byte by byte, in a buffer that may be too small for it.

/// The start of the frame that is arriving. `N` must be at least 4.
pub struct Frame<const N: usize> {
    bytes: [u8; N],
    /// How many bytes have come, kept or not.
    count: usize,
}

impl<const N: usize> Frame<N> {
    /// Nothing has come.
    pub const EMPTY: Self = Self { bytes: [0; N], count: 0 };

    /// Forgets what has come.
    pub fn clear(&mut self) {
        self.count = 0;
    }

    /// With a frame's last byte, gives as much of the frame as fits.
    pub fn push(&mut self, byte: u8) -> Option<&[u8]> {
        if let Some(place) = self.bytes.get_mut(self.count) {
            *place = byte;
        }
        self.count += 1;
        let body = u32::from_be_bytes(*self.bytes.first_chunk()?) as usize;
        let is_whole = self.count.checked_sub(4) == Some(body);
        is_whole.then(|| &self.bytes[..core::mem::take(&mut self.count).min(N)])
    }
}
