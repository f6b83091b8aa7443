//! The macros of the two generated tables: APIs and error codes.

/// Lists the APIs: ties requests to responses, and defines the keys and the dispatch on them.
macro_rules! apis {
    ($(
        $key:literal $constant:ident $api:ident($request:ident, $response:ident)
        [$oldest:literal - $newest:literal] $(flexible [$flexible:literal +])?
        $(if $feature:literal)?;
    )*) => {
        use $crate::{ApiKey, DecodeError, Message, Request, Response, Versions};
        use $crate::codec::inspect::{Field, Inspect, Sealed, Value};
        use $crate::codec::{encoder::Encoder, envelope::Body};

        impl ApiKey {
            $(
                #[doc = concat!(stringify!($api), ", key ", $key, ".")]
                pub const $constant: Self = Self::new($key);
            )*

            /// Every API that this build can name, whether or not its feature is on.
            pub const ALL: &'static [Self] = &[$(Self::$constant),*];

            /// The name, the versions, and the first flexible version.
            #[inline]
            pub(crate) const fn facts(self) -> Option<(&'static str, Versions, i16)> {
                match self.code() {
                    $($key => Some((
                        stringify!($api),
                        Versions::new($oldest, $newest),
                        i16::MAX $(& $flexible)?,
                    )),)*
                    _ => None,
                }
            }

            /// Whether its feature is on.
            #[cfg(feature = "proxy")]
            pub(crate) const fn is_built(self) -> bool {
                match self.code() {
                    $(
                        $(#[cfg(feature = $feature)])?
                        $key => true,
                    )*
                    _ => false,
                }
            }

            /// Whether its response starts with the throttle time, at this version.
            pub(crate) const fn has_leading_throttle(self, version: i16) -> bool {
                version >= match self.code() {
                    $(
                        $(#[cfg(feature = $feature)])?
                        $key => $response::FIRST_WITH_LEADING_THROTTLE,
                    )*
                    _ => i16::MAX,
                }
            }
        }

        #[cfg(feature = "defmt")]
        impl defmt::Format for ApiKey {
            fn format(&self, f: defmt::Formatter<'_>) {
                // As variants, the names stay out of flash.
                #[derive(defmt::Format)]
                enum Name { $($api,)* }

                let name = match self.code() {
                    $($key => Name::$api,)*
                    code => return defmt::write!(f, "API {=i16}", code),
                };
                defmt::write!(f, "{}", name);
            }
        }

        $(
            $(#[cfg(feature = $feature)])?
            impl<'a> Request<'a> for $request<'a> {
                const KEY: ApiKey = ApiKey::$constant;
                type Response<'r> = $response<'r>;
            }

            $(#[cfg(feature = $feature)])?
            impl<'a> Response<'a> for $response<'a> {
                const KEY: ApiKey = ApiKey::$constant;
            }
        )*

        $crate::codec::macros::any! {
            /// A request of any API whose feature is on, for proxies and servers.
            AnyRequest "request"
            $($constant $api $request [$($feature)?])*
        }

        $crate::codec::macros::any! {
            /// A response of any API whose feature is on, for proxies.
            AnyResponse "response"
            $($constant $api $response [$($feature)?])*
        }
    };
}

/// An enum of one direction's messages.
macro_rules! any {
    (
        #[$doc:meta] $any:ident $direction:literal
        $($constant:ident $api:ident $message:ident [$($feature:literal)?])*
    ) => {
        #[$doc]
        #[derive(Clone, Copy, PartialEq)]
        #[non_exhaustive]
        pub enum $any<'a> {$(
            #[doc = concat!("A [`", stringify!($message), "`].")]
            $(#[cfg(feature = $feature)])?
            $api($message<'a>),
        )*}

        impl<'a> $any<'a> {
            /// Reads a body as the message of API `key`. See [`Message::decode`].
            #[inline]
            pub fn decode(body: &'a [u8], key: ApiKey, version: i16) -> Result<Self, DecodeError> {
                match key {
                    $(
                        $(#[cfg(feature = $feature)])?
                        ApiKey::$constant => $message::decode(body, version).map(Self::$api),
                    )*
                    _ => Err(DecodeError::new(
                        $crate::DecodeErrorKind::UnsupportedApi,
                        key.name().unwrap_or($direction),
                        version,
                    )),
                }
            }

            /// The key of its API.
            #[inline]
            pub const fn key(&self) -> ApiKey {
                match self {$(
                    $(#[cfg(feature = $feature)])?
                    Self::$api(_) => ApiKey::$constant,
                )*}
            }

            #[cfg(feature = "arbitrary")]
            #[inline]
            pub(crate) fn shape(key: ApiKey) -> Option<&'static $crate::fuzzing::shape::Shape> {
                match key {
                    $(
                        $(#[cfg(feature = $feature)])?
                        ApiKey::$constant => Some(&<$message as $crate::codec::item::Item>::SHAPE),
                    )*
                    _ => None,
                }
            }

            #[inline]
            fn body(&self) -> &dyn Body {
                match self {$(
                    $(#[cfg(feature = $feature)])?
                    Self::$api(message) => message,
                )*}
            }

            #[inline]
            fn fields(&self) -> &dyn Inspect {
                match self {$(
                    $(#[cfg(feature = $feature)])?
                    Self::$api(message) => message,
                )*}
            }
        }

        impl core::fmt::Debug for $any<'_> {
            #[inline]
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                self.body().fmt(f)
            }
        }

        impl Body for $any<'_> {
            #[inline]
            fn name(&self) -> &'static str {
                self.body().name()
            }

            #[inline]
            fn write_body(&self, encoder: &mut Encoder<'_>, version: i16) {
                self.body().write_body(encoder, version);
            }
        }

        impl Sealed for $any<'_> {}

        impl Inspect for $any<'_> {
            #[inline]
            fn for_each_field(&self, visit: &mut dyn FnMut(&'static Field, Value<'_>)) {
                self.fields().for_each_field(visit);
            }

            #[inline]
            fn for_each_unknown_tag(&self, visit: &mut dyn FnMut(u32, &[u8])) {
                self.fields().for_each_unknown_tag(visit);
            }
        }

        #[cfg(feature = "alloc")]
        impl $crate::codec::owned::Ownable for $any<'_> {
            type At<'a> = $any<'a>;
            type Key = ApiKey;

            #[inline]
            fn own_key(&self) -> ApiKey {
                self.key()
            }

            #[inline]
            fn view(body: &[u8], key: ApiKey, version: i16) -> Option<$any<'_>> {
                $any::decode(body, key, version).ok()
            }
        }
    };
}

