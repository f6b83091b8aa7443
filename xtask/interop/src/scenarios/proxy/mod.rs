//! The `proxy` example of `kafka-wire`, between real clients and real brokers.

mod tenants;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use interop::{Client, Compression, Connection, Context, Scenario, Topic, WAIT_LIMIT};
use kafka_wire::List;
use kafka_wire::messages::{FindCoordinatorRequest, MetadataRequest};
use xtask::kafka::{Cluster, Port, Spec};
use xtask::process::{self, Child};

use super::wire_examples::example;

pub fn scenarios() -> Vec<Scenario> {
    vec![
        Scenario::new("wire/proxy/printing", clients_stay_with_the_proxy),
        Scenario::new("wire/proxy/tenants", tenants::never_see_each_other),
    ]
}

/// The example's process.
struct Proxy {
    _child: Child,
    port: Port,
    log: PathBuf,
}

impl Proxy {
    fn start(cx: &Context<'_>, cluster: &Cluster, prefix: Option<&str>) -> Result<Self> {
        let (mut command, port) = (example("proxy")?, Port::reserve()?);
        let log = cx.dir().join(format!("proxy-{}.log", port.number()));
        command.args([port.number().to_string(), cluster.address(0)]).args(prefix);
        let proxy = Self { _child: Child::spawn(process::log_to(&mut command, &log)?)?, port, log };
        process::wait_for("the proxy", WAIT_LIMIT, || Ok(proxy.connect().ok()))?;
        Ok(proxy)
    }

    fn address(&self) -> String {
        self.port.to_string()
    }

    fn connect(&self) -> Result<Connection> {
        Connection::open(&self.address())
    }

    fn printed(&self) -> Result<String> {
        Ok(fs::read_to_string(&self.log)?)
    }

    fn ensure_own(&self, port: i32) -> Result<()> {
        let is_own = self.printed()?.contains(&format!("127.0.0.1:{port} leads to"));
        is_own.then_some(()).with_context(|| format!("port {port} is not the proxy's"))
    }

    /// Fails if it closed a connection for any reason but a socket's, such as a frame that it could
    /// not decode.
    fn ensure_it_read_every_frame(&self) -> Result<()> {
        let printed = self.printed()?;
        let mut closes = printed.lines().filter(|line| line.starts_with("closing:"));
        let refusal = closes.find(|line| !line.contains("(os error "));
        ensure!(refusal.is_none() && !printed.contains("panicked"), "the proxy said {refusal:?}");
        Ok(())
    }
}

fn clients_stay_with_the_proxy(cx: &Context<'_>) -> Result<()> {
    let cluster = cx.cluster(Spec::default().with_brokers(cx.pick(1, 3)))?;
    let proxy = Proxy::start(cx, &cluster, None)?;
    let topic = Topic { bootstrap: proxy.address(), ..cx.topic(&cluster, 6)? };
    let clients = cx.pick(&[Client::Java][..], &Client::PEERS);
    for (round, &client) in (1..).zip(clients) {
        let mut producer = cx.producer(client, &topic, Compression::None)?;
        producer.send_numbered(60)?;
        producer.finish()?;
        ensure!(cx.read(client, &topic, 60 * round)?.len() == 60 * round);
    }

    let (mut connection, group) = (proxy.connect()?, "\x1b[2J\n");
    let brokers = connection.call(&MetadataRequest::new(), 12)?.brokers();
    let mut ports: Vec<_> = brokers.iter().map(|broker| broker.port()).collect();
    ports.push(connection.call(&FindCoordinatorRequest::new().with_key(group), 3)?.port());
    let groups = [group];
    let request = FindCoordinatorRequest::new().with_coordinator_keys(List::of(&groups));
    ports.extend(connection.call(&request, 4)?.coordinators().iter().map(|node| node.port()));
    ports.into_iter().try_for_each(|port| proxy.ensure_own(port))?;

    let printed = proxy.printed()?;
    for title in ["> Produce", "< Produce", "> Fetch", "< Fetch", "> JoinGroup", "< JoinGroup"] {
        let line = printed.lines().find(|line| line.starts_with(&format!("{title} v")));
        let json = line.and_then(|line| line.splitn(4, ' ').last()).context(title)?;
        ensure!(serde_json::from_str::<serde_json::Value>(json)?.is_object());
    }
    ensure!(printed.contains(r#""\u001b[2J\n""#) && !printed.contains('\x1b'));
    println!("  {} clients, {} lines printed", clients.len(), printed.lines().count());
    proxy.ensure_it_read_every_frame()
}
