//! The values of the flags that `verifiable` and `verifiable_share` both have.

use kafka_consumer::properties::Properties;

pub fn number(flag: &str, text: &str) -> Result<u64, String> {
    text.parse().map_err(|error| format!("--{flag} {text:?}: {error}"))
}

/// A negative number means no limit.
pub fn max_messages(text: &str) -> Result<Option<u64>, String> {
    let limit = Some(text).filter(|text| !text.parse().is_ok_and(i64::is_negative));
    limit.map(|text| number("max-messages", text)).transpose()
}

pub fn is_tokio(driver: &str) -> Result<bool, String> {
    match driver {
        "blocking" => Ok(false),
        "tokio" => Ok(true),
        other => Err(format!("--driver {other:?} is not blocking or tokio")),
    }
}

pub fn read_properties(path: &str) -> Result<Properties, String> {
    let bytes = std::fs::read(path).map_err(|error| format!("{path:?}: {error}"))?;
    Properties::parse_bytes(&bytes).map_err(|error| format!("{path:?}: {error}"))
}
