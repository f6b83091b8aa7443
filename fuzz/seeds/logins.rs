//! Seeds for `wire_client`: logins that get further than a fuzzer can guess. They are written as
//! `Arbitrary` reads that target's steps.

use crate::Seeds;

pub fn write(seeds: &mut Seeds) {
    seeds.add_random("wire_client");
    let proper = answer(0, &[4, 1, 2, 0, 0, 0, 0, 0, 0, 0, 0]);
    // The length of a slice is read from the end of the input.
    let last = |kind, flag: &[u8], bytes: &[u8]| {
        answer(kind, &[flag, bytes, &[0, bytes.len() as u8]].concat())
    };
    for scram in [0, 1] {
        let (challenge, wrong_signature) = (answer(2, b"c2Fs"), last(1, &[0], b"v=AAAA"));
        seeds.add(
            "wire_client",
            &[&[scram][..], &proper, &proper, &challenge, &wrong_signature].concat(),
        );
        seeds.add(
            "wire_client",
            &[&[scram][..], &proper, &proper, &last(1, &[1], b"x,s=c2Fs,i=1")].concat(),
        );
    }
    let only_gssapi = last(3, &[], b"\0\x21\0\0\0\x01\0\x06GSSAPI");
    seeds.add("wire_client", &[&[2][..], &proper, &only_gssapi].concat());
}

/// `Step::Answer`, with one of the four kinds of answer.
fn answer(kind: u8, fields: &[u8]) -> Vec<u8> {
    [&[0, 0, 0, 0x40, 0, 0, 0, kind << 6], fields].concat()
}
