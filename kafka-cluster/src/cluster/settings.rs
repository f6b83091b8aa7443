//! The cluster's own copy of its configuration. A text that does not fit is refused, never cut.

use kafka_wire::connection;

use crate::{
    Config, ConfigError, Login, Storage, address, config::Tuning, login::KeptLogin, storage::Text,
};

pub(super) struct Settings<S: Storage> {
    pub tuning: Tuning,
    bootstrap: S::Text,
    client_id: S::Name,
    login: KeptLogin<S::Text>,
}

impl<S: Storage> Settings<S> {
    pub const VACANT: Self = Self {
        tuning: Tuning::DEFAULT,
        bootstrap: Text::EMPTY,
        client_id: Text::EMPTY,
        login: KeptLogin::NONE,
    };

    pub fn set(&mut self, config: &Config<'_>) -> Result<(), ConfigError> {
        config.check()?;
        if address::list(config.bootstrap).any(|(host, _)| host.len() > S::Name::CAPACITY) {
            let setting = "a host of bootstrap.servers";
            return Err(ConfigError::TooLong { setting, capacity: S::Name::CAPACITY });
        }
        copy(&mut self.bootstrap, config.bootstrap, "bootstrap.servers")?;
        copy(&mut self.client_id, config.client_id, "client.id")?;
        self.tuning = config.tuning;
        self.login = KeptLogin::NONE;
        config.login.iter().try_for_each(|login| self.set_login(login))
    }

    pub fn config(&self) -> Config<'_> {
        let (client_id, login, tuning) = (&self.client_id, self.login.get(), self.tuning);
        Config { client_id, login, tuning, ..Config::new(&self.bootstrap) }
    }

    pub fn set_login(&mut self, login: &Login<'_>) -> Result<(), ConfigError> {
        self.login.set(login)
    }

    pub fn secret(&self) -> &str {
        self.login.get().map_or("", |login| login.secret())
    }

    #[cfg(feature = "sasl-oauthbearer")]
    pub fn set_token(&mut self, token: &str) -> Result<(), ConfigError> {
        self.login.set_token(token)
    }

    #[cfg(feature = "sasl-oauthbearer")]
    pub fn renewal(&self) -> Option<crate::token::Renewal<'_>> {
        self.login.renewal()
    }

    pub fn bootstrap(&self) -> impl Iterator<Item = (&str, u16)> + Clone {
        address::list(&self.bootstrap)
    }

    pub fn connection(&self) -> connection::Config<'_> {
        let Tuning { software: (name, version), max_reply_bytes, request_timeout, .. } =
            self.tuning;
        connection::Config::new(&self.client_id)
            .with_software(name, version)
            .with_max_frame_len(max_reply_bytes)
            .with_handshake_timeout(request_timeout)
    }

    /// Lends the settings for a call that may be a step of a login.
    pub fn with_login<R>(&self, call: impl FnOnce(&connection::Config<'_>) -> R) -> R {
        let config = self.connection();
        match self.login.get() {
            Some(login) => login.lend(|sasl| call(&sasl.map_or(config, |it| config.with_sasl(it)))),
            None => call(&config),
        }
    }
}

pub(super) fn copy<T: Text>(
    to: &mut T,
    text: &str,
    setting: &'static str,
) -> Result<(), ConfigError> {
    to.set(text).map_err(|full| ConfigError::TooLong { setting, capacity: full.capacity })
}
