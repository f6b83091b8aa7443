//! All that the consumer needs to know of Embassy.

use core::{cell::RefCell, net::Ipv4Addr, time::Duration};

use embassy_net::tcp::client::{TcpClient, TcpConnection};
use embassy_time::{Instant, Timer};
use embedded_nal_async::TcpConnect;
use kafka_consumer::Disconnect;
use kafka_consumer::embedded::{Address, Runtime};

/// A pool of `N` sockets, with so many bytes each to send from and to receive into.
pub struct Embassy<const N: usize, const TX: usize, const RX: usize>(
    pub &'static TcpClient<'static, N, TX, RX>,
);

impl<const N: usize, const TX: usize, const RX: usize> Runtime for Embassy<N, TX, RX> {
    type Lock<T> = RefCell<T>;
    type Stream = TcpConnection<'static, N, TX, RX>;

    async fn connect(&self, to: Address<'_>) -> Result<Self::Stream, Disconnect> {
        // If your brokers have names, call `Stack::dns_query` here.
        let ip: Ipv4Addr = to.host.parse().map_err(|_| Disconnect::Unresolved)?;
        self.0.connect((ip, to.port).into()).await.map_err(|_| Disconnect::Refused)
    }

    async fn sleep(&self, duration: Duration) {
        Timer::after_micros(duration.as_micros() as u64).await;
    }

    fn now(&self) -> Duration {
        Duration::from_micros(Instant::now().as_micros())
    }

    fn entropy(&self) -> [u8; 16] {
        crate::board::random_bytes()
    }
}
