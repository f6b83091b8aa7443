//! Seeds for `properties`: settings of every kind, and some files as people write them.

use crate::Seeds;

const FILES: [&str; 6] = [
    "bootstrap.servers=a:1,[::1]:2\ngroup.id : g\n! note\nauto.offset.reset by_duration:P1DT2H\n\
     security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.jaas.config=Module required \\\n  \
     username=\"\\u00e4\" password='a\\\\'b';\n",
    "# C:\\users\r\nclient.id=C:\\users\r\n",
    "bootstrap.servers=a:1\nsasl.password=a\\b\nssl.ca.location=C:\\certs\nsecurity.protocol=plaintext",
    "bootstrap.servers=a:1\nconfig.providers=env\nclient.id=${env:KAFKA_FUZZ_UNSET}",
    "spring.kafka.bootstrap-servers=a:1\nspring.kafka.consumer.properties[group.id]=g",
    r#"{"bootstrap": {"servers": ["a:1"]}, "linger.ms": 0.5, "enable.auto.commit": false}"#,
];

pub fn write(seeds: &mut Seeds) {
    seeds.add_random("properties");
    for file in FILES {
        seeds.add("properties", &[b"F", file.as_bytes()].concat());
    }
}
