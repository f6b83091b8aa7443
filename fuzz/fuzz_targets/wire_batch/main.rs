//! Record batches: read from any bytes, and built from any records. The first byte picks which.

#![no_main]

mod building;
mod reading;

libfuzzer_sys::fuzz_target!(|input: &[u8]| match input {
    [b'B', rest @ ..] => building::run(rest).expect("any input gives records"),
    _ => reading::run(input),
});
