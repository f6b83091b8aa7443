//! Seeds for `offsets_records`: what real brokers wrote, and a ZooKeeper node.

use crate::Seeds;

const TARGET: &str = "offsets_records";
const LOGS: [&str; 3] = [
    include_str!("../../kafka-offsets/tests/stored/vectors/0.10/records.txt"),
    include_str!("../../kafka-offsets/tests/stored/vectors/3.9/records.txt"),
    include_str!("../../kafka-offsets/tests/stored/vectors/4.4/records.txt"),
];

pub fn write(seeds: &mut Seeds) {
    for line in LOGS.iter().flat_map(|log| log.lines()) {
        let [_, _, key, value] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
        let hex = format!("{:02x}{key}{}", key.len() / 2, value.trim_matches('-'));
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).expect("the vectors are hex");
        seeds.add(TARGET, &(0..hex.len()).step_by(2).map(byte).collect::<Vec<_>>());
    }
    seeds.add(TARGET, b"/consumers/billing/offsets/orders/3");
    seeds.add(TARGET, b"1042");
}
