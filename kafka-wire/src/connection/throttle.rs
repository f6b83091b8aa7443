//! Finding the throttle time in the response of any API (KIP-219).

use core::time::Duration;

use crate::{ApiKey, Message, messages};

/// A throttle is believed up to ten minutes, so that a dead connection is still found.
const LONGEST_MS: i32 = 600_000;

/// It is zero if the body has none, or cannot be read.
pub(super) fn time_in(body: &[u8], api: ApiKey, version: i16) -> Duration {
    let int_at = |at: usize| Some(i32::from_be_bytes(*body.get(at..)?.first_chunk()?));
    // In these few it comes after fields whose length varies.
    macro_rules! decoded {
        ($response:ident) => {
            messages::$response::decode_prefix(body, version)
                .ok()
                .map(|(it, _)| it.throttle_time_ms())
        };
    }
    let millis = match api {
        _ if api.has_leading_throttle(version) => int_at(0),
        // After the error code.
        ApiKey::OFFSET_DELETE => int_at(2),
        ApiKey::PRODUCE => decoded!(ProduceResponse),
        ApiKey::API_VERSIONS => decoded!(ApiVersionsResponse),
        #[cfg(feature = "admin")]
        ApiKey::CREATE_DELEGATION_TOKEN => decoded!(CreateDelegationTokenResponse),
        #[cfg(feature = "admin")]
        ApiKey::RENEW_DELEGATION_TOKEN => decoded!(RenewDelegationTokenResponse),
        #[cfg(feature = "admin")]
        ApiKey::EXPIRE_DELEGATION_TOKEN => decoded!(ExpireDelegationTokenResponse),
        #[cfg(feature = "admin")]
        ApiKey::DESCRIBE_DELEGATION_TOKEN => decoded!(DescribeDelegationTokenResponse),
        _ => None,
    };
    Duration::from_millis(millis.unwrap_or(0).clamp(0, LONGEST_MS).unsigned_abs().into())
}

#[cfg(all(test, feature = "arbitrary"))]
mod tests {
    use std::vec::Vec;

    use arbitrary::Unstructured;

    use super::*;
    use crate::ResponseHeader;
    use crate::fuzzing::ResponseFrame;
    use crate::inspect::{Inspect, Value};
    use crate::messages::AnyResponse;

    #[test]
    #[cfg_attr(kafka_terse, ignore = "it finds the field by name, and a terse build has no names")]
    fn it_is_the_field_of_that_name_in_every_version_of_every_api() {
        let (mut random, mut throttled) = (fastrand::Rng::with_seed(1), 0);
        for &api in ApiKey::ALL {
            let versions = api.versions().unwrap();
            for version in (versions.min()..=versions.max()).flat_map(|version| [version; 8]) {
                let noise = Vec::from_iter((0..512).map(|_| random.u8(..)));
                let frame =
                    ResponseFrame::of(&mut Unstructured::new(&noise), api, version).unwrap();
                let (_, body) = ResponseHeader::decode(&frame.bytes()[4..], api, version).unwrap();
                let mut expected = 0;
                AnyResponse::decode(body, api, version).unwrap().for_each_field(
                    &mut |field, value| {
                        if let ("throttle_time_ms", Value::Int(millis)) = (field.name(), value) {
                            expected = millis.clamp(0, LONGEST_MS.into());
                        }
                    },
                );
                assert_eq!(
                    time_in(body, api, version).as_millis(),
                    expected as u128,
                    "{api} v{version}"
                );
                throttled += usize::from(expected > 0);
            }
        }
        assert!(throttled > 100, "{throttled}");
    }
}
