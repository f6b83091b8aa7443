//! Static membership (KIP-345).

use anyhow::{Context as _, Result, ensure};
use interop::{Client, Consumer, Context, Protocol, Scenario, checks};

pub fn scenarios() -> Vec<Scenario> {
    let mut all = Vec::new();
    for protocol in Protocol::KINDS {
        let name = |case| format!("member/static/{protocol}/{case}");
        let restart = |with_ids| move |cx: &Context<'_>| rolling_restart(cx, protocol, with_ids);
        all.extend([
            Scenario::new(name("rolling-restart"), restart(true)),
            Scenario::new(name("rolling-restart-without-ids"), restart(false)).long_only(),
            Scenario::new(name("duplicate-id"), move |cx| duplicate_id(cx, protocol))
                .short_if(protocol == Protocol::Range),
        ]);
    }
    all
}

/// Each of three members, the leader among them, is stopped and started again under load.
fn rolling_restart(cx: &Context<'_>, protocol: Protocol, with_ids: bool) -> Result<()> {
    let kafka = cx.kafka()?;
    let (topic, group) = (cx.topic(&kafka, 6)?, cx.unique_name());
    let start = |index: usize| {
        let spec = cx.consumer(Client::Ours, &topic, &group).protocol(protocol);
        if with_ids { spec.instance_id(&format!("instance-{index}")) } else { spec }.start()
    };
    let generation = || checks::generation(&kafka, &topic, &group, protocol);
    let revocations = |member: &Consumer| member.history().named("partitions_revoked").count();

    let load = cx.load(&topic, 300)?;
    let mut members = (0..3).map(start).collect::<Result<Vec<_>>>()?;
    let shares = checks::settled(&members, &topic)?;
    let before = generation()?;
    let mut gone = Vec::new();
    for index in 0..3 {
        let others = [(index + 1) % 3, (index + 2) % 3];
        let earlier = others.map(|other| revocations(&members[other]));
        members[index].stop()?;
        gone.push(std::mem::replace(&mut members[index], start(index)?));
        let now = checks::settled(&members, &topic)?;
        members[index].wait_until("a record", |history| !history.records.is_empty())?;
        if with_ids {
            ensure!(now == shares, "partitions moved from {shares:?} to {now:?}");
            let later = others.map(|other| revocations(&members[other]));
            ensure!(later == earlier, "restarting member {index} took partitions from the others");
        }
    }
    let after = generation()?;
    let repeats = checks::nothing_lost(members.iter().chain(&gone), &load.finish()?)?;
    println!("generation or group epoch {before}, then {after}; none lost, {repeats} repeated");
    if with_ids {
        ensure!(after == before, "the restarts rebalanced the group");
        ensure!(repeats == 0, "the restarts repeated records");
    } else {
        ensure!(after >= before + 3, "each restart should have rebalanced the group");
    }
    checks::exclusive_ownership(members.iter().chain(&gone))?;
    members.iter().try_for_each(Consumer::stop)
}

/// A classic coordinator fences the old process, and a KIP-848 one refuses the new, which gives up
/// after a session.
fn duplicate_id(cx: &Context<'_>, protocol: Protocol) -> Result<()> {
    const ID: &str = "worker-seven";
    let topic = cx.topic(&*cx.kafka()?, 2)?;
    let spec =
        cx.consumer(Client::Ours, &topic, &cx.unique_name()).protocol(protocol).instance_id(ID);
    // The protocol does not tell a member the broker's session timeout.
    let spec = match protocol {
        Protocol::Consumer => spec.property("group.consumer.session.timeout.ms", 15_000),
        _ => spec,
    };
    let old = spec.start()?;
    checks::settled([&old], &topic)?;
    let new = spec.start()?;
    let (loser, winner, which) =
        if protocol == Protocol::Consumer { (&new, &old, "new") } else { (&old, &new, "old") };

    let status = loser.wait()?;
    ensure!(status.code() == Some(1), "the {which} process ended with {status}");
    let fatal = loser.history().named("fatal_error").next().context("no fatal error")?.clone();
    let error = &fatal.json["error"];
    ensure!(error.as_str().is_some_and(|text| text.contains(ID)), "{error} does not name {ID}");
    let has_waited = loser.log().contains("waiting for group.instance.id");
    ensure!(has_waited == (protocol == Protocol::Consumer), "it said: {}", loser.log());
    println!("the {which} process stopped with {error}");

    checks::settled([winner], &topic)?;
    checks::nothing_lost([winner], &cx.fill(&topic, 100)?)?;
    winner.stop()
}
