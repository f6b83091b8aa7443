//! The topics' names inside a classic consumer's subscription and assignment.
//!
//! The broker reads these too: to keep the offsets of subscribed topics from expiring, and to move a
//! group between the classic protocol and KIP-848. So they must have the broker's names.

use crate::codec::encoder::Encoder;
use crate::codec::entity::Role;
use crate::codec::field::Field;
use crate::codec::item::Item;
use crate::codec::layout::Layout;

/// The start of each blob, as far as it names topics. Later versions only append to it.
#[allow(dead_code, reason = "the accessors are not needed")]
mod start {
    crate::codec::macros::structs! {
        Subscription {
            version, with_version: i16 [0+];
            topics, with_topics: [str] [0+], topic_name;
            user_data, with_user_data: bytes [0+] null [0+];
            owned_partitions, with_owned_partitions: [TopicPartitions] [1+];
        }
        Assignment {
            version, with_version: i16 [0+];
            partitions, with_partitions: [TopicPartitions] [0+];
        }
        TopicPartitions {
            topic, with_topic: str [0+], topic_name;
            partitions, with_partitions: [i32] [0+];
        }
    }
}

impl Encoder<'_> {
    /// Writes a consumer's blob with its names mapped, or returns `false` if this is not one.
    ///
    /// Older versions of JoinGroup and SyncGroup do not always give the protocol type. A blob then
    /// counts as a consumer's if it reads as one. Those of Connect and Schema Registry do not.
    pub(crate) fn map_blob(&mut self, blob: &[u8], layout: Layout, field: &'static Field) -> bool {
        use start::{Assignment, Subscription};
        if self.mapper.is_none_or(|mapper| mapper.siblings.is_other_protocol) {
            return false;
        }
        match field.role {
            // Kafka takes a subscription that claims version 1 and ends where version 0 does.
            Some(Role::Subscription) => {
                let has_owned = !blob.starts_with(&[0, 0]);
                (has_owned && self.rewrite::<Subscription<'_>>(blob, 1, layout, field))
                    || self.rewrite::<Subscription<'_>>(blob, 0, layout, field)
            }
            Some(Role::Assignment) => self.rewrite::<Assignment<'_>>(blob, 0, layout, field),
            _ => false,
        }
    }

    fn rewrite<'a, T: Item<'a>>(
        &mut self,
        blob: &'a [u8],
        version: i16,
        outer: Layout,
        field: &'static Field,
    ) -> bool {
        let inner = Layout::new(version, false);
        let Ok((rest, start)) = T::read(blob, inner) else { return false };
        let length = self.placeholder(outer.flexible);
        let before = self.size();
        start.write(self, inner, field);
        self.payload(rest);
        self.fill_length(length, self.size() - before, outer);
        true
    }
}
