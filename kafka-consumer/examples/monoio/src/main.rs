//! A driver on io_uring, where the kernel owns a buffer while it reads into it. Each frame is read
//! into a buffer of its own, which is then kept for as long as the consumer asks, with no copy.
//! Between two reads the consumer is shown what has come, since that counts as progress.
//!
//! Usage: `monoio-example HOST:PORT TOPIC GROUP COUNT`. It prints so many records, commits and
//! closes.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::net::ToSocketAddrs;
use std::time::Duration;

use boot_time::Instant; // Unlike std's, it goes on while the computer sleeps.
use kafka_consumer::{Config, Consumer, Disconnect, Error, Event, Heap, Link, Transmit, member};
use local_sync::mpsc::unbounded::{Tx, channel};
use local_sync::oneshot;
use monoio::buf::IoBufMut;
use monoio::io::{AsyncReadRent, AsyncWriteRent, AsyncWriteRentExt, Splitable};
use monoio::net::{TcpStream, tcp::TcpOwnedWriteHalf};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The bytes that give a frame's length.
const PREFIX: usize = 4;

enum News {
    Connected(TcpOwnedWriteHalf),
    /// The start of a frame, or all of it. Its reader waits to get it back, with how long it is to
    /// become.
    Bytes(Vec<u8>, oneshot::Sender<(Vec<u8>, usize)>),
    Closed(Disconnect),
}

fn main() -> Result {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [servers, topic, group, count] = &args[..] else {
        return Err("usage: monoio-example HOST:PORT TOPIC GROUP COUNT".into());
    };
    let config = Config::new(servers).with_group(member::Config::new(group));
    let mut consumer = Consumer::new(&config, getrandom::u64()?)?;
    consumer.subscribe(Duration::ZERO, [topic.as_str()])?;
    let mut runtime =
        monoio::RuntimeBuilder::<monoio::IoUringDriver>::new().enable_timer().build()?;
    runtime.block_on(drive(consumer, count.parse::<std::num::NonZeroU64>()?.get()))
}

async fn drive(mut consumer: Consumer<Heap>, mut left: u64) -> Result {
    let (start, (tell, mut news)) = (Instant::now(), channel());
    let (mut writers, mut frames) =
        (HashMap::<Link, TcpOwnedWriteHalf>::new(), HashMap::<_, Vec<u8>>::new());
    let (mut request, mut scratch) = (Vec::new(), Vec::new());
    loop {
        let now = start.elapsed();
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

        loop {
            match consumer.poll_transmit(now, &mut request) {
                Ok(Some(Transmit::Connect { link, host, port, first_address, .. })) => {
                    let (address, tell) = ((host.to_owned(), port), tell.clone());
                    monoio::spawn(async move {
                        if let Err(error) = listen(link, address, first_address, &tell).await {
                            _ = tell.send((link, News::Closed(Disconnect::from(&error))));
                        }
                    });
                }
                Ok(Some(Transmit::Send { link, len, .. })) => {
                    let writer = writers.get_mut(&link).ok_or("the link is open")?;
                    // The reader meets the same failure, and tells of it.
                    request = writer.write_all(request.slice_mut(..len)).await.1.into_inner();
                }
                // The broker then closes its side, which ends the reader.
                Ok(Some(Transmit::Close { link, .. })) => {
                    if let Some(mut writer) = writers.remove(&link) {
                        _ = writer.shutdown().await;
                    }
                }
                Ok(Some(Transmit::Release { frame, .. })) => _ = frames.remove(&frame),
                Err(Error::BufferTooSmall { needed, .. }) => request.resize(needed, 0),
                _ => break,
            }
        }

        let wake = if consumer.has_news() { Some(now) } else { consumer.poll_timeout() };
        let wait = wake.map_or(Duration::from_secs(60), |at| at.saturating_sub(start.elapsed()));
        let Ok(Some((link, news))) = monoio::time::timeout(wait, news.recv()).await else {
            continue;
        };
        let now = start.elapsed();
        match news {
            News::Connected(writer) => {
                writers.insert(link, writer);
                // SCRAM makes its nonce from this, so nobody must be able to predict it.
                let mut entropy = [0; 16];
                getrandom::fill(&mut entropy)?;
                consumer.handle_connected(now, link, entropy);
            }
            News::Bytes(bytes, reader) => match consumer.frame_len(now, link, &bytes) {
                Some(len) if len == bytes.len() => {
                    frames.extend(consumer.handle_frame(now, link, &bytes).map(|id| (id, bytes)));
                    _ = reader.send((Vec::new(), PREFIX));
                }
                Some(len) => _ = reader.send((bytes, len)),
                None if bytes.len() < PREFIX => _ = reader.send((bytes, PREFIX)),
                // It is no frame, or the link has closed. With no answer, the reader ends.
                None => {}
            },
            News::Closed(cause) => {
                writers.remove(&link);
                consumer.handle_closed(now, link, cause);
            }
        }
    }
}

/// Connects, and passes on what comes until the connection fails or is no longer wanted.
async fn listen(
    link: Link,
    address: (String, u16),
    first_address: usize,
    tell: &Tx<(Link, News)>,
) -> io::Result<()> {
    // If this address fails, the consumer's next attempt names the one after it.
    let addresses = Vec::from_iter(address.to_socket_addrs()?);
    let address =
        addresses[first_address.checked_rem(addresses.len()).ok_or(ErrorKind::NotFound)?];
    let (mut reader, writer) = TcpStream::connect_addr(address).await?.into_split();
    _ = tell.send((link, News::Connected(writer)));
    let mut next = Ok((Vec::new(), PREFIX));
    while let Ok((mut bytes, len)) = next {
        // The buffer grows with what has come, and not with what the peer announces.
        let filled = bytes.len();
        let end = len.min(filled * 4 + 65_536);
        bytes.reserve_exact(end - filled);
        let (read, bytes) = reader.read(bytes.slice_mut(filled..end)).await;
        if read? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let (answer, answered) = oneshot::channel();
        _ = tell.send((link, News::Bytes(bytes.into_inner(), answer)));
        next = answered.await;
    }
    Ok(())
}
