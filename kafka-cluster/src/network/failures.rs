//! What the operating system and TLS say of connections that fail.

use std::{
    collections::BTreeMap,
    io,
    string::{String, ToString},
};

use crate::Disconnect;

/// A connection that could not be made, or has ended.
#[derive(Debug)]
pub struct Failure<'a> {
    pub(super) host: &'a str,
    pub(super) port: u16,
    pub(super) error: &'a io::Error,
}

impl<'a> Failure<'a> {
    /// A failure of the connection to this address.
    pub const fn new(host: &'a str, port: u16, error: &'a io::Error) -> Self {
        Self { host, port, error }
    }

    /// The cause, as a machine knows it.
    pub fn cause(&self) -> Disconnect {
        self.error.into()
    }
}

/// The last failure of each address in words, which a machine has no room for.
#[derive(Debug, Default)]
pub struct Failures(BTreeMap<(String, u16), (Disconnect, String)>);

impl Failures {
    /// Keeps a failure in place of the address's last one.
    pub fn insert(&mut self, failure: &Failure<'_>) {
        // They may quote a peer's certificate.
        let words = failure.error.to_string().replace(char::is_control, " ");
        self.0.insert((failure.host.into(), failure.port), (failure.cause(), words));
    }

    /// The words for an address's last failure, if it had this cause. They are safe to print.
    pub fn detail(&self, (host, port): (&str, u16), cause: Disconnect) -> Option<&str> {
        let (known_cause, words) = self.0.get(&(host.into(), port))?;
        (*known_cause == cause).then_some(words)
    }
}
