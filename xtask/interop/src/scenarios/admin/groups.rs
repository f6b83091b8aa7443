//! Groups of both protocols, beside `kafka-consumer-groups`.

use anyhow::{Result, ensure};
use interop::{Client, Context, Protocol, Topic, admin::append, checks};
use kafka_consumer::kafka_cluster::admin::{GroupProtocol, NewTopic, Reset};
use kafka_wire::ErrorCode;
use xtask::kafka::Tool;

use super::{Stage, agree, call};

pub fn run(cx: &Context<'_>, stage: &Stage) -> Result<()> {
    let topic = Topic { bootstrap: stage.kafka.bootstrap(), name: cx.unique_name(), partitions: 3 };
    let name = topic.name.as_str();
    call!(
        stage.create_topics([NewTopic::new(name).with_partitions(3).with_replication_factor(3)])
    )?;
    let fill = || (0..3).try_for_each(|partition| append(&topic, partition, &["a", "b"]).map(drop));
    fill()?;

    let protocols =
        [(Protocol::Range, GroupProtocol::Classic), (Protocol::Consumer, GroupProtocol::Consumer)];
    let protocols = &protocols[..if stage.is_on_zookeeper() { 1 } else { 2 }];
    let (mut groups, mut members) = (Vec::new(), Vec::new());
    for &(protocol, _) in protocols {
        let group = cx.unique_name();
        members.push(cx.consumer(Client::Ours, &topic, &group).protocol(protocol).start()?);
        groups.push(group);
    }
    for ((group, member), &(_, protocol)) in groups.iter().zip(&members).zip(protocols) {
        checks::settled([member], &topic)?;
        member.wait_until("the commits", |it| it.committed.values().sum::<i64>() == 6)?;
        let found = call!(stage.describe_group(group))?;
        ensure!(
            (found.protocol, &*found.state, found.members.len()) == (protocol, "Stable", 1),
            "{found:?}"
        );
        let refusal =
            call!(stage.reset_offsets(group, [name], Reset::First)).err().and_then(|it| it.code());
        ensure!(
            refusal == Some(ErrorCode::UNKNOWN_MEMBER_ID),
            "a reset under a member gave {refusal:?}"
        );
    }
    compare_lag(stage, &groups)?;

    members.into_iter().try_for_each(|member| member.stop().map(drop))?;
    fill()?;
    for group in &groups {
        call!(stage.reset_offsets(group, [(name, 0)], Reset::First))?;
        call!(stage.reset_offsets(group, [(name, 1)], Reset::Time(i64::MAX)))?;
        call!(stage.delete_offsets(group, [(name, 2)]))?;
        let commits = call!(stage.committed_offsets(group))?;
        ensure!(commits.values().map(|it| it.offset).eq([0, 4]), "the commits are {commits:?}");
    }
    compare_lag(stage, &groups)?;

    let kept = cx.unique_name();
    call!(stage.set_offsets(&kept, [((name, 0), 1)]))?;
    call!(stage.delete_groups(&groups))?;
    let gone = call!(stage.describe_group(&groups[0])).err().and_then(|it| it.code());
    ensure!(gone == Some(ErrorCode::GROUP_ID_NOT_FOUND), "a deleted group gave {gone:?}");
    let ours = Vec::from_iter(call!(stage.list_groups())?.into_iter().map(|group| group.id));
    ensure!(
        ours.contains(&kept) && !groups.iter().any(|it| ours.contains(it)),
        "the groups are {ours:?}"
    );
    agree("groups", ours, stage.tool(Tool::CONSUMER_GROUPS, &["--list"])?.concat())
}

fn compare_lag(stage: &Stage, groups: &[String]) -> Result<()> {
    let (mut ours, mut args) = (Vec::new(), vec!["--describe"]);
    for group in groups {
        let members = call!(stage.describe_group(group))?.members;
        for ((topic, partition), lag) in call!(stage.lag(group))? {
            let owner = members.iter().find(|member| Some(&member.id) == lag.owner.as_ref());
            let owner = owner
                .map_or("- - -".into(), |it| format!("{} {} {}", it.id, it.host, it.client_id));
            let [committed, behind] = [lag.committed, lag.offsets()].map(|it| it.unwrap_or(-1));
            ours.push(format!(
                "{group} {topic} {partition} {committed} {} {behind} {owner}",
                lag.end?
            ));
        }
        args.extend(["--group", group]);
    }
    let lines = stage.tool(Tool::CONSUMER_GROUPS, &args)?;
    let theirs = lines.iter().filter(|line| line.first().is_some_and(|it| groups.contains(it)));
    agree("commits, lag and owners", ours, theirs.map(|line| line.join(" ")))
}
