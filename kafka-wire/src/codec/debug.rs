//! The `Debug` output of the generated structs, written once so that it is compiled once.

use core::fmt;

use super::inspect::Inspect;
use super::tags::UnknownTags;

pub(crate) fn debug_struct(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    fields: &dyn Inspect,
    unknown_tags: UnknownTags<'_>,
) -> fmt::Result {
    let mut out = f.debug_struct(name);
    fields.for_each_field(&mut |field, value| {
        out.field(field.name(), &value);
    });
    if !unknown_tags.is_empty() {
        out.field("unknown_tags", &unknown_tags);
    }
    out.finish()
}
