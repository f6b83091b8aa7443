use kafka_wire::ApiKey;
use kafka_wire::connection::{Error, Incoming, Offer, Phase};
use kafka_wire::messages::{ApiVersionsResponse, FetchRequest, JoinGroupRequest, MetadataRequest};

use crate::rig::{APIS, CONFIG, Rig, TIMEOUT, answer, framed};

fn version_of(frame: &[u8]) -> i16 {
    Incoming::parse(frame).unwrap().version()
}

#[test]
fn an_older_broker_is_asked_again_at_the_version_it_names() {
    let mut rig = Rig::opened(CONFIG);
    assert_eq!(version_of(&rig.transmit()), 4);
    // Correlation id 0, error 35, and one entry in the layout of version 0: key 18, versions 0-3.
    let refusal = framed(&[0, 0, 0, 0, 0, 35, 0, 0, 0, 1, 0, 18, 0, 0, 0, 3]);
    assert_eq!(rig.receive(&refusal), Ok(None));
    assert!(!rig.is_ready());
    assert_eq!(rig.client.versions().iter().count(), 0);

    let apis = [(ApiKey::FETCH, 0, 11), (ApiKey::API_VERSIONS, 0, 3)];
    assert_eq!(rig.offer(&Offer::new(&apis)), Ok(3));
    assert!(rig.is_ready());
    assert_eq!(rig.client.versions().get(ApiKey::FETCH), Some(0..=11));
}

#[test]
fn a_refusal_that_names_no_version_is_followed_by_version_0() {
    for body in [&[0, 35, 0, 0, 0, 0][..], &[0, 35, 1, 0, 0, 0, 0, 0], &[0, 35]] {
        let mut rig = Rig::opened(CONFIG);
        rig.transmit();
        rig.receive(&framed(&[&[0; 4], body].concat())).unwrap();
        assert_eq!(rig.offer(&Offer::new(APIS)), Ok(0));
        assert!(rig.is_ready());
    }
}

#[test]
fn a_broker_that_refuses_every_version_cannot_keep_us_asking() {
    let mut rig = Rig::opened(CONFIG);
    let mut asked = Vec::new();
    let error = (0..10).find_map(|id| {
        asked.push(version_of(&rig.transmit()));
        rig.receive(&framed(&[0, 0, 0, id, 0, 35, 0, 0, 0, 1, 0, 18, 0, 0, 0, 9])).err()
    });
    assert_eq!(asked, [4, 3, 2, 1, 0]);
    assert!(matches!(error, Some(Error::Rejected { api: ApiKey::API_VERSIONS, .. })));
    assert!(rig.client.is_closed());
}

#[test]
fn the_highest_shared_version_is_chosen() {
    let client = Rig::ready().client;
    assert_eq!(client.version::<JoinGroupRequest>(0..=5), Ok(5));
    assert_eq!(client.version::<JoinGroupRequest>(0..=2), Ok(2));
    assert_eq!(client.version::<JoinGroupRequest>(0..=i16::MAX), Ok(9));
    // A caller that has no topic ids stops at the last version that takes names.
    assert_eq!(client.version::<FetchRequest>(4..=12), Ok(12));
}

#[test]
fn no_shared_version_is_an_error_that_names_the_api_and_both_ranges() {
    let client = Rig::ready().client;
    assert_eq!(
        client.version::<JoinGroupRequest>(0..=1).unwrap_err().to_string(),
        "JoinGroup is needed in a version from 0 to 1, and the broker offers 2 to 9"
    );
    assert_eq!(
        client.version::<MetadataRequest>(1..=9).unwrap_err().to_string(),
        "Metadata is needed in a version from 1 to 9, and the broker offers none"
    );
}

#[test]
fn keys_and_versions_beyond_ours_are_harmless() {
    let apis = [
        (ApiKey::JOIN_GROUP, 0, i16::MAX),
        (ApiKey::FETCH, 300, 400),
        (ApiKey::METADATA, 5, 2),
        (ApiKey::new(10_000), 0, 1),
        (ApiKey::new(-1), 0, 1),
    ];
    let client = Rig::negotiated(CONFIG, &apis).client;
    let newest = ApiKey::JOIN_GROUP.versions().unwrap().max();
    assert_eq!(client.version::<JoinGroupRequest>(0..=i16::MAX), Ok(newest));
    assert_eq!(client.versions().iter().count(), 1);
}

#[test]
fn another_broker_at_the_address_asks_for_a_new_bootstrap() {
    let offer = Offer::new(APIS).with_identity("blue", 1);
    let meet =
        |cluster, node| Rig::opened(CONFIG.with_expected_broker(cluster, node)).offer(&offer);
    assert_eq!(meet("blue", 1), Ok(5));
    assert_eq!(meet("blue", -1), Ok(5));
    assert_eq!(meet("blue", 2), Err(Error::RebootstrapRequired));
    assert_eq!(meet("green", 1), Err(Error::RebootstrapRequired));
}

#[test]
fn a_software_name_that_the_broker_would_refuse_is_never_sent() {
    for (name, version) in [("my_app", "1"), ("app", "1.0+build"), ("", "1"), ("app-", "1")] {
        let mut rig = Rig::opened(CONFIG.with_software(name, version));
        assert_eq!(rig.poll(), Err(Error::InvalidSoftware));
        assert!(rig.client.is_closed());
    }
}

#[test]
fn a_silent_or_closing_broker_ends_the_negotiation() {
    let mut rig = Rig::opened(CONFIG);
    let request = rig.transmit();
    assert_eq!(rig.poll(), Ok(None));
    assert_eq!(rig.heartbeat(0, TIMEOUT), Err(Error::NotReady));
    let eof = rig.client.clone().handle_eof();
    assert!(matches!(eof, Error::ClosedByPeer { phase: Phase::Negotiating, .. }));

    assert_eq!(rig.client.poll_timeout(), Some(TIMEOUT));
    let error = rig.client.handle_timeout(TIMEOUT).unwrap_err();
    assert_eq!(error.to_string(), "no reply to ApiVersions within 30000 ms");
    assert_eq!(rig.receive(&answer(&request, &ApiVersionsResponse::new())), Err(Error::NotReady));
}
