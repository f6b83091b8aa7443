//! Our coordinator and offset store behind one event loop, with their log appended to a file. Like
//! Kafka, it does not sync the file. It reads `TOPIC PARTITIONS`, and prints its port.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use kafka_group::coordinator::{self, Coordinator};
use kafka_group::service::{self, GroupService};
use kafka_group::wire::{coordinator as group_wire, service as service_wire};
use kafka_offsets::store::{self, Store};
use kafka_offsets::wire::server as store_wire;
use kafka_wire::ApiKey;
use kafka_wire::connection::{Incoming, Ticket, frame};
use kafka_wire::records::{BatchBuilder, NewRecord};
use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};

const LISTENER: Token = Token(usize::MAX);

struct Connection {
    stream: TcpStream,
    received: Vec<u8>,
    ticket: Option<Ticket>,
}

struct Host {
    service: GroupService,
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
            host.service.poll_timeout().map(|at| at.saturating_sub(start.elapsed())),
        )?;
        let (now, wall) = (start.elapsed(), SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as i64);
        host.service.handle_timeout(now);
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
        let coordinator = Coordinator::new(config.with_partitions(1), 1)?;
        let store = Store::new(store::Config::new().with_partitions(1))?;
        let mut service = GroupService::new(coordinator, store)?;
        let line = io::stdin().lines().next().context("name the topic")??;
        let (topic, partitions) = line.split_once(' ').context("give its partitions")?;
        service.set_topic(topic, [1; 16], partitions.parse()?);
        service.load(0);
        service.finish_load(Duration::ZERO, 0);
        let (unwritten, key, value) = (vec![0; 4 << 20], Vec::new(), Vec::new());
        Ok(Self { service, log: Log { file, unwritten, filled: 0, end: 0, key, value } })
    }

    fn serve(&mut self, now: Duration, wall: i64, token: u64, frame: &[u8]) -> Result<Ticket> {
        let request = Incoming::parse(frame)?;
        let (api, version) = (request.api_key(), request.version());
        if api == ApiKey::OFFSET_COMMIT {
            let request = request.decode()?;
            let commit = store_wire::read_commit(&request, version);
            let committer = group_wire::committer(&request, version);
            _ = self.service.handle_commit(now, wall, token, &committer, commit);
        } else {
            let (body, client) = (request.body(), request.client_id());
            let request = group_wire::read_request(api, version, body, client, "/127.0.0.1")?;
            self.service.handle_request(now, token, request);
        }
        Ok(request.ticket())
    }

    fn answer(&mut self, wall: i64, connections: &mut [Connection]) -> Result<()> {
        while let Some(write) = self.service.poll_write() {
            let (id, end) = (write.id(), self.log.append(wall, &write)?);
            self.service.handle_appended(id, end);
        }
        let Log { file, unwritten, filled, end, .. } = &mut self.log;
        file.write_all(&unwritten[..std::mem::take(filled)])?;
        self.service.handle_durable(0, *end);
        while let Some((token, reply)) = self.service.poll_reply() {
            connections[token as usize].reply(&reply)?;
        }
        Ok(())
    }
}

impl Connection {
    fn reply(&mut self, reply: &service::Reply) -> Result<()> {
        let ticket = self.ticket.take().context("no request waits")?;
        let (api, version) = (ticket.api_key(), ticket.version());
        let frame = ticket.frame_with(|out| service_wire::write_reply(reply, api, version, out))?;
        Ok(self.stream.write_all(&frame)?)
    }
}

impl Log {
    /// Adds one batch, and gives the position after it.
    fn append(&mut self, wall: i64, write: &service::Write<'_>) -> Result<i64> {
        let mut builder =
            BatchBuilder::new(&mut self.unwritten[self.filled..])?.with_base_offset(self.end);
        service_wire::write_records(write, &mut self.key, &mut self.value, |key, value| {
            builder.push(NewRecord::new(wall).with_key(Some(key)).with_value(value))?;
            anyhow::Ok(())
        })?;
        self.end += i64::from(builder.record_count());
        self.filled += builder.finish().bytes().len();
        Ok(self.end)
    }
}
