//! Where one frame ends and the next begins.
//!
//! A frame is a big-endian 32-bit length and that many bytes. Throughout this crate "frame"
//! includes the length prefix. These functions keep no state, so bytes may arrive split anywhere.
//!
//! ```
//! use kafka_wire::connection::frame;
//!
//! let stream = [0, 0, 0, 2, 0xaa, 0xbb, 0, 0];
//! assert_eq!(frame::needed(&stream[..1], 1024)?, 3);
//! assert_eq!(frame::needed(&stream[..5], 1024)?, 1);
//! assert_eq!(frame::split(&stream, 1024)?, Some((&stream[..6], &stream[6..])));
//! # Ok::<(), kafka_wire::connection::Error>(())
//! ```

use super::{Error, ForeignProtocol};

/// The size of a frame's length prefix.
pub const PREFIX_LEN: usize = 4;

/// The default limit on a frame: 256 MiB.
///
/// A broker takes requests of up to 100 MiB and sends fetches of up to 55 MiB unless configured
/// otherwise. The first bytes of TLS and HTTP, read as a length, are all above this limit.
pub const DEFAULT_MAX_LEN: usize = 256 << 20;

/// The length of the frame that `bytes` starts with, or `None` until its prefix is whole.
///
/// # Errors
///
/// The length is negative or above `max_len`. If the bytes are the start of a TLS or HTTP message,
/// the error says that instead.
pub fn len(bytes: &[u8], max_len: usize) -> Result<Option<usize>, Error> {
    let Some(&prefix) = bytes.first_chunk::<PREFIX_LEN>() else { return Ok(None) };
    let declared = i32::from_be_bytes(prefix);
    let Ok(body_len) = usize::try_from(declared) else {
        return Err(Error::NegativeFrameLength { declared });
    };
    let len = body_len.saturating_add(PREFIX_LEN);
    if len <= max_len {
        return Ok(Some(len));
    }
    Err(match foreign_protocol(prefix) {
        Some(protocol) => Error::NotKafka { protocol },
        None => Error::FrameTooLarge { len, max_len },
    })
}

/// How many more bytes to read before the frame that `bytes` starts with is whole; 0 when it is.
///
/// Until the prefix is whole this counts only the prefix, so reading exactly this many bytes never
/// takes any of the next frame.
///
/// # Errors
///
/// As for [`len`].
pub fn needed(bytes: &[u8], max_len: usize) -> Result<usize, Error> {
    Ok(len(bytes, max_len)?.unwrap_or(PREFIX_LEN).saturating_sub(bytes.len()))
}

type Split<'a> = (&'a [u8], &'a [u8]);

/// Splits `bytes` into the first frame and what follows it, or returns `None` until that frame is
/// whole.
///
/// # Errors
///
/// As for [`len`].
pub fn split(bytes: &[u8], max_len: usize) -> Result<Option<Split<'_>>, Error> {
    Ok(len(bytes, max_len)?.and_then(|len| bytes.split_at_checked(len)))
}

fn foreign_protocol(prefix: [u8; PREFIX_LEN]) -> Option<ForeignProtocol> {
    match &prefix {
        // A TLS record: a content type from ChangeCipherSpec to ApplicationData, then version 3.x.
        [0x14..=0x17, 3, 0..=4, _] => Some(ForeignProtocol::Tls),
        b"HTTP" | b"GET " | b"HEAD" | b"POST" | b"PUT " | b"DELE" | b"OPTI" | b"CONN" | b"PATC"
        | b"PRI " => Some(ForeignProtocol::Http),
        _ => None,
    }
}

/// What follows the length prefix of a frame, or of the start of one.
#[derive(Clone, Copy)]
pub(super) struct Payload<'f> {
    pub(super) bytes: &'f [u8],
    pub(super) frame_len: usize,
    pub(super) missing: usize,
}

impl<'f> Payload<'f> {
    pub(super) fn of(frame: &'f [u8], max_len: usize) -> Result<Self, Error> {
        let frame_len = len(frame, max_len)?.ok_or(Error::Truncated { needed: PREFIX_LEN })?;
        let missing =
            frame_len.checked_sub(frame.len()).ok_or(Error::BytesAfterFrame { len: frame_len })?;
        Ok(Self { bytes: frame.get(PREFIX_LEN..).unwrap_or_default(), frame_len, missing })
    }

    pub(super) fn whole(self) -> Result<&'f [u8], Error> {
        match self.missing {
            0 => Ok(self.bytes),
            _ => Err(Error::Truncated { needed: self.frame_len }),
        }
    }

    /// The correlation id that every response header starts with.
    pub(super) fn correlation_id(self) -> Result<i32, Error> {
        match self.bytes.first_chunk() {
            Some(&id) => Ok(i32::from_be_bytes(id)),
            None => self.whole().and(Err(Error::FrameTooShort)),
        }
    }
}
