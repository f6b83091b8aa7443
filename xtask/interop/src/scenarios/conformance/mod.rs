//! The embedded broker's transactions beside Kafka's: the same raw requests must get the same answers.

mod player;
mod stories;

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::{fs, thread};

use anyhow::{Result, ensure};
use interop::{Context, Scenario};
use kafka_sim::raw_transactions::Versions;
use kafka_sim::{Broker, Config};
use xtask::kafka::{Spec, Version};

use self::stories::Story;

const TIMEOUT_CHECKS: (&str, &str) =
    ("transaction.abort.timed.out.transaction.cleanup.interval.ms", "200");
const STORIES_AT_ONCE: usize = 8;
/// Each must be among Kafka's answers, or the stories have stopped reaching it.
const ERRORS: [&str; 15] = [
    "CONCURRENT_TRANSACTIONS",
    "ILLEGAL_GENERATION",
    "INVALID_PRODUCER_EPOCH",
    "INVALID_PRODUCER_ID_MAPPING",
    "INVALID_RECORD",
    "INVALID_REQUEST",
    "INVALID_TRANSACTION_TIMEOUT",
    "INVALID_TXN_STATE",
    "OPERATION_NOT_ATTEMPTED",
    "OUT_OF_ORDER_SEQUENCE_NUMBER",
    "PRODUCER_FENCED",
    "TRANSACTION_ABORTABLE",
    "TRANSACTIONAL_ID_AUTHORIZATION_FAILED",
    "UNKNOWN_MEMBER_ID",
    "UNSTABLE_OFFSET_COMMIT",
];

pub fn scenarios() -> Vec<Scenario> {
    vec![
        Scenario::new("transactions/conformance/4.4", |cx| {
            let versions = cx.pick(&[Versions::Old, Versions::New][..], &Versions::ALL);
            let stories = stories::ordinary(versions, cx.pick(8, 300));
            reaches_every_error(&compare(cx, Version::V4_4, stories)?)
        }),
        Scenario::new("transactions/conformance/3.9", |cx| {
            compare(cx, Version::V3_9, stories::of_the_older_coordinator()).map(drop)
        })
        .long_only(),
        Scenario::new("transactions/conformance/last-epoch", |cx| {
            compare(cx, Version::V4_4, stories::at_the_last_epoch()).map(drop)
        })
        .long_only(),
    ]
}

/// Plays the stories on both brokers, and gives all that Kafka answered.
fn compare(cx: &Context<'_>, version: Version, stories: Vec<Story>) -> Result<String> {
    let spec = Spec::default().with_version(version);
    let kafka = cx.cluster(spec.with_property(TIMEOUT_CHECKS.0, TIMEOUT_CHECKS.1))?;
    let level = if version == Version::V4_4 { 2 } else { 0 };
    let config = Config::new().with_transaction_version(level).with_properties(&[TIMEOUT_CHECKS]);
    let ours = Broker::serve(config, 0)?;
    let brokers = [kafka.bootstrap(), ours.bootstrap()];

    let queue = Mutex::new(stories.iter());
    let next = || queue.lock().ok()?.next();
    let (answers, differences) = (Mutex::new(String::new()), Mutex::new(BTreeSet::new()));
    let work = || -> Result<()> {
        while let Some(story) = next() {
            let name = cx.unique_name();
            let [theirs, ours] = [0, 1].map(|side| player::play(&brokers[side], &name, story));
            let (theirs, ours) = (theirs?, ours?);
            // Kafka 3.9 keeps the last transaction's start time through InitProducerId.
            let excuse = |line: &String| match version == Version::V3_9 && line.contains("Empty") {
                true => line.replace("true, []", "false, []"),
                false => line.clone(),
            };
            if let Some((expected, found)) =
                theirs.iter().zip(&ours).find(|(a, b)| excuse(a) != **b)
            {
                let title = &story.title;
                fs::write(cx.dir().join(format!("{title}.kafka")), theirs.join("\n"))?;
                fs::write(cx.dir().join(format!("{title}.ours")), ours.join("\n"))?;
                let difference = format!("{title}\n  Kafka: {expected}\n  ours:  {found}");
                differences.lock().expect("nothing panics while it is held").insert(difference);
            }
            *answers.lock().expect("nothing panics while it is held") +=
                &(theirs.join("\n") + "\n");
        }
        Ok(())
    };
    thread::scope(|scope| {
        let workers = Vec::from_iter((0..STORIES_AT_ONCE).map(|_| scope.spawn(work)));
        workers.into_iter().try_for_each(|worker| worker.join().expect("it does not panic"))
    })?;

    let (answers, differences) = (answers.into_inner()?, Vec::from_iter(differences.into_inner()?));
    fs::write(cx.dir().join("answers"), &answers)?;
    ensure!(
        differences.is_empty(),
        "{} stories differ:\n{}",
        differences.len(),
        differences.join("\n")
    );
    println!("{} stories agree in {} answers", stories.len(), answers.lines().count());
    Ok(answers)
}

fn reaches_every_error(answers: &str) -> Result<()> {
    let missed = Vec::from_iter(ERRORS.into_iter().filter(|error| !answers.contains(error)));
    ensure!(missed.is_empty(), "Kafka never answered {missed:?}");
    Ok(())
}
