//! Which partition a key belongs to.

use crc::{CRC_32_ISO_HDLC, Crc, Table};

/// Your own partitioner. It gets a record's topic, key and value, and the number of partitions. With
/// `None` it lets the record be spread like one that has no key.
pub type PartitionFn = fn(&str, Option<&[u8]>, Option<&[u8]>, u32) -> Option<u32>;

/// Where a record goes that names no partition.
///
/// A key is hashed over all partitions, with a leader or not, so that it always goes to the same one.
/// Records that are *spread* fill a batch for one partition, and then move on to another that has a
/// leader (KIP-794).
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub enum Partitioner {
    /// Java's, which librdkafka calls `murmur2_random`. Null keys are spread.
    #[default]
    Java,
    /// librdkafka's `murmur2`: as Java's, but a null key is hashed as an empty one.
    Murmur2,
    /// librdkafka's `consistent`: CRC-32, with a null key hashed as an empty one.
    Consistent,
    /// librdkafka's default, `consistent_random`: CRC-32, with null and empty keys spread.
    ConsistentRandom,
    /// librdkafka's `fnv1a`, with a null key hashed as an empty one.
    Fnv1a,
    /// librdkafka's `fnv1a_random`, with null keys spread.
    Fnv1aRandom,
    /// librdkafka's `random`, and Java's `partitioner.ignore.keys`: every record is spread.
    Random,
    /// Your own.
    Custom(PartitionFn),
}

impl Partitioner {
    /// The partition among `count` for a record, or `None` if it is spread.
    #[inline]
    pub fn partition(
        self,
        topic: &str,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        count: u32,
    ) -> Option<u32> {
        let hash = match self {
            Self::Java => murmur2(key?),
            Self::Murmur2 => murmur2(key.unwrap_or_default()),
            Self::Consistent => crc32(key.unwrap_or_default()),
            Self::ConsistentRandom => crc32(key.filter(|key| !key.is_empty())?),
            Self::Fnv1a => fnv1a(key.unwrap_or_default()),
            Self::Fnv1aRandom => fnv1a(key?),
            Self::Random => return None,
            Self::Custom(choose) => return choose(topic, key, value, count),
        };
        hash.checked_rem(count)
    }
}

/// The 32-bit MurmurHash2 with Kafka's seed, without its top bit.
#[inline]
fn murmur2(key: &[u8]) -> u32 {
    const SEED: u32 = 0x9747_b28c;
    let mix = |value: u32| value.wrapping_mul(0x5bd1_e995);

    let (words, tail) = key.as_chunks();
    let mut hash = words.iter().fold(SEED ^ key.len() as u32, |hash, &word| {
        let word = mix(u32::from_le_bytes(word));
        mix(hash) ^ mix(word ^ word >> 24)
    });
    if !tail.is_empty() {
        hash = mix(hash ^ tail.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte)));
    }
    hash = mix(hash ^ hash >> 13);
    (hash ^ hash >> 15) & 0x7fff_ffff
}

fn crc32(key: &[u8]) -> u32 {
    /// A table would take 1 KiB of flash.
    const SLICES: usize = if cfg!(kafka_terse) { 0 } else { 1 };
    static CRC: Crc<u32, Table<SLICES>> = Crc::<u32, Table<SLICES>>::new(&CRC_32_ISO_HDLC);
    CRC.checksum(key)
}

/// The 32-bit FNV-1a, as the absolute value of a signed number.
fn fnv1a(key: &[u8]) -> u32 {
    let step = |hash: u32, &byte: &u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    key.iter().fold(0x811c_9dc5, step).cast_signed().unsigned_abs()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hashes_give_their_known_values() {
        assert_eq!([murmur2(b""), murmur2(b"kafka")], [0x106e_08d9, 0x5067_cf64]);
        assert_eq!(crc32(b"123456789"), 0xcbf4_3926);
        assert_eq!([fnv1a(b""), fnv1a(b"a")], [0x7ee3_623b, 0x1bf3_d6d4]);
    }

    #[test]
    fn each_spreads_the_keys_that_its_original_does() {
        use Partitioner::*;
        let all = [Java, Murmur2, Consistent, ConsistentRandom, Fnv1a, Fnv1aRandom, Random];
        let spreads = |key| all.map(|it| it.partition("t", key, None, 3).is_none());
        assert_eq!(spreads(None), [true, false, false, true, false, true, true]);
        assert_eq!(spreads(Some(b"")), [false, false, false, true, false, false, true]);
        assert_eq!(spreads(Some(b"k")), [false, false, false, false, false, false, true]);
    }
}
