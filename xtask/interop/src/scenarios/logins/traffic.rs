//! A producer and a consumer on one driver, with numbered records flowing between them.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use embedded_io_adapters::tokio_1::FromTokio;
use interop::{Topic, WAIT_LIMIT};
use kafka_consumer::driver::{Event, Handle};
use kafka_consumer::embedded::{Address, Received, Runtime};
use kafka_consumer::kafka_cluster::Admin;
use kafka_consumer::{Disconnect, Login, Tls, Token, TokenProvider};
use kafka_producer::Record;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::{ensure_says, identity_provider::LIFETIME, wait_until};

const PAUSE: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Driver {
    Blocking,
    Tokio,
    Embedded,
}

#[derive(Clone)]
pub struct Setup {
    /// The properties file.
    pub text: String,
    /// On the embedded network it is the runtime that calls it.
    pub provider: Option<TokenProvider>,
}

#[derive(Default)]
struct Tally {
    sent: AtomicUsize,
    received: AtomicUsize,
    assignments: AtomicUsize,
    is_ending: AtomicBool,
    has_sent_all: AtomicBool,
    /// The consumer's, and the producer's.
    problems: [Mutex<Vec<String>>; 2],
    handle: OnceLock<Handle>,
}

pub struct Traffic {
    pub topic: Topic,
    driver: Driver,
    tally: Arc<Tally>,
    thread: JoinHandle<Result<()>>,
}

impl Traffic {
    pub fn start(driver: Driver, setup: &Setup, topic: Topic) -> Result<Self> {
        let mut reading = kafka_consumer::properties::Properties::parse(&setup.text)?;
        let mut writing = kafka_producer::properties::Properties::parse(&setup.text)?;
        reading.set("group.id", &topic.name)?;
        writing.set("partitioner", "murmur2_random")?;
        if let Some(provider) = &setup.provider {
            reading.set_token_provider(provider.clone());
            writing.set_token_provider(provider.clone());
        }
        let tally = Arc::new(Tally::default());
        let (own, name, provider) = (tally.clone(), topic.name.clone(), setup.provider.clone());
        let thread = thread::spawn(move || {
            let configs = (reading.config()?, writing.config()?);
            let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build();
            match driver {
                Driver::Blocking => blocking(configs, &name, &own),
                Driver::Tokio => runtime()?.block_on(tasks(configs, name, own)),
                Driver::Embedded => runtime()?.block_on(embedded(configs, provider, name, own)),
            }
        });
        Ok(Self { topic, driver, tally, thread })
    }

    pub fn sent(&self) -> usize {
        self.tally.sent.load(SeqCst)
    }

    /// The one that the blocking consumer hands out.
    pub fn admin(&self) -> Result<Admin> {
        self.wait("the consumer", || self.tally.handle.get().is_some())?;
        Ok(self.tally.handle.wait().admin()?)
    }

    /// Waits for a record that is sent from now on.
    pub fn flow(&self) -> Result<()> {
        let sent = self.sent();
        self.wait("a new record", || self.tally.received.load(SeqCst) > sent)
    }

    /// Waits until the consumer reports a problem with all these words in it.
    pub fn wait_for_problem(&self, words: &[&str]) -> Result<()> {
        self.wait(&format!("a report of {words:?}"), || self.has_reported(0, words))
    }

    /// Every record must have come once and in order, with no rebalance and no login refused.
    pub fn finish(self) -> Result<()> {
        self.tally.is_ending.store(true, SeqCst);
        wait_until("the clients to close", || Ok(self.thread.is_finished()))?;
        let (problems, tally) = (self.problems(), self.tally);
        self.thread.join().map_err(|_| anyhow!("it panicked"))??;
        ensure!(!problems.contains("refused the credentials"), "{:?}: {problems}", self.driver);
        ensure!(tally.assignments.load(SeqCst) == 1, "{:?} rebalanced: {problems}", self.driver);
        ensure_says(&problems, "")
    }

    fn has_reported(&self, client: usize, words: &[&str]) -> bool {
        let problems = self.tally.problems[client].lock().unwrap();
        problems.iter().any(|problem| words.iter().all(|it| problem.contains(it)))
    }

    fn problems(&self) -> String {
        self.tally.problems.iter().map(|it| it.lock().unwrap().join("\n") + "\n").collect()
    }

