//! A whole driver on one thread: it moves bytes and keeps time, and knows nothing of Kafka.
//!
//! Usage: `mio_loop HOST:PORT TOPIC GROUP COUNT`. It prints so many records, commits and closes.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Read, Write};
use std::net::ToSocketAddrs;
use std::time::Duration;

use boot_time::Instant; // Unlike std's, it goes on while the computer sleeps.
use kafka_consumer::{Config, Consumer, Disconnect, Error, Event, Heap, Link, Transmit, member};
use mio::{Events, Interest, Poll, Token, net::TcpStream};

struct Socket {
    stream: TcpStream,
    /// SCRAM makes its nonce from this, so it is new for each connection and cannot be predicted.
    entropy: [u8; 16],
    unsent: Vec<u8>,
    received: Vec<u8>,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [servers, topic, group, count] = &args[..] else {
        return Err("usage: mio_loop HOST:PORT TOPIC GROUP COUNT".into());
    };
    let config = Config::new(servers).with_group(member::Config::new(group));
    let mut consumer = Consumer::<Heap>::new(&config, getrandom::u64()?)?;
    let (start, mut left) = (Instant::now(), count.parse::<std::num::NonZeroU64>()?.get());
    consumer.subscribe(start.elapsed(), [topic.as_str()])?;

    let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(16));
    let (mut sockets, mut frames) = (HashMap::<Link, Socket>::new(), HashMap::new());
    let (mut request, mut scratch) = (Vec::new(), Vec::new());
    loop {
        // 1. What the network brought.
        let now = start.elapsed();
        sockets.retain(|&link, socket| {
            let outcome = exchange(socket);
            if outcome.as_ref().is_ok_and(|&connected| connected) {
                consumer.handle_connected(now, link, socket.entropy);
            }
            // A frame that is still arriving is shown too, since that counts as progress.
            while let Some(len) = consumer.frame_len(now, link, &socket.received)
                && len <= socket.received.len()
            {
                let frame: Vec<u8> = socket.received.drain(..len).collect();
                frames.extend(consumer.handle_frame(now, link, &frame).map(|id| (id, frame)));
            }
            outcome
                .map_err(|error| consumer.handle_closed(now, link, Disconnect::from(&error)))
                .is_ok()
        });

        // 2. The application.
        while let Some(event) = consumer.poll_event(now) {
            match event {
                Event::Problem(problem) => eprintln!("{problem}"),
                Event::Failed(error) => return Err(error.into()),
                Event::Closed => return Ok(()),
                _ => {}
            }
        }
        while let Some(id) = consumer.poll_batch(now) {
            consumer.open_batch(&frames[&id], &mut scratch);
            while let Some(record) = consumer.poll_record(now, &frames[&id], &scratch) {
                let value = record.value().unwrap_or_default().escape_ascii();
                println!("{}@{}: {value}", record.partition(), record.offset());
                left -= 1;
                if left == 0 {
                    consumer.commit(now);
                    consumer.close(now, member::CloseMode::Default, Duration::from_secs(10));
                }
            }
        }

        // 3. What the consumer asks for.
        loop {
            match consumer.poll_transmit(now, &mut request) {
                Ok(Some(Transmit::Connect { link, host, port, first_address, .. })) => {
                    match open(&poll, host, port, first_address) {
                        Ok(socket) => _ = sockets.insert(link, socket),
                        Err(error) => consumer.handle_closed(now, link, Disconnect::from(&error)),
                    }
                }
                Ok(Some(Transmit::Send { link, len, .. })) => {
                    let socket = sockets.get_mut(&link).ok_or("the link is open")?;
                    socket.unsent.extend_from_slice(&request[..len]);
                    // A failure shows again on the next turn.
                    _ = flush(socket);
                }
                Ok(Some(Transmit::Close { link, .. })) => _ = sockets.remove(&link),
                Ok(Some(Transmit::Release { frame, .. })) => _ = frames.remove(&frame),
                Err(Error::BufferTooSmall { needed, .. }) => request.resize(needed, 0),
                _ => break,
            }
        }

        // 4. Sleep.
        let wake = if consumer.has_news() { Some(now) } else { consumer.poll_timeout() };
        match poll.poll(&mut events, wake.map(|at| at.saturating_sub(start.elapsed()))) {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error.into()),
            _ => {}
        }
    }
}

fn open(poll: &Poll, host: &str, port: u16, first_address: usize) -> io::Result<Socket> {
    // If this address fails, the consumer's next attempt names the one after it.
    let addresses = Vec::from_iter((host, port).to_socket_addrs()?);
    let address =
        addresses[first_address.checked_rem(addresses.len()).ok_or(ErrorKind::NotFound)?];
    let mut stream = TcpStream::connect(address)?;
    poll.registry().register(&mut stream, Token(0), Interest::READABLE | Interest::WRITABLE)?;
    let mut entropy = [0; 16];
    getrandom::fill(&mut entropy)?;
    Ok(Socket { stream, entropy, unsent: Vec::new(), received: Vec::new() })
}

/// Writes and reads all that can be, and says whether the socket is connected.
fn exchange(socket: &mut Socket) -> io::Result<bool> {
    if socket.stream.peer_addr().is_err() {
        return socket.stream.take_error()?.map_or(Ok(false), Err);
    }
    flush(socket)?;
    match socket.stream.read_to_end(&mut socket.received) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(true),
        other => Err(other.err().unwrap_or(ErrorKind::UnexpectedEof.into())),
    }
}

fn flush(socket: &mut Socket) -> io::Result<()> {
    while !socket.unsent.is_empty() {
        match socket.stream.write(&socket.unsent) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => break,
            written => _ = socket.unsent.drain(..written?),
        }
    }
    Ok(())
}
