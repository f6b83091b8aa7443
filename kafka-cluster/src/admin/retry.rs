//! Carrying an operation out: one request to each broker for all of its items, and again for those
//! that met passing trouble, until the deadline.

use std::{
    boxed::Box, collections::BTreeMap, future::poll_fn, string::String, sync::Arc, task::Poll,
    time::Duration, vec::Vec,
};

use kafka_wire::{ErrorCode, connection};

use super::{
    Destination, Error, Reply,
    call::Outcomes,
    exchange::{Write, Writer, Written},
    failure::{Cause, Effect, Failure, History},
    leaders::Leaders,
    reply::{Answer, Answers},
    state::{Running, Shared},
};
use crate::network::Shared as _;

/// How long a change waits for all brokers to have heard of it.
const PROPAGATION_WAIT: Duration = Duration::from_secs(2);

type Read<'a, K, V> = dyn Fn(&[K], &Reply) -> Answers<K, V> + Sync + 'a;

/// One kind of request, about items with keys `K`.
pub(super) struct Operation<'a, K, V> {
    /// Completes "cannot".
    pub action: &'a (dyn Fn(&K) -> String + Sync),
    pub effect: Effect,
    pub to: To<'a, K>,
    /// Writes the request for the items that go to one broker. They are in order.
    pub write: &'a (dyn Fn(&[K], &mut Writer<'_>) -> Written + Sync),
    pub read: &'a Read<'a, K, V>,
}

pub(super) enum To<'a, K> {
    One(Destination<'a>),
    Each(fn(&K) -> Destination<'_>),
}

impl<K> To<'_, K> {
    fn destination<'a>(&'a self, key: &'a K) -> Destination<'a> {
        match self {
            Self::One(destination) => *destination,
            Self::Each(destination) => destination(key),
        }
    }
}

/// One call, which may take several operations.
pub(super) struct Context {
    running: Arc<Running>,
    timeout: Duration,
    deadline: Duration,
}

impl Context {
    pub fn start(running: Arc<Running>, timeout: Duration) -> Self {
        Self { deadline: running.shared().clock.now().saturating_add(timeout), running, timeout }
    }

    pub async fn run<K: Ord + Clone + Sync, V>(
        &self,
        keys: Vec<K>,
        operation: Operation<'_, K, V>,
    ) -> Outcomes<K, V> {
        let mut pending =
            BTreeMap::from_iter(keys.into_iter().map(|key| (key, History::default())));
        let mut outcomes = Outcomes::new();
        for attempt in 0.. {
            let keys = Vec::from_iter(pending.keys().cloned());
            for (key, result, is_from_leader) in self.attempt(&keys, &operation).await {
                let Some(history) = pending.get_mut(&key) else { continue };
                let outcome = match result {
                    Ok(value) => Ok(value),
                    Err(failure) => match history.add(failure, operation.effect, is_from_leader) {
                        Some(kind) => Err(history.error(kind, &(operation.action)(&key), "")),
                        None => continue,
                    },
                };
                pending.remove(&key);
                outcomes.insert(key, outcome);
            }
            if pending.is_empty() || !self.back_off(attempt).await {
                break;
            }
        }
        for (key, history) in pending {
            let error = history.time_out(&(operation.action)(&key), self.timeout);
            outcomes.insert(key, Err(error));
        }
        outcomes
    }

    /// An operation with one item.
    pub async fn run_one<V>(
        &self,
        (action, effect): (&str, Effect),
        destination: Destination<'_>,
        write: Write<'_>,
        read: &(dyn Fn(&Reply) -> Answer<V> + Sync),
    ) -> Result<V, Error> {
        let operation = Operation {
            action: &|()| action.into(),
            effect,
            to: To::One(destination),
            write: &|_, out| write(out),
            read: &|_, reply| Ok(Vec::from([((), read(reply)?)])),
        };
        let outcome = self.run(Vec::from([()]), operation).await.remove(&());
        outcome.unwrap_or_else(|| Err(History::default().time_out(action, self.timeout)))
    }

