//! The consuming cases, through the batch queue, and those with live traffic, a record at a time.

use std::ffi::{CString, c_char, c_int};
use std::time::Instant;
use std::{io, ptr, slice};

use anyhow::{Context, Result, bail, ensure};
use bench::Certificates;
use bench::following::{HEARTBEAT, POLL, SESSION, Stay};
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

impl Message {
    /// # Safety
    ///
    /// It must be librdkafka's, and have a key and a value.
    #[inline]
    unsafe fn checksum(&self, time: i64) -> u64 {
        // SAFETY: the fields live as long as the message.
        let field = |start, len| Some(unsafe { slice::from_raw_parts(start, len) });
        let (key, value) = (field(self.key, self.key_len), field(self.value, self.value_len));
        bench::touch(self.offset, time, key, value, 0)
    }
}

const CONSUMER: c_int = 1;
const ANY_PARTITION: i32 = -1;
const ALWAYS: [(&str, &str); 3] =
    [("auto.offset.reset", "earliest"), ("check.crcs", "true"), ("fetch.queue.backoff.ms", "1")];

pub fn serve(library: &Library, args: &[String]) -> Result<()> {
    let [servers, topic, count] = args else { bail!("give HOST:PORT TOPIC COUNT") };
    let (certificates, count) = (Certificates::from_env(), count.parse()?);
    for line in io::stdin().lines() {
        let line = line?;
        let (group, bytes) = line.split_once(' ').context("give GROUP BYTES")?;
        let mut settings = vec![
            ("bootstrap.servers", servers.as_str()),
            ("group.id", group),
            ("max.partition.fetch.bytes", bytes),
        ];
        if let Some(Certificates { authority, chain, key }) = &certificates {
            settings.extend([
                ("security.protocol", "SSL"),
                ("ssl.ca.location", authority),
                ("ssl.certificate.location", chain),
                ("ssl.key.location", key),
            ]);
        }
        // SAFETY: `library` is librdkafka, and the client is a consumer.
        let answer =
            unsafe { in_group(library, &settings, topic, |it| consume(library, it, count)) };
        println!("{}", answer?);
    }
    Ok(())
}

pub fn follow(library: &Library, stay: &Stay<'_>) -> Result<()> {
    let [heartbeat, session] = [HEARTBEAT, SESSION].map(|it| it.as_millis().to_string());
    let mut settings = vec![("bootstrap.servers", stay.servers), ("group.id", stay.group)];
    match stay.protocol {
        "default" => {}
        "consumer" => settings.push(("group.protocol", "consumer")),
        assignor => settings.extend([
            ("partition.assignment.strategy", assignor),
            ("heartbeat.interval.ms", &heartbeat),
            ("session.timeout.ms", &session),
        ]),
    }
    // SAFETY: the signatures are those of `rdkafka.h`, and nothing is used after it is destroyed.
    unsafe {
        bind! { library:
            consumer_poll(Handle, c_int) -> *mut Message;
            message_timestamp(*const Message, *mut c_int) -> i64;
            message_destroy(*mut Message);
        }
        in_group(library, &settings, stay.topic, |client| {
            while !stay.is_over() {
                let message = consumer_poll(client, POLL.as_millis() as c_int);
                let Some(it) = message.as_ref() else { continue };
                ensure!(it.error == 0, "it met error {}", it.error);
                let checksum = it.checksum(message_timestamp(message, ptr::null_mut()));
                stay.note(it.partition, it.offset, checksum);
                message_destroy(message);
            }
            Ok(())
        })
    }
}

/// Gives `read` a new consumer that has subscribed, and closes it afterwards.
unsafe fn in_group<T>(
    library: &Library,
    settings: &[(&str, &str)],
    topic: &str,
    read: impl FnOnce(Handle) -> Result<T>,
) -> Result<T> {
    // SAFETY: the signatures are those of `rdkafka.h`, and nothing is used after it is destroyed.
    unsafe {
        bind! { library:
            new(c_int, Handle, *mut c_char, usize) -> Handle;
            poll_set_consumer(Handle) -> c_int;
            topic_partition_list_new(c_int) -> Handle;
            topic_partition_list_add(Handle, *const c_char, i32) -> Handle;
            subscribe(Handle, Handle) -> c_int;
            consumer_close(Handle) -> c_int;
            destroy(Handle);
        }
        let (config, mut error) =
            (crate::configure(library, &[settings, &ALWAYS].concat())?, [0; 256]);
        let (client, topics) =
            (new(CONSUMER, config, error.as_mut_ptr(), 256), topic_partition_list_new(1));
        ensure!(!client.is_null() && poll_set_consumer(client) == 0, "it cannot start");
        topic_partition_list_add(topics, CString::new(topic)?.as_ptr(), ANY_PARTITION);
        ensure!(subscribe(client, topics) == 0, "it cannot subscribe");
        let result = read(client)?;
        consumer_close(client);
        destroy(client);
        Ok(result)
    }
}

unsafe fn consume(library: &Library, client: Handle, count: u64) -> Result<String> {
    // SAFETY: the signatures are those of `rdkafka.h`, and nothing is used after it is destroyed.
    unsafe {
        bind! { library:
            queue_get_consumer(Handle) -> Handle;
            consume_batch_queue(Handle, c_int, *mut *mut Message, usize) -> isize;
            message_timestamp(*const Message, *mut c_int) -> i64;
            message_destroy(*mut Message);
            queue_destroy(Handle);
        }
        let (queue, mut batch) = (queue_get_consumer(client), [ptr::null_mut(); 1000]);
        let (mut sum, mut left, mut start) = (0_u64, count, None);
        while left > 0 {
            let wanted = if start.is_some() { left.min(1000) as usize } else { 1 };
            let taken =
                usize::try_from(consume_batch_queue(queue, 1000, batch.as_mut_ptr(), wanted))?;
            for &message in &batch[..taken] {
                let it = &*message;
                ensure!(it.error == 0, "it met error {}", it.error);
                sum = sum.wrapping_add(it.checksum(message_timestamp(message, ptr::null_mut())));
                message_destroy(message);
                start.get_or_insert_with(|| (bench::cpu_time(None), Instant::now()));
                left -= 1;
            }
        }
        let (cpu, start) = start.context("there were no records")?;
        let (cpu, wall) = (bench::cpu_time(None) - cpu, start.elapsed());
        queue_destroy(queue);
        Ok(format!("{} {} {sum}", cpu.as_nanos(), wall.as_nanos()))
    }
}
