//! Logins with tokens that live for seconds, which Kafka's own JWT validator checks.

mod identity_provider;
mod providers;
mod refusals;
mod traffic;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use interop::{Client, Context, Scenario, WAIT_LIMIT};
use kafka_consumer::kafka_cluster::{Admin, properties::Properties};
use xtask::kafka::{Cluster, Listener, Spec};
use xtask::process::wait_for;

use self::identity_provider::{AUDIENCE, CLIENT_ID, ISSUER, IdentityProvider, SECRET};
use self::traffic::{Driver, Setup, Traffic};

const OAUTH: &str = "org.apache.kafka.common.security.oauthbearer";
const URL: &str = "sasl.oauthbearer.token.endpoint.url";
/// Java uses no URL that this system property does not list.
const ALLOWED: &str = "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls";

/// How a file asks for its tokens.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Jaas,
    Java4,
    Librdkafka,
    File,
}

pub fn scenarios() -> Vec<Scenario> {
    let name = |name| format!("security/logins/{name}");
    let file = |(label, form)| Scenario::new(name(label), move |cx| run(cx, form)).long_only();
    vec![
        Scenario::new(name("refusals"), refusals::run),
        Scenario::new(name("plain-answers"), refusals::plain_answers).long_only(),
        file(("jaas", Form::Jaas)).concurrent(),
        file(("librdkafka", Form::Librdkafka)).concurrent(),
        file(("java-4", Form::Java4)).concurrent(),
        Scenario::new(name("stuck-provider"), providers::stuck).long_only(),
        file(("token-file", Form::File)).concurrent(),
        Scenario::new(name("own-provider"), providers::own).long_only().concurrent(),
    ]
}

/// The broker that the whole family shares. It allows for no clock skew, so it refuses a token from
/// the moment of its expiry.
fn kafka(cx: &Context<'_>) -> Result<Arc<Cluster>> {
    let keys = format!("file:{}", identity_provider::key_set()?.display());
    let own = |key| format!("listener.name.sasl_ssl.oauthbearer.{key}");
    let validator = format!("{OAUTH}.OAuthBearerValidatorCallbackHandler");
    let spec = (Spec::default().with_listener(Listener::SaslSsl))
        .with_listener(Listener::SaslPlaintext)
        .with_java_option(&format!("{ALLOWED}={keys}"))
        .with_property(&own("sasl.server.callback.handler.class"), &validator)
        .with_property("sasl.oauthbearer.jwks.endpoint.url", &keys)
        .with_property("sasl.oauthbearer.expected.audience", AUDIENCE)
        .with_property("sasl.oauthbearer.expected.issuer", ISSUER)
        .with_property("sasl.oauthbearer.clock.skew.seconds", "0");
    cx.cluster(spec)
}

fn authority(kafka: &Cluster) -> PathBuf {
    kafka.dir().join("ca.crt")
}

/// What every file starts with, by Java's names.
fn connection(kafka: &Cluster) -> Result<String> {
    Ok(format!(
        "bootstrap.servers={}\nsecurity.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n\
         ssl.truststore.type=PEM\nssl.truststore.location={}\n",
        kafka.bootstrap_for(Listener::SaslSsl)?,
        authority(kafka).display()
    ))
}

fn file(form: Form, kafka: &Cluster, url: &str) -> Result<String> {
    let ca = authority(kafka).display().to_string();
    let trust = format!(r#"ssl.truststore.type="PEM" ssl.truststore.location="{ca}""#);
    let java = format!(
        "{}{URL}={url}\nsasl.login.callback.handler.class={OAUTH}.OAuthBearerLoginCallbackHandler\n\
         sasl.jaas.config={OAUTH}.OAuthBearerLoginModule required",
        connection(kafka)?
    );
    Ok(match form {
        Form::Jaas => {
            format!(
                r#"{java} clientId="{CLIENT_ID}" clientSecret="{SECRET}" scope="kafka" {trust};"#
            )
        }
        Form::Java4 => format!(
            "{java} {trust};\nsasl.oauthbearer.scope=kafka\n\
             sasl.oauthbearer.jwt.retriever.class={OAUTH}.ClientCredentialsJwtRetriever\n\
             sasl.oauthbearer.client.credentials.client.id={CLIENT_ID}\n\
             sasl.oauthbearer.client.credentials.client.secret={SECRET}"
        ),
        Form::File => format!("{java};"),
        Form::Librdkafka => format!(
            "bootstrap.servers={}\nsecurity.protocol=SASL_SSL\nsasl.mechanisms=OAUTHBEARER\n\
             ssl.ca.location={ca}\nhttps.ca.location={ca}\nsasl.oauthbearer.method=oidc\n\
             {URL}={url}\nsasl.oauthbearer.client.id={CLIENT_ID}\n\
             sasl.oauthbearer.client.secret={SECRET}\nsasl.oauthbearer.scope=kafka",
            kafka.bootstrap_for(Listener::SaslSsl)?
        ),
    })
}

/// Each of our clients, and another's as the control, logs in with the same file.
fn run(cx: &Context<'_>, form: Form) -> Result<()> {
    let kafka = kafka(cx)?;
    let token_file = cx.dir().join("token");
    let provider = IdentityProvider::start(&kafka, (form == Form::File).then_some(&token_file))?;
    let (url, outage) = match form {
        Form::File => (format!("file:{}", token_file.display()), "it holds no JWT"),
        _ => (provider.url(), "503 Service Unavailable: temporarily_unavailable"),
    };
    let text = file(form, &kafka, &url)?;
    fs::write(cx.dir().join("client.properties"), &text)?;

    let setup = Setup { text: text.clone(), provider: None };
    let start = |driver| Traffic::start(driver, &setup, cx.topic(&kafka, 1)?);
    let all = [start(Driver::Blocking)?, start(Driver::Tokio)?, start(Driver::Embedded)?];
    let admins = [Admin::new(&Properties::parse(&text)?.config()?)?, all[0].admin()?];

    let client = if form == Form::Librdkafka { Client::Librdkafka } else { Client::Java };
    let control = (cx.consumer(client, &all[0].topic, &cx.unique_name()))
        .flag("--bootstrap-server", kafka.bootstrap_for(Listener::SaslSsl)?)
        .variable("JDK_JAVA_OPTIONS", &format!("{ALLOWED}={url}"))
        .variable("no_proxy", "127.0.0.1");
    let lines = text.lines().filter_map(|line| line.split_once('='));
    let control = lines.fold(control, |spec, (key, value)| spec.property(key, value)).start()?;
    control.wait_until("its first record", |it| !it.records.is_empty())?;

    traffic::outlive_tokens(&all, &admins)?;
    let sent = all[0].sent();
    control.wait_until("the later records", |it| it.records.len() >= sent)?;
    control.stop()?;

    traffic::survive_outage(&all, &admins, outage, |is_down| provider.set_down(is_down))?;
    all.into_iter().try_for_each(Traffic::finish)
}

fn wait_until(what: &str, mut is_so: impl FnMut() -> Result<bool>) -> Result<()> {
    wait_for(what, WAIT_LIMIT, || Ok(is_so()?.then_some(())))
}

fn ensure_says(text: &str, expected: &str) -> Result<()> {
    ensure!(text.contains(expected), "{text:?} does not say {expected:?}");
    ensure!(!text.contains(SECRET) && !text.contains("eyJ"), "{text:?} shows a secret");
    Ok(())
}
