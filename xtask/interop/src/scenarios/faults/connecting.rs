//! The first way to connect fails every time, and another would work.

use std::io;
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use interop::{Consumer, Scenario, Topic};
use kafka_wire::ApiKey;

use super::application::expect;
use super::proxy::{Proxy, Reply, Server};
use super::{CLASSIC, KIP_848, PROTOCOLS, each};
use crate::scenarios::stage::{Driver, Stage};

/// Only the program's own name server knows it.
const HOST: &str = "broker.test";

pub fn scenarios() -> Vec<Scenario> {
    let closes = |stage: &Stage<'_>, driver| second_address(stage, driver, drop);
    let is_silent = |stage: &Stage<'_>, driver| {
        second_address(stage, driver, |mut socket| drop(io::copy(&mut socket, &mut io::sink())))
    };
    let all = [
        each("slow-lookup", PROTOCOLS, &[KIP_848], slow_lookup),
        each("first-address/silent", PROTOCOLS, &[], is_silent),
        each("first-address/closes", PROTOCOLS, &[CLASSIC], closes),
        each("api-versions-reset", PROTOCOLS, &[KIP_848], reset_at_api_versions),
    ];
    all.into_iter().flatten().collect()
}

/// The name's first address accepts a connection, and then does `misbehave`.
fn second_address(stage: &Stage<'_>, driver: Driver, misbehave: fn(TcpStream)) -> Result<()> {
    let topic = stage.brokers.topic_with(100)?;
    let proxy = Proxy::start(&topic.bootstrap)?;
    let was_tried = Arc::new(AtomicBool::new(false));
    let tried = was_tried.clone();
    let _first = Server::start(&format!("127.0.0.2:{}", proxy.port()), move |socket| {
        tried.store(true, Ordering::SeqCst);
        misbehave(socket);
    })?;
    let child = read_by_name(stage, driver, &topic, &proxy, "0 127.0.0.2 127.0.0.1")?;
    expect(&child, &topic, 0..100)?;
    ensure!(was_tried.load(Ordering::SeqCst), "the first address was never tried");
    Ok(())
}

/// A lookup takes a second more than `socket.connection.setup.timeout.ms` allows at first.
fn slow_lookup(stage: &Stage<'_>, driver: Driver) -> Result<()> {
    let topic = stage.brokers.topic_with(100)?;
    let proxy = Proxy::start(&topic.bootstrap)?;
    expect(&read_by_name(stage, driver, &topic, &proxy, "11000 127.0.0.1")?, &topic, 0..100)
}

/// `lookup` is the delay in milliseconds, and the addresses.
fn read_by_name(
    stage: &Stage<'_>,
    driver: Driver,
    topic: &Topic,
    proxy: &Proxy,
    lookup: &str,
) -> Result<Consumer> {
    let child = stage.consumer().at(format!("{HOST}:{}", proxy.port())).spawn_idle(driver)?;
    child.send_line(&format!("host {HOST} {lookup}\nsubscribe {}\npoll", topic.name))?;
    Ok(child)
}

fn reset_at_api_versions(stage: &Stage<'_>, driver: Driver) -> Result<()> {
    let topic = stage.brokers.topic_with(100)?;
    let proxy = Proxy::start(&topic.bootstrap)?;
    proxy.intercept(|call| match (call.request.api, call.request.version) {
        (ApiKey::API_VERSIONS, 4..) => Ok(Reply::Reset),
        _ => call.forward(),
    });
    let child = stage.consumer().at(proxy.address()).spawn(driver, &topic, &["poll"])?;
    expect(&child, &topic, 0..100)?;
    stage.await_commit(&topic, 100)?;
    ensure!(proxy.requests()[0].version > 3, "no connection was reset");
    Ok(())
}
