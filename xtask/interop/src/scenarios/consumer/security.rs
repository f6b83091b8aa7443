//! Both drivers over TLS and SASL, and what they say when that is set up wrongly.

use std::fs;
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use interop::{Client, ConsumerSpec, Context, Scenario, WAIT_LIMIT, checks};
use xtask::kafka::{Cluster, Listener, SASL_PASSWORD, SASL_USER, Spec};
use xtask::process;

use crate::scenarios::wire_connection::token;

const DRIVERS: [&str; 2] = ["blocking", "tokio"];

pub fn scenarios() -> Vec<Scenario> {
    let scenario =
        |driver| Scenario::new(format!("consumer/security/{driver}"), move |cx| run(cx, driver));
    let limits = Scenario::new("consumer/security/tls-limits", tls_limits);
    DRIVERS.map(scenario).into_iter().chain([limits]).collect()
}

/// A broker with both kinds of TLS listener, which makes each client log in again every two seconds.
pub fn secure_kafka(cx: &Context<'_>) -> Result<Arc<Cluster>> {
    let spec = Spec::default().with_listener(Listener::SaslSsl).with_listener(Listener::Ssl);
    cx.cluster(spec.with_property("connections.max.reauth.ms", "2000"))
}

fn run(cx: &Context<'_>, driver: &str) -> Result<()> {
    let kafka = secure_kafka(cx)?;
    let topic = cx.topic(&kafka, 2)?;
    let ours = |listener| {
        let spec = cx.consumer(Client::Ours, &topic, &cx.unique_name()).flag("--driver", driver);
        spec.through(&kafka, listener)
    };
    let file = |name| kafka.dir().join(name).display().to_string();
    let inline = |name| fs::read_to_string(file(name)).map(|pem| pem.replace('\n', " \\\n  "));
    let sasl = |mechanism| ours(Listener::SaslSsl).property("sasl.mechanism", mechanism);

    let load = cx.load(&topic, 200)?;
    let members = [
        sasl("SCRAM-SHA-256"),
        sasl("scram-sha-512"),
        sasl("PLAIN").property("sasl.username", SASL_USER).property("sasl.password", SASL_PASSWORD),
        sasl("OAUTHBEARER").property("sasl.oauthbearer.token", token(3600)),
        ours(Listener::Ssl).property("ssl.key.location", file("client.key")),
        ours(Listener::Ssl).property("ssl.truststore.certificates", inline("ca.crt")?),
    ];
    let members = members.iter().map(ConsumerSpec::start).collect::<Result<Vec<_>>>()?;
    // Long enough for each connection to log in again.
    members
        .iter()
        .try_for_each(|it| it.wait_until("1,000 records", |it| it.records.len() >= 1000))?;
    let produced = load.finish()?;
    for member in &members {
        ensure!(checks::nothing_lost([member], &produced)? == 0, "{} repeated", member.name());
        member.stop()?;
        ensure!(!member.log().contains("broker "), "a connection failed: {}", member.log());
    }

    let by_name = kafka.bootstrap_for(Listener::Ssl)?.replace("127.0.0.1", "localhost");
    let plaintext = cx
        .consumer(Client::Ours, &topic, "g")
        .flag("--driver", driver)
        .property("security.protocol", "PLAINTEXT");
    for (wrong, expected) in [
        (
            ours(Listener::Ssl).property("ssl.ca.location", file("client.crt")),
            "no trusted authority signed",
        ),
        (ours(Listener::Ssl).flag("--bootstrap-server", by_name), "not valid for name"),
        (
            ours(Listener::Ssl).flag("--bootstrap-server", &topic.bootstrap),
            "as a listener without TLS does",
        ),
        (
            plaintext.flag("--bootstrap-server", kafka.bootstrap_for(Listener::Ssl)?),
            "the peer speaks TLS",
        ),
        (sasl("SCRAM-SHA-256").property("sasl.password", "hunter2"), "refused the credentials"),
    ] {
        is_refused(&wrong, expected)?;
    }
    Ok(())
}

/// One listener speaks only TLS 1.2 and the other only 1.3, each with one cipher suite.
fn tls_limits(cx: &Context<'_>) -> Result<()> {
    const OLD_SUITE: &str = "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256";
    const NEW_SUITE: &str = "TLS_AES_128_GCM_SHA256";
    let (old, new) = (Listener::Ssl, Listener::SaslSsl);
    let spec = (Spec::default().with_listener(old).with_listener(new))
        .with_property("listener.name.ssl.ssl.enabled.protocols", "TLSv1.2")
        .with_property("listener.name.ssl.ssl.cipher.suites", OLD_SUITE)
        .with_property("listener.name.sasl_ssl.ssl.enabled.protocols", "TLSv1.3")
        .with_property("listener.name.sasl_ssl.ssl.cipher.suites", NEW_SUITE);
    let kafka = cx.cluster(spec)?;
    let topic = cx.topic(&kafka, 1)?;
    let produced = cx.fill(&topic, 10)?;
    let (versions, suites) = ("ssl.enabled.protocols", "ssl.cipher.suites");
    let (no_version, no_suite) = ("speaks no TLS version", "no cipher suite");
    for driver in DRIVERS {
        let ours = |listener, key, value| {
            let spec = cx.consumer(Client::Ours, &topic, &cx.unique_name());
            spec.flag("--driver", driver).through(&kafka, listener).property(key, value)
        };
        for (listener, key, value, expected) in [
            (old, versions, "TLSv1.3", no_version),
            (old, suites, "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384", no_suite),
            (old, suites, "ECDHE-ECDSA-CHACHA20-POLY1305", no_suite),
            (old, suites, NEW_SUITE, no_version),
            (new, versions, "TLSv1.2,TLSv1.1,TLSv1", no_version),
            (new, "ssl.protocol", "TLSv1.2", no_version),
            (new, suites, "TLS_AES_256_GCM_SHA384", no_suite),
        ] {
            is_refused(&ours(listener, key, value), expected)
                .with_context(|| format!("{driver}, with {key}={value}"))?;
        }
        for (listener, key, value) in [
            (old, versions, "TLSv1.2,TLSv1.1,TLSv1"),
            (old, "ssl.protocol", "TLSv1.3"),
            (old, suites, OLD_SUITE),
            (old, suites, "AES128-SHA:ECDHE-ECDSA-AES128-GCM-SHA256"),
            (new, versions, "TLSv1.3"),
            (new, suites, NEW_SUITE),
        ] {
            let consumer = ours(listener, key, value).start()?;
            consumer.wait_until("every record", |it| it.records.len() >= produced.len())?;
            ensure!(checks::nothing_lost([&consumer], &produced)? == 0, "it repeated records");
            consumer.stop()?;
            println!("  {driver} reads over {} with {key}={value}", listener.protocol());
        }
    }
    Ok(())
}

fn is_refused(wrong: &ConsumerSpec<'_>, expected: &str) -> Result<()> {
    let consumer = wrong.start()?;
    let said = process::wait_for(expected, WAIT_LIMIT, || {
        ensure!(consumer.history().records.is_empty(), "it connected, and read records");
        Ok(consumer.log().lines().find(|line| line.contains(expected)).map(String::from))
    })?;
    ensure!(!consumer.log().contains("hunter2") && consumer.history().records.is_empty());
    println!("  as it should: {said}");
    Ok(())
}