    /// Asks every broker until its reply shows a change that the controller has made, so that the
    /// caller's next call sees it too. The change stands in any case, so this is brief and cannot
    /// fail.
    pub async fn await_brokers(
        &self,
        write: Write<'_>,
        shows_change: &(dyn Fn(&Reply) -> Result<bool, connection::Error> + Sync),
    ) {
        let nodes = Vec::from_iter(self.shared().lock().0.cluster.brokers().map(|(_, node)| node));
        let deadline = self.deadline.min(self.shared().clock.now() + PROPAGATION_WAIT);
        let operation = Operation {
            action: &|_| String::new(),
            effect: Effect::Read,
            to: To::Each(|&node| Destination::Node(node)),
            write: &|_, out| write(out),
            read: &|nodes, reply| {
                let answer = shows_change(reply)?.then_some(()).ok_or(Cause::LeftOut);
                Ok(nodes.iter().map(|&node| (node, answer.clone())).collect())
            },
        };
        let brief = Self { running: Arc::clone(&self.running), timeout: self.timeout, deadline };
        brief.run(nodes, operation).await;
    }

    /// Gives each key its result, and whether a partition's leader was asked for it.
    async fn attempt<K: Ord + Clone + Sync, V>(
        &self,
        keys: &[K],
        operation: &Operation<'_, K, V>,
    ) -> Vec<(K, Result<V, Failure>, bool)> {
        let destinations = Vec::from_iter(keys.iter().map(|key| operation.to.destination(key)));
        let leaders = Leaders::look_up(self.shared(), self.deadline, &destinations).await;
        let (mut results, mut batches) = (Vec::new(), BTreeMap::<_, Vec<K>>::new());
        for (key, &destination) in keys.iter().zip(&destinations) {
            match leaders.resolve(destination) {
                Ok(resolved) => batches.entry(resolved).or_default().push(key.clone()),
                Err(failure) => results.push((key.clone(), Err(failure), false)),
            }
        }
        let mut exchanges = Vec::new();
        for (&destination, keys) in &batches {
            let write = move |out: &mut Writer<'_>| (operation.write)(keys, out);
            exchanges.push(async move { self.exchange(destination, &write).await });
        }
        let replies = join_all(exchanges).await;
        for (keys, reply) in batches.values().zip(replies) {
            for (key, result) in keys.iter().zip(read_answers(keys, reply, operation)) {
                let destination = operation.to.destination(key);
                if let Err(Failure { cause: Cause::Code(code, _), .. }) = result
                    && destination.is_misrouted(code)
                    && code != ErrorCode::COORDINATOR_LOAD_IN_PROGRESS
                {
                    let (mut state, now) = self.shared().lock();
                    state.forget(now, destination);
                }
                results.push((key.clone(), result, matches!(destination, Destination::Leader(..))));
            }
        }
        results
    }

    pub async fn exchange(
        &self,
        destination: Destination<'_>,
        write: Write<'_>,
    ) -> Result<Reply, Failure> {
        self.shared().exchange(destination, self.deadline, write).await
    }

    /// Says whether there is time for another attempt.
    async fn back_off(&self, attempt: u32) -> bool {
        let shared = self.shared();
        let until = shared.clock.now().saturating_add(shared.retry_backoff.after(attempt));
        shared.sleep_until(until.min(self.deadline)).await;
        shared.clock.now() < self.deadline
    }

    fn shared(&self) -> &Shared {
        self.running.shared()
    }
}

/// A result for each of `keys`. What a reply says of anything else is passed over.
fn read_answers<K: Ord, V>(
    keys: &[K],
    reply: Result<Reply, Failure>,
    operation: &Operation<'_, K, V>,
) -> Vec<Result<V, Failure>> {
    let answers = reply.and_then(|reply| match (operation.read)(keys, &reply) {
        Ok(answers) => Ok((BTreeMap::from_iter(answers), reply.peer)),
        Err(error) => Err(Failure { peer: reply.peer, cause: Cause::Unreadable(error) }),
    });
    match answers {
        Ok((mut answers, peer)) => {
            let answers = keys.iter().map(|key| answers.remove(key).unwrap_or(Err(Cause::LeftOut)));
            answers.map(|it| it.map_err(|cause| Failure { peer: peer.clone(), cause })).collect()
        }
        Err(failure) => keys.iter().map(|_| Err(failure.clone())).collect(),
    }
}

async fn join_all<F: Future>(futures: Vec<F>) -> Vec<F::Output> {
    let mut tasks = Vec::from_iter(futures.into_iter().map(|future| (Box::pin(future), None)));
    poll_fn(|cx| {
        for (future, output) in tasks.iter_mut().filter(|(_, output)| output.is_none()) {
            if let Poll::Ready(value) = future.as_mut().poll(cx) {
                *output = Some(value);
            }
        }
        if tasks.iter().all(|(_, output)| output.is_some()) {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    })
    .await;
    tasks.into_iter().filter_map(|(_, output)| output).collect()
}
