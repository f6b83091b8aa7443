//! The tokens that the machine has asked for, until the future that gets them has its turn.

use crate::TokenSource;

#[derive(Default)]
pub(super) struct TokenRequests {
    pub is_for_runtime: bool,
    #[cfg(feature = "std")]
    pub calls: crate::token::calls::Calls,
}

impl TokenRequests {
    /// `waker` is the network's.
    pub fn add(&mut self, _source: TokenSource<'_>, _waker: &core::task::Waker) {
        #[cfg(feature = "std")]
        if let Some(provider) = _source.provider() {
            return self.calls.start(Some(provider), _waker);
        }
        self.is_for_runtime = true;
    }
}
