//! Where codecs write: a fixed slice, or a `Vec` that grows up to a limit.

#[cfg(feature = "alloc")]
use alloc::vec::Vec;

use super::BatchError;

/// Memory that a batch is compressed or decompressed into, from its first byte on.
///
/// A slice or an array is never outgrown. A `Vec<u8>` (feature `alloc`) is lengthened as needed
/// and never shortened, so one that is reused is soon neither allocated nor zeroed again.
pub trait Buffer: sealed::Sealed {}

impl<T: sealed::Sealed + ?Sized> Buffer for T {}

pub(super) mod sealed {
    #[cfg(feature = "alloc")]
    use alloc::vec::Vec;

    #[derive(Debug)]
    pub enum Memory<'a> {
        Fixed(&'a mut [u8]),
        #[cfg(feature = "alloc")]
        Growing(&'a mut Vec<u8>),
    }

    pub trait Sealed: AsRef<[u8]> {
        fn memory(&mut self) -> Memory<'_>;
    }
}

use sealed::{Memory, Sealed};

impl Memory<'_> {
    fn bytes(&mut self) -> &mut [u8] {
        match self {
            Self::Fixed(slice) => slice,
            #[cfg(feature = "alloc")]
            Self::Growing(vec) => vec,
        }
    }
}

impl Sealed for [u8] {
    fn memory(&mut self) -> Memory<'_> {
        Memory::Fixed(self)
    }
}

impl<const N: usize> Sealed for [u8; N] {
    fn memory(&mut self) -> Memory<'_> {
        Memory::Fixed(self)
    }
}

#[cfg(feature = "alloc")]
impl Sealed for Vec<u8> {
    fn memory(&mut self) -> Memory<'_> {
        Memory::Growing(self)
    }
}

/// A [`Buffer`] being filled.
pub(super) struct Sink<'a> {
    memory: Memory<'a>,
    limit: usize,
    /// How many bytes have been written.
    pub filled: usize,
}

impl<'a> Sink<'a> {
    pub fn new(memory: Memory<'a>, limit: usize) -> Self {
        Self { memory, limit, filled: 0 }
    }

    /// All that can be used without growing, the filled part included.
    pub fn all(&mut self) -> &mut [u8] {
        let all = self.memory.bytes();
        let usable = all.len().min(self.limit);
        &mut all[..usable]
    }

    pub fn written(&mut self) -> &mut [u8] {
        &mut self.memory.bytes()[..self.filled]
    }

    /// The most that it can ever hold.
    #[cfg(all(feature = "zstd", not(feature = "zstd-c")))]
    #[allow(dead_code, reason = "only `ruzstd` needs it")]
    pub fn most(&self) -> usize {
        match &self.memory {
            Memory::Fixed(slice) => slice.len().min(self.limit),
            Memory::Growing(_) => self.limit,
        }
    }

    /// The unfilled part, grown to at least `size` bytes.
    pub fn reserve(&mut self, size: usize) -> Result<&mut [u8], BatchError> {
        let (filled, needed) = (self.filled, self.filled.saturating_add(size));
        if needed > self.limit {
            return Err(BatchError::TooLarge { limit: self.limit });
        }
        let available = self.all().len();
        if needed > available {
            match &mut self.memory {
                Memory::Fixed(_) => return Err(BatchError::BufferTooSmall { needed, available }),
                #[cfg(feature = "alloc")]
                Memory::Growing(vec) => {
                    // Doubling keeps the time linear; reserving exactly keeps to the limit.
                    let length = needed.max(available * 2).max(1024).min(self.limit);
                    vec.reserve_exact(length - available);
                    vec.resize(length, 0);
                }
            }
        }
        Ok(&mut self.all()[filled..])
    }

    pub fn put(&mut self, bytes: &[u8]) -> Result<(), BatchError> {
        self.reserve(bytes.len())?[..bytes.len()].copy_from_slice(bytes);
        self.filled += bytes.len();
        Ok(())
    }
}
