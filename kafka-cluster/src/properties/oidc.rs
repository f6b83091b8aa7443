//! The token provider that `sasl.oauthbearer.token.endpoint.url` asks for, from Java's properties or
//! librdkafka's. No error here quotes a value.

use std::{format, path::PathBuf, string::String, time::Duration};

use percent_encoding::percent_decode_str;

use super::{
    PropertyError,
    error::Cause,
    jaas::Jaas,
    map::PropertyMap,
    sasl_keys::{URL, millis},
    values::flag,
};
use crate::{
    TokenProvider,
    tls::{Source, Sources},
    token::oidc::{Endpoint, file_provider, parse_url},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const JAAS: &str = "sasl.jaas.config";

pub(super) fn describe(
    url: &str,
    map: &PropertyMap,
    jaas: &Jaas,
) -> Result<TokenProvider, PropertyError> {
    let malformed = || {
        let reason = "it must be an https: or http: URL with no credentials in it, or a file: URL \
                      with no host";
        PropertyError::unusable(URL, reason)
    };
    if let Some((_, path)) = url.split_once(':').filter(|it| it.0.eq_ignore_ascii_case("file")) {
        return file_path(path).map(file_provider).ok_or_else(malformed);
    }
    let credential = |name: &str, option| {
        let key = format!("sasl.oauthbearer.client.credentials.client.{name}");
        let librdkafkas = map.get(&format!("sasl.oauthbearer.client.{name}"));
        let found = map.get(&key).or(librdkafkas).or(jaas.option(option));
        found.map(String::from).ok_or_else(|| PropertyError::new(&key, Cause::Missing))
    };
    let timeout = |key| millis(map, key).filter(|it| !it.is_zero()).unwrap_or(DEFAULT_TIMEOUT);
    let encodes = map.get("sasl.oauthbearer.header.urlencode");
    let endpoint = Endpoint {
        url: parse_url(url).ok_or_else(malformed)?,
        client_id: credential("id", "clientId")?,
        client_secret: credential("secret", "clientSecret")?,
        encodes_credentials: encodes.map(flag) == Some(Ok(true)),
        scope: map.get("sasl.oauthbearer.scope").or(jaas.option("scope")).map(String::from),
        authorities: authorities(map, jaas)?,
        connect_timeout: timeout("sasl.login.connect.timeout.ms"),
        read_timeout: timeout("sasl.login.read.timeout.ms"),
    };
    Ok(endpoint.into_provider())
}

/// The path in what follows `file:`.
fn file_path(url: &str) -> Option<PathBuf> {
    let path = match url.strip_prefix("//") {
        Some(rest) => {
            Some(rest.trim_start_matches("localhost")).filter(|it| it.starts_with('/'))?
        }
        None => url,
    };
    let path = percent_decode_str(path).decode_utf8().ok().filter(|path| !path.is_empty())?;
    let has_drive = cfg!(windows) && path.starts_with('/') && path.get(2..3) == Some(":");
    Some(path[has_drive.into()..].into())
}

/// As in other clients, the identity provider's authorities are not the brokers'. Java takes them from
/// the options of `sasl.jaas.config`.
fn authorities(map: &PropertyMap, jaas: &Jaas) -> Result<Sources, PropertyError> {
    if jaas.names().any(|name| name.starts_with("ssl.") && !name.starts_with("ssl.truststore.")) {
        let reason = "of the ssl.* options for the identity provider, only ssl.truststore.* are \
                      supported; get the token in your own code, and give that to \
                      Properties::set_token_provider";
        return Err(PropertyError::unusable(JAAS, reason));
    }
    let find = |key, option| {
        let own = map.get(key).map(|value| (key, value));
        own.or(jaas.option(option).map(|value| (JAAS, value)))
    };
    let pem = find("https.ca.pem", "ssl.truststore.certificates");
    let (key, source) = match (pem, find("https.ca.location", "ssl.truststore.location")) {
        (Some((key, pem)), _) => (key, Source::Bytes(pem.into())),
        (None, None | Some((_, "probe"))) => return Ok(Sources::default()),
        (None, Some((key, path))) => (key, Source::Path(path.into())),
    };
    let sources = Sources {
        authorities: Some(source),
        trust_store_password: jaas.option("ssl.truststore.password").map(String::from),
        ..Sources::default()
    };
    sources.trusted().map_err(|error| PropertyError::unusable(key, &format!("{error}")))?;
    Ok(sources)
}
