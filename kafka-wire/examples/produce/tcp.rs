//! The producer's [`Host`] on `std::net`.

use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use super::producer::{Host, SOCKETS};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Tcp {
    sockets: [Option<TcpStream>; SOCKETS],
    origin: Instant,
}

impl Default for Tcp {
    fn default() -> Self {
        Self { sockets: Default::default(), origin: Instant::now() }
    }
}

impl Tcp {
    fn socket(&self, socket: usize) -> io::Result<&TcpStream> {
        self.sockets[socket].as_ref().ok_or(io::ErrorKind::NotConnected.into())
    }
}

impl Host for Tcp {
    type Error = io::Error;

    fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    fn sleep(&mut self, time: Duration) {
        std::thread::sleep(time);
    }

    fn entropy(&mut self) -> io::Result<[u8; 16]> {
        let mut entropy = [0; 16];
        getrandom::fill(&mut entropy)?;
        Ok(entropy)
    }

    fn connect(&mut self, socket: usize, host: &str, port: u16) -> io::Result<()> {
        let stream = match host.parse::<IpAddr>() {
            Ok(ip) => TcpStream::connect_timeout(&SocketAddr::new(ip, port), CONNECT_TIMEOUT)?,
            // The system's resolver allocates, so it is asked only for names.
            Err(_) => TcpStream::connect((host, port))?,
        };
        stream.set_nodelay(true)?;
        stream.set_write_timeout(Some(CONNECT_TIMEOUT))?;
        self.sockets[socket] = Some(stream);
        Ok(())
    }

    fn write(&mut self, socket: usize, bytes: &[u8]) -> io::Result<()> {
        self.socket(socket)?.write_all(bytes)
    }

    fn read(&mut self, socket: usize, buf: &mut [u8], wait: Duration) -> io::Result<Option<usize>> {
        use io::ErrorKind::{Interrupted, TimedOut, WouldBlock};

        let mut stream = self.socket(socket)?;
        stream.set_read_timeout(Some(wait.max(Duration::from_millis(1))))?;
        match stream.read(buf) {
            Err(error) if matches!(error.kind(), Interrupted | TimedOut | WouldBlock) => Ok(None),
            result => result.map(Some),
        }
    }
}
