//! SASL credentials: as the application gives them, and as the cluster keeps them.

use core::fmt;

use kafka_wire::connection::{Mechanism, Sasl};

use crate::{ConfigError, storage::Text};

/// The most SASL extensions.
const MOST_EXTENSIONS: usize = 4;

/// How to log in to each broker. Every mechanism needs its Cargo feature: `sasl-plain`,
/// `sasl-scram` or `sasl-oauthbearer`.
///
/// `Debug` shows the mechanism and nothing else.
#[derive(Clone, Copy)]
pub struct Login<'a> {
    mechanism: Mechanism,
    user: &'a str,
    secret: &'a str,
    extensions: &'a str,
}

impl<'a> Login<'a> {
    /// `secret` is the password, or for `OAUTHBEARER` the token, which has no use for `user`.
    pub const fn new(mechanism: Mechanism, user: &'a str, secret: &'a str) -> Self {
        Self { mechanism, user, secret, extensions: "" }
    }

    /// Up to four `key=value` pairs, with commas between them, to send along with an `OAUTHBEARER`
    /// (KIP-342) or SCRAM login. A delegation token logs in by SCRAM with `tokenauth=true`.
    #[must_use]
    pub const fn with_extensions(mut self, extensions: &'a str) -> Self {
        self.extensions = extensions;
        self
    }

    /// Lends the credentials in the form that a connection takes.
    pub(crate) fn lend<R>(&self, borrower: impl FnOnce(Option<Sasl<'_>>) -> R) -> R {
        let pairs: heapless::Vec<_, MOST_EXTENSIONS> =
            self.pairs().flatten().take(MOST_EXTENSIONS).collect();
        let sasl = Sasl::for_mechanism(self.mechanism, self.user, self.secret);
        borrower(sasl.map(|sasl| sasl.with_extensions(&pairs)))
    }

    fn pairs(&self) -> impl Iterator<Item = Option<(&'a str, &'a str)>> {
        let entries =
            self.extensions.split(',').map(str::trim_ascii).filter(|entry| !entry.is_empty());
        entries.map(|entry| entry.split_once('='))
    }

    fn check(&self) -> Result<(), ConfigError> {
        if self.pairs().count() > MOST_EXTENSIONS || self.pairs().any(|pair| pair.is_none()) {
            return Err(ConfigError::BadExtensions);
        }
        self.lend(|sasl| {
            let sasl = sasl.ok_or(ConfigError::MissingMechanism(self.mechanism))?;
            sasl.validate().map_err(ConfigError::Credentials)
        })
    }
}

impl fmt::Debug for Login<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login").field("mechanism", &self.mechanism).finish_non_exhaustive()
    }
}

/// A login that borrows nothing. Like a [`Login`], it is not checked until it is used.
#[cfg(feature = "alloc")]
#[derive(Clone)]
pub(crate) struct OwnedLogin {
    mechanism: Mechanism,
    texts: [alloc::string::String; 3],
}

#[cfg(feature = "alloc")]
impl OwnedLogin {
    pub fn new(Login { mechanism, user, secret, extensions }: Login<'_>) -> Self {
        Self { mechanism, texts: [user, secret, extensions].map(Into::into) }
    }

    pub fn get(&self) -> Login<'_> {
        let [user, secret, extensions] = &self.texts;
        Login { mechanism: self.mechanism, user, secret, extensions }
    }
}

/// A login's user, secret and extensions, one after the other in one text.
pub(crate) struct KeptLogin<T> {
    mechanism: Option<Mechanism>,
    text: T,
    user_len: usize,
    secret_len: usize,
}

impl<T: Text> KeptLogin<T> {
    pub const NONE: Self = Self { mechanism: None, text: T::EMPTY, user_len: 0, secret_len: 0 };

    /// An error changes nothing.
    pub fn set(&mut self, login: &Login<'_>) -> Result<(), ConfigError> {
        login.check()?;
        let parts = [login.user, login.secret, login.extensions];
        let setting = "the SASL user, secret and extensions together";
        let too_long = ConfigError::TooLong { setting, capacity: T::CAPACITY };
        if parts.iter().map(|part| part.len()).sum::<usize>() > T::CAPACITY {
            return Err(too_long);
        }
        self.text.set_clipped("");
        parts.into_iter().try_for_each(|part| self.text.add(part)).map_err(|_| too_long)?;
        self.mechanism = Some(login.mechanism);
        (self.user_len, self.secret_len) = (login.user.len(), login.secret.len());
        Ok(())
    }

    pub fn get(&self) -> Option<Login<'_>> {
        let (user, rest) = self.text.split_at_checked(self.user_len)?;
        let (secret, extensions) = rest.split_at_checked(self.secret_len)?;
        Some(Login { mechanism: self.mechanism?, user, secret, extensions })
    }
}
