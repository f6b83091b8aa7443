//! `close` returns once there is nothing more that it can do, and within the caller's limit.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use interop::{Consumer, Scenario, Topic, WAIT_LIMIT};
use kafka_wire::ErrorCode;
use kafka_wire::messages::{AnyRequest, FetchRequest};
use xtask::process::wait_for;

use super::application::expect;
use super::proxy::{Proxy, Reply};
use super::{CLASSIC, KIP_848, PROTOCOLS, each};
use crate::scenarios::stage::{Driver, Stage};

/// A third of the default limit, and ample for a few round trips on a busy machine.
const PROMPTLY: Duration = Duration::from_secs(10);

pub fn scenarios() -> Vec<Scenario> {
    let all = [
        each("close/broker-up", PROTOCOLS, &[CLASSIC, KIP_848], broker_up),
        each("close/broker-down", PROTOCOLS, &[CLASSIC, KIP_848], broker_down),
        each("close/limit", PROTOCOLS, &[KIP_848], limit),
    ];
    all.into_iter().flatten().collect()
}

fn broker_up(stage: &Stage<'_>, driver: Driver) -> Result<()> {
    let (topic, proxy, child) = read_100(stage, driver)?;
    let session = wait_for("a fetch session", WAIT_LIMIT, || Ok(sessions(&proxy)?.pop_last()))?;
    ensure!(has_session(stage, session)?, "the broker does not know the session {session}");

    let error = close(&child, "close")?;
    ensure!(error.is_none(), "it failed with {error:?}");
    // The last record is still in hand.
    let committed = stage.committed(&topic)?;
    ensure!(committed == Some(99), "{committed:?} is committed");
    for session in sessions(&proxy)? {
        let is_gone = || Ok((!has_session(stage, session)?).then_some(()));
        wait_for("the fetch session to be closed", PROMPTLY, is_gone)?;
    }
    Ok(())
}

/// The last records are still to be committed, and the group to be left.
fn broker_down(stage: &Stage<'_>, driver: Driver) -> Result<()> {
    let (topic, mut proxy, child) = read_100(stage, driver)?;
    // An automatic commit has just been made, so the next is seconds away.
    stage.await_commit(&topic, 99)?;
    stage.brokers.append(&topic, 0, 10)?;
    child.send_line("poll 10")?;
    expect(&child, &topic, 0..110)?;
    proxy.stop();
    close(&child, "close").map(drop)
}

/// The last commit is never answered, and `close` says that it failed.
fn limit(stage: &Stage<'_>, driver: Driver) -> Result<()> {
    let (topic, proxy, child) = read_100(stage, driver)?;
    stage.brokers.append(&topic, 0, 10)?;
    proxy.intercept(|call| match call.request.decode()? {
        AnyRequest::OffsetCommit(_) => Ok(Reply::Nothing),
        _ => call.forward(),
    });
    child.send_line("poll 10")?;
    expect(&child, &topic, 0..110)?;
    ensure!(close(&child, "close 2000")?.is_some(), "it did not say that the commit failed");
    Ok(())
}

fn read_100(stage: &Stage<'_>, driver: Driver) -> Result<(Topic, Proxy, Consumer)> {
    let topic = stage.brokers.topic_with(100)?;
    let proxy = Proxy::start(&topic.bootstrap)?;
    let child = stage.consumer().at(proxy.address()).spawn(driver, &topic, &["poll 100"])?;
    expect(&child, &topic, 0..100)?;
    Ok((topic, proxy, child))
}

/// Gives the program a line that closes it, and returns the error of `close`.
fn close(child: &Consumer, line: &str) -> Result<Option<String>> {
    child.send_line(line)?;
    child.wait()?;
    let history = child.history();
    let closed = &history.named("closed").next().context("it ended without closing")?.json;
    let elapsed = Duration::from_millis(closed["elapsed_ms"].as_u64().context("no time")?);
    ensure!(elapsed < PROMPTLY, "closing took {elapsed:?}");
    Ok(closed["error"].as_str().map(String::from))
}

/// The ids of the fetch sessions that the consumer has used.
fn sessions(proxy: &Proxy) -> Result<BTreeSet<i32>> {
    let mut ids = BTreeSet::new();
    for request in proxy.requests() {
        if let AnyRequest::Fetch(fetch) = request.decode()? {
            ids.insert(fetch.session_id());
        }
    }
    ids.remove(&0);
    Ok(ids)
}

/// A fetch with the wrong epoch changes nothing, and its error tells whether the session exists.
fn has_session(stage: &Stage<'_>, id: i32) -> Result<bool> {
    let request = FetchRequest::new().with_session_id(id).with_session_epoch(i32::MAX);
    let code = ErrorCode::new(stage.brokers.connect()?.call(&request, 13)?.error_code());
    let exists = code == ErrorCode::INVALID_FETCH_SESSION_EPOCH;
    ensure!(exists || code == ErrorCode::FETCH_SESSION_ID_NOT_FOUND, "Fetch gave {code}");
    Ok(exists)
}
