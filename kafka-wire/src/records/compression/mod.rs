//! Opening any batch, and compressing one. Each codec has a file and a feature of its own.

#[cfg(feature = "gzip")]
mod gzip;
mod kind;
#[cfg(feature = "lz4")]
mod lz4;
#[cfg(feature = "snappy")]
mod snappy;
mod stream;
#[cfg(feature = "zstd")]
#[cfg_attr(feature = "zstd-c", path = "zstd_c.rs")]
#[cfg_attr(
    all(not(feature = "zstd-c"), any(kafka_terse, not(target_has_atomic = "ptr"))),
    path = "zstd_small.rs"
)]
mod zstd;

use core::fmt;

pub use self::kind::Compression;
use super::buffer::Sink;
use super::open_batch::MAX_SIZE;
use super::{
    Batch, BatchError, BatchHeader, Buffer, Cursor, MessageSet, Records, message_set, wrapper,
};

/// Opens batches of any format and compression. Keep one: codecs reuse their state.
pub struct Decompressor {
    limit: usize,
    #[cfg(feature = "gzip")]
    gzip: Option<zlib_rs::Inflate>,
    #[cfg(feature = "zstd")]
    zstd: Option<zstd::Decoder>,
}

impl Decompressor {
    /// The default limit on one batch's decompressed size: 128 MiB. Brokers by default accept
    /// batches of 1 MiB.
    pub const DEFAULT_LIMIT: usize = 128 << 20;

    /// A decompressor with the default limit. It allocates nothing until a codec needs to.
    pub const fn new() -> Self {
        Self {
            limit: Self::DEFAULT_LIMIT,
            #[cfg(feature = "gzip")]
            gzip: None,
            #[cfg(feature = "zstd")]
            zstd: None,
        }
    }

    /// Sets the most bytes that one batch may decompress to, at most 2 GiB.
    #[must_use]
    pub const fn with_limit(mut self, limit: usize) -> Self {
        self.limit = if limit < MAX_SIZE { limit } else { MAX_SIZE };
        self
    }

    /// The most bytes that one batch may decompress to.
    pub const fn limit(&self) -> usize {
        self.limit
    }

    /// Checks the batch's CRC and, if it is compressed, decompresses it into `buffer`.
    ///
    /// The cursor reads `buffer` if [`Cursor::is_decompressed`], and otherwise [`Batch::bytes`].
    #[inline]
    pub fn open<B: Buffer + ?Sized>(
        &mut self,
        batch: &Batch<'_>,
        buffer: &mut B,
    ) -> Result<Cursor, BatchError> {
        if !batch.header.is_compressed() {
            return batch.cursor();
        }
        self.decompress(batch, Sink::new(buffer.memory(), self.limit))
    }

    /// Opens the batch as [`Self::open`] does, and gives its records.
    #[inline]
    pub fn records<'a, B: Buffer + ?Sized>(
        &mut self,
        batch: &Batch<'a>,
        buffer: &'a mut B,
    ) -> Result<Records<'a>, BatchError> {
        let cursor = self.open(batch, buffer)?;
        Ok(cursor.records(if cursor.is_decompressed() { B::as_ref(buffer) } else { batch.bytes }))
    }

    fn decompress(&mut self, batch: &Batch<'_>, mut sink: Sink<'_>) -> Result<Cursor, BatchError> {
        batch.verify()?;
        let header = &batch.header;
        if header.magic < 2 {
            self.run(header, wrapper::payload(batch)?, &mut sink)?;
            return wrapper::open(header, sink.written());
        }
        // Compaction leaves the codec named in a batch that it has emptied, but no stream.
        if header.count > 0 {
            self.run(header, &batch.bytes[BatchHeader::SIZE..], &mut sink)?;
        }
        Ok(Cursor::new(header, 0..sink.filled as u32))
    }

    fn run(
        &mut self,
        header: &BatchHeader,
        input: &[u8],
        sink: &mut Sink<'_>,
    ) -> Result<(), BatchError> {
        let compression = header.compression();
        let result = match compression {
            Compression::None => stream::copy(input, sink),
            #[cfg(feature = "gzip")]
            Compression::Gzip => gzip::decompress(&mut self.gzip, input, sink),
            #[cfg(feature = "snappy")]
            Compression::Snappy => snappy::decompress(input, sink),
            #[cfg(feature = "lz4")]
            Compression::Lz4 => lz4::decompress(input, header.magic == 0, sink),
            #[cfg(feature = "zstd")]
            Compression::Zstd => zstd::decompress(&mut self.zstd, input, sink),
            #[allow(unreachable_patterns, reason = "every codec may be compiled in")]
            _ => return Err(BatchError::CodecMissing(compression)),
        };
        result.map_err(|failure| failure.of(header, compression))
    }
}

