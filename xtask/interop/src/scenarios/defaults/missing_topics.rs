//! `allow.auto.create.topics` is false, on brokers that would create them.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::{Context as _, Result, ensure};
use interop::{Scenario, Topic, WAIT_LIMIT};
use kafka_consumer::ProblemKind;
use kafka_consumer::driver::Problem;
use kafka_wire::ErrorCode;

use super::each;
use crate::scenarios::stage::Variant::{Assign, Classic, Kip848, Old, OldAssign};
use crate::scenarios::stage::{REQUEST_TIMEOUT, Stage};

pub fn scenarios() -> Vec<Scenario> {
    let (short, long) = (&[Classic, Kip848, Old], &[Assign, OldAssign]);
    let all = [
        each("missing-topic/named", short, long, each_is_named),
        each("missing-topic/not-created", short, long, none_is_created),
    ];
    all.into_iter().flatten().collect()
}

fn none_is_created(stage: &Stage<'_>) -> Result<()> {
    let topic = stage.brokers.name_topic();
    let mut reader = stage.consumer().read([&topic])?;
    // The report comes after several requests for its metadata.
    reader.poll_until("the topic to be missed", |it| {
        let is_missed = it.problems.iter().any(|problem| says_missing(problem, &topic));
        ensure!(stage.brokers.partitions(&topic)? == 0, "the topic was created");
        Ok(is_missed)
    })?;
    stage.brokers.create_by_asking(&topic).context("the broker would not have created it")?;
    reader.expect(stage.brokers.append(&topic, 0, 10)?)
}

fn each_is_named(stage: &Stage<'_>) -> Result<()> {
    let topics = [(); 6].map(|()| stage.brokers.name_topic());
    let settings = stage.consumer().short_request_timeout();

    let mut reader = settings.read(&topics)?;
    for topic in &topics {
        let first =
            |problems: &[Problem]| problems.iter().find(|it| says_missing(it, topic)).cloned();
        reader.poll_until(&format!("{} to be named", topic.name), |it| {
            Ok(first(&it.problems).is_some())
        })?;
        let is_passing = first(&reader.problems).is_some_and(|problem| !problem.needs_attention());
        ensure!(is_passing, "the first report of {} would have ended the program", topic.name);
    }
    drop(reader);

    let start = Instant::now();
    let mut reader = settings.read(&topics)?;
    let mut unnamed = BTreeSet::from_iter(topics.iter().map(|topic| &topic.name));
    while !unnamed.is_empty() {
        ensure!(start.elapsed() < WAIT_LIMIT, "`recv` never named {unnamed:?}");
        let problem = reader.recv_problem()?;
        ensure!(start.elapsed() >= REQUEST_TIMEOUT, "`recv` failed before the timeout: {problem}");
        let topic = topics.iter().find(|topic| says_missing(&problem, topic));
        unnamed.remove(&topic.with_context(|| format!("`recv` failed with: {problem}"))?.name);
    }
    Ok(())
}

fn says_missing(problem: &Problem, topic: &Topic) -> bool {
    let is_unknown = matches!(
        problem.kind(),
        ProblemKind::Refused { code: ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, .. }
    );
    is_unknown && problem.topic() == Some(&topic.name) && problem.to_string().contains(&topic.name)
}
