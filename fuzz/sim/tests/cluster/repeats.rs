//! A request that names something many times is answered as Kafka 4.4 answers it.

use kafka_sim::Config;
use kafka_wire::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_wire::messages::delete_records_request::{DeleteRecordsPartition, DeleteRecordsTopic};
use kafka_wire::messages::describe_log_dirs_request::DescribableLogDirTopic;
use kafka_wire::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_wire::messages::incremental_alter_configs_request::AlterConfigsResource;
use kafka_wire::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_wire::messages::metadata_request::MetadataRequestTopic;
use kafka_wire::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_wire::messages::*;
use kafka_wire::{ErrorCode, List};

use crate::client::{START, batch_of, call, cluster, create, frame, new_topic};

const INVALID: i16 = ErrorCode::INVALID_REQUEST.code();

#[test]
fn metadata_describes_a_topic_once() {
    let mut cluster = cluster(Config::new().with_topics(&[("w", 1500)]));
    let topics = vec![MetadataRequestTopic::new().with_name(Some("w")); 54_000];
    let request = MetadataRequest::new().with_topics(Some(List::of(&topics)));
    assert_eq!(frame(&request, 1).len() / 1000, 162);
    assert_eq!(call(&mut cluster, 0, &request, 1).topics().len(), 1);

    let (id, names) =
        (cluster.topic_id("w").unwrap(), Vec::from_iter((0..100).map(|it| it.to_string())));
    let topics = names
        .iter()
        .map(|name| MetadataRequestTopic::new().with_name(Some(name)).with_topic_id(id));
    let request = MetadataRequest::new().with_topics(Some(List::from_iterator(&topics)));
    assert_eq!(call(&mut cluster, 0, &request, 12).topics().len(), 1);
}

#[test]
fn the_last_mention_of_a_partition_counts() {
    let mut cluster = cluster(Config::new());
    let batches = [batch_of(1, -1), batch_of(2, -1)];
    let partitions =
        batches.each_ref().map(|it| PartitionProduceData::new().with_records(Some(it)));
    let topics =
        [TopicProduceData::new().with_name("t").with_partition_data(List::of(&partitions)); 2];
    let request = ProduceRequest::new().with_acks(1).with_topic_data(List::of(&topics));
    let reply = call(&mut cluster, 0, &request, 9);
    assert!(reply.responses().iter().map(|it| it.partition_responses().len()).eq([1]));

    let partitions =
        [50, 0].map(|it| FetchPartition::new().with_fetch_offset(it).with_partition_max_bytes(999));
    let topics = [FetchTopic::new().with_topic("t").with_partitions(List::of(&partitions)); 2];
    let reply = call(&mut cluster, 0, &FetchRequest::new().with_topics(List::of(&topics)), 12);
    let fetched = reply.responses().iter().flat_map(|it| it.partitions());
    assert!(fetched.map(|it| it.records().unwrap().len()).eq([batches[1].len()]));

    let topics =
        [DescribableLogDirTopic::new().with_topic("t").with_partitions(List::of(&[0, 0])); 2];
    let reply = call(
        &mut cluster,
        0,
        &DescribeLogDirsRequest::new().with_topics(Some(List::of(&topics))),
        4,
    );
    assert!(
        reply.results().first().unwrap().topics().iter().map(|it| it.partitions().len()).eq([1])
    );

    let partitions = [1, 0].map(|offset| DeleteRecordsPartition::new().with_offset(offset));
    let topics = [DeleteRecordsTopic::new().with_name("t").with_partitions(List::of(&partitions))];
    let reply =
        call(&mut cluster, 0, &DeleteRecordsRequest::new().with_topics(List::of(&topics)), 2);
    assert!(
        reply.topics().first().unwrap().partitions().iter().map(|it| it.low_watermark()).eq([0])
    );
}

#[test]
fn a_repeat_is_refused_where_kafka_refuses_it() {
    let mut cluster = cluster(Config::new());
    let topics = ["u", "v", "u"].map(|name| new_topic(name, 1));
    assert_eq!(create(&mut cluster, &topics), [ErrorCode::INVALID_REQUEST, ErrorCode::NONE]);

    let topics = [2, 3].map(|count| CreatePartitionsTopic::new().with_name("t").with_count(count));
    let reply =
        call(&mut cluster, 0, &CreatePartitionsRequest::new().with_topics(List::of(&topics)), 3);
    assert!(reply.results().iter().map(|it| it.error_code()).eq([INVALID]));

    let reply = call(
        &mut cluster,
        0,
        &DeleteTopicsRequest::new().with_topic_names(List::of(&["t", "t"])),
        5,
    );
    assert!(reply.responses().iter().map(|it| it.error_code()).eq([INVALID]));

    let resources = [AlterConfigsResource::new().with_resource_type(2).with_resource_name("t"); 2];
    let request = IncrementalAlterConfigsRequest::new().with_resources(List::of(&resources));
    assert!(
        call(&mut cluster, 0, &request, 1)
            .responses()
            .iter()
            .map(|it| it.error_code())
            .eq([INVALID; 2])
    );

    let partitions = [ListOffsetsPartition::new().with_timestamp(-1); 2];
    let topics = [ListOffsetsTopic::new().with_name("t").with_partitions(List::of(&partitions))];
    let reply = call(&mut cluster, 0, &ListOffsetsRequest::new().with_topics(List::of(&topics)), 7);
    assert!(
        reply.topics().first().unwrap().partitions().iter().map(|it| it.error_code()).eq([INVALID])
    );

    assert!(cluster.topic_id("u").is_none() && cluster.log("t", 1).is_err());
    cluster.delete_topic(START, "t").unwrap();
}
