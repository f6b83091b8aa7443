//! One attempt: waiting for a route, writing a request, and waiting for its reply. It sends at
//! most one request, and ends by its deadline.

use std::{
    future::poll_fn,
    mem,
    ops::RangeInclusive,
    string::String,
    task::{Poll, Waker},
    time::Duration,
    vec::Vec,
};

use kafka_wire::{
    ApiKey, List, Message, Request, connection,
    messages::{MetadataRequest, metadata_request::MetadataRequestTopic},
};

use super::{
    Destination, Reply,
    failure::{Cause, Failure},
    routing::describe,
    state::{Shared, Stage, State, Waiter},
};
use crate::{Action, Cluster, Error, Heap, Route, Topics, network::Shared as _};

pub(super) type Written = Result<(), connection::Error>;
pub(super) type Write<'a> = &'a (dyn Fn(&mut Writer<'_>) -> Written + Sync);

/// A route that is ready for one request.
pub(super) struct Writer<'a> {
    cluster: &'a mut Cluster<Heap>,
    route: Route,
    now: Duration,
    request_timeout: Duration,
    time_left: Duration,
    written: Option<(ApiKey, Action, Vec<u8>)>,
}

impl Writer<'_> {
    /// For the request's `timeout_ms`. The broker gives up before we do, so that it can say why.
    pub fn timeout_ms(&self) -> i32 {
        let time = self.time_left.min(self.request_timeout) / 10 * 9;
        time.as_millis().try_into().unwrap_or(i32::MAX).max(1)
    }

    /// Sends a request at the highest of `versions` that the broker has.
    pub fn send<'r, R: Request<'r>>(
        &mut self,
        request: &R,
        versions: RangeInclusive<i16>,
    ) -> Written {
        let client = self.cluster.client(self.route).ok_or(connection::Error::NotReady)?;
        let version = client.version::<R>(versions)?;
        // A request that cannot be written is the caller's mistake, and must not end the connection.
        request.encoded_len(version)?;
        let (now, route, timeout) = (self.now, self.route, self.request_timeout);
        self.write(R::KEY, |cluster, buffer| {
            cluster.send(now, route, |client, config| {
                client.send(now, config, request, version, timeout, (), buffer).map(Some)
            })
        });
        Ok(())
    }

    /// Asks about these topics, or all, in such a way that the cluster learns from the reply too.
    /// The destination must be any broker.
    pub fn request_metadata(&mut self, names: Option<&[String]>) -> Written {
        let named = names.unwrap_or_default().iter();
        let named = named.map(|name| MetadataRequestTopic::new().with_name(Some(name)));
        let named = List::from_iterator(&named);
        MetadataRequest::new().with_topics(Some(named)).encoded_len(1)?;
        let (now, topics) = (self.now, names.map_or(Topics::All, |_| Topics::Named(named)));
        self.write(ApiKey::METADATA, |cluster, buffer| {
            cluster.request_metadata(now, topics, buffer)
        });
        Ok(())
    }

    fn write(
        &mut self,
        api: ApiKey,
        write: impl Fn(&mut Cluster<Heap>, &mut [u8]) -> Result<Option<Action>, Error>,
    ) {
        let mut buffer = Vec::new();
        let action = loop {
            match write(self.cluster, &mut buffer) {
                Err(Error::BufferTooSmall { needed }) => buffer.resize(needed, 0),
                other => break other.unwrap_or_default(),
            }
        };
        self.written = action.map(|action| (api, action, buffer));
    }
}

/// A caller's entry among the waiters. It leaves when the caller's future is dropped.
struct Entry<'a> {
    shared: &'a Shared,
    id: u64,
    since: Duration,
    deadline: Duration,
}

impl Shared {
    pub(super) async fn exchange(
        &self,
        destination: Destination<'_>,
        deadline: Duration,
        write: Write<'_>,
    ) -> Result<Reply, Failure> {
        let entry = self
            .enter(Stage::Routing { route: Route::ANY_BROKER, has_seen_metadata: false }, deadline);
        poll_fn(|cx| {
            entry.poll(cx.waker(), |state, now, stage| {
                entry.advance(state, now, stage, destination, write)
            })
        })
        .await
    }

