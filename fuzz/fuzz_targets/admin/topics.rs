//! The calls about brokers, topics and their settings.

use std::collections::{BTreeMap, BTreeSet};

use arbitrary::Unstructured;
use kafka_cluster::admin::{self, NewTopic};
use kafka_fuzz::{one_in, pick};

use crate::server::CLUSTER_ID;
use crate::state::{State, TOPICS, several, topic};
use crate::trial::Trial;

pub fn describe_cluster(trial: &mut Trial, _: &mut Unstructured<'_>) {
    let result = trial.wait(|admin| admin.describe_cluster().wait());
    if let (Ok(description), None) = (&result, &trial.fault) {
        let brokers = description.brokers.iter().map(|it| (&*it.host, it.port as u16));
        assert!(brokers.eq((0..).map_while(|node| trial.server.cluster.address(node))));
    }
    trial.check_read(result.map(|it| it.id), |_| Some(Some(CLUSTER_ID.into())));
}

pub fn list(trial: &mut Trial, _: &mut Unstructured<'_>) {
    let result = trial.call(|admin| admin.list_topics()).map(|topics| {
        Vec::from_iter(topics.into_iter().filter(|it| !it.is_internal).map(|it| it.name))
    });
    trial.check_read(result, |state| Some(state.data.topics.keys().map(|&it| it.into()).collect()));
}

/// It takes the call as a whole, which fails if any topic does.
pub fn describe(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let names: BTreeSet<_> = several(input, topic);
    let result = match one_in(input, 2) {
        true => trial.wait(|admin| admin.describe_topics(&names).wait()),
        false => trial.call(|admin| admin.describe_topics(&names)),
    };
    let summary = |topic: &admin::Topic| {
        for partition in topic.partitions.iter().filter(|_| trial.fault.is_none()) {
            let log = trial.server.cluster.log(&topic.name, partition.partition).unwrap();
            assert_eq!(partition.leader, log.leader());
            assert_eq!(partition.leader_epoch, (!trial.is_old).then_some(log.epoch()));
        }
        (topic.id, topic.partitions.len())
    };
    trial.check_read(result.map(|topics| Vec::from_iter(topics.values().map(summary))), |state| {
        let topics = names.iter().map(|name| state.topic(name));
        topics.map(|it| it.map(|it| ((!trial.is_old).then_some(it.id), it.logs.len()))).collect()
    });
}

pub fn create(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let wanted: BTreeMap<_, _> = several(input, |input| {
        (topic(input), (pick(input, &[Some(2), None, Some(0), Some(4)]), setting(input)))
    });
    let topics = wanted.iter().map(|(&name, (count, (setting, value)))| {
        let topic = NewTopic::new(name).with_setting(*setting, value);
        count.iter().fold(topic, |it, &count| it.with_partitions(count).with_replication_factor(1))
    });
    let results = trial.each(|admin| admin.create_topics(topics)).unwrap();
    for (name, (count, (setting, value))) in wanted {
        let count = count.unwrap_or(1) as usize;
        let is_possible =
            trial.before.topic(name).is_none() && TOPICS[..2].contains(&name) && count > 0;
        let part = |state: &State| state.topic(name).map(|it| (it.logs.len(), it.settings.clone()));
        let topic = (count, [(setting.into(), value)].into());
        trial.check_change(&results[name], is_possible, part, Some(topic));
    }
}

pub fn grow(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let totals: BTreeMap<_, _> = several(input, |input| (topic(input), pick(input, &[4, 5, 2])));
    let results = trial.each(|admin| admin.grow_topics(totals.clone())).unwrap();
    for (name, total) in totals {
        let count = |state: &State| state.partitions(name).len() as i32;
        let is_possible = (1..total).contains(&count(&trial.before));
        trial.check_change(&results[name], is_possible, count, total);
    }
}

pub fn delete(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let names: Vec<_> = several(input, topic);
    let results = trial.each(|admin| admin.delete_topics(&names)).unwrap();
    for name in names {
        let exists = |state: &State| state.topic(name).is_some();
        trial.check_change(&results[name], exists(&trial.before), exists, false);
    }
}

pub fn settings(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let names: BTreeSet<_> = several(input, topic);
    let mut results = trial.each(|admin| admin.topic_settings(&names)).unwrap();
    for name in names {
        let result = results.remove(name).unwrap().map(|settings| {
            let own = settings.into_iter().filter(|(_, it)| it.is_set_on_topic);
            own.filter_map(|(name, it)| Some((name, it.value?))).collect()
        });
        trial.check_read(result, |state| Some(state.topic(name)?.settings.clone()));
    }
}

pub fn change_settings(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let name = topic(input);
    let changes: Vec<_> = several(input, |input| (setting(input), one_in(input, 3)));
    let changes =
        changes.iter().map(|((name, value), unsets)| (*name, (!unsets).then_some(&**value)));
    let result = trial.call(|admin| admin.change_topic_settings(name, changes.clone()));
    let part = |state: &State| state.topic(name).map(|topic| topic.settings.clone());
    let mut wanted = part(&trial.before).unwrap_or_default();
    for (name, value) in changes {
        wanted.remove(name);
        wanted.extend(value.map(|value| (name.into(), value.into())));
    }
    trial.check_change(&result, trial.before.topic(name).is_some(), part, Some(wanted));
}

/// The long values outgrow the network's buffers, in the request and in the reply.
fn setting(input: &mut Unstructured<'_>) -> (&'static str, String) {
    let names =
        ["leader.replication.throttled.replicas", "follower.replication.throttled.replicas"];
    (pick(input, &names), vec!["0:1"; pick(input, &[1, 2, 1250, 5000])].join(","))
}
