//! A consumer with no allocator, on any board that can move bytes. It reads one topic until it
//! meets the value `stop`, and prints the events of Kafka's `VerifiableConsumer`.

#![no_std]
#![forbid(unsafe_code)]

mod frame;
mod report;

use core::fmt;
use core::time::Duration;

use kafka_consumer::assignor::Range;
use kafka_consumer::member::{self, CloseMode, Protocol};
use kafka_consumer::tracker;
use kafka_consumer::{Config, Consumer, Disconnect, Event, Fixed, Link, ProblemKind, Transmit};

pub use self::frame::Frame;
use self::report::Reporter;

/// One each for metadata, the coordinator, and fetches from a single broker.
pub const LINKS: usize = 3;
const PARTITIONS: usize = 8;
const FRAME_BYTES: usize = 4096;

/// What the consumer needs of its surroundings. Connections are numbered below [`LINKS`].
pub trait Board {
    /// Starts to connect, and later calls [`App::connected`] or [`App::closed`].
    fn connect(&mut self, connection: usize, host: &str, port: u16);
    /// Writes all of `bytes`.
    fn send(&mut self, connection: usize, bytes: &[u8]);
    /// Nothing more of this connection is to be passed on.
    fn close(&mut self, connection: usize);
    /// Writes to the console.
    fn print(&mut self, text: fmt::Arguments<'_>);
}

/// All the memory that there is, but for the stack.
pub struct App {
    consumer: Consumer<Fixed<PARTITIONS, LINKS>>,
    links: [Option<Link>; LINKS],
    arriving: [Frame<FRAME_BYTES>; LINKS],
    /// The fetched frame that the consumer has us keep, and its length.
    kept: ([u8; FRAME_BYTES], usize),
    request: [u8; 1536],
    reporter: Reporter,
}

/// What to do after a turn.
pub enum Next {
    /// Call again by this time, or when the network has news.
    Wait(Option<Duration>),
    /// The consumer has ended, well or not.
    Ended(bool),
}

impl App {
    /// Nothing has started.
    #[inline(always)]
    pub const fn vacant() -> Self {
        Self {
            consumer: Consumer::vacant(),
            links: [None; LINKS],
            arriving: [Frame::EMPTY; LINKS],
            kept: ([0; FRAME_BYTES], 0),
            request: [0; 1536],
            reporter: Reporter::NEW,
        }
    }

    /// `arguments` are `HOST:PORT TOPIC GROUP PROTOCOL UNIX_MS`, with the time at `now` = 0.
    // Not inlined, or the stack that configuring needs would stay taken for good.
    #[inline(never)]
    pub fn start(&mut self, now: Duration, arguments: &str) -> Option<()> {
        let mut words = arguments.split(' ');
        let [servers, topic, group, protocol, unix_ms] = [(); 5].map(|()| words.next());
        let group = match protocol? {
            "consumer" => member::Config::new(group?).with_protocol(Protocol::Consumer),
            _ => member::Config::new(group?)
                .with_assignors(&[&Range])
                .with_heartbeat_interval(Duration::from_millis(500)),
        };
        let offsets = tracker::Config::new().with_auto_commit_interval(Duration::from_secs(1));
        let config = Config::new(servers?)
            .with_client_id("firmware")
            .with_group(group)
            .with_offsets(offsets)
            .with_request_timeout(Duration::from_secs(90))
            .with_receive_capacity(FRAME_BYTES as u32);
        self.reporter.origin_ms = unix_ms?.parse().ok()?;
        self.consumer.configure(&config, self.reporter.origin_ms).ok()?;
        self.consumer.subscribe(now, [topic?]).ok()
    }

    /// A connection is made. A board without SASL needs no entropy.
    pub fn connected(&mut self, now: Duration, connection: usize) {
        self.links[connection].inspect(|&link| self.consumer.handle_connected(now, link, [0; 16]));
    }

