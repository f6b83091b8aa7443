//! Writing a list whose length is not known beforehand.

use core::fmt;

use super::{Family, Member};
use crate::codec::encoder::Encoder;
use crate::codec::field::Field;
use crate::codec::item::Item;
use crate::codec::layout::Layout;

/// Takes the elements of a list made with [`List::from_fn`](super::List::from_fn).
pub struct Sink<'s, T: Member> {
    target: Target<'s, T::Family>,
    count: usize,
}

enum Target<'s, F: Family> {
    Wire(Encoder<'s>, Layout, &'static Field),
    Visitor(&'s mut dyn FnMut(F::Of<'_>)),
}

impl<T: Member> Sink<'_, T> {
    /// Adds an element. It need only live for this call.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub fn push(&mut self, element: <T::Family as Family>::Of<'_>) {
        self.count += 1;
        match &mut self.target {
            #[cfg(feature = "proxy")]
            Target::Wire(encoder, layout, field) => {
                let start = encoder.writer.position();
                element.write(encoder, *layout, field);
                self.count -= usize::from(encoder.take_back_hidden(start));
            }
            #[cfg(not(feature = "proxy"))]
            Target::Wire(encoder, layout, field) => element.write(encoder, *layout, field),
            Target::Visitor(visit) => visit(element),
        }
    }

    /// Adds each of `elements`.
    #[inline]
    pub fn extend(&mut self, elements: impl IntoIterator<Item: Member<Family = T::Family>>) {
        elements.into_iter().for_each(|element| self.push(element.shorten()));
    }
}

impl<F: Family> Sink<'_, F> {
    /// Shows `visit` what `source` pushes, and counts it.
    pub(super) fn visit(
        source: &dyn Fn(&mut Sink<'_, F>),
        visit: &mut dyn FnMut(F::Of<'_>),
    ) -> usize {
        let mut sink = Sink { target: Target::Visitor(visit), count: 0 };
        source(&mut sink);
        sink.count
    }

    /// Writes what `source` pushes, with its count before it.
    pub(super) fn write(
        source: &dyn Fn(&mut Sink<'_, F>),
        encoder: &mut Encoder<'_>,
        layout: Layout,
        field: &'static Field,
    ) {
        let placeholder = encoder.placeholder(layout.flexible);
        let count = encoder.lend(|encoder| {
            let mut sink = Sink { target: Target::Wire(encoder, layout, field), count: 0 };
            source(&mut sink);
            match sink.target {
                Target::Wire(encoder, ..) => (Some(encoder), sink.count),
                Target::Visitor(_) => (None, 0),
            }
        });
        encoder.fill_length(placeholder, count, layout);
    }
}

impl<T: Member> fmt::Debug for Sink<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sink").field("count", &self.count).finish_non_exhaustive()
    }
}
