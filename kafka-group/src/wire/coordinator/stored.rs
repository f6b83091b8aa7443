//! Writing one key and value of `__consumer_offsets`.

use alloc::vec::Vec;

use kafka_wire::EncodeError;
use kafka_wire::offsets_log::{self, Record as Stored};

pub(super) struct Out<'a> {
    pub key: &'a mut Vec<u8>,
    pub value: &'a mut Vec<u8>,
}

impl Out<'_> {
    pub(super) fn write(&mut self, record: Stored<'_>) -> Result<bool, EncodeError> {
        let key_len = self.key.len();
        record.encode_key_to_vec(self.key)?;
        record.encode_value_to_vec(self.value).inspect_err(|_| self.key.truncate(key_len))
    }
}

pub(super) fn pair<K: Copy, V: Copy>(
    key: K,
    version: i16,
    value: Option<V>,
) -> offsets_log::Entry<K, V> {
    match value {
        Some(value) => offsets_log::Entry::new(key, version, value),
        None => offsets_log::Entry::tombstone(key),
    }
}
