//! Other people's clients and Kafka's own tools, unmodified, on the embedded broker.

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use interop::{
    Client, Compression, Consumer, ConsumerSpec, Context, Produced, Protocol, Scenario, Topic,
    WAIT_LIMIT, checks,
};
use kafka_group::coordinator::{self, GroupState};
use kafka_sim::{Broker, Config, Log};
use xtask::kafka::{Jvm, Tool, Version};
use xtask::process;

pub const NODES: u16 = 3;
pub const GROUP: &str = "readers";

pub fn scenarios() -> Vec<Scenario> {
    let mut all = Vec::new();
    for protocol in Protocol::KINDS {
        let able: Vec<_> = Client::PEERS.into_iter().filter(|c| c.supports(protocol)).collect();
        let alone = able.iter().map(|&client| (client.to_string(), vec![client; 2]));
        for (label, clients) in alone.chain([("mixed".into(), able.clone())]) {
            for (kind, is_static) in [("dynamic", false), ("static", true)] {
                let name = format!("coordinator/clients/{label}/{protocol}/{kind}");
                let is_short = label == "mixed" && is_static && protocol != Protocol::Range;
                let clients = clients.clone();
                let story = move |cx: &Context<'_>| share(cx, &clients, protocol, is_static);
                all.push(Scenario::new(name, story).short_if(is_short));
            }
        }
    }
    for protocol in [Protocol::Range, Protocol::Consumer] {
        let name = format!("coordinator/clients/groups-tool/{protocol}");
        all.push(Scenario::new(name, move |cx| administer(cx, protocol)).long_only());
    }
    all.push(Scenario::new("coordinator/clients/topics-tool", |_| manage_topics()).long_only());
    all.push(Scenario::new("coordinator/clients/producers", produce).long_only());
    all
}

fn start_broker(partitions: u32) -> Result<(Broker, Topic)> {
    let brisk = coordinator::Config::new()
        .with_initial_rebalance_delay(Duration::from_millis(500))
        .with_heartbeat_interval(Duration::from_millis(500));
    let config = Config::new().with_nodes(NODES).with_coordinator(brisk);
    let config = config.with_load_delay(Duration::from_millis(200));
    let broker = Broker::serve(config.with_topics(&[("orders", partitions as i32)]), 0)?;
    let topic = Topic { bootstrap: broker.bootstrap(), name: "orders".into(), partitions };
    Ok((broker, topic))
}

/// Under load, the members restart one by one and the coordinator and all leaders move. Then they
/// all stop, and new ones must go on from exactly where those left off.
fn share(cx: &Context<'_>, clients: &[Client], protocol: Protocol, is_static: bool) -> Result<()> {
    let (broker, topic) = start_broker(8)?;
    let spec = |(index, &client): (usize, &Client)| {
        let spec = cx.consumer(client, &topic, GROUP).protocol(protocol);
        if is_static { spec.instance_id(&format!("instance-{index}")) } else { spec }
    };
    let specs: Vec<_> = clients.iter().enumerate().map(spec).collect();
    let start_all = || specs.iter().map(ConsumerSpec::start).collect::<Result<Vec<_>>>();

    let load = cx.load(&topic, 100)?;
    let (mut members, mut stopped) = (start_all()?, Vec::new());
    let mut generation = working(&broker, &members, &topic)?;
    for (index, spec) in specs.iter().enumerate() {
        members[index].stop()?;
        stopped.push(std::mem::replace(&mut members[index], spec.start()?));
        let before = std::mem::replace(&mut generation, working(&broker, &members, &topic)?);
        let name = members[index].name();
        // franz-go, back as leader, starts a rebalance if it would not have made the assignment.
        let is_mixed = clients.iter().any(|&client| client != Client::FranzGo);
        let may_choose = is_static && is_mixed && clients[index] == Client::FranzGo;
        let is_right = (generation == before) == is_static || may_choose;
        ensure!(is_right, "{name} took {before} to {generation}");
    }
    move_everything(&broker, &topic)?;
    working(&broker, &members, &topic)?;
    // sarama does not retry a commit that met the old coordinator: only the next record makes good.
    commits_flow(&broker, &topic)?;

    let produced = load.finish()?;
    let repeats = checks::nothing_lost(stopped.iter().chain(&members), &produced)?;
    all_committed(&broker, &topic)?;
    members.iter().try_for_each(Consumer::stop)?;

    let later = cx.fill(&topic, 80)?;
    let successors = start_all()?;
    checks::nothing_lost(&successors, &later).context("after the whole group restarted")?;
    all_committed(&broker, &topic)?;
    println!("  {} records, none lost, {repeats} repeated", produced.len() + later.len());
    Ok(())
}

