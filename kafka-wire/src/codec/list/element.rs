//! What lists can hold.

use crate::codec::item::Item;

/// What a [`List`](super::List) can hold: an integer, a UUID, a string or a generated struct.
pub trait Element<'a>: Item<'a> + Member + Sync + 'a {
    /// The identity, and the inverse of `shorten`.
    #[doc(hidden)]
    fn restore(member: <Self::Family as Family>::Of<'a>) -> Self;
}

/// An element type at every lifetime, named by its `'static` member.
///
/// A trait object that mentioned `Topic<'a>` would make every message invariant in `'a`.
pub trait Family: Member<Family = Self> + 'static {
    /// The member with lifetime `'a`.
    type Of<'a>: Item<'a>;

    /// `==` across lifetimes.
    fn same(a: Self::Of<'_>, b: Self::Of<'_>) -> bool;
}

/// An element type at one lifetime.
pub trait Member: Copy {
    /// The same type without its lifetime.
    type Family: Family;

    /// The identity. It proves to generic code that the type is covariant.
    fn shorten<'s>(self) -> <Self::Family as Family>::Of<'s>
    where
        Self: 's;
}

/// Makes `$member`, in which the lifetime is `'a`, a list element.
macro_rules! element {
    ($member:ty, $family:ty) => {
        impl $crate::codec::list::Family for $family {
            type Of<'a> = $member;

            #[inline]
            fn same(a: Self::Of<'_>, b: Self::Of<'_>) -> bool {
                a == b
            }
        }

        impl<'a> $crate::list::Element<'a> for $member {
            #[cfg_attr(not(kafka_terse), inline(always))]
            fn restore(member: Self) -> Self {
                member
            }
        }

        impl<'a> $crate::codec::list::Member for $member {
            type Family = $family;

            #[cfg_attr(not(kafka_terse), inline(always))]
            fn shorten<'s>(self) -> <$family as $crate::codec::list::Family>::Of<'s>
            where
                Self: 's,
            {
                self
            }
        }
    };
}

pub(crate) use element;

element!(i8, i8);
element!(i16, i16);
element!(i32, i32);
element!(i64, i64);
element!([u8; 16], [u8; 16]);
element!(&'a str, &'static str);
