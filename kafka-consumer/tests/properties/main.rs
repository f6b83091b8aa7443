//! Properties files as people save them.

mod guards;
#[cfg(feature = "rustls")]
mod tls_limits;

use kafka_consumer::properties::Properties;
use kafka_consumer::tracker::ResetPolicy;
use kafka_consumer::{Consumer, Heap};

fn error(text: &str) -> String {
    let config = Properties::parse(text).and_then(|it| it.config().map(drop));
    config.unwrap_err().to_string()
}

#[test]
fn every_way_of_saving_a_file_gives_the_same_settings() {
    let text = "\u{feff}# brokers\r\n! more\r\nbootstrap.servers = a:1,\\\r\n    b:2\r\n\r\n\
                group.id: bill\\u00e9\r\n  auto.offset.reset   EARLIEST  \r\n";
    let utf16 = |unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect::<Vec<_>>();
    let latin1 =
        b"# caf\xe9\rbootstrap.servers=a:1,b:2\rgroup.id=bill\\u00e9\rauto.offset.reset=Earliest";
    for bytes in [text.as_bytes(), &utf16(u16::to_le_bytes), &utf16(u16::to_be_bytes), latin1] {
        let properties = Properties::parse_bytes(bytes).unwrap();
        assert_eq!(properties.get("metadata.broker.list"), Some("a:1,b:2"));
        assert_eq!(properties.get("group.id"), Some("billé"));
        let config = properties.config().unwrap();
        assert_eq!(config.offsets().reset_policy(), ResetPolicy::Earliest);
        Consumer::<Heap>::new(&config, 0).unwrap();
    }
}

#[test]
fn a_value_in_another_encoding_is_refused_and_not_shown() {
    let error = Properties::parse_bytes(b"\nsasl.password=s\xe9same").unwrap_err();
    assert_eq!((error.line(), error.key()), (Some(2), "sasl.password"));
    let message = error.to_string();
    assert!(message.contains("save the file as UTF-8") && !message.contains("same"), "{message}");
}

#[test]
fn utf16_without_its_mark_and_utf32_are_named_as_the_cause() {
    let text = "# brokers\r\nbootstrap.servers=a:1\r\n";
    let utf16 = |unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect::<Vec<_>>();
    let utf32 = "\u{feff}".chars().chain(text.chars()).flat_map(|c| u32::from(c).to_le_bytes());
    for bytes in [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), utf32.collect()] {
        let message = Properties::parse_bytes(&bytes).unwrap_err().to_string();
        assert!(message.contains("save the file as UTF-8"), "{message}");
    }
}

#[test]
fn a_duration_is_read_as_java_reads_it() {
    let policy = |duration| {
        let text = format!("bootstrap.servers=a:1\nauto.offset.reset=by_duration:{duration}");
        Properties::parse(&text).ok().map(|it| it.config().unwrap().offsets().reset_policy())
    };
    for (text, millis) in [("P1DT2H30M", 95_400_000), ("pt1.5s", 1500), ("PT90M", 5_400_000)] {
        let expected = ResetPolicy::ByDuration(std::time::Duration::from_millis(millis));
        assert_eq!(policy(text), Some(expected), "{text}");
    }
    for text in ["P", "PT", "P1M", "P1Y", "-PT1S", "PT1S1H", "PT1Sx", "1h"] {
        assert_eq!(policy(text), None, "{text}");
    }
}

#[test]
fn acks_are_committed_only_when_asked_for() {
    let commits_acks = |line| {
        let properties = Properties::parse(&format!("bootstrap.servers=a:1\n{line}")).unwrap();
        properties.config().unwrap().offsets().commit_acks()
    };
    assert_eq!(
        ["", "commit.acks=false", "commit.acks=true"].map(commits_acks),
        [false, false, true]
    );
}

#[test]
fn the_end_of_a_partition_can_be_asked_for() {
    let properties = Properties::parse("bootstrap.servers=a:1\nenable.partition.eof=true").unwrap();
    let expected = kafka_consumer::tracker::Config::new().with_partition_eof(true);
    assert_eq!(
        (properties.config().unwrap().offsets(), properties.ignored().count()),
        (expected, 0)
    );
}

