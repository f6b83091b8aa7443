//! A whole exactly-once service. Give each instance a name of its own, and the same after a restart.

use std::{env, error::Error, time::Duration};

use kafka_consumer::{driver::BatchLimit, member};
use kafka_producer::{Record, blocking::Pipeline};

fn main() -> Result<(), Box<dyn Error>> {
    let servers = env::args().nth(1).unwrap_or_else(|| "localhost:9092".into());
    let name = env::args().nth(2).unwrap_or_else(|| "shouter-1".into());
    let input = kafka_consumer::Config::new(&servers).with_group(member::Config::new("shouters"));
    let output = kafka_producer::Config::new(&servers).with_transactional_id(&name);

    let mut pipeline = Pipeline::new(&input, &output)?;
    pipeline.consumer().subscribe(["words"])?;
    loop {
        let transaction = pipeline.begin(BatchLimit::new(1000, Duration::from_millis(100)))?;
        for record in transaction.records() {
            let shout = record.value().map(<[u8]>::to_ascii_uppercase);
            transaction.send(&Record::nullable("shouts", record.key(), shout.as_deref()))?;
        }
        // If a rebalance makes it abort, its records come again, here or to their new owner.
        transaction.commit()?;
    }
}