    fn wait(&self, what: &str, is_so: impl Fn() -> bool) -> Result<()> {
        let waited = wait_until(what, || {
            ensure!(!self.thread.is_finished(), "the clients have ended");
            Ok(is_so())
        });
        waited.with_context(|| format!("{:?} has reported:\n{}", self.driver, self.problems()))
    }
}

/// Records flow, and each `Admin` is answered, until two tokens in a row have expired.
pub fn outlive_tokens(all: &[Traffic], admins: &[Admin]) -> Result<()> {
    let mut start = None;
    loop {
        let is_last = start.is_some_and(|start: Instant| start.elapsed() > 2 * LIFETIME);
        all.iter().try_for_each(Traffic::flow)?;
        admins.iter().try_for_each(|admin| admin.describe_cluster().wait().map(drop))?;
        if is_last {
            return Ok(());
        }
        start.get_or_insert_with(Instant::now);
        thread::sleep(Duration::from_secs(1));
    }
}

/// The provider fails with `reason` until every token has expired, and then works again.
pub fn survive_outage(
    all: &[Traffic],
    admins: &[Admin],
    reason: &str,
    set_down: impl Fn(bool),
) -> Result<()> {
    set_down(true);
    for traffic in all {
        traffic.wait_for_problem(&["the last token is used until it expires", reason])?;
        traffic.wait_for_problem(&["broker 127.0.0.1", "the token provider failed", reason])?;
        traffic.wait("the producer's report", || traffic.has_reported(1, &[reason]))?;
    }
    for admin in admins {
        wait_until("Admin to give the reason", || {
            let outcome = admin.with_timeout(Duration::from_secs(1)).describe_cluster().wait();
            Ok(outcome.is_err_and(|error| error.to_string().contains(reason)))
        })?;
    }
    set_down(false);
    all.iter().try_for_each(Traffic::flow)?;
    Ok(admins.iter().try_for_each(|admin| admin.describe_cluster().wait().map(drop))?)
}

impl Tally {
    fn next_value(&self) -> Option<String> {
        let is_ending = self.is_ending.load(SeqCst);
        self.has_sent_all.store(is_ending, SeqCst);
        (!is_ending).then(|| self.sent.fetch_add(1, SeqCst).to_string())
    }

    fn has_all(&self) -> bool {
        self.has_sent_all.load(SeqCst) && self.received.load(SeqCst) == self.sent.load(SeqCst)
    }

    fn receive(&self, value: Option<&[u8]>) -> Result<()> {
        let due = self.received.fetch_add(1, SeqCst).to_string();
        if value != Some(due.as_bytes()) {
            self.report(0, Some(format!("{value:?} came in place of {due}")));
            bail!("record {due} is out of place");
        }
        Ok(())
    }

    fn see(&self, event: Event<'_>) -> Result<()> {
        match event {
            Event::Record(record) => self.receive(record.value())?,
            Event::Assigned { .. } => _ = self.assignments.fetch_add(1, SeqCst),
            Event::Problem(problem) => self.report(0, Some(problem.to_string())),
            _ => {}
        }
        Ok(())
    }

    fn report(&self, client: usize, problem: Option<String>) {
        let mut problems = self.problems[client].lock().unwrap();
        let new = problem.filter(|it| !problems.contains(it));
        problems.extend(new);
    }
}

type Configs<'a> = (kafka_consumer::Config<'a>, kafka_producer::Config<'a>);

fn blocking((reading, writing): Configs<'_>, topic: &str, tally: &Tally) -> Result<()> {
    let mut consumer = kafka_consumer::blocking::Consumer::new(&reading)?;
    let producer = kafka_producer::blocking::Producer::new(&writing)?;
    consumer.subscribe([topic])?;
    tally.handle.get_or_init(|| consumer.handle());
    while !tally.has_all() {
        if let Some(value) = tally.next_value() {
            producer.send(&Record::new(topic, &value))?;
        }
        tally.report(1, producer.problem());
        while let Some(event) = consumer.poll(PAUSE)? {
            tally.see(event)?;
        }
    }
    producer.close()?;
    Ok(consumer.close()?)
}

