//! Stores each record exactly once, however many copies of this program share the database, crash or
//! freeze. A batch's rows and positions go in one transaction, which a former owner cannot make.
//!
//! Usage: `sqlite-sink-example FILE TOPIC bootstrap.servers=HOST:PORT group.id=GROUP [NAME=VALUE]...`

use std::time::Duration;

use kafka_consumer::driver::{Batch, BatchLimit, Event};
use kafka_consumer::tracker::{Position, Target};
use kafka_consumer::{blocking::Consumer, properties::Properties};
use rusqlite::{Connection, TransactionBehavior::Immediate};

const CLAIM: &str = "INSERT INTO positions (topic, partition, generation) VALUES (?1, ?2, ?3)
    ON CONFLICT DO UPDATE SET generation = max(generation, ?3) RETURNING offset, leader_epoch, topic_id";
const ADVANCE: &str = "UPDATE positions SET offset = ?4, leader_epoch = ?5, topic_id = ?6
    WHERE topic = ?1 AND partition = ?2 AND generation <= ?3";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [file, topic, properties @ ..] = &args[..] else {
        return Err("usage: FILE TOPIC PROPERTY=VALUE...".into());
    };
    let mut db = Connection::open(file)?;
    db.busy_timeout(Duration::from_secs(120))?;
    db.execute_batch(include_str!("schema.sql"))?;
    let mut consumer = Consumer::new(&Properties::parse(&properties.join("\n"))?.config()?)?;
    consumer.subscribe([topic])?;
    loop {
        match consumer.poll_batch(BatchLimit::new(1000, Duration::from_millis(200)))? {
            Event::Assigned { partitions, generation, .. } => {
                for it in &partitions {
                    let start = db.query_one(CLAIM, (topic, it.partition, generation), |row| {
                        let Some(offset) = row.get(0)? else { return Ok(Target::Start) };
                        let position = Position::new(offset, row.get(1)?);
                        Ok(Target::Position(position.with_topic_id(row.get(2)?)))
                    })?;
                    consumer.seek(topic, it.partition, start)?;
                }
                eprintln!("assigned {}", partitions.len());
            }
            Event::Batch(batch) if !batch.is_empty() => {
                store(&mut db, &batch)?;
                consumer.ack_batch(&batch);
            }
            Event::Problem(problem) => eprintln!("{problem}"),
            _ => {}
        }
    }
}

fn store(db: &mut Connection, batch: &Batch) -> rusqlite::Result<()> {
    let transaction = db.transaction_with_behavior(Immediate)?;
    for record in batch.iter() {
        let (topic, partition, next) = (record.topic(), record.partition(), record.next_position());
        let (offset, epoch, id) = (next.offset(), next.leader_epoch(), next.topic_id());
        let position = (topic, partition, record.generation(), offset, epoch, id);
        if transaction.prepare_cached(ADVANCE)?.execute(position)? == 0 {
            eprintln!("fenced: {partition}@{} is its new owner's to store", record.offset());
            continue;
        }
        let row = (topic, partition, record.offset(), record.value());
        transaction.prepare_cached("INSERT INTO records VALUES (?, ?, ?, ?)")?.execute(row)?;
    }
    transaction.commit()
}
