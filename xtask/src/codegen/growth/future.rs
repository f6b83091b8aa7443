//! A release that does to the consumer's APIs all that Kafka is known to do to a schema.

use anyhow::Result;

use crate::codegen::family;
use crate::codegen::merge::Protocol;
use crate::codegen::release::{ErrorCode, Release};
use crate::codegen::schema::{Base, Field, Message};
use crate::codegen::version_set::VersionSet;

pub fn release(today: &Protocol) -> Result<Release> {
    let mut messages = Vec::new();
    for message in today.requests.values().chain(today.responses.values()) {
        if family::feature(message.key)?.is_none() {
            messages.push(next_version(message.clone())?);
        }
    }
    let renamed = ErrorCode {
        code: 16,
        name: "WRONG_COORDINATOR".into(),
        former_names: Vec::new(),
        retriable: true,
    };
    Ok(Release { messages, errors: vec![renamed] })
}

/// Adds a version in which all that can be null may be, and each struct has a new first field.
/// Renames every struct's last field. Drops the oldest version.
fn next_version(mut message: Message) -> Result<Message> {
    let (oldest, newest) = message.versions.bounds()?;
    let next = VersionSet::only(newest + 1);
    message.versions = message.versions | next;
    for item in &mut message.structs {
        let mut survives = false;
        for field in item.fields.iter_mut().filter(|field| field.versions.contains(newest)) {
            survives = true;
            field.versions = field.versions | next;
            let is_number =
                !matches!(field.base, Base::Struct(_) | Base::Primitive("str" | "bytes"));
            if field.is_list || !is_number {
                field.nullable = field.nullable | next;
            }
        }
        if let (true, Some(last)) = (survives, item.fields.last_mut()) {
            last.name += "_renamed";
            item.fields.insert(0, added_field(next));
        }
    }
    message.restrict(message.versions - VersionSet::only(oldest))?;
    Ok(message)
}

fn added_field(versions: VersionSet) -> Field {
    Field {
        name: "added".into(),
        former: Vec::new(),
        base: Base::Primitive("i32"),
        is_list: false,
        versions,
        nullable: VersionSet::default(),
        tag: None,
        default: Some("-1".into()),
        ignorable: false,
    }
}
