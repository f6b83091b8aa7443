//! Properties, from a file to a client's first requests. After `F` the input is the file itself.
//! Otherwise it chooses settings, most of them real, and how they are written down and saved.

#![no_main]

mod configuration;
mod file;
mod login;
mod settings;
mod sources;

use std::collections::{BTreeMap, BTreeSet};

use arbitrary::Unstructured;
use configuration::check_error;
use kafka_cluster::properties::canonical_name;
use kafka_consumer::properties::{Properties, PropertyError};
use kafka_fuzz::{check_debug, check_text, one_in};
use settings::Settings;

libfuzzer_sys::fuzz_target!(|input: &[u8]| match input {
    [b'F', file @ ..] => any_file(file),
    _ => chosen_settings(&mut Unstructured::new(input)),
});

fn any_file(bytes: &[u8]) {
    if let Ok(text) = str::from_utf8(bytes) {
        file::check_encodings(text);
        file::check_backslashes(text);
    }
    sources::check_any_bytes(bytes);
    match Properties::parse_bytes(bytes) {
        Ok(properties) => {
            let cluster = kafka_cluster::properties::Properties::parse_bytes(bytes);
            assert_eq!(check_debug(&cluster.unwrap()), check_debug(&properties));
            configuration::check(properties, None);
        }
        Err(error) => assert!(check_text(&error).starts_with("line "), "{error}"),
    }
}

fn chosen_settings(input: &mut Unstructured<'_>) {
    let Settings { entries, secret } = Settings::choose(input);
    let (text, lines) = file::write(input, &entries);
    assert_eq!(file::read(text.as_bytes()), (entries.clone(), None), "{text:?}");
    file::check_encodings(&text);
    file::check_wrong_encodings(&text);
    sources::check_all_agree(&entries);

    // The file gives what `set` gives for each of its entries, up to the first that is refused.
    let (mut properties, mut expected) = (Properties::new(), BTreeMap::new());
    let mut first_error: Option<(usize, PropertyError)> = None;
    for ((key, value), line) in entries.iter().zip(lines) {
        let name = canonical_name(key);
        match properties.set(key, value) {
            // An empty value under one of a key's names leaves what was set under another.
            Ok(_) if value.trim().is_empty() || value.trim().eq_ignore_ascii_case("inherit") => {
                expected.extend(name.map(|name| (name, properties.get(key).unwrap().to_owned())));
            }
            Ok(_) => expected.extend(name.map(|name| (name, value.trim().to_owned()))),
            Err(error) => {
                assert!(name.is_none() || error.key() == key, "{error}");
                check_error(&error);
                first_error.get_or_insert((line, error));
            }
        }
    }
    match (Properties::parse(&text), first_error) {
        (Ok(parsed), None) => has_exactly(&parsed, &expected),
        // That a file is Spring's is said before any other fault.
        (Err(error), Some(_)) if error.key() == "spring.kafka" => {}
        // In a file, this key with no separator is refused. `set` has no such form.
        (Err(error), _)
            if error.key() == "ssl.endpoint.identification.algorithm"
                && error.to_string().contains("write none") =>
        {
            assert!(
                entries.iter().any(|(key, value)| key == error.key() && value.trim().is_empty())
            );
        }
        (Err(error), Some((line, cause))) => {
            assert_eq!(error.line(), Some(line));
            assert_eq!(check_error(&error), format!("line {line}: {cause}"));
        }
        unlike => panic!("only one way refuses the settings: {unlike:?}"),
    }
    for (key, _) in entries.iter().filter(|_| one_in(input, 32)) {
        properties.remove(key);
        expected.retain(|&name, _| Some(name) != canonical_name(key));
    }
    has_exactly(&properties, &expected);
    configuration::check(properties, Some(&secret));
}

fn has_exactly(properties: &Properties, expected: &BTreeMap<&str, String>) {
    let keys = BTreeSet::from_iter(expected.keys());
    assert_eq!(check_debug(properties), format!("{keys:?}"));
    assert!(expected.iter().all(|(key, value)| properties.get(key) == Some(value)));
}
