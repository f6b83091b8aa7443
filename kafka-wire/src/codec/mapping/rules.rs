//! A user's mapping, and the encoder's state while it applies one.

use core::fmt;

use crate::codec::entity::Entity;
use crate::codec::field::Field;
use crate::codec::write::Writer;

/// What to write in place of a message's names, brokers' addresses and brokers' ids.
///
/// Each method leaves its value as it is by default. A message may be written twice, first to find
/// its size, so a method must give the same answer each time.
pub trait Mapping {
    /// Writes to `out` what replaces a name or a pattern.
    ///
    /// An empty topic name or pattern is not passed in, because it means that there is none. For
    /// the same reason, a topic whose name is replaced by nothing is [hidden](Text::hide).
    ///
    /// The exception is an ACL for `*`. It comes as the empty name, with which all names start, and
    /// applies to those that start with what you write. In turn, an ACL for a prefix that is
    /// replaced by nothing becomes one for `*`.
    fn name(&self, entity: Entity, name: &str, out: &mut Text<'_>) {
        let _ = entity;
        out.push(name);
    }

    /// Writes to `out` the host that replaces a broker's, and returns the port.
    ///
    /// The missing address of a lookup that failed is not passed in.
    fn address(&self, broker_id: i32, host: &str, port: i32, out: &mut Text<'_>) -> i32 {
        let _ = broker_id;
        out.push(host);
        port
    }

    /// What replaces a broker's id. A negative id is not passed in, because it names no broker.
    fn broker_id(&self, id: i32) -> i32 {
        id
    }
}

/// A string that goes straight into the message that is being written. `write!` works on it, and
/// cannot fail.
#[derive(Debug)]
pub struct Text<'t> {
    pub(super) writer: Writer<'t>,
    pub(super) is_hidden: bool,
}

impl Text<'_> {
    /// Appends `text`.
    #[inline]
    pub fn push(&mut self, text: &str) {
        self.writer.put(text.as_bytes());
    }

    /// Appends formatted text.
    pub fn write_fmt(&mut self, text: fmt::Arguments<'_>) {
        // Only a faulty `Display` fails here, and half a name must not pass for a whole one.
        self.is_hidden |= fmt::write(self, text).is_err();
    }

    /// Leaves out the nearest list element that holds this value, such as a whole topic of a
    /// Metadata response. If the value is in no list, writing fails with
    /// [`Hidden`](crate::EncodeErrorKind::Hidden).
    pub fn hide(&mut self) {
        self.is_hidden = true;
    }
}

impl fmt::Write for Text<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text);
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Mapper<'m> {
    pub(crate) mapping: &'m dyn Mapping,
    /// The field whose value was hidden, until a list leaves out the element around it.
    pub(crate) hidden: Option<&'static Field>,
    pub(super) siblings: Siblings,
}

impl<'m> Mapper<'m> {
    pub(crate) fn new(mapping: &'m dyn Mapping) -> Self {
        Self { mapping, hidden: None, siblings: Siblings::default() }
    }
}

impl fmt::Debug for Mapper<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mapper").finish_non_exhaustive()
    }
}

/// What the other fields of a struct say about the one that is mapped.
#[derive(Clone, Copy, Default)]
pub(super) struct Siblings {
    /// What a resource's name or a coordinator's key names.
    pub(super) entity: Option<Entity>,
    pub(super) broker_id: i32,
    /// Once the host is written, this is the port that the mapping chose.
    pub(super) port: i32,
    /// An ACL's. Once its name is written, this is the type that goes with that name.
    pub(super) pattern_type: Option<i8>,
    /// The group is known to be of other members than consumers, such as Connect's workers.
    pub(super) is_other_protocol: bool,
}
