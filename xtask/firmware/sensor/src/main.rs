//! The producer on a Cortex-M4 with no allocator and no wall clock. Its command line is
//! `HOST:PORT TOPIC COUNT`, and it sends so many readings. Each UART is one connection to the one broker.

#![no_std]
#![no_main]

use core::time::Duration;

use app::Frame;
use cortex_m_semihosting::{heprintln, hprintln};
use kafka_producer::{
    Compression, Config, Event, Fixed, Link, Machine, Producer, Record, Transmit,
};
use mps2::{Line, Memory, exit};
use static_cell::StaticCell;

/// One for metadata, and one for records.
const LINKS: usize = 2;

static SENSOR: StaticCell<Sensor> = StaticCell::new();

/// All the memory that there is, but for the stack.
struct Sensor {
    producer: Producer<Fixed<1, 8, LINKS>>,
    links: [Option<Link>; LINKS],
    arriving: [Frame<1024>; LINKS],
    request: [u8; 1536],
    written: u32,
}

#[cortex_m_rt::entry]
fn main() -> ! {
    exit(run().is_some())
}

fn run() -> Option<()> {
    mps2::start_clock();
    let (sensor, mut arguments) = (Sensor::vacant(), [0; 256]);
    let mut words = mps2::command_line(&mut arguments)?.split(' ');
    let (servers, topic, count) = (words.next()?, words.next()?, words.next()?.parse().ok()?);
    sensor.configure(servers)?;

    let (mut lines, mut sent) = (core::array::from_fn(Line::new), 0_u32);
    while !sensor.producer.is_stopped() {
        let now = mps2::now();
        let has_news = sensor.receive(now, &mut lines);
        if !has_news && sensor.producer.poll_timeout().is_none_or(|due| due > now) && sent > 0 {
            continue;
        }
        sensor.take_reports()?;
        while sent < count {
            let digits =
                [5, 4, 3, 2, 1, 0].map(|place| b'0' + (sent / 10_u32.pow(place) % 10) as u8);
            match sensor.producer.send(now, &Record::new(topic, &digits).with_key(&digits[5..])) {
                Ok(_) => sent += 1,
                Err(refusal) if refusal.is_temporary() => break,
                Err(_) => return None,
            }
        }
        if sensor.written == count {
            sensor.producer.close(now, Duration::from_secs(5));
        }
        sensor.transmit(now, &mut lines)?;
    }

    let Memory { flash, statics, stack } = Memory::measure();
    hprintln!(
        r#"{{"timestamp":0,"name":"shutdown_complete","flash":{},"statics":{},"stack":{}}}"#,
        flash,
        statics,
        stack
    );
    Some(())
}

impl Sensor {
    // This and the next are not inlined, or the stack that they need would stay taken for good.
    #[inline(never)]
    fn vacant() -> &'static mut Self {
        SENSOR.init_with(|| Self {
            producer: Producer::vacant(),
            links: [None; LINKS],
            arriving: [Frame::EMPTY; LINKS],
            request: [0; 1536],
            written: 0,
        })
    }

    #[inline(never)]
    fn configure(&mut self, servers: &str) -> Option<()> {
        let config =
            Config::new(servers).with_client_id("sensor").with_compression(Compression::Lz4);
        // The seed only spreads retries and unkeyed records. Give each device its own.
        self.producer.configure(&config, 1).ok()
    }

    /// Says whether the producer has had news.
    fn receive(&mut self, now: Duration, lines: &mut [Line; LINKS]) -> bool {
        let mut has_news = false;
        for ((line, arriving), link) in lines.iter_mut().zip(&mut self.arriving).zip(self.links) {
            let frame = line.read().and_then(|(byte, _)| arriving.push(byte));
            let Some(link) = link else { continue };
            if let Some(frame) = frame {
                self.producer.handle_frame(now, link, frame);
                has_news = true;
            }
            if line.poll_connected() {
                // Zeros do only because there is no login.
                self.producer.handle_connected(now, link, [0; 16]);
                has_news = true;
            }
        }
        has_news
    }

    /// Gives `None` if a record has failed.
    fn take_reports(&mut self) -> Option<()> {
        while let Some(event) = self.producer.poll_event() {
            if let Event::Ended(report) = event {
                self.written += report.outcome.map(|_| report.count).ok()?;
            }
        }
        Some(())
    }

    fn transmit(&mut self, now: Duration, lines: &mut [Line; LINKS]) -> Option<()> {
        while let Some(transmit) = self.producer.poll_transmit(now, &mut self.request).ok()? {
            match transmit {
                Transmit::Connect { link, .. } => {
                    self.links[link.index()] = Some(link);
                    self.arriving[link.index()].clear();
                    lines[link.index()].connect();
                }
                Transmit::Send { link, len, .. } => lines[link.index()].send(&self.request[..len]),
                Transmit::Close { link, .. } => {
                    self.links[link.index()] = None;
                    lines[link.index()].close();
                }
                _ => {}
            }
        }
        Some(())
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    heprintln!("panicked");
    exit(false)
}
