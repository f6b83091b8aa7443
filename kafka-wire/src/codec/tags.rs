//! The tagged fields that end every struct of a flexible version (KIP-482).

use core::{fmt, iter};

use super::encoder::{Encoder, Placeholder};
use super::error::{DecodeError, DecodeErrorKind, EncodeErrorKind};
use super::inspect::Value;
use super::layout::Layout;
use super::read::{self, Fault, Parsed};

/// The tagged fields of a struct that this build does not know. They are written back as they came.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct UnknownTags<'a> {
    /// Checked entries of tag, size and data. Kafka numbers tags from 0 without gaps and sends
    /// them in order, so the unknown ones are a suffix of what was read.
    entries: &'a [u8],
}

impl<'a> UnknownTags<'a> {
    /// No tagged fields.
    pub const NONE: Self = Self { entries: &[] };

    /// Checks tagged fields in their wire form: a count, then each one's tag, size and data.
    pub fn decode(section: &'a [u8]) -> Result<Self, DecodeError> {
        let tags = read_section(section).and_then(|(rest, tags)| match rest {
            [] => Ok(tags),
            _ => Err(Fault::at(rest, DecodeErrorKind::TrailingBytes)),
        });
        tags.map_err(|error| read::decode_error(error, section, "UnknownTags", 0))
    }

    /// Whether there are none.
    #[inline]
    pub const fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Each tag with its data, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &'a [u8])> + Clone + use<'a> {
        let mut entries = self.entries;
        iter::from_fn(move || {
            let (rest, entry) = read_entry(entries).ok()?;
            entries = rest;
            Some(entry)
        })
    }

    pub(crate) fn for_each(&self, visit: &mut dyn FnMut(u32, &[u8])) {
        self.iter().for_each(|(tag, data)| visit(tag, data));
    }

    /// Reads all of a struct's tagged fields, if the version has them.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub(crate) fn read(input: &'a [u8], layout: Layout) -> Parsed<'a, Self> {
        match input {
            _ if !layout.flexible => Ok((input, Self::NONE)),
            [0, rest @ ..] => Ok((rest, Self::NONE)),
            _ => {
                // Taken apart, so that the paths above need not go through memory as this does.
                let (rest, tags) = read_section(input)?;
                Ok((rest, tags))
            }
        }
    }

    /// What follows a section of tagged fields, if it has none.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub(crate) fn skip_none(input: &[u8]) -> Option<&[u8]> {
        if let [0, rest @ ..] = input { Some(rest) } else { None }
    }

    /// Removes the first entry if it has this tag.
    pub(crate) fn take(&mut self, wanted: u32) -> Option<&'a [u8]> {
        let (rest, (tag, data)) = read_entry(self.entries).ok()?;
        (tag == wanted).then(|| {
            self.entries = rest;
            data
        })
    }

    /// Writes the tagged fields of a struct that knows none.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub(crate) fn write(&self, encoder: &mut Encoder<'_>, layout: Layout) {
        if !self.is_empty() {
            let count = Self::begin(encoder, layout);
            self.end(encoder, count, 0, 0);
        } else if layout.flexible {
            encoder.put(&[0]);
        }
    }

    /// Leaves room for the count, before the known tagged fields are written.
    #[inline]
    pub(crate) fn begin(encoder: &mut Encoder<'_>, layout: Layout) -> Option<Placeholder> {
        layout.flexible.then(|| encoder.placeholder(true))
    }

    /// Writes these tags after `written` of the struct's `known` ones.
    pub(crate) fn end(
        self,
        encoder: &mut Encoder<'_>,
        count: Option<Placeholder>,
        written: usize,
        known: u32,
    ) {
        match (count, self.iter().next()) {
            (None, None) => {}
            (None, Some(_)) => encoder.refuse(EncodeErrorKind::TagsNotInVersion, None),
            (_, Some((tag, _))) if tag < known => encoder.refuse(EncodeErrorKind::TagIsKnown, None),
            (Some(count), _) => {
                encoder.put(self.entries);
                encoder.fill_varint(count, written + self.iter().count());
            }
        }
    }
}

impl fmt::Debug for UnknownTags<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|(tag, data)| (tag, Value::Bytes(data)))).finish()
    }
}

#[cold]
fn read_section(input: &[u8]) -> Parsed<'_, UnknownTags<'_>> {
    let (entries, count) = read::uvarint(input)?;
    let mut input = entries;
    let mut previous = None;
    for _ in 0..count {
        let (rest, (tag, _)) = read_entry(input)?;
        if previous.replace(tag) >= Some(tag) {
            return Err(Fault::at(input, DecodeErrorKind::TagOutOfOrder));
        }
        input = rest;
    }
    let (rest, entries) = read::take(entries, entries.len() - input.len())?;
    Ok((rest, UnknownTags { entries }))
}

fn read_entry(input: &[u8]) -> Parsed<'_, (u32, &[u8])> {
    let (input, tag) = read::uvarint(input)?;
    let (input, size) = read::uvarint(input)?;
    let (input, data) = read::take(input, size as usize)?;
    Ok((input, (tag, data)))
}
