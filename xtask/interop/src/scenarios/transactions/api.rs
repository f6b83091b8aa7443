//! The producer's own calls for transactions, on real Kafka with default settings.
//!
//! The stories of a run share a topic. Only values that start with `yes` may be seen there in the end.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use interop::{Connection, Context, Topic, WAIT_LIMIT, admin};
use kafka_producer::Config;
use kafka_producer::transaction::{Reason, Remedy, TransactionError};
use kafka_wire::messages::AnyRequest;
use kafka_wire::{ApiKey, ErrorCode};
use xtask::kafka::Version;
use xtask::process::wait_for;

use super::producer::Call::{Abort, Begin, Commit, Flush, Send, SendOffset};
use super::producer::{Call, Driver, Producer};
use super::site::quick_to_abort;
use super::{committed_values, new_topic};
use crate::scenarios::faults::proxy::{Proxy, Reply};
use crate::scenarios::stage::brokers::{Brokers, Resource};

const DRIVERS: [Driver; 3] = [Driver::Blocking, Driver::Tokio, Driver::Fixed];

/// It gives the values that it has committed.
type Story = fn(&Stage) -> Result<&'static [&'static str]>;

/// The topic's name is also the group's, and the transactional id.
struct Stage {
    driver: Driver,
    version: Version,
    topic: Topic,
}

impl Stage {
    fn config<'a>(&'a self, bootstrap: &'a str) -> Config<'a> {
        Config::new(bootstrap).with_transactional_id(&self.topic.name)
    }

    fn start(&self, config: &Config<'_>) -> Result<Producer> {
        Producer::start(self.driver, config, &self.topic.name)
    }

    fn producer(&self) -> Result<Producer> {
        self.start(&self.config(&self.topic.bootstrap))
    }

    fn has_open_transaction(&self) -> Result<bool> {
        Ok(admin::stable_end(&self.topic, 0)? < admin::log_end(&self.topic, 0)?)
    }

    fn await_markers(&self, limit: Duration) -> Result<()> {
        wait_for("the markers", limit, || Ok((!self.has_open_transaction()?).then_some(())))
    }

    /// An offset shows once its marker is written, which is after the commit has returned.
    fn await_offset(&self, expected: i64) -> Result<()> {
        wait_for(&format!("offset {expected}"), WAIT_LIMIT, || {
            Ok((self.offset()? == Some(expected)).then_some(()))
        })
    }

    fn offset(&self) -> Result<Option<i64>> {
        Ok(admin::committed(&self.topic, &self.topic.name)?.remove(&0))
    }
}

pub fn run(cx: &Context<'_>, version: Version, driver: Driver) -> Result<()> {
    let kafka = cx.cluster(quick_to_abort(version))?;
    let stage = Stage { driver, version, topic: new_topic(cx, &kafka.bootstrap(), 1)? };
    let stories: [(&str, Story); 5] = [
        ("commits and aborts", commits_and_aborts),
        ("a takeover", takeover),
        ("a timeout", timeout),
        ("a drop", dropped),
        ("a lost reply and a late request", lost_and_late_end),
    ];
    let mut expected = Vec::<&str>::new();
    for (name, story) in stories {
        expected.extend(story(&stage).context(name)?);
    }
    let read = committed_values(cx, &stage.topic)?;
    ensure!(read == expected, "Java read {read:?}, and not {expected:?}");
    Ok(())
}

fn commits_and_aborts(stage: &Stage) -> Result<&'static [&'static str]> {
    let producer = stage.producer()?;
    producer.call(&[Begin, Send("yes 1"), Send("yes 2"), SendOffset(1), Commit])?;
    stage.await_offset(1)?;
    producer.call(&[Begin, SendOffset(2), Send("aborted"), Flush, Abort])?;
    producer.call(&[Begin, Send("aborted before a flush"), Abort, Begin, Commit, Begin, Abort])?;
    producer.call(&[Begin, Send("yes 3"), Commit])?;
    ensure!(stage.offset()? == Some(1), "an aborted offset counts");
    producer.call(&[Begin, SendOffset(3), Commit])?;
    stage.await_offset(3)?;
    Ok(&["yes 1", "yes 2", "yes 3"])
}

fn takeover(stage: &Stage) -> Result<&'static [&'static str]> {
    // The first learns of its successor from the coordinator, and the second from a partition.
    for last_calls in [&[Commit][..], &[Send("too late"), Commit]] {
        let (old, successor) = (stage.producer()?, stage.producer()?);
        old.call(&[Begin, Send("taken over"), Flush])?;
        successor.call(&[Begin, Send("yes before"), Flush])?;
        let mut error = old.fail(last_calls)?;
        if error.remedy == Remedy::Abort {
            error = old.fail(&[Abort])?;
        }
        expect(error, Remedy::Stop, Reason::Fenced)?;
        expect(old.fail(&[Begin])?, Remedy::Stop, Reason::Fenced)?;
        drop(old);
        successor.call(&[Send("yes after"), Commit])?;
    }
    Ok(&["yes before", "yes after", "yes before", "yes after"])
}

