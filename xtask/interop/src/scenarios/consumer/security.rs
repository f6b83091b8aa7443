//! Both drivers over TLS and SASL, and what they say when that is set up wrongly.

use std::fs;

use anyhow::{Result, ensure};
use interop::{Client, ConsumerSpec, Context, PATIENCE, Scenario, checks};
use xtask::kafka::{Listener, SASL_PASSWORD, SASL_USER, Spec};
use xtask::process;

use crate::scenarios::wire_connection::token;

pub fn scenarios() -> Vec<Scenario> {
    let scenario =
        |driver| Scenario::new(format!("consumer/security/{driver}"), move |cx| run(cx, driver));
    ["blocking", "tokio"].map(scenario).into()
}

fn run(cx: &Context<'_>, driver: &str) -> Result<()> {
    let spec = Spec::default().with_listener(Listener::SaslSsl).with_listener(Listener::Ssl);
    let kafka = cx.cluster(spec.with_property("connections.max.reauth.ms", "2000"))?;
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
        let consumer = wrong.start()?;
        let said = process::wait_for(expected, PATIENCE, || {
            Ok(consumer.log().lines().find(|line| line.contains(expected)).map(String::from))
        })?;
        ensure!(!consumer.log().contains("hunter2") && consumer.history().records.is_empty());
        println!("  as it should: {said}");
    }
    Ok(())
}
