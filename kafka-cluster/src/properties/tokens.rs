//! Where the tokens of `OAUTHBEARER` come from: the application's provider, an identity provider, a
//! file, or the properties themselves.

use std::sync::OnceLock;

use super::{
    PropertyError,
    jaas::Jaas,
    map::PropertyMap,
    sasl_keys::{URL, jitter_percent, millis, window_percent},
};
use crate::{Login, Mechanism, TokenProvider, TokenRefresh};

const TOKEN: &str = "sasl.oauthbearer.token";

/// The providers that a configuration borrows.
#[derive(Default, Clone)]
pub(super) struct Providers {
    pub given: Option<TokenProvider>,
    /// The one that the properties describe. Whatever changes them must empty it.
    pub described: OnceLock<TokenProvider>,
}

impl Providers {
    pub fn login<'a>(
        &'a self,
        map: &'a PropertyMap,
        jaas: &'a Jaas,
    ) -> Result<Login<'a>, PropertyError> {
        let token = map.get(TOKEN).or(jaas.option("token"));
        let provider = match (&self.given, map.get(URL), token) {
            (Some(provider), ..) => provider,
            (None, Some(_), Some(_)) => {
                let reason = "a fixed token is set too, as sasl.oauthbearer.token; remove one";
                return Err(PropertyError::unusable(URL, reason));
            }
            (None, Some(url), None) => {
                let provider = describe(url, map, jaas)?;
                self.described.get_or_init(|| provider)
            }
            (None, None, _) if asks_for_endpoint(map, jaas) => {
                let reason = "it must be set, since other keys ask for an identity provider";
                return Err(PropertyError::unusable(URL, reason));
            }
            (None, None, Some(token)) => return Ok(Login::new(Mechanism::OAuthBearer, "", token)),
            (None, None, None) => {
                let reason = "OAUTHBEARER needs this or sasl.oauthbearer.token.endpoint.url, or a \
                    token provider from Properties::set_token_provider; no unsigned token is made";
                return Err(PropertyError::unusable(TOKEN, reason));
            }
        };
        Ok(Login::from_provider(provider).with_refresh(refresh(map)))
    }
}

#[cfg(feature = "oidc")]
use super::oidc::describe;

#[cfg(not(feature = "oidc"))]
fn describe(_: &str, _: &PropertyMap, _: &Jaas) -> Result<TokenProvider, PropertyError> {
    Err(PropertyError::unusable(URL, "it needs the Cargo feature oidc"))
}

fn asks_for_endpoint(map: &PropertyMap, jaas: &Jaas) -> bool {
    let asks = |(key, value): (&str, &str)| match key {
        "sasl.oauthbearer.method" => value.eq_ignore_ascii_case("oidc"),
        "sasl.login.callback.handler.class" => value.ends_with(".OAuthBearerLoginCallbackHandler"),
        _ => key.starts_with("sasl.oauthbearer.client."),
    };
    map.iter().any(asks) || jaas.option("clientId").is_some()
}

/// Each value was checked when it was set.
fn refresh(map: &PropertyMap) -> TokenRefresh {
    type Setter<T> = fn(TokenRefresh, T) -> TokenRefresh;
    fn set<T>(refresh: &mut TokenRefresh, setter: Setter<T>, value: Option<T>) {
        *refresh = value.map_or(*refresh, |value| setter(*refresh, value));
    }
    let factor = map.get("sasl.login.refresh.window.factor").map(window_percent);
    let jitter = map.get("sasl.login.refresh.window.jitter").map(jitter_percent);
    let seconds = |key| millis(map, key).map(|time| time * 1000);
    let mut refresh = TokenRefresh::new();
    let it = &mut refresh;
    set(it, TokenRefresh::with_window_percent, factor.and_then(Result::ok));
    set(it, TokenRefresh::with_jitter_percent, jitter.and_then(Result::ok));
    set(it, TokenRefresh::with_min_period, seconds("sasl.login.refresh.min.period.seconds"));
    set(it, TokenRefresh::with_buffer, seconds("sasl.login.refresh.buffer.seconds"));
    set(it, TokenRefresh::with_retry_backoff, millis(map, "sasl.login.retry.backoff.ms"));
    set(it, TokenRefresh::with_retry_backoff_max, millis(map, "sasl.login.retry.backoff.max.ms"));
    refresh
}
