use kafka_wire::messages::create_topics_request::CreatableTopic;
use kafka_wire::messages::create_topics_response::{CreatableTopicConfigs, CreatableTopicResult};
use kafka_wire::messages::{CreateTopicsRequest, CreateTopicsResponse};
use kafka_wire::{ErrorCode, List, Sink};

use super::repeats::{Distinct, distinct};
use super::{Answer, Call, Failure};
use crate::error::quoted;
use crate::placement::Placement;
use crate::settings::{Change, Resource, Values};
use crate::{Cluster, Error};

/// Kafka refuses every topic of a request that asks for more.
const MAX_PARTITIONS_PER_REQUEST: i64 = 10_000;
const DEFAULT: i32 = -1;

struct Created {
    id: [u8; 16],
    partitions: i32,
    replication_factor: usize,
    settings: Values,
}

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: CreateTopicsRequest<'_> = call.request.decode()?;
    let wanted = distinct(request.topics(), |topic| topic.name());
    let counts = wanted.iter().filter(|it| !it.is_repeated).map(|it| partitions(cluster, it.item));
    let total: i64 = counts.map(|count| i64::from(count.max(0))).sum();
    let create = |topic: &Distinct<_>| {
        if total > MAX_PARTITIONS_PER_REQUEST {
            let reason = format!(
                "one request can create {MAX_PARTITIONS_PER_REQUEST} partitions, not {total}"
            );
            return Err(Error::new(ErrorCode::POLICY_VIOLATION, reason));
        }
        create(cluster, topic.once()?, request.validate_only())
    };
    let results: Vec<_> = wanted.iter().map(create).collect();

    let view = cluster.settings.on_node(call.node);
    let topics = |out: &mut Sink<CreatableTopicResult<'_>>| {
        for (topic, result) in wanted.iter().zip(&results) {
            let (code, message) = Error::parts(result);
            let answer = CreatableTopicResult::new().with_name(topic.item.name());
            let answer = answer.with_error_code(code).with_error_message(message);
            let Ok(created) = result else {
                out.push(answer);
                continue;
            };
            let settings = view.topic(&created.settings).map(|setting| {
                CreatableTopicConfigs::new()
                    .with_name(setting.name)
                    .with_value(setting.value())
                    .with_config_source(setting.source() as i8)
            });
            out.push(
                answer
                    .with_topic_id(created.id)
                    .with_num_partitions(created.partitions)
                    .with_replication_factor(created.replication_factor as i16)
                    .with_configs(Some(List::from_iterator(&settings))),
            );
        }
    };
    call.reply(&CreateTopicsResponse::new().with_topics(List::from_fn(&topics)))
}

fn create(
    cluster: &mut Cluster,
    topic: CreatableTopic<'_>,
    validate_only: bool,
) -> Result<Created, Error> {
    let (name, partitions) = (topic.name(), partitions(cluster, topic));
    cluster.check_new_topic(name, partitions)?;
    let settings = settings(cluster, topic)?;
    let placement = placement(cluster, topic)?;
    let (mut id, replication_factor) = ([0; 16], placement.replication_factor());
    if !validate_only {
        id = cluster.place_topic(name, partitions, placement);
        cluster.settings.replace(Resource::topic(name), settings.clone());
    }
    Ok(Created { id, partitions, replication_factor, settings })
}

fn partitions(cluster: &Cluster, topic: CreatableTopic<'_>) -> i32 {
    match (topic.assignments().len(), topic.num_partitions()) {
        (0, DEFAULT) => cluster.default_partitions,
        (0, count) => count,
        (count, _) => count as i32,
    }
}

fn settings(cluster: &Cluster, topic: CreatableTopic<'_>) -> Result<Values, Error> {
    let changes = distinct(topic.configs(), |it| it.name()).into_iter().map(|it| {
        let (name, value) = (it.item.name(), it.item.value());
        let null = || Error::new(ErrorCode::INVALID_CONFIG, format!("{} is null", quoted(name)));
        Ok((name, Change::Set(value.ok_or_else(null)?)))
    });
    let changes = changes.collect::<Result<Vec<_>, Error>>()?;
    cluster.settings.check(Resource::topic(topic.name()), Values::new(), changes)
}

fn placement(cluster: &Cluster, topic: CreatableTopic<'_>) -> Result<Placement, Error> {
    let replication_factor = i32::from(topic.replication_factor());
    if topic.assignments().is_empty() {
        return match replication_factor {
            DEFAULT => Ok(Placement::InTurn(cluster.replication_factor)),
            wanted => cluster.place_in_turn(wanted),
        };
    }
    if (topic.num_partitions(), replication_factor) != (DEFAULT, DEFAULT) {
        let reason = "with assignments, the partitions and the replication factor must be -1";
        return Err(Error::new(ErrorCode::INVALID_REQUEST, reason));
    }
    let mut assignments = Vec::from_iter(topic.assignments());
    assignments.sort_by_key(|it| it.partition_index());
    if !assignments.iter().zip(0..).all(|(it, index)| it.partition_index() == index) {
        let reason = "assign each partition once, from 0 up";
        return Err(Error::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, reason));
    }
    let replication_factor = assignments[0].broker_ids().len();
    cluster.place_as_given(assignments.iter().map(|it| it.broker_ids()), replication_factor)
}
