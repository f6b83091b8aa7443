//! CRC-32C for magic 2, and CRC-32 for the older formats and gzip.

#[cfg(feature = "std")]
pub(super) use crc_fast::crc32_iso_hdlc as crc32;

#[cfg(not(feature = "std"))]
pub(super) use tables::{crc32, crc32c};

#[cfg(feature = "std")]
#[inline]
pub(super) fn crc32c(bytes: &[u8]) -> u32 {
    // Without these instructions, `crc-fast` computes constants anew for each input of more than
    // 256 bytes, which pays only on a long one.
    #[cfg(target_arch = "x86_64")]
    if (257..=4096).contains(&bytes.len())
        && !(std::is_x86_feature_detected!("avx512vl")
            && std::is_x86_feature_detected!("vpclmulqdq"))
    {
        return crc32c::crc32c(bytes);
    }
    crc_fast::crc32_iscsi(bytes)
}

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

    #[test]
    #[cfg(feature = "std")]
    fn every_implementation_agrees_with_the_tables() {
        let bytes: [u8; 5_000] = core::array::from_fn(|index| (index * index / 7) as u8);
        for size in [0, 1, 150, 256, 257, 767, 768, 1_024, 4_096, 4_097, 4_990] {
            for part in (0..8).map(|start| &bytes[start..][..size]) {
                assert_eq!(super::crc32c(part), crc32c(part));
                #[cfg(target_arch = "x86_64")]
                assert_eq!(::crc32c::crc32c(part), crc32c(part));
            }
        }
    }
}
