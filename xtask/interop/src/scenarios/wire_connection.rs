//! The connection machine on real brokers: negotiation, login and re-authentication.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use base64ct::{Base64UrlUnpadded, Encoding};
use interop::{Connection, Context, Scenario, now_ms};
use kafka_wire::ApiKey;
use kafka_wire::connection::{Config, Error, ForeignProtocol, Phase, Sasl, SaslError};
use kafka_wire::messages::{
    JoinGroupRequest, MetadataRequest, SaslAuthenticateRequest, SaslHandshakeRequest,
};
use xtask::kafka::{Cluster, Listener, SASL_PASSWORD, SASL_USER, Spec, Version};

const CONFIG: Config = Config::new("interop");
const SESSION: Duration = Duration::from_secs(3);

pub fn scenarios() -> Vec<Scenario> {
    let negotiation = |(version, offered): (Version, _)| {
        let name = format!("wire/negotiation/{}", version.number());
        Scenario::new(name, move |cx| negotiate(cx, version, offered))
            .short_if(version == Version::V4_4)
    };
    // Each release's highest version of ApiVersions and of JoinGroup.
    let releases = [(Version::V4_4, [5, 9]), (Version::V3_9, [4, 9]), (Version::V0_10, [0, 0])];
    let mut all = Vec::from(releases.map(negotiation));
    all.push(Scenario::new("wire/sasl", sasl));
    all
}

fn count_brokers(connection: &mut Connection) -> Result<usize> {
    let version = connection.version::<MetadataRequest>(1..=12)?;
    Ok(connection.call(&MetadataRequest::new(), version)?.brokers().len())
}

/// The error that ends a connection before its first reply.
fn failure(address: &str, config: Config<'static>) -> Result<Error> {
    let outcome = Connection::open_with(address, config).and_then(|mut c| count_brokers(&mut c));
    let error = outcome.err().context("the connection works")?.downcast()?;
    println!("  as it should: {error}");
    Ok(error)
}

fn negotiate(cx: &Context<'_>, version: Version, offered: [i16; 2]) -> Result<()> {
    let cluster = cx.cluster(Spec::default().with_version(version))?;
    let address = cluster.bootstrap();
    let mut connection = Connection::open(&address)?;
    let highest = [
        connection.versions().pick(ApiKey::API_VERSIONS, 0..=99)?,
        connection.version::<JoinGroupRequest>(0..=9)?,
    ];
    ensure!(highest == offered, "{:?}", connection.versions());
    ensure!(count_brokers(&mut connection)? == 1);
    println!("  {} APIs on offer", connection.versions().iter().count());

    let stranger = CONFIG.with_expected_broker("another-cluster", 0);
    if version != Version::V4_4 {
        // They refuse the version that carries the question, and serve all the same.
        ensure!(count_brokers(&mut Connection::open_with(&address, stranger)?)? == 1);
        return Ok(());
    }
    let id = connection.call(&MetadataRequest::new(), 12)?.cluster_id().context("no cluster id")?;
    let id = &*id.to_owned().leak();
    Connection::open_with(&address, CONFIG.with_expected_broker(id, 0))?;
    for config in [stranger, CONFIG.with_expected_broker(id, 1)] {
        ensure!(failure(&address, config)? == Error::RebootstrapRequired);
    }
    Ok(())
}

/// An unsigned JWT that expires in `seconds`.
pub fn token(seconds: i64) -> &'static str {
    let claims = format!(r#"{{"sub":"{SASL_USER}","exp":{}}}"#, now_ms() / 1000 + seconds);
    let [header, claims] = [r#"{"alg":"none"}"#, &claims]
        .map(|part| Base64UrlUnpadded::encode_string(part.as_bytes()));
    format!("{header}.{claims}.").leak()
}

fn credentials(password: &'static str, token: &'static str) -> [Sasl<'static>; 4] {
    [
        Sasl::plain(SASL_USER, password),
        Sasl::scram_sha_256(SASL_USER, password),
        Sasl::scram_sha_512(SASL_USER, password),
        Sasl::oauthbearer(token).with_extensions(&[("traceId", "1")]),
    ]
}

fn sasl(cx: &Context<'_>) -> Result<()> {
    let spec = Spec::default()
        .with_listener(Listener::SaslPlaintext)
        .with_listener(Listener::SaslSsl)
        .with_property("connections.max.reauth.ms", &SESSION.as_millis().to_string());
    let cluster = cx.cluster(spec)?;
    let address = cluster.bootstrap_for(Listener::SaslPlaintext)?;

    for sasl in credentials("wrong-password", token(-3600)) {
        let error = failure(&address, CONFIG.with_sasl(sasl))?;
        ensure!(matches!(error, Error::Sasl { cause: SaslError::Refused, .. }));
    }
    wrong_listeners(&cluster)?;

    let time = SESSION * cx.pick(2, 5);
    thread::scope(|scope| {
        let start = |sasl| {
            scope.spawn({
                let address = &address;
                move || outlive_session(address, sasl, time)
            })
        };
        let logins = credentials(SASL_PASSWORD, token(3600)).map(start);
        logins.into_iter().try_for_each(|login| login.join().ok().context("a login panicked")?)
    })?;
    session_really_ends(&address)
}

fn outlive_session(address: &str, sasl: Sasl<'static>, time: Duration) -> Result<()> {
    let mut connection = Connection::open_with(address, CONFIG.with_sasl(sasl))?;
    let (start, mut replies) = (Instant::now(), 0);
    while start.elapsed() < time {
        thread::sleep(Duration::from_millis(100));
        ensure!(count_brokers(&mut connection).context(sasl.mechanism())? == 1);
        replies += 1;
    }
    println!("  {}: {replies} replies in {time:?}, on sessions of {SESSION:?}", sasl.mechanism());
    Ok(())
}

/// The control: a login that the machine does not know of, and so does not renew, is cut off.
fn session_really_ends(address: &str) -> Result<()> {
    let mut connection = Connection::open(address)?;
    let handshake = SaslHandshakeRequest::new().with_mechanism("PLAIN");
    ensure!(connection.call(&handshake, 1)?.error_code() == 0);
    let message = format!("\0{SASL_USER}\0{SASL_PASSWORD}");
    let login = SaslAuthenticateRequest::new().with_auth_bytes(message.as_bytes());
    ensure!(connection.call(&login, 2)?.session_lifetime_ms() == SESSION.as_millis() as i64);
    thread::sleep(SESSION + Duration::from_millis(200));
    ensure!(count_brokers(&mut connection).is_err(), "the broker does not end sessions");
    Ok(())
}

fn wrong_listeners(cluster: &Cluster) -> Result<()> {
    let plain = CONFIG.with_sasl(Sasl::plain(SASL_USER, SASL_PASSWORD));
    let error = failure(&cluster.bootstrap(), plain)?;
    ensure!(matches!(error, Error::Sasl { cause: SaslError::NotExpected, .. }));
    let error = failure(&cluster.bootstrap_for(Listener::SaslPlaintext)?, CONFIG)?;
    ensure!(matches!(error, Error::ClosedByPeer { phase: Phase::FirstRequest, .. }));
    let error = failure(&cluster.bootstrap_for(Listener::SaslSsl)?, plain)?;
    ensure!(matches!(error, Error::NotKafka { protocol: ForeignProtocol::Tls, .. }));
    Ok(())
}
