//! Which topics the consumer asks about, and what the member and the tracker take from the reply.

mod left_out;
#[cfg(feature = "patterns")]
mod pattern;
mod refresh;
mod refused;

#[cfg(feature = "patterns")]
pub(super) use self::pattern::Pattern;
pub(super) use self::refresh::MetadataRefresh;