async fn tasks((reading, writing): Configs<'_>, topic: String, tally: Arc<Tally>) -> Result<()> {
    let mut consumer = kafka_consumer::tokio::Consumer::new(&reading)?;
    let producer = kafka_producer::tokio::Producer::new(&writing)?;
    let task = tokio::spawn(async move {
        consumer.subscribe([&topic])?;
        while !tally.has_all() {
            if let Some(value) = tally.next_value() {
                producer.send(&Record::new(&topic, &value)).await?;
            }
            tally.report(1, producer.problem());
            while let Ok(event) = timeout(PAUSE, consumer.recv_event()).await {
                tally.see(event?)?;
            }
        }
        producer.close().await?;
        Ok(consumer.close().await?)
    });
    task.await?
}

async fn embedded(
    (mut reading, mut writing): Configs<'_>,
    provider: Option<TokenProvider>,
    topic: String,
    tally: Arc<Tally>,
) -> Result<()> {
    if provider.is_some() {
        reading = reading.with_login(Login::from_host());
        writing = writing.with_login(Login::from_host());
    }
    let tls = reading.cluster().tls().context("the file has no TLS")?.clone();
    let runtime = Tokio { start: Instant::now(), tls, provider };
    let consumer = Arc::new(kafka_consumer::embedded::Client::new(&reading, runtime.clone())?);
    let producer = Arc::new(kafka_producer::embedded::Client::new(&writing, runtime)?);
    let networks = (consumer.clone(), producer.clone());
    tokio::spawn(async move { networks.0.run().await });
    tokio::spawn(async move { networks.1.run().await });
    consumer.subscribe([&topic])?;
    let mut reader = consumer.reader(Vec::new())?;
    let sort = |event: kafka_consumer::Event<'_>| match event {
        kafka_consumer::Event::Problem(it) => Some((it.to_string(), *it.kind())),
        kafka_consumer::Event::Assigned { .. } => {
            tally.assignments.fetch_add(1, SeqCst);
            None
        }
        _ => None,
    };
    while !tally.has_all() {
        if let Some(value) = tally.next_value() {
            producer.send(&Record::new(&topic, &value)).await?;
        }
        if let Some(kafka_producer::embedded::Trouble::Disconnected(cause)) = producer.trouble() {
            let reason = producer.with(|it, _| it.failure_reason(cause).map(String::from));
            tally.report(1, Some(format!("{cause} ({reason:?})")));
        }
        while let Ok(received) = timeout(PAUSE, reader.recv_event(sort)).await {
            match received? {
                Received::Record(record) => tally.receive(record.value())?,
                Received::Event(None) => {}
                Received::Event(Some((text, kind))) => {
                    let reason = consumer.with(|it, _| {
                        kind.disconnect()
                            .and_then(|cause| it.failure_reason(cause))
                            .map(String::from)
                    });
                    tally.report(0, Some(format!("{text} ({reason:?})")));
                }
            }
        }
    }
    producer.close(WAIT_LIMIT).await?;
    Ok(reader.close().await?)
}

#[derive(Clone)]
struct Tokio {
    start: Instant,
    tls: Tls,
    provider: Option<TokenProvider>,
}

impl Runtime for Tokio {
    type Lock<T> = Mutex<T>;
    type Stream = FromTokio<TlsStream<TcpStream>>;

    const HAS_TLS: bool = true;

    async fn connect(&self, to: Address<'_>) -> Result<Self::Stream, Disconnect> {
        let name = to.host.to_owned().try_into().map_err(|_| Disconnect::Unresolved)?;
        let socket = TcpStream::connect((to.host, to.port)).await?;
        let connector = TlsConnector::from(self.tls.client_config().clone());
        Ok(FromTokio::new(connector.connect(name, socket).await?))
    }

    async fn sleep(&self, duration: Duration) {
        sleep(duration).await;
    }

    fn now(&self) -> Duration {
        self.start.elapsed()
    }

    fn entropy(&self) -> [u8; 16] {
        fastrand::u128(..).to_le_bytes()
    }

    async fn fetch_token(
        &self,
    ) -> Result<Token<impl std::ops::Deref<Target = str>>, impl std::fmt::Display> {
        sleep(PAUSE).await;
        self.provider.as_ref().ok_or("the runtime was asked")?.fetch()
    }
}
