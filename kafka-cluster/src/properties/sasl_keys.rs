//! Every key of Java's client and of librdkafka that concerns logins, and which of them are refused.

use super::{
    PropertyError,
    jaas::Jaas,
    key::{Effect, Key},
    map::PropertyMap,
    security::{self, chosen_mechanism, has_sasl},
    values::{Parsed, count, flag},
};
use crate::Mechanism;

#[cfg(feature = "sasl-oauthbearer")]
pub(super) const URL: &str = "sasl.oauthbearer.token.endpoint.url";

/// Read by name, and only when `security.protocol` and `sasl.mechanism` call for them.
const READ: &str = "
    sasl.username sasl.password sasl.oauthbearer.token sasl.extensions
    sasl.oauthbearer.token.endpoint.url sasl.oauthbearer.client.id sasl.oauthbearer.client.secret
    sasl.oauthbearer.client.credentials.client.id sasl.oauthbearer.client.credentials.client.secret
    sasl.oauthbearer.scope https.ca.location https.ca.pem";

/// The same, for whole numbers.
const NUMBERS: &str = "
    sasl.login.connect.timeout.ms sasl.login.read.timeout.ms sasl.login.retry.backoff.ms
    sasl.login.retry.backoff.max.ms sasl.login.refresh.buffer.seconds
    sasl.login.refresh.min.period.seconds";

/// Kerberos's, which is refused as a mechanism; the details of an assertion, which is refused by its
/// source; and those with which a broker checks tokens.
const IGNORED: &str = "
    sasl.kerberos.keytab sasl.kerberos.kinit.cmd sasl.kerberos.min.time.before.relogin
    sasl.kerberos.principal sasl.kerberos.service.name sasl.kerberos.ticket.renew.jitter
    sasl.kerberos.ticket.renew.window.factor
    sasl.oauthbearer.assertion.algorithm sasl.oauthbearer.assertion.claim.aud
    sasl.oauthbearer.assertion.claim.exp.seconds sasl.oauthbearer.assertion.claim.iss
    sasl.oauthbearer.assertion.claim.jti.include sasl.oauthbearer.assertion.claim.nbf.seconds
    sasl.oauthbearer.assertion.claim.sub sasl.oauthbearer.assertion.jwt.template.file
    sasl.oauthbearer.assertion.private.key.passphrase sasl.oauthbearer.assertion.template.file
    sasl.oauthbearer.allow.unverified.audience sasl.oauthbearer.allow.unverified.issuer
    sasl.oauthbearer.clock.skew.seconds sasl.oauthbearer.expected.audience
    sasl.oauthbearer.expected.issuer sasl.oauthbearer.jwks.endpoint.refresh.ms
    sasl.oauthbearer.jwks.endpoint.retry.backoff.max.ms
    sasl.oauthbearer.jwks.endpoint.retry.backoff.ms sasl.oauthbearer.jwks.endpoint.url
    sasl.oauthbearer.scope.claim.name sasl.oauthbearer.sub.claim.name";

/// Keys that choose how credentials are got. A token provider takes the place of them all.
struct Choice {
    keys: &'static str,
    is_only_for_tokens: bool,
    /// A class is given without [`PACKAGE`].
    accepted: &'static [&'static str],
    refusal: &'static str,
}

const PACKAGE: &str = "org.apache.kafka.common.security.";

const CHOICES: &[Choice] = &[
    Choice {
        keys: "sasl.client.callback.handler.class sasl.login.callback.handler.class \
               sasl.login.class",
        is_only_for_tokens: false,
        accepted: &[
            "authenticator.SaslClientCallbackHandler",
            "authenticator.AbstractLogin$DefaultLoginCallbackHandler",
            "authenticator.DefaultLogin",
            "oauthbearer.internals.OAuthBearerSaslClientCallbackHandler",
            "oauthbearer.internals.OAuthBearerRefreshingLogin",
            "oauthbearer.OAuthBearerLoginCallbackHandler",
            "oauthbearer.secured.OAuthBearerLoginCallbackHandler",
        ],
        refusal: "Java's classes cannot run here",
    },
    Choice {
        keys: "sasl.oauthbearer.jwt.retriever.class",
        is_only_for_tokens: true,
        accepted: &[
            "oauthbearer.DefaultJwtRetriever",
            "oauthbearer.ClientCredentialsJwtRetriever",
            "oauthbearer.FileJwtRetriever",
        ],
        refusal: "only client credentials and files are supported, and not the jwt-bearer grant or \
                  other classes",
    },
    Choice {
        keys: "sasl.oauthbearer.jwt.validator.class",
        is_only_for_tokens: true,
        accepted: &["oauthbearer.DefaultJwtValidator", "oauthbearer.ClientJwtValidator"],
        refusal: "only the broker validates a token",
    },
    Choice {
        keys: "sasl.oauthbearer.method",
        is_only_for_tokens: true,
        accepted: &["default", "oidc"],
        refusal: "the methods are default and oidc",
    },
    Choice {
        keys: "sasl.oauthbearer.grant.type",
        is_only_for_tokens: true,
        accepted: &["client_credentials"],
        refusal: "only client_credentials is supported, and not the jwt-bearer grant",
    },
    Choice {
        keys: "sasl.oauthbearer.assertion.file sasl.oauthbearer.assertion.private.key.file \
               sasl.oauthbearer.assertion.private.key.pem",
        is_only_for_tokens: true,
        accepted: &[],
        refusal: "assertions are not supported, for the jwt-bearer grant or in place of a secret",
    },
    Choice {
        keys: "sasl.oauthbearer.metadata.authentication.type",
        is_only_for_tokens: true,
        accepted: &["none"],
        refusal: "this client asks no metadata address, so azure_imds and aws_iam are not supported",
    },
    Choice {
        keys: "sasl.oauthbearer.config enable.sasl.oauthbearer.unsecure.jwt",
        is_only_for_tokens: true,
        accepted: &["false"],
        refusal: "this client makes no unsigned token, and has no callback to configure",
    },
];

