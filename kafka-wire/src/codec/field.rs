//! What a schema says of a field: its name, versions, nulls, tag and entity. It is constant data,
//! which errors point to and `slot` acts on.

use core::fmt;

use super::entity::{Entity, Role};
use super::layout::Layout;
use super::versions::Versions;

/// What the schema says of one field of one struct. It prints as `Struct.field`.
#[derive(Debug, PartialEq, Eq)]
pub struct Field {
    path: &'static str,
    versions: Versions,
    nullable: Versions,
    tag: Option<u32>,
    ignorable: bool,
    pub(crate) role: Option<Role>,
}

/// The words that may end a field's line in a generated file.
macro_rules! roles {
    ($($word:ident => $role:expr,)*) => {$(
        #[allow(dead_code, reason = "its messages may be behind a feature")]
        pub(crate) const fn $word(self) -> Self {
            Self { role: Some($role), ..self }
        }
    )*};
}

impl Field {
    /// The name of the field's getter. It is empty in a build with `--cfg kafka_terse`.
    pub fn name(&self) -> &'static str {
        self.path.rsplit(['.', '#']).next().unwrap_or(self.path)
    }

    /// The versions of the message that have the field. The range may be open towards the future.
    pub const fn versions(&self) -> Versions {
        self.versions
    }

    /// Its tag, if it is a tagged field.
    pub const fn tag(&self) -> Option<u32> {
        self.tag
    }

    /// What it names, or what each element of it names if it is a list.
    pub const fn entity(&self) -> Option<Entity> {
        match self.role {
            Some(Role::Names(entity)) => Some(entity),
            _ => None,
        }
    }

    pub(crate) const fn new(path: &'static str, min: i16, max: i16) -> Self {
        let (path, versions) = (if cfg!(kafka_terse) { "" } else { path }, Versions::new(min, max));
        Self { path, versions, nullable: Versions::NONE, tag: None, ignorable: false, role: None }
    }

    pub(crate) const fn nullable(self, min: i16, max: i16) -> Self {
        Self { nullable: Versions::new(min, max), ..self }
    }

    pub(crate) const fn tagged(self, tag: u32) -> Self {
        Self { tag: Some(tag), ..self }
    }

    /// Versions without the field drop its value instead of refusing it.
    pub(crate) const fn ignorable(self) -> Self {
        Self { ignorable: true, ..self }
    }

    roles! {
        topic_name => Role::Names(Entity::TopicName),
        group_id => Role::Names(Entity::GroupId),
        transactional_id => Role::Names(Entity::TransactionalId),
        broker_id => Role::Names(Entity::BrokerId),
        producer_id => Role::Names(Entity::ProducerId),
        topic_pattern => Role::Names(Entity::TopicPattern),
        transactional_id_pattern => Role::Names(Entity::TransactionalIdPattern),
        coordinator_key => Role::Names(Entity::CoordinatorKey),
        resource_name => Role::ResourceName,
        config_type => Role::ConfigType,
        acl_type => Role::AclType,
        pattern_type => Role::PatternType,
        key_type => Role::KeyType,
        host => Role::Host,
        port => Role::Port,
        protocol_type => Role::ProtocolType,
        subscription => Role::Subscription,
        assignment => Role::Assignment,
    }

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub(crate) const fn is_in(&self, layout: Layout) -> bool {
        has(self.versions, layout)
    }

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub(crate) const fn is_nullable_in(&self, layout: Layout) -> bool {
        has(self.nullable, layout)
    }

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub(crate) const fn is_ignorable(&self) -> bool {
        self.ignorable
    }
}

/// [`Versions::contains`], written so that a range that starts at 0 costs no comparison.
#[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
const fn has(versions: Versions, layout: Layout) -> bool {
    (versions.min() == 0 || versions.min() <= layout.version) && layout.version <= versions.max()
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let owner = self.path.split('.').next().unwrap_or_default();
        write!(f, "{owner}.{}", self.name())
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Field {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{=str}", self.path);
    }
}
