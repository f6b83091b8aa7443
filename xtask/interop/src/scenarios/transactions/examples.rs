//! The examples, run as a user would.

use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use interop::{Client, Context, Copier, Topic, WAIT_LIMIT, admin, example};
use serde_json::Value;
use xtask::kafka::Version;
use xtask::process::{self, Child, Signal, wait_for};

use super::site::quick_to_abort;
use super::{committed_values, new_topic};

/// Both print the same lines, end with the same status, and copy the same records.
pub fn copier_prints_what_javas_does(cx: &Context<'_>) -> Result<()> {
    let kafka = cx.cluster(quick_to_abort(Version::V4_4))?;
    let input = new_topic(cx, &kafka.bootstrap(), 1)?;
    let values = Vec::from_iter((0..40).map(|number| number.to_string()));
    admin::append(&input, 0, &values)?;
    let cases = [
        ("--transaction-size 10", 0, 40),
        ("--transaction-size 10 --max-messages 20", 0, 20),
        ("--transaction-size 10 --group-mode --use-group-metadata", 0, 40),
        // It is above the broker's limit.
        ("--transaction-timeout 1000000", 1, 0),
        ("--no-such-flag", 1, 0),
    ];
    for (flags, status, count) in cases {
        let [java, ours] = [Client::Java, Client::Ours].map(|client| -> Result<_> {
            let output = new_topic(cx, &input.bootstrap, 1)?;
            let spec = cx.copier(client, "only", &input, &output);
            let mut copier = flags.split(' ').fold(spec, |spec, it| spec.switch(it)).start()?;
            let ended = copier.wait()?;
            ensure!(ended.code() == Some(status), "{client} ended with {ended} for {flags}");
            if count > 0 {
                let copied = committed_values(cx, &output)?;
                ensure!(copied == values[..count], "{client} copied {copied:?} for {flags}");
            }
            comparable_lines(&mut copier)
        });
        let (java, ours) = (java?, ours?);
        // When its producer cannot start, Java's prints no line, and ours its last.
        let is_excused = java.is_empty() && ours.len() == 1 && flags.contains("timeout");
        ensure!(
            java == ours || is_excused,
            "for {flags}, Java printed {java:#?}, and ours {ours:#?}"
        );
    }
    Ok(())
}

/// Without the values that must differ, and without repeats: each poll prints a line.
fn comparable_lines(copier: &mut Copier) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for line in copier.lines()? {
        let json: Value = serde_json::from_str(line).with_context(|| format!("in {line:?}"))?;
        let text = |key| json[key].as_str().with_context(|| format!("no {key} in {line:?}"));
        let (id, time) = (text("transactionalId")?, text("time")?);
        let time_format = time.replace(|it: char| it.is_ascii_digit(), "0");
        lines.push(line.replace(id, "").replace(time, &time_format));
    }
    // Java's first poll may or may not be empty, and so repeat the counts of its assignment.
    lines.dedup_by(|line, before| {
        line == before || line.replace("ProcessLoop", "RebalanceComplete") == *before
    });
    Ok(lines)
}

/// It is killed and started again, and each word is shouted once.
pub fn exactly_once(cx: &Context<'_>) -> Result<()> {
    let kafka = cx.cluster(quick_to_abort(Version::V4_4))?;
    let topic = |name: &str| -> Result<_> {
        let topic = Topic { bootstrap: kafka.bootstrap(), name: name.into(), partitions: 1 };
        admin::create_topic(&topic).map(|()| topic)
    };
    let (words, shouts) = (topic("words")?, topic("shouts")?);
    for (values, end) in [(["one", "two"], 2), (["three", "four"], 4)] {
        admin::append(&words, 0, &values)?;
        let (mut command, log) =
            (Command::new(example("exactly_once")?), cx.dir().join("ours.log"));
        let mut service = Child::spawn(process::log_to(command.arg(&words.bootstrap), &log)?)?;
        wait_for("a commit", WAIT_LIMIT, || {
            ensure!(service.status()?.is_none(), "it has ended");
            Ok((admin::committed(&words, "shouters")?.get(&0) == Some(&end)).then_some(()))
        })?;
        service.signal(Signal::Kill)?;
    }
    let read = committed_values(cx, &shouts)?;
    ensure!(read == ["ONE", "TWO", "THREE", "FOUR"], "Java read {read:?}");
    Ok(())
}
