//! Our coordinator and offset store behind one event loop, with their log appended to a file. Like
//! Kafka, it does not sync the file. It reads `TOPIC PARTITIONS`, and prints its port.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use kafka_group::coordinator::{self, Coordinator};
use kafka_group::wire::coordinator as group_wire;
use kafka_offsets::store::{self, Store};
use kafka_offsets::wire::{log as offset_wire, server as store_wire};
use kafka_wire::connection::{Incoming, Ticket, frame};
use kafka_wire::records::{BatchBuilder, NewRecord};
use kafka_wire::{ApiKey, EncodeError};
use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};

const LISTENER: Token = Token(usize::MAX);

struct Connection {
    stream: TcpStream,
    received: Vec<u8>,
    ticket: Option<Ticket>,
}

struct Host {
    coordinator: Coordinator,
    store: Store,
    log: Log,
}

struct Log {
    file: File,
    unwritten: Vec<u8>,
    filled: usize,
    end: i64,
    key: Vec<u8>,
    value: Vec<u8>,
}

fn main() -> Result<()> {
    let mut host = Host::new(File::create(std::env::args().nth(1).context("name the log")?)?)?;
    let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(256));
    let mut listener = TcpListener::bind(([127, 0, 0, 1], 0).into())?;
    poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
    println!("{}", listener.local_addr()?.port());

    let (mut connections, mut buffer, start) =
        (Vec::<Connection>::new(), vec![0; 1 << 16], Instant::now());
    loop {
        poll.poll(
            &mut events,
            host.coordinator.poll_timeout().map(|at| at.saturating_sub(start.elapsed())),
        )?;
        let (now, wall) = (start.elapsed(), SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as i64);
        host.coordinator.handle_timeout(now);
        for token in events.iter().map(|event| event.token()) {
            while token == LISTENER
                && let Ok((mut stream, _)) = listener.accept()
            {
                stream.set_nodelay(true)?;
                poll.registry().register(
                    &mut stream,
                    Token(connections.len()),
                    Interest::READABLE,
                )?;
                connections.push(Connection { stream, received: Vec::new(), ticket: None });
            }
            let Some(connection) = connections.get_mut(token.0) else { continue };
            // A client has one request in flight, which is far smaller than the buffer.
            match connection.stream.read(&mut buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
                read => connection.received.extend_from_slice(&buffer[..read?]),
            }
            if frame::len(&connection.received, 1 << 20)? == Some(connection.received.len()) {
                connection.ticket =
                    Some(host.serve(now, wall, token.0 as u64, &connection.received)?);
                connection.received.clear();
            }
        }
        host.answer(wall, &mut connections)?;
    }
}

impl Host {
    fn new(file: File) -> Result<Self> {
        let config = coordinator::Config::new().with_initial_rebalance_delay(Duration::ZERO);
        let mut coordinator = Coordinator::new(config.with_partitions(1), 1)?;
        let mut store = Store::new(store::Config::new().with_partitions(1))?;
        let line = io::stdin().lines().next().context("name the topic")??;
        let (topic, partitions) = line.split_once(' ').context("give its partitions")?;
        coordinator.set_topic(topic, [1; 16], partitions.parse()?);
        store.set_topic(topic, [1; 16], partitions.parse()?);
        coordinator.load(0);
        coordinator.finish_load(Duration::ZERO, 0);
        store.load(0);
        store.finish_load(0);
        let (unwritten, key, value) = (vec![0; 4 << 20], Vec::new(), Vec::new());
        Ok(Self { coordinator, store, log: Log { file, unwritten, filled: 0, end: 0, key, value } })
    }

    fn serve(&mut self, now: Duration, wall: i64, token: u64, frame: &[u8]) -> Result<Ticket> {
        let request = Incoming::parse(frame)?;
        let (api, version) = (request.api_key(), request.version());
        if api == ApiKey::OFFSET_COMMIT {
            let request = request.decode()?;
            let mut commit = store_wire::read_commit(&request, version);
            self.store.resolve(&mut commit);
            let committer = group_wire::committer(&request, version);
            let verdict = self.coordinator.validate_commit(now, &committer, commit.partitions());
            self.append_writes(wall)?;
            self.store.handle_commit(wall, token, commit, verdict);
        } else {
            let (body, client) = (request.body(), request.client_id());
            let request = group_wire::read_request(api, version, body, client, "/127.0.0.1")?;
            self.coordinator.handle_request(now, token, request);
        }
        self.append_writes(wall)?;
        Ok(request.ticket())
    }

    fn append_writes(&mut self, wall: i64) -> Result<()> {
        while let Some(write) = self.coordinator.poll_write() {
            let end = self.log.append(wall, write.records(), group_wire::write_record)?;
            self.coordinator.handle_appended(write.id(), end);
        }
        while let Some(write) = self.store.poll_write() {
            let encode =
                |record, key: &mut _, value: &mut _| offset_wire::write_record(&record, key, value);
            let (id, end) = (write.id(), self.log.append(wall, write.records(), encode)?);
            self.store.handle_appended(id, end);
        }
        Ok(())
    }

    fn answer(&mut self, wall: i64, connections: &mut [Connection]) -> Result<()> {
        self.append_writes(wall)?;
        let Log { file, unwritten, filled, end, .. } = &mut self.log;
        file.write_all(&unwritten[..std::mem::take(filled)])?;
        self.coordinator.handle_durable(0, *end);
        self.store.handle_durable(0, *end);
        while let Some((token, reply)) = self.coordinator.poll_reply() {
            connections[token as usize]
                .reply(|version, out| group_wire::write_reply(&reply, version, out))?;
        }
        while let Some((token, reply)) = self.store.poll_reply() {
            connections[token as usize]
                .reply(|version, out| store_wire::write_commit_reply(&reply, version, out))?;
        }
        Ok(())
    }
}

impl Connection {
    fn reply(
        &mut self,
        write: impl FnOnce(i16, &mut Vec<u8>) -> Result<(), EncodeError>,
    ) -> Result<()> {
        let ticket = self.ticket.take().context("no request waits")?;
        Ok(self.stream.write_all(&ticket.frame_with(|out| write(ticket.version(), out))?)?)
    }
}

impl Log {
    /// Adds one batch, and gives the position after it.
    fn append<R>(
        &mut self,
        wall: i64,
        records: impl IntoIterator<Item = R>,
        encode: impl Fn(R, &mut Vec<u8>, &mut Vec<u8>) -> Result<bool, EncodeError>,
    ) -> Result<i64> {
        let mut builder =
            BatchBuilder::new(&mut self.unwritten[self.filled..])?.with_base_offset(self.end);
        for record in records {
            self.key.clear();
            self.value.clear();
            let has_value = encode(record, &mut self.key, &mut self.value)?;
            builder.push(
                NewRecord::new(wall)
                    .with_key(Some(&self.key))
                    .with_value(has_value.then_some(&self.value)),
            )?;
        }
        self.end += i64::from(builder.record_count());
        self.filled += builder.finish().bytes().len();
        Ok(self.end)
    }
}
