//! Counting the memory that owned records keep alive, for `max.in.flight.bytes`.
//!
//! While the machine holds a frame, the frame counts towards `max.buffered.bytes`, and only the
//! batches that records were taken from count here. Once the machine has released it, all of it does.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    vec::Vec,
};

use bytes::Bytes;
use kafka_cluster::network::Notifier;

#[derive(Debug)]
pub(super) struct Meter {
    bytes: AtomicUsize,
    limit: usize,
    notifier: Notifier,
}

impl Meter {
    pub fn new(limit: usize, notifier: Notifier) -> Arc<Self> {
        Arc::new(Self { bytes: AtomicUsize::new(0), limit, notifier })
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// Counts a buffer for as long as any part of the result is alive.
    pub fn count(self: &Arc<Self>, buffer: Arc<Vec<u8>>) -> Bytes {
        self.bytes.fetch_add(buffer.len(), Relaxed);
        Bytes::from_owner(CountedBuffer { buffer, meter: Arc::clone(self) })
    }

    /// A record may be dropped anywhere, even under the machine's lock. So the network tells the
    /// machine, and wakes the readers.
    fn remove(&self, bytes: usize) {
        let before = self.bytes.fetch_sub(bytes, Relaxed);
        if before >= self.limit && before - bytes < self.limit {
            self.notifier.notify();
        }
    }
}

struct CountedBuffer {
    buffer: Arc<Vec<u8>>,
    meter: Arc<Meter>,
}

impl AsRef<[u8]> for CountedBuffer {
    fn as_ref(&self) -> &[u8] {
        &self.buffer
    }
}

impl Drop for CountedBuffer {
    fn drop(&mut self) {
        self.meter.remove(self.buffer.len());
    }
}

/// A frame that the machine holds. Dropping it releases it.
#[derive(Default)]
pub(super) struct HeldFrame {
    pub bytes: Bytes,
    /// There is none until an owned record needs it.
    account: Option<Arc<FrameAccount>>,
}

impl HeldFrame {
    pub fn new(bytes: Bytes) -> Self {
        Self { bytes, account: None }
    }

    /// Counts one of its batches for as long as any part of the result is alive.
    pub fn count(&mut self, batch: Bytes, meter: &Arc<Meter>) -> Bytes {
        let size = self.bytes.len();
        if size == 0 {
            // The consumer has stopped, so no limit needs it.
            return batch;
        }
        let account = self.account.get_or_insert_with(|| {
            Arc::new(FrameAccount {
                size,
                in_batches: AtomicUsize::new(0),
                meter: Arc::clone(meter),
            })
        });
        meter.bytes.fetch_add(batch.len(), Relaxed);
        account.in_batches.fetch_add(batch.len(), Relaxed);
        Bytes::from_owner(CountedBatch { batch, account: Arc::clone(account) })
    }
}

impl Drop for HeldFrame {
    fn drop(&mut self) {
        // If this is the last share, no batch is alive.
        if let Some(account) = self.account.take_if(|it| Arc::strong_count(it) > 1) {
            account.meter.bytes.fetch_add(account.size, Relaxed);
            account.meter.remove(account.in_batches.swap(RELEASED, Relaxed));
        }
    }
}

/// The value of [`FrameAccount::in_batches`] once the whole frame counts.
const RELEASED: usize = usize::MAX;

struct FrameAccount {
    size: usize,
    in_batches: AtomicUsize,
    meter: Arc<Meter>,
}

impl Drop for FrameAccount {
    fn drop(&mut self) {
        if *self.in_batches.get_mut() == RELEASED {
            self.meter.remove(self.size);
        }
    }
}

struct CountedBatch {
    batch: Bytes,
    account: Arc<FrameAccount>,
}

impl AsRef<[u8]> for CountedBatch {
    fn as_ref(&self) -> &[u8] {
        &self.batch
    }
}

impl Drop for CountedBatch {
    fn drop(&mut self) {
        let size = self.batch.len();
        let less = |bytes| (bytes != RELEASED).then(|| bytes - size);
        if self.account.in_batches.fetch_update(Relaxed, Relaxed, less).is_ok() {
            self.account.meter.remove(size);
        }
    }
}
