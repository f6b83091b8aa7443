//! A valid frame of every API, version and direction.

use arbitrary::Unstructured;
use kafka_wire::ApiKey;
use kafka_wire::fuzzing::{RequestFrame, ResponseFrame};

use crate::Seeds;

pub fn write(seeds: &mut Seeds) {
    let (mut rng, mut entropy) = (fastrand::Rng::with_seed(0), [0; 128]);
    for &key in ApiKey::ALL {
        let versions = key.versions().expect("a listed API has versions");
        for version in versions.min()..=versions.max() {
            rng.fill(&mut entropy);
            let other = rng.i16(versions.min()..=versions.max()) as u8;
            let request = RequestFrame::of(&mut Unstructured::new(&entropy), key, version).unwrap();
            seeds.add("wire_message", &[&[0, other], &request.bytes()[4..]].concat());
            let response =
                ResponseFrame::of(&mut Unstructured::new(&entropy), key, version).unwrap();
            let prefix = [1, other, key.code() as u8, version as u8];
            seeds.add("wire_message", &[&prefix, &response.bytes()[4..]].concat());
        }
    }
    seeds.add_random("wire_message");
    for version in 0..=18 {
        for (count, tags) in [(1, &[0][..]), (3, &[1, 2, 0]), (7, &[2, 5, 1, 0, 9, 0])] {
            let payloads = &[3, 2, 1][..count.min(3)];
            seeds.add("wire_message", &[&[2, version, 0, count as u8], payloads, tags].concat());
        }
    }
}
