//! The macro of the generated messages.

/// Defines structs, a line to a field:
///
/// ```text
/// getter, setter: type [versions] null [versions] = default, ignorable, role;
/// ```
///
/// The last four parts are optional, docs may come before it, and a tagged field's line starts with
/// `tag =>`. A struct followed by `[versions] flexible [version+]` is a whole message.
macro_rules! structs {
    ($(
        $name:ident $([$oldest:literal - $newest:literal] $(flexible [$flexible:literal +])?)? {$(
            $(#[$doc:meta])*
            $field:ident, $setter:ident: $type:tt [$min:literal $(+)? $(- $max:literal)?]
            $(null [$null_min:literal $(+)? $(- $null_max:literal)?])?
            $(= $default:expr)? $(, $rule:ident)*;
        )*}
        $(+ {$(
            $(#[$t_doc:meta])*
            $tag:literal => $t_field:ident, $t_setter:ident: $t_type:tt
            [$t_min:literal $(+)? $(- $t_max:literal)?]
            $(null [$t_null_min:literal $(+)? $(- $t_null_max:literal)?])?
            $(= $t_default:expr)? $(, $t_rule:ident)*;
        )*})?
    )*) => {$(
        $crate::codec::macros::data! {
            $name
            $({
                $(#[$doc])*
                $field $setter ($crate::codec::macros::field_type!($type $($null_min)?))
                ($($default)?) ($min $($max)?)
                ($(.nullable($null_min, i16::MAX $(& $null_max)?))? $(.$rule())*)
            })*
            $($({
                $(#[$t_doc])*
                $t_field $t_setter ($crate::codec::macros::field_type!($t_type $($t_null_min)?))
                ($($t_default)?) ($t_min $($t_max)?)
                (.tagged($tag) $(.nullable($t_null_min, i16::MAX $(& $t_null_max)?))? $(.$t_rule())*)
            })*)?
            ;
            $crate::codec::macros::coding! {
                $name
                [$($field $setter ($crate::codec::macros::field_type!($type $($null_min)?)))*]
                $([$($tag $t_field $t_setter)*])?
                shape [$($setter $type)* $($($t_setter $t_type)*)?]
            }
        }

        $crate::codec::macros::message!($name $($oldest $newest $($flexible)?)?);
        $crate::codec::macros::leading_throttle!($name [$($oldest)?] $($field $min)*);
    )*};
}

/// A struct, its accessors and the traits that treat tagged and untagged fields alike. `$coding`
/// sees each field's [`Field`](super::field::Field) as a constant named after its setter.
macro_rules! data {
    (
        $name:ident
        $({
            $(#[$doc:meta])*
            $field:ident $setter:ident ($type:ty) ($($default:expr)?)
            ($min:literal $($max:literal)?) ($($rules:tt)*)
        })*;
        $($coding:tt)*
    ) => {
        #[doc = concat!("Kafka's `", stringify!($name), "`, in all its versions.")]
        #[derive(Clone, Copy)]
        #[must_use]
        pub struct $name<'a> {
            $($field: $type,)*
            unknown_tags: $crate::UnknownTags<'a>,
        }

        #[allow(non_upper_case_globals)]
        const _: () = {
            use $crate::codec::debug::debug_struct;
            use $crate::codec::encoder::Encoder;
            use $crate::codec::field::Field;
            use $crate::codec::inspect::{self, Inspect, Value};
            use $crate::codec::item::Item;
            use $crate::codec::layout::Layout;
            use $crate::codec::read::Parsed;
            use $crate::codec::slot::Slot;
            use $crate::UnknownTags;

            $(const $setter: &Field = &Field::new(
                concat!(stringify!($name), ".", stringify!($field)), $min, i16::MAX $(& $max)?
            ) $($rules)*;)*

            impl<'a> $name<'a> {
                /// Every field at its schema's default.
                #[inline]
                pub const fn new() -> Self {
                    <Self as Item>::EMPTY
                }

                $(
                    $(#[$doc])*
                    ///
                    #[doc = concat!(
                        " From version ", $min, $(" to ", $max,)? ".",
                        $(" The default is `", stringify!($default), "`.")?
                    )]
                    #[inline]
                    pub const fn $field(&self) -> $type {
                        self.$field
                    }

                    #[doc = concat!(" Sets `", stringify!($field), "`.")]
                    ///
                    $(#[$doc])*
                    #[inline]
                    pub const fn $setter(mut self, value: $type) -> Self {
                        self.$field = value;
                        self
                    }
                )*

                /// The tagged fields that this build does not know.
                #[inline]
                pub const fn unknown_tags(&self) -> UnknownTags<'a> {
                    self.unknown_tags
                }

                /// Sets `unknown_tags`.
                #[inline]
                pub const fn with_unknown_tags(mut self, value: UnknownTags<'a>) -> Self {
                    self.unknown_tags = value;
                    self
                }
            }

            const DEFAULT: $name<'static> = $name {
                $($field: $crate::codec::macros::first!($($default,)? Slot::DEFAULT,),)*
                unknown_tags: UnknownTags::NONE,
            };

            impl Default for $name<'_> {
                #[inline]
                fn default() -> Self {
                    DEFAULT
                }
            }

            impl PartialEq for $name<'_> {
                #[inline]
                fn eq(&self, other: &Self) -> bool {
                    $(self.$field == other.$field &&)* self.unknown_tags == other.unknown_tags
                }
            }

            impl core::fmt::Debug for $name<'_> {
                #[inline]
                fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                    debug_struct(f, stringify!($name), self, self.unknown_tags)
                }
            }

            impl inspect::Sealed for $name<'_> {}

            impl Inspect for $name<'_> {
                #[inline]
                #[allow(unused_variables, reason = "a struct may have no fields")]
                fn for_each_field(&self, visit: &mut dyn FnMut(&'static Field, Value<'_>)) {
                    $(visit($setter, self.$field.view());)*
                }

                #[inline]
                fn for_each_unknown_tag(&self, visit: &mut dyn FnMut(u32, &[u8])) {
                    self.unknown_tags.for_each(visit);
                }
            }

            $crate::codec::list::element!($name<'a>, $name<'static>);

            $($coding)*
        };
    };
}

