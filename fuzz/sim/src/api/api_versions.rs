use kafka_wire::connection::Offer;
use kafka_wire::messages::ApiVersionsResponse;
use kafka_wire::messages::api_versions_response::{FinalizedFeatureKey, SupportedFeatureKey};
use kafka_wire::{ApiKey, List, Message, ResponseHeader};

use super::{Answer, Call, Failure};
use crate::{Cluster, share, transactions};

/// Older clients cannot read a feature whose lowest level is 0, so Kafka does not list it for them.
const FIRST_WITH_LEVEL_ZERO: i16 = 4;

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let offer = Offer::new(&cluster.offer).with_identity(&cluster.id, call.node);
    let mut frame = vec![0; 64 + cluster.id.len() + 8 * cluster.offer.len()];
    let len = call.request.answer_api_versions(&offer, &mut frame)?;
    frame.truncate(len);
    // In every version the body starts with the error code, and a refusal lists no features.
    let (_, body) = ResponseHeader::decode(&frame[4..], ApiKey::API_VERSIONS, 0)?;
    if !body.starts_with(&[0, 0]) {
        return Ok(Answer::Frame(frame));
    }

    // Each feature with its highest level and its present one.
    let features = [
        ("share.version", share::Config::MAX_VERSION, cluster.settings.share.version),
        (
            "transaction.version",
            transactions::Config::MAX_VERSION,
            cluster.transactions.config.version,
        ),
    ];
    let supported = features.iter().filter(|_| call.version() >= FIRST_WITH_LEVEL_ZERO);
    let supported = supported
        .map(|&(name, max, _)| SupportedFeatureKey::new().with_name(name).with_max_version(max));
    let finalized = features.iter().filter(|(.., level)| *level > 0).map(|&(name, _, level)| {
        let feature = FinalizedFeatureKey::new().with_name(name);
        feature.with_min_version_level(level).with_max_version_level(level)
    });
    let response = ApiVersionsResponse::decode(body, call.version())?
        .with_supported_features(List::from_iterator(&supported))
        .with_finalized_features_epoch(1)
        .with_finalized_features(List::from_iterator(&finalized));
    call.reply(&response)
}
