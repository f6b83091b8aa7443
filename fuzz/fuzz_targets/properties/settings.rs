//! Settings as people write them: mostly real keys with plausible values.

use arbitrary::Unstructured;
use kafka_fuzz::{one_in, pick};

/// How the secret starts. No other text has its first letter.
pub const SECRET_START: &str = "Qsecret";

/// The only file that a provider may read. Its key `secret` starts as the secret does.
pub const PROVIDED_FILE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/fuzz_targets/properties/provided.properties");

/// In a value, `$` stands for the secret, `*` for 300 letters, `%` for the start of a placeholder,
/// and `@` for the path of [`PROVIDED_FILE`].
type Keys = (&'static str, &'static [&'static str]);

const KEYS: &[Keys] = &[
    ("bootstrap.servers metadata.broker.list", &["a:1, b", "SSL://[::1]:2", "a:0", ",", "*:1"]),
    ("client.id cluster.id client.rack group.id group.instance.id", &["größe", "a b", "", "*"]),
    ("group.protocol", &["classic", "Consumer"]),
    ("group.remote.assignor", &["uniform", "range"]),
    (
        "partition.assignment.strategy",
        &["range, sticky", "org.apache.kafka.clients.consumer.CooperativeStickyAssignor", "none"],
    ),
    (
        "auto.offset.reset",
        &[
            "smallest",
            "Latest",
            "none",
            "by_duration:P1DT2H",
            "by_duration:P1M",
            "by_duration:-PT1S",
        ],
    ),
    ("isolation.level", &["read_committed", "READ_UNCOMMITTED"]),
    (
        "enable.auto.commit auto.commit.enable enable.auto.offset.store commit.acks \
         enable.partition.eof allow.auto.create.topics exclude.internal.topics",
        &["true", "FALSE", "1"],
    ),
    (
        "default.api.timeout.ms metadata.max.age.ms request.timeout.ms retry.backoff.ms \
         retry.backoff.max.ms reconnect.backoff.ms reconnect.backoff.max.ms \
         socket.connection.setup.timeout.ms socket.connection.setup.timeout.max.ms",
        NUMBERS,
    ),
    (
        "session.timeout.ms heartbeat.interval.ms max.poll.interval.ms auto.commit.interval.ms \
         group.consumer.session.timeout.ms fetch.max.wait.ms fetch.wait.max.ms",
        NUMBERS,
    ),
    (
        "fetch.min.bytes fetch.max.bytes max.partition.fetch.bytes max.buffered.bytes \
         queued.max.messages.kbytes max.decompressed.bytes max.unfinished.records \
         max.in.flight.records max.in.flight.bytes max.partitions receive.message.max.bytes",
        NUMBERS,
    ),
    ("acks linger.ms key.deserializer max.poll.records", &["1", ""]),
    ("interceptor.classes security.providers topic.blacklist", &["", "", "a.B"]),
    ("config.providers", &["file", "file,env", ""]),
    (
        "request.timeout.ms auto.offset.reset sasl.mechanism sasl.password sasl.jaas.config",
        &[
            "%file:@:secret}",
            "%file:@:time}",
            "%file:@:absent}",
            "%env:KAFKA_FUZZ_UNSET}",
            "%vault:a}",
        ],
    ),
    (
        "schema.registry.url topic zookeeper.connect a.security.protocol spring.kafka.a",
        &["a", "$", ""],
    ),
    ("topic.metadata.refresh.interval.ms topic.request.timeout.ms", NUMBERS),
    ("client.dns.lookup", &["use_all_dns_ips", "resolve_canonical_bootstrap_servers_only"]),
    ("group.protocol.type offset.store.method", &["consumer", "broker"]),
    ("sasl.username", &["alice", "a=b,c", ""]),
    ("sasl.extensions sasl.oauthbearer.extensions", &["a=$", "a=1,b", "auth=1", "a="]),
    ("sasl.oauthbearer.method", &["default", "oidc"]),
    (
        "sasl.client.callback.handler.class sasl.login.callback.handler.class",
        &["org.apache.kafka.common.security.authenticator.SaslClientCallbackHandler", "a.B"],
    ),
    (
        "sasl.oauthbearer.client.secret ssl.key.password ssl.keystore.password ssl.key.pem \
         ssl.keystore.key basic.auth.user.info",
        &["$", ""],
    ),
    ("ssl.keystore.type ssl.truststore.type", &["PEM", "JKS", "PKCS11"]),
    ("ssl.keystore.location ssl.ca.location", &["store"]),
    ("ssl.endpoint.identification.algorithm", &["https", "", "ldaps"]),
    PROTOCOL,
    MECHANISM,
    PASSWORD,
    JAAS,
];

const NUMBERS: &[&str] =
    &["20000", "1", "0", "500", "2147483648", "4294967295", "18446744073709551615", "-1"];
const PROTOCOL: Keys =
    ("security.protocol", &["SASL_PLAINTEXT", "sasl_plaintext", "SASL_SSL", "SSL", "PLAINTEXT"]);
const MECHANISM: Keys = (
    "sasl.mechanism sasl.mechanisms",
    &["PLAIN", "OAUTHBEARER", "plain", "SCRAM-SHA-256", "SCRAM-SHA-512", "GSSAPI"],
);
const PASSWORD: Keys = ("sasl.password sasl.oauthbearer.token", &["$-own", "$-*", ""]);
const JAAS: Keys = (
    "sasl.jaas.config",
    &[
        r#"a.Module required username="alice" password="$" token="$";"#,
        r#"Module Optional password=old username = bob password='$' token='$'"#,
        r#"Module required username=a password="$" tokenauth=true;"#,
        r#"Module required token="$" extension_tenant="north" ;"#,
        r#"Module required username=a password="$;"#,
        r#"Module username=a password="$";"#,
    ],
);

pub struct Settings {
    pub entries: Vec<(String, String)>,
    pub secret: String,
}

impl Settings {
    pub fn choose(input: &mut Unstructured<'_>) -> Self {
        let end = if one_in(input, 4) { any_text(input) } else { String::new() };
        let secret = format!("{SECRET_START}{}", end.trim());
        let mut settings = Self { entries: Vec::new(), secret };
        for (key, value) in [("bootstrap.servers", "a:1"), ("group.id", "g")] {
            settings.entries.push((key.into(), value.into()));
        }
        if one_in(input, 2) {
            [PROTOCOL, MECHANISM, JAAS].into_iter().for_each(|keys| settings.add(input, keys));
        }
        for _ in 0..pick(input, &[0, 1, 2, 2, 3, 3, 5, 9]) {
            let keys = pick(input, KEYS);
            settings.add(input, keys);
        }
        settings
    }

    fn add(&mut self, input: &mut Unstructured<'_>, keys @ (names, values): Keys) {
        let mut key = String::from(pick(input, &Vec::from_iter(names.split_whitespace())));
        let secret = match keys == JAAS {
            true => self.secret.replace('\\', r"\\").replace('"', "\\\"").replace('\'', r"\'"),
            false => self.secret.clone(),
        };
        let mut value = String::new();
        for c in pick(input, values).chars() {
            match c {
                '$' => value += &secret,
                '*' => value += &"x".repeat(300),
                '%' => value += "${",
                '@' => value += PROVIDED_FILE,
                _ => value.push(c),
            }
        }
        match input.int_in_range(0..=31).unwrap() {
            27 => _ = key.remove(input.choose_index(key.len()).unwrap()),
            28 => key = any_text(input).replace('\0', ""),
            // The separator is missing, or the line break before the secret is one too many.
            26 => {
                // A NUL in a key is refused as a sign of UTF-16, which another check covers.
                key = format!("sasl.password{}", self.secret).replace('\0', "");
                value.clear();
            }
            25 => (key, value) = (format!("{SECRET_START}9"), String::new()),
            29 | 30 => value = any_text(input),
            31 => value = format!(" {value}\t"),
            _ => {}
        }
        self.entries.push((key, value));
    }
}

fn any_text(input: &mut Unstructured<'_>) -> String {
    let len = input.int_in_range(0..=40).unwrap().min(input.len());
    String::from_utf8_lossy(input.bytes(len).unwrap()).replace(&SECRET_START[..1], "")
}
