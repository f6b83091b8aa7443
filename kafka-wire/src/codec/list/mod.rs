//! Lists that neither reading nor writing allocates for.

mod element;
mod iter;
mod sink;
mod skip;
mod source;

use core::fmt;

pub use element::Element;
pub(crate) use element::{Family, Member, element};
pub use iter::Iter;
pub use sink::Sink;

use self::skip::skip_elements;
use self::source::Source;
use super::encoder::Encoder;
use super::field::Field;
#[cfg(feature = "arbitrary")]
use super::fuzzing::shape::Shape;
use super::inspect::{Elements, Sealed, Value};
use super::item::Item;
use super::layout::Layout;
use super::prefix::Prefix;
use super::read::{self, Parsed};

/// A list in a message: a cheap view of checked wire bytes, a slice, an iterator or a function.
///
/// | To make a list of | Use |
/// |---|---|
/// | a slice, array or `Vec` | [`List::of`] |
/// | an iterator, such as a mapped table or another list | [`List::from_iterator`] |
/// | elements that hold lists made on the spot | [`List::from_fn`] |
///
/// A decoded list can go into another message as it is. It is copied if the version is the same,
/// and transcoded if not.
///
/// Write the type as `List<'a, T>`. The last parameter is `T` without its lifetime, which lets a
/// decoded message take fields that live less long than its frame.
///
/// # Two common compile errors
///
/// A list of strings holds `&str`, and **a `&String` is not one**. The compiler then expects `&str`
/// and finds `String`, or says that `&String` does not implement `Member`.
///
/// ```compile_fail,E0277
/// let names = vec![String::from("orders")];
/// let names = names.iter();
/// let list: kafka_wire::List<&str> = kafka_wire::List::from_iterator(&names);
/// ```
///
/// Convert each one with `String::as_str`.
///
/// ```
/// use kafka_wire::{List, Sink};
///
/// let names = vec![String::from("orders")];
/// let borrowed = names.iter().map(String::as_str);
/// let pushed = |out: &mut Sink<&str>| names.iter().for_each(|name| out.push(name.as_str()));
/// assert_eq!(List::<&str>::from_iterator(&borrowed), List::from_fn(&pushed));
/// ```
///
/// A closure for [`from_fn`](Self::from_fn) is **"not general enough"** if it is stored in a
/// variable, and its parameter's type is not written out. The compiler then ties it to one `Sink`.
///
/// ```compile_fail
/// use kafka_wire::{List, Sink};
///
/// let push = |out| Sink::<&str>::push(out, "orders");
/// let list: List<&str> = List::from_fn(&push);
/// ```
///
/// Write the parameter as `&mut Sink<T>`, and name no lifetime in it.
///
/// ```
/// use kafka_wire::{List, Sink};
///
/// let push = |out: &mut Sink<&str>| out.push("orders");
/// assert_eq!(List::from_fn(&push), List::of(&["orders"]));
/// ```
#[derive(Clone, Copy)]
pub struct List<'a, T, F: Family = <T as Member>::Family> {
    source: Source<'a, T, F>,
}

impl<'a, T: Element<'a>> List<'a, T> {
    /// The empty list.
    #[inline]
    pub const fn new() -> Self {
        Self::of(&[])
    }

    /// A list of a slice's elements.
    #[inline]
    pub const fn of(elements: &'a [T]) -> Self {
        Self { source: Source::Slice(elements) }
    }

    /// A list of what a clone of `iterator` yields: `T`, perhaps with a longer lifetime.
    ///
    /// It is meant for writing: [`iter`](Self::iter) starts a clone afresh for every element.
    #[inline]
    pub const fn from_iterator(
        iterator: &'a (impl Iterator<Item: Member<Family = T::Family>> + Clone + Sync),
    ) -> Self {
        Self { source: Source::Iterator(iterator) }
    }

    /// A list of what `function` pushes. It may be called more than once and must push the same
    /// each time.
    ///
    /// An element may borrow from the function's own variables, which is how to nest lists
    /// without allocating. As it is gone after its `push`, such a list can be written and walked
    /// with [`for_each`](Self::for_each), but not with [`iter`](Self::iter) or
    /// [`first`](Self::first), which panic.
    ///
    /// ```
    /// use kafka_wire::messages::offset_fetch_request::OffsetFetchRequestTopic as Topic;
    /// use kafka_wire::{List, Message, Sink, messages::OffsetFetchRequest};
    ///
    /// let table = [("orders", 0), ("orders", 1), ("refunds", 0)];
    /// let topics = |out: &mut Sink<Topic>| {
    ///     for rows in table.chunk_by(|a, b| a.0 == b.0) {
    ///         let indexes = rows.iter().map(|row| row.1);
    ///         let topic = Topic::new().with_name(rows[0].0);
    ///         out.push(topic.with_partition_indexes(List::from_iterator(&indexes)));
    ///     }
    /// };
    /// let request = OffsetFetchRequest::new().with_topics(Some(List::from_fn(&topics)));
    ///
    /// let mut buffer = [0; 64];
    /// let size = request.encode(5, &mut buffer)?;
    /// assert_eq!(OffsetFetchRequest::decode(&buffer[..size], 5)?, request);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub const fn from_fn(function: &'a (impl Fn(&mut Sink<'_, T::Family>) + Sync)) -> Self {
        Self { source: Source::Function(function) }
    }

    /// How many elements there are. An iterator or a function is run to count them.
    #[inline]
    pub fn len(&self) -> usize {
        match self.source {
            Source::Wire { len, .. } => len as usize,
            Source::Slice(elements) => elements.len(),
            Source::Iterator(iterator) => iterator.count(),
            Source::Function(function) => Sink::visit(function, &mut |_| {}),
        }
    }

    /// Whether there are no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The first element, as [`iter`](Self::iter) yields it.
    #[inline]
    pub fn first(&self) -> Option<T> {
        self.iter().next()
    }

    /// The elements, by value. This cannot fail: decoding has checked them all.
    ///
    /// # Panics
    ///
    /// In every build, if the list was [made from a function](Self::from_fn). That has no elements
    /// to lend: use [`for_each`](Self::for_each).
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub fn iter(&self) -> Iter<'a, T> {
        Iter::new(self.source)
    }

    /// Calls `visit` with each element, however the list was made.
    pub fn for_each(&self, mut visit: impl FnMut(<T::Family as Family>::Of<'_>)) {
        match self.source {
            Source::Iterator(iterator) => _ = Sink::visit(&|s| iterator.replay(s), &mut visit),
            Source::Function(function) => _ = Sink::visit(function, &mut visit),
            Source::Wire { .. } | Source::Slice(_) => {
                for element in self.iter() {
                    visit(element.shorten());
                }
            }
        }
    }

    #[cfg(feature = "proxy")]
    fn push_all(&self, sink: &mut Sink<'_, T::Family>) {
        self.for_each(|element| sink.push(element));
    }

    fn is_function(&self) -> bool {
        matches!(self.source, Source::Function(_))
    }

    /// Compares with a list of the same length.
    fn same_elements(&self, other: &Self) -> bool {
        if other.is_function() && !self.is_function() {
            return other.same_elements(self);
        }
        let mut lent = (!other.is_function()).then(|| other.iter());
        let (mut index, mut matches) = (0, 0);
        self.for_each(|ours| {
            let mut compare = |theirs: <T::Family as Family>::Of<'_>| {
                matches += usize::from(T::Family::same(ours, theirs));
            };
            if let Some(theirs) = lent.as_mut().and_then(Iterator::next) {
                compare(theirs.shorten());
            } else {
                let mut position = 0..;
                other.for_each(|theirs| {
                    if position.next() == Some(index) {
                        compare(theirs);
                    }
                });
            }
            index += 1;
        });
        matches == index
    }
}

