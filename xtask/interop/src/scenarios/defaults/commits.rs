//! Commits do not expire, do not succeed without committing, and do not fail in silence.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use interop::{Scenario, WAIT_LIMIT, admin};
use kafka_consumer::ProblemKind;
use kafka_consumer::driver::Problem;
use kafka_consumer::tracker::{CommitError, Target};
use kafka_wire::{ApiKey, ErrorCode};

use super::each;
use crate::scenarios::stage::Stage;
use crate::scenarios::stage::Variant::{Assign, Classic, Kip848, Old, OldAssign};
use crate::scenarios::stage::brokers::Resource;

pub fn scenarios() -> Vec<Scenario> {
    let all = [
        // Kafka keeps offsets for no less than a minute.
        each(
            "commit/quiet-partition",
            &[],
            &[Assign, Kip848, Classic, Old, OldAssign],
            quiet_partition,
        ),
        each("commit/refused-metadata", &[Classic, Kip848, Old], &[Assign], metadata_too_large),
        each("commit/refused-acl", &[Assign, Kip848], &[Classic], lost_acl),
        each("commit/after-seek", &[Classic, Kip848, Old], &[Assign], commit_after_seek),
    ];
    all.into_iter().flatten().collect()
}

fn quiet_partition(stage: &Stage<'_>) -> Result<()> {
    let topic = stage.brokers.topic_with(100)?;
    stage.brokers.commit(&topic, &stage.group, 90)?;
    let mut reader = stage.consumer().read([&topic])?;
    reader.expect(90..100)?;
    reader.consumer.commit()?;

    // When this later commit has expired, ours would have too.
    let witness = stage.cx.unique_name();
    stage.brokers.commit(&topic, &witness, 100)?;
    reader.poll_until("another group's commit to expire", |_| {
        let has_expired = admin::committed(&topic, &witness)?.is_empty();
        ensure!(
            stage.committed(&topic)? == Some(100),
            "the commit expired under a running consumer"
        );
        Ok(has_expired)
    })?;

    // A KIP-848 group's offsets can expire only while it is empty, and then by their own age. The
    // broker looks twice a second.
    reader.consumer.close()?;
    thread::sleep(Duration::from_secs(3));
    ensure!(stage.committed(&topic)? == Some(100), "the commit expired during a short restart");
    let written = stage.brokers.append(&topic, 0, 1)?;
    stage.consumer().read([&topic])?.expect_from_recv(written)
}

fn commit_after_seek(stage: &Stage<'_>) -> Result<()> {
    let topic = stage.brokers.topic_with(100)?;
    let mut reader = stage.consumer().read([&topic])?;
    reader.expect(0..100)?;
    reader.consumer.commit()?;
    for (target, offset) in [(Target::Start, 0), (Target::End, 100)] {
        reader.consumer.seek(&topic.name, 0, target)?;
        reader.consumer.commit()?;
        let committed = stage.committed(&topic)?;
        ensure!(
            committed == Some(offset),
            "after a seek to {target:?}, {committed:?} is committed"
        );
    }
    Ok(())
}

fn metadata_too_large(stage: &Stage<'_>) -> Result<()> {
    let topic = stage.brokers.topic_with(100)?;
    let mut reader = stage.consumer().short_request_timeout().read([&topic])?;
    reader.await_assignment()?;
    reader.consumer.set_commit_metadata(&topic.name, 0, &"x".repeat(5000))?;
    reader.expect(0..100)?;
    let problem = reader.recv_problem()?;
    let is_right = commit_refusal(&problem) == Some(ErrorCode::OFFSET_METADATA_TOO_LARGE);
    ensure!(is_right && problem.topic() == Some(&topic.name), "`recv` failed with: {problem}");
    Ok(())
}

/// A commit needs the right to read both the group and the topic. A member that loses the first has
/// its heartbeats refused before any commit, so it loses the second here, and with it its fetches.
fn lost_acl(stage: &Stage<'_>) -> Result<()> {
    let topic = stage.brokers.topic_with(100)?;
    let mut reader = stage.consumer().short_request_timeout().read([&topic])?;
    reader.expect(0..100)?;
    let (resource, name, code) = match stage.variant {
        Assign => (Resource::Group, &stage.group, ErrorCode::GROUP_AUTHORIZATION_FAILED),
        _ => (Resource::Topic, &topic.name, ErrorCode::TOPIC_AUTHORIZATION_FAILED),
    };
    stage.brokers.forbid_reading(resource, name)?;
    let start = Instant::now();
    loop {
        let problem = reader.recv_problem()?;
        if commit_refusal(&problem) == Some(code) {
            return Ok(());
        }
        let is_fetch = matches!(problem.kind(), ProblemKind::Refused { api: ApiKey::FETCH, .. });
        ensure!(is_fetch && start.elapsed() < WAIT_LIMIT, "no word of commits, but: {problem}");
    }
}

fn commit_refusal(problem: &Problem) -> Option<ErrorCode> {
    match problem.kind() {
        ProblemKind::CommitRefused(CommitError::Refused { code, .. }) => {
            Some(ErrorCode::new(*code))
        }
        _ => None,
    }
}
