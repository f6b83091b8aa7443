//! Tokens for `OAUTHBEARER` that are renewed while a client runs.
//!
//! The cluster decides when a token is needed, and asks its host with
//! [`Transmit::FetchToken`](crate::Transmit::FetchToken). The networks answer by calling a provider.

mod answer;
#[cfg(all(feature = "std", any(feature = "network", feature = "embedded")))]
pub(crate) mod calls;
#[cfg(feature = "oidc")]
pub(crate) mod oidc;
#[cfg(feature = "std")]
mod provider;
mod refresh;
mod source;

#[cfg(feature = "std")]
pub use self::provider::TokenProvider;
pub(crate) use self::source::{KeptRenewal, Renewal};
pub use self::{
    answer::{Token, TokenAnswer, TokenError},
    refresh::TokenRefresh,
    source::TokenSource,
};