impl<'a, T: Element<'a>> Item<'a> for List<'a, T> {
    const EMPTY: Self = Self::new();
    const PREFIX: Prefix = Prefix::Int;
    #[cfg(feature = "arbitrary")]
    const SHAPE: Shape = Shape::List(&T::SHAPE);

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn read(input: &'a [u8], layout: Layout) -> Parsed<'a, Self> {
        let (input, count) = Prefix::Int.length(input, layout)?;
        let (rest, ()) = skip_elements::<T>(input, count, layout)?;
        let (_, bytes) = read::take(input, input.len() - rest.len())?;
        let layout = Layout { validated: true, ..layout };
        Ok((rest, Self { source: Source::Wire { bytes, len: count as u32, layout } }))
    }

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn skip(input: &'a [u8], layout: Layout) -> Parsed<'a, ()> {
        let (input, count) = Prefix::Int.length(input, layout)?;
        skip_elements::<T>(input, count, layout)
    }

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn skip_plain(input: &'a [u8], _: Layout) -> Option<&'a [u8]> {
        // A varint of one byte, which is the count plus one. Zero is null.
        let [length @ 1..0x80, elements @ ..] = input else { return None };
        elements.get((usize::from(*length) - 1) * T::WIDTH?..)
    }

    fn write(&self, encoder: &mut Encoder<'_>, layout: Layout, field: &'static Field) {
        match self.source {
            // The element around this list will be left out.
            #[cfg(feature = "proxy")]
            _ if encoder.is_hiding() => {}
            // A mapping may change elements, and leave some out.
            #[cfg(feature = "proxy")]
            _ if encoder.mapper.is_some() && (T::WIDTH.is_none() || field.role.is_some()) => {
                Sink::write(&|sink| self.push_all(sink), encoder, layout, field);
            }
            Source::Wire { bytes, len, layout: from }
                if encoder.copies_lists && (T::WIDTH.is_some() || from.is_like(layout)) =>
            {
                encoder.length(len as usize, layout);
                encoder.payload(bytes);
            }
            Source::Wire { .. } | Source::Slice(_) => {
                encoder.length(self.len(), layout);
                for element in self.iter() {
                    element.write(encoder, layout, field);
                }
            }
            Source::Iterator(iterator) => {
                Sink::write(&|sink| iterator.replay(sink), encoder, layout, field);
            }
            Source::Function(function) => Sink::write(function, encoder, layout, field),
        }
    }

    #[inline]
    fn equals_default(&self, _: &Self) -> bool {
        self.is_empty()
    }

    fn value(&self) -> Value<'_> {
        Value::List(self)
    }
}

impl<'a, T: Element<'a>> Default for List<'a, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a, T: Element<'a>> PartialEq for List<'a, T> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        let len = self.len();
        len == other.len() && (len == 0 || self.same_elements(other))
    }
}

impl<'a, T: Element<'a>> fmt::Debug for List<'a, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_list();
        self.for_each_value(&mut |value| {
            out.entry(&value);
        });
        out.finish()
    }
}

impl<'a, T: Element<'a>> Sealed for List<'a, T> {}

impl<'a, T: Element<'a>> Elements for List<'a, T> {
    fn for_each_value(&self, visit: &mut dyn FnMut(Value<'_>)) {
        self.for_each(|element| visit(element.value()));
    }
}

impl<'a, T: Element<'a>> IntoIterator for List<'a, T> {
    type Item = T;
    type IntoIter = Iter<'a, T>;

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}

impl<'a, T: Element<'a>> IntoIterator for &List<'a, T> {
    type Item = T;
    type IntoIter = Iter<'a, T>;

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}
