//! What the mechanisms share: how a message is written, and what follows the server's answer.

/// Takes a message piece by piece, to count, copy or hash it without a buffer in between.
pub(in crate::connection) type Sink<'a> = &'a mut dyn FnMut(&[u8]);

pub(super) fn write_all(out: Sink<'_>, pieces: &[&[u8]]) {
    pieces.iter().for_each(|piece| out(piece));
}

/// What follows the server's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::connection) enum Step {
    Continue,
    Done,
}
