//! `PLAIN` (RFC 4616).

use super::{Sasl, SaslError, Sink, require, write_all};

pub(super) fn validate(sasl: &Sasl<'_>) -> Result<(), SaslError> {
    sasl.validate_password()?;
    require(!sasl.secret.contains('\0'), "the password holds a NUL character")?;
    require(sasl.extensions.is_empty(), "PLAIN cannot carry extensions")
}

pub(super) fn write(sasl: &Sasl<'_>, out: Sink<'_>) {
    write_all(out, &[b"\0", sasl.user.as_bytes(), b"\0", sasl.secret.as_bytes()]);
}
