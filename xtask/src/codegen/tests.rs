//! The generator on small schemas of our own.

use anyhow::Result;
use serde_json::{Value, json};

use super::merge::Protocol;
use super::release::Release;
use super::{differences, emit, schema, write};

/// The file of an API with these versions and fields in each release.
fn generate(releases: &[(&str, Value)]) -> Result<super::Files> {
    let mut protocol = Protocol::default();
    for (versions, fields) in releases {
        let mut messages = Vec::new();
        for (kind, name) in [("request", "PingRequest"), ("response", "PingResponse")] {
            let json = json!({
                "apiKey": 0, "type": kind, "name": name, "validVersions": versions,
                "flexibleVersions": "0+", "fields": fields,
            });
            messages.extend(schema::parse(&format!("// A comment.\n{json}"))?);
        }
        protocol.add(Release { messages, errors: Vec::new() })?;
    }
    emit::files(&protocol)
}

fn text(releases: &[(&str, Value)]) -> String {
    generate(releases).unwrap()[std::path::Path::new("ping.rs")].clone()
}

fn field(name: &str, kind: &str, versions: &str) -> Value {
    json!({ "name": name, "type": kind, "versions": versions, "about": "Kafka's own words." })
}

#[test]
fn only_a_quoted_null_is_a_default() {
    let nullable = |name, default| json!({ "name": name, "type": "string", "versions": "0+", "nullableVersions": "0+", "default": default });
    let text =
        text(&[("0", json!([nullable("Bare", json!(null)), nullable("Quoted", json!("null"))]))]);
    assert!(text.contains("bare, with_bare: str [0+] null [0+];"), "{text}");
    assert!(text.contains("quoted, with_quoted: str [0+] null [0+] = None;"), "{text}");
}

#[test]
fn a_dropped_field_keeps_its_place_and_no_prose_is_copied() {
    let [a, b, c] = [field("A", "int8", "0+"), field("B", "int8", "0"), field("C", "int8", "0+")];
    let text = text(&[("0-1", json!([a, b, c])), ("1-2", json!([a, c]))]);
    let lines: Vec<_> =
        text.lines().map(str::trim).skip_while(|it| !it.starts_with("Ping")).collect();
    let fields = ["a, with_a: i8 [0+];", "b, with_b: i8 [0-0];", "c, with_c: i8 [0+];"];
    assert_eq!((lines[0], &lines[1..4]), ("PingRequest [0-2] flexible [0+] {", &fields[..]));
    assert!(!text.contains("own words"));
}

#[test]
fn a_field_that_was_renamed_and_made_nullable_has_only_its_new_accessors() {
    let mut nullable = field("Title", "string", "0+");
    nullable["nullableVersions"] = "1+".into();
    let text = text(&[("0", json!([field("Name", "string", "0+")])), ("0-1", json!([nullable]))]);
    assert!(text.contains("title, with_title: str [0+] null [1+];"), "{text}");
    assert!(!text.contains("with_name"), "{text}");
}

#[test]
fn an_entity_type_is_kept_and_a_new_one_stops_the_generator() {
    let mut name = field("Name", "string", "0+");
    name["entityType"] = "topicName".into();
    let text = text(&[("0", json!([name]))]);
    assert!(text.contains("name, with_name: str [0+], topic_name;"), "{text}");
    name["entityType"] = "planet".into();
    let error = generate(&[("0", json!([name]))]).unwrap_err();
    assert!(format!("{error:#}").contains(r#""planet" is new"#), "{error:#}");
}

#[test]
fn docs_of_a_field_that_does_not_exist_are_refused() {
    let error = super::FieldDocs::load().check(&Protocol::default()).unwrap_err();
    assert!(error.to_string().contains("ProduceRequest has no field acks"), "{error}");
}

#[test]
fn a_change_that_would_break_users_or_the_wire_is_refused() {
    let (a, b) = (field("A", "int8", "0+"), field("B", "int8", "0+"));
    for (fields, reason) in [
        (json!([field("A", "int16", "0+")]), "its type changed"),
        (json!([]), "left version 0"),
        (json!([a, b]), "gained a field"),
    ] {
        let error = generate(&[("0", json!([a])), ("0-1", fields)]).unwrap_err();
        assert!(format!("{error:#}").contains(reason), "{error:#}");
    }
}

#[test]
fn the_check_finds_changed_missing_and_stray_files() {
    let (files, temp) =
        (generate(&[("0", json!([]))]).unwrap(), xtask::TempDir::new("codegen").unwrap());
    let dir = temp.path();
    write(&files, dir).unwrap();
    assert!(differences(&files, dir).unwrap().is_empty());
    std::fs::write(dir.join("ping.rs"), "").unwrap();
    std::fs::rename(dir.join("mod.rs"), dir.join("stray.rs")).unwrap();
    let stale = differences(&files, dir).unwrap();
    assert_eq!(stale, ["mod.rs", "ping.rs", "stray.rs"].map(std::path::PathBuf::from));
}
