//! The other clients among themselves. When one of these fails, the fault is the harness's.

use anyhow::{Result, ensure};
use interop::{Client, Compression, Context, Protocol, Record, Scenario, checks, now_ms};

pub fn scenarios() -> Vec<Scenario> {
    let group =
        |protocol| Scenario::new(format!("peers/{protocol}"), move |cx| share(cx, protocol));
    let mut all = vec![Scenario::new("peers/records", carry_every_field)];
    all.extend(Protocol::KINDS.map(group));
    all.into_iter().map(Scenario::long_only).collect()
}

fn carry_every_field(cx: &Context<'_>) -> Result<()> {
    let topic = cx.topic(&*cx.kafka()?, 1)?;
    let texts = [None, Some(String::new()), Some("grüße ".repeat(40))];
    let mut expected = Vec::new();
    for (client, codec) in Client::PEERS.into_iter().zip(&Compression::ALL[1..]) {
        let record = |index: usize| Record {
            partition: 0,
            offset: (expected.len() + index) as i64,
            timestamp: now_ms() - index as i64,
            key: texts[index % 3].clone(),
            value: texts[index / 3].clone(),
            headers: texts.iter().map(|text| ("h".into(), text.clone())).take(index).collect(),
        };
        let records: Vec<_> = (0..9).map(record).collect();
        let mut producer = cx.producer(client, &topic, *codec)?;
        producer.send(&records)?;
        producer.finish()?;
        expected.extend(records);
    }
    for client in Client::PEERS {
        let read = cx.read(client, &topic, expected.len())?;
        let difference = read.iter().zip(&expected).find(|(read, sent)| read != sent);
        ensure!(read == expected, "{client} read {} records: {difference:?}", read.len());
    }
    Ok(())
}

fn share(cx: &Context<'_>, protocol: Protocol) -> Result<()> {
    let (topic, group) = (cx.topic(&*cx.kafka()?, 8)?, cx.unique_name());
    let clients = Client::PEERS.into_iter().filter(|client| client.supports(protocol));
    let start = |client| cx.consumer(client, &topic, &group).protocol(protocol).start();
    let load = cx.load(&topic, 200)?;
    let members = clients.map(start).collect::<Result<Vec<_>>>()?;
    checks::settled(&members, &topic)?;
    checks::nothing_lost(&members, &load.finish()?)?;
    members.iter().try_for_each(|member| member.stop())?;
    checks::exclusive_ownership(&members)?;
    checks::no_lag(&topic, &group)
}
