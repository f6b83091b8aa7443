//! Reading the values of the consumer's own keys. Each error is what the value should have been.

use std::{time::Duration, vec::Vec};

use jiff::{SpanRelativeTo, fmt::temporal::SpanParser};
use kafka_cluster::properties::values::Parsed;
use kafka_group::assignor::{self, Assignor};
use kafka_offsets::tracker::ResetPolicy;

pub(super) fn reset_policy(value: &str) -> Parsed<ResetPolicy> {
    let value = value.to_ascii_lowercase();
    Ok(match value.as_str() {
        "earliest" | "smallest" | "beginning" => ResetPolicy::Earliest,
        "latest" | "largest" | "end" => ResetPolicy::Latest,
        "none" | "error" => ResetPolicy::None,
        other => ResetPolicy::ByDuration(
            other.strip_prefix("by_duration:").and_then(iso_duration).ok_or(
                "earliest, latest, none, or by_duration: and a duration such as P1DT2H30M",
            )?,
        ),
    })
}

/// As in Java, a day has 24 hours, and months and years are refused.
fn iso_duration(text: &str) -> Option<Duration> {
    let span = SpanParser::new().parse_span(text).ok()?;
    span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

/// Reads librdkafka's names and Java's class names.
pub(super) fn assignors(value: &str) -> Parsed<Vec<&'static dyn Assignor>> {
    let one = |name: &str| {
        let name = name.trim().to_ascii_lowercase();
        let name = name.strip_prefix("org.apache.kafka.clients.consumer.").unwrap_or(&name);
        let name = name.strip_suffix("assignor").unwrap_or(name);
        assignor::by_name(if name == "cooperativesticky" { "cooperative-sticky" } else { name })
    };
    let list = value.split(',').map(one).collect::<Option<_>>();
    list.ok_or(
        "a list of range, roundrobin, sticky and cooperative-sticky, or of their Java classes",
    )
}
