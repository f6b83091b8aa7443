use kafka_wire::Request;
use kafka_wire::messages::{ApiVersionsRequest, HeartbeatRequest};

use crate::Seeds;

pub fn write(seeds: &mut Seeds) {
    let hello = ApiVersionsRequest::new()
        .with_client_software_name("seed")
        .with_client_software_version("1.0")
        .with_cluster_id(Some("cluster"))
        .with_node_id(1);
    for version in 0..=5 {
        let mut stream = vec![version as u8];
        hello.encode_frame_to_vec(version, 0, Some("seed"), &mut stream).unwrap();
        for id in 1..5 {
            HeartbeatRequest::new().encode_frame_to_vec(id, id.into(), None, &mut stream).unwrap();
        }
        seeds.add("wire_frames", &stream);
    }
    for foreign in [&b"GET / HTTP/1.1"[..], &[0x16, 3, 1, 2, 0, 1]] {
        seeds.add("wire_frames", &[&[0], foreign].concat());
    }
}
