//! The requests that a connection makes of its own accord: negotiation, then login.

use core::time::Duration;

use super::config::is_valid_software_text;
use super::frame::PREFIX_LEN;
use super::sasl::{Exchange, Mechanisms, SaslAnswer, Step};
use super::{BrokerVersions, Config, Error, Mechanism, Sasl, SaslError};
use crate::codec::write::Writer;
use crate::messages::{
    ApiVersionsRequest, ApiVersionsResponse, SaslAuthenticateRequest, SaslHandshakeRequest,
    SaslHandshakeResponse,
};
use crate::{ApiKey, ErrorCode, Message, Request, ResponseHeader};

/// Without a mechanism there are no credentials. Saying so keeps the login out of the binary.
const CAN_LOG_IN: bool =
    cfg!(any(feature = "sasl-plain", feature = "sasl-scram", feature = "sasl-oauthbearer"));

/// The request that is to be sent, or whose reply is awaited.
#[derive(Clone, Debug)]
pub(super) enum Handshake {
    /// `version` is `None` at first, and then what the broker told us to fall back to.
    Negotiate {
        version: Option<i16>,
    },
    ChooseMechanism {
        mechanism: Mechanism,
        version: i16,
    },
    /// `version` is `None` before Kafka 1.0, where SASL messages travel in frames with no header.
    Authenticate {
        mechanism: Mechanism,
        version: Option<i16>,
        exchange: Exchange,
    },
}

/// What a reply leads to.
pub(super) enum Progress {
    /// The handshake has another request to send.
    Continue,
    Done {
        session_lifetime: Option<Duration>,
    },
}

impl Handshake {
    pub(super) const START: Self = Self::Negotiate { version: None };

    pub(super) fn login(mechanism: Mechanism, versions: &BrokerVersions) -> Result<Self, Error> {
        let version = versions.pick(ApiKey::SASL_HANDSHAKE, 0..=1)?;
        Ok(Self::ChooseMechanism { mechanism, version })
    }

    pub(super) fn api(&self) -> ApiKey {
        match self {
            Self::Negotiate { .. } => ApiKey::API_VERSIONS,
            Self::ChooseMechanism { .. } => ApiKey::SASL_HANDSHAKE,
            Self::Authenticate { .. } => ApiKey::SASL_AUTHENTICATE,
        }
    }

    pub(super) fn mechanism(&self) -> Option<Mechanism> {
        match *self {
            Self::Negotiate { .. } => None,
            Self::ChooseMechanism { mechanism, .. } | Self::Authenticate { mechanism, .. } => {
                Some(mechanism)
            }
        }
    }

    pub(super) fn has_header(&self) -> bool {
        !matches!(self, Self::Authenticate { version: None, .. })
    }

