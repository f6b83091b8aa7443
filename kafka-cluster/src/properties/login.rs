//! The login that properties describe. No error here shows a secret.

use super::{
    PropertyError, error::Cause, jaas::Jaas, map::PropertyMap, sasl_keys,
    security::chosen_mechanism,
};
use crate::{Login, Mechanism};

/// What a login needs beside the properties' values.
#[derive(Default, Clone)]
pub(super) struct Logins {
    #[cfg(feature = "sasl-oauthbearer")]
    pub tokens: super::tokens::Providers,
}

impl Logins {
    /// A property has changed.
    pub fn forget(&mut self) {
        #[cfg(feature = "sasl-oauthbearer")]
        self.tokens.described.take();
    }

    pub fn check(&self, map: &PropertyMap, jaas: &Jaas) -> Result<(), PropertyError> {
        #[cfg(feature = "sasl-oauthbearer")]
        let has_provider = self.tokens.given.is_some();
        #[cfg(not(feature = "sasl-oauthbearer"))]
        let has_provider = false;
        sasl_keys::check(map, jaas, has_provider)
    }

    pub fn login<'a>(
        &'a self,
        map: &'a PropertyMap,
        jaas: &'a Jaas,
    ) -> Result<Login<'a>, PropertyError> {
        let missing = |key| PropertyError::new(key, Cause::Missing);
        let either = |key, name| map.get(key).or(jaas.option(name)).ok_or_else(|| missing(key));
        let login = match chosen_mechanism(map).ok_or_else(|| missing("sasl.mechanism"))? {
            #[cfg(feature = "sasl-oauthbearer")]
            Mechanism::OAuthBearer => self.tokens.login(map, jaas)?,
            // The client that is made from it names the Cargo feature.
            #[cfg(not(feature = "sasl-oauthbearer"))]
            it @ Mechanism::OAuthBearer => Login::new(it, "", ""),
            it => Login::new(
                it,
                either("sasl.username", "username")?,
                either("sasl.password", "password")?,
            ),
        };
        Ok(login.with_extensions(map.get("sasl.extensions").unwrap_or(jaas.extensions())))
    }
}
