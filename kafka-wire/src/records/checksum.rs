//! CRC-32C for magic 2, and CRC-32 for the older formats and gzip.

#[cfg(feature = "std")]
pub(super) use crc_fast::{crc32_iscsi as crc32c, crc32_iso_hdlc as crc32};

#[cfg(not(feature = "std"))]
pub(super) use tables::{crc32, crc32c};

#[cfg(any(not(feature = "std"), test))]
mod tables {
    use crc::{CRC_32_ISCSI, CRC_32_ISO_HDLC, Crc, Table};

    /// Each is 1 KiB, which counts where it is flash.
    const SLICES: usize = if cfg!(kafka_terse) { 1 } else { 16 };

    pub fn crc32c(bytes: &[u8]) -> u32 {
        static CRC: Crc<u32, Table<SLICES>> = Crc::<u32, Table<SLICES>>::new(&CRC_32_ISCSI);
        CRC.checksum(bytes)
    }

    /// Rarely needed, so it gets the small table, and where that would be flash none.
    pub fn crc32(bytes: &[u8]) -> u32 {
        const SLICES: usize = if cfg!(kafka_terse) { 0 } else { 1 };
        static CRC: Crc<u32, Table<SLICES>> = Crc::<u32, Table<SLICES>>::new(&CRC_32_ISO_HDLC);
        CRC.checksum(bytes)
    }

    #[test]
    fn tables_give_the_catalogued_check_values() {
        assert_eq!(crc32c(b"123456789"), 0xe306_9283);
        assert_eq!(crc32(b"123456789"), 0xcbf4_3926);
    }
}
