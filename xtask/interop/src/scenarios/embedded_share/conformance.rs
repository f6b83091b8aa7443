//! The same raw share requests must get the same answers from the embedded broker and from Kafka.
//!
//! A story is a list of steps, each of which starts with a member's id:
//!
//! | Step | Request |
//! |---|---|
//! | `a fetch 5 ACKS`, `a round 5 ACKS` | ShareFetch for 5 records, with a hard limit or rounded up to a batch |
//! | `a forget 5` | ShareFetch that drops the partition from the session |
//! | `a ack ACKS` | ShareAcknowledge |
//! | `a epoch 7` | none: it sets the session epoch of the next request, and -1 closes the session |
//! | `a drop` | none: it closes the connection |
//! | `a beat 7`, `a join 0` | ShareGroupHeartbeat at this epoch, without or with the topic |
//!
//! `ACKS` are batches such as `0-4:1` and `5-6:23`, with a digit for each type.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use interop::{Connection, Context, Topic, admin};
use kafka_sim::{Broker, Config};
use kafka_wire::messages::alter_share_group_offsets_request::{
    AlterShareGroupOffsetsRequestPartition, AlterShareGroupOffsetsRequestTopic,
};
use kafka_wire::messages::incremental_alter_configs_request::{
    AlterConfigsResource, AlterableConfig,
};
use kafka_wire::messages::metadata_request::MetadataRequestTopic;
use kafka_wire::messages::{
    AlterShareGroupOffsetsRequest, IncrementalAlterConfigsRequest, MetadataRequest,
    ShareAcknowledgeRequest, ShareFetchRequest, ShareGroupHeartbeatRequest,
    share_acknowledge_request as acknowledge, share_fetch_request as fetch,
};
use kafka_wire::{ErrorCode, List};

/// Each story has a partition with batches of these lengths, and a limit of 100 locks.
const BATCHES: [usize; 5] = [10, 10, 4, 100, 20];

/// Kafka releases a session's records in the background, and no request shows when that is done.
const RELEASE_TIME: Duration = Duration::from_secs(2);

const STORIES: &[&str] = &[
    // Two members in one batch.
    "a fetch 5; b fetch 5; b epoch -1; b ack; c fetch 7; a ack 0-4:1; c ack 5-11:1; a fetch 1",
    // The acquire modes.
    "a fetch 3; a round 1; a round 11; a fetch 0; b fetch 2; b round 1",
    // Sessions.
    "a fetch 1; a epoch 5; a fetch 1; a epoch 1; a ack 0-0:1; a epoch 0; a ack; a epoch 0; a fetch 1 0-0:1",
    "a fetch 1; b epoch 1; b fetch 1; b ack; b epoch -1; b ack; b epoch -1; b fetch 1",
    "a fetch 4; a epoch -1; a fetch 4 0-1:1; a epoch 1; a ack; b fetch 4",
    // What releases records, and what does not.
    "a fetch 4; b fetch 1; a drop; b fetch 5",
    "a fetch 4; a forget 4; a ack 0-0:1; b fetch 1; a epoch -1; a ack; b fetch 1",
    "a fetch 4; a epoch 0; a fetch 2; a ack 0-5:1; a fetch 1",
    // Acknowledgements that fail.
    "a fetch 5; b fetch 1; a ack 0-3:1 5-5:1; a ack 0-3:1 3-4:1; a ack 2-3:1 0-1:1; a ack 0-3:11; a ack 0-3:; \
     a ack 0-3:5; a ack 3-0:1; a ack 7-7:1; a ack 30-30:1; a ack 0-30:1; a ack 0-4:12301; a ack 2-2:1; b ack 0-0:3; b fetch 3",
    "a fetch 10; a ack 0-9:1; a ack 0-9:2; a ack 10-10:1; a ack 9-9:4",
    // Renewal.
    "a fetch 4; b fetch 1; a ack 0-3:4; a ack 0-1:14; a ack 4-4:4; a fetch 0 2-3:4; a fetch 1 2-3:4; a ack; a epoch 5; a ack 1-3:2; b fetch 3",
    // The delivery limit.
    "a round 1; a ack 0-9:2; a round 1; a ack 0-9:2; a round 1; a ack 0-9:2; a round 1; a ack 0-4:2; \
     a round 1; a ack 0-0:2; a round 1; a ack 1-1:1",
    // The limit on locks.
    "a fetch 1; b fetch 500; b fetch 500; b fetch 500; b ack 1-123:1; a ack 0-0:1; b fetch 500",
    "a fetch 1; b round 500; b round 500; a ack 0-0:1; b round 500; b round 500 1-123:1",
    // Membership.
    "a beat 7; a beat -1; a beat 0; a join 0; a join 0; a beat 99; b beat 1; a beat -2; a beat -1; a beat -1",
];

