//! Keys go to the partitions that Java and librdkafka choose.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context as _, Result, ensure};
use interop::{Client, Compression, Context, Record};
use kafka_producer::properties::Properties;

use super::{numbered, produce};
use crate::scenarios::stage::Driver;

pub fn land_where_the_peers_do(cx: &Context<'_>) -> Result<()> {
    let topic = cx.topic(&*cx.kafka()?, 13)?;
    let mut rng = fastrand::Rng::with_seed(0);
    let keyed = numbered(10_000).map(|record| {
        let key = (0..rng.usize(1..24)).map(|_| rng.choice(['a', 'Z', '7', 'ż', '\u{1f980}']));
        Record { key: key.collect(), ..record }
    });
    let records = Vec::from_iter(keyed);
    for (client, setting) in [
        (Client::Java, ""),
        (Client::Librdkafka, "partitioner=murmur2_random"),
        (Client::Librdkafka, "partitioner=consistent_random"),
        (Client::Librdkafka, "partitioner=fnv1a_random"),
    ] {
        let file = cx.dir().join("partitioner.properties");
        fs::write(&file, setting)?;
        let args = ["--command-config".as_ref(), file.as_os_str()];
        let mut peer = cx.producer_with(client, &topic, Compression::None, &args)?;
        peer.send(&records)?;
        let theirs = peer.finish()?.into_iter().map(|((partition, _), value)| (value, partition));
        let theirs = BTreeMap::from_iter(theirs);

        let mut properties = Properties::parse(setting)?;
        let config = properties.set("bootstrap.servers", &topic.bootstrap)?.config()?;
        for ours in produce(Driver::Blocking, &config, &topic, records.clone().into_iter())? {
            let partition = *theirs.get(&ours.value).context("the peer has left a record out")?;
            ensure!(ours.partition == partition, "{client} {setting}: {partition} for {ours:?}");
        }
        println!("  {} keys agree with {client} {setting}", records.len());
    }
    Ok(())
}