/// Waits until the group is stable and every member gets new records. Returns its generation.
fn working(broker: &Broker, members: &[Consumer], topic: &Topic) -> Result<i32> {
    checks::settled(members, topic)?;
    for member in members {
        let seen = member.history().records.len();
        member.wait_until("more records", |history| history.records.len() > seen)?;
    }
    process::wait_for("a stable group", WAIT_LIMIT, || {
        let group = broker.with(|cluster, _| cluster.group(GROUP));
        let stable = group.filter(|g| g.state == GroupState::Stable && g.members == members.len());
        Ok(stable.map(|group| group.generation))
    })
}

/// Waits until each partition has a commit of records that are yet to be produced.
fn commits_flow(broker: &Broker, topic: &Topic) -> Result<()> {
    (0..topic.partitions as i32).try_for_each(|partition| {
        let end = broker.with(|cluster, _| cluster.log(&topic.name, partition).map(Log::end))?;
        process::wait_for("a new commit", WAIT_LIMIT, || {
            let committed = broker.with(|it, _| it.committed(GROUP, &topic.name, partition));
            Ok(committed.filter(|&offset| offset > end).map(drop))
        })
    })
}

pub fn move_everything(broker: &Broker, topic: &Topic) -> Result<()> {
    let next = |node: Option<i32>| node.map_or(0, |node| (node + 1) % i32::from(NODES));
    broker.with(|cluster, now| {
        for partition in 0..topic.partitions as i32 {
            let leader = cluster.log(&topic.name, partition)?.leader();
            cluster.move_leader(now, &topic.name, partition, next(leader))?;
        }
        Ok(cluster.move_coordinator(now, GROUP, next(cluster.coordinator_node(GROUP)))?)
    })
}

fn committed(broker: &Broker, topic: &Topic) -> Vec<Option<i64>> {
    let partitions = 0..topic.partitions as i32;
    broker.with(|cluster, _| partitions.map(|p| cluster.committed(GROUP, &topic.name, p)).collect())
}

fn all_committed(broker: &Broker, topic: &Topic) -> Result<()> {
    let end = |p| broker.with(|cluster, _| cluster.log(&topic.name, p).ok().map(|log| log.end()));
    let ends: Vec<_> = (0..topic.partitions as i32).map(end).collect();
    let reached = || Ok((committed(broker, topic) == ends).then_some(()));
    process::wait_for("the last commits", WAIT_LIMIT, reached)
        .with_context(|| format!("{:?} committed of {ends:?}", committed(broker, topic)))
}

/// Runs a tool with these space-separated arguments. Returns its output with single spaces.
fn run_tool(broker: &Broker, class: &str, args: &str) -> Result<String> {
    let mut tool = Jvm::new(Version::V4_4)?.command(class)?;
    tool.args(["--bootstrap-server", &broker.bootstrap()]).args(args.split(' '));
    if class != Tool::TOPICS {
        tool.args(["--timeout", "60000"]);
    }
    Ok(process::output(&mut tool)?.split_whitespace().collect::<Vec<_>>().join(" "))
}

pub fn expect_output(broker: &Broker, class: &str, args: &str, expected: &str) -> Result<()> {
    let output = run_tool(broker, class, args)?;
    ensure!(output.contains(expected), "`{args}` printed {output:?}, without {expected:?}");
    Ok(())
}

