//! Which keys are honoured, which are listed as ignored, and which are refused.

use kafka_producer::properties::MAX_BYTES;

use crate::assert_has;

on_every_client! {
    fn keys_of_other_programs_are_listed() {
        let keys = [
            "application.id", "billing.timeout.ms", "commit.interval.ms", "myApp.batchSize",
            "producer.acks", "schema.registry.ssl.truststore.location", "schema.registry.url",
            "specific.avro.reader", "topic", "use.latest.version", "zookeeper.connect",
            "zookeeper.session.timeout.ms",
        ];
        let properties = parse(&keys.map(|key| format!("{key}=x\n")).concat());
        let mut ignored = Vec::from_iter(properties.ignored());
        ignored.sort_unstable();
        assert_eq!(ignored, keys);
        assert_eq!(settings(&properties), settings(&parse("")));
        assert_eq!(properties.get("topic"), Some("x"));
    }

    fn a_near_miss_is_an_error_that_names_the_real_key() {
        for (key, real) in [
            ("bootstrap.server", "bootstrap.servers"),
            ("bootstrap_servers", "bootstrap.servers"),
            ("Group.Id", "group.id"),
            ("groupId", "group.id"),
            ("ack", "acks"),
            ("enable.idempotent", "enable.idempotence"),
            ("max.fetch.bytes", "fetch.max.bytes"),
            ("session.timeout", "session.timeout.ms"),
            ("request.timeout.seconds", "request.timeout.ms"),
            ("auto.offset", "auto.offset.reset"),
            ("securty.protocol", "security.protocol"),
        ] {
            let expected = format!("line 1: unknown property \"{key}\"; did you mean {real}?");
            assert_eq!(refusal(&format!("{key}=1")).to_string(), expected);
        }
    }

    fn an_unknown_key_of_security_is_an_error() {
        for key in ["ssl.pinning", "sasl.vault.role", "security.level", "SSL_PINNING"] {
            let expected = format!("line 1: unknown property \"{key}\"");
            assert_eq!(refusal(&format!("{key}=1")).to_string(), expected);
        }
    }

    fn a_protocol_in_another_place_does_not_end_in_plaintext() {
        assert_has(refusal("kafka.security.protocol=SSL"), "only under a prefix");
        let properties = Properties::parse("bootstrap.servers=SASL_SSL://a:1").unwrap();
        assert_has(properties.config().unwrap_err(), "security.protocol: it is not set");
        assert_has(refusal("security.protocol=SSL\nsecurity.protocol="), "would turn off");
    }

    fn librdkafkas_keys_for_metadata_and_replies_are_honoured() {
        for (lines, setting) in [
            ("topic.metadata.refresh.interval.ms=7000", "metadata_max_age: 7s"),
            ("topic.metadata.refresh.interval.ms=7000\nmetadata.max.age.ms=1", "metadata_max_age: 7s"),
            ("topic.metadata.refresh.interval.ms=-1", "metadata_max_age: 2147483.647s"),
            ("metadata.max.age.ms=0", "metadata_max_age: 100ms"),
            ("receive.message.max.bytes=8000", "max_reply_bytes: 8000"),
            ("topic.request.timeout.ms=9000", "request_timeout: 9s"),
            ("retry.backoff.ms=0", "retry_backoff: Doubling { first: 1ms, most: 1s }"),
            ("reconnect.backoff.ms=0", "reconnect_backoff: Doubling { first: 1ms, most: 1s }"),
        ] {
            let properties = parse(lines);
            assert_has(settings(&properties), setting);
            assert_eq!(properties.ignored().count(), 0, "{lines}");
        }
    }

    fn an_empty_value_never_weakens_security_by_accident() {
        let algorithm = "ssl.endpoint.identification.algorithm";
        for (key, value) in [("security.protocol", "SSL"), ("ssl.ca.location", "ca.pem"), (algorithm, "https")] {
            assert_has(refusal(&format!("{key}={value}\n{key}=")), "would turn off");
        }
        assert_eq!(parse(&format!("{algorithm}=")).get(algorithm), Some(""));
        assert_has(refusal(algorithm), "write none");
        let variable = [("KAFKA_SSL_ENDPOINT_IDENTIFICATION_ALGORITHM", "")];
        assert_has(Properties::new().load(kafka_producer::properties::Source::variables(variable)).unwrap_err(), "write none");
        let null: Properties = serde_json::from_value(serde_json::json!({ algorithm: null })).unwrap();
        assert_eq!(null.get(algorithm), None);
    }

    fn an_empty_value_is_as_good_as_none() {
        let keys = "acks auto.offset.reset client.id cluster.id compression.type config.providers \
                    group.id group.instance.id interceptor.classes linger.ms request.timeout.ms \
                    sasl.jaas.config sasl.mechanism security.protocol ssl.truststore.location \
                    transactional.id schema.registry.url";
        let properties = parse(&String::from_iter(keys.split(' ').map(|key| format!("{key}=\n"))));
        assert_eq!(settings(&properties), settings(&parse("")));

        assert_eq!(settings(&parse("client.id=a\nclient.id=")), settings(&parse("")));
        // Under the other client's name it takes nothing away.
        let both = Properties::parse("bootstrap.servers=a:1\nmetadata.broker.list=").unwrap();
        assert_eq!(settings(&both), settings(&parse("")));
        let needed = Properties::parse("bootstrap.servers=").unwrap();
        assert_eq!(needed.config().unwrap_err().to_string(), "bootstrap.servers must be set");
    }

    fn what_is_too_large_is_refused_with_the_limit() {
        let line = &format!("{:100}\n", "client.id=a");
        let at_limit = line.repeat(MAX_BYTES / line.len()) + &"\n".repeat(MAX_BYTES % line.len());
        assert_eq!(Properties::parse(&at_limit).unwrap().get("client.id"), Some("a"));
        let error = Properties::parse(&(at_limit + "\n")).unwrap_err();
        assert_eq!(error.to_string(), "a file or value may have at most 1048576 bytes");

        let options = format!("Module required {};", "a=b ".repeat(MAX_BYTES / 4));
        for key in ["sasl.jaas.config", "other.program"] {
            assert_has(Properties::new().set(key, &options).unwrap_err(), "at most 1048576 bytes");
        }
        let foreign = (0..1001).map(|number| (format!("zookeeper.key{number}"), "x"));
        assert_has(Properties::from_pairs(foreign).unwrap_err(), "at most 1000 keys");
    }

    fn an_error_quotes_only_the_start_of_a_value() {
        let error = refusal(&format!("request.timeout.ms={}", "é".repeat(10_000)));
        assert_has(&error, &format!("request.timeout.ms is \"{}\"..., and must", "é".repeat(30)));
        assert!(refusal(&format!("ssl.{}=1", "a".repeat(10_000))).to_string().len() < 200);
    }
}

