//! What a login that fails says, and answers to PLAIN that Kafka itself never gives.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Result, ensure};
use interop::Context;
use kafka_consumer::driver::Event;
use kafka_consumer::kafka_cluster::{Admin, properties::Properties};
use kafka_wire::{ApiKey, connection::Incoming};
use xtask::kafka::{Listener, SASL_PASSWORD, SASL_USER};
use xtask::process;

use super::identity_provider::{IdentityProvider, LIFETIME, SECRET, sign};
use super::{Form, connection, ensure_says, file, kafka, wait_until};

fn plain(bootstrap: &str, password: &str) -> String {
    format!(
        "bootstrap.servers={bootstrap}\nsecurity.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n\
         sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \
         username=\"{SASL_USER}\" password=\"{password}\";"
    )
}

fn admin(text: &str) -> Result<Admin> {
    Ok(Admin::new(&Properties::parse(text)?.config()?)?)
}

pub fn run(cx: &Context<'_>) -> Result<()> {
    let kafka = kafka(cx)?;
    let provider = IdentityProvider::start(&kafka, None)?;
    let good = file(Form::Librdkafka, &kafka, &provider.url())?;
    admin(&good)?.describe_cluster().wait()?;

    let stranger = kafka.dir().join("client.crt");
    let foreign = sign("another service", LIFETIME * 100).0;
    for (text, reason) in [
        (
            format!("{good}\nsasl.oauthbearer.client.secret=x{SECRET}"),
            "Unauthorized: invalid_client",
        ),
        (format!("{good}\nhttps.ca.location={}", stranger.display()), "UnknownIssuer"),
        (format!("{}sasl.oauthbearer.token={foreign}", connection(&kafka)?), "invalid_token"),
        (plain(&kafka.bootstrap_for(Listener::SaslPlaintext)?, SECRET), "Invalid username or"),
    ] {
        let mut properties = kafka_consumer::properties::Properties::parse(&text)?;
        let mut consumer =
            kafka_consumer::blocking::Consumer::new(&properties.set("group.id", "g")?.config()?)?;
        consumer.subscribe(["never-read"])?;
        let said = process::wait_for("the consumer's report", interop::WAIT_LIMIT, || {
            Ok(match consumer.poll(Duration::ZERO)? {
                Some(Event::Problem(problem)) => Some(problem.to_string()),
                _ => None,
            })
        })?;
        println!("  as it should: {said}");
        ensure_says(&said, reason)?;

        let properties = kafka_producer::properties::Properties::parse(&text)?;
        let config = properties.config()?.with_max_block(Duration::from_millis(500));
        let producer = kafka_producer::blocking::Producer::new(&config)?;
        wait_until("the producer to give the reason", || {
            ensure!(producer.partition_count("never-written").is_err());
            producer.problem().map_or(Ok(false), |it| ensure_says(&it, reason).map(|()| true))
        })?;

        let admin = admin(&text)?.with_timeout(Duration::from_secs(1));
        wait_until("Admin to give the reason", || {
            let outcome = admin.describe_cluster().wait();
            ensure!(outcome.is_err(), "it has logged in");
            Ok(outcome.is_err_and(|error| error.to_string().contains(reason)))
        })?;
    }
    Ok(())
}

/// A relay replaces the empty `auth_bytes` of Kafka's answer.
pub fn plain_answers(cx: &Context<'_>) -> Result<()> {
    let kafka = kafka(cx)?;
    for answer in [Some("welcome"), None] {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let (address, rewritten) =
            (listener.local_addr()?.to_string(), Arc::new(AtomicUsize::new(0)));
        let (broker, count) = (kafka.bootstrap_for(Listener::SaslPlaintext)?, rewritten.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (broker, count) = (broker.clone(), count.clone());
                thread::spawn(move || relay(client, &broker, answer, &count));
            }
        });
        let text = plain(&address, SASL_PASSWORD);
        admin(&text)?.describe_cluster().wait()?;
        ensure!(rewritten.swap(0, SeqCst) > 0, "our login did not pass the relay");

        let path = cx.dir().join("plain.properties");
        fs::write(&path, text + "\ndefault.api.timeout.ms=10000\nrequest.timeout.ms=10000")?;
        let mut java = kafka.jvm().command("org.apache.kafka.tools.TopicCommand")?;
        java.args(["--list", "--bootstrap-server", &address, "--command-config"]).arg(path);
        let outcome = process::output(&mut java);
        ensure!(rewritten.load(SeqCst) > 0, "Java's login did not pass the relay");
        // Java's decoder refuses null, which the schema does not allow.
        ensure!(outcome.is_ok() == answer.is_some(), "with {answer:?}, Java gave {outcome:?}");
    }
    Ok(())
}

fn relay(mut client: TcpStream, to: &str, answer: Option<&str>, count: &AtomicUsize) -> Result<()> {
    let mut broker = TcpStream::connect(to)?;
    loop {
        let request = read_frame(&mut client)?;
        broker.write_all(&request)?;
        let (request, mut reply) = (Incoming::parse(&request)?, read_frame(&mut broker)?);
        if (request.api_key(), request.version()) == (ApiKey::SASL_AUTHENTICATE, 2) {
            // The session's lifetime and the count of tags follow the bytes' compact length.
            let at = reply.len() - 10;
            let len = answer.map_or(0, |text| text.len() as u8 + 1);
            reply.splice(at..=at, [len].into_iter().chain(answer.unwrap_or_default().bytes()));
            let len = reply.len() as u32 - 4;
            reply[..4].copy_from_slice(&len.to_be_bytes());
            count.fetch_add(1, SeqCst);
        }
        client.write_all(&reply)?;
    }
}

fn read_frame(stream: &mut TcpStream) -> Result<Vec<u8>> {
    let mut prefix = [0; 4];
    stream.read_exact(&mut prefix)?;
    let mut frame = prefix.to_vec();
    stream.take(u32::from_be_bytes(prefix).into()).read_to_end(&mut frame)?;
    Ok(frame)
}