impl Default for Decompressor {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Decompressor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decompressor").field("limit", &self.limit).finish_non_exhaustive()
    }
}

/// Compresses finished batches. Keep one: codecs reuse their state.
pub struct Compressor {
    compression: Compression,
    #[cfg(feature = "gzip")]
    gzip: Option<zlib_rs::Deflate>,
    #[cfg(feature = "zstd")]
    zstd: Option<zstd::Encoder>,
}

impl Compressor {
    /// A compressor for one codec. It allocates nothing until the codec needs to.
    pub const fn new(compression: Compression) -> Self {
        Self {
            compression,
            #[cfg(feature = "gzip")]
            gzip: None,
            #[cfg(feature = "zstd")]
            zstd: None,
        }
    }

    /// Writes a compressed copy of an uncompressed magic 2 batch at the start of `buffer`.
    ///
    /// The batch's CRC is checked first, so that a new one never vouches for damaged records.
    /// A fixed buffer must hold the codec's worst case: a tenth more than the batch, plus 128
    /// bytes, is enough for all.
    pub fn compress<'a, B: Buffer + ?Sized>(
        &mut self,
        batch: &Batch<'_>,
        buffer: &'a mut B,
    ) -> Result<Batch<'a>, BatchError> {
        let header = self.write(batch, Sink::new(buffer.memory(), MAX_SIZE))?;
        Ok(Batch { header, bytes: &B::as_ref(buffer)[..header.size()] })
    }

    fn write(&mut self, batch: &Batch<'_>, mut sink: Sink<'_>) -> Result<BatchHeader, BatchError> {
        let mut header = batch.header;
        if header.magic < 2 {
            return Err(BatchError::LegacyFormat);
        }
        batch.cursor()?;
        let (plain_header, records) = batch.bytes.split_at(BatchHeader::SIZE);
        sink.put(plain_header)?;
        self.run(records, &mut sink).map_err(|failure| failure.of(&header, self.compression))?;
        header.attributes |= self.compression as u16;
        header.seal(sink.written());
        Ok(header)
    }

    /// As [`compress`](Self::compress), for the format of Kafka 0.10, which has no zstd.
    pub fn compress_message_set<'a, B: Buffer + ?Sized>(
        &mut self,
        set: &MessageSet<'_>,
        buffer: &'a mut B,
    ) -> Result<&'a [u8], BatchError> {
        let (compression, mut sink) = (self.compression, Sink::new(buffer.memory(), MAX_SIZE));
        match compression {
            Compression::Zstd => return Err(BatchError::LegacyFormat),
            Compression::None => sink.put(set.bytes())?,
            _ => {
                sink.put(&[0; message_set::OVERHEAD])?;
                let written = self.run(set.bytes(), &mut sink);
                written.map_err(|failure| failure.of(&BatchHeader::EMPTY, compression))?;
                set.seal_wrapper(sink.written(), compression);
            }
        }
        let size = sink.filled;
        Ok(&B::as_ref(buffer)[..size])
    }

    fn run(&mut self, plain: &[u8], sink: &mut Sink<'_>) -> Result<(), stream::Failure> {
        match self.compression {
            Compression::None => stream::copy(plain, sink),
            #[cfg(feature = "gzip")]
            Compression::Gzip => gzip::compress(&mut self.gzip, plain, sink),
            #[cfg(feature = "snappy")]
            Compression::Snappy => snappy::compress(plain, sink),
            #[cfg(feature = "lz4")]
            Compression::Lz4 => lz4::compress(plain, sink),
            #[cfg(feature = "zstd")]
            Compression::Zstd => zstd::compress(&mut self.zstd, plain, sink),
            #[allow(unreachable_patterns, reason = "every codec may be compiled in")]
            missing => Err(BatchError::CodecMissing(missing).into()),
        }
    }
}

impl fmt::Debug for Compressor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compressor").field("compression", &self.compression).finish_non_exhaustive()
    }
}
