//! The `worker_pool` and `tokio_pool` examples lose nothing and keep each key in order. Until a member
//! freezes or crashes, they also repeat nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use interop::{Context, Produced, Protocol, WAIT_LIMIT, admin, example};
use xtask::process::{self, Signal};

use super::group::{Group, KEYS, Member, Place};

/// A line that a handler printed.
struct Handled {
    place: Place,
    generation: i32,
    value: String,
}

pub fn run(cx: &Context<'_>, name: &str, protocol: Protocol) -> Result<()> {
    let mut group = Group::new(cx, example(name)?, Vec::new(), protocol)?;
    let (output, topic, id) = (group.output.clone(), group.topic.clone(), group.id.clone());
    let done = || Ok(Vec::from_iter(read(&output)?.iter().map(|it| it.place)));
    for _ in 0..3 {
        group.join()?;
    }
    group.send(200)?;
    group.wait_for_progress(done)?;
    group.send(200)?;
    stop(group.members.remove(0))?;
    group.wait_for_progress(done)?;
    let so_far = done()?;
    let repeats = so_far.len() - BTreeSet::from_iter(&so_far).len();
    ensure!(repeats == 0, "clean hand-overs repeated {repeats} records");

    for _ in 0..cx.pick(1, 4) {
        group.join()?;
        group.wait_for_progress(done)?;
        group.send(200)?;
        let before = done()?.len();
        group.wait_under_load("work on the backlog", |_| Ok(done()?.len() > before + 100))?;
        group.members[0].child.signal(Signal::Stop)?;
        group.crash()?;
        group.wait_for_progress(done)?;
        group.members[0].child.signal(Signal::Continue)?;
        group.wait_under_load("the thawed member to notice its loss", |group| {
            group.members[0].has_said(|line| line.starts_with("lost "))
        })?;
        group.wait_for_progress(done)?;
        group.members.rotate_left(1);
    }

    let (produced, members) = group.finish()?;
    process::wait_for("every record to be handled", WAIT_LIMIT, || {
        Ok((BTreeSet::from_iter(done()?).len() >= produced.len()).then_some(()))
    })?;
    // A member may still be repeating the records of the one that crashed.
    process::wait_for("every record to be committed", WAIT_LIMIT, || {
        let committed: i64 = admin::committed(&topic, &id)?.values().sum();
        Ok((committed == produced.len() as i64).then_some(()))
    })?;
    members.into_iter().try_for_each(stop)?;
    check(&read(&output)?, &produced)
}

fn stop(mut member: Member) -> Result<()> {
    member.child.signal(Signal::Terminate)?;
    let status = member.child.wait(WAIT_LIMIT)?;
    ensure!(status.success(), "a member that was asked to stop ended with {status}");
    Ok(())
}

fn check(handled: &[Handled], produced: &Produced) -> Result<()> {
    let (mut seen, mut last_of_owner) = (Produced::new(), BTreeMap::new());
    for Handled { place: (partition, offset), generation, value } in handled {
        // A new owner may go back, but no record may come before the previous one of its key,
        let previous = offset - KEYS;
        let is_in_turn = previous < 0 || seen.contains_key(&(*partition, previous));
        ensure!(is_in_turn, "{partition}@{offset} came before {partition}@{previous}");
        // and one owner takes a key's records one after the other.
        let last = last_of_owner.insert((partition, generation, offset % KEYS), *offset);
        ensure!(
            last.is_none_or(|last| last == previous),
            "in generation {generation}, {partition}@{offset} came after {last:?}"
        );
        seen.insert((*partition, *offset), Some(value.clone()));
    }
    ensure!(seen == *produced, "other records were handled than were produced");
    Ok(())
}

fn read(output: &Path) -> Result<Vec<Handled>> {
    let parse = |line: &str| {
        let (partition, rest) = line.split_once('@')?;
        let (offset, rest) = rest.split_once(" in generation ")?;
        let (generation, value) = rest.split_once(": ")?;
        let place = (partition.parse().ok()?, offset.parse().ok()?);
        Some(Handled { place, generation: generation.parse().ok()?, value: value.into() })
    };
    // The last line may be only partly written.
    let text = fs::read_to_string(output)?;
    let lines = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
    lines.map(|line| parse(line).with_context(|| format!("a member printed {line:?}"))).collect()
}
