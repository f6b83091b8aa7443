//! Seeds for `properties`: settings of every kind, and two files as people write them.

use crate::Seeds;

const FILES: [&str; 2] = [
    "bootstrap.servers=a:1,[::1]:2\ngroup.id : g\n! note\nauto.offset.reset by_duration:P1DT2H\n\
     security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.jaas.config=Module required \\\n  \
     username=\"\\u00e4\" password='a\\\\'b';\n",
    "# C:\\users\r\nclient.id=C:\\users\r\n",
];

pub fn write(seeds: &mut Seeds) {
    seeds.add_random("properties");
    for file in FILES {
        seeds.add("properties", &[b"F", file.as_bytes()].concat());
    }
}
