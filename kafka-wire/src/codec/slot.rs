//! Reading and writing one field of a struct by the rules of its [`Field`]: versions, nulls, tags
//! and what may be dropped.
//!
//! A value that a version cannot carry is refused, unless the schema calls the field ignorable.

use super::encoder::Encoder;
use super::error::{DecodeErrorKind, EncodeErrorKind};
use super::field::Field;
use super::inspect::Value;
use super::item::Item;
use super::layout::Layout;
use super::prefix::Prefix;
use super::read::{self, Fault, Parsed};
use super::tags::UnknownTags;

impl Field {
    /// Reads the field into `slot`, which keeps its default if the version lacks the field.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub(crate) fn read<'a, T: Slot<'a>>(
        &'static self,
        input: &mut &'a [u8],
        layout: Layout,
        slot: &mut T,
    ) -> Result<(), nom::Err<Fault>> {
        if self.is_in(layout) {
            match T::read_as(self, input, layout) {
                Ok(read) => (*input, *slot) = read,
                Err(error) => return Err(self.locate(error)),
            }
        }
        Ok(())
    }

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub(crate) fn skip<'a, T: Slot<'a>>(
        &'static self,
        input: &mut &'a [u8],
        layout: Layout,
    ) -> Result<(), nom::Err<Fault>> {
        if self.is_in(layout) {
            match T::skip_as(self, input, layout) {
                Ok((rest, ())) => *input = rest,
                Err(error) => return Err(self.locate(error)),
            }
        }
        Ok(())
    }

    /// Takes the field off the front of `tags` into `slot`, if it is there.
    #[inline]
    pub(crate) fn read_tagged<'a, T: Slot<'a>>(
        &'static self,
        tags: &mut UnknownTags<'a>,
        layout: Layout,
        slot: &mut T,
    ) -> Result<(), nom::Err<Fault>> {
        let Some(mut input) = self.tag().and_then(|tag| tags.take(tag)) else { return Ok(()) };
        if !self.is_in(layout) {
            return Err(self.locate(Fault::at(input, DecodeErrorKind::TagNotInVersion)));
        }
        self.read(&mut input, layout, slot)?;
        match input {
            [] => Ok(()),
            _ => Err(self.locate(Fault::at(input, DecodeErrorKind::TrailingBytes))),
        }
    }

    /// Names this field in the error, unless a field inside it is named already.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn locate(&'static self, error: nom::Err<Fault>) -> nom::Err<Fault> {
        error.map(|mut fault| {
            fault.field = fault.field.or(Some(self));
            fault
        })
    }

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub(crate) fn write<'a, T: Slot<'a>>(
        &'static self,
        encoder: &mut Encoder<'_>,
        layout: Layout,
        value: &T,
        default: &T,
    ) {
        if self.is_in(layout) {
            value.write_as(self, encoder, layout);
        } else if !self.is_ignorable() && !value.is_default(default) {
            encoder.refuse(EncodeErrorKind::FieldNotInVersion, Some(self));
        }
    }

    /// Writes the field unless it has its default, and returns how many tags that made.
    #[inline]
    pub(crate) fn write_tagged<'a, T: Slot<'a>>(
        &'static self,
        encoder: &mut Encoder<'_>,
        layout: Layout,
        value: &T,
        default: &T,
    ) -> usize {
        match self.tag() {
            Some(tag) if self.is_in(layout) && !value.is_default(default) => {
                encoder.writer.uvarint(tag);
                let size = encoder.placeholder(true);
                let start = encoder.size();
                value.write_as(self, encoder, layout);
                encoder.fill_varint(size, encoder.size() - start);
                return 1;
            }
            _ if self.is_ignorable() || value.is_default(default) => {}
            _ => encoder.refuse(EncodeErrorKind::FieldNotInVersion, Some(self)),
        }
        0
    }

    /// Reads the mark of a null. If there is none, what it returns starts with the value.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn read_null<'a>(&self, prefix: Prefix, input: &'a [u8], layout: Layout) -> Parsed<'a, bool> {
        if !self.is_nullable_in(layout) {
            return Ok((input, false));
        }
        match (prefix, self.tag()) {
            (Prefix::None, None) => read::i8(input).map(|(rest, mark)| (rest, mark < 0)),
            (Prefix::None, Some(_)) => read::uvarint(input).map(|(rest, mark)| (rest, mark == 0)),
            _ => match prefix.read(input, layout)? {
                (rest, None) => Ok((rest, true)),
                _ => Ok((input, false)),
            },
        }
    }

    /// The bytes that stand for null.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn write_null(&self, prefix: Prefix, encoder: &mut Encoder<'_>, layout: Layout) {
        match prefix {
            Prefix::None if self.tag().is_none() => encoder.put(&[0xff]),
            _ if layout.flexible => encoder.put(&[0]),
            Prefix::Short => encoder.put(&[0xff; 2]),
            _ => encoder.put(&[0xff; 4]),
        }
    }
}

