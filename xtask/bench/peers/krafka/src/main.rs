//! Does one of the benchmarks' operations with krafka, as often as each line of input asks.

mod consume;
mod follow;
mod produce;

use std::hint::black_box;
use std::time::Instant;
use std::{env, fs, io};

use anyhow::{Result, bail};
use bytes::{BufMut, Bytes, BytesMut};
use krafka::__private::protocol::*;

const GENERATION: i32 = 12;

fn main() -> Result<()> {
    let args: Vec<_> = env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["offset-commit", client, group, member] => offset_commit(client, group, member),
        ["heartbeat", client, group, member] => heartbeat(client, group, member),
        ["encode", file] => encode(fs::read(file)?.into()),
        ["consume", servers, topic, count] => consume::serve(servers, topic, count.parse()?),
        ["follow", ..] => bench_shared::following::serve(&args[1..], follow::run),
        ["produce", ..] => bench_shared::producing::serve(&args[1..], produce::run),
        _ => bail!("unknown arguments {args:?}"),
    }
}

fn serve(mut operation: impl FnMut() -> Result<u64>) -> Result<()> {
    for line in io::stdin().lines() {
        let (repeats, mut checksum): (u64, _) = (line?.parse()?, 0);
        let start = Instant::now();
        for _ in 0..repeats {
            checksum = black_box(black_box(&mut operation)()?);
        }
        println!("{} {checksum}", start.elapsed().as_nanos());
    }
    Ok(())
}

/// Builds again the batches of a file. The checksum is the sum of their sizes and CRCs.
fn encode(mut file: Bytes) -> Result<()> {
    let mut batches = Vec::new();
    while !file.is_empty() {
        batches.push(RecordBatch::decode(&mut file)?);
    }
    serve(move || {
        let digest = |batch: &RecordBatch| {
            let bytes = batch.encode()?;
            Ok(bytes.len() as u64 - 12 + u64::from(u32::from_be_bytes(bytes[17..21].try_into()?)))
        };
        batches.iter().map(digest).sum()
    })
}

fn frame(out: &mut BytesMut, header: &RequestHeader, body: &impl VersionedEncode) -> Result<u64> {
    out.clear();
    out.put_u32(0);
    header.encode(out)?;
    body.encode_versioned(header.api_version, out)?;
    let size = out.len() as u32 - 4;
    out[..4].copy_from_slice(&size.to_be_bytes());
    Ok((out.len() << 8) as u64 + u64::from(black_box(&out)[out.len() - 10]))
}

fn offset_commit(client: &str, group: &str, member: &str) -> Result<()> {
    let partition = |n: i32| OffsetCommitRequestPartition {
        partition_index: n % 10,
        committed_offset: i64::from(n) * 1001,
        committed_leader_epoch: 5,
        commit_timestamp: -1,
        committed_metadata: Some(String::new()),
    };
    let topic = |index: i32| OffsetCommitRequestTopic {
        name: format!("orders.events.{index:06}"),
        topic_id: None,
        partitions: (index * 10..index * 10 + 10).map(partition).collect(),
    };
    let request = OffsetCommitRequest {
        group_id: group.into(),
        generation_id: GENERATION,
        member_id: member.into(),
        group_instance_id: None,
        retention_time_ms: -1,
        topics: (0..10).map(topic).collect(),
    };
    let header = RequestHeader::new(ApiKey::OffsetCommit, 8, 1).with_client_id(client);
    let mut out = BytesMut::new();
    serve(move || frame(&mut out, &header, &request))
}

fn heartbeat(client: &str, group: &str, member: &str) -> Result<()> {
    let request = HeartbeatRequest {
        group_id: group.into(),
        generation_id: GENERATION,
        member_id: member.into(),
        group_instance_id: None,
    };
    let header = RequestHeader::new(ApiKey::Heartbeat, 4, 1).with_client_id(client);
    let mut out = BytesMut::new();
    serve(move || {
        let written = frame(&mut out, &header, &request)?;
        let mut reply: &[u8] = black_box(&[0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 27, 0]);
        let id = ResponseHeader::decode(&mut reply, header.api_key, header.api_version)?;
        let response = HeartbeatResponse::decode_versioned(header.api_version, &mut reply)?;
        Ok(written + id.correlation_id as u64 + response.error_code.to_i16() as u64)
    })
}
