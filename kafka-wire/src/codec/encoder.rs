//! The state of writing one message. The first error is kept, and is returned at the end.

use super::error::{EncodeError, EncodeErrorKind};
use super::field::Field;
#[cfg(feature = "bytes")]
use super::gaps::Gaps;
use super::layout::Layout;
#[cfg(feature = "proxy")]
use super::mapping::rules::Mapper;
use super::write::Writer;

/// A [`Writer`] that remembers the first refusal and goes on, so that the code for a field has
/// no error path and a [`Sink`](super::Sink) returns nothing for its user to check.
#[derive(Debug)]
pub struct Encoder<'b> {
    pub(crate) writer: Writer<'b>,
    refusal: Option<(EncodeErrorKind, Option<&'static Field>)>,
    /// Whether a decoded list may be copied whole when its version stays the same.
    pub(crate) copies_lists: bool,
    #[cfg(feature = "bytes")]
    gaps: Option<&'b mut Gaps>,
    #[cfg(feature = "proxy")]
    pub(crate) mapper: Option<Mapper<'b>>,
}

/// The place of a count or size that is known only once what follows it is written.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placeholder {
    at: usize,
}

impl<'b> Encoder<'b> {
    #[inline]
    pub(crate) fn new(buffer: &'b mut [u8]) -> Self {
        Self {
            writer: Writer::new(buffer),
            refusal: None,
            copies_lists: true,
            #[cfg(feature = "bytes")]
            gaps: None,
            #[cfg(feature = "proxy")]
            mapper: None,
        }
    }

    #[cfg(feature = "arbitrary")]
    pub(crate) fn rewriting(buffer: &'b mut [u8]) -> Self {
        Self { copies_lists: false, ..Self::new(buffer) }
    }

    #[cfg(feature = "bytes")]
    pub(crate) fn with_gaps(buffer: &'b mut [u8], gaps: &'b mut Gaps) -> Self {
        Self { gaps: Some(gaps), ..Self::new(buffer) }
    }

    #[cfg(feature = "proxy")]
    #[inline]
    pub(crate) fn with_mapper(self, mapper: Option<Mapper<'b>>) -> Self {
        Self { mapper, ..self }
    }

    /// Lends the encoder by value, which spares its borrower's type a second lifetime.
    #[inline]
    pub(crate) fn lend<R>(
        &mut self,
        borrower: impl FnOnce(Encoder<'_>) -> (Option<Encoder<'_>>, R),
    ) -> R {
        let (lent, result) = borrower(Encoder {
            writer: self.writer.reborrow(),
            refusal: self.refusal,
            copies_lists: self.copies_lists,
            #[cfg(feature = "bytes")]
            gaps: self.gaps.as_deref_mut(),
            #[cfg(feature = "proxy")]
            mapper: self.mapper,
        });
        if let Some(lent) = lent {
            let position = lent.writer.position();
            self.refusal = lent.refusal;
            self.writer.resume_at(position);
        }
        result
    }

    #[cold]
    pub(crate) fn refuse(&mut self, kind: EncodeErrorKind, field: Option<&'static Field>) {
        self.refusal.get_or_insert((kind, field));
    }

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub(crate) fn put(&mut self, bytes: &[u8]) {
        self.writer.put(bytes);
    }

    /// Puts bytes that may be large.
    #[inline]
    pub(crate) fn payload(&mut self, bytes: &[u8]) {
        #[cfg(feature = "bytes")]
        if let Some(gaps) = &mut self.gaps
            && gaps.leave_out(self.writer.position(), bytes)
        {
            return;
        }
        self.writer.put(bytes);
    }

    /// Puts the length of bytes or a list. One that overflows fails the whole message's size check.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub(crate) fn length(&mut self, length: usize, layout: Layout) {
        if layout.flexible {
            self.writer.uvarint((length as u32).wrapping_add(1));
        } else {
            self.put(&(length as u32).to_be_bytes());
        }
    }

    #[inline]
    pub(crate) fn placeholder(&mut self, varint: bool) -> Placeholder {
        let at = self.writer.position();
        if varint {
            self.put(&[0]);
        } else {
            self.put(&[0; 4]);
        }
        Placeholder { at }
    }

    #[inline]
    pub(crate) fn fill_varint(&mut self, placeholder: Placeholder, value: usize) {
        let _moved = self.writer.patch_uvarint(placeholder.at, value as u32);
        #[cfg(feature = "bytes")]
        if _moved > 0
            && let Some(gaps) = &mut self.gaps
        {
            gaps.shift(placeholder.at, _moved);
        }
    }

    #[inline]
    pub(crate) fn fill_int(&mut self, placeholder: Placeholder, value: usize) {
        self.writer.patch(placeholder.at, &(value as u32).to_be_bytes());
    }

    /// Fills in the length of bytes or a list.
    #[inline]
    pub(crate) fn fill_length(&mut self, placeholder: Placeholder, length: usize, layout: Layout) {
        if layout.flexible {
            self.fill_varint(placeholder, length + 1);
        } else {
            self.fill_int(placeholder, length);
        }
    }

    #[cfg(feature = "proxy")]
    pub(crate) fn string_placeholder(&mut self, layout: Layout) -> Placeholder {
        let at = self.writer.position();
        self.put(if layout.flexible { &[0] } else { &[0; 2] });
        Placeholder { at }
    }

    #[cfg(feature = "proxy")]
    pub(crate) fn fill_string_length(&mut self, place: Placeholder, length: i16, layout: Layout) {
        if layout.flexible {
            self.fill_length(place, length as usize, layout);
        } else {
            self.writer.patch(place.at, &length.to_be_bytes());
        }
    }

    /// Forgets what was written after `position`.
    #[cfg(feature = "proxy")]
    pub(crate) fn rewind(&mut self, position: usize) {
        self.writer.resume_at(position);
        #[cfg(feature = "bytes")]
        if let Some(gaps) = &mut self.gaps {
            gaps.truncate(position);
        }
    }

    /// The size of the message so far.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        #[cfg(feature = "bytes")]
        if let Some(gaps) = &self.gaps {
            return self.writer.position().saturating_add(gaps.size());
        }
        self.writer.position()
    }

    /// How much of the buffer is used.
    #[inline]
    pub(crate) fn finish(self, message: &'static str, version: i16) -> Result<usize, EncodeError> {
        let used = self.writer.position();
        #[cfg(feature = "proxy")]
        if let Some(field) = self.mapper.and_then(|mapper| mapper.hidden) {
            return Err(EncodeError::new(
                EncodeErrorKind::Hidden,
                message,
                version,
                Some(field),
                used,
            ));
        }
        let (kind, field, size) = match self.refusal {
            Some((kind, field)) => (kind, field, used),
            None if self.size() > i32::MAX as usize => {
                (EncodeErrorKind::TooLarge, None, self.size())
            }
            None if !self.writer.fits() => (EncodeErrorKind::BufferTooSmall, None, used),
            None => return Ok(used),
        };
        Err(EncodeError::new(kind, message, version, field, size))
    }
}
