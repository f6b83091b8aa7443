use std::fmt;
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};

use anyhow::{Result, bail};

use crate::cache;

/// A free port on loopback. No other chore takes it until this is dropped, even while the server
/// on it is down.
#[derive(Debug)]
pub struct Port {
    number: u16,
    _lock: File,
}

impl Port {
    /// Below the range from which the system numbers outgoing connections.
    pub(super) const FIRST: u16 = 21000;

    /// Reserves a port.
    pub fn reserve() -> Result<Self> {
        Self::reserve_from(Self::FIRST)
    }

    pub(super) fn reserve_from(first: u16) -> Result<Self> {
        let locks = cache::dir()?.join("ports");
        fs::create_dir_all(&locks)?;
        for number in (first..=u16::MAX).take(2000) {
            let lock = File::create(locks.join(number.to_string()))?;
            if lock.try_lock().is_ok() && TcpListener::bind((Ipv4Addr::LOCALHOST, number)).is_ok() {
                return Ok(Self { number, _lock: lock });
            }
        }
        bail!("no port from {first} up is free")
    }

    /// The port's number.
    pub fn number(&self) -> u16 {
        self.number
    }
}

/// Prints as `127.0.0.1:PORT`.
impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "127.0.0.1:{}", self.number)
    }
}
