//! What the host calls: bytes and time.

use core::time::Duration;

use kafka_cluster::{Action, Disconnect, Error, Link, Machine, Received, Route, Transmit};
use kafka_wire::connection::{self, Reply};

use super::metadata::release_sequences;
use crate::{
    config::Acks,
    event::Event,
    machine::{Lifecycle, Producer, Ticket},
    storage::{Buffer, Storage},
};

impl<S: Storage> Machine for Producer<S> {
    fn poll_transmit(
        &mut self,
        now: Duration,
        buffer: &mut [u8],
    ) -> Result<Option<Transmit<'_>>, Error> {
        // Finding the next batch is a pass over the active partitions, which a host that polls after
        // each record must be spared. Fixed tables are short, and a transaction has calls of its own.
        let can_settle = S::Buffer::FIXED_LEN.is_none() && !self.transaction.is_on();
        self.is_settled &= can_settle && self.poll_timeout().is_none_or(|at| at > now);
        self.cluster.handle_timeout(now);
        let action = self.poll_action(now, buffer);
        self.is_settled = can_settle && matches!(action, Ok(None));
        let action = action?;
        Ok(action.map(|action| self.cluster.transmit(action)))
    }

    fn poll_timeout(&self) -> Option<Duration> {
        let closing = match self.lifecycle {
            Lifecycle::Running => None,
            Lifecycle::Closing { deadline } => Some(deadline),
            Lifecycle::Stopped => return None,
        };
        let times = [self.deadline, closing, self.topics.next_sweep(), self.cluster.poll_timeout()];
        times.into_iter().flatten().min()
    }

    fn handle_connected(&mut self, now: Duration, link: Link, entropy: [u8; 16]) {
        self.is_settled = false;
        self.cluster.handle_connected(now, link, entropy);
    }

    fn handle_closed(&mut self, now: Duration, link: Link, cause: Disconnect) {
        self.is_settled = false;
        self.cluster.handle_closed(now, link, cause);
        self.take_losses(now);
    }

    fn frame_len(&mut self, now: Duration, link: Link, received: &[u8]) -> Option<usize> {
        self.cluster.frame_len(now, link, received)
    }

    #[cfg(feature = "sasl-oauthbearer")]
    fn handle_token(&mut self, now: Duration, answer: kafka_cluster::TokenAnswer<'_>) {
        self.is_settled = false;
        self.cluster.handle_token(now, answer);
    }

    fn is_stopped(&self) -> bool {
        self.lifecycle == Lifecycle::Stopped
    }
}

impl<S: Storage> Producer<S> {
    /// Takes one frame, and keeps nothing of it. Of a frame that is larger than its buffer, the host
    /// passes as much as fits and discards the rest.
    pub fn handle_frame(&mut self, now: Duration, link: Link, frame: &[u8]) {
        self.is_settled = false;
        match self.cluster.handle_frame(now, link, frame) {
            Some(Received::Reply { route, reply, .. }) => {
                if let Err(error) = self.handle_reply(now, &reply) {
                    self.handle_unreadable(now, route, &reply, error);
                }
            }
            Some(Received::Metadata(metadata)) => self.handle_metadata(now, &metadata),
            Some(Received::Coordinator { route, found, .. }) => self.handle_lookup(route, found),
            Some(Received::Full(error)) => self.notice = Some(Event::Full(error)),
            Some(Received::TooLarge { needed, .. }) => {
                self.notice = Some(Event::ReplyTooLarge { needed })
            }
            _ => {}
        }
        self.take_losses(now);
    }

    fn handle_reply(
        &mut self,
        now: Duration,
        reply: &Reply<'_, Ticket>,
    ) -> Result<(), connection::Error> {
        match reply.tag() {
            Ticket::ProducerId => self.handle_producer_id(now, Some(reply.decode()?)),
            Ticket::Produce { request, .. } if self.tuning.acks == Acks::None => {
                self.handle_passed(request)
            }
            Ticket::Produce { request, batches } => {
                self.handle_produced(now, request, batches, &reply.decode()?)
            }
            Ticket::Transaction(api) => self.handle_coordinator_reply(now, api, reply)?,
        }
        Ok(())
    }

    fn handle_unreadable(
        &mut self,
        now: Duration,
        route: Route,
        reply: &Reply<'_, Ticket>,
        error: connection::Error,
    ) {
        if reply.missing() > 0 {
            self.notice = Some(Event::ReplyTooLarge { needed: reply.frame_len() });
        }
        self.handle_no_reply(now, reply.tag());
        self.cluster.reject(now, route, error);
    }

    fn handle_no_reply(&mut self, now: Duration, ticket: Ticket) {
        match ticket {
            Ticket::ProducerId => self.handle_producer_id(now, None),
            Ticket::Produce { request, .. } => self.handle_lost(now, request),
            Ticket::Transaction(api) => self.handle_coordinator_loss(now, api),
        }
    }

    /// Says whether a connection had ended.
    fn take_losses(&mut self, now: Duration) -> bool {
        let mut has_any = false;
        while let Some(event) = self.cluster.poll_event() {
            (has_any, self.is_settled) = (true, false);
            if let kafka_cluster::Event::Lost(ticket) = event {
                self.handle_no_reply(now, ticket);
            }
        }
        has_any
    }

    fn poll_action(&mut self, now: Duration, buffer: &mut [u8]) -> Result<Option<Action>, Error> {
        self.take_losses(now);
        loop {
            // Handshakes and closes go first, so that no request follows a connection that has failed.
            if let Some(action) = self.cluster.poll_action(now, buffer)? {
                return Ok(Some(action));
            }
            if let Some(action) = self.poll_request(now, buffer)? {
                return Ok(Some(action));
            }
            if !self.take_losses(now) {
                return self.cluster.poll_action(now, buffer);
            }
        }
    }

    fn poll_request(&mut self, now: Duration, buffer: &mut [u8]) -> Result<Option<Action>, Error> {
        match self.lifecycle {
            Lifecycle::Closing { deadline } if now >= deadline => self.stop(),
            _ => {}
        }
        if self.lifecycle == Lifecycle::Stopped {
            return Ok(None);
        }
        if !self.is_settled
            && let Some(action) = self.poll_produce(now, buffer)?
        {
            return Ok(Some(action));
        }
        if self.transaction.is_on()
            && let Some(action) = self.poll_transaction(now, buffer)?
        {
            return Ok(Some(action));
        }
        if let Lifecycle::Closing { deadline } = &mut self.lifecycle
            && self.active.is_empty()
        {
            if !self.transaction.is_ending() {
                self.stop();
                return Ok(None);
            }
            // By then the coordinator has ended the transaction itself.
            *deadline = now.saturating_add(self.tuning.transaction_timeout).min(*deadline);
        }
        let release =
            |topic: &_| release_sequences(topic, &mut self.producer_id, &mut self.transaction);
        if self.topics.sweep(now, self.tuning.metadata_max_idle, release) {
            self.batches.drop_spares();
            // A sender that still waits for its topic must ask again, or that would be forgotten.
            self.revision += 1;
        }
        match self.poll_producer_id(now, buffer)? {
            None => self.poll_metadata(now, buffer),
            action => Ok(action),
        }
    }
}