    /// The broker's message, if `payload` is a reply that refuses the login.
    pub(super) fn refusal<'f>(&self, payload: &'f [u8]) -> Option<&'f str> {
        let &Self::Authenticate { version: Some(version), .. } = self else { return None };
        let (_, body) = ResponseHeader::decode(payload, self.api(), version).ok()?;
        SaslAnswer::decode(body, version).ok().filter(|it| it.error_code != 0)?.error_message
    }

    /// Writes the request's frame.
    pub(super) fn write(
        &mut self,
        config: &Config<'_>,
        correlation_id: i32,
        buf: &mut [u8],
    ) -> Result<usize, Error> {
        let client_id = Some(config.client_id);
        match self {
            Self::Negotiate { version } => {
                // Version 5 adds only the expected broker, and costs older ones a round trip.
                let newest = if config.expected_broker.is_some() { 5 } else { 4 };
                let newest = config.newest_api_versions.map_or(newest, |it| it.clamp(0, newest));
                let version = *version.get_or_insert(newest);
                Ok(negotiation(config)?.encode_frame(version, correlation_id, client_id, buf)?)
            }
            Self::ChooseMechanism { mechanism, version } => {
                credentials(config, *mechanism)?;
                let request = SaslHandshakeRequest::new().with_mechanism(mechanism.name());
                Ok(request.encode_frame(*version, correlation_id, client_id, buf)?)
            }
            Self::Authenticate { mechanism, version, exchange } => {
                let sasl = credentials(config, *mechanism)?;
                let body_at = match *version {
                    Some(version) => write_header(version, correlation_id, client_id, buf)?,
                    None => PREFIX_LEN,
                };
                write_sasl_message(exchange, sasl, *version, body_at, buf)
            }
        }
    }

    /// Takes the reply's frame without its length prefix, and moves on to the next request.
    ///
    /// `serial` must differ between the logins of one connection.
    pub(super) fn read(
        &mut self,
        config: &Config<'_>,
        versions: &mut BrokerVersions,
        (entropy, serial): (&[u8; 16], i32),
        payload: &[u8],
    ) -> Result<Progress, Error> {
        let api = self.api();
        let body = |version| ResponseHeader::decode(payload, api, version).map(|(_, body)| body);
        match self {
            Self::Negotiate { version } => {
                let asked = version.unwrap_or_default();
                if let Some(older) = read_versions(body(asked)?, asked, versions)? {
                    *version = Some(older);
                } else if let Some(sasl) = &config.sasl {
                    *self = Self::login(sasl.mechanism(), versions)?;
                } else {
                    return Ok(Progress::Done { session_lifetime: None });
                }
            }
            &mut Self::ChooseMechanism { mechanism, version } => {
                let sasl = credentials(config, mechanism)?;
                read_mechanisms(body(version)?, version, mechanism)?;
                let wrapped =
                    (version > 0).then(|| versions.pick(ApiKey::SASL_AUTHENTICATE, 0..=2));
                let exchange = Exchange::start(sasl, entropy, serial);
                *self = Self::Authenticate { mechanism, version: wrapped.transpose()?, exchange };
            }
            &mut Self::Authenticate { mechanism, version, ref mut exchange } => {
                let sasl = credentials(config, mechanism)?;
                let (answer, session_lifetime) = match version {
                    Some(version) => read_sasl_answer(body(version)?, version, mechanism)?,
                    None => (payload, None),
                };
                let step = exchange.read(sasl, answer);
                if step.map_err(|cause| Error::Sasl { mechanism, cause })? == Step::Done {
                    return Ok(Progress::Done { session_lifetime });
                }
            }
        }
        Ok(Progress::Continue)
    }
}

fn negotiation<'a>(config: &Config<'a>) -> Result<ApiVersionsRequest<'a>, Error> {
    if ![config.software_name, config.software_version].into_iter().all(is_valid_software_text) {
        return Err(Error::InvalidSoftware);
    }
    let request = ApiVersionsRequest::new()
        .with_client_software_name(config.software_name)
        .with_client_software_version(config.software_version);
    Ok(match config.expected_broker {
        // Bootstrap addresses go by negative ids, and the broker wants both values or neither.
        Some((cluster, node @ 0..)) => request.with_cluster_id(Some(cluster)).with_node_id(node),
        _ => request,
    })
}

/// Fills `versions`, or returns the older version at which to ask again.
fn read_versions(
    body: &[u8],
    asked: i16,
    versions: &mut BrokerVersions,
) -> Result<Option<i16>, Error> {
    let api = ApiKey::API_VERSIONS;
    // The error code comes first in every layout, and decides which layout this is.
    match body
        .first_chunk()
        .map_or(ErrorCode::NONE, |&code| ErrorCode::new(i16::from_be_bytes(code)))
    {
        ErrorCode::NONE => {
            let (response, _) = ApiVersionsResponse::decode_prefix(body, asked)?;
            for offer in response.api_keys() {
                versions.insert(offer.api_key(), offer.min_version(), offer.max_version());
            }
            #[cfg(feature = "transactions")]
            for feature in response.finalized_features() {
                if feature.name() == "transaction.version" {
                    versions.transaction_version = feature.max_version_level().clamp(0, 255) as u8;
                }
            }
            Ok(None)
        }
        ErrorCode::UNSUPPORTED_VERSION if asked > 0 => {
            let offers = ApiVersionsResponse::decode(body, 0).unwrap_or_default().api_keys();
            match offers.iter().find(|offer| offer.api_key() == api.code()) {
                Some(offer) if offer.min_version() > asked => Err(Error::NoCommonVersion {
                    api,
                    ours: (0, asked),
                    theirs: Some((offer.min_version(), offer.max_version())),
                }),
                // Always going down ends the exchange whatever the broker claims.
                Some(offer) => Ok(Some(offer.max_version().clamp(0, asked - 1))),
                None => Ok(Some(0)),
            }
        }
        ErrorCode::REBOOTSTRAP_REQUIRED => Err(Error::RebootstrapRequired),
        code => Err(Error::Rejected { api, code }),
    }
}

