//! The example on smol, over TLS.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use interop::{Context, Scenario, Topic, WAIT_LIMIT, admin, checks};
use xtask::kafka::{Cluster, Listener, SASL_PASSWORD, SASL_USER};
use xtask::process;

use super::examples::{at_most_lines, build, read_and_committed_by, start};
use super::security::secure_kafka;

pub fn scenarios() -> Vec<Scenario> {
    let mut all = Vec::new();
    for (name, protocol) in [("classic", "classic"), ("kip-848", "consumer")] {
        let named = |story| format!("consumer/examples/smol/{story}/{name}");
        let slow = Scenario::new(named("slow"), move |cx| slow_handler(cx, protocol));
        all.push(Scenario::new(named("reads"), move |cx| reads(cx, protocol)));
        all.push(slow.short_if(protocol == "classic"));
    }
    all
}

/// With a client certificate, and with SCRAM.
fn reads(cx: &Context<'_>, protocol: &str) -> Result<()> {
    at_most_lines("smol/src/glue.rs", 39)?;
    let kafka = secure_kafka(cx)?;
    [Listener::Ssl, Listener::SaslSsl].into_iter().try_for_each(|listener| {
        let (topic, group) = (cx.topic(&kafka, 3)?, cx.unique_name());
        let settings = format!("group.id={group}\ngroup.protocol={protocol}");
        let mut command = example(cx, &kafka, listener, &settings, &topic)?;
        read_and_committed_by(cx, &mut command, &topic, &group)
    })
}

/// Each record takes longer than the session timeout, and the group does not rebalance.
fn slow_handler(cx: &Context<'_>, protocol: &str) -> Result<()> {
    let kafka = secure_kafka(cx)?;
    let (topic, group) = (cx.topic(&kafka, 1)?, cx.unique_name());
    admin::append(&topic, 0, &["first", "second"])?;
    // Under KIP-848 the broker sets the session timeout, to 15 s.
    let (session, handler_ms) = match protocol {
        "classic" => ("session.timeout.ms=6000\nheartbeat.interval.ms=500", "8000"),
        _ => ("", "20000"),
    };
    let settings = format!("group.id={group}\ngroup.protocol={protocol}\n{session}");
    let mut command = example(cx, &kafka, Listener::SaslSsl, &settings, &topic)?;
    let (mut child, log) = start(cx, command.args(["2", handler_ms]))?;

    let generation = || match protocol {
        "classic" => Ok(checks::leaders(&kafka, &group)?.into_keys().max()),
        _ => checks::group_epoch(&topic, &group).map(Some),
    };
    process::wait_for("the commit of its starting position", WAIT_LIMIT, || {
        Ok(admin::committed(&topic, &group)?.get(&0).filter(|&&it| it == 0).map(drop))
    })?;
    let before = generation()?;
    process::wait_for("its first record", WAIT_LIMIT, || {
        Ok((fs::metadata(&log)?.len() > 0).then_some(()))
    })?;
    let after = generation()?;
    ensure!(
        before.is_some() && before == after,
        "the generation went from {before:?} to {after:?}"
    );

    let (status, printed) = (child.wait(WAIT_LIMIT)?, fs::read_to_string(&log)?);
    ensure!(status.success() && printed == "0@0: first\n0@1: second\n", "{status}: {printed:?}");
    checks::no_lag(&topic, &group)
}

fn example(
    cx: &Context<'_>,
    kafka: &Cluster,
    listener: Listener,
    settings: &str,
    topic: &Topic,
) -> Result<Command> {
    let (servers, security) = (kafka.bootstrap_for(listener)?, listener.protocol());
    let [authority, identity] = ["ca.crt", "client.pem"].map(|name| kafka.dir().join(name));
    let login = match listener {
        Listener::Ssl => format!("ssl.keystore.location={}", identity.display()),
        _ => format!(
            "sasl.mechanism=SCRAM-SHA-256\nsasl.username={SASL_USER}\nsasl.password={SASL_PASSWORD}"
        ),
    };
    let file = cx.dir().join(format!("{}.properties", cx.unique_name()));
    let tls = format!("security.protocol={security}\nssl.ca.location={}", authority.display());
    fs::write(&file, format!("bootstrap.servers={servers}\n{tls}\n{login}\n{settings}\n"))?;
    let mut command = Command::new(build("kafka-consumer", "smol")?);
    command.arg(file).arg(&topic.name);
    Ok(command)
}
