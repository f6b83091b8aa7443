//! Subscriptions by pattern, under every protocol.

use std::time::Duration;

use anyhow::{Result, ensure};
use interop::{Consumer, Scenario, Topic};

use super::application::{expect_at_least_once, offsets, run_for};
use super::{CLASSIC, KIP_848, each};
use crate::scenarios::stage::Driver::Tokio;
use crate::scenarios::stage::Variant::{self, Classic, Cooperative, Kip848, Old};
use crate::scenarios::stage::{Driver, Stage};

const EVERY_PROTOCOL: &[Variant] = &[Classic, Cooperative, Kip848, Old];

pub fn scenarios() -> Vec<Scenario> {
    let all = [
        each("pattern/delivers", EVERY_PROTOCOL, &[(Cooperative, Tokio), KIP_848], delivers),
        each("pattern/deleted-topic", EVERY_PROTOCOL, &[CLASSIC], deleted_topic),
        each("pattern/alternatives", &[Classic, Cooperative, Old], &[CLASSIC], alternatives),
        each("pattern/quoted", EVERY_PROTOCOL, &[CLASSIC], quoted),
    ];
    all.into_iter().flatten().collect()
}

fn delivers(stage: &Stage<'_>, driver: Driver) -> Result<()> {
    let prefix = prefix(stage);
    let old = create(stage, format!("{prefix}orders-eu"))?;
    // A pattern must match the whole name.
    let others = [
        create(stage, format!("{prefix}orders"))?,
        create(stage, format!("old-{prefix}orders-eu"))?,
    ];
    let child = subscribe(stage, driver, &format!("{prefix}orders-.*"))?;
    expect_at_least_once(&child, &old, 0..10)?;

    let new = create(stage, format!("{prefix}orders-us"))?;
    expect_at_least_once(&child, &new, 0..10)?;
    stage.await_commit(&old, 10)?;
    stage.await_commit(&new, 10)?;
    others.iter().try_for_each(|topic| ensure_unread(&child, topic))
}

/// The brokers create a topic that they are asked for.
fn deleted_topic(stage: &Stage<'_>, driver: Driver) -> Result<()> {
    let prefix = prefix(stage);
    let kept = create(stage, format!("{prefix}orders-eu"))?;
    let deleted = create(stage, format!("{prefix}orders-us"))?;
    let child = subscribe(stage, driver, &format!("{prefix}orders-.*"))?;
    expect_at_least_once(&child, &kept, 0..10)?;
    expect_at_least_once(&child, &deleted, 0..10)?;

    stage.brokers.delete(&deleted)?;
    run_for(&child, 4 * METADATA_MAX_AGE)?;
    expect_at_least_once(&child, &kept, stage.brokers.append(&kept, 0, 10)?)?;
    stage.await_commit(&kept, 20)?;
    ensure!(stage.brokers.partitions(&deleted)? == 0, "the topic was created again");
    let history = child.history();
    let alarm = history.named("problem").find(|event| event.json["needs_attention"] == true);
    ensure!(
        alarm.is_none(),
        "`recv` would have failed with {:?}",
        alarm.map(|it| &it.json["text"])
    );
    Ok(())
}

/// Under KIP-848 the pattern would be too long for a request.
fn alternatives(stage: &Stage<'_>, driver: Driver) -> Result<()> {
    let prefix = prefix(stage);
    let wanted = create(stage, format!("{prefix}9999"))?;
    let other = create(stage, format!("{prefix}10000"))?;
    let groups = Vec::from_iter((0..10_000).map(|number| format!("({number})")));
    let child = subscribe(stage, driver, &format!("{prefix}({})", groups.join("|")))?;
    expect_at_least_once(&child, &wanted, 0..10)?;
    stage.await_commit(&wanted, 10)?;
    ensure_unread(&child, &other)
}

/// Java's `Pattern.quote` writes this form.
fn quoted(stage: &Stage<'_>, driver: Driver) -> Result<()> {
    let prefix = prefix(stage);
    let wanted = create(stage, format!("{prefix}orders.eu"))?;
    let other = create(stage, format!("{prefix}orders-eu"))?;
    let child = subscribe(stage, driver, &format!(r"\Q{prefix}orders.\E.*"))?;
    expect_at_least_once(&child, &wanted, 0..10)?;
    stage.await_commit(&wanted, 10)?;
    ensure_unread(&child, &other)
}

/// How soon a classic group notices a change among the topics.
const METADATA_MAX_AGE: Duration = Duration::from_secs(1);

fn subscribe(stage: &Stage<'_>, driver: Driver, pattern: &str) -> Result<Consumer> {
    let settings = stage.consumer().set("metadata.max.age.ms", METADATA_MAX_AGE.as_millis());
    let child = settings.spawn_idle(driver)?;
    child.send_line(&format!("limit-memory {}\npattern {pattern}\npoll", 512 << 20))?;
    Ok(child)
}

/// No other scenario's topics begin with it.
fn prefix(stage: &Stage<'_>) -> String {
    stage.cx.unique_name() + "-"
}

/// A topic with ten records.
fn create(stage: &Stage<'_>, name: String) -> Result<Topic> {
    let topic = Topic { name, ..stage.brokers.name_topic() };
    stage.brokers.create(&topic)?;
    stage.brokers.append(&topic, 0, 10)?;
    Ok(topic)
}

fn ensure_unread(child: &Consumer, topic: &Topic) -> Result<()> {
    ensure!(offsets(&child.history(), topic).is_empty(), "{} was read too", topic.name);
    Ok(())
}
