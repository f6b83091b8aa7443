//! What both drivers do to make a connection that lasts.

use std::{collections::BTreeMap, io, net::SocketAddr, string::String, time::Duration, vec::Vec};

use socket2::{SockRef, TcpKeepalive};

/// Below the four minutes after which some load balancers forget an idle connection.
const KEEPALIVE: Duration = Duration::from_secs(60);

pub(crate) fn tune(socket: SockRef<'_>) -> io::Result<()> {
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))
}

/// One attempt to connect to a host.
#[derive(Debug, Clone)]
pub(crate) struct Attempt {
    pub host: String,
    pub port: u16,
    first: usize,
}

impl Attempt {
    /// The host's addresses, in the order in which to try them.
    pub fn arrange(&self, addresses: impl Iterator<Item = SocketAddr>) -> Vec<SocketAddr> {
        let mut addresses = Vec::from_iter(addresses);
        let first = self.first % addresses.len().max(1);
        addresses.rotate_left(first);
        addresses
    }
}

/// Which address of each host to start with. One that drops packets takes all of an attempt's time,
/// so the next attempt starts after it.
#[derive(Debug, Default)]
pub(super) struct Rotation(BTreeMap<String, usize>);

impl Rotation {
    pub fn attempt(&self, host: &str, port: u16) -> Attempt {
        Attempt { host: host.into(), port, first: self.0.get(host).copied().unwrap_or(0) }
    }

    pub fn give_up(&mut self, attempt: Attempt) {
        let first = self.0.entry(attempt.host).or_default();
        *first = (*first).max(attempt.first + 1);
    }
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn attempts_that_time_out_together_move_a_host_on_by_one_address() {
        let addresses = [1, 2, 3].map(|last| SocketAddr::from(([127, 0, 0, last], 9092)));
        let mut rotation = Rotation::default();
        for first in [0, 1, 2, 0] {
            let attempts = [(); 3].map(|()| rotation.attempt("a", 9092));
            assert_eq!(attempts[0].arrange(addresses.into_iter())[0], addresses[first]);
            attempts.into_iter().for_each(|attempt| rotation.give_up(attempt));
        }
        assert_eq!(rotation.attempt("b", 9092).arrange(addresses.into_iter()), addresses);
        assert_eq!(rotation.attempt("a", 9092).arrange([].into_iter()), []);
    }

    #[test]
    fn a_socket_is_kept_alive_and_sends_at_once() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        tune((&stream).into()).unwrap();
        assert!(stream.nodelay().unwrap() && SockRef::from(&stream).keepalive().unwrap());
    }
}
