//! `OAUTHBEARER` (RFC 7628).

use super::{Sasl, SaslError, Sink, require, write_all};

/// Ends each key-value pair. Alone, it acknowledges the server's error.
pub(super) const SEPARATOR: &[u8] = b"\x01";

pub(super) fn validate(sasl: &Sasl<'_>) -> Result<(), SaslError> {
    require(!sasl.secret.is_empty(), "the token is empty")?;
    require(
        sasl.secret.bytes().all(|b| b.is_ascii_graphic()),
        "the token holds a space, a line break or a character that is not printable ASCII",
    )?;
    sasl.validate_extensions('\x01')
}

pub(super) fn write(sasl: &Sasl<'_>, out: Sink<'_>) {
    write_all(out, &[b"n,,", SEPARATOR, b"auth=Bearer ", sasl.secret.as_bytes()]);
    sasl.write_extensions(SEPARATOR, out);
    write_all(out, &[SEPARATOR, SEPARATOR]);
}
