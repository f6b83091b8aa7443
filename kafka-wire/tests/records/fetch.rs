//! Batches inside Fetch responses.

use kafka_wire::messages::FetchResponse;
use kafka_wire::messages::fetch_response::{
    AbortedTransaction, FetchableTopicResponse, LeaderIdAndEpoch, PartitionData,
};
use kafka_wire::records::{BatchHeader, Batches, first_batch_in_fetch_prefix};
use kafka_wire::{List, Message};

use crate::support::*;

fn partition(index: i32, records: Option<&[u8]>) -> PartitionData<'_> {
    PartitionData::new().with_partition_index(index).with_high_watermark(100).with_records(records)
}

fn topic<'a>(name: &'a str, partitions: &'a [PartitionData<'a>]) -> FetchableTopicResponse<'a> {
    let topic = FetchableTopicResponse::new().with_topic(name);
    topic.with_topic_id([name.len() as u8; 16]).with_partitions(List::of(partitions))
}

fn encode(topics: &[FetchableTopicResponse<'_>], version: i16) -> Vec<u8> {
    let mut body = vec![0; 4_096];
    let size = FetchResponse::new().with_responses(List::of(topics)).encode(version, &mut body);
    body.truncate(size.unwrap());
    body
}

#[test]
fn a_partition_cut_by_the_size_limit_disturbs_no_other() {
    let (whole, next, other) = (build(&rows(0..10)), build(&rows(10..12)), build(&rows(5..8)));
    for cut in 0..next.len() {
        let first = [&whole[..], &next[..cut]].concat();
        let partitions =
            [(0, &first[..]), (1, &other), (2, &[])].map(|(i, r)| partition(i, Some(r)));
        let body = encode(&[topic("t", &partitions)], 12);

        let response = FetchResponse::decode(&body, 12).unwrap();
        let seen = response.responses().first().unwrap().partitions().iter().map(|partition| {
            let records = partition.records().unwrap();
            let next =
                Batches::new(records).last().map(|batch| batch.unwrap().header().next_offset());
            (read(records).unwrap(), next)
        });
        let expected = [(rows(0..10), Some(10)), (rows(5..8), Some(8)), (vec![], None)];
        assert_eq!(seen.collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_prefix_names_the_first_batch_as_soon_as_it_holds_its_header() {
    let (batch, later) = (build(&rows(40..45)), build(&rows([0])));
    let aborted = [AbortedTransaction::new().with_producer_id(1).with_first_offset(2); 2];
    for version in FetchResponse::VERSIONS.min()..=FetchResponse::VERSIONS.max() {
        let leader = LeaderIdAndEpoch::new().with_leader_id(if version >= 12 { 3 } else { -1 });
        let idle = [
            partition(0, None).with_aborted_transactions(None),
            partition(1, Some(&[])).with_current_leader(leader),
        ];
        let wanted = partition(7, Some(&batch)).with_aborted_transactions(Some(List::of(&aborted)));
        let busy = [idle[1], wanted, partition(8, Some(&later))];
        let body =
            encode(&[topic("a", &[]), topic("idle", &idle), topic("orders", &busy)], version);
        let start = body.windows(batch.len()).position(|window| window == batch).unwrap();

        let (name, id) = if version < 13 { ("orders", [0; 16]) } else { ("", [6; 16]) };
        for cut in 0..=body.len() {
            let found = first_batch_in_fetch_prefix(&body[..cut], version);
            assert_eq!(
                found.map(|f| (f.topic(), f.topic_id(), f.partition(), f.header())),
                (cut >= start + BatchHeader::SIZE).then(|| (name, id, 7, *parse(&batch).header())),
                "version {version}, cut {cut}"
            );
        }
        let nothing = encode(&[topic("idle", &idle)], version);
        assert_eq!(first_batch_in_fetch_prefix(&nothing, version), None);
    }
}
