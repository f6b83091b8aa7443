//! `PLAIN` (RFC 4616).

use super::Sasl;
use super::message::{Sink, write_all};

pub(super) fn write(sasl: &Sasl<'_>, out: Sink<'_>) {
    write_all(out, &[b"\0", sasl.user().as_bytes(), b"\0", sasl.secret().as_bytes()]);
}