#[test]
fn a_mistake_is_named_with_its_line_and_the_way_out() {
    for (text, message) in [
        (
            "\nsesion.timeout.ms=1",
            r#"line 2: unknown property "sesion.timeout.ms"; did you mean session.timeout.ms?"#,
        ),
        (
            "ssl.truststore.locatoin=x",
            r#"line 1: unknown property "ssl.truststore.locatoin"; did you mean ssl.truststore.location?"#,
        ),
        ("ssl.billing.rows=1", r#"line 1: unknown property "ssl.billing.rows""#),
        (
            "group.protocol=new\\u001b",
            r#"line 1: group.protocol is "new\u{1b}", and must be classic, consumer or share"#,
        ),
        (
            "fetch.min.bytes=-1",
            r#"line 1: fetch.min.bytes is "-1", and must be a whole number from 0 to 4294967295"#,
        ),
        (
            "key.deserializer=a.B\nclient.id=C:\\users",
            r"line 2: \u needs four hexadecimal digits; write a backslash as \\",
        ),
        ("group.id=g", "bootstrap.servers must be set"),
        ("bootstrap.servers=a\nsecurity.protocol=sasl_plaintext", "sasl.mechanism must be set"),
        (
            "bootstrap.servers=a\nsecurity.protocol=SASL_PLAINTEXT\nsasl.mechanisms=plain",
            "sasl.username must be set",
        ),
    ] {
        assert_eq!(error(text), message);
    }
}

#[test]
fn keys_without_effect_are_reported() {
    let mut properties = Properties::parse("linger.ms=5\nsasl.username=a\ngroup.id=g").unwrap();
    assert_eq!(Vec::from_iter(properties.ignored()), ["linger.ms", "sasl.username"]);
    properties.set("security.protocol", "SASL_PLAINTEXT").unwrap();
    assert_eq!(Vec::from_iter(properties.ignored()), ["linger.ms"]);
}

#[test]
fn a_jaas_line_gives_a_login_and_no_output_shows_its_password() {
    let start = "bootstrap.servers=a\nsecurity.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n\
                 sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required";
    for options in [
        " \\\n username=\"al ice\" \\\n password=\"hunter;2\";",
        " username=a password = 'hunter\"'",
    ] {
        let properties = Properties::parse(&format!("{start}{options}")).unwrap();
        let shown = format!("{properties:?} {:?}", properties.config().unwrap());
        assert!(shown.contains("mechanism: Plain") && !shown.contains("hunter"), "{shown}");
    }
    let message = error(&format!("{start} username=a password=\"hunter"));
    assert!(
        message.starts_with("line 4: sasl.jaas.config: write it as") && !message.contains("hunter")
    );
    assert_eq!(error(&format!("{start} username=a;")), "sasl.password must be set");
}

#[test]
fn a_line_that_has_strayed_from_its_secret_is_not_shown() {
    for rest in ["MIGHAgEAMBMGByqGSM49AgE", "eyJhbGciOi.JIUzI1NiJ9", "hunter2", "hunter\\u2"] {
        let error = Properties::parse(&format!("ssl.key.pem=-----BEGIN\n{rest}")).unwrap_err();
        let shown = format!("{error} {error:?}");
        assert!(shown.starts_with("line 2: ") && !shown.contains(&rest[..6]), "{shown}");
    }
}

#[test]
#[cfg(feature = "rustls")]
fn a_certificate_may_be_written_on_continued_lines() {
    let start = "bootstrap.servers=a\nsecurity.protocol=SSL\nssl.truststore.certificates=";
    let authority = include_str!("../authority.pem").trim().replace('\n', " \\\n  ");
    Properties::parse(&format!("{start}{authority}")).unwrap().config().unwrap();
    let message = error(&format!("{start}{}", authority.replacen("MII", "M!I", 1)));
    assert!(message.contains("not valid PEM"), "{message}");
}

#[test]
fn tls_is_never_silently_left_out() {
    let message =
        error("bootstrap.servers=a\nsecurity.protocol=SSL\nssl.truststore.certificates=JKS");
    let expected =
        if cfg!(feature = "rustls") { "not in PEM form" } else { "the Cargo feature rustls" };
    assert!(message.contains(expected), "{message}");
}

#[test]
fn no_text_causes_a_panic() {
    let pieces = [
        "sasl.jaas.config",
        "auto.offset.reset",
        "by_duration:P",
        "T",
        "9e99",
        "S",
        "=",
        ":",
        " ",
        "\\",
        "u",
        "\"",
        "\n",
        "\r",
        "é",
        "x required ",
        ";",
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    let accepted = (0..3000).filter(|_| {
        let text: String = (0..rng.usize(..9)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        Properties::parse(&text).is_ok()
    });
    assert!((1..3000).contains(&accepted.count()));
}

#[test]
fn a_key_in_place_of_its_path_is_not_quoted() {
    let text = "bootstrap.servers=a\nsecurity.protocol=SSL\nssl.key.location=-----BEGIN hunter2";
    assert!(!error(text).contains("hunter2"));
}

#[cfg(feature = "sasl-oauthbearer")]
#[test]
fn extensions_come_from_jaas_options_too() {
    let with = |options: &str| {
        let text = format!(
            "bootstrap.servers=a:1\nsecurity.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\n\
             sasl.jaas.config=Module required token=t {options};"
        );
        let properties = Properties::parse(&text).unwrap();
        kafka_consumer::Consumer::<kafka_consumer::Heap>::new(&properties.config().unwrap(), 0)
            .err()
    };
    assert_eq!(with("extension_cluster=\"c-1\" other=x"), None);
    assert!(with("extension_auth=x").unwrap().to_string().contains("not `auth`"));
}

#[test]
fn a_file_for_a_consumer_gives_other_clients_the_same_connections() {
    let text = "metadata.broker.list=a:1\nclient.id=c\ncluster.id=ours\ngroup.id=g\n\
                socket.connection.setup.timeout.max.ms=7000\nauto.commit.enable=false";
    let consumer = Properties::parse(text).unwrap();
    let other = kafka_consumer::kafka_cluster::properties::Properties::parse(text).unwrap();
    let shown = format!("{:?}", other.config().unwrap());
    assert_eq!(format!("{:?}", consumer.config().unwrap().cluster()), shown);
    assert!(shown.contains(r#"cluster_id: Some("ours")"#) && shown.contains("most: 7s"), "{shown}");
    assert_eq!(consumer.ignored().count(), 0);
    assert_eq!(Vec::from_iter(other.ignored()), ["enable.auto.commit", "group.id"]);
}

#[test]
fn a_size_of_zero_is_refused_by_name() {
    for key in ["max.buffered.bytes", "max.decompressed.bytes"] {
        let properties = Properties::parse(&format!("bootstrap.servers=a:1\n{key}=0")).unwrap();
        let error = Consumer::<Heap>::new(&properties.config().unwrap(), 0).unwrap_err();
        assert_eq!(error.to_string(), format!("{key} must be at least 1"));
    }
}
