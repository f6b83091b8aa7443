//! The frames that `Arbitrary` yields.

use std::collections::BTreeSet;

use arbitrary::{Arbitrary, Unstructured};
use kafka_wire::fuzzing::{self, RequestFrame, ResponseFrame};
use kafka_wire::messages::FetchResponse;
use kafka_wire::{ApiKey, Message};

use crate::java::Vector;

#[test]
fn any_bytes_give_valid_frames_of_every_api() {
    let (mut rng, mut keys) = (fastrand::Rng::with_seed(1), BTreeSet::new());
    for size in 0..1500 {
        let mut entropy = vec![0; size / 3];
        rng.fill(&mut entropy);
        let request = RequestFrame::arbitrary(&mut Unstructured::new(&entropy)).unwrap();
        let response = ResponseFrame::arbitrary(&mut Unstructured::new(&entropy)).unwrap();
        for (is_request, key, version, bytes) in [
            (true, request.key(), request.version(), request.bytes()),
            (false, response.key(), response.version(), response.bytes()),
        ] {
            let vector = Vector { is_request, key, version, frame: bytes[4..].into() };
            assert_eq!(vector.round_trip(&vector.frame).unwrap(), bytes);
            keys.insert(key);
        }
    }
    assert_eq!(keys.len(), ApiKey::ALL.len());
}

#[test]
fn a_version_that_does_not_exist_has_no_frame() {
    let source = &mut Unstructured::new(&[7; 100]);
    let future = FetchResponse::VERSIONS.max() + 1;
    assert!(RequestFrame::of(source, ApiKey::FETCH, future).is_err());
    assert!(ResponseFrame::of(source, ApiKey::new(1000), 0).is_err());
    assert!(fuzzing::body::<FetchResponse>(source, future).is_err());
}
