//! The main job from end to end: our consumer beside Java's, on three brokers.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use interop::{Client, Compression, Context, Scenario, checks};
use xtask::kafka::Spec;
use xtask::process::Signal;

pub fn scenarios() -> Vec<Scenario> {
    vec![
        Scenario::new("slice/ours-leads", |cx| leader_leaves(cx, Client::Ours, Client::Java)),
        Scenario::new("slice/java-leads", |cx| leader_leaves(cx, Client::Java, Client::Ours)),
    ]
}

/// Halfway through the records, and with more arriving, the leader closes.
fn leader_leaves(cx: &Context<'_>, leader: Client, follower: Client) -> Result<()> {
    const BURSTS: usize = 100;
    let records = cx.pick(10_000, 100_000);
    let kafka = cx.cluster(Spec::default().with_brokers(3))?;
    let (topic, group) = (cx.topic(&kafka, 6)?, cx.unique_name());

    let leader = cx.consumer(leader, &topic, &group).start()?;
    checks::settled([&leader], &topic)?;
    let follower = cx.consumer(follower, &topic, &group).start()?;
    let shares = checks::settled([&leader, &follower], &topic)?;
    ensure!(shares.iter().all(|share| share.len() == 3), "uneven shares: {shares:?}");
    checks::led_by(&kafka, &group, &leader)?;

    let mut producer = cx.producer(Client::Java, &topic, Compression::None)?;
    for burst in 0..BURSTS {
        producer.send_numbered(records / BURSTS)?;
        if burst == BURSTS / 2 {
            leader.wait_until("its share", |history| history.records.len() >= records / 5)?;
            leader.signal(Signal::Terminate)?;
        }
        thread::sleep(Duration::from_millis(50));
    }
    let produced = producer.finish()?;
    leader.wait_closed()?;

    checks::nothing_lost([&leader, &follower], &produced)?;
    follower.stop()?;
    let read = [&leader, &follower].map(|consumer| consumer.history().records.len());
    ensure!(read[0] + read[1] == records, "of {records} records, they handled {read:?}");
    checks::exclusive_ownership([&leader, &follower])?;
    checks::no_lag(&topic, &group)?;
    println!(
        "{records} records, each once: {} by the leader, {} by the other; lag 0",
        read[0], read[1]
    );
    Ok(())
}