/// Reading and writing a struct. Every function is `inline`, so that only the messages that a
/// program uses are ever compiled to machine code.
macro_rules! coding {
    (
        $name:ident [$($field:ident $setter:ident ($type:ty))*]
        $([$($tag:literal $t_field:ident $t_setter:ident)*])?
        shape [$($s_setter:ident $s_type:tt)*]
    ) => {
        impl<'a> Item<'a> for $name<'a> {
            const EMPTY: Self = DEFAULT;
            #[cfg(feature = "arbitrary")]
            const SHAPE: $crate::fuzzing::shape::Shape = $crate::fuzzing::shape::Shape::Struct(&[
                $(($s_setter, <$crate::codec::macros::field_type!($s_type) as Item>::SHAPE),)*
            ]);

            #[cfg_attr(debug_assertions, inline)]
            #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
            fn read(mut input: &'a [u8], layout: Layout) -> Parsed<'a, Self> {
                let mut this = DEFAULT;
                $($setter.read(&mut input, layout, &mut this.$field)?;)*
                (input, this.unknown_tags) = UnknownTags::read(input, layout)?;
                $(if !this.unknown_tags.is_empty() {
                    $($t_setter.read_tagged(&mut this.unknown_tags, layout, &mut this.$t_field)?;)*
                })?
                Ok((input, this))
            }

            #[cfg_attr(debug_assertions, inline)]
            #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
            fn skip(mut input: &'a [u8], layout: Layout) -> Parsed<'a, ()> {
                if cfg!(kafka_terse) {
                    // Slower, and one parser fewer in flash.
                    return Ok((Self::read(input, layout)?.0, ()));
                }
                $($setter.skip::<$type>(&mut input, layout)?;)*
                let mut _tags;
                (input, _tags) = UnknownTags::read(input, layout)?;
                $(if !_tags.is_empty() && !layout.validated {
                    $($t_setter.read_tagged(&mut _tags, layout, &mut { DEFAULT.$t_field })?;)*
                })?
                Ok((input, ()))
            }

            #[cfg_attr(debug_assertions, inline)]
            #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
            #[allow(unused_mut, unused_variables, reason = "a struct may have no fields")]
            fn skip_plain(mut input: &'a [u8], layout: Layout) -> Option<&'a [u8]> {
                $(if $setter.is_in(layout) {
                    input = <$type as Slot>::skip_if_plain(input, layout)?;
                })*
                UnknownTags::skip_none(input)
            }

            #[cfg_attr(debug_assertions, inline)]
            #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
            fn write(&self, encoder: &mut Encoder<'_>, layout: Layout, _: &'static Field) {
                #[cfg(feature = "proxy")]
                if const { $crate::codec::mapping::write::looks_ahead(&[$($setter),*]) } {
                    encoder.look_ahead(self, layout);
                }
                $($setter.write(encoder, layout, &self.$field, &DEFAULT.$field);)*
                $crate::codec::macros::first! {
                    $({
                        let count = UnknownTags::begin(encoder, layout);
                        let written = 0 $(+ $t_setter.write_tagged(
                            encoder, layout, &self.$t_field, &DEFAULT.$t_field
                        ))*;
                        self.unknown_tags.end(encoder, count, written, [$($tag),*].len() as u32)
                    },)?
                    self.unknown_tags.write(encoder, layout),
                }
            }

            #[inline]
            fn equals_default(&self, _: &Self) -> bool {
                $(self.$field.is_default(&DEFAULT.$field) &&)*
                $($(self.$t_field.is_default(&DEFAULT.$t_field) &&)*)?
                self.unknown_tags.is_empty()
            }

            #[inline]
            fn value(&self) -> Value<'_> {
                Value::Struct(self)
            }
        }
    };
}

macro_rules! message {
    ($name:ident) => {};
    ($name:ident $oldest:literal $newest:literal $($flexible:literal)?) => {
        impl<'a> $crate::Message<'a> for $name<'a> {
            const NAME: &'static str = stringify!($name);
            const VERSIONS: $crate::Versions = $crate::Versions::new($oldest, $newest);
            const FLEXIBLE_VERSIONS: $crate::Versions = $crate::codec::macros::first!(
                $($crate::Versions::new($flexible, i16::MAX),)? $crate::Versions::NONE,
            );
        }

        #[cfg(feature = "alloc")]
        impl $crate::codec::owned::Ownable for $name<'_> {
            type At<'a> = $name<'a>;
            type Key = ();

            #[inline]
            fn own_key(&self) {}

            #[inline]
            fn view(body: &[u8], (): (), version: i16) -> Option<$name<'_>> {
                $crate::Message::decode(body, version).ok()
            }
        }
    };
}