/// What a field holds: an [`Item`], or an `Option` of one.
pub trait Slot<'a>: Sized {
    /// The default if the schema names none. As in Java, that is empty rather than null.
    const DEFAULT: Self;

    fn read_as(field: &Field, input: &'a [u8], layout: Layout) -> Parsed<'a, Self>;
    fn skip_as(field: &Field, input: &'a [u8], layout: Layout) -> Parsed<'a, ()>;
    fn skip_if_plain(input: &'a [u8], layout: Layout) -> Option<&'a [u8]>;
    fn write_as(&self, field: &'static Field, encoder: &mut Encoder<'_>, layout: Layout);
    fn is_default(&self, default: &Self) -> bool;
    fn view(&self) -> Value<'_>;
}

impl<'a, T: Item<'a>> Slot<'a> for T {
    const DEFAULT: Self = T::EMPTY;

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn read_as(_: &Field, input: &'a [u8], layout: Layout) -> Parsed<'a, Self> {
        T::read(input, layout)
    }

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn skip_as(_: &Field, input: &'a [u8], layout: Layout) -> Parsed<'a, ()> {
        T::skip(input, layout)
    }

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn skip_if_plain(input: &'a [u8], layout: Layout) -> Option<&'a [u8]> {
        T::skip_plain(input, layout)
    }

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn write_as(&self, field: &'static Field, encoder: &mut Encoder<'_>, layout: Layout) {
        self.write(encoder, layout, field);
    }

    #[inline]
    fn is_default(&self, default: &Self) -> bool {
        self.equals_default(default)
    }

    fn view(&self) -> Value<'_> {
        self.value()
    }
}

impl<'a, T: Item<'a>> Slot<'a> for Option<T> {
    const DEFAULT: Self = Some(T::EMPTY);

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn read_as(field: &Field, input: &'a [u8], layout: Layout) -> Parsed<'a, Self> {
        match field.read_null(T::PREFIX, input, layout)? {
            (rest, true) => Ok((rest, None)),
            (rest, false) => T::read(rest, layout).map(|(rest, item)| (rest, Some(item))),
        }
    }

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn skip_as(field: &Field, input: &'a [u8], layout: Layout) -> Parsed<'a, ()> {
        match field.read_null(T::PREFIX, input, layout)? {
            (rest, true) => Ok((rest, ())),
            (rest, false) => T::skip(rest, layout),
        }
    }

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn skip_if_plain(_: &'a [u8], _: Layout) -> Option<&'a [u8]> {
        None
    }

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn write_as(&self, field: &'static Field, encoder: &mut Encoder<'_>, layout: Layout) {
        let nullable = field.is_nullable_in(layout);
        match self {
            Some(item) => {
                if nullable && T::PREFIX == Prefix::None {
                    encoder.put(&[1]);
                }
                item.write(encoder, layout, field);
            }
            None if nullable => field.write_null(T::PREFIX, encoder, layout),
            None => encoder.refuse(EncodeErrorKind::NullNotInVersion, Some(field)),
        }
    }

    #[inline]
    fn is_default(&self, default: &Self) -> bool {
        match (self, default) {
            (Some(item), Some(default)) => item.equals_default(default),
            (item, default) => item.is_none() && default.is_none(),
        }
    }

    fn view(&self) -> Value<'_> {
        match self {
            Some(item) => item.value(),
            None => Value::Null,
        }
    }
}
