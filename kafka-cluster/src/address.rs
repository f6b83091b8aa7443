//! Parsing the bootstrap list into hosts and ports.

use crate::ConfigError;

const DEFAULT_PORT: u16 = 9092;

/// The addresses of a list that has passed [`check_list`].
pub(crate) fn list(text: &str) -> impl Iterator<Item = (&str, u16)> + Clone {
    entries(text).filter_map(parse)
}

pub(crate) fn check_list(text: &str) -> Result<(), ConfigError> {
    match entries(text).position(|entry| parse(entry).is_none()) {
        Some(index) => Err(ConfigError::BadAddress { position: index + 1 }),
        None if entries(text).next().is_none() => Err(ConfigError::NoAddress),
        None => Ok(()),
    }
}

fn entries(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.split(',').map(str::trim_ascii).filter(|entry| !entry.is_empty())
}

/// Reads `host`, `host:port` or `[v6]:port`, each with an optional listener name and `://` before
/// it, and an optional slash after it.
fn parse(entry: &str) -> Option<(&str, u16)> {
    let entry =
        entry.split_once(':').and_then(|(_, rest)| rest.strip_prefix("//")).unwrap_or(entry);
    let entry = entry.strip_suffix('/').unwrap_or(entry);
    let (host, port) = match entry.strip_prefix('[') {
        Some(bracketed) => bracketed.split_once(']')?,
        None => entry.split_at(entry.find(':').unwrap_or(entry.len())),
    };
    let port = match port {
        "" => DEFAULT_PORT,
        _ => port.strip_prefix(':')?.parse().ok().filter(|&port| port != 0)?,
    };
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_' | ':' | '%');
    (!host.is_empty() && host.chars().all(allowed)).then_some((host, port))
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::*;

    #[test]
    fn reads_the_forms_that_people_write() {
        let text = " a:1, b.example ,PLAINTEXT://c:3,plaintext://d:5/,[::1]:4,[fe80::1%eth0],";
        assert_eq!(check_list(text), Ok(()));
        assert_eq!(
            list(text).collect::<Vec<_>>(),
            [("a", 1), ("b.example", 9092), ("c", 3), ("d", 5), ("::1", 4), ("fe80::1%eth0", 9092)]
        );
    }

    #[test]
    fn names_the_entry_that_is_wrong() {
        for bad in [
            "b:", "b:0", "b:65536", "b:x", ":1", "::1", "[::1", "[::1]4", "b:1 c:2", "b;c",
            "b:1/x", "/",
        ] {
            let text = std::format!("a:1,{bad}");
            assert_eq!(check_list(&text), Err(ConfigError::BadAddress { position: 2 }), "{bad}");
        }
        assert_eq!(check_list(" , "), Err(ConfigError::NoAddress));
    }
}
