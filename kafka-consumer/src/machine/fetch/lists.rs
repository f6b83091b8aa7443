//! The two lists of a fetch request, written straight from the tables so that nothing is allocated.

use kafka_offsets::tracker::{PartitionView, Partitions};
use kafka_wire::{
    List, Sink,
    messages::fetch_request::{FetchPartition, FetchTopic, ForgottenTopic},
};

use super::{partition::Listed, table::FetchTable};
use crate::Storage;

pub(super) struct Lists<'a, S: Storage> {
    pub partitions: Partitions<'a>,
    pub table: &'a FetchTable<S>,
    /// The list to fetch starts at this row, and wraps round.
    pub first_row: usize,
    pub partition_bytes: i32,
}

impl<'a, S: Storage> Lists<'a, S> {
    pub fn fetched(&self, out: &mut Sink<FetchTopic>) {
        for wrapped in [false, true] {
            for topic in self.partitions.by_topic() {
                let views = self
                    .marked(topic, Listed::ToFetch)
                    .filter(|view| (view.reading().index() < self.first_row) == wrapped);
                let Some(first) = views.clone().next() else { continue };
                let partitions = views.filter_map(|view| {
                    let partition = FetchPartition::new()
                        .with_partition(view.partition())
                        .with_current_leader_epoch(view.leader_epoch())
                        .with_partition_max_bytes(self.partition_bytes);
                    Some(partition.with_fetch_offset(view.fetchable()?.offset()))
                });
                out.push(
                    FetchTopic::new()
                        .with_topic(first.topic())
                        .with_topic_id(first.topic_id().unwrap_or_default())
                        .with_partitions(List::from_fn(&|out| out.extend(partitions.clone()))),
                );
            }
        }
    }

    pub fn forgotten(&self, out: &mut Sink<ForgottenTopic>) {
        for topic in self.partitions.by_topic() {
            let views = self.marked(topic, Listed::ToForget);
            let Some(first) = views.clone().next() else { continue };
            let partitions = views.map(|view| view.partition());
            out.push(
                ForgottenTopic::new()
                    .with_topic(first.topic())
                    .with_topic_id(first.topic_id().unwrap_or_default())
                    .with_partitions(List::from_fn(&|out| out.extend(partitions.clone()))),
            );
        }
    }

    fn marked(
        &self,
        topic: Partitions<'a>,
        listed: Listed,
    ) -> impl Iterator<Item = PartitionView<'a>> + Clone + use<'a, S> {
        let table = self.table;
        topic.iter().filter(move |view| table.row(view).listed() == listed)
    }
}
