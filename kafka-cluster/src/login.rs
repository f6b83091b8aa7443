//! SASL credentials: as the application gives them, and as the cluster keeps them.

use core::fmt;

use kafka_wire::connection::{Mechanism, Sasl};

#[cfg(feature = "sasl-oauthbearer")]
use crate::token::{KeptRenewal, Renewal, TokenRefresh, TokenSource};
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
    /// With this, `secret` is the latest token, and is empty before the first.
    #[cfg(feature = "sasl-oauthbearer")]
    renewal: Option<Renewal<'a>>,
}

impl<'a> Login<'a> {
    /// `secret` is the password, or for `OAUTHBEARER` the token, which has no use for `user`.
    pub const fn new(mechanism: Mechanism, user: &'a str, secret: &'a str) -> Self {
        Self {
            mechanism,
            user,
            secret,
            extensions: "",
            #[cfg(feature = "sasl-oauthbearer")]
            renewal: None,
        }
    }

    /// `OAUTHBEARER` with tokens from `provider`, which is asked before the first login and ahead
    /// of each expiry.
    #[cfg(all(feature = "sasl-oauthbearer", feature = "std"))]
    pub const fn from_provider(provider: &'a crate::TokenProvider) -> Self {
        let mut source = TokenSource::HOST;
        source.provider = Some(provider);
        Self::from_source(source)
    }

    /// `OAUTHBEARER` with tokens that the host gets: a loop of your own at each
    /// [`Transmit::FetchToken`](crate::Transmit::FetchToken), or an embedded network from its
    /// `Runtime::fetch_token`.
    #[cfg(feature = "sasl-oauthbearer")]
    pub const fn from_host() -> Self {
        Self::from_source(TokenSource::HOST)
    }

    #[cfg(feature = "sasl-oauthbearer")]
    const fn from_source(source: TokenSource<'a>) -> Self {
        let renewal = Some(Renewal { source, refresh: TokenRefresh::new() });
        Self { renewal, ..Self::new(Mechanism::OAuthBearer, "", "") }
    }

    /// When tokens are asked for. It means nothing for a fixed password or token.
    #[cfg(feature = "sasl-oauthbearer")]
    #[must_use]
    pub const fn with_refresh(mut self, refresh: TokenRefresh) -> Self {
        if let Some(renewal) = &mut self.renewal {
            renewal.refresh = refresh;
        }
        self
    }

    /// Up to four `key=value` pairs, with commas between them, to send along with an `OAUTHBEARER`
    /// (KIP-342) or SCRAM login. A delegation token logs in by SCRAM with `tokenauth=true`.
    #[must_use]
    pub const fn with_extensions(mut self, extensions: &'a str) -> Self {
        self.extensions = extensions;
        self
    }

    pub(crate) fn secret(&self) -> &'a str {
        self.secret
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
        #[cfg(feature = "sasl-oauthbearer")]
        if let Some(renewal) = self.renewal {
            renewal.refresh.check()?;
            // Each token is checked when it comes.
            return Self { secret: "token", renewal: None, ..*self }.check();
        }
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
    #[cfg(feature = "sasl-oauthbearer")]
    renewal: Option<KeptRenewal>,
}

#[cfg(feature = "alloc")]
impl OwnedLogin {
    pub fn new(login: Login<'_>) -> Self {
        Self {
            mechanism: login.mechanism,
            texts: [login.user, login.secret, login.extensions].map(Into::into),
            #[cfg(feature = "sasl-oauthbearer")]
            renewal: login.renewal.map(KeptRenewal::new),
        }
    }

    pub fn get(&self) -> Login<'_> {
        let [user, secret, extensions] = &self.texts;
        Login {
            mechanism: self.mechanism,
            user,
            secret,
            extensions,
            #[cfg(feature = "sasl-oauthbearer")]
            renewal: self.renewal.as_ref().map(KeptRenewal::get),
        }
    }
}

/// A login's user, secret and extensions, one after the other in one text.
pub(crate) struct KeptLogin<T> {
    mechanism: Option<Mechanism>,
    text: T,
    user_len: usize,
    secret_len: usize,
    #[cfg(feature = "sasl-oauthbearer")]
    renewal: Option<KeptRenewal>,
}

impl<T: Text> KeptLogin<T> {
    pub const NONE: Self = Self {
        mechanism: None,
        text: T::EMPTY,
        user_len: 0,
        secret_len: 0,
        #[cfg(feature = "sasl-oauthbearer")]
        renewal: None,
    };

    /// An error changes nothing.
    pub fn set(&mut self, login: &Login<'_>) -> Result<(), ConfigError> {
        self.set_texts(login)?;
        #[cfg(feature = "sasl-oauthbearer")]
        {
            self.renewal = login.renewal.map(KeptRenewal::new);
        }
        Ok(())
    }

    /// Replaces the token and nothing else. An error changes nothing.
    #[cfg(feature = "sasl-oauthbearer")]
    pub fn set_token(&mut self, token: &str) -> Result<(), ConfigError> {
        let extensions = T::clipped(self.get().map_or("", |login| login.extensions));
        self.set_texts(&Login::new(Mechanism::OAuthBearer, "", token).with_extensions(&extensions))
    }

    #[cfg(feature = "sasl-oauthbearer")]
    pub fn renewal(&self) -> Option<Renewal<'_>> {
        self.renewal.as_ref().map(KeptRenewal::get)
    }

    fn set_texts(&mut self, login: &Login<'_>) -> Result<(), ConfigError> {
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
        Some(Login {
            mechanism: self.mechanism?,
            user,
            secret,
            extensions,
            #[cfg(feature = "sasl-oauthbearer")]
            renewal: self.renewal(),
        })
    }
}
