//! The certificates and keys in use, which follow their files.

use std::{
    format_args,
    hash::{BuildHasher, RandomState},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use rustls::crypto::CryptoProvider;

use super::{
    TlsError,
    identity::Identities,
    source::{Snapshot, Sources},
    trust::Trust,
};

pub(super) struct Credentials {
    sources: Sources,
    pub provider: Arc<CryptoProvider>,
    hasher: RandomState,
    state: Mutex<State>,
}

struct State {
    /// The last that could be used.
    loaded: Arc<Loaded>,
    /// Of what was last read, usable or not. Times and sizes would miss some changes.
    digest: u64,
    /// Why that is not what is in use.
    error: Option<TlsError>,
}

pub(super) struct Loaded {
    pub trust: Arc<Trust>,
    pub identities: Identities,
}

impl Credentials {
    pub fn load(sources: Sources, provider: Arc<CryptoProvider>) -> Result<Self, TlsError> {
        let (snapshot, hasher) = (sources.read()?, RandomState::new());
        let loaded = Arc::new(Loaded::of(&snapshot, &sources, &provider, None)?);
        let state =
            Mutex::new(State { loaded, digest: hasher.hash_one(Some(&snapshot)), error: None });
        Ok(Self { sources, provider, hasher, state })
    }

    pub fn current(&self) -> Arc<Loaded> {
        Arc::clone(&self.lock().loaded)
    }

    pub fn error(&self) -> Option<TlsError> {
        self.lock().error.clone()
    }

    /// Reads the files again, and uses them if they have changed and are good. Each new fault is
    /// reported once.
    pub fn renew(&self) {
        if !self.sources.has_files() {
            return;
        }
        // It is held while reading, or an older reading could replace a newer one.
        let mut state = self.lock();
        let snapshot = self.sources.read();
        let digest = self.hasher.hash_one(snapshot.as_ref().ok());
        if snapshot.is_ok() && digest == state.digest {
            return;
        }
        state.digest = digest;
        let last = Some(&*state.loaded);
        match snapshot.and_then(|it| Loaded::of(&it, &self.sources, &self.provider, last)) {
            Ok(loaded) => (state.loaded, state.error) = (Arc::new(loaded), None),
            Err(error) if state.error.as_ref() == Some(&error) => {}
            Err(error) => {
                state.error = Some(error.clone());
                drop(state);
                crate::log::alert(format_args!(
                    "the renewed certificates cannot be used, so the last good ones stay: {error}"
                ));
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Loaded {
    fn of(
        snapshot: &Snapshot,
        sources: &Sources,
        provider: &CryptoProvider,
        last: Option<&Self>,
    ) -> Result<Self, TlsError> {
        let identities = Identities::load(snapshot, sources, provider)?;
        let trust = match (snapshot.authorities.as_deref(), last) {
            // The operating system's are slow to load, and are not among the files.
            (None, Some(last)) => Arc::clone(&last.trust),
            (inputs, _) => Arc::new(Trust::load(inputs, sources.trust_store_password.as_deref())?),
        };
        Ok(Self { trust, identities })
    }
}
