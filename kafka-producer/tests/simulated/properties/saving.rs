//! A Java file and a librdkafka file, saved again in the ways that editors and Windows save them.

use crate::assert_has;

/// Each file, with some of its keys and their values.
const FILES: [(&str, [(&str, &str); 3]); 2] = [
    (
        "# Zürich\nbootstrap.servers=a:1,\\\n  b:2\nclient.id=zürich\nkey.serializer=a.B\n\
         ssl.truststore.location=C\\:\\\\certs\\\\ca.jks\n",
        [
            ("bootstrap.servers", "a:1,b:2"),
            ("client.id", "zürich"),
            ("ssl.truststore.location", r"C:\certs\ca.jks"),
        ],
    ),
    (
        "# Zürich\nbootstrap.servers=a:1\nsasl.password=a\\b#é\nssl.ca.location=C:\\certs\\ca.pem\n",
        [
            ("bootstrap.servers", "a:1"),
            ("sasl.password", r"a\b#é"),
            ("ssl.ca.location", r"C:\certs\ca.pem"),
        ],
    ),
];

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

on_every_client! {
    fn every_way_of_saving_gives_the_same_values() {
        for (text, values) in FILES {
            let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            let texts = [
                text.replace('\n', "\r"),
                text.trim_end().into(),
                text.replace('=', " = "),
                text.replace('=', "\u{a0}=\t"),
                text.replace('\n', "\n\t"),
                // Two files that were joined.
                windows.repeat(2),
                windows.clone(),
            ];
            let wide = [utf16(&windows, u16::to_le_bytes), utf16(&windows, u16::to_be_bytes)];
            for bytes in texts.map(String::into_bytes).into_iter().chain(wide) {
                let properties = Properties::parse_bytes(&bytes).unwrap();
                for (key, value) in values {
                    assert_eq!(properties.get(key), Some(value), "{bytes:?}");
                }
            }
        }
    }

    fn an_encoding_that_would_garble_a_value_is_named() {
        for (text, _) in FILES {
            let latin1 = Vec::from_iter(text.chars().map(|c| u8::try_from(c).unwrap()));
            for bytes in [latin1, utf16(text, u16::to_le_bytes)] {
                assert_has(Properties::parse_bytes(&bytes).unwrap_err(), "save the file as UTF-8");
            }
        }
    }

    fn quotes_and_a_comment_after_a_value_are_named_as_the_cause() {
        for (line, cause) in [
            ("bootstrap.servers=\"a:1\"", "quotes are part of a value"),
            ("security.protocol=“SSL”", "quotes are part of a value"),
            ("bootstrap.servers=a:1 # ours", "a comment needs a line of its own"),
            ("request.timeout.ms=1 ; short", "a comment needs a line of its own"),
            ("[default]", "this is not a property"),
        ] {
            let error = Properties::parse(line).and_then(|it| it.config().map(drop)).unwrap_err();
            assert_eq!(error.line(), Some(1));
            assert_has(error, cause);
        }
    }
}
