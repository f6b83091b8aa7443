//! The consumer on Embassy and `embassy-net`, with no allocator. `glue.rs` is all that is particular
//! to that runtime, and `board` stands in for a chip's HAL.
//!
//! Its command line is `ADDRESS:PORT TOPIC GROUP PROTOCOL`. It reads the topic until it meets the
//! value `stop`, and logs with `defmt`.

#![no_std]
#![no_main]

mod application;
mod board;
mod glue;

use core::time::Duration;

use defmt::{error, info, unwrap};
use embassy_executor::Spawner;
use embassy_net::tcp::client::{TcpClient, TcpClientState};
use embassy_net::{Ipv4Address, Ipv4Cidr, Runner, Stack, StackResources, StaticConfigV4};
use kafka_consumer::assignor::Range;
use kafka_consumer::embedded::{self, Buffers};
use kafka_consumer::member::{self, Protocol};
use kafka_consumer::{Config, ConfigError, Consumer, Fixed, tracker};
use static_cell::{ConstStaticCell, StaticCell};

use self::{board::Ethernet, glue::Embassy};

const PARTITIONS: usize = 8;
/// One each for metadata, the coordinator, and fetches from a single broker.
const LINKS: usize = 3;
const FRAMES: usize = 1;
/// The bytes that each TCP socket has to send from, and to receive into.
const TX: usize = 1024;
const RX: usize = 2048;

type Storage = Fixed<PARTITIONS, LINKS, FRAMES>;
type Client = embedded::Client<'static, Embassy<LINKS, TX, RX>, Storage>;

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    let stack = start_tcp_ip(spawner);
    let mut line = [0; 256];
    let mut words = unwrap!(mps2::command_line(&mut line)).split(' ');
    let [servers, topic, group, protocol] = [(); 4].map(|()| unwrap!(words.next()));
    let client = unwrap!(make_client(stack, vacant_consumer(), servers, group, protocol));
    unwrap!(client.subscribe([topic]));
    spawner.spawn(unwrap!(network_task(client).ok()));
    spawner.spawn(unwrap!(application_task(client).ok()));
}

#[embassy_executor::task]
async fn tcp_ip_task(runner: &'static mut Runner<'static, Ethernet>) {
    runner.run().await
}

/// Heartbeats, commits and fetches go on here, whatever the application awaits.
#[embassy_executor::task]
async fn network_task(client: &'static Client) {
    client.run().await;
}

#[embassy_executor::task]
async fn application_task(client: &'static Client) {
    let outcome = application::consume(client).await;
    match &outcome {
        Ok(()) => {
            let mps2::Memory { flash, statics, stack } = mps2::Memory::measure();
            info!("Used flash: {}, statics: {}, stack: {}", flash, statics, stack);
        }
        Err(error) => error!("Failed: {}", error),
    }
    mps2::exit(outcome.is_ok())
}

// The functions below are not inlined, so that each has the stack to itself.

#[inline(never)]
fn start_tcp_ip(spawner: Spawner) -> Stack<'static> {
    static SOCKETS: StaticCell<StackResources<LINKS>> = StaticCell::new();
    static RUNNER: StaticCell<Runner<'static, Ethernet>> = StaticCell::new();

    let ethernet = board::start([0x02, 0, 0, 0, 0, 1]);
    // The guest's address on QEMU's user network. With no gateway, it reaches only that network.
    let config = embassy_net::Config::ipv4_static(StaticConfigV4 {
        address: Ipv4Cidr::new(Ipv4Address::new(10, 0, 2, 15), 24),
        gateway: None,
        dns_servers: Default::default(),
    });
    let seed = u64::from_le_bytes(board::random_bytes());
    let (stack, runner) =
        embassy_net::new(ethernet, config, SOCKETS.init_with(StackResources::new), seed);
    spawner.spawn(unwrap!(tcp_ip_task(RUNNER.init(runner)).ok()));
    stack
}

/// It is filled at run time: as a constant it would take as much flash as RAM.
#[inline(never)]
fn vacant_consumer() -> &'static mut Consumer<Storage> {
    static CONSUMER: StaticCell<Consumer<Storage>> = StaticCell::new();
    CONSUMER.init_with(Consumer::vacant)
}

#[inline(never)]
fn make_client(
    stack: Stack<'static>,
    consumer: &'static mut Consumer<Storage>,
    servers: &str,
    group: &str,
    protocol: &str,
) -> Result<&'static Client, ConfigError> {
    static TCP_BUFFERS: ConstStaticCell<TcpClientState<LINKS, TX, RX>> =
        ConstStaticCell::new(TcpClientState::new());
    static TCP: StaticCell<TcpClient<'static, LINKS, TX, RX>> = StaticCell::new();
    static BUFFERS: ConstStaticCell<Buffers<LINKS, FRAMES>> = ConstStaticCell::new(Buffers::new());
    static CLIENT: StaticCell<Client> = StaticCell::new();

    let group = match protocol {
        "consumer" => member::Config::new(group).with_protocol(Protocol::Consumer),
        _ => member::Config::new(group)
            .with_assignors(&[&Range])
            .with_session_timeout(Duration::from_secs(15))
            .with_heartbeat_interval(Duration::from_millis(500)),
    };
    let offsets = tracker::Config::new().with_auto_commit_interval(Duration::from_secs(1));
    let config =
        Config::new(servers).with_client_id("embassy").with_group(group).with_offsets(offsets);
    let runtime = Embassy(TCP.init(TcpClient::new(stack, TCP_BUFFERS.take())));
    Ok(CLIENT.init(Client::with_buffers(&config, runtime, consumer, BUFFERS.take())?))
}
