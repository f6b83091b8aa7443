//! Splitting a partition's bytes into batches. No record is given out before its batch's CRC has
//! been checked.

use core::{fmt, iter::FusedIterator};

use super::header::{ATTRIBUTES_AT, MAGIC_AT, PREFIX, prefix};
use super::{BatchError, BatchHeader, Cursor, Fault, Records, checksum};

/// One whole batch. Its header has been read; its CRC is checked when it is opened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Batch<'a> {
    pub(super) header: BatchHeader,
    pub(super) bytes: &'a [u8],
}

impl<'a> Batch<'a> {
    /// The batch at the start of `bytes`, or `None` if they end before it does.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Option<Self>, BatchError> {
        let header = BatchHeader::parse(bytes)?;
        Ok(header.and_then(|header| Some(Self { header, bytes: bytes.get(..header.size())? })))
    }

    /// What the batch says of itself.
    pub const fn header(&self) -> &BatchHeader {
        &self.header
    }

    /// The batch as it is on the wire.
    pub const fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Checks the CRC. Every way to the records does this itself.
    pub fn verify(&self) -> Result<(), BatchError> {
        let computed = match self.header.magic {
            2 => checksum::crc32c(&self.bytes[ATTRIBUTES_AT..]),
            _ => checksum::crc32(&self.bytes[MAGIC_AT..]),
        };
        let stored = self.header.crc;
        if computed != stored {
            return Err(Fault::Checksum { stored, computed }.at(self.header.base_offset));
        }
        Ok(())
    }

    /// Checks an uncompressed batch, and gives a cursor that reads [`Self::bytes`].
    ///
    /// [`Decompressor::open`](super::Decompressor::open) takes any batch.
    #[inline]
    pub fn cursor(&self) -> Result<Cursor, BatchError> {
        if self.header.is_compressed() {
            return Err(BatchError::Compressed(self.header.compression()));
        }
        self.verify()?;
        let start = if self.header.magic == 2 { BatchHeader::SIZE as u32 } else { 0 };
        Ok(Cursor::new(&self.header, start..self.header.size))
    }

    /// Checks an uncompressed batch, and gives its records.
    ///
    /// [`Decompressor::records`](super::Decompressor::records) takes any batch.
    #[inline]
    pub fn records(&self) -> Result<Records<'a>, BatchError> {
        Ok(self.cursor()?.records(self.bytes))
    }
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("header", &self.header).finish_non_exhaustive()
    }
}

/// The whole batches in one partition's bytes. Walking them reads headers only.
///
/// Brokers cut the bytes at a size limit, so a partial last batch ends the walk without an error;
/// [`Self::cut_off`] describes it. A corrupt header is yielded once, and ends the walk too.
#[derive(Clone)]
pub struct Batches<'a> {
    rest: &'a [u8],
    position: usize,
}

impl<'a> Batches<'a> {
    /// Starts at the first byte of `bytes`.
    pub const fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, position: 0 }
    }

    /// How many bytes the batches yielded so far take: where the next one starts.
    pub const fn position(&self) -> usize {
        self.position
    }

    /// The batch at [`Self::position`], if only part of it is there.
    pub fn cut_off(&self) -> Option<CutOff> {
        let header = BatchHeader::parse(self.rest).ok()?;
        let size = prefix(self.rest).map(|(_, length)| length as usize + PREFIX);
        let available = self.rest.len();
        let partial = available > 0 && size.is_none_or(|size| size > available);
        partial.then_some(CutOff { available, size, header })
    }
}

impl<'a> Iterator for Batches<'a> {
    type Item = Result<Batch<'a>, BatchError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let next = Batch::parse(self.rest).transpose()?;
        match &next {
            Ok(batch) => {
                self.rest = &self.rest[batch.bytes.len()..];
                self.position += batch.bytes.len();
            }
            Err(_) => self.rest = &[],
        }
        Some(next)
    }
}

impl FusedIterator for Batches<'_> {}

impl fmt::Debug for Batches<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches").field("position", &self.position).finish_non_exhaustive()
    }
}

/// The start of a batch whose end is missing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CutOff {
    available: usize,
    size: Option<usize>,
    header: Option<BatchHeader>,
}

impl CutOff {
    /// How many of its bytes are there.
    pub const fn available(&self) -> usize {
        self.available
    }

    /// Its whole size, if the 12 bytes that declare it are there.
    pub const fn size(&self) -> Option<usize> {
        self.size
    }

    /// Its header, if all of that is there.
    ///
    /// A broker that converts to an older format pads with a partial batch at offset -1.
    pub const fn header(&self) -> Option<BatchHeader> {
        self.header
    }
}