pub fn run(cx: &Context<'_>) -> Result<()> {
    let (kafka, ours) = (cx.kafka()?, Broker::serve(Config::new(), 0)?);
    let (mut steps, mut differences) = (0, 0);
    for story in STORIES {
        let name = cx.unique_name();
        let mut ours = Player::new(ours.bootstrap(), &name)?;
        let mut theirs = Player::new(kafka.bootstrap(), &name)?;
        for step in story.split(';').map(str::trim) {
            let got = ours.play(step, 0)?;
            // Kafka may need a while to find records, and waits to the end if there are none.
            let wanted = theirs.play(step, if got.contains("count") { 5000 } else { 200 })?;
            steps += 1;
            if got != wanted {
                println!("at `{step}` of `{story}`:\n  ours  {got}\n  Kafka {wanted}");
                differences += 1;
            }
        }
    }
    ensure!(differences == 0, "{differences} of {steps} steps got other answers than from Kafka");
    println!("{steps} steps of {} stories got the same answers", STORIES.len());
    Ok(())
}

/// The first offset, the last, and the types.
type Batch = (i64, i64, Vec<i8>);

/// The topic and the group have the same name.
struct Player {
    topic: Topic,
    topic_id: [u8; 16],
    /// Each member's connection, and the session epoch of its next request.
    members: BTreeMap<String, (Connection, i32)>,
}

impl Player {
    fn new(bootstrap: String, name: &str) -> Result<Self> {
        let topic = Topic { bootstrap, name: name.into(), partitions: 1 };
        let mut broker = admin::coordinator(&topic.bootstrap, name)?;
        let setting = AlterableConfig::new().with_name("share.partition.max.record.locks");
        let settings = [setting.with_value(Some("100"))];
        let group = AlterConfigsResource::new().with_resource_type(32).with_resource_name(name);
        let groups = [group.with_configs(List::of(&settings))];
        let request = IncrementalAlterConfigsRequest::new().with_resources(List::of(&groups));
        let reply = broker.call(&request, 1)?;
        ensure!(reply.responses().iter().all(|it| it.error_code() == 0), "{reply:?}");

        // The topic follows the settings in the metadata log, so a broker that has it has them too.
        admin::create_topic(&topic)?;
        BATCHES.iter().try_for_each(|&len| admin::append(&topic, 0, &vec!["v"; len]).map(drop))?;
        let names = [MetadataRequestTopic::new().with_name(Some(name))];
        let reply = broker.call(&MetadataRequest::new().with_topics(Some(List::of(&names))), 12)?;
        let topic_id = reply.topics().first().context("an empty reply")?.topic_id();

        // Kafka serves no fetch until a heartbeat or an administrator has set the partition's state up.
        let partitions = [AlterShareGroupOffsetsRequestPartition::new()];
        let wanted = AlterShareGroupOffsetsRequestTopic::new().with_topic_name(name);
        let wanted = [wanted.with_partitions(List::of(&partitions))];
        let request =
            AlterShareGroupOffsetsRequest::new().with_group_id(name).with_topics(List::of(&wanted));
        admin::retry("the start offset", || {
            let reply = broker.call(&request, 0)?;
            let rows = reply.responses().iter().flat_map(|topic| topic.partitions());
            let mut codes = rows.map(|row| row.error_code()).chain([reply.error_code()]);
            Ok(codes.find(|&code| code != 0).map_or(Ok(()), Err))
        })?;
        Ok(Self { topic, topic_id, members: BTreeMap::new() })
    }

    fn play(&mut self, step: &str, wait_ms: i32) -> Result<String> {
        let words = Vec::from_iter(step.split_whitespace());
        let [id, verb, rest @ ..] = &words[..] else { bail!("`{step}` is no step") };
        let number = rest.first().and_then(|word| word.parse().ok()).unwrap_or(0);
        let batches = rest.iter().filter(|word| word.contains(':')).map(|word| parse_batch(word));
        let batches = batches.collect::<Option<Vec<_>>>().context("a malformed batch")?;
        let renews = batches.iter().any(|batch| batch.2.contains(&4));

        let (mut connection, epoch) = match self.members.remove(*id) {
            Some(member) => member,
            None => (Connection::open(&self.topic.bootstrap)?, 0),
        };
        let (group, mut next_epoch) = (self.topic.name.as_str(), epoch + 1);
        let answer = match *verb {
            "fetch" | "round" | "forget" => {
                let mut request = ShareFetchRequest::new()
                    .with_group_id(Some(group))
                    .with_member_id(Some(id))
                    .with_share_session_epoch(epoch)
                    .with_max_records(number)
                    .with_batch_size(number)
                    .with_share_acquire_mode((*verb != "round").into());
                request = match renews {
                    true => request.with_is_renew_ack(true).with_max_bytes(0),
                    false => request.with_min_bytes(1).with_max_wait_ms(wait_ms),
                };
                self.fetch(&mut connection, request, *verb == "forget", &batches)?
            }
            "ack" => {
                let request = ShareAcknowledgeRequest::new()
                    .with_group_id(Some(group))
                    .with_member_id(Some(id))
                    .with_share_session_epoch(epoch)
                    .with_is_renew_ack(renews);
                self.acknowledge(&mut connection, request, &batches)?
            }
            "beat" | "join" => {
                let topics = [group];
                let request = ShareGroupHeartbeatRequest::new()
                    .with_group_id(group)
                    .with_member_id(id)
                    .with_member_epoch(number)
                    .with_subscribed_topic_names((*verb == "join").then_some(List::of(&topics)));
                admin::retry("the coordinator", || {
                    let code = connection.call(&request, 1)?.error_code();
                    Ok(if (14..=16).contains(&code) { Err(code) } else { Ok(name_of(code)) })
                })?
            }
            "epoch" => {
                next_epoch = number;
                String::new()
            }
            "drop" => {
                drop(connection);
                thread::sleep(RELEASE_TIME);
                return Ok(String::new());
            }
            _ => bail!("`{step}` is no step"),
        };
        if epoch == -1 {
            thread::sleep(RELEASE_TIME);
        }
        self.members.insert((*id).into(), (connection, next_epoch));
        Ok(answer)
    }

