//! Reading the values of the consumer's own keys. Each error is what the value should have been.

use std::{time::Duration, vec::Vec};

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

/// Reads the ISO 8601 form `PnDTnHnMn.nS`, in lower case.
fn iso_duration(text: &str) -> Option<Duration> {
    let text = text.strip_prefix('p').filter(|text| !text.is_empty() && !text.ends_with('t'))?;
    let (days, time) = text.split_once('t').unwrap_or((text, ""));
    let mut total = Duration::ZERO;
    for (mut rest, units) in
        [(days, &[('d', 86_400)][..]), (time, &[('h', 3600), ('m', 60), ('s', 1)])]
    {
        for &(unit, seconds) in units {
            if let Some((number, after)) = rest.split_once(unit) {
                let number = number.parse::<f64>().ok()? * f64::from(seconds);
                (total, rest) =
                    (total.checked_add(Duration::try_from_secs_f64(number).ok()?)?, after);
            }
        }
        if !rest.is_empty() {
            return None;
        }
    }
    Some(total)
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
