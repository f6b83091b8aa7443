//! The server on real files, without its sockets. A copy of the example needs none of this.

mod damage;
pub mod disk;
mod faults;
mod released;

use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::{env, fs, process};

use kafka_offsets::store::Stability;

use crate::Result;
use crate::server::Server;

/// A temporary folder for one log.
struct Folder(PathBuf);

impl Folder {
    fn new() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("durable-{}-{}", process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let path = env::temp_dir().canonicalize().unwrap().join(name);
        fs::create_dir(&path).unwrap();
        Self(path)
    }

    fn log(&self) -> PathBuf {
        self.0.join("groups.log")
    }

    fn beside(&self, extension: &str) -> PathBuf {
        self.log().with_added_extension(extension)
    }

    fn read(&self) -> Vec<u8> {
        fs::read(self.log()).unwrap()
    }

    fn write(&self, bytes: &[u8]) {
        // Emptying the file first would make ext4 flush it.
        let file = fs::File::options().write(true).create(true).truncate(false).open(self.log());
        let file = file.unwrap();
        file.write_all_at(bytes, 0).unwrap();
        file.set_len(bytes.len() as u64).unwrap();
    }

    fn salvage(&self, position: Option<u64>) -> Result<Server> {
        Server::open(&self.log(), position, 0, [("orders".into(), 4)].into())
    }

    fn open(&self) -> Result<Server> {
        self.salvage(None)
    }

    fn open_on(&self, bytes: &[u8]) -> Result<Server> {
        self.write(bytes);
        self.open()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}

/// Sends version 2 of OffsetCommit, for the group `g` and the topic `orders`.
fn send_commit(server: &mut Server, partition: i32, offset: i64, note: &str) -> Receiver<Vec<u8>> {
    let string = |text: &str| [&(text.len() as i16).to_be_bytes(), text.as_bytes()].concat();
    let one = 1_i32.to_be_bytes();
    let header = [&[0, 8, 0, 2][..], &one, &string("test")].concat();
    // No generation, member or retention.
    let group = [&string("g")[..], &[0xff; 4], &string(""), &[0xff; 8]].concat();
    let topic = [&one[..], &string("orders"), &one, &partition.to_be_bytes()].concat();
    let body = [header, group, topic, offset.to_be_bytes().into(), string(note)].concat();
    let (sender, reply) = mpsc::channel();
    let frame = [&(body.len() as i32).to_be_bytes(), &body[..]].concat();
    server.handle_request((frame, sender)).unwrap();
    reply
}

fn error_code(reply: &Receiver<Vec<u8>>) -> i16 {
    i16::from_be_bytes(*reply.try_recv().unwrap().last_chunk().unwrap())
}

/// Commits for partitions 0 and 1 in one write of two batches, and gives the error code of both.
fn commit(server: &mut Server, offset: i64) -> i16 {
    let replies = [0, 1].map(|partition| send_commit(server, partition, offset, ""));
    server.flush().unwrap();
    let [first, second] = replies.each_ref().map(error_code);
    assert_eq!(first, second);
    first
}

/// The offset that is served for partition 0.
fn offset(server: &Server) -> Option<i64> {
    let offsets = server.service.fetch("g", None, -1, Stability::Required).unwrap();
    let mut rows = offsets.partitions("orders");
    rows.find(|row| row.0 == 0).map(|(_, offset)| offset.unwrap().offset())
}

/// Every group and offset, as text.
fn state(server: &Server) -> String {
    let groups = Vec::from_iter(server.service.coordinator().snapshot(0).unwrap());
    let offsets = Vec::from_iter(server.service.store().snapshot(0).unwrap());
    let mut records: Vec<_> = groups.iter().map(|record| format!("{record:?}")).collect();
    records.extend(offsets.iter().map(|record| format!("{record:?}")));
    records.sort();
    records.join("\n")
}