const USE_PROVIDER: &str = "get the token in your own code, and give that to \
    Properties::set_token_provider";
const USE_PASSWORD: &str = "get the credentials in your own code, give them as sasl.password, \
    renew them with set_login, and remove this key";
const AWS: &str = "AWS_MSK_IAM is not built in; MSK takes the same identities as tokens, so set \
    sasl.mechanism=OAUTHBEARER and give Properties::set_token_provider a token provider that calls \
    AWS's signer, as the guide to logins shows";
const KERBEROS: &str = "Kerberos (GSSAPI) is not supported; use a listener with SCRAM, OAUTHBEARER, \
    PLAIN or client certificates";

/// The effect of a key whose value is checked at once, and read by name later.
macro_rules! checked {
    ($parse:expr) => {
        Effect::Sets(|config, value| $parse(value).map(|_| config))
    };
}

pub(super) fn all() -> impl Iterator<Item = Key> {
    let chosen = CHOICES.iter().map(|choice| (choice.keys, Effect::None));
    let groups = [
        ("sasl.jaas.config", Effect::Jaas),
        ("sasl.mechanism", checked!(security::mechanism)),
        ("sasl.login.refresh.window.factor", checked!(window_percent)),
        ("sasl.login.refresh.window.jitter", checked!(jitter_percent)),
        ("sasl.oauthbearer.header.urlencode", checked!(flag)),
        (NUMBERS, checked!(count)),
        (READ, Effect::ReadByName),
        (IGNORED, Effect::None),
    ];
    (groups.into_iter().chain(chosen))
        .flat_map(|(names, effect)| names.split_whitespace().map(move |name| Key { name, effect }))
}

/// The value of one of [`NUMBERS`].
#[cfg(feature = "sasl-oauthbearer")]
pub(super) fn millis(map: &PropertyMap, key: &str) -> Option<std::time::Duration> {
    count(map.get(key)?).ok().map(|count| std::time::Duration::from_millis(count.into()))
}

pub(super) fn window_percent(value: &str) -> Parsed<u8> {
    percent(value).filter(|it| (50..=100).contains(it)).ok_or("a number from 0.5 to 1")
}

pub(super) fn jitter_percent(value: &str) -> Parsed<u8> {
    percent(value).filter(|&it| it <= 25).ok_or("a number from 0 to 0.25")
}

fn percent(value: &str) -> Option<u8> {
    let fraction: f64 = value.parse().ok()?;
    (0.0..=1.0).contains(&fraction).then(|| (fraction * 100.0).round() as u8)
}

/// Refuses a login that is not made here. No refusal quotes a value.
pub(super) fn check(
    map: &PropertyMap,
    jaas: &Jaas,
    has_provider: bool,
) -> Result<(), PropertyError> {
    let has_tokens = has_sasl(map) && chosen_mechanism(map) == Some(Mechanism::OAuthBearer);
    if has_sasl(map) {
        check_mechanism(map, jaas)?;
    }
    if has_provider && !has_tokens {
        let key = if has_sasl(map) { "sasl.mechanism" } else { "security.protocol" };
        let reason = "a token provider needs SASL_SSL or SASL_PLAINTEXT, and OAUTHBEARER";
        return Err(PropertyError::unusable(key, reason));
    }
    if has_provider || !has_sasl(map) {
        return Ok(());
    }
    let advice = if has_tokens { USE_PROVIDER } else { USE_PASSWORD };
    for choice in CHOICES.iter().filter(|it| has_tokens || !it.is_only_for_tokens) {
        for key in choice.keys.split_whitespace() {
            let Some(value) = map.get(key) else { continue };
            if value.starts_with("software.amazon.msk.") {
                return Err(PropertyError::unusable(key, AWS));
            }
            let name = value.strip_prefix(PACKAGE).unwrap_or(value);
            if !choice.accepted.iter().any(|it| it.eq_ignore_ascii_case(name)) {
                let reason = std::format!("{}; {advice}", choice.refusal);
                return Err(PropertyError::unusable(key, &reason));
            }
        }
    }
    Ok(())
}

fn check_mechanism(map: &PropertyMap, jaas: &Jaas) -> Result<(), PropertyError> {
    // Kerberos is what other clients use when no mechanism is named.
    let hints_at_kerberos = || {
        jaas.module().ends_with("Krb5LoginModule")
            || map.iter().any(|(key, _)| key.starts_with("sasl.kerberos."))
    };
    let reason = match map.get("sasl.mechanism").map(security::mechanism) {
        Some(Ok(None)) => AWS,
        Some(Ok(Some(Mechanism::Gssapi))) => KERBEROS,
        None if hints_at_kerberos() => KERBEROS,
        _ => return Ok(()),
    };
    Err(PropertyError::unusable("sasl.mechanism", reason))
}
