//! One group of every client that has the protocol.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, ensure};
use interop::{Client, Consumer, Context, Protocol, Scenario, checks};

pub fn scenarios() -> Vec<Scenario> {
    let mut all = Vec::new();
    for protocol in Protocol::ALL.into_iter().filter(|&each| each != Protocol::Consumer) {
        for first in clients(protocol) {
            let name = format!("member/mixed/{protocol}/{first}-leads");
            let short = matches!(
                (protocol, first),
                (Protocol::CooperativeSticky, Client::Ours) | (Protocol::Sticky, Client::Java)
            );
            all.push(
                Scenario::new(name, move |cx| share(cx, protocol, first, None)).short_if(short),
            );
        }
    }
    for assignor in ["uniform", "range"] {
        let body =
            move |cx: &Context<'_>| share(cx, Protocol::Consumer, Client::Ours, Some(assignor));
        let scenario = Scenario::new(format!("member/mixed/kip-848/{assignor}"), body);
        all.push(scenario.short_if(assignor == "uniform"));
    }
    all
}

fn clients(protocol: Protocol) -> impl Iterator<Item = Client> {
    [Client::Ours].into_iter().chain(Client::PEERS).filter(move |client| client.supports(protocol))
}

/// `first` joins, and so leads a classic group. The others join it under load, and two leave.
fn share(cx: &Context<'_>, protocol: Protocol, first: Client, remote: Option<&str>) -> Result<()> {
    let kafka = cx.kafka()?;
    let (topic, group) = (cx.topic(&kafka, 13)?, cx.unique_name());
    let start = |client| {
        let spec = cx.consumer(client, &topic, &group).protocol(protocol);
        match remote {
            Some(assignor) => spec.flag("--group-remote-assignor", assignor).start(),
            None => spec.start(),
        }
    };
    let settle = |members: &[Consumer]| {
        let shares = checks::settled(members, &topic)?;
        let sizes: BTreeSet<_> = shares.iter().map(BTreeSet::len).collect();
        let fair = topic.partitions as usize / members.len();
        ensure!(sizes.is_subset(&[fair, fair + 1].into()), "uneven shares: {shares:?}");
        if protocol != Protocol::Consumer {
            checks::led_by(&kafka, &group, &members[0])?;
        }
        Ok(shares)
    };

    let load = cx.load(&topic, 260)?;
    let mut members = vec![start(first)?];
    settle(&members)?;
    for client in clients(protocol).filter(|&client| client != first) {
        members.push(start(client)?);
    }
    let mut shares = settle(&members)?;
    let everyone = members.len();

    // A peer goes first, so that our member is there to keep its share and to gain. Ours, unless
    // it leads, goes second.
    let mut gone = Vec::new();
    for leaver in [members.len() - 1, 1] {
        let before = members[leaver].history().records.len();
        members[leaver].wait_until("a record", |history| history.records.len() > before)?;
        members[leaver].stop()?;
        gone.push(members.remove(leaver));
        shares.remove(leaver);
        let after = settle(&members)?;
        if matches!(protocol, Protocol::Sticky | Protocol::CooperativeSticky) {
            // After an eager revocation franz-go claims nothing, so nothing can stick to it.
            let claims =
                |it: &Consumer| (protocol, it.client()) != (Protocol::Sticky, Client::FranzGo);
            let mut changes = members.iter().zip(shares.iter().zip(&after));
            let kept = changes.all(|(it, (before, after))| !claims(it) || before.is_subset(after));
            ensure!(kept, "a member's leaving moved others' partitions: {shares:?} to {after:?}");
        }
        shares = after;
    }

    let produced = load.finish()?;
    let all = || members.iter().chain(&gone);
    let repeats = checks::nothing_lost(all(), &produced)?;
    checks::exclusive_ownership(all())?;
    let ours = all().find(|member| member.client() == Client::Ours).context("ours is a member")?;
    let share = ours.history().records.len();
    ensure!(share > 0, "ours read nothing");
    let count = produced.len();
    println!("{everyone} clients, {count} records, {share} by ours, none lost, {repeats} repeated");
    members.iter().try_for_each(Consumer::stop)
}
