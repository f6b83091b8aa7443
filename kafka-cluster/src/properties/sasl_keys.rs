//! Every `sasl.*` key of Java's client and of librdkafka.

use super::{
    PropertyError,
    keys::{Effect, Key},
    map::PropertyMap,
    security::{self, chosen_mechanism, has_sasl},
};
use crate::Mechanism;

/// Read by name, and only when `security.protocol` has SASL.
const READ: &str = "sasl.username sasl.password sasl.oauthbearer.token sasl.extensions";

const HANDLERS: &str = "sasl.client.callback.handler.class sasl.login.callback.handler.class";

const IDENTITY_PROVIDER: &str = "
    sasl.oauthbearer.method sasl.oauthbearer.client.id sasl.oauthbearer.client.secret
    sasl.oauthbearer.scope sasl.oauthbearer.token.endpoint.url sasl.oauthbearer.config";

const IGNORED: &str = "
    sasl.kerberos.service.name sasl.login.refresh.buffer.seconds
    sasl.login.refresh.min.period.seconds sasl.login.refresh.window.factor
    sasl.login.refresh.window.jitter";

/// Java's own defaults, which pass on what `sasl.jaas.config` holds.
const DEFAULT_HANDLERS: [&str; 3] = [
    "authenticator.SaslClientCallbackHandler",
    "authenticator.AbstractLogin$DefaultLoginCallbackHandler",
    "oauthbearer.internals.OAuthBearerSaslClientCallbackHandler",
];

pub(super) fn all() -> impl Iterator<Item = Key> {
    let named = |names: &'static str, effect| {
        names.split_whitespace().map(move |name| Key { name, effect })
    };
    let mechanism = Effect::Sets(|config, value| security::mechanism(value).map(|_| config));
    named("sasl.jaas.config", Effect::Jaas)
        .chain(named("sasl.mechanism", mechanism))
        .chain(named(READ, Effect::ReadByName))
        .chain(named(HANDLERS, Effect::None))
        .chain(named(IDENTITY_PROVIDER, Effect::None))
        .chain(named(IGNORED, Effect::None))
}

/// Refuses a key that asks for a login that is not made here. No refusal quotes the value.
pub(super) fn check(map: &PropertyMap) -> Result<(), PropertyError> {
    let set = |keys: &'static str| {
        let values = keys.split_whitespace().filter_map(|key| Some((key, map.get(key)?)));
        values.filter(|(_, value)| !value.is_empty())
    };
    for (key, value) in set(HANDLERS).filter(|_| has_sasl(map)) {
        let class = value.strip_prefix("org.apache.kafka.common.security.");
        if !class.is_some_and(|class| DEFAULT_HANDLERS.contains(&class)) {
            let advice = "Java's handlers cannot run here; get the credentials in your own code, \
                give them as sasl.password or sasl.oauthbearer.token, renew them with set_login, \
                and remove this key";
            return Err(PropertyError::unusable(key, advice));
        }
    }
    let has_oauth = has_sasl(map) && chosen_mechanism(map) == Some(Mechanism::OAuthBearer);
    for (key, value) in set(IDENTITY_PROVIDER).filter(|_| has_oauth) {
        if key != "sasl.oauthbearer.method" || !value.eq_ignore_ascii_case("default") {
            let advice = "this client makes no token and asks no identity provider; get the token \
                in your own code, give it as sasl.oauthbearer.token, renew it with set_login, and \
                remove this key";
            return Err(PropertyError::unusable(key, advice));
        }
    }
    Ok(())
}
