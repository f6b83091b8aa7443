//! The protocol's value types: numbers, UUIDs, strings and bytes. Lists and structs join them
//! through the same trait.

use core::fmt::Debug;

use super::encoder::Encoder;
use super::error::{DecodeErrorKind, EncodeErrorKind};
use super::field::Field;
#[cfg(feature = "arbitrary")]
use super::fuzzing::shape::Shape;
use super::inspect::Value;
use super::layout::Layout;
use super::prefix::Prefix;
use super::read::{self, Fault, Parsed};

const MAX_STRING: usize = i16::MAX as usize;

/// A value that is not null.
pub trait Item<'a>: Copy + Debug + PartialEq {
    /// The default of a field whose schema names none.
    const EMPTY: Self;
    /// What it starts with.
    const PREFIX: Prefix = Prefix::None;
    /// Its size, if that is always the same and any bytes are valid.
    const WIDTH: Option<usize> = None;
    /// How to make a random one.
    #[cfg(feature = "arbitrary")]
    const SHAPE: Shape;

    /// Reads it, and checks all that it contains.
    fn read(input: &'a [u8], layout: Layout) -> Parsed<'a, Self>;

    /// Checks it as `read` would, without making the value.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn skip(input: &'a [u8], layout: Layout) -> Parsed<'a, ()> {
        Ok((Self::read(input, layout)?.0, ()))
    }

    /// What follows it in a flexible version, if it is plain: made of values of fixed width and
    /// short lists of them, with no tagged field. `None` leaves the verdict to `skip`.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn skip_plain(input: &'a [u8], _: Layout) -> Option<&'a [u8]> {
        input.get(Self::WIDTH?..)
    }

    /// Writes it. A refusal names `field`.
    fn write(&self, encoder: &mut Encoder<'_>, layout: Layout, field: &'static Field);

    /// `==`, for a `default` whose lists are all empty. That spares writing the code to compare
    /// them.
    #[inline]
    fn equals_default(&self, default: &Self) -> bool {
        self == default
    }

    /// Its untyped view.
    fn value(&self) -> Value<'_>;
}

macro_rules! numbers {
    ($($number:ident => $variant:ident $(by $map:ident)?,)*) => {$(
        impl<'a> Item<'a> for $number {
            const EMPTY: Self = 0 as $number;
            const WIDTH: Option<usize> = Some(size_of::<Self>());
            #[cfg(feature = "arbitrary")]
            const SHAPE: Shape = Shape::Fixed(size_of::<Self>());

            #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
            fn read(input: &'a [u8], _: Layout) -> Parsed<'a, Self> {
                let (rest, bytes) = read::array(input)?;
                Ok((rest, Self::from_be_bytes(bytes)))
            }

            #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
            fn write(&self, encoder: &mut Encoder<'_>, _: Layout, _field: &'static Field) {
                let number = *self;
                $(#[cfg(feature = "proxy")] let number = encoder.$map(number, _field);)?
                encoder.put(&number.to_be_bytes());
            }

            fn value(&self) -> Value<'_> {
                Value::$variant((*self).into())
            }
        }
    )*};
}

numbers! {
    i8 => Int by map_code, i16 => Int, u16 => Int, i32 => Int by map_number, i64 => Int,
    f64 => Float,
}

impl<'a> Item<'a> for bool {
    const EMPTY: Self = false;
    const WIDTH: Option<usize> = Some(1);
    #[cfg(feature = "arbitrary")]
    const SHAPE: Shape = Shape::Bool;

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn read(input: &'a [u8], _: Layout) -> Parsed<'a, Self> {
        let (rest, byte) = read::i8(input)?;
        Ok((rest, byte != 0))
    }

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn write(&self, encoder: &mut Encoder<'_>, _: Layout, _: &'static Field) {
        encoder.put(&[u8::from(*self)]);
    }

    fn value(&self) -> Value<'_> {
        Value::Bool(*self)
    }
}

impl<'a> Item<'a> for [u8; 16] {
    const EMPTY: Self = [0; 16];
    const WIDTH: Option<usize> = Some(16);
    #[cfg(feature = "arbitrary")]
    const SHAPE: Shape = Shape::Fixed(16);

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn read(input: &'a [u8], _: Layout) -> Parsed<'a, Self> {
        read::array(input)
    }

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn write(&self, encoder: &mut Encoder<'_>, _: Layout, _: &'static Field) {
        encoder.put(self);
    }

    fn value(&self) -> Value<'_> {
        Value::Uuid(*self)
    }
}

impl<'a> Item<'a> for &'a str {
    const EMPTY: Self = "";
    const PREFIX: Prefix = Prefix::Short;
    #[cfg(feature = "arbitrary")]
    const SHAPE: Shape = Shape::String;

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn read(input: &'a [u8], layout: Layout) -> Parsed<'a, Self> {
        let (rest, bytes) = string_bytes(input, layout)?;
        if bytes.is_empty() {
            return Ok((rest, ""));
        }
        match str::from_utf8(bytes) {
            Ok(string) => Ok((rest, string)),
            Err(_) => Err(Fault::at(input, DecodeErrorKind::InvalidUtf8)),
        }
    }

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn skip(input: &'a [u8], layout: Layout) -> Parsed<'a, ()> {
        let (rest, bytes) = string_bytes(input, layout)?;
        if layout.validated || is_utf8(bytes) {
            Ok((rest, ()))
        } else {
            Err(Fault::at(input, DecodeErrorKind::InvalidUtf8))
        }
    }

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn write(&self, encoder: &mut Encoder<'_>, layout: Layout, field: &'static Field) {
        #[cfg(feature = "proxy")]
        if field.role.is_some() && encoder.mapper.is_some() && encoder.map_text(self, layout, field)
        {
            return;
        }
        if self.len() > MAX_STRING {
            return encoder.refuse(EncodeErrorKind::StringTooLong, Some(field));
        }
        if layout.flexible {
            encoder.length(self.len(), layout);
        } else {
            encoder.put(&(self.len() as u16).to_be_bytes());
        }
        if !self.is_empty() {
            encoder.put(self.as_bytes());
        }
    }

    fn value(&self) -> Value<'_> {
        Value::String(self)
    }
}

#[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
fn string_bytes(input: &[u8], layout: Layout) -> Parsed<'_, &[u8]> {
    let (rest, length) = Prefix::Short.length(input, layout)?;
    if length > MAX_STRING {
        return Err(Fault::at(input, DecodeErrorKind::StringTooLong));
    }
    read::take(rest, length)
}

fn is_utf8(bytes: &[u8]) -> bool {
    bytes.is_ascii() || str::from_utf8(bytes).is_ok()
}

impl<'a> Item<'a> for &'a [u8] {
    const EMPTY: Self = &[];
    const PREFIX: Prefix = Prefix::Int;
    #[cfg(feature = "arbitrary")]
    const SHAPE: Shape = Shape::Bytes;

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn read(input: &'a [u8], layout: Layout) -> Parsed<'a, Self> {
        let (rest, length) = Prefix::Int.length(input, layout)?;
        read::take(rest, length)
    }

    #[inline]
    fn write(&self, encoder: &mut Encoder<'_>, layout: Layout, _field: &'static Field) {
        #[cfg(feature = "proxy")]
        if _field.role.is_some() && encoder.map_blob(self, layout, _field) {
            return;
        }
        encoder.length(self.len(), layout);
        encoder.payload(self);
    }

    fn value(&self) -> Value<'_> {
        Value::Bytes(self)
    }
}
