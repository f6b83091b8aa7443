//! A valid frame of every API, version and direction.

use arbitrary::Unstructured;
use kafka_wire::fuzzing::{RequestFrame, ResponseFrame};
use kafka_wire::messages::describe_groups_response::*;
use kafka_wire::{ApiKey, List, Response};

use crate::Seeds;

pub fn write(seeds: &mut Seeds) {
    let (mut rng, mut entropy) = (fastrand::Rng::with_seed(0), [0; 128]);
    for &key in ApiKey::ALL {
        let versions = key.versions().expect("a listed API has versions");
        for version in versions.min()..=versions.max() {
            rng.fill(&mut entropy);
            let other = rng.i16(versions.min()..=versions.max()) as u8;
            let request = RequestFrame::of(&mut Unstructured::new(&entropy), key, version).unwrap();
            seeds.add("wire_message", &[&[0, other], &request.bytes()[4..]].concat());
            let response =
                ResponseFrame::of(&mut Unstructured::new(&entropy), key, version).unwrap();
            let prefix = [1, other, key.code() as u8, version as u8];
            seeds.add("wire_message", &[&prefix, &response.bytes()[4..]].concat());
        }
    }
    seeds.add_random("wire_message");
    for pattern in
        ["(^x.*)|(^y)", r"\Qx.\E[^)][[:alpha:]]\p{Greek}", r"\A\Qx", "x)|(.*", "[+-[:a:]]"]
    {
        seeds.add("wire_message", &[&[3], pattern.as_bytes()].concat());
    }
    // Consumers' blobs: a subscription to `ax` that owns a partition, and an assignment of it.
    let owned = b"\0\0\0\x01\0\x02ax\0\0\0\x01\0\0\0\x05";
    let subscription = [b"\0\x01\0\0\0\x01\0\x02ax\xff\xff\xff\xff", &owned[..]].concat();
    let assignment = [b"\0\x01", &owned[..], b"\xff\xff\xff\xff"].concat();
    let member = DescribedGroupMember::new().with_member_metadata(&subscription);
    let members = [member.with_member_assignment(&assignment)];
    let group = DescribedGroup::new().with_group_id("ag").with_protocol_type("consumer");
    let groups = [group.with_members(List::of(&members))];
    let (response, mut frame) =
        (DescribeGroupsResponse::new().with_groups(List::of(&groups)), vec![]);
    response.encode_frame_to_vec(5, 1, &mut frame).unwrap();
    seeds.add(
        "wire_message",
        &[&[1, 0, ApiKey::DESCRIBE_GROUPS.code() as u8, 5], &frame[4..]].concat(),
    );
    for version in 0..=18 {
        for (count, tags) in [(1, &[0][..]), (3, &[1, 2, 0]), (7, &[2, 5, 1, 0, 9, 0])] {
            let payloads = &[3, 2, 1][..count.min(3)];
            seeds.add("wire_message", &[&[2, version, 0, count as u8], payloads, tags].concat());
        }
    }
}