fn timeout(stage: &Stage) -> Result<&'static [&'static str]> {
    let config = stage.config(&stage.topic.bootstrap);
    let producer = stage.start(&config.with_transaction_timeout(Duration::from_secs(4)))?;
    producer.call(&[Begin, Send("timed out"), Flush])?;
    stage.await_markers(WAIT_LIMIT)?;
    expect(producer.fail(&[Send("too late"), Commit])?, Remedy::Abort, Reason::TimedOut)?;
    let next = [Begin, Send("yes again"), Commit];
    if stage.version == Version::V4_4 {
        producer.call(&[Abort])?;
        producer.call(&next)?;
    } else {
        // Before KIP-890 the coordinator answers as it does when there is a successor.
        expect(producer.fail(&[Abort])?, Remedy::StartAfresh, Reason::TimedOut)?;
        stage.producer()?.call(&next)?;
    }
    Ok(&["yes again"])
}

fn dropped(stage: &Stage) -> Result<&'static [&'static str]> {
    let producer = stage.producer()?;
    producer.call(&[Begin, Send("dropped"), Flush])?;
    ensure!(stage.has_open_transaction()?, "no transaction is open");
    producer.abandon()?;
    // Its timeout is a minute.
    stage.await_markers(Duration::from_secs(20)).map(|()| &[][..])
}

/// A commit takes effect, but its reply is lost. Then a copy of its request reaches the coordinator
/// during the next transaction, which is to be aborted.
fn lost_and_late_end(stage: &Stage) -> Result<&'static [&'static str]> {
    let (proxy, is_first) = (Proxy::start(&stage.topic.bootstrap)?, AtomicBool::new(true));
    proxy.intercept(move |call| {
        let reply = call.forward()?;
        let is_lost =
            call.request.api == ApiKey::END_TXN && is_first.swap(false, Ordering::Relaxed);
        Ok(if is_lost { Reply::Reset } else { reply })
    });
    let producer = stage.start(&stage.config(&proxy.address()))?;
    producer.call(&[Begin, Send("yes once"), Commit])?;
    let ends: Vec<_> =
        proxy.requests().into_iter().filter(|it| it.api == ApiKey::END_TXN).collect();
    ensure!(ends.len() > 1, "EndTxn was not sent again");
    let is_new = ends[0].version >= 5 && proxy.count(ApiKey::ADD_PARTITIONS_TO_TXN) == 0;
    ensure!(is_new == (stage.version == Version::V4_4), "it has used the other protocol");

    producer.call(&[Begin, Send("ended by a late request"), Flush])?;
    let AnyRequest::EndTxn(late) = ends[0].decode()? else { bail!("it is no EndTxn") };
    let code = Connection::open(&stage.topic.bootstrap)?.call(&late, ends[0].version)?.error_code();
    ensure!(code != 0 && stage.has_open_transaction()?, "the late EndTxn was answered with {code}");
    producer.call(&[Abort, Begin, Send("yes next"), Commit])?;
    Ok(&["yes once", "yes next"])
}

/// A refusal names the permission that is missing.
pub fn acls(cx: &Context<'_>) -> Result<()> {
    let brokers = Brokers::get(cx, Version::V4_4)?;
    for driver in DRIVERS {
        let stage = Stage { driver, version: Version::V4_4, topic: brokers.topic_with(1)? };
        brokers.forbid_reading(Resource::Group, &stage.topic.name)?;
        let error = once_in_force(&stage, &[Begin, SendOffset(1), Commit])?;
        refused(error, Remedy::Abort, ErrorCode::GROUP_AUTHORIZATION_FAILED, "Read on the group")?;

        brokers.forbid_reading(Resource::TransactionalId, &stage.topic.name)?;
        let (error, code) =
            (once_in_force(&stage, &[Begin])?, ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED);
        refused(error, Remedy::Stop, code, "Write on the transactional id")?;
    }
    Ok(())
}

/// The controller accepts an ACL a moment before the broker applies it.
fn once_in_force(stage: &Stage, calls: &[Call]) -> Result<TransactionError> {
    wait_for("a refusal", WAIT_LIMIT, || Ok(stage.producer()?.fail(calls).ok()))
}

pub fn old_broker(cx: &Context<'_>) -> Result<()> {
    let topic = Brokers::get(cx, Version::V0_10)?.name_topic();
    DRIVERS.into_iter().try_for_each(|driver| {
        let stage = Stage { driver, version: Version::V0_10, topic: topic.clone() };
        expect(stage.producer()?.fail(&[Begin])?, Remedy::Stop, Reason::OldBroker)
    })
}

fn expect(error: TransactionError, remedy: Remedy, reason: Reason) -> Result<()> {
    let is_right = error.remedy == remedy && error.reason == reason && !error.may_be_committed;
    ensure!(is_right, "it failed with {error:?}, and not {remedy:?} for {reason:?}");
    Ok(())
}

fn refused(error: TransactionError, remedy: Remedy, expected: ErrorCode, text: &str) -> Result<()> {
    let has_code = matches!(error.reason, Reason::Refused { code, .. } if code == expected);
    let is_right = has_code && error.remedy == remedy && error.to_string().contains(text);
    ensure!(is_right, "it failed with {error:?}, and not {remedy:?} for {expected}");
    Ok(())
}
