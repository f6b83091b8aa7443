//! The consuming cases, through the batch queue.

use std::ffi::{CString, c_char, c_int};
use std::time::Instant;
use std::{io, ptr, slice};

use anyhow::{Context, Result, bail, ensure};
use libloading::Library;

use crate::Handle;

/// `rd_kafka_message_t`.
#[repr(C)]
struct Message {
    error: c_int,
    topic: Handle,
    partition: i32,
    value: *const u8,
    value_len: usize,
    key: *const u8,
    key_len: usize,
    offset: i64,
}

const CONSUMER: c_int = 1;
const ANY_PARTITION: i32 = -1;

pub fn serve(library: &Library, args: &[String]) -> Result<()> {
    let [servers, topic, count] = args else { bail!("give HOST:PORT TOPIC COUNT") };
    for line in io::stdin().lines() {
        let line = line?;
        let (group, bytes) = line.split_once(' ').context("give GROUP BYTES")?;
        let settings = [
            ("bootstrap.servers", servers.as_str()),
            ("group.id", group),
            ("max.partition.fetch.bytes", bytes),
            ("auto.offset.reset", "earliest"),
            ("check.crcs", "true"),
            ("fetch.queue.backoff.ms", "1"),
        ];
        // SAFETY: `library` is librdkafka.
        println!("{}", unsafe { consume(library, &settings, topic, count.parse()?) }?);
    }
    Ok(())
}

unsafe fn consume(
    library: &Library,
    settings: &[(&str, &str)],
    topic: &str,
    count: u64,
) -> Result<String> {
    // SAFETY: the signatures are those of `rdkafka.h`, and nothing is used after it is destroyed.
    unsafe {
        bind! { library:
            new(c_int, Handle, *mut c_char, usize) -> Handle;
            poll_set_consumer(Handle) -> c_int;
            topic_partition_list_new(c_int) -> Handle;
            topic_partition_list_add(Handle, *const c_char, i32) -> Handle;
            subscribe(Handle, Handle) -> c_int;
            queue_get_consumer(Handle) -> Handle;
            consume_batch_queue(Handle, c_int, *mut *mut Message, usize) -> isize;
            message_timestamp(*const Message, *mut c_int) -> i64;
            message_destroy(*mut Message);
            queue_destroy(Handle);
            consumer_close(Handle) -> c_int;
            destroy(Handle);
        }
        let (config, mut error) = (crate::configure(library, settings)?, [0; 256]);
        let (client, topics) =
            (new(CONSUMER, config, error.as_mut_ptr(), 256), topic_partition_list_new(1));
        ensure!(!client.is_null() && poll_set_consumer(client) == 0, "it cannot start");
        topic_partition_list_add(topics, CString::new(topic)?.as_ptr(), ANY_PARTITION);
        ensure!(subscribe(client, topics) == 0, "it cannot subscribe");

        let (queue, mut batch) = (queue_get_consumer(client), [ptr::null_mut(); 1000]);
        let (mut sum, mut left, mut start) = (0_u64, count, None);
        while left > 0 {
            let wanted = if start.is_some() { left.min(1000) as usize } else { 1 };
            let taken =
                usize::try_from(consume_batch_queue(queue, 1000, batch.as_mut_ptr(), wanted))?;
            for &message in &batch[..taken] {
                let it = &*message;
                ensure!(it.error == 0, "it met error {}", it.error);
                let (key, value) = (
                    slice::from_raw_parts(it.key, it.key_len),
                    slice::from_raw_parts(it.value, it.value_len),
                );
                let time = message_timestamp(message, ptr::null_mut());
                sum = sum.wrapping_add(bench::touch(it.offset, time, Some(key), Some(value), 0));
                message_destroy(message);
                start.get_or_insert_with(|| (bench::cpu_time(None), Instant::now()));
                left -= 1;
            }
        }
        let (cpu, start) = start.context("there were no records")?;
        let (cpu, wall) = (bench::cpu_time(None) - cpu, start.elapsed());
        queue_destroy(queue);
        consumer_close(client);
        destroy(client);
        Ok(format!("{} {} {sum}", cpu.as_nanos(), wall.as_nanos()))
    }
}
