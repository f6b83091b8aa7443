//! The same seeded requests go to real Kafka and to our coordinator.

use std::ops::Range;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use interop::{Connection, Context, WAIT_LIMIT};
use kafka_group::coordinator::{
    ConsumerHeartbeatRequest, GroupsRequest, HeartbeatRequest, Identity, JoinRequest, LeaveRequest,
    Protocol, Reply, Request, SyncRequest,
};
use kafka_wire::messages::{DescribeGroupsRequest, FindCoordinatorRequest};
use kafka_wire::{ErrorCode, List};
use xtask::process::wait_for;

use super::frames::Call;
use super::pair::{Broker, Counts, Pair};
use super::{story, upgrades};

/// All that the coordinator gives, but for three: the one for its limit on groups, which Kafka
/// lacks; and the two for a partition that is loading or short of replicas, which a lone broker
/// cannot be held in.
const ERRORS: [i16; 21] =
    [-1, 0, 16, 22, 23, 24, 25, 26, 27, 35, 42, 68, 69, 79, 81, 82, 110, 111, 112, 113, 128];
const STATES: [&str; 9] = [
    "classic Empty",
    "classic PreparingRebalance",
    "classic CompletingRebalance",
    "classic Stable",
    "classic Dead",
    "consumer Empty",
    "consumer Assigning",
    "consumer Reconciling",
    "consumer Stable",
];

pub fn run(cx: &Context<'_>) -> Result<()> {
    let broker = Broker::start(cx)?;
    let mut counts = before_the_log_exists(&broker)?;
    create_log(&broker)?;
    merge(&mut counts, write_too_much(&broker)?);
    let stories = cx.pick(150, 1000);
    merge(&mut counts, play_all(&broker, 0..stories)?);

    println!("{stories} sequences agree");
    counts.iter().for_each(|(what, count)| println!("{count:>8}  {what}"));
    let errors = ERRORS.map(|error| format!("error {error:>3}"));
    let wanted = errors.into_iter().chain(STATES.map(|state| format!("state {state}")));
    let missed: Vec<_> = wanted.filter(|what| !counts.contains_key(what)).collect();
    ensure!(missed.is_empty(), "never reached: {missed:?}");
    check_upgrades(&counts)
}

/// A skip that grew too wide would leave upgrades untested, and nothing else would show it.
fn check_upgrades(counts: &Counts) -> Result<()> {
    let [played, skipped] =
        [upgrades::PLAYED, upgrades::SKIPPED].map(|what| counts.get(what).copied().unwrap_or(0));
    println!("upgrades of live groups: {played} played, {skipped} skipped");
    ensure!(played > skipped, "most upgrades were skipped");
    Ok(())
}

/// Plays the stories of these seeds, several at a time.
pub fn play_all(broker: &Broker, seeds: Range<u64>) -> Result<Counts> {
    let seeds = Mutex::new(seeds);
    let next = || seeds.lock().ok()?.next();
    let outcomes: Vec<Result<Counts>> = thread::scope(|scope| {
        let play =
            || std::iter::from_fn(next).map(|seed| story::play(broker, seed)).collect::<Vec<_>>();
        let players: Vec<_> = (0..16).map(|_| scope.spawn(play)).collect();
        players.into_iter().flat_map(|player| player.join().expect("a story panicked")).collect()
    });
    let (mut counts, mut failures) = (Counts::new(), Vec::new());
    for outcome in outcomes {
        match outcome {
            Ok(reached) => merge(&mut counts, reached),
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    if !failures.is_empty() {
        bail!("{} sequences disagree\n\n{}", failures.len(), failures.join("\n\n"));
    }
    Ok(counts)
}

/// Makes the broker create `__consumer_offsets`, and waits until it is loaded.
pub fn create_log(broker: &Broker) -> Result<()> {
    let mut connection = Connection::open(&broker.cluster.address(0))?;
    wait_for("the coordinator", WAIT_LIMIT, || {
        _ = connection.call(&FindCoordinatorRequest::new().with_key("any"), 3)?;
        let describe = DescribeGroupsRequest::new().with_groups(List::of(&["any"]));
        let error = connection.call(&describe, 6)?.groups().first().map(|group| group.error_code());
        Ok((error == Some(ErrorCode::GROUP_ID_NOT_FOUND.code())).then_some(()))
    })
}

fn join(group: &str) -> Call {
    let protocols = vec![Protocol::new("a", b"")];
    Call::Group(Request::Join(JoinRequest::new(group, Identity::default(), protocols)))
}

/// Neither has a partition of the log yet.
fn before_the_log_exists(broker: &Broker) -> Result<Counts> {
    let mut pair = Pair::new(broker, 0)?;
    let (group, member) = ("early", Identity::new("m", None));
    pair.send(0, &join(group), 9)?;
    for (request, version) in [
        (Request::Sync(SyncRequest::new(group, member.clone(), 1)), 4),
        (Request::Heartbeat(HeartbeatRequest::new(group, member.clone(), 1)), 4),
        (Request::Leave(LeaveRequest::new(group, vec![member.clone()])), 5),
        (Request::ConsumerHeartbeat(ConsumerHeartbeatRequest::new(group, member, 1)), 1),
        (Request::Describe(GroupsRequest::new([group])), 6),
        (Request::ConsumerDescribe(GroupsRequest::new([group])), 1),
        (Request::Delete(GroupsRequest::new([group])), 2),
    ] {
        pair.send(0, &Call::Group(request), version)?;
    }
    Ok(pair.counts)
}

/// A leader's assignment is larger than the log takes.
fn write_too_much(broker: &Broker) -> Result<Counts> {
    let mut pair = Pair::new(broker, 0)?;
    pair.ours.load(0);
    pair.ours.finish_load(Duration::ZERO, 0);
    let Some(Reply::Join(joined)) = pair.send(0, &join("large"), 3)?.pop().and_then(|a| a.reply)
    else {
        bail!("a lone member's join was not answered");
    };
    let mut sync = SyncRequest::new("large", Identity::new(&joined.member_id, None), 1);
    sync.assignments.push((joined.member_id, vec![0; 2 << 20]));
    pair.send(0, &Call::Group(Request::Sync(sync)), 4)?;
    Ok(pair.counts)
}

fn merge(total: &mut Counts, more: Counts) {
    more.into_iter().for_each(|(what, count)| *total.entry(what).or_default() += count);
}
