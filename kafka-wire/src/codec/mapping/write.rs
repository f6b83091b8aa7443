//! What an encoder with a mapping does at a field that has a role.

use super::rules::{Mapping, Siblings, Text};
use crate::codec::encoder::Encoder;
use crate::codec::entity::{Entity, Role};
use crate::codec::error::EncodeErrorKind;
use crate::codec::field::Field;
use crate::codec::inspect::{Inspect, Value};
use crate::codec::layout::Layout;

/// The name in an ACL that applies to every resource, and two of an ACL's pattern types.
const WILDCARD: &str = "*";
const LITERAL: i8 = 3;
const PREFIXED: i8 = 4;

/// Whether one of a struct's fields decides how another is mapped.
pub(crate) const fn looks_ahead(fields: &[&Field]) -> bool {
    use Role::{AclType, ConfigType, Host, KeyType, ProtocolType};
    let [first, rest @ ..] = fields else { return false };
    matches!(first.role, Some(AclType | ConfigType | Host | KeyType | ProtocolType))
        || looks_ahead(rest)
}

impl Encoder<'_> {
    /// Notes what a struct's fields say of each other, since they may come in either order.
    pub(crate) fn look_ahead(&mut self, fields: &dyn Inspect, layout: Layout) {
        let Some(mapper) = &mut self.mapper else { return };
        let mut found = Siblings::default();
        fields.for_each_field(&mut |field, value| match (field.role, value) {
            (Some(Role::Names(Entity::BrokerId)), Value::Int(id)) => found.broker_id = id as i32,
            (Some(Role::Port), Value::Int(port)) => found.port = port as i32,
            (Some(Role::PatternType), Value::Int(code)) => {
                found.pattern_type = field.is_in(layout).then_some(code as i8);
            }
            (Some(Role::ProtocolType), Value::String(name)) => {
                found.is_other_protocol = field.is_in(layout) && name != "consumer";
            }
            (Some(role), Value::Int(code)) => found.entity = found.entity.or(entity(role, code)),
            _ => {}
        });
        mapper.siblings = found;
    }

    /// Writes what the mapping makes of a string, or returns `false` if it has no say in it.
    pub(crate) fn map_text(&mut self, text: &str, layout: Layout, field: &'static Field) -> bool {
        use Entity::{BrokerId, CoordinatorKey, TopicName, TopicPattern, TransactionalIdPattern};
        let Some(mapper) = self.mapper else { return false };
        let Siblings { entity, broker_id, mut port, pattern_type, .. } = mapper.siblings;
        let entity = match field.role {
            Some(Role::Names(CoordinatorKey)) => entity.or(Some(CoordinatorKey)),
            Some(Role::Names(own)) => Some(own),
            Some(Role::ResourceName) => entity,
            Some(Role::Host) if port > 0 => {
                self.write_text(layout, field, &mut |mapping, out| {
                    port = mapping.address(broker_id, text, port, out);
                });
                self.mapper.iter_mut().for_each(|mapper| mapper.siblings.port = port);
                return true;
            }
            _ => None,
        };
        match entity {
            None => return false,
            Some(TopicName | TopicPattern | TransactionalIdPattern) if text.is_empty() => {
                return false;
            }
            // The settings of a broker are named by its id, as text.
            Some(BrokerId) => {
                let Ok(id @ 0..) = text.parse() else { return false };
                self.write_text(layout, field, &mut |it, out| write!(out, "{}", it.broker_id(id)));
            }
            Some(entity) if pattern_type.is_some() => self.map_acl(entity, text, layout, field),
            Some(entity) => self.write_text(layout, field, &mut |it, out| {
                let start = out.writer.position();
                it.name(entity, text, out);
                out.is_hidden |= entity == TopicName && out.writer.position() == start;
            }),
        }
        true
    }

    /// Kafka gives only `*` itself a meaning, so with a prefix before it an ACL would apply to
    /// nothing. It says the same as the empty prefix, which can be mapped.
    fn map_acl(&mut self, entity: Entity, name: &str, layout: Layout, field: &'static Field) {
        let mut pattern_type = self.mapper.and_then(|mapper| mapper.siblings.pattern_type);
        let is_prefix = pattern_type == Some(PREFIXED) && !name.is_empty();
        let is_wildcard = !is_prefix && name == WILDCARD;
        self.write_text(layout, field, &mut |it, out| {
            let start = out.writer.position();
            it.name(entity, if is_wildcard { "" } else { name }, out);
            match out.writer.position() == start {
                true if is_wildcard => out.push(WILDCARD),
                true if is_prefix => {
                    out.push(WILDCARD);
                    pattern_type = Some(LITERAL);
                }
                true => out.is_hidden |= !name.is_empty(),
                false if is_wildcard => pattern_type = Some(PREFIXED),
                false => {}
            }
        });
        self.mapper.iter_mut().for_each(|mapper| mapper.siblings.pattern_type = pattern_type);
    }

    fn write_text(
        &mut self,
        layout: Layout,
        field: &'static Field,
        write: &mut dyn FnMut(&dyn Mapping, &mut Text<'_>),
    ) {
        let length = self.string_placeholder(layout);
        let start = self.writer.position();
        let Some(mapper) = &mut self.mapper else { return };
        let mut text = Text { writer: self.writer.reborrow(), is_hidden: false };
        write(mapper.mapping, &mut text);
        let end = text.writer.position();
        if text.is_hidden {
            mapper.hidden = Some(field);
        } else if let Ok(len) = i16::try_from(end - start) {
            self.writer.resume_at(end);
            self.fill_string_length(length, len, layout);
        } else {
            self.refuse(EncodeErrorKind::StringTooLong, Some(field));
        }
    }

    #[inline]
    pub(crate) fn map_number(&self, number: i32, field: &Field) -> i32 {
        match (field.role, &self.mapper) {
            (Some(Role::Port), Some(mapper)) => mapper.siblings.port,
            (Some(Role::Names(Entity::BrokerId)), Some(mapper)) if number >= 0 => {
                mapper.mapping.broker_id(number)
            }
            _ => number,
        }
    }

    #[inline]
    pub(crate) fn map_code(&self, code: i8, field: &Field) -> i8 {
        match (field.role, &self.mapper) {
            (Some(Role::PatternType), Some(mapper)) => mapper.siblings.pattern_type.unwrap_or(code),
            _ => code,
        }
    }

    /// Whether what is being written will be left out.
    #[inline]
    pub(crate) fn is_hiding(&self) -> bool {
        self.mapper.is_some_and(|mapper| mapper.hidden.is_some())
    }

    /// Takes back the list element that began at `start`, if a value in it was hidden.
    #[inline]
    pub(crate) fn take_back_hidden(&mut self, start: usize) -> bool {
        let is_hidden = self.mapper.as_mut().is_some_and(|mapper| mapper.hidden.take().is_some());
        if is_hidden {
            self.rewind(start);
        }
        is_hidden
    }
}

/// What a type code stands for. Kafka numbers them differently in each kind of request.
fn entity(role: Role, code: i64) -> Option<Entity> {
    match (role, code) {
        (Role::ConfigType | Role::AclType, 2) => Some(Entity::TopicName),
        (Role::ConfigType, 32) | (Role::AclType, 3) | (Role::KeyType, 0) => Some(Entity::GroupId),
        (Role::AclType, 5) | (Role::KeyType, 1) => Some(Entity::TransactionalId),
        (Role::AclType, 1) => Some(Entity::AnyResource),
        (Role::ConfigType, 4 | 8) => Some(Entity::BrokerId),
        _ => None,
    }
}
