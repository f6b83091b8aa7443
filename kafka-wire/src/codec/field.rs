//! What a schema says of a field: its name, versions, nulls and tag. It is constant data, which
//! errors point to and `slot` acts on.

use core::fmt;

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

    pub(crate) const fn new(path: &'static str, min: i16, max: i16) -> Self {
        let (path, versions) = (if cfg!(kafka_terse) { "" } else { path }, Versions::new(min, max));
        Self { path, versions, nullable: Versions::NONE, tag: None, ignorable: false }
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
