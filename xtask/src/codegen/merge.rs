//! The union of several releases: every version that any of them has, under the newest names.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use super::release::{ErrorCode, Release};
use super::schema::{Base, Field, Kind, Message};
use super::version_set::VersionSet;

/// Messages by API key or record type, and errors by code.
#[derive(Default)]
pub struct Protocol {
    pub requests: BTreeMap<i16, Message>,
    pub responses: BTreeMap<i16, Message>,
    pub record_keys: BTreeMap<i16, Message>,
    pub record_values: BTreeMap<i16, Message>,
    pub errors: BTreeMap<i16, ErrorCode>,
}

impl Protocol {
    /// Adds a release that is newer than all before.
    pub fn add(&mut self, release: Release) -> Result<()> {
        for mut message in release.messages {
            let table = match message.kind {
                Kind::Request => &mut self.requests,
                Kind::Response => &mut self.responses,
                Kind::RecordKey => &mut self.record_keys,
                Kind::RecordValue => &mut self.record_values,
            };
            if let Some(old) = table.remove(&message.key) {
                inherit(&mut message, &old).with_context(|| format!("in {}", old.name()))?;
            }
            table.insert(message.key, message);
        }
        self.errors.extend(release.errors.into_iter().map(|error| (error.code, error)));
        Ok(())
    }
}

/// Gives `new` the versions and fields that only `old` has.
fn inherit(new: &mut Message, old: &Message) -> Result<()> {
    let shared = old.versions & new.versions;
    ensure!(old.flexible == new.flexible || old.flexible.is_empty(), "flexible versions changed");
    ensure!(
        old.flexible & old.versions == new.flexible & old.versions,
        "a version became flexible"
    );
    new.versions = new.versions | old.versions;

    let mut pairs = vec![(0, 0)];
    let mut next = 0;
    while let Some(&(old_index, new_index)) = pairs.get(next) {
        next += 1;
        let (from, into) = (&old.structs[old_index], &mut new.structs[new_index]);
        let nested = inherit_fields(&mut into.fields, &from.fields, shared)
            .with_context(|| format!("in struct {}", from.name))?;
        for (old_name, new_name) in nested {
            let old_index = old.position(&old_name)?;
            if new.position(&new_name).is_err() {
                let mut dropped = old.structs[old_index].clone();
                dropped.fields.clear();
                new.structs.push(dropped);
            }
            let pair = (old_index, new.position(&new_name)?);
            if !pairs.contains(&pair) {
                pairs.push(pair);
            }
        }
    }
    Ok(())
}

/// Returns the old and the new name of each struct that the fields hold.
fn inherit_fields(
    new: &mut Vec<Field>,
    old: &[Field],
    shared: VersionSet,
) -> Result<Vec<(String, String)>> {
    let mut nested = Vec::new();
    let mut after_previous = 0;
    for from in old {
        let index = match successor(from, old, new, shared)? {
            Some(index) => {
                inherit_field(&mut new[index], from, shared)
                    .with_context(|| format!("in field {}", from.name))?;
                index
            }
            None => {
                new.insert(after_previous, from.clone());
                after_previous
            }
        };
        if from.tag.is_none() {
            ensure!(index >= after_previous, "{} moved", from.name);
            after_previous = index + 1;
        }
        if let (Base::Struct(old_name), Base::Struct(new_name)) = (&from.base, &new[index].base) {
            nested.push((old_name.clone(), new_name.clone()));
        }
    }
    let in_shared = |fields: &[Field]| {
        fields.iter().filter(|it| it.tag.is_none() && !(it.versions & shared).is_empty()).count()
    };
    ensure!(in_shared(old) == in_shared(new), "a released version gained a field");
    Ok(nested)
}

/// The new field that is `field`. Kafka renames fields, so where both releases have a version
/// its place on the wire decides.
fn successor(
    field: &Field,
    old: &[Field],
    new: &[Field],
    shared: VersionSet,
) -> Result<Option<usize>> {
    let Some(version) = (field.versions & shared).iter().next() else {
        return Ok(new.iter().position(|it| it.name == field.name));
    };
    let alike = |it: &Field| it.tag == field.tag && it.versions.contains(version);
    let place = old.iter().take_while(|it| it.name != field.name).filter(|it| alike(it)).count();
    match new.iter().enumerate().filter(|(_, it)| alike(it)).nth(place) {
        Some((index, _)) => Ok(Some(index)),
        None => bail!("{} left version {version}", field.name),
    }
}

fn inherit_field(new: &mut Field, old: &Field, shared: VersionSet) -> Result<()> {
    let same_type = match (&old.base, &new.base) {
        (Base::Struct(_), Base::Struct(_)) => true,
        (old, new) => old == new,
    };
    ensure!(same_type && old.is_list == new.is_list && old.tag == new.tag, "its type changed");
    ensure!(old.versions & shared == new.versions & shared, "its versions changed");
    new.versions = new.versions | old.versions;
    new.nullable = new.nullable | old.nullable;
    new.entity = new.entity.or(old.entity);
    Ok(())
}
