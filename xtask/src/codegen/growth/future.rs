//! A release that does to the consumer's APIs all that Kafka can do to a schema without
//! breaking a program.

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
    let added = ErrorCode { code: i16::MAX, name: "MADE_UP".into(), retriable: true };
    Ok(Release { messages, errors: vec![added] })
}

/// Adds a version in which each struct has a new first field, and drops the oldest version.
fn next_version(mut message: Message) -> Result<Message> {
    let (oldest, newest) = message.versions.bounds()?;
    let next = VersionSet::only(newest + 1);
    message.versions = message.versions | next;
    for item in &mut message.structs {
        let mut survives = false;
        for field in item.fields.iter_mut().filter(|field| field.versions.contains(newest)) {
            survives = true;
            field.versions = field.versions | next;
        }
        if survives {
            item.fields.insert(0, added_field(next));
        }
    }
    message.restrict(message.versions - VersionSet::only(oldest))?;
    Ok(message)
}

fn added_field(versions: VersionSet) -> Field {
    Field {
        name: "added".into(),
        base: Base::Primitive("i32"),
        is_list: false,
        versions,
        nullable: VersionSet::default(),
        tag: None,
        default: Some("-1".into()),
        ignorable: false,
        entity: None,
    }
}
