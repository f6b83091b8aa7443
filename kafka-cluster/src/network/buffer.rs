//! Receive buffers. A long frame is read into one from the pool. If it has records, it leaves in that
//! buffer, which comes back once they are read.

use std::{
    fmt, mem,
    ops::Deref,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    vec,
    vec::Vec,
};

use bytes::Bytes;

/// The size of a connection's own buffer.
const SHORT: usize = 4096;
const MOST_SPARES: usize = 4;

/// Buffers that are ready for another frame. They stay at full length, so none is zeroed twice.
#[derive(Debug, Clone, Default)]
pub(super) struct Pool(Arc<Mutex<Spares>>);

#[derive(Debug, Default)]
struct Spares {
    buffers: Vec<Vec<u8>>,
    /// The length of the frames that are in the pool's other buffers.
    lent: usize,
    /// Spares are dropped so that they and those frames stay within this.
    limit: Option<usize>,
}

impl Pool {
    pub fn set_limit(&self, bytes: usize) {
        self.lock().limit = Some(bytes);
    }

    /// A buffer for a frame of `len` bytes. It may be shorter, and is not much longer.
    fn take(&self, len: usize) -> Pooled {
        let mut spares = self.lock();
        let Spares { buffers, lent, limit } = &mut *spares;
        let closest = (0..buffers.len()).min_by_key(|&at| buffers[at].len().abs_diff(len));
        let mut bytes = closest.map(|at| buffers.swap_remove(at)).unwrap_or_default();
        *lent += len;
        while limit.is_some_and(|it| *lent + buffers.iter().map(Vec::len).sum::<usize>() > it)
            && buffers.pop().is_some()
        {}
        drop(spares);
        if bytes.len() > len + len / 4 {
            bytes.truncate(len);
            bytes.shrink_to_fit();
        }
        Pooled { bytes, len, pool: self.clone() }
    }

    fn lock(&self) -> MutexGuard<'_, Spares> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The buffer of one frame, which has `len` bytes once it is whole.
#[derive(Debug)]
struct Pooled {
    bytes: Vec<u8>,
    len: usize,
    pool: Pool,
}

impl Pooled {
    /// Where to read to. It grows with what has arrived, not with what the peer announces.
    fn room(&mut self, filled: usize) -> &mut [u8] {
        if filled >= self.bytes.len() {
            let size = filled.max(SHORT).saturating_mul(4).min(self.len);
            self.bytes.reserve_exact(size - self.bytes.len());
            self.bytes.resize(size, 0);
        }
        let end = self.len.min(self.bytes.len());
        &mut self.bytes[filled..end]
    }
}

impl AsRef<[u8]> for Pooled {
    fn as_ref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl Drop for Pooled {
    fn drop(&mut self) {
        let mut spares = self.pool.lock();
        spares.lent -= self.len;
        if spares.buffers.len() < MOST_SPARES {
            spares.buffers.push(mem::take(&mut self.bytes));
        }
    }
}

/// What one connection has received and not yet passed on.
#[derive(Debug)]
pub(super) struct Received {
    short: Vec<u8>,
    /// The frame that is arriving, if it does not fit `short`.
    long: Option<Pooled>,
    filled: usize,
    /// The length of the frame that is arriving, once known.
    expected: Option<usize>,
    pool: Pool,
}

impl Received {
    pub fn new(pool: Pool) -> Self {
        Self { short: vec![0; SHORT], long: None, filled: 0, expected: None, pool }
    }

    /// Where to read to.
    pub fn room(&mut self) -> &mut [u8] {
        if let Some(len) = self.expected.filter(|&len| len > SHORT && self.long.is_none()) {
            let long = self.long.insert(self.pool.take(len));
            long.room(self.filled);
            long.bytes[..self.filled].copy_from_slice(&self.short[..self.filled]);
        }
        match &mut self.long {
            Some(long) => long.room(self.filled),
            None => &mut self.short[self.filled..],
        }
    }

    pub fn advance(&mut self, count: usize) {
        self.filled += count;
    }

    pub fn bytes(&self) -> &[u8] {
        &self.long.as_ref().map_or(&self.short, |long| &long.bytes)[..self.filled]
    }

    /// Whether the machine has something to learn: a length, or a whole frame.
    pub fn has_length_or_frame(&self) -> bool {
        self.filled >= self.expected.unwrap_or(1)
    }

    /// Notes the length of the first frame, and gives the frame if it is whole.
    pub fn expect(&mut self, len: Option<usize>) -> Option<Frame<'_>> {
        self.expected = len;
        len.filter(|&len| len <= self.filled)
            .map(|len| Frame(Place::Received { received: self, len }))
    }

    /// Drops the first frame.
    fn discard(&mut self, len: usize) {
        if self.long.take().is_none() {
            self.short.copy_within(len..self.filled, 0);
        }
        (self.filled, self.expected) = (self.filled - len, None);
    }

    /// Takes the first frame away. Only a short one is copied, so that it keeps no buffer alive.
    fn keep(&mut self, len: usize) -> Bytes {
        let Some(long) = self.long.take() else {
            let copy = Bytes::copy_from_slice(&self.short[..len]);
            self.discard(len);
            return copy;
        };
        (self.filled, self.expected) = (0, None);
        Bytes::from_owner(long)
    }
}

/// One whole frame, with its length prefix. A [`Host`](super::Host) makes one from [`Bytes`].
pub struct Frame<'a>(Place<'a>);

enum Place<'a> {
    /// At the start of its connection's buffer.
    Received {
        received: &'a mut Received,
        len: usize,
    },
    Alone(Bytes),
}

impl Frame<'_> {
    /// Takes the frame along. A long one is not copied, and its buffer is used again once the last clone is dropped.
    pub fn keep(mut self) -> Bytes {
        match &mut self.0 {
            Place::Received { received, len } => received.keep(mem::take(len)),
            Place::Alone(bytes) => mem::take(bytes),
        }
    }
}

impl From<Bytes> for Frame<'_> {
    fn from(bytes: Bytes) -> Self {
        Self(Place::Alone(bytes))
    }
}

impl Deref for Frame<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.0 {
            Place::Received { received, len } => &received.bytes()[..*len],
            Place::Alone(bytes) => bytes,
        }
    }
}

impl Drop for Frame<'_> {
    fn drop(&mut self) {
        if let Place::Received { received, len: len @ 1.. } = &mut self.0 {
            received.discard(*len);
        }
    }
}

/// The bytes may hold credentials or megabytes of records.
impl fmt::Debug for Frame<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Frame").field("len", &self.len()).finish_non_exhaustive()
    }
}
