//! The `sqlite-sink` example stores each record exactly once.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use interop::{Context, Protocol, WAIT_LIMIT};
use rusqlite::Connection;
use xtask::process::{self, Signal};

use super::group::{Group, Place};
use crate::scenarios::consumer::examples;

pub fn run(cx: &Context<'_>, protocol: Protocol) -> Result<()> {
    let (program, file) = (examples::build("kafka-consumer", "sqlite-sink")?, cx.dir().join("db"));
    let mut group = Group::new(cx, program, vec![file.display().to_string()], protocol)?;
    group.join()?;
    let db = Connection::open(&file)?;
    db.busy_timeout(WAIT_LIMIT)?;
    let stored = || Ok(rows(&db)?.into_iter().map(|(place, _)| place).collect());
    group.join()?;

    // A freeze may find its member between two batches, so it can take a further round to be fenced.
    let (rounds, mut round, mut was_fenced) = (cx.pick(1, 4), 0, false);
    while round < rounds || !was_fenced {
        ensure!(round < rounds + 2, "no frozen member was ever fenced");
        round += 1;
        group.join()?;
        group.wait_for_progress(stored)?;

        // While we hold the write lock, each member comes to wait for it with a batch in hand. So the
        // frozen one holds no lock, and tries to store that batch when it thaws.
        db.execute_batch("BEGIN IMMEDIATE")?;
        let locked = Instant::now();
        group.wait_under_load("a batch", |_| Ok(locked.elapsed() > Duration::from_secs(2)))?;
        group.members[0].child.signal(Signal::Stop)?;
        db.execute_batch("ROLLBACK")?;
        group
            .wait_under_load("the lock", |_| Ok(locked.elapsed() > Duration::from_millis(2300)))?;
        group.crash()?;
        group.wait_for_progress(stored)?;
        group.members[0].child.signal(Signal::Continue)?;
        let thawed = Instant::now();
        let is_fenced =
            |group: &Group<'_>| group.members[0].has_said(|it| it.starts_with("fenced"));
        group.wait_under_load("the thawed member's batch", |group| {
            Ok(is_fenced(group)? || thawed.elapsed() > Duration::from_secs(5))
        })?;
        was_fenced |= is_fenced(&group)?;
        group.wait_for_progress(stored)?;
        group.members.rotate_left(1);
    }

    let (produced, _running) = group.finish()?;
    let rows = process::wait_for("the last records", WAIT_LIMIT, || {
        Ok(Some(rows(&db)?).filter(|rows| rows.len() >= produced.len()))
    })?;
    let twice = rows.windows(2).find(|pair| pair[0].0 == pair[1].0);
    ensure!(twice.is_none(), "a record was stored twice: {twice:?}");
    ensure!(rows.into_iter().eq(produced), "other records were stored than were produced");
    Ok(())
}

fn rows(db: &Connection) -> Result<Vec<(Place, Option<String>)>> {
    let query = "SELECT partition, offset, CAST(value AS TEXT) FROM records ORDER BY 1, 2";
    let mut query = db.prepare_cached(query)?;
    let rows = query.query_map((), |row| Ok(((row.get(0)?, row.get(1)?), row.get(2)?)))?;
    Ok(rows.collect::<Result<_, _>>()?)
}