#[inline(always)]
fn credentials<'c>(config: &'c Config<'_>, mechanism: Mechanism) -> Result<&'c Sasl<'c>, Error> {
    let sasl = config.sasl.as_ref().filter(|sasl| CAN_LOG_IN && sasl.mechanism() == mechanism);
    sasl.ok_or(SaslError::ConfigChanged)
        .and_then(|sasl| sasl.validate().map(|()| sasl))
        .map_err(|cause| Error::Sasl { mechanism, cause })
}

fn read_mechanisms(body: &[u8], version: i16, mechanism: Mechanism) -> Result<(), Error> {
    let response = SaslHandshakeResponse::decode_prefix(body, version)?.0;
    let cause = match ErrorCode::new(response.error_code()) {
        ErrorCode::NONE => return Ok(()),
        ErrorCode::UNSUPPORTED_SASL_MECHANISM => SaslError::MechanismNotEnabled {
            enabled: Mechanisms::from_names(response.mechanisms().iter()),
        },
        ErrorCode::ILLEGAL_SASL_STATE => SaslError::NotExpected,
        code => return Err(Error::Rejected { api: ApiKey::SASL_HANDSHAKE, code }),
    };
    Err(Error::Sasl { mechanism, cause })
}

/// The mechanism's message, and the session's lifetime if the broker limits it.
fn read_sasl_answer(
    body: &[u8],
    version: i16,
    mechanism: Mechanism,
) -> Result<(&[u8], Option<Duration>), Error> {
    let answer = SaslAnswer::decode(body, version)?;
    match ErrorCode::new(answer.error_code) {
        ErrorCode::NONE => {
            let lifetime = u64::try_from(answer.session_lifetime_ms).ok().filter(|&ms| ms > 0);
            Ok((answer.auth_bytes, lifetime.map(Duration::from_millis)))
        }
        ErrorCode::SASL_AUTHENTICATION_FAILED => {
            Err(Error::Sasl { mechanism, cause: SaslError::Refused })
        }
        code => Err(Error::Rejected { api: ApiKey::SASL_AUTHENTICATE, code }),
    }
}

/// Writes as much of a SaslAuthenticate header as fits, and returns where the body starts.
fn write_header(
    version: i16,
    correlation_id: i32,
    client_id: Option<&str>,
    buf: &mut [u8],
) -> Result<usize, Error> {
    let empty = SaslAuthenticateRequest::new();
    let frame_len = empty
        .encode_frame(version, correlation_id, client_id, buf)
        .or_else(|error| error.needed().ok_or(error))?;
    Ok(frame_len - empty.encoded_len(version)?)
}

/// Writes the body and the length prefix around a header that is already there.
///
/// The generated request would need the SASL message in one piece, and so a second buffer as large
/// as an OAuth token.
fn write_sasl_message(
    exchange: &Exchange,
    sasl: &Sasl<'_>,
    version: Option<i16>,
    body_at: usize,
    buf: &mut [u8],
) -> Result<usize, Error> {
    let mut message_len = 0;
    exchange.write(sasl, &mut |piece| message_len += piece.len());
    let flexible = version.is_some_and(SaslAuthenticateRequest::is_flexible);

    let mut body = Writer::new(buf.get_mut(body_at..).unwrap_or_default());
    if flexible {
        body.uvarint(message_len as u32 + 1);
    } else if version.is_some() {
        body.put(&(message_len as u32).to_be_bytes());
    }
    exchange.write(sasl, &mut |piece| body.put(piece));
    if flexible {
        body.uvarint(0);
    }

    let needed = body_at + body.position();
    let frame = buf.get_mut(..needed).ok_or(Error::BufferTooSmall { needed })?;
    Writer::new(frame).put(&((needed - PREFIX_LEN) as u32).to_be_bytes());
    Ok(needed)
}
