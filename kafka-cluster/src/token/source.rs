//! Where the tokens of a login come from.

use core::marker::PhantomData;

#[cfg(feature = "std")]
use super::TokenProvider;
use super::TokenRefresh;

/// Who is to be asked for a token.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TokenSource<'a> {
    #[cfg(feature = "std")]
    pub(crate) provider: Option<&'a TokenProvider>,
    lifetime: PhantomData<&'a ()>,
}

impl<'a> TokenSource<'a> {
    pub(crate) const HOST: Self = Self {
        #[cfg(feature = "std")]
        provider: None,
        lifetime: PhantomData,
    };

    /// The provider that the login names, if any. Otherwise the host has its own way to get a token.
    #[cfg(feature = "std")]
    pub const fn provider(self) -> Option<&'a TokenProvider> {
        self.provider
    }
}

/// How a login gets its tokens.
#[derive(Clone, Copy)]
pub(crate) struct Renewal<'a> {
    pub source: TokenSource<'a>,
    pub refresh: TokenRefresh,
}

/// A [`Renewal`] that borrows nothing.
#[derive(Clone)]
pub(crate) struct KeptRenewal {
    #[cfg(feature = "std")]
    provider: Option<TokenProvider>,
    refresh: TokenRefresh,
}

impl KeptRenewal {
    pub fn new(renewal: Renewal<'_>) -> Self {
        Self {
            #[cfg(feature = "std")]
            provider: renewal.source.provider.cloned(),
            refresh: renewal.refresh,
        }
    }

    pub fn get(&self) -> Renewal<'_> {
        let source = TokenSource {
            #[cfg(feature = "std")]
            provider: self.provider.as_ref(),
            lifetime: PhantomData,
        };
        Renewal { source, refresh: self.refresh }
    }
}