/// Lists the error codes.
macro_rules! error_codes {
    ($($code:literal $name:ident $(, $retriable:ident)?;)*) => {
        impl $crate::ErrorCode {
            $(
                #[doc = concat!("Code ", $code, $(", ", stringify!($retriable),)? ".")]
                pub const $name: Self = Self::new($code);
            )*

            /// Kafka's name for the code, or `None` if this build does not know it.
            pub const fn name(self) -> Option<&'static str> {
                match self.code() {
                    $($code => Some(stringify!($name)),)*
                    _ => None,
                }
            }

            /// Whether Kafka's own client holds that the same request may succeed later, perhaps
            /// at another broker. An unknown code is not retriable.
            pub const fn is_retriable(self) -> bool {
                match self.code() {
                    $($($code => !stringify!($retriable).is_empty(),)?)*
                    _ => false,
                }
            }
        }

        #[cfg(feature = "defmt")]
        impl defmt::Format for $crate::ErrorCode {
            fn format(&self, f: defmt::Formatter<'_>) {
                // As variants, the names stay out of flash.
                #[derive(defmt::Format)]
                #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
                enum Name { $($name,)* }

                let name = match self.code() {
                    $($code => Name::$name,)*
                    code => return defmt::write!(f, "unknown error code {=i16}", code),
                };
                defmt::write!(f, "{} ({=i16})", name, self.code());
            }
        }
    };
}

pub(crate) use {any, apis, error_codes};
