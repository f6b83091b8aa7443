//! Getting a producer id, without a transactional id. It is asked for when a batch needs it, so a refusal is never final.

use core::time::Duration;

use kafka_cluster::{Action, Error, Route};
use kafka_wire::{
    ErrorCode,
    messages::{InitProducerIdRequest, InitProducerIdResponse},
};

use crate::{
    machine::{
        Producer, Ticket,
        producer_id::{Identity, ProducerId},
    },
    outcome::Cause,
    storage::Storage,
};

impl<S: Storage> Producer<S> {
    pub(super) fn poll_producer_id(
        &mut self,
        now: Duration,
        buffer: &mut [u8],
    ) -> Result<Option<Action>, Error> {
        let ProducerId::Missing { not_before, failures } = self.producer_id else {
            return Ok(None);
        };
        if !self.tuning.is_idempotent() || self.active.is_empty() {
            return Ok(None);
        }
        if now < not_before {
            self.wake_at(not_before);
            return Ok(None);
        }
        let (timeout, mut is_offered) = (self.cluster.config().request_timeout(), true);
        let action = self.cluster.send(now, Route::ANY_BROKER, |client, config| {
            let Ok(version) = client.version::<InitProducerIdRequest<'_>>(0..=5) else {
                is_offered = false;
                return Ok(None);
            };
            let request = InitProducerIdRequest::new().with_transactional_id(None);
            let request = request.with_transaction_timeout_ms(i32::MAX);
            client
                .send(now, config, &request, version, timeout, Ticket::ProducerId, buffer)
                .map(Some)
        })?;
        if action.is_some() {
            self.producer_id = ProducerId::Asked { failures };
        } else if !is_offered {
            self.fail_unnumbered(Cause::NoIdempotence);
        }
        Ok(action)
    }

    /// With no response, the request was lost.
    pub(super) fn handle_producer_id(
        &mut self,
        now: Duration,
        response: Option<InitProducerIdResponse<'_>>,
    ) {
        let ProducerId::Asked { failures } = self.producer_id else { return };
        match response.map(|it| {
            (
                ErrorCode::new(it.error_code()),
                Identity::given(it.producer_id(), it.producer_epoch()),
            )
        }) {
            Some((ErrorCode::NONE, Some(identity))) => {
                self.producer_id = ProducerId::Held(identity);
                return;
            }
            Some((code, ..)) if !code.is_retriable() => {
                self.fail_unnumbered(Cause::NoProducerId(code))
            }
            _ => {}
        }
        let not_before = now.saturating_add(self.cluster.retry_backoff(failures));
        self.producer_id = ProducerId::Missing { not_before, failures: failures.saturating_add(1) };
    }

    /// Fails the batches that wait for the id.
    fn fail_unnumbered(&mut self, cause: Cause) {
        self.fail_waiting(cause, |batch| batch.part.is_none());
        self.wake_at(Duration::ZERO);
    }
}
