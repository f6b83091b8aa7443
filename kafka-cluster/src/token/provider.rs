//! The application's function that gets tokens.

use std::{
    boxed::Box,
    error::Error,
    fmt, format,
    panic::{AssertUnwindSafe, RefUnwindSafe, UnwindSafe, catch_unwind},
    string::String,
    sync::Arc,
};

use super::Token;

type Outcome = Result<Token<String>, Box<dyn Error + Send + Sync>>;

/// A function that gets a token for `OAUTHBEARER`. Give it to
/// [`Login::from_provider`](crate::Login::from_provider).
///
/// The networks call it on a thread of its own, so it may block. Clones share the function, and are
/// equal.
#[derive(Clone)]
pub struct TokenProvider(Arc<dyn Fn() -> Outcome + Send + Sync>);

impl TokenProvider {
    /// The text of an error is shown to the application, so it must hold no secret.
    pub fn new(fetch: impl Fn() -> Outcome + Send + Sync + 'static) -> Self {
        Self(Arc::new(fetch))
    }

    /// Calls the function on this thread, for a network of your own. A panic becomes an error.
    pub fn fetch(&self) -> Result<Token<String>, String> {
        let fetch = || {
            (self.0)().map_err(|error| {
                // Libraries often keep what went wrong in an error's sources. A chain may be a circle.
                let sources = core::iter::successors(error.source(), |&it| it.source()).take(4);
                sources.fold(format!("{error}"), |text, source| format!("{text}: {source}"))
            })
        };
        // The panic's message is left out, since `unwrap` may have put a secret in it.
        catch_unwind(AssertUnwindSafe(fetch)).unwrap_or_else(|_| Err("it panicked".into()))
    }
}

// No panic leaves `fetch`. Without these, a `Config` could no longer cross `catch_unwind`.
impl UnwindSafe for TokenProvider {}
impl RefUnwindSafe for TokenProvider {}

impl PartialEq for TokenProvider {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for TokenProvider {}

impl fmt::Debug for TokenProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TokenProvider").finish_non_exhaustive()
    }
}
