//! Brokers that have no share groups, or only their first version.

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use interop::Context;
use kafka_consumer::share::Cause;
use kafka_consumer::tracker::Acked;
use xtask::kafka::{Cluster, Spec, Tool, Version};

use super::group::{Group, LOCK};
use super::member::{fresh, same};

pub fn too_old(cx: &Context<'_>) -> Result<()> {
    fails_with(cx, &*cx.cluster(Spec::default().with_version(Version::V3_9))?, "Kafka 4.")
}

pub fn turned_off(cx: &Context<'_>) -> Result<()> {
    let kafka = Cluster::start(Spec::default())?;
    kafka.run_tool(Tool::FEATURES, &["disable", "--feature", "share.version"])?;
    fails_with(cx, &kafka, "share.version=1")
}

/// Kafka 4.1 starts with share groups off. Once they are on, it acquires whole batches and renews no lock.
pub fn without_renewal(cx: &Context<'_>) -> Result<()> {
    let kafka = Cluster::start(Spec::default().with_version(Version::V4_1))?;
    fails_with(cx, &kafka, "share.version=1")?;
    kafka.run_tool(Tool::FEATURES, &["upgrade", "--feature", "share.version=1"])?;
    let group = Group::new(cx, &kafka)?;
    group.create(&[(LOCK, "3000")])?;
    group.append(0, 100)?;
    tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
        let mut member = group.join()?;
        same("the records", member.accept(100).await?, fresh(0, 0..100))?;
        group.append(0, 1)?;
        let slow = member.next_owned().await?;
        let again = member.next_within(Duration::from_secs(30)).await?;
        same("after the lock's end", again, Some((0, 100, 2)))?;
        same("the lost locks", &member.lost[..], &[(100, Cause::LockExpired)])?;
        same("a late ack", member.ack(slow.receipt()), Acked::Stale)?;
        ensure!(member.commit().await.is_err(), "the commit did not tell of the lost lock");
        group.append(0, 1)?;
        same("the next record", member.accept(1).await?, fresh(0, [101]))?;
        member.close().await
    })
}

/// The example must end with a failure, and an error that says what is needed.
fn fails_with(cx: &Context<'_>, kafka: &Cluster, words: &str) -> Result<()> {
    let group = Group::new(cx, kafka)?;
    group.create_topic(&[])?;
    let member = group.start_ours(cx, "")?;
    same("the exit status", member.wait()?.code(), Some(1))?;
    let history = member.history();
    let error = &history.named("fatal_error").next().context("no error was printed")?.json["error"];
    println!("  {error}");
    ensure!(error.to_string().contains(words), "the error should say {words:?}");
    Ok(())
}
