//! A backslash starts an escape for Java, and is itself for librdkafka.

use kafka_producer::properties::{Source, Syntax};

use crate::assert_has;

on_every_client! {
    fn a_librdkafka_file_keeps_its_backslashes() {
        for (key, value) in [
            ("sasl.password", r"a\b"),
            ("sasl.username", r"CORP\users"),
            ("ssl.ca.location", r"C:\certs\ca.pem"),
            ("ssl.ca.location", r"C:\temp\new.pem"),
            ("ssl.ca.location", r"\\server\share\ca.pem"),
        ] {
            assert_eq!(parse(&format!("{key}={value}")).get(key), Some(value));
        }
        // One value that can only be librdkafka's settles the others.
        let properties = parse("sasl.password=a\\\\b\\n\nssl.ca.location=C:\\certs");
        assert_eq!(properties.get("sasl.password"), Some(r"a\\b\n"));
    }

    fn a_java_file_has_its_escapes_read() {
        for (lines, key, value) in [
            ("key.serializer=a.B\nclient.id=a\\\\b\\=c\\td\\e", "client.id", "a\\b=c\tde"),
            (r"ssl.truststore.location=C\:\\certs\\ca", "ssl.truststore.location", r"C:\certs\ca"),
            (r"client.id=a\:b\\c\u00e9", "client.id", r"a:b\cé"),
            (r"ssl.key.password=s\u00e9same", "ssl.key.password", "sésame"),
            (r"sasl.password: a\\b", "sasl.password", r"a\b"),
            ("sasl.password=a\\\\b\\\n  c", "sasl.password", r"a\bc"),
            ("metadata.broker.list=a\\:1\nsasl.password=a\\\\b", "sasl.password", r"a\b"),
            (r"ssl.ca.pem=-----BEGIN\nAA", "ssl.ca.pem", "-----BEGIN\nAA"),
        ] {
            assert_eq!(parse(lines).get(key), Some(value), "{lines}");
        }
    }

    fn a_value_that_could_mean_either_is_refused_by_name() {
        for (lines, key) in [
            (r"sasl.password=a\\b", "sasl.password"),
            (r"sasl.username=CORP\u123456", "sasl.username"),
            (r"sasl.password=a\tb", "sasl.password"),
            (r"ssl.keystore.password=a\\b", "ssl.keystore.password"),
            (r"client.id=CORP\team", "client.id"),
            ("sasl.password=a\\b\nkey.serializer=a.B", "sasl.password"),
            (r"ssl.truststore.location=C:\certs\ca.jks", "ssl.truststore.location"),
            ("sasl.password=ab\\\nsasl.username=u", "sasl.password"),
            ("sasl.password=ab\\", "sasl.password"),
            ("client.id=a\\\nsecurity.protocol=SSL\nkey.serializer=a.B", "client.id"),
        ] {
            let error = refusal(lines);
            assert_eq!((error.key(), error.line()), (key, Some(1)), "{lines}");
            assert_has(error, "# syntax=librdkafka");
        }
    }

    fn the_file_or_the_program_can_state_the_syntax() {
        let lines = "sasl.password=a\\\\b\\\nsasl.username=u";
        for (name, syntax, password) in [
            ("librdkafka", Syntax::Librdkafka, r"a\\b\"),
            ("Java", Syntax::Java, r"a\bsasl.username=u"),
        ] {
            let by_program = Properties::try_from(Source::file(lines.as_bytes()).with_syntax(syntax));
            for properties in [by_program.unwrap(), parse(&format!("# syntax={name}\n{lines}"))] {
                assert_eq!(properties.get("sasl.password"), Some(password));
            }
        }
    }

    fn the_backslashes_of_another_programs_value_do_not_stop_the_file() {
        let properties = parse(r"app.folder=C:\users\me");
        assert_eq!(Vec::from_iter(properties.ignored()), ["app.folder"]);
        assert_eq!(properties.get("app.folder"), None);
    }
}
