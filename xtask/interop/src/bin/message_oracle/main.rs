//! The message codec against Java's own message classes.

mod json;
mod oracle;
mod subject;

use std::fmt::Write;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use arbitrary::Unstructured;
use kafka_wire::ApiKey;
use xtask::kafka::Version;

use oracle::{Answer, Input, Oracle, Question};
use subject::Subject;

const VECTORS: &str = "kafka-wire/tests/messages/java_vectors.txt";

fn main() -> Result<()> {
    let args: Vec<_> = env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["compare", rounds] => compare(rounds.parse()?),
        ["write-vectors"] => Ok(fs::write(xtask::root().join(VECTORS), vectors()?)?),
        ["check-vectors"] => {
            let committed = fs::read_to_string(xtask::root().join(VECTORS))?;
            ensure!(committed == vectors()?, "{VECTORS} is stale; its first line says what to run");
            println!("{} vectors are as Java writes them", committed.lines().count() - 2);
            Ok(())
        }
        _ => bail!("usage: message_oracle compare ROUNDS | check-vectors | write-vectors"),
    }
}

/// A release's classes, and the versions that it is the newest release to have.
struct Share {
    oracle: Oracle,
    /// Each with a range of versions to transcode to.
    subjects: Vec<(Subject, i16, (i16, i16))>,
}

/// Divides every version of every message between 4.4 and 3.9.
fn shares() -> Result<Vec<Share>> {
    let mut left = Vec::new();
    for &key in ApiKey::ALL {
        let versions = key.versions().context("a listed API has no versions")?;
        left.extend((versions.min()..=versions.max()).map(|version| (key, version)));
    }
    let mut shares = Vec::new();
    for release in [Version::V4_4, Version::V3_9] {
        let (oracle, mut subjects) = (Oracle::new(release)?, Vec::new());
        for (key, range) in oracle.apis()? {
            for version in range.0..=range.1 {
                if let Some(index) = left.iter().position(|it| *it == (key, version)) {
                    left.swap_remove(index);
                    subjects.push((Subject::Request(key), version, range));
                    subjects.push((Subject::Response(key), version, range));
                } else {
                    ensure!(release != Version::V4_4, "we lack {key} v{version}");
                }
            }
        }
        shares.push(Share { oracle, subjects });
    }
    ensure!(left.is_empty(), "neither release has {left:?}");
    for record in subject::RECORDS {
        let range = (record.versions.min(), record.versions.max());
        let versions = (range.0..=range.1).map(|version| (Subject::Record(record), version, range));
        shares[0].subjects.extend(versions);
    }
    Ok(shares)
}

#[derive(Default)]
struct Counts {
    from_java: usize,
    to_java: usize,
    values: usize,
    transcoded: usize,
    refused: usize,
    mismatches: usize,
}

fn compare(rounds: u32) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut counts = Counts::default();
    for Share { oracle, subjects } in shares()? {
        let mut questions = Vec::new();
        for &(subject, version, (oldest, newest)) in &subjects {
            for _ in 0..rounds {
                let mut entropy = [0; 2048];
                rng.fill(&mut entropy);
                let ours = subject.arbitrary(&mut Unstructured::new(&entropy), version)?;
                for input in [Input::Random(rng.i64(..)), Input::Read(ours)] {
                    questions.push(Question {
                        subject,
                        version,
                        other: rng.i16(oldest..=newest),
                        input,
                    });
                }
            }
        }
        oracle.ask(&questions, |question, answer| {
            if let Err(error) = answer.and_then(|answer| check(question, &answer, &mut counts)) {
                counts.mismatches += 1;
                if counts.mismatches <= 10 {
                    eprintln!("{question}\n    {error:#}");
                }
            }
        })?;
        let count =
            |wanted: fn(&Subject) -> bool| subjects.iter().filter(|it| wanted(&it.0)).count();
        println!(
            "Kafka {}: {} request, {} response and {} record versions, {rounds} messages each way",
            oracle.release(),
            count(|subject| matches!(subject, Subject::Request(_))),
            count(|subject| matches!(subject, Subject::Response(_))),
            count(|subject| matches!(subject, Subject::Record(_))),
        );
    }
    let Counts { from_java, to_java, values, transcoded, refused, mismatches } = counts;
    println!(
        "{} APIs: {from_java} messages from Java and {to_java} to Java, {values} values compared, \
         {transcoded} transcoded alike and {refused} refused by both; {mismatches} mismatches",
        ApiKey::ALL.len()
    );
    ensure!(mismatches == 0, "{mismatches} messages differ from Java's");
    Ok(())
}

fn check(question: &Question, answer: &Answer, counts: &mut Counts) -> Result<()> {
    match &question.input {
        Input::Read(ours) => {
            ensure!(*ours == answer.frame, "Java wrote it back as {}", hex::encode(&answer.frame));
            counts.to_java += 1;
        }
        Input::Random(_) | Input::Small(_) => counts.from_java += 1,
    }
    let Question { subject, version, other, .. } = *question;
    let ours = subject.examine(&answer.frame, version, other, &answer.json)?;
    counts.values += ours.values;
    ensure!(
        ours.transcoded.as_ref().ok() == answer.transcoded.as_ref(),
        "in v{other} we give {:?} and Java gives {:?}",
        ours.transcoded.map(hex::encode),
        answer.transcoded.as_ref().map(hex::encode),
    );
    *if ours.transcoded.is_ok() { &mut counts.transcoded } else { &mut counts.refused } += 1;
    Ok(())
}

/// A small message of each API, direction and version, for the tests that run without Java.
fn vectors() -> Result<String> {
    let mut text = String::from(
        "# Written by Java's classes. In xtask/interop: cargo run --bin message_oracle write-vectors\n\
         # direction, API key, version, header and body\n",
    );
    for Share { oracle, subjects } in shares()? {
        let apis = subjects.into_iter().filter(|it| !matches!(it.0, Subject::Record(_)));
        let questions = apis.map(|(subject, version, _)| Question {
            subject,
            version,
            other: version,
            input: Input::Small(version.into()),
        });
        let mut frames = Vec::new();
        let questions: Vec<_> = questions.collect();
        oracle.ask(&questions, |_, answer| frames.push(answer.map(|answer| answer.frame)))?;
        for (Question { subject, version, .. }, frame) in questions.iter().zip(frames) {
            writeln!(text, "{subject} {version} {}", hex::encode(frame?))?;
        }
    }
    Ok(text)
}
