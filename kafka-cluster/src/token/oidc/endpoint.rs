//! OAuth's grant of client credentials (RFC 6749, section 4.4).

use std::{
    format,
    net::IpAddr,
    string::String,
    time::{Duration, Instant},
};

use base64ct::{Base64, Encoding};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::{
    Agent, Proxy,
    http::Uri,
    tls::{Certificate, RootCerts, TlsConfig},
};

use super::reading::{jwt_lifetime, object, read_bounded, seconds, text};
use crate::{Token, TokenProvider, reason, tls::Sources};

/// What a form's values may not hold as it is.
const FORM: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'*');

pub(crate) struct Endpoint {
    pub url: Uri,
    pub client_id: String,
    pub client_secret: String,
    /// The RFC asks for this, but not every identity provider decodes them.
    pub encodes_credentials: bool,
    pub scope: Option<String>,
    /// Whom to trust for HTTPS. They are read for each request, so a renewed file takes effect.
    pub authorities: Sources,
    pub connect_timeout: Duration,
    pub read_timeout: Duration,
}

/// It is `None` unless the URL is of HTTP or HTTPS, with a host and with no credentials.
pub(crate) fn parse_url(url: &str) -> Option<Uri> {
    let url: Uri = url.parse().ok()?;
    let authority = url.authority()?;
    let has_host = !authority.host().is_empty() && !authority.as_str().contains('@');
    (has_host && matches!(url.scheme_str()?, "http" | "https")).then_some(url)
}

impl Endpoint {
    pub fn into_provider(self) -> TokenProvider {
        TokenProvider::new(move || {
            let host = self.url.authority().map_or("", |it| it.as_str());
            Ok(self.fetch().map_err(|why| format!("{host}: {why}"))?)
        })
    }

    fn fetch(&self) -> Result<Token<String>, String> {
        // At that level the HTTP library logs every byte, and has no setting against it.
        if log::log_enabled!(target: "ureq_proto::util", log::Level::Trace) {
            return Err("it is not asked while the log takes TRACE from ureq_proto, which would \
                        show the secret; set ureq_proto=debug in the log's filter"
                .into());
        }
        let (credentials, start) = (self.basic_credentials(), Instant::now());
        let scope = self.scope.as_deref().map(|scope| ("scope", scope));
        let response = (self.agent()?.post(&self.url))
            .header("Authorization", format!("Basic {credentials}"))
            .header("Accept", "application/json")
            .send_form([("grant_type", "client_credentials")].into_iter().chain(scope))
            .map_err(describe)?;
        let status = response.status();
        if status.is_redirection() {
            return Err(format!("it answered {status}, and redirects are not followed"));
        }
        let body = read_bounded(response.into_body().into_reader())
            .map_err(|error| format!("its reply cannot be read: {error}"))?;
        let reply = object(&body).unwrap_or_default();
        if !status.is_success() {
            let secrets = [&*self.client_secret, &encode(&self.client_secret), &credentials];
            let words =
                ["error", "error_description"].into_iter().filter_map(|it| text(&reply, it));
            let words = words.filter(|it| !secrets.iter().any(|secret| reason::quotes(it, secret)));
            return Err(words.fold(format!("it answered {status}"), |all, it| all + ": " + it));
        }
        let token = text(&reply, "access_token").or_else(|| text(&reply, "id_token"));
        let token = token.ok_or("its reply is not JSON with an access_token")?;
        let stated = reply.get("expires_in").and_then(seconds);
        let stated = stated.map(|lifetime| lifetime.saturating_sub(start.elapsed()));
        let lifetime = stated.into_iter().chain(jwt_lifetime(token)).min();
        let lifetime = lifetime.ok_or("its reply has no expires_in, and its token no exp")?;
        Ok(Token::new(token.clone(), lifetime))
    }

    fn basic_credentials(&self) -> String {
        let (id, secret) = (&self.client_id, &self.client_secret);
        let pair = match self.encodes_credentials {
            true => format!("{}:{}", encode(id), encode(secret)),
            false => format!("{id}:{secret}"),
        };
        Base64::encode_string(pair.as_bytes())
    }

    fn agent(&self) -> Result<Agent, String> {
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(self.connect_timeout))
            .timeout_global(Some(self.connect_timeout + self.read_timeout));
        if self.url.scheme_str() != Some("https") {
            // A proxy could read the secret.
            return Ok(config.proxy(None).build().new_agent());
        }
        let trusted = self.authorities.trusted().map_err(|error| format!("{error}"))?;
        let trusted = trusted.iter().map(|der| Certificate::from_der(der).to_owned());
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::from(trusted))
            .unversioned_rustls_crypto_provider(crate::tls::provider());
        let proxy = Proxy::try_from_env().filter(|_| !self.is_loopback());
        Ok(config.proxy(proxy).tls_config(tls.build()).build().new_agent())
    }

    fn is_loopback(&self) -> bool {
        let host = self.url.host().unwrap_or_default().trim_matches(['[', ']']);
        host.parse().map_or(host == "localhost", |address: IpAddr| address.is_loopback())
    }
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, FORM).collect()
}

/// Other errors may quote the URL, or a reply's header.
fn describe(error: ureq::Error) -> String {
    use ureq::Error::{ConnectProxyFailed, ConnectionFailed, HostNotFound, Io, Rustls, Tls};
    match error {
        ureq::Error::Timeout(_) => "the request timed out".into(),
        Io(error) => format!("{error}"),
        HostNotFound | ConnectionFailed | ConnectProxyFailed(_) | Tls(_) | Rustls(_) => {
            format!("{error}")
        }
        _ => "the exchange is not valid HTTP".into(),
    }
}
