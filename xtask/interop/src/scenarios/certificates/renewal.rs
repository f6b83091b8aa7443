//! A key store that is replaced under a running consumer.

use std::fs;

use anyhow::{Result, ensure};
use interop::{Client, Context};

use super::setup::{MUTUAL, Setup, wait_for_line};

const KEPT: &str = "the last good ones stay";

pub fn run(cx: &Context<'_>) -> Result<()> {
    let mut setup = Setup::new(cx)?;
    let (store, read) = (cx.dir().join("store"), |name| fs::read(setup.file(name)));
    let (stranger, renewed) =
        ([read("stranger.key")?, read("stranger.crt")?], read("keytool.p12")?);
    fs::write(&store, stranger.concat())?;
    let lines = format!(
        "ssl.ca.location=ca.crt ssl.keystore.location={} ssl.keystore.password=store-secret",
        store.display()
    );
    let consumer = setup.consumer(Client::Ours, MUTUAL, &lines)?.start()?;
    wait_for_line(&consumer, "a client certificate that it trusts")?;

    // Each is put in place whole, so that the reports can be counted.
    let replace = |bytes: &[u8]| {
        fs::write(store.with_extension("new"), bytes)?;
        fs::rename(store.with_extension("new"), &store)
    };
    replace(&renewed)?;
    consumer.wait_until("the first records", |it| it.records.len() >= setup.produced.len())?;

    replace(&renewed[..renewed.len() / 2])?;
    setup.kafka.restart_broker(0)?;
    setup.produced.extend(cx.fill(&setup.topic, 10)?);
    consumer.wait_until("the later records", |it| it.records.iter().any(|it| it.offset == 19))?;
    interop::checks::nothing_lost([&consumer], &setup.produced)?;
    consumer.stop()?;
    println!("  it said: {}", wait_for_line(&consumer, KEPT)?);
    let reports = consumer.log().matches(KEPT).count();
    ensure!(reports == 1, "it reported the broken store {reports} times");
    Ok(())
}
