//! Receive buffers. A frame with records leaves in its buffer, which comes back once it is read.

use std::{
    fmt, mem,
    ops::Deref,
    sync::{Arc, Mutex, PoisonError},
    vec::Vec,
};

use bytes::Bytes;

const FIRST_SIZE: usize = 4096;
const MOST_SPARES: usize = 4;

/// Buffers that are ready for another frame. They stay at full length, so none is zeroed twice.
#[derive(Debug, Clone, Default)]
pub(super) struct Pool(Arc<Mutex<Vec<Vec<u8>>>>);

impl Pool {
    fn take(&self) -> Vec<u8> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).pop().unwrap_or_default()
    }
}

struct PooledBytes {
    bytes: Vec<u8>,
    pool: Pool,
}

impl AsRef<[u8]> for PooledBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for PooledBytes {
    fn drop(&mut self) {
        let mut spares = self.pool.0.lock().unwrap_or_else(PoisonError::into_inner);
        if spares.len() < MOST_SPARES {
            spares.push(mem::take(&mut self.bytes));
        }
    }
}

/// What one connection has received and not yet passed on.
#[derive(Debug)]
pub(super) struct Received {
    bytes: Vec<u8>,
    filled: usize,
    /// The length of the frame that is arriving, once known.
    expected: Option<usize>,
    pool: Pool,
    /// The buffer left with a frame, so the next frame is likely to be large too.
    lent: bool,
}

impl Received {
    pub fn new(pool: Pool) -> Self {
        Self { bytes: Vec::new(), filled: 0, expected: None, pool, lent: false }
    }

    /// Where to read to. It grows with what has arrived, not with what the peer announces.
    pub fn room(&mut self) -> &mut [u8] {
        if mem::take(&mut self.lent) {
            self.bytes = self.pool.take();
        }
        if self.filled == self.bytes.len() {
            let wanted = self.filled.saturating_mul(4).min(self.expected.unwrap_or(0));
            let size = wanted.max(self.filled + FIRST_SIZE);
            self.bytes.reserve_exact(size - self.filled);
            self.bytes.resize(size, 0);
        }
        &mut self.bytes[self.filled..]
    }

    pub fn advance(&mut self, count: usize) {
        self.filled += count;
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.filled]
    }

    /// Whether the machine has something to learn: a length, or a whole frame.
    pub fn has_length_or_frame(&self) -> bool {
        self.filled >= self.expected.unwrap_or(1)
    }

    /// Notes the length of the first frame, and gives the frame if it is whole.
    pub fn expect(&mut self, len: Option<usize>) -> Option<Frame<'_>> {
        self.expected = len;
        len.filter(|&len| len <= self.filled).map(|len| Frame { received: self, len })
    }

    /// Drops the first `len` bytes.
    fn discard(&mut self, len: usize) {
        self.bytes.copy_within(len..self.filled, 0);
        (self.filled, self.expected) = (self.filled - len, None);
    }

    /// Takes the first `len` bytes away without copying them.
    fn keep(&mut self, len: usize) -> Bytes {
        let rest = self.bytes[len..self.filled].to_vec();
        (self.filled, self.expected, self.lent) = (rest.len(), None, rest.is_empty());
        let bytes = mem::replace(&mut self.bytes, rest);
        Bytes::from_owner(PooledBytes { bytes, pool: self.pool.clone() }).slice(..len)
    }
}

/// One whole frame, with its length prefix, in its connection's buffer.
pub struct Frame<'a> {
    received: &'a mut Received,
    len: usize,
}

impl Frame<'_> {
    /// Takes the frame along, with no copy. Its buffer is used again once the last clone is dropped.
    pub fn keep(mut self) -> Bytes {
        self.received.keep(mem::take(&mut self.len))
    }
}

impl Deref for Frame<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.received.bytes[..self.len]
    }
}

impl Drop for Frame<'_> {
    fn drop(&mut self) {
        if self.len > 0 {
            self.received.discard(self.len);
        }
    }
}

/// The bytes may hold credentials or megabytes of records.
impl fmt::Debug for Frame<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Frame").field("len", &self.len).finish_non_exhaustive()
    }
}