/// The Rust type of a schema's type. A second argument makes it nullable.
#[rustfmt::skip]
macro_rules! field_type {
    ($type:tt $nullable:literal) => { Option<$crate::codec::macros::field_type!($type)> };
    ([$element:tt]) => {
        $crate::List<
            'a,
            $crate::codec::macros::field_type!($element),
            $crate::codec::macros::field_type!($element in 'static),
        >
    };
    (bool $(in $_:lifetime)?) => { bool };
    (i8 $(in $_:lifetime)?) => { i8 };
    (i16 $(in $_:lifetime)?) => { i16 };
    (u16 $(in $_:lifetime)?) => { u16 };
    (i32 $(in $_:lifetime)?) => { i32 };
    (i64 $(in $_:lifetime)?) => { i64 };
    (f64 $(in $_:lifetime)?) => { f64 };
    (uuid $(in $_:lifetime)?) => { [u8; 16] };
    (bytes) => { &'a [u8] };
    (str) => { &'a str };
    (str in $lifetime:lifetime) => { &$lifetime str };
    ($name:ident) => { $name<'a> };
    ($name:ident in $lifetime:lifetime) => { $name<$lifetime> };
}

/// Notes from which version a message starts with its throttle time, as nearly all responses do.
macro_rules! leading_throttle {
    ($name:ident [] $($fields:tt)*) => {};
    ($name:ident [$oldest:literal] throttle_time_ms $min:literal $($others:tt)*) => {
        $crate::codec::macros::leading_throttle!($name = $min);
    };
    ($name:ident [$oldest:literal] $($fields:tt)*) => {
        $crate::codec::macros::leading_throttle!($name = i16::MAX);
    };
    ($name:ident = $version:expr) => {
        impl $name<'_> {
            #[allow(dead_code, reason = "only that of a response is read")]
            pub(crate) const FIRST_WITH_LEADING_THROTTLE: i16 = $version;
        }
    };
}

/// The first of its expressions: a fallback for an optional part of a line.
macro_rules! first {
    ($first:expr, $($fallback:expr,)?) => {
        $first
    };
}

pub(crate) use {coding, data, field_type, first, leading_throttle, message, structs};
