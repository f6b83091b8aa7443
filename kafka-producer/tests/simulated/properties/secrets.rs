//! No secret is shown, wherever in a file it lands.

use kafka_producer::properties::Source;

const SECRETS: [&str; 6] =
    ["Qsecret", "qsecret", "qsecret.word", "Qsecret9x==", "eyQsecret9.Ab9c.Ab9c", "Qsecret\\u2"];

/// `$` stands for the secret.
const FILES: [&str; 19] = [
    "sasl.password=$",
    "sasl.password=\n$",
    "sasl.password\n$",
    "sasl.password$",
    "sasl.password-$",
    "sasl.password.$",
    "sasl.password\\=$",
    "sasl.password＝$",
    "sasl.pasword$",
    "sasl.pasword=$",
    "basic.auth.user.info$",
    "basic.auth.user.info=$",
    "other.program.token=$",
    "request.timeout.ms=1 sasl.password=$",
    "request.timeout.ms=1 sasl.password $",
    "security.protocol=SSL\\\nsasl.password=$",
    "sasl.jaas.config=Module required\npassword=\"$\";",
    "sasl.jaas.config=Module required password=\"$",
    "sasl.password=a${$:b}c",
];

#[track_caller]
fn assert_hidden(shown: String, file: &str) {
    assert!(!shown.to_lowercase().contains("qsecret"), "{shown} for {file}");
}

on_every_client! {
    fn no_error_listing_or_debug_output_shows_a_secret() {
        let login = "bootstrap.servers=a:1\nsecurity.protocol=SASL_PLAINTEXT\n\
                     sasl.mechanism=PLAIN\nsasl.username=u";
        let mut configured = 0;
        for (file, secret) in FILES.iter().flat_map(|file| SECRETS.map(|secret| (file, secret))) {
            let lines = file.replace("${", "\0").replace('$', secret).replace('\0', "${");
            let text = format!("{login}\n{lines}");
            let source = Source::file(text.as_bytes());
            assert_hidden(format!("{source:?}"), &lines);
            let result = Properties::try_from(source).and_then(|properties| {
                let ignored = Vec::from_iter(properties.ignored());
                assert_hidden(format!("{properties:?} {ignored:?}"), &lines);
                properties.config().map(|config| assert_hidden(format!("{config:?}"), &lines))
            });
            match result {
                Ok(()) => configured += 1,
                Err(error) => assert_hidden(format!("{error} {error:?} {}", error.key()), &lines),
            }
        }
        assert!(configured >= SECRETS.len());
    }

    fn a_key_and_a_value_that_are_swapped_show_nothing() {
        for secret in ["Qsecret9", "qsecret!", "eyQsecret9.Ab9c"] {
            let error = Properties::from_pairs([(secret, "sasl.password")]).unwrap_err();
            assert_hidden(format!("{error} {}", error.key()), secret);
        }
    }

    fn a_line_that_has_strayed_from_its_value_is_no_key_of_another_program() {
        for lines in [
            "metadata.broker.list=a.example:9092,\nb.example:9092",
            "sasl.jaas.config=Module required\nusername=\"a\"",
            "sasl.password=\ncorrect.horse",
        ] {
            let error = refusal(lines).to_string();
            assert!(error.starts_with("line 2: this is not a property"), "{error}");
        }
    }
}
