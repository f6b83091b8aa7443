//! However a member ends, only finished records are accepted, and the others are released.

use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use kafka_consumer::tracker::Scope;

use super::group::{Group, LOCK};
use super::member::{Member, QUIET, fresh, same};

/// The longest that Kafka allows. A record that comes within [`BEFORE_EXPIRY`] was released.
const LONG_LOCK: (&str, &str) = (LOCK, "60000");
const BEFORE_EXPIRY: Duration = Duration::from_secs(40);

pub enum Ending {
    Close,
    Drop,
    Panic,
}

/// Of ten records, the handler finishes four and fails on the fifth.
pub async fn run(group: Group, ending: Ending) -> Result<()> {
    group.create(&[LONG_LOCK])?;
    group.append(0, 10)?;
    let mut first = group.join()?;
    for offset in 0..5 {
        same("a record", first.next().await?, (0, offset, 1))?;
    }
    match ending {
        Ending::Close => first.close().await?,
        Ending::Drop => drop(first),
        Ending::Panic => {
            let handler = AssertUnwindSafe(move || {
                let _owned: Member = first;
                // Unlike `panic!`, this prints nothing.
                panic::resume_unwind(Box::new("the handler failed"))
            });
            let outcome: Result<(), _> = panic::catch_unwind(handler);
            ensure!(outcome.is_err(), "the handler did not panic");
        }
    }
    let (mut second, mut seen) = (group.join()?, Vec::new());
    while seen.len() < 6 {
        let next = second.next_within(BEFORE_EXPIRY).await?;
        seen.push(next.with_context(|| format!("only {seen:?} were released"))?);
    }
    second.expect_nothing(QUIET).await?;
    seen.sort_unstable();
    same("the record that failed", seen[0], (0, 4, 2))?;
    // The first member may or may not have acquired the later ones.
    ensure!(seen.iter().map(|it| it.1).eq(4..10) && seen.iter().all(|it| it.2 <= 2), "{seen:?}");
    group.wait_until_finished()
}

/// The end of a session releases only the partitions that are in it, and a paused one is not.
pub async fn while_paused(group: Group) -> Result<()> {
    let group = group.with_partitions(2);
    group.create(&[LONG_LOCK])?;
    group.append(0, 1)?;
    let mut first = group.join()?;
    let _unfinished = first.next_owned().await?;
    first.pause(Scope::Partition(&group.topic.name, 0))?;
    first.expect_nothing(QUIET).await?;
    group.append(1, 1)?;
    same("the other partition", first.accept(1).await?, fresh(1, [0]))?;
    first.close().await?;
    same("the held record", group.join()?.next_within(BEFORE_EXPIRY).await?, Some((0, 0, 2)))
}