fn administer(cx: &Context<'_>, protocol: Protocol) -> Result<()> {
    let (broker, topic) = start_broker(2)?;
    let expect = |args: &str, text: &str| expect_output(&broker, Tool::CONSUMER_GROUPS, args, text);
    let (kind, assignor) = match protocol {
        Protocol::Consumer => ("Consumer", "uniform"),
        _ => ("Classic", "range"),
    };
    let spec = cx.consumer(Client::Java, &topic, GROUP).protocol(protocol);
    let produced = cx.fill(&topic, 20)?;
    let member = spec.start()?;
    checks::nothing_lost([&member], &produced)?;
    all_committed(&broker, &topic)?;

    expect("--list --state --type", &format!("readers {kind} Stable"))?;
    expect("--describe --group readers --state", &format!("{assignor} Stable 1"))?;
    expect("--describe --group readers --members", &format!("/127.0.0.1 {} 2", member.name()))?;
    checks::no_lag(&topic, GROUP)?;
    expect("--delete --group readers", "GroupNotEmptyException")?;
    member.stop()?;

    let reset = "--reset-offsets --group readers --topic orders --execute";
    expect(&format!("{reset} --to-datetime 2020-01-01T00:00:00.000"), "readers orders 1 0")?;
    expect(&format!("{reset} --shift-by 7"), "readers orders 1 7")?;
    ensure!(checks::lag(&topic, GROUP)? == [(0, 3), (1, 3)].into(), "the reset was not stored");
    let rest: Produced = produced.into_iter().filter(|&((_, offset), _)| offset >= 7).collect();
    let member = spec.start()?;
    checks::nothing_lost([&member], &rest)?;
    all_committed(&broker, &topic)?;
    member.stop()?;

    expect("--delete-offsets --group readers --topic orders:0", "orders 0 Successful")?;
    ensure!(committed(&broker, &topic) == [None, Some(10)], "one offset should be gone");
    expect("--delete --group readers", "was successful")?;
    ensure!(committed(&broker, &topic) == [None, None], "the offsets outlived their group");
    let listed = run_tool(&broker, Tool::CONSUMER_GROUPS, "--list")?;
    ensure!(listed.is_empty(), "the deleted group is still listed: {listed:?}");
    Ok(())
}

fn manage_topics() -> Result<()> {
    let (broker, _) = start_broker(1)?;
    let expect = |args: &str, text: &str| expect_output(&broker, Tool::TOPICS, args, text);
    expect("--create --topic fresh --partitions 2", "Created topic fresh")?;
    run_tool(&broker, Tool::TOPICS, "--alter --topic fresh --partitions 5")?;
    expect("--describe --topic fresh", "PartitionCount: 5 ReplicationFactor: 3")?;
    run_tool(&broker, Tool::TOPICS, "--delete --topic fresh")?;
    expect("--list", "__consumer_offsets orders")
}

/// Each client produces with its own codec while the leaders move, and another reads it all.
fn produce(cx: &Context<'_>) -> Result<()> {
    for (client, &codec) in Client::PEERS.into_iter().zip(&Compression::ALL[1..]) {
        let (broker, topic) = start_broker(4)?;
        let mut producer = cx.producer(client, &topic, codec)?;
        producer.send_numbered(1000)?;
        // A leader that knows nothing of a producer takes any sequence number, as Kafka's do. If it
        // moves before then, Java's second batch can overtake its first, which then never lands.
        for partition in 0..topic.partitions as i32 {
            process::wait_for("the first records", WAIT_LIMIT, || {
                let end = broker.with(|it, _| it.log(&topic.name, partition).map(Log::end))?;
                Ok((end > 0).then_some(()))
            })?;
        }
        move_everything(&broker, &topic)?;
        producer.send_numbered(1000)?;
        let produced = producer.finish()?;
        let reader = cx.consumer(Client::FranzGo, &topic, GROUP).start()?;
        checks::nothing_lost([&reader], &produced).with_context(|| format!("from {client}"))?;
    }
    Ok(())
}
