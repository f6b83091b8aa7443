//! CPU for each request, network included: 64 connections, each for a classic group of one member.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kafka_wire::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_wire::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_wire::messages::*;
use kafka_wire::{ApiKey, List};
use xtask::TempDir;
use xtask::kafka::{Cluster, Spec};
use xtask::process::wait_for;

use crate::contender::Role;
use crate::dialogue::Dialogue;
use crate::peers;
use crate::race::Figure;
use crate::rounds::Rounds;
use crate::socket::{Socket, frame};

const CONNECTIONS: usize = 64;
const TOPIC: &str = "orders";
const PARTITIONS: i32 = 100;
const ROUNDS: usize = 12;

pub fn figures(commits: bool) -> Result<Vec<Figure>> {
    let (kafka, dir) = (Cluster::start(Spec::default().with_full_speed())?, TempDir::new("bench")?);
    kafka.create_topic(TOPIC, PARTITIONS as u32)?;
    let mut finder = Socket::open(&kafka.bootstrap())?;
    _ = finder.call::<_, FindCoordinatorResponse<'_>>(
        &FindCoordinatorRequest::new().with_key("any"),
        3,
    )?;
    let mut ours = Dialogue::start(peers::own("coordinator").arg(dir.path().join("log")))?;
    let [port] = ours.ask(&format!("{TOPIC} {PARTITIONS}"))?;

    let mut servers = Vec::new();
    for (name, role, address, process) in [
        ("ours", Role::Ours, format!("127.0.0.1:{port}"), ours.child.id()),
        ("kafka", Role::Peer, kafka.bootstrap(), kafka.process_id(0).context("it runs")?),
    ] {
        let members =
            (0..CONNECTIONS).map(|index| member(&address, &format!("group-{index}"), commits));
        let members = members.collect::<Result<Vec<_>>>()?;
        servers.push((name, role, Rounds::default(), process, members));
    }
    // The first rounds warm the JVM, and the best counts.
    let turns = if commits { 120 } else { 600 };
    for _ in 0..ROUNDS {
        for (.., costs, process, members) in &mut servers {
            let before = bench::cpu_time(Some(*process));
            (0..turns).try_for_each(|_| exchange(members, commits))?;
            let used = bench::cpu_time(Some(*process)) - before;
            costs.push(used.as_nanos() as f64 / (turns * CONNECTIONS) as f64);
        }
    }
    Ok(servers.iter().map(|(name, role, costs, ..)| Figure::best_of(name, *role, costs)).collect())
}

/// Forms a group, and gives its connection and the request to repeat.
fn member(address: &str, group: &str, commits: bool) -> Result<(Socket, Vec<u8>)> {
    let mut socket = Socket::open(address)?;
    let protocols = [JoinGroupRequestProtocol::new().with_name("range")];
    let join = JoinGroupRequest::new()
        .with_group_id(group)
        .with_session_timeout_ms(600_000)
        .with_rebalance_timeout_ms(600_000)
        .with_protocol_type("consumer")
        .with_protocols(List::of(&protocols));
    let (id, generation) = wait_for("the coordinator", Duration::from_secs(60), || {
        let joined: JoinGroupResponse<'_> = socket.call(&join, 3)?;
        Ok((joined.error_code() == 0)
            .then(|| (joined.member_id().to_owned(), joined.generation_id())))
    })?;
    let sync = SyncGroupRequest::new()
        .with_group_id(group)
        .with_member_id(&id)
        .with_generation_id(generation);
    ensure!(
        socket.call::<_, SyncGroupResponse<'_>>(&sync, 3)?.error_code() == 0,
        "the sync failed"
    );

    let partitions = (0..PARTITIONS).map(|index| {
        OffsetCommitRequestPartition::new()
            .with_partition_index(index)
            .with_committed_offset(1_000_000)
    });
    let topics = [OffsetCommitRequestTopic::new()
        .with_name(TOPIC)
        .with_partitions(List::from_iterator(&partitions))];
    let commit = OffsetCommitRequest::new().with_group_id(group).with_member_id(&id);
    let commit =
        commit.with_generation_id_or_member_epoch(generation).with_topics(List::of(&topics));
    let beat = HeartbeatRequest::new()
        .with_group_id(group)
        .with_member_id(&id)
        .with_generation_id(generation);
    Ok((socket, if commits { frame(&commit, 8)? } else { frame(&beat, 4)? }))
}

fn exchange(members: &mut [(Socket, Vec<u8>)], commits: bool) -> Result<()> {
    members.iter_mut().try_for_each(|(socket, request)| socket.send(request))?;
    members.iter_mut().try_for_each(|(socket, _)| {
        let succeeded = if commits {
            let reply: OffsetCommitResponse<'_> = socket.receive(ApiKey::OFFSET_COMMIT, 8)?;
            let results = reply.topics().into_iter().flat_map(|topic| topic.partitions());
            results.filter(|it| it.error_code() == 0).count() == PARTITIONS as usize
        } else {
            socket.receive::<HeartbeatResponse<'_>>(ApiKey::HEARTBEAT, 4)?.error_code() == 0
        };
        ensure!(succeeded, "a request was refused");
        Ok(())
    })
}
