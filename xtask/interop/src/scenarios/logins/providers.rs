//! Token providers of the application's own.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, RwLock};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use interop::Context;
use kafka_consumer::kafka_cluster::{Admin, properties::Properties};
use kafka_consumer::{Token, TokenProvider, blocking::Consumer};

use super::identity_provider::{AUDIENCE, LIFETIME, sign};
use super::traffic::{self, Driver, Setup, Traffic};
use super::{connection, kafka, wait_until};

pub fn token(audience: &str, lifetime: Duration) -> Token<String> {
    let (token, left) = sign(audience, lifetime);
    Token::new(token, left)
}

pub fn own(cx: &Context<'_>) -> Result<()> {
    let kafka = kafka(cx)?;
    let is_down = Arc::new(AtomicBool::new(false));
    let flag = is_down.clone();
    let provider = TokenProvider::new(move || match flag.load(SeqCst) {
        true => Err("the vault is sealed".into()),
        false => Ok(token(AUDIENCE, LIFETIME)),
    });
    let setup = Setup { text: connection(&kafka)?, provider: Some(provider.clone()) };
    let start = |driver| Traffic::start(driver, &setup, cx.topic(&kafka, 1)?);
    let all = [start(Driver::Blocking)?, start(Driver::Tokio)?, start(Driver::Embedded)?];
    let mut properties = Properties::parse(&setup.text)?;
    let admins = [Admin::new(&properties.set_token_provider(provider).config()?)?, all[0].admin()?];
    traffic::outlive_tokens(&all, &admins)?;
    traffic::survive_outage(&all, &admins, "the vault is sealed", |it| is_down.store(it, SeqCst))?;
    all.into_iter().try_for_each(Traffic::finish)
}

/// A provider gives a long token, then panics, and then never returns.
pub fn stuck(cx: &Context<'_>) -> Result<()> {
    let kafka = kafka(cx)?;
    let (panics, gate) = (Arc::new(AtomicBool::new(false)), Arc::new(RwLock::new(())));
    let running = Arc::new(AtomicUsize::new(0));
    let shared = (panics.clone(), gate.clone(), running.clone());
    let provider = TokenProvider::new(move || {
        let (panics, gate, running) = &shared;
        running.fetch_add(1, SeqCst);
        drop(gate.read());
        running.fetch_sub(1, SeqCst);
        if panics.load(SeqCst) {
            // Unlike `panic!`, this prints nothing.
            std::panic::resume_unwind(Box::new(()));
        }
        Ok(token(AUDIENCE, Duration::from_secs(600)))
    });
    // Each token is due for its refresh within two seconds.
    let text = connection(&kafka)?
        + "sasl.login.refresh.buffer.seconds=598\nsasl.login.refresh.min.period.seconds=0\n\
           sasl.login.retry.backoff.max.ms=100\nrequest.timeout.ms=3000\n\
           session.timeout.ms=6000\nheartbeat.interval.ms=300";
    let setup = Setup { text, provider: Some(provider.clone()) };
    let traffic = Traffic::start(Driver::Blocking, &setup, cx.topic(&kafka, 1)?)?;
    traffic.flow()?;
    panics.store(true, SeqCst);
    traffic.wait_for_problem(&["the last token is used", "it panicked"])?;

    let closed = gate.write().unwrap();
    // The consumer and the producer each start four calls, 3 s apart, which outlasts the session.
    wait_until("eight stuck calls", || Ok(running.load(SeqCst) >= 8))?;
    thread::sleep(Duration::from_secs(4));
    traffic.flow()?;
    ensure!(running.load(SeqCst) == 8, "{running:?} calls have piled up");
    traffic.finish()?;

    let mut properties = kafka_consumer::properties::Properties::parse(&connection(&kafka)?)?;
    properties.set("group.id", &cx.unique_name())?.set_token_provider(provider);
    let consumer = Consumer::new(&properties.config()?)?;
    consumer.subscribe(["never-read"])?;
    wait_until("a call for the first token", || Ok(running.load(SeqCst) > 8))?;
    let start = std::time::Instant::now();
    consumer.close()?;
    println!("  with no token yet, and its provider stuck, a close took {:.0?}", start.elapsed());
    drop(closed);
    Ok(())
}
