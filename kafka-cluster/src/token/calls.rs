//! Calls of a [`TokenProvider`], each on a thread that nothing waits for. So one that is slow holds
//! up neither heartbeats nor a close.

use std::{
    format,
    string::String,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::Waker,
    thread,
};

use super::{Token, TokenProvider};

/// A call that never returns must not keep the next from being made, nor may such calls pile up.
const MOST_RUNNING: usize = 4;

#[derive(Default)]
pub(crate) struct Calls(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// Only the answers of this one count.
    provider: Option<TokenProvider>,
    running: usize,
    answer: Option<Result<Token<String>, String>>,
}

impl Calls {
    /// Starts a call. `waker` is woken when there is an answer.
    pub fn start(&self, provider: Option<&TokenProvider>, waker: &Waker) {
        let mut state = lock(&self.0);
        if state.provider.as_ref() != provider {
            (state.provider, state.answer) = (provider.cloned(), None);
        }
        let started = match provider {
            None => Err("the login names none; use Login::from_provider".into()),
            Some(_) if state.running >= MOST_RUNNING => {
                Err(format!("{MOST_RUNNING} earlier calls have not returned"))
            }
            Some(provider) => self.spawn(provider.clone(), waker.clone()),
        };
        match started {
            Ok(()) => state.running += 1,
            Err(reason) => {
                state.answer.get_or_insert(Err(reason));
                drop(state);
                waker.wake_by_ref();
            }
        }
    }

    pub fn take_answer(&self) -> Option<Result<Token<String>, String>> {
        lock(&self.0).answer.take()
    }

    fn spawn(&self, provider: TokenProvider, waker: Waker) -> Result<(), String> {
        let state = Arc::clone(&self.0);
        let call = move || {
            let answer = provider.fetch();
            let mut state = lock(&state);
            state.running -= 1;
            if state.provider.as_ref() == Some(&provider) {
                state.answer = Some(answer);
            }
            drop(state);
            waker.wake();
        };
        let thread = thread::Builder::new().name("kafka-token".into()).spawn(call);
        thread.map(drop).map_err(|error| format!("its thread could not start: {error}"))
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}
