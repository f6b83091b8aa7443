//! The cluster on a virtual clock, against scripted brokers.

mod connecting;
mod identity;
#[cfg(feature = "oidc")]
mod identity_provider;
#[cfg(all(feature = "std", feature = "sasl-oauthbearer"))]
mod login_properties;
mod requests;
mod rig;
mod routing;
#[cfg(feature = "sasl-oauthbearer")]
mod tokens;
