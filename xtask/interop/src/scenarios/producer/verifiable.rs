//! The `verifiable_producer` example.

use std::fs;
use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use interop::{Context, Topic, admin};
use serde_json::Value;
use xtask::kafka::{Listener, SASL_PASSWORD, SASL_USER, Spec, Tool};
use xtask::process;

/// Its events, without what depends on the time or the topic's name.
fn events(mut tool: Command, topic: &Topic, args: &str) -> Result<Vec<Value>> {
    tool.args(["--bootstrap-server", &topic.bootstrap, "--topic", &topic.name]);
    let output = process::output(tool.args(args.split(' ')))?;
    let event = |line| {
        let mut event: Value = serde_json::from_str(line)?;
        for key in ["timestamp", "topic", "avg_throughput"] {
            event.get_mut(key).into_iter().for_each(|value| *value = Value::Null);
        }
        Ok(event)
    };
    output.lines().map(event).collect()
}

fn ours() -> Result<Command> {
    Ok(Command::new(interop::example("verifiable_producer")?))
}

pub fn prints_what_javas_does(cx: &Context<'_>) -> Result<()> {
    let kafka = cx.kafka()?;
    let args = "--max-messages 20 --throughput 200 --value-prefix 7 --repeating-keys 3";
    let java =
        events(kafka.jvm().command(Tool::VERIFIABLE_PRODUCER)?, &cx.topic(&kafka, 1)?, args)?;
    for driver in ["blocking", "tokio"] {
        let ours = events(ours()?, &cx.topic(&kafka, 1)?, &format!("{args} --driver {driver}"))?;
        ensure!(ours == java && java.len() > 20, "{driver} printed {ours:?}, and Java {java:?}");
    }
    Ok(())
}

pub fn logs_in_over_tls(cx: &Context<'_>) -> Result<()> {
    let kafka = cx.cluster(Spec::default().with_listener(Listener::SaslSsl))?;
    let (file, dir) = (cx.dir().join("client.properties"), kafka.dir().display());
    let text = format!(
        "security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-256\nsasl.username={SASL_USER}\n\
         sasl.password={SASL_PASSWORD}\nssl.ca.location={dir}/ca.crt\n\
         ssl.keystore.location={dir}/client.pem\n"
    );
    fs::write(&file, text)?;
    for driver in ["blocking", "tokio"] {
        let (topic, mut tool) = (cx.topic(&kafka, 1)?, ours()?);
        let secure = Topic { bootstrap: kafka.bootstrap_for(Listener::SaslSsl)?, ..topic.clone() };
        tool.arg("--command-config").arg(&file);
        let totals =
            events(tool, &secure, &format!("--max-messages 20000 --driver {driver}"))?.pop();
        let acked = totals.context("it printed nothing")?["acked"].clone();
        ensure!(acked == 20_000 && admin::log_end(&topic, 0)? == 20_000, "{acked} were written");
    }
    Ok(())
}
