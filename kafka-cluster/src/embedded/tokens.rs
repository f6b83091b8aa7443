//! The future that gets tokens, beside those of the connections.
//!
//! Like them, it waits for the machine without a waker.

use core::{convert::Infallible, future::poll_fn, mem, task::Poll};

use embassy_futures::select::{Either, select};

use super::{
    connection::Hosted,
    driver::Driver,
    memory::Memory,
    runtime::{Lock, Runtime},
};
use crate::{Machine, Token, TokenAnswer};

impl<R: Runtime, T: Driver, M: Memory> Hosted<R, T, M> {
    pub(super) async fn serve_tokens(&self) -> Infallible {
        self.next_token_request().await;
        loop {
            // The machine asks again once an attempt has timed out, which cancels that attempt.
            if let Either::First(()) = select(self.fetch_token(), self.next_token_request()).await {
                self.next_token_request().await;
            }
        }
    }

    async fn fetch_token(&self) {
        let result = self.runtime.fetch_token().await;
        self.pass_token_on(Token::answer(&result));
    }

    /// Meanwhile it passes on what a provider's threads have brought.
    fn next_token_request(&self) -> impl Future<Output = ()> {
        poll_fn(|_| {
            #[cfg(feature = "std")]
            if let Some(result) = self.shared.with(|shared| shared.tokens.calls.take_answer()) {
                self.pass_token_on(Token::answer(&result));
            }
            match self.shared.with(|shared| mem::take(&mut shared.tokens.is_for_runtime)) {
                true => Poll::Ready(()),
                false => Poll::Pending,
            }
        })
    }

    fn pass_token_on(&self, answer: TokenAnswer<'_>) {
        self.with(|shared, now| shared.driver.machine().handle_token(now, answer));
    }
}
