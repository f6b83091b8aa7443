//! `OAUTHBEARER` (RFC 7628).

use super::Sasl;
use super::message::{Sink, write_all};

/// Ends each key-value pair. Alone, it acknowledges the server's error.
pub(super) const SEPARATOR: &[u8] = b"\x01";

pub(super) fn write(sasl: &Sasl<'_>, out: Sink<'_>) {
    write_all(out, &[b"n,,", SEPARATOR, b"auth=Bearer ", sasl.secret().as_bytes()]);
    sasl.write_extensions(SEPARATOR, out);
    write_all(out, &[SEPARATOR, SEPARATOR]);
}
