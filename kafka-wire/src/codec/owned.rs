//! A message that owns its bytes.

use alloc::vec::Vec;
use core::fmt;

use super::encoder::Encoder;
use super::envelope::{Body, Envelope, append};
use super::error::EncodeError;

/// A message, or `AnyRequest` or `AnyResponse`.
pub trait Ownable: Body {
    /// The same type with another lifetime.
    type At<'a>: Ownable<Key = Self::Key>;
    /// What must be known, besides its type, to read it again.
    type Key: Copy;

    fn own_key(&self) -> Self::Key;
    fn view(body: &[u8], key: Self::Key, version: i16) -> Option<Self::At<'_>>;
}

/// A message that borrows nothing, so that it can be kept, sent to another thread, and edited in
/// several passes. `M` is a [`Message`](crate::Message), `AnyRequest` or `AnyResponse`, with the
/// lifetime `'static`.
///
/// It holds the message's bytes in one version. Every list in it can therefore be iterated, however
/// it was made.
///
/// ```
/// use kafka_wire::{List, Owned, messages::DeleteGroupsRequest};
///
/// let request = DeleteGroupsRequest::new().with_groups_names(List::of(&["billing", "test"]));
/// let mut owned: Owned<DeleteGroupsRequest<'static>> = Owned::new(&request, 2)?;
///
/// owned.edit(|request, keep| {
///     let names = request.groups_names().iter().filter(|&name| name != "test");
///     keep(request.with_groups_names(List::from_iterator(&names)));
/// })?;
/// owned.edit(|request, keep| {
///     let names: Vec<String> = request.groups_names().iter().map(str::to_uppercase).collect();
///     keep(request.with_groups_names(List::from_iterator(&names.iter().map(String::as_str))));
/// })?;
/// assert_eq!(owned.get().groups_names(), List::of(&["BILLING"]));
/// # Ok::<(), kafka_wire::EncodeError>(())
/// ```
#[derive(Clone)]
pub struct Owned<M: Ownable> {
    body: Vec<u8>,
    key: M::Key,
    version: i16,
}

impl<M: Ownable + 'static> Owned<M> {
    /// Copies `message` as `version` has it. The rules and errors are those of
    /// [`Message::encode`](crate::Message::encode).
    pub fn new<B>(message: &B, version: i16) -> Result<Self, EncodeError>
    where
        B: Ownable<At<'static> = M, Key = M::Key>,
    {
        Self::copy(message, version)
    }

    fn copy(message: &impl Ownable<Key = M::Key>, version: i16) -> Result<Self, EncodeError> {
        let mut body = Vec::new();
        append(&mut body, |room| Envelope::None.encode(message, version, Encoder::new(room)))?;
        Ok(Self { body, key: message.own_key(), version })
    }

    /// The message. This takes one pass over its fields, so keep the result while you need it.
    pub fn get(&self) -> M::At<'_> {
        M::view(&self.body, self.key, self.version)
            .unwrap_or_else(|| unreachable!("these bytes were written in this version"))
    }

    /// The version that it is held in.
    pub fn version(&self) -> i16 {
        self.version
    }

    /// Gives `change` the message, and a function that keeps a copy of its replacement. So the
    /// replacement may borrow from the variables of `change`.
    ///
    /// The message stays as it was after an error, and if `change` keeps nothing.
    pub fn edit(
        &mut self,
        change: impl FnOnce(M::At<'_>, &mut dyn FnMut(M::At<'_>)),
    ) -> Result<(), EncodeError> {
        let mut kept = None;
        change(self.get(), &mut |message| kept = Some(Self::copy(&message, self.version)));
        if let Some(replacement) = kept {
            *self = replacement?;
        }
        Ok(())
    }
}

impl<M: Ownable + 'static> fmt::Debug for Owned<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}
