//! Reading and building about 1 MiB of record batches.

use std::fs;
use std::hint::black_box;

use anyhow::{Context, Result};
use bench::touch;
use bytes::{Bytes, BytesMut};
use kafka_protocol::records as theirs;
use kafka_wire::records::{BatchBuilder, Batches, Decompressor, NewRecord};

use crate::contender::Contender;
use crate::peers;

const BATCHES: usize = 64;
const BATCH_SIZE: usize = 16 << 10;
const FIRST_TIMESTAMP: i64 = 1_700_000_000_000;

/// A record as an application holds it before it is written.
struct Input {
    offset: i64,
    timestamp: i64,
    key: Bytes,
    value: Bytes,
}

/// Full batches of records with 16-byte keys and JSON values, as a default producer makes them.
fn inputs(value_size: usize) -> Result<Vec<Vec<Input>>> {
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut offset, mut buffer) = (0, vec![0; BATCH_SIZE]);
    let mut fill = |_| {
        let (mut builder, mut batch) = (BatchBuilder::new(&mut buffer)?, Vec::new());
        loop {
            let input = Input {
                offset,
                timestamp: FIRST_TIMESTAMP + offset / 4,
                key: format!("user-{:011}", rng.u32(..)).into(),
                value: json(&mut rng, value_size),
            };
            if builder.push(new_record(&input)).is_err() {
                return Ok(batch);
            }
            batch.push(input);
            offset += 1;
        }
    };
    (0..BATCHES).map(&mut fill).collect()
}

fn json(rng: &mut fastrand::Rng, size: usize) -> Bytes {
    let mut text = String::new();
    while text.len() < size {
        let event = ["view", "click", "add_to_cart", "purchase"][rng.usize(..4)];
        let (item, cents, session) = (rng.u32(..100_000), rng.u32(..50_000), rng.u32(..));
        text += &format!(
            r#"{{"event":"{event}","item":{item},"price_cents":{cents},"currency":"EUR","session":"{session:08x}"}}"#
        );
    }
    text.truncate(size);
    text.into()
}

fn new_record(input: &Input) -> NewRecord<'_> {
    NewRecord::new(input.timestamp).with_key(Some(&input.key)).with_value(Some(&input.value))
}

/// Writes every batch into `out`, and returns their total size.
fn build(batches: &[Vec<Input>], out: &mut [u8]) -> Result<usize> {
    let mut size = 0;
    for batch in batches {
        let mut builder = BatchBuilder::new(&mut out[size..])?.with_base_offset(batch[0].offset);
        for input in batch {
            builder.push(new_record(input))?;
        }
        size += builder.finish().bytes().len();
    }
    Ok(size)
}

fn built(batches: &[Vec<Input>]) -> Result<Bytes> {
    let mut out = vec![0; BATCHES * BATCH_SIZE];
    let size = build(batches, &mut out)?;
    out.truncate(size);
    Ok(out.into())
}

/// About 1 MiB of full batches, with values of this size.
pub fn batches(value_size: usize) -> Result<Bytes> {
    built(&inputs(value_size)?)
}

/// What each writer gives for its output: the sum of the batches' sizes and stored CRCs.
fn digest(mut written: &[u8]) -> Result<u64> {
    let mut sum = 0;
    while !written.is_empty() {
        let word = |at: usize| written.get(at..)?.first_chunk().copied().map(u32::from_be_bytes);
        let (length, crc) = word(8).zip(word(17)).context("a batch is cut short")?;
        sum += u64::from(length) + u64::from(crc);
        written = written.get(12 + length as usize..).context("a batch is cut short")?;
    }
    Ok(sum)
}

fn our_reader(bytes: Bytes) -> Contender {
    let (mut decompressor, mut scratch) = (Decompressor::new(), Vec::new());
    Contender::ours(move || {
        let mut sum = 0;
        for batch in Batches::new(&bytes) {
            for record in decompressor.records(&batch?, &mut scratch)? {
                let r = record?;
                sum += touch(r.offset(), r.timestamp(), r.key(), r.value(), r.headers().len());
            }
        }
        Ok(sum)
    })
}

/// Leaves the batches where the peers in other processes can read them.
fn save(bytes: &[u8]) -> Result<std::path::PathBuf> {
    let path = xtask::target_dir().join("bench-batches.bin");
    fs::write(&path, bytes)?;
    Ok(path)
}

fn floors(bytes: &Bytes) -> [Contender; 2] {
    let (checked, copied, mut copy) = (bytes.clone(), bytes.clone(), bytes.to_vec());
    [
        Contender::floor("crc", move || {
            checked.chunks(BATCH_SIZE).map(|batch| u64::from(crc_fast::crc32_iscsi(batch))).sum()
        }),
        Contender::floor("memcpy", move || {
            copy.copy_from_slice(&copied);
            black_box(&mut copy).len() as u64
        }),
    ]
}

pub fn decode(value_size: usize) -> Result<Vec<Contender>> {
    let bytes = batches(value_size)?;
    let (file, shared) = (save(&bytes)?, bytes.clone());
    let mut contenders = vec![
        our_reader(bytes.clone()),
        Contender::peer("kafka-protocol", move || {
            let (mut rest, mut sum) = (shared.clone(), 0);
            while !rest.is_empty() {
                for r in &theirs::RecordBatchDecoder::decode(&mut rest)?.records {
                    let (key, value) = (r.key.as_deref(), r.value.as_deref());
                    sum += touch(r.offset, r.timestamp, key, value, r.headers.len());
                }
            }
            Ok(sum)
        }),
        peers::java("RecordsBench", &["decode".as_ref(), file.as_ref()])?,
        peers::franz_go("records", &[file.as_ref()])?,
    ];
    contenders.extend(floors(&bytes));
    Ok(contenders)
}

/// Java compresses the batches, so that our own writer cannot make them easy for our reader.
pub fn decompress(codec: &str) -> Result<Vec<Contender>> {
    let file = save(&batches(100)?)?;
    let mut java =
        peers::java("RecordsBench", &["decode".as_ref(), file.as_ref(), codec.as_ref()])?;
    // Once it answers, it has replaced the file.
    (java.sample)(1)?;
    Ok(vec![our_reader(fs::read(file)?.into()), java])
}

pub fn encode(value_size: usize) -> Result<Vec<Contender>> {
    let batches = inputs(value_size)?;
    let bytes = built(&batches)?;
    let file = save(&bytes)?;

    let mut their_batches = theirs::RecordBatchDecoder::decode_all(&mut bytes.clone())?;
    for (set, batch) in their_batches.iter_mut().zip(&batches) {
        // The same allocations as ours, so that neither side copies from better-placed memory.
        for (record, input) in set.records.iter_mut().zip(batch) {
            (record.key, record.value) = (Some(input.key.clone()), Some(input.value.clone()));
        }
    }
    let options =
        theirs::RecordEncodeOptions { version: 2, compression: theirs::Compression::None };
    let (mut out, mut their_out) = (bytes.to_vec(), BytesMut::new());

    let mut contenders = vec![
        Contender::ours(move || {
            let size = build(&batches, &mut out)?;
            digest(&out[..size])
        }),
        Contender::peer("kafka-protocol", move || {
            their_out.clear();
            for set in &their_batches {
                theirs::RecordBatchEncoder::encode(&mut their_out, &set.records, &options)?;
            }
            digest(&their_out)
        }),
        peers::java("RecordsBench", &["encode".as_ref(), file.as_ref()])?,
        peers::krafka(&["encode", &file.to_string_lossy()])?,
    ];
    contenders.extend(floors(&bytes));
    Ok(contenders)
}
