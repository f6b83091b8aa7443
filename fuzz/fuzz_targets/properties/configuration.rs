//! What must hold of the configuration that properties give, and of its refusal.

use std::fmt::{Debug, Display};

use kafka_cluster::{Cluster, ConfigError};
use kafka_consumer::properties::Properties;
use kafka_consumer::{Config, Consumer, Heap, OwnedConfig};
use kafka_fuzz::{check_debug, check_text};

use crate::login;
use crate::settings::{PROVIDED_FILE, SECRET_START};

/// The keys that name a file. Only a build with `rustls` reads it, and this is none. They get a path
/// of ours all the same, so that no build reads what the fuzzer names.
const LOCATIONS: [&str; 3] = ["ssl.ca.location", "ssl.certificate.location", "ssl.key.location"];
const ABSENT_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fuzz_targets/properties/absent");

/// `secret` is known unless the fuzzer wrote the whole file.
pub fn check(mut properties: Properties, secret: Option<&str>) {
    for key in LOCATIONS {
        if properties.get(key).is_some() {
            properties.set(key, ABSENT_FILE).unwrap();
        }
    }
    confine_providers(&mut properties);
    let check_error = |error: &dyn Shown| match secret {
        Some(_) => check_error(&error),
        None => check_text(&error),
    };
    let config = match properties.config() {
        Ok(config) => config,
        Err(error) => return assert!(check_error(&error).contains(error.key()), "{error}"),
    };
    let shown = check_debug(&config);
    assert!(secret.is_none() || !shown.contains(SECRET_START), "{shown}");
    // `get` gives a placeholder as it was written, so the checks below cannot know its value.
    if properties.get("config.providers").is_some_and(|list| !list.is_empty()) {
        return;
    }
    check_safety(&properties);
    check_values(&properties, &config);

    let mut relevant = properties.clone();
    properties.ignored().for_each(|key| relevant.remove(key));
    assert_eq!(check_debug(&relevant.config().unwrap()), shown, "an ignored key has an effect");

    let owned = OwnedConfig::from(config);
    assert_eq!(check_debug(&owned), shown);
    if let Err(error) = Consumer::<Heap>::new(&owned.config(), 0) {
        check_error(&error);
    }
    let owned = kafka_cluster::OwnedConfig::from(config.cluster());
    assert_eq!(check_debug(&owned), check_debug(&config.cluster()));
    let growable = Cluster::<kafka_cluster::Heap>::new(&owned.config(), 0);
    match Cluster::<kafka_cluster::Fixed>::new(&owned.config(), 0) {
        Ok(_) => assert!(growable.is_ok()),
        Err(error @ ConfigError::TooLong { .. }) => _ = check_error(&error),
        Err(error) => {
            assert_eq!(growable.as_ref().err().map(|it| check_error(it)), Some(error.to_string()))
        }
    }
    if let Ok(cluster) = growable {
        assert!(secret.is_none() || !check_debug(&cluster).contains(SECRET_START));
        login::check(cluster, &properties, secret);
    }
}

/// Leaves the providers one file of ours, and no variable, whatever the fuzzer has written.
fn confine_providers(properties: &mut Properties) {
    if properties.get("config.providers").is_some_and(|list| !list.is_empty()) {
        properties.set("config.providers", "file,env").unwrap();
        for (key, value) in [
            ("config.providers.file.class", ""),
            ("config.providers.file.param.allowed.paths", PROVIDED_FILE),
            ("config.providers.env.class", ""),
            ("config.providers.env.param.allowlist.pattern", "KAFKA_FUZZ_UNSET"),
        ] {
            // This fails only if the fuzzer has filled the table of other programs' keys.
            if properties.set(key, value).is_err() {
                return properties.remove("config.providers");
            }
        }
    }
}

trait Shown: Display + Debug {}

impl<T: Display + Debug> Shown for T {}

/// Gives its text, which is printable and shows no secret.
pub fn check_error(error: &(impl Display + Debug)) -> String {
    let text = check_text(error);
    assert!(!format!("{text} {error:?}").contains(SECRET_START), "{text}");
    text
}

/// Nothing was accepted that the user would count on in vain.
fn check_safety(properties: &Properties) {
    let is_set = |key: &str| properties.get(key).is_some_and(|value| !value.is_empty());
    assert!(!is_set("interceptor.classes") && !is_set("topic.blacklist"));
    match properties.get("security.protocol").filter(|it| !it.is_empty()) {
        Some(protocol) => assert!(protocol.to_ascii_lowercase().ends_with("plaintext")),
        None => {
            let is_security = |key: &str| key.starts_with("sasl.") || key.starts_with("ssl.");
            assert!(!properties.ignored().any(|key| is_security(key) && is_set(key)));
        }
    }
}

fn check_values(properties: &Properties, config: &Config<'_>) {
    let cluster = config.cluster();
    let value = |key| properties.get(key).filter(|value| !value.is_empty());
    // Each with what 0 counts as.
    for (key, time, zero) in [
        ("default.api.timeout.ms", cluster.api_timeout(), 0),
        ("metadata.max.age.ms", cluster.metadata_max_age(), 100),
        ("request.timeout.ms", cluster.request_timeout(), 0),
        ("retry.backoff.ms", cluster.retry_backoff(), 1),
        ("retry.backoff.max.ms", cluster.retry_backoff_max(), 50),
    ] {
        let is_replaced =
            key == "metadata.max.age.ms" && value("topic.metadata.refresh.interval.ms").is_some();
        if let Some(text) = value(key).filter(|_| !is_replaced) {
            let millis: u128 = text.parse().unwrap();
            assert_eq!(time.as_millis(), if millis == 0 { zero } else { millis }, "{key}");
        }
    }
    assert_eq!(cluster.client_id(), value("client.id").unwrap_or("kafka-consumer"));
}
