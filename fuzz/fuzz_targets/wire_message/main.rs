//! Every message: read from any bytes, and made by `Arbitrary`; every kind of list; and a
//! tenant's patterns. The first byte picks which.
//!
//! They are in one target because compiling every message with coverage is slow.

#![no_main]

mod any_bytes;
mod lists;
mod round_trip;
mod tenants;

libfuzzer_sys::fuzz_target!(|input: &[u8]| match *input {
    [0, other, ref frame @ ..] => any_bytes::request(frame, other.into()),
    [1, other, key, version, ref frame @ ..] => {
        any_bytes::response(
            frame,
            kafka_wire::ApiKey::new(key.into()),
            version.into(),
            other.into(),
        );
    }
    [2, ref rest @ ..] => lists::run(rest),
    [3, ref pattern @ ..] => tenants::pattern(&String::from_utf8_lossy(pattern)),
    _ => round_trip::run(input),
});
