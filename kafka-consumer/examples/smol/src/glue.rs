//! All that the consumer needs to know of smol and TLS.

use std::{sync::Mutex, time::Duration};

use embedded_io_adapters::futures_03::FromFutures;
use futures_rustls::{TlsConnector, client::TlsStream};
use kafka_consumer::{Disconnect, embedded};
use smol::net::{TcpStream, resolve};

/// Unlike `std`'s, this `Instant` goes on while the computer sleeps.
pub struct Smol(pub TlsConnector, pub boot_time::Instant);

impl embedded::Runtime for Smol {
    type Lock<T> = Mutex<T>;
    type Stream = FromFutures<TlsStream<TcpStream>>;
    const HAS_TLS: bool = true;
    const IS_REAL_TIME: bool = true;

    async fn connect(&self, to: embedded::Address<'_>) -> Result<Self::Stream, Disconnect> {
        let addresses = resolve((to.host, to.port)).await.unwrap_or_default();
        let socket = TcpStream::connect(to.choose(&addresses)?).await?;
        socket.set_nodelay(true)?;
        let name = to.host.to_owned().try_into().map_err(|_| Disconnect::Tls)?;
        Ok(FromFutures::new(self.0.connect(name, socket).await?))
    }

    async fn sleep(&self, duration: Duration) {
        smol::Timer::after(duration).await;
    }

    fn now(&self) -> Duration {
        self.1.elapsed()
    }

    fn entropy(&self) -> [u8; 16] {
        rand::random()
    }
}
