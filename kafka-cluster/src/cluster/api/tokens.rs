//! Asking the host for tokens, and holding a login back while there is none.

use core::{fmt, time::Duration};

use crate::{
    Disconnect, Storage, Token, TokenAnswer, TokenError,
    cluster::{
        Action, Cluster, Route,
        action::ActionKind,
        connection::{Connection, State},
        tokens::{Login, Tokens},
    },
};

impl<S: Storage, T: Copy + Default, const N: usize> Cluster<S, T, N> {
    /// Takes the answer to a [`Transmit::FetchToken`](crate::Transmit::FetchToken). A token is also
    /// taken if it comes late, or unasked. Nothing is taken if the login has a fixed secret.
    pub fn handle_token(&mut self, now: Duration, answer: TokenAnswer<'_>) {
        match answer {
            Ok(token) => self.accept_token(now, token),
            Err(words) => self.fail_token(now, TokenError::Failed, words),
        }
    }

    pub(super) fn poll_token_request(&mut self, now: Duration) -> Option<Action> {
        self.settings.renewal()?;
        let needs_tokens =
            |it: &Connection<S, T, N>| it.state() == State::Established || it.client.is_login_due();
        if !self.tokens.is_due() || !self.connections.iter().any(needs_tokens) {
            return None;
        }
        self.tokens.ask(now.saturating_add(self.settings.tuning.request_timeout));
        let link = self.connections[Route::ANY_BROKER].link(Route::ANY_BROKER);
        Some(Action { link, kind: ActionKind::FetchToken })
    }

    /// Whether a route's login cannot go on for want of a token. It waits while one is being fetched,
    /// and fails once that has.
    pub(super) fn lacks_token(&mut self, now: Duration, route: Route) -> bool {
        if self.settings.renewal().is_none() || !self.connections[route].client.is_login_due() {
            return false;
        }
        match self.tokens.login(now) {
            Login::Proceed => return false,
            Login::Wait => {}
            Login::Fail(error) => self.fail(now, route, Disconnect::NoToken(error)),
        }
        true
    }

    pub(super) fn handle_token_timeout(&mut self, now: Duration) {
        self.tokens.end_wait(now);
        if self.tokens.is_overdue(now) {
            self.fail_token(now, TokenError::TimedOut, &"");
        }
    }

    fn accept_token(&mut self, now: Duration, token: Token<&str>) {
        let Some(refresh) = self.settings.renewal().map(|it| it.refresh) else { return };
        if Tokens::usable_time(token.lifetime()).is_none() {
            return self.fail_token(now, TokenError::Expired, &"");
        }
        match self.settings.set_token(token.value()) {
            Ok(()) => self.tokens.accept(now, token.lifetime(), &refresh, &mut self.random),
            Err(error) => self.fail_token(now, TokenError::Unusable, &error),
        }
    }

    fn fail_token(&mut self, now: Duration, error: TokenError, words: &dyn fmt::Display) {
        // An attempt that has timed out has been counted already.
        if let Some(renewal) = self.settings.renewal().filter(|_| self.tokens.is_asked()) {
            self.tokens.fail(now, (error, words), &renewal.refresh, &mut self.random);
        }
    }
}
