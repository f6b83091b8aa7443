//! The tokio driver's own task: sockets and a timer, and no knowledge of Kafka.

use std::{
    boxed::Box,
    future::poll_fn,
    io::{self, ErrorKind, Read, Write},
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
    vec::Vec,
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::{TcpStream, lookup_host},
    sync::Notify,
    time::sleep,
};

use crate::{
    Link,
    driver::{
        dialing::{Attempt, tune},
        network::{Network, Sockets, slot, unresolved},
    },
};

enum Socket {
    Connecting(Pin<Box<dyn Future<Output = io::Result<TcpStream>> + Send>>),
    Connected(TcpStream),
}

pub(super) async fn run(mut network: Network, stirred: Arc<Notify>) {
    let mut sockets = Vec::new();
    while let Some(timeout) = network.turn(&mut sockets) {
        let mut timer = pin!(sleep(timeout.unwrap_or(Duration::MAX)));
        let mut stirred = pin!(stirred.notified());
        poll_fn(|cx| {
            let mut has_moved = false;
            for (index, place) in sockets.iter_mut().enumerate() {
                match place.as_mut().map_or(Ok(false), |it| serve(it, index, &mut network, cx)) {
                    Ok(learnt) => has_moved |= learnt,
                    Err(error) => {
                        *place = None;
                        network.fail(index, &error);
                    }
                }
            }
            if has_moved || stirred.as_mut().poll(cx).is_ready() {
                return Poll::Ready(());
            }
            timer.as_mut().poll(cx)
        })
        .await;
    }
}

/// Says whether the machine has learnt anything.
fn serve(
    socket: &mut Socket,
    index: usize,
    network: &mut Network,
    cx: &mut Context<'_>,
) -> io::Result<bool> {
    loop {
        match socket {
            Socket::Connecting(connecting) => match connecting.as_mut().poll(cx)? {
                Poll::Ready(stream) => *socket = Socket::Connected(stream),
                Poll::Pending => return Ok(false),
            },
            Socket::Connected(stream) => {
                let mut socket = Polled { stream: Pin::new(stream), cx };
                network.flush(index, &mut socket)?;
                return network.serve(index, &mut socket);
            }
        }
    }
}

impl Sockets for Vec<Option<Socket>> {
    fn open(&mut self, link: Link, attempt: Attempt) {
        let connecting = async move {
            let found = lookup_host((&*attempt.host, attempt.port)).await.map_err(unresolved)?;
            let stream = TcpStream::connect(&attempt.arrange(found)[..]).await?;
            tune((&stream).into()).map(|()| stream)
        };
        *slot(self, link.index()) = Some(Socket::Connecting(Box::pin(connecting)));
    }

    fn close(&mut self, index: usize) {
        self[index] = None;
    }
}

/// A stream that wakes the task where it would block.
struct Polled<'a, 'b> {
    stream: Pin<&'a mut TcpStream>,
    cx: &'a mut Context<'b>,
}

impl Read for Polled<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut buffer = ReadBuf::new(buffer);
        now(self.stream.as_mut().poll_read(self.cx, &mut buffer)).map(|()| buffer.filled().len())
    }
}

impl Write for Polled<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        now(self.stream.as_mut().poll_write(self.cx, bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn now<T>(poll: Poll<io::Result<T>>) -> io::Result<T> {
    match poll {
        Poll::Ready(result) => result,
        Poll::Pending => Err(ErrorKind::WouldBlock.into()),
    }
}