    /// A connection could not be made, or has ended.
    pub fn closed(&mut self, now: Duration, connection: usize) {
        let link = self.links[connection].take();
        link.inspect(|&link| self.consumer.handle_closed(now, link, Disconnect::Closed));
    }

    /// Takes one byte. Of a frame that is too large for its buffer, the start is passed on.
    pub fn receive(&mut self, now: Duration, connection: usize, byte: u8) {
        if let Some((frame, link)) =
            self.arriving[connection].push(byte).zip(self.links[connection])
            && self.consumer.handle_frame(now, link, frame).is_some()
        {
            self.kept.0[..frame.len()].copy_from_slice(frame);
            self.kept.1 = frame.len();
        }
    }

    /// Deals with events and records, and does what the consumer asks.
    pub fn turn(&mut self, now: Duration, board: &mut impl Board) -> Next {
        loop {
            if let Some(well) = self.take_events(now, board) {
                return Next::Ended(well);
            }
            self.take_records(now, board);
            self.transmit(now, board);
            if !self.consumer.has_news() {
                return Next::Wait(self.consumer.poll_timeout());
            }
        }
    }

    /// How many records it has read.
    pub fn records(&self) -> u64 {
        self.consumer.statistics().records
    }

    /// Prints an event whose `fields` are JSON, each with a comma before it.
    pub fn report(
        &self,
        now: Duration,
        board: &mut impl Board,
        name: &str,
        fields: fmt::Arguments<'_>,
    ) {
        self.reporter.emit(now, board, name, fields);
    }

    fn take_events(&mut self, now: Duration, board: &mut impl Board) -> Option<bool> {
        while let Some(event) = self.consumer.poll_event(now) {
            self.reporter.event(now, board, &event);
            match event {
                Event::Closed | Event::Failed(_) => return Some(matches!(event, Event::Closed)),
                // There is no more memory to be had, so such a batch can only be passed over.
                Event::Problem(problem) if matches!(problem.kind(), ProblemKind::Batch { .. }) => {
                    let (mut name, topic) = ([0; 64], problem.topic()?);
                    let (name, partition) = (name.get_mut(..topic.len())?, problem.partition()?);
                    name.copy_from_slice(topic.as_bytes());
                    _ = self.consumer.skip_batch(str::from_utf8(name).ok()?, partition);
                }
                _ => {}
            }
        }
        None
    }

    fn take_records(&mut self, now: Duration, board: &mut impl Board) {
        let frame = &self.kept.0[..self.kept.1];
        while self.consumer.poll_batch(now).is_some() {
            // No codec is built in, so nothing needs scratch to be decompressed into.
            self.consumer.open_batch(frame, &mut [][..]);
            while let Some(record) = self.consumer.poll_record(now, frame, &[]) {
                self.reporter.record(now, board, &record);
                if record.value() == Some(b"stop") {
                    self.consumer.commit(now);
                    self.consumer.close(now, CloseMode::Default, Duration::from_secs(30));
                }
            }
        }
    }

    fn transmit(&mut self, now: Duration, board: &mut impl Board) {
        loop {
            match self.consumer.poll_transmit(now, &mut self.request) {
                Ok(Some(Transmit::Connect { link, host, port, .. })) => {
                    self.links[link.index()] = Some(link);
                    self.arriving[link.index()].clear();
                    board.connect(link.index(), host, port);
                }
                Ok(Some(Transmit::Send { link, len, .. })) => {
                    board.send(link.index(), &self.request[..len])
                }
                Ok(Some(Transmit::Close { link, .. })) => {
                    self.links[link.index()] = None;
                    board.close(link.index());
                }
                Ok(Some(_)) => self.kept.1 = 0,
                Ok(None) => return,
                Err(_) => {
                    self.report(now, board, "request_too_large", format_args!(""));
                    return self.consumer.close(now, CloseMode::Leave, Duration::from_secs(5));
                }
            }
        }
    }
}