    fn fetch(
        &self,
        connection: &mut Connection,
        request: ShareFetchRequest<'_>,
        forgets: bool,
        batches: &[Batch],
    ) -> Result<String> {
        let batches = batches.iter().map(|(first, last, types)| {
            let batch = fetch::AcknowledgementBatch::new().with_first_offset(*first);
            batch.with_last_offset(*last).with_acknowledge_types(List::of(types))
        });
        let partitions = [fetch::FetchPartition::new()
            .with_acknowledgement_batches(List::from_iterator(&batches))];
        let named = [fetch::FetchTopic::new()
            .with_topic_id(self.topic_id)
            .with_partitions(List::of(&partitions))];
        let forgotten = [fetch::ForgottenTopic::new()
            .with_topic_id(self.topic_id)
            .with_partitions(List::of(&[0]))];
        let request = match forgets {
            true => request.with_forgotten_topics_data(List::of(&forgotten)),
            false => request.with_topics(List::of(&named)),
        };
        let reply = connection.call(&request, 2)?;
        let (mut errors, mut ranges) = ([0; 2], Vec::<(i64, i64, i16)>::new());
        for partition in reply.responses().iter().flat_map(|topic| topic.partitions()) {
            errors = [partition.error_code(), partition.acknowledge_error_code()];
            // Where a range is cut means nothing.
            for range in partition.acquired_records() {
                let (first, count) = (range.first_offset(), range.delivery_count());
                match ranges.last_mut() {
                    Some(it) if (it.1 + 1, it.2) == (first, count) => it.1 = range.last_offset(),
                    _ => ranges.push((first, range.last_offset(), count)),
                }
            }
        }
        let ranges =
            ranges.iter().map(|(first, last, count)| format!(", {first}-{last} count {count}"));
        let (error, errors) = (name_of(reply.error_code()), errors.map(name_of));
        Ok(format!("{error}, {errors:?}{}", String::from_iter(ranges)))
    }

    fn acknowledge(
        &self,
        connection: &mut Connection,
        request: ShareAcknowledgeRequest<'_>,
        batches: &[Batch],
    ) -> Result<String> {
        let count = usize::from(!batches.is_empty());
        let batches = batches.iter().map(|(first, last, types)| {
            let batch = acknowledge::AcknowledgementBatch::new().with_first_offset(*first);
            batch.with_last_offset(*last).with_acknowledge_types(List::of(types))
        });
        let partition = acknowledge::AcknowledgePartition::new();
        let partitions = [partition.with_acknowledgement_batches(List::from_iterator(&batches))];
        let topic = acknowledge::AcknowledgeTopic::new().with_topic_id(self.topic_id);
        let topics = [topic.with_partitions(List::of(&partitions))];
        let reply = connection.call(&request.with_topics(List::of(&topics[..count])), 2)?;
        let partitions = reply.responses().iter().flat_map(|topic| topic.partitions());
        let errors = Vec::from_iter(partitions.map(|it| name_of(it.error_code())));
        Ok(format!("{}, {errors:?}", name_of(reply.error_code())))
    }
}

fn parse_batch(word: &str) -> Option<Batch> {
    let (offsets, types) = word.split_once(':')?;
    let (first, last) = offsets.split_once('-')?;
    let types = types.chars().map(|digit| Some(digit.to_digit(10)? as i8));
    Some((first.parse().ok()?, last.parse().ok()?, types.collect::<Option<_>>()?))
}

fn name_of(code: i16) -> String {
    ErrorCode::new(code).to_string()
}
