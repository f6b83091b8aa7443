//! The producing cases. Values are not copied, and there are no reports unless each is waited for.

use std::ffi::{CString, c_char, c_int};
use std::ptr::null_mut;
use std::time::Duration;

use anyhow::{Result, ensure};
use bench::producing::{self, Round};
use libloading::Library;

use crate::Handle;

const PRODUCER: c_int = 0;
const ANY_PARTITION: i32 = -1;
const BLOCK_WHEN_FULL: c_int = 4;
const MINUTE_MS: c_int = 60_000;

/// A record that fails is missed when the topic's records are counted.
extern "C" fn ignore_report(_: Handle, _: Handle, _: Handle) {}

pub fn serve(library: &Library, args: &[String]) -> Result<()> {
    // SAFETY: `library` is librdkafka.
    producing::serve(args, |round| unsafe { run(library, round) })
}

unsafe fn run(library: &Library, round: &Round<'_>) -> Result<Duration> {
    let numbers = [round.batch_bytes, round.buffer_bytes / 1024, round.linger.as_millis() as usize];
    let [batch, buffer, linger] = numbers.map(|it| it.to_string());
    let settings = [
        ("bootstrap.servers", round.servers),
        ("enable.idempotence", "true"),
        ("compression.type", round.codec),
        ("batch.size", &batch),
        ("queue.buffering.max.kbytes", &buffer),
        ("queue.buffering.max.messages", "0"),
        ("linger.ms", &linger),
        ("socket.nagle.disable", "true"),
    ];
    // SAFETY: the signatures are those of `rdkafka.h`, the values outlive the client, and nothing is
    // used after it is destroyed.
    unsafe {
        bind! { library:
            conf_set_dr_msg_cb(Handle, extern "C" fn(Handle, Handle, Handle));
            new(c_int, Handle, *mut c_char, usize) -> Handle;
            topic_new(Handle, *const c_char, Handle) -> Handle;
            produce(Handle, i32, c_int, *const u8, usize, *const u8, usize, Handle) -> c_int;
            poll(Handle, c_int) -> c_int;
            flush(Handle, c_int) -> c_int;
            topic_destroy(Handle);
            destroy(Handle);
        }
        let (config, mut error) = (crate::configure(library, &settings)?, [0; 256]);
        if round.linger.is_zero() {
            conf_set_dr_msg_cb(config, ignore_report);
        }
        let client = new(PRODUCER, config, error.as_mut_ptr(), 256);
        ensure!(!client.is_null(), "it cannot start");
        let topic = topic_new(client, CString::new(round.topic)?.as_ptr(), null_mut());
        let send = |key: &'static [u8], value: &'static [u8]| {
            let (key, key_len, value, len) = (key.as_ptr(), key.len(), value.as_ptr(), value.len());
            produce(topic, ANY_PARTITION, BLOCK_WHEN_FULL, value, len, key, key_len, null_mut())
                == 0
        };
        ensure!(send(b"first", b"") && flush(client, MINUTE_MS) == 0, "the first record failed");

        let answer = if round.linger.is_zero() {
            round.latency(|key, value| {
                ensure!(send(key, value) && poll(client, MINUTE_MS) == 1, "a record failed");
                Ok(())
            })?
        } else {
            let start = bench::cpu_time(None);
            let is_sent = round.records().take(round.count).all(|(key, value)| send(key, value));
            ensure!(is_sent && flush(client, MINUTE_MS) == 0, "a record failed");
            bench::cpu_time(None) - start
        };
        topic_destroy(topic);
        destroy(client);
        Ok(answer)
    }
}
