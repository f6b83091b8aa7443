//! Random bytes in the shape of a message.

use alloc::vec::Vec;

use arbitrary::{Result, Unstructured};

use crate::codec::field::Field;
use crate::codec::layout::Layout;
use crate::codec::prefix::Prefix;

/// Above any tag that Kafka has, so that Java finds it unknown too.
const FIRST_UNKNOWN_TAG: usize = 100;

/// A type as data, so that one small generator serves every message.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Bool,
    /// A number or a UUID of so many bytes.
    Fixed(usize),
    String,
    Bytes,
    List(&'static Shape),
    Struct(&'static [(&'static Field, Shape)]),
}

pub(super) struct Generator<'s, 'u> {
    source: &'s mut Unstructured<'u>,
    layout: Layout,
    out: Vec<u8>,
}

impl<'s, 'u> Generator<'s, 'u> {
    pub(super) fn run(
        source: &'s mut Unstructured<'u>,
        shape: &Shape,
        layout: Layout,
    ) -> Result<Vec<u8>> {
        let mut generator = Self { source, layout, out: Vec::new() };
        generator.value(shape)?;
        Ok(generator.out)
    }

    fn value(&mut self, shape: &Shape) -> Result<()> {
        match *shape {
            Shape::Bool => self.out.push(u8::from(self.source.arbitrary::<bool>()?)),
            // 0 and -1 are most fields' defaults.
            Shape::Fixed(size) => match self.source.int_in_range(0..=3)? {
                0 => self.out.extend((0..size).map(|_| 0)),
                1 => self.out.extend((0..size).map(|_| 0xff)),
                _ => self.random_bytes(size)?,
            },
            Shape::String => {
                let letters = ["a", "Z", "-", "7", " ", "\"", "\0", "é", "日", "😀"];
                let text = (0..self.count(12)?).map(|_| self.source.choose(&letters).copied());
                let text = text.collect::<Result<Vec<_>>>()?.concat();
                self.length(Prefix::Short, Some(text.len()));
                self.out.extend(text.as_bytes());
            }
            Shape::Bytes => {
                let size = self.count(20)?;
                self.length(Prefix::Int, Some(size));
                self.random_bytes(size)?;
            }
            Shape::List(element) => {
                let count = self.count(3)?;
                self.length(Prefix::Int, Some(count));
                (0..count).try_for_each(|_| self.value(element))?;
            }
            Shape::Struct(fields) => self.fields(fields)?,
        }
        Ok(())
    }

    fn fields(&mut self, fields: &[(&Field, Shape)]) -> Result<()> {
        let layout = self.layout;
        let mut tagged = Vec::new();
        for (field, shape) in fields.iter().filter(|(field, _)| field.is_in(layout)) {
            let start = self.out.len();
            match field.tag() {
                None => self.field(field, shape)?,
                Some(tag) if self.source.arbitrary()? => {
                    self.field(field, shape)?;
                    tagged.push((tag as usize, self.out.split_off(start)));
                }
                Some(_) => {}
            }
        }
        if !layout.flexible {
            return Ok(());
        }
        let mut tag = FIRST_UNKNOWN_TAG;
        while self.source.int_in_range(0..=15)? == 15 {
            let (start, size) = (self.out.len(), self.count(4)?);
            self.random_bytes(size)?;
            tag += self.source.int_in_range(1..=50)?;
            tagged.push((tag, self.out.split_off(start)));
        }
        self.varint(tagged.len());
        for (tag, data) in tagged {
            self.varint(tag);
            self.varint(data.len());
            self.out.extend(data);
        }
        Ok(())
    }

    fn field(&mut self, field: &Field, shape: &Shape) -> Result<()> {
        let nullable = field.is_nullable_in(self.layout);
        let null = nullable && self.source.int_in_range(0..=3)? == 3;
        match (shape, null) {
            (Shape::Struct(_), true) => self.out.push(if field.tag().is_some() { 0 } else { 0xff }),
            (Shape::String, true) => self.length(Prefix::Short, None),
            (_, true) => self.length(Prefix::Int, None),
            (_, false) => {
                self.out.extend((nullable && matches!(shape, Shape::Struct(_))).then_some(1));
                self.value(shape)?;
            }
        }
        Ok(())
    }

    /// Usually small; now and then about where a compact length takes a second byte. It is 0 once
    /// the source is spent, which bounds the output.
    fn count(&mut self, usual: usize) -> Result<usize> {
        match self.source.int_in_range(0..=63)? {
            63 => self.source.int_in_range(125..=130),
            _ => self.source.int_in_range(0..=usual),
        }
    }

    fn random_bytes(&mut self, size: usize) -> Result<()> {
        let start = self.out.len();
        self.out.resize(start + size, 0);
        self.source.fill_buffer(&mut self.out[start..])
    }

    fn length(&mut self, prefix: Prefix, length: Option<usize>) {
        let signed = length.map_or(-1, |length| length as i32);
        match prefix {
            _ if self.layout.flexible => self.varint((signed + 1) as usize),
            Prefix::Short => self.out.extend((signed as i16).to_be_bytes()),
            _ => self.out.extend(signed.to_be_bytes()),
        }
    }

    fn varint(&mut self, mut value: usize) {
        while value >= 0x80 {
            self.out.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.out.push(value as u8);
    }
}
