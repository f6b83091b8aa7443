//! No getter gives a secret, so the requests that would be sent show whether it was read rightly.
//! Nothing is connected: the broker is played here, in memory.

use std::time::Duration;

use kafka_cluster::{Cluster, Heap, Route, Transmit};
use kafka_consumer::properties::Properties;
use kafka_wire::ApiKey;
use kafka_wire::connection::{Incoming, Offer};
use kafka_wire::messages::{SaslAuthenticateRequest, SaslHandshakeRequest, SaslHandshakeResponse};

use crate::settings::SECRET_START;

const OFFER: Offer = Offer::new(&[
    (ApiKey::API_VERSIONS, 0, 4),
    (ApiKey::SASL_HANDSHAKE, 0, 1),
    (ApiKey::SASL_AUTHENTICATE, 0, 2),
]);

pub fn check(cluster: Cluster<Heap>, properties: &Properties, secret: Option<&str>) {
    let protocol = properties.get("security.protocol").unwrap_or_default().to_ascii_lowercase();
    let login = first_login_message(cluster);
    assert_eq!(login.is_some(), protocol.starts_with("sasl"));
    let Some((mechanism, message)) = login else { return };
    assert!(mechanism.eq_ignore_ascii_case(properties.get("sasl.mechanism").unwrap()));

    let jaas = properties.get("sasl.jaas.config").unwrap_or_default();
    let own = |key| properties.get(key).filter(|value| !value.is_empty());
    let expected = |key| own(key).or(secret.filter(|_| jaas.contains(SECRET_START)));
    let is_right = match &*mechanism {
        "PLAIN" => expected("sasl.password").is_none_or(|it| message.ends_with(&format!("\0{it}"))),
        "OAUTHBEARER" => expected("sasl.oauthbearer.token")
            .is_none_or(|it| message.contains(&format!("auth=Bearer {it}\x01"))),
        _ => message.starts_with("n,,n="),
    };
    assert!(is_right, "{message:?}");
}

/// With its mechanism. There is none if the connection opens without a login.
fn first_login_message(mut cluster: Cluster<Heap>) -> Option<(String, String)> {
    let (now, mut mechanism) = (Duration::ZERO, String::new());
    let (mut buffer, mut reply) = (vec![0; 1 << 16], [0; 100]);
    cluster.poll_ready(now, Route::ANY_BROKER);
    while let Some(action) = cluster.poll_action(now, &mut buffer).unwrap() {
        let (link, len) = match cluster.transmit(action) {
            Transmit::Connect { link, .. } => {
                cluster.handle_connected(now, link, [7; 16]);
                continue;
            }
            Transmit::Send { link, len, .. } => (link, len),
            _ => return None,
        };
        let request = Incoming::parse(&buffer[..len]).unwrap();
        assert_eq!(request.client_id(), cluster.config().client_id());
        let len = match request.api_key() {
            ApiKey::API_VERSIONS => request.answer_api_versions(&OFFER, &mut reply),
            ApiKey::SASL_HANDSHAKE => {
                mechanism =
                    request.decode::<SaslHandshakeRequest<'_>>().unwrap().mechanism().into();
                request.ticket().encode(&SaslHandshakeResponse::new(), &mut reply)
            }
            _ => {
                let message = request.decode::<SaslAuthenticateRequest<'_>>().ok()?.auth_bytes();
                return Some((mechanism, str::from_utf8(message).unwrap().into()));
            }
        };
        cluster.handle_frame(now, link, &reply[..len.unwrap()]);
    }
    None
}
