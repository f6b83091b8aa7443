//! Calls, which a thread waits for and a task awaits.

use std::{
    boxed::Box,
    collections::BTreeMap,
    fmt,
    pin::Pin,
    task::{Context, Poll},
    thread,
    vec::Vec,
};

use super::{Error, ErrorKind};
use crate::network::thread_waker;

/// The result of each item of a call.
pub(super) type Outcomes<K, V> = BTreeMap<K, Result<V, Error>>;

/// A call of [`Admin`](super::Admin): [`wait`](Self::wait) for it, or await it in any runtime.
///
/// Nothing is sent before that, or after it has been dropped. A request that was sent by then may
/// still take effect.
#[must_use = "a call does nothing until it is waited for or awaited"]
pub struct Call<'a, T>(Pin<Box<dyn Future<Output = Result<T, Error>> + Send + 'a>>);

impl<'a, T> Call<'a, T> {
    pub(super) fn new(future: impl Future<Output = Result<T, Error>> + Send + 'a) -> Self {
        Self(Box::pin(future))
    }

    /// Blocks this thread until the call has ended. In a task, await the call instead.
    pub fn wait(mut self) -> Result<T, Error> {
        let waker = thread_waker();
        loop {
            match self.0.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(result) => return result,
                Poll::Pending => thread::park(),
            }
        }
    }
}

impl<T> Future for Call<'_, T> {
    type Output = Result<T, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.as_mut().poll(cx)
    }
}

impl<T> fmt::Debug for Call<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").finish_non_exhaustive()
    }
}

/// A [`Call`] about several topics, partitions or groups. It fails if any of them does, so that no
/// failure goes unseen. The others are still carried out, and [`each`](Self::each) gives the result
/// of every one.
#[derive(Debug)]
#[must_use = "a call does nothing until it is waited for or awaited"]
pub struct BatchCall<K, V>(pub(super) Call<'static, Outcomes<K, V>>);

impl<K: Ord, V> BatchCall<K, V> {
    /// Blocks this thread until the call has ended. In a task, await the call instead.
    pub fn wait(self) -> Result<BTreeMap<K, V>, Error> {
        self.0.wait().and_then(all)
    }

    /// The same call, with a result for each item. It fails as a whole only if the items cannot be
    /// told, as when all partitions are asked for of a topic that does not exist.
    pub fn each(self) -> Call<'static, BTreeMap<K, Result<V, Error>>> {
        self.0
    }
}

impl<K: Ord, V> Future for BatchCall<K, V> {
    type Output = Result<BTreeMap<K, V>, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(cx).map(|outcomes| outcomes.and_then(all))
    }
}

/// Every value, or else one of the errors. An unknown outcome comes first, since any other error
/// would say that nothing is in doubt.
pub(super) fn all<K: Ord, V>(outcomes: Outcomes<K, V>) -> Result<BTreeMap<K, V>, Error> {
    let (mut values, mut errors) = (BTreeMap::new(), Vec::new());
    for (key, outcome) in outcomes {
        match outcome {
            Ok(value) => _ = values.insert(key, value),
            Err(error) => errors.push(error),
        }
    }
    let failed = errors.len();
    match errors.into_iter().min_by_key(|error| error.kind() != ErrorKind::OutcomeUnknown) {
        Some(error) => Err(error.among(failed, values.len())),
        None => Ok(values),
    }
}
