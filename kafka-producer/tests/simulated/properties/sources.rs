//! The environment, pairs, maps, and keys under a prefix.

use std::process::Command;

use kafka_producer::properties::Source;
use serde_json::json;

use crate::assert_has;

const SPRING: &str = "server.port=8080
spring.datasource.password=${DB_PASSWORD}
spring.kafka.admin.client-id=admin
spring.kafka.consumer.client-id=consumer
spring.kafka.producer.properties.client.id=producer
spring.kafka.client-id=common
spring.kafka.bootstrap-servers=a:1
spring.kafka.properties[request.timeout.ms]=7000
spring.kafka.security.protocol=PLAINTEXT
spring.kafka.ssl.trust-store-location=file:/etc/ca.pem
spring.kafka.consumer.group-id=g
spring.kafka.consumer.fetch-min-size=2
spring.kafka.listener.ack-mode=manual";

on_every_client! {
    fn springs_profiles_are_not_merged() {
        let file = "spring.kafka.bootstrap-servers=real:1\n#---\nspring.config.activate.on-profile=dev\n\
                    spring.kafka.bootstrap-servers=dev:1";
        let error = Properties::new().load(Source::file(file.as_bytes()).with_prefix("spring.kafka.")).unwrap_err();
        assert_eq!(error.line(), Some(3));
        assert_has(error, "profile");
    }

    fn variables_are_read_by_their_prefix() {
        let variables = [
            ("KAFKA_BOOTSTRAP_SERVERS", "a:1"),
            ("KAFKA_CLIENT_ID", r"a\b"),
            ("KAFKA_LOG_LEVEL", "7"),
            ("KAFKA_HEAP_OPTS", "-Xmx1g"),
            ("KAFKA_OPTS", ""),
            ("KAFKA_PORT_9092_TCP", "tcp://a:9092"),
            ("AUDIT_CLIENT_ID", "audit"),
        ];
        let properties = Properties::try_from(Source::variables(variables)).unwrap();
        assert_eq!(settings(&properties), settings(&parse("# syntax=java\nclient.id=a\\\\b\nlog_level=7")));
        assert!(properties.ignored().eq(["log_level", "heap.opts", "opts", "port.9092.tcp"]));
        let audit = Properties::try_from(Source::variables(variables).with_prefix("AUDIT")).unwrap();
        assert_eq!(format!("{audit:?} {:?}", audit.get("client.id")), r#"{"client.id"} Some("audit")"#);

        let typo = Source::variables([("KAFKA_BOOTSTRAP_SERVER", "a:1")]);
        assert_has(Properties::try_from(typo).unwrap_err(), "KAFKA_BOOTSTRAP_SERVER: unknown property");
    }

    fn the_environment_of_the_process_is_read() {
        // A test cannot safely change its own environment, so it runs itself in another.
        if std::env::var_os("PROPERTIES_TEST_CHILD").is_some() {
            let properties = Properties::from_env().unwrap();
            return println!("found {:?}", properties.get("bootstrap.servers"));
        }
        let name = format!("sources::{CLIENT}::the_environment_of_the_process_is_read");
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", "--nocapture", &name]).env_clear();
        child.envs([("PROPERTIES_TEST_CHILD", "1"), ("KAFKA_BOOTSTRAP_SERVERS", "a:1")]);
        assert_has(String::from_utf8_lossy(&child.output().unwrap().stdout), r#"found Some("a:1")"#);
    }

    fn pairs_replace_what_was_loaded_before() {
        let mut properties = Properties::from_pairs([("bootstrap.servers", "a:1"), ("client.id", "a")]).unwrap();
        properties.load(Source::pairs(vec![(String::from("client.id"), String::from("b"))])).unwrap();
        assert_eq!(settings(&properties), settings(&parse("client.id=b")));
    }

    fn a_map_may_have_numbers_booleans_lists_and_nested_keys() {
        let map = json!({
            "bootstrap": { "servers": ["a:1", "b:2"] },
            "request.timeout.ms": 7000,
            "linger.ms": 0.5,
            "enable.auto.commit": false,
            "client.rack": null,
        });
        let lines = "bootstrap.servers=a:1,b:2\nrequest.timeout.ms=7000\nlinger.ms=0.5\n\
                     enable.auto.commit=false";
        let properties: Properties = serde_json::from_value(map).unwrap();
        assert_eq!(settings(&properties), settings(&Properties::parse(lines).unwrap()));

        let refusal = |map| serde_json::from_value::<Properties>(map).unwrap_err().to_string();
        assert_has(refusal(json!({ "request.timeout.ms": true })), "request.timeout.ms is \"true\"");
        assert_eq!(refusal(json!("sasl.password=Qsecret")), "Kafka's properties must be a map");
        assert_has(refusal(json!({ "client.id": "a".repeat(1 << 20) })), "at most 1048576 bytes");
        assert_has(refusal((0..40).fold(json!(1), |inner, _| json!({ "a": inner }))), "32 deep");
    }

    fn only_the_keys_under_a_prefix_are_read() {
        let text = "ssl.enabled=true\nkafka.bootstrap.servers=a:1\nkafka.client.id=b";
        let properties = Properties::try_from(Source::file(text.as_bytes()).with_prefix("kafka"));
        assert_eq!(settings(&properties.unwrap()), settings(&parse("client.id=b")));

        let without = Properties::parse("kafka.bootstrap.servers=a:1").unwrap();
        assert_has(without.config().unwrap_err(), "Source::with_prefix(\"kafka.\")");
    }

    fn a_spring_file_gives_each_client_its_own_section() {
        let load = |text: &str| Properties::try_from(Source::file(text.as_bytes()).with_prefix("spring.kafka."));
        let properties = load(SPRING).unwrap();
        let group = if CLIENT == "consumer" { "group.id=g\nfetch.min.bytes=2" } else { "" };
        let expected = parse(&format!("client.id={CLIENT}\nrequest.timeout.ms=7000\n{group}"));
        assert_eq!(settings(&properties), settings(&expected));
        assert_eq!(properties.get("ssl.truststore.location"), Some("/etc/ca.pem"));
        assert_eq!(properties.ignored().last(), Some("listener.ack-mode"));
        assert_has(load("spring.kafka.client-id=${NAME}").unwrap_err(), "Spring's placeholders");
    }

    fn a_spring_file_without_its_prefix_is_named_as_one() {
        assert_has(refusal(SPRING), "line 3: spring.kafka: this is a Spring file; load it with");
        assert_has(refusal("spring:\n  kafka:\n    bootstrap-servers: a:1"), "a Spring file in YAML");
    }
}
