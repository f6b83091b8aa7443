//! Changes the replies that would lead a client past the proxy, without allocating.
//!
//! Each new list is an iterator over the decoded one, which the encoder walks as it writes.

use kafka_wire::messages::AnyResponse;
use kafka_wire::{ApiKey, List};

const LOOPBACK: &str = "127.0.0.1";

/// Gives `write` the changed response, or returns `None` if it can pass as it is.
///
/// `local_port` maps a broker's host and port to the proxy's port for it.
pub fn rewrite<T>(
    response: AnyResponse<'_>,
    local_port: &(impl Fn(&str, i32) -> i32 + Sync),
    write: impl FnOnce(AnyResponse<'_>) -> T,
) -> Option<T> {
    // Kafka's structs for an address differ in type, and agree in their field names.
    macro_rules! redirect {
        ($node:expr) => {
            match $node.port() {
                // A lookup that failed has no address.
                ..=0 => $node,
                port => $node.with_port(local_port($node.host(), port)).with_host(LOOPBACK),
            }
        };
    }
    macro_rules! redirect_all {
        ($api:ident, $message:expr, $get:ident, $set:ident) => {{
            let nodes = $message.$get().iter().map(|node| redirect!(node));
            write(AnyResponse::$api($message.$set(List::from_iterator(&nodes))))
        }};
    }

    Some(match response {
        AnyResponse::Metadata(m) => redirect_all!(Metadata, m, brokers, with_brokers),
        AnyResponse::DescribeCluster(m) => redirect_all!(DescribeCluster, m, brokers, with_brokers),
        AnyResponse::FindCoordinator(m) if m.coordinators().is_empty() => {
            write(AnyResponse::FindCoordinator(redirect!(m)))
        }
        AnyResponse::FindCoordinator(m) => {
            redirect_all!(FindCoordinator, m, coordinators, with_coordinators)
        }
        // These name a new leader (KIP-951), and are otherwise too large to copy for nothing.
        AnyResponse::Produce(m) if !m.node_endpoints().is_empty() => {
            redirect_all!(Produce, m, node_endpoints, with_node_endpoints)
        }
        AnyResponse::Fetch(m) if !m.node_endpoints().is_empty() => {
            redirect_all!(Fetch, m, node_endpoints, with_node_endpoints)
        }
        AnyResponse::ShareFetch(m) if !m.node_endpoints().is_empty() => {
            redirect_all!(ShareFetch, m, node_endpoints, with_node_endpoints)
        }
        AnyResponse::ShareAcknowledge(m) if !m.node_endpoints().is_empty() => {
            redirect_all!(ShareAcknowledge, m, node_endpoints, with_node_endpoints)
        }
        // Offer the client only what the proxy can read.
        AnyResponse::ApiVersions(m) => {
            let readable = m.api_keys().iter().filter_map(|api| {
                let max = ApiKey::new(api.api_key()).versions()?.max().min(api.max_version());
                (api.min_version() <= max).then(|| api.with_max_version(max))
            });
            write(AnyResponse::ApiVersions(m.with_api_keys(List::from_iterator(&readable))))
        }
        _ => return None,
    })
}