#[test]
fn a_consumer_lists_the_keys_of_a_group_that_it_does_not_have() {
    let text =
        "bootstrap.servers=a\ngroup.instance.id=i\nsession.timeout.ms=9000\nfetch.min.bytes=2";
    let mut properties = kafka_consumer::properties::Properties::parse(text).unwrap();
    assert_eq!(Vec::from_iter(properties.ignored()), ["group.instance.id", "session.timeout.ms"]);
    assert_eq!(properties.set("group.id", "g").unwrap().ignored().count(), 0);
}

#[test]
fn a_consumer_asks_for_no_more_than_a_reply_may_hold() {
    let text = "bootstrap.servers=a\nreceive.message.max.bytes=8000";
    let properties = kafka_consumer::properties::Properties::parse(text).unwrap();
    let settings = format!("{:?}", properties.config().unwrap());
    assert_has(&settings, "fetch_max_bytes: 7000, partition_fetch_bytes: 7000");
    assert_has(&settings, "max_reply_bytes: Some(8000)");
}

#[test]
fn a_producer_refuses_only_the_guarantees_that_it_does_not_give() {
    use kafka_producer::properties::Properties;

    for (key, given, refused) in [
        ("enable.gapless.guarantee", "false", "true"),
        ("queuing.strategy", "FIFO", "lifo"),
        ("transaction.two.phase.commit.enable", "false", "true"),
    ] {
        Properties::from_pairs([("bootstrap.servers", "a"), (key, given)])
            .unwrap()
            .config()
            .unwrap();
        assert_eq!(Properties::from_pairs([(key, refused)]).unwrap_err().key(), key);
    }
    for (lines, codec) in [("", "None"), ("compression.type=lz4", "Lz4")] {
        let text = format!("bootstrap.servers=a\n{lines}\ncompression.codec=inherit");
        let settings = format!("{:?}", Properties::parse(&text).unwrap().config().unwrap());
        assert_has(settings, &format!("compression: {codec}"));
    }
}

#[test]
fn a_producer_starts_with_waits_of_zero_and_an_address_that_is_a_url() {
    let text =
        "bootstrap.servers=plaintext://host:9092/\nretry.backoff.ms=0\nreconnect.backoff.ms=0";
    let properties = kafka_producer::properties::Properties::parse(text).unwrap();
    kafka_producer::Producer::<kafka_producer::Heap>::new(&properties.config().unwrap(), 1)
        .unwrap();
}
