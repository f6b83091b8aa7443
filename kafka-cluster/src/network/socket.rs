//! One TCP connection, from the lookup of its name until it is made.

use std::{
    io::{self, ErrorKind},
    net::SocketAddr,
    time::Duration,
    vec::{IntoIter, Vec},
};

use mio::{Interest, Registry, Token, net::TcpStream};
use socket2::{SockRef, TcpKeepalive};

/// Below the four minutes after which some load balancers forget an idle connection.
const KEEPALIVE: Duration = Duration::from_secs(60);

pub(super) enum Socket {
    Resolving { first_address: usize },
    Connecting { stream: TcpStream, untried: IntoIter<SocketAddr> },
    Connected(TcpStream),
    Failed,
}

impl Socket {
    /// Starts to connect, now that the host's addresses are known.
    pub fn resolve(
        &mut self,
        addresses: &[SocketAddr],
        port: u16,
        (registry, token): (&Registry, Token),
    ) -> io::Result<()> {
        let Self::Resolving { first_address } = *self else { return Ok(()) };
        let mut addresses = Vec::from(addresses);
        addresses.iter_mut().for_each(|address| address.set_port(port));
        let first = first_address % addresses.len().max(1);
        addresses.rotate_left(first);
        let error = ErrorKind::AddrNotAvailable.into();
        *self = Self::connect(addresses.into_iter(), error, (registry, token))?;
        Ok(())
    }

    /// The poller has reported an event for it. An address that refuses gives way to the next.
    pub fn handle_event(&mut self, place: (&Registry, Token)) -> io::Result<()> {
        *self = match std::mem::replace(self, Self::Failed) {
            Self::Connecting { stream, untried } => match stream.take_error()? {
                Some(error) => Self::connect(untried, error, place)?,
                None if stream.peer_addr().is_ok() => {
                    stream.set_nodelay(true)?;
                    let keepalive = TcpKeepalive::new().with_time(KEEPALIVE);
                    SockRef::from(&stream).set_tcp_keepalive(&keepalive)?;
                    Self::Connected(stream)
                }
                None => Self::Connecting { stream, untried },
            },
            other => other,
        };
        Ok(())
    }

    /// The stream, once the connection is made.
    pub fn stream(&mut self) -> Option<&mut TcpStream> {
        if let Self::Connected(stream) = self { Some(stream) } else { None }
    }

    /// `error` is the outcome if no address is left.
    fn connect(
        mut untried: IntoIter<SocketAddr>,
        mut error: io::Error,
        (registry, token): (&Registry, Token),
    ) -> io::Result<Self> {
        for address in untried.by_ref() {
            match TcpStream::connect(address) {
                Ok(mut stream) => {
                    registry.register(
                        &mut stream,
                        token,
                        Interest::READABLE | Interest::WRITABLE,
                    )?;
                    return Ok(Self::Connecting { stream, untried });
                }
                Err(refusal) => error = refusal,
            }
        }
        Err(error)
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use mio::{Events, Poll};

    use super::*;

    #[test]
    fn a_socket_starts_at_the_given_address_is_kept_alive_and_sends_at_once() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let mut poll = Poll::new().unwrap();
        let mut socket = Socket::Resolving { first_address: 3 };
        let other = SocketAddr::from(([127, 0, 0, 2], 0));
        socket.resolve(&[other, address], address.port(), (poll.registry(), Token(0))).unwrap();
        poll.poll(&mut Events::with_capacity(1), Some(Duration::from_secs(60))).unwrap();
        socket.handle_event((poll.registry(), Token(0))).unwrap();
        let stream = socket.stream().expect("the first attempt went to the listener");
        assert!(stream.nodelay().unwrap() && SockRef::from(&*stream).keepalive().unwrap());
    }
}