    /// It ends early if the network does.
    pub(super) async fn sleep_until(&self, deadline: Duration) {
        let entry = self.enter(Stage::Sleeping, deadline);
        let step = |state: &mut State, now, _: &mut Stage| {
            (now >= deadline || state.end.is_some()).then_some(())
        };
        poll_fn(|cx| entry.poll(cx.waker(), step)).await;
    }

    fn enter(&self, stage: Stage, deadline: Duration) -> Entry<'_> {
        let (mut state, since) = self.lock();
        let id = state.next_waiter;
        state.next_waiter += 1;
        state.waiters.insert(id, Waiter { stage, deadline, waker: None });
        Entry { shared: self, id, since, deadline }
    }
}

impl Entry<'_> {
    fn poll<T>(
        &self,
        waker: &Waker,
        step: impl FnOnce(&mut State, Duration, &mut Stage) -> Option<T>,
    ) -> Poll<T> {
        let (mut state, now) = self.shared.lock();
        let mut stage = state.waiters.remove(&self.id).map_or(Stage::Sleeping, |it| it.stage);
        let outcome = step(&mut state, now, &mut stage);
        if outcome.is_none() {
            let waiter = Waiter { stage, deadline: self.deadline, waker: Some(waker.clone()) };
            state.waiters.insert(self.id, waiter);
        }
        drop(state);
        self.shared.notify();
        outcome.map_or(Poll::Pending, Poll::Ready)
    }

    /// Takes an exchange as far as it can go now, and gives its outcome once there is one.
    fn advance(
        &self,
        state: &mut State,
        now: Duration,
        stage: &mut Stage,
        destination: Destination<'_>,
        write: Write<'_>,
    ) -> Option<Result<Reply, Failure>> {
        let is_late = now >= self.deadline;
        let (peer, cause) = match (mem::replace(stage, Stage::Sleeping), &state.end) {
            (Stage::Done(outcome), _) => return Some(outcome),
            (stage, Some(reason)) => {
                let was_sent = matches!(stage, Stage::Sent { .. });
                (String::new(), Cause::NetworkEnded { reason: reason.clone(), was_sent })
            }
            (Stage::Sent { route, api, peer }, _) if is_late => {
                // Or the next call would wait behind a reply that may never come.
                state.cluster.close(route);
                if route == Route::ANY_BROKER {
                    state.cluster.ask_another_broker();
                }
                (peer, Cause::Unanswered(api))
            }
            (Stage::Routing { route, .. }, _) if is_late => {
                let (wanted, asked) = (destination.describe(), describe(&state.cluster, route));
                match asked.starts_with(&wanted) {
                    true => (asked, Cause::NotReady),
                    false => (std::format!("{wanted}, through {asked}"), Cause::NotReady),
                }
            }
            (Stage::Routing { has_seen_metadata, .. }, _) => {
                *stage = match self.send(state, now, destination, has_seen_metadata, write) {
                    Ok(next) => next,
                    Err(failure) => return Some(Err(failure)),
                };
                return None;
            }
            (unchanged, _) => {
                *stage = unchanged;
                return None;
            }
        };
        Some(Err(Failure { peer, cause }))
    }

    /// Sends the request if its route is ready, and gives the next stage.
    fn send(
        &self,
        state: &mut State,
        now: Duration,
        destination: Destination<'_>,
        has_seen_metadata: bool,
        write: Write<'_>,
    ) -> Result<Stage, Failure> {
        let Some(route) = state.route(now, destination, self.since, has_seen_metadata)? else {
            return Ok(Stage::Routing { route: Route::ANY_BROKER, has_seen_metadata });
        };
        if !state.cluster.poll_ready(now, route) {
            return Ok(Stage::Routing { route, has_seen_metadata });
        }
        let peer = describe(&state.cluster, route);
        let mut writer = Writer {
            cluster: &mut state.cluster,
            route,
            now,
            request_timeout: self.shared.request_timeout,
            time_left: self.deadline - now,
            written: None,
        };
        if let Err(error) = write(&mut writer) {
            return Err(Failure { peer, cause: Cause::Unwritable(error) });
        }
        // With nothing written, the cluster has failed the connection, and that ends the attempt.
        let Some((api, action, request)) = writer.written else {
            return Ok(Stage::Routing { route, has_seen_metadata });
        };
        state.outbox.push_back((action, request));
        Ok(Stage::Sent { route, api, peer })
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        self.shared.lock().0.waiters.remove(&self.id);
    }
}
