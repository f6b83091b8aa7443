//! What a coordinator's reply, or its loss, means for the transaction.

use core::time::Duration;

use kafka_cluster::Route;
use kafka_wire::{
    ApiKey, ErrorCode,
    connection::{self, Reply},
    messages::{
        AddOffsetsToTxnResponse, AddPartitionsToTxnResponse, EndTxnResponse,
        InitProducerIdResponse, TxnOffsetCommitResponse,
    },
};

use crate::{
    machine::{
        Producer, Ticket,
        producer_id::{Identity, ProducerId},
        transaction::{Api, Attempts, Phase, Protocol},
    },
    outcome::Obstacle,
    storage::Storage,
    transaction::{Reason, Remedy},
};

/// A coordinator is busy for a few milliseconds after each transaction, while it writes the markers.
/// The usual back-off would be many times as long.
const FIRST_WAIT_FOR_MARKERS: Duration = Duration::from_millis(2);

impl<S: Storage> Producer<S> {
    pub(super) fn handle_coordinator_reply(
        &mut self,
        now: Duration,
        api: Api,
        reply: &Reply<'_, Ticket>,
    ) -> Result<(), connection::Error> {
        let code = match api {
            Api::InitProducerId => self.read_producer_id(&reply.decode()?),
            Api::AddPartitions => self.read_added_partitions(&reply.decode()?),
            Api::AddOffsets => self.read_added_group(&reply.decode()?),
            Api::CommitOffsets => self.read_committed_offsets(&reply.decode()?),
            Api::End => self.read_end(&reply.decode()?),
        };
        self.transaction.attempts.in_flight = None;
        match code {
            ErrorCode::NONE => self.transaction.attempts = Attempts::NONE,
            _ if code.is_retriable() => self.retry_request(now, api, Obstacle::Answer(code)),
            // The coordinator may have stored the end before it failed, and it accepts a repeat.
            ErrorCode::UNKNOWN_SERVER_ERROR if api == Api::End => {
                self.retry_request(now, api, Obstacle::Answer(code));
            }
            _ => self.handle_refusal(now, api, code),
        }
        self.revision += 1;
        Ok(())
    }

    /// The request may or may not have taken effect, or may yet. It is sent again.
    pub(super) fn handle_coordinator_loss(&mut self, now: Duration, api: Api) {
        self.transaction.attempts.in_flight = None;
        if api == Api::CommitOffsets {
            self.offsets.lost_in = self.transaction.number;
        }
        self.retry_request(now, api, Obstacle::NoReply);
    }

    /// A broker has said who a coordinator is, or why it cannot.
    pub(super) fn handle_lookup(&mut self, route: Route, found: Result<i32, ErrorCode>) {
        let Err(code) = found else { return };
        let reason = Reason::Refused { api: ApiKey::FIND_COORDINATOR, code };
        if code.is_retriable() || code == ErrorCode::UNKNOWN_SERVER_ERROR {
            self.transaction.attempts.last = Some(Obstacle::Answer(code));
        } else if route == self.transaction.coordinator {
            self.transaction.die(Remedy::Stop, reason);
        } else if self.offsets.is_pending() {
            self.transaction.fail(reason);
        }
        self.revision += 1;
    }

    fn read_producer_id(&mut self, response: &InitProducerIdResponse<'_>) -> ErrorCode {
        let identity = Identity::given(response.producer_id(), response.producer_epoch());
        match (ErrorCode::new(response.error_code()), identity) {
            (ErrorCode::NONE, None) => ErrorCode::UNKNOWN_SERVER_ERROR,
            (ErrorCode::NONE, Some(identity)) => {
                self.producer_id = ProducerId::Held(identity);
                self.transaction.protocol = self.offered_protocol();
                self.transaction.needs_new_epoch = false;
                ErrorCode::NONE
            }
            (code, _) => code,
        }
    }

    fn read_added_partitions(&mut self, response: &AddPartitionsToTxnResponse<'_>) -> ErrorCode {
        let topics = response.results_by_topic_v3_and_below();
        let answers = topics.iter().flat_map(|topic| topic.results_by_partition());
        let code = summarize(answers.map(|answer| answer.partition_error_code()));
        for topic in topics.iter().filter(|_| code == ErrorCode::NONE) {
            let Some(index) = self.topics.find(topic.name()) else { continue };
            for answer in topic.results_by_partition() {
                let partitions = &mut self.topics[index].partitions;
                if let Some(partition) = partitions.get_mut(answer.partition_index() as usize) {
                    partition.added_to = self.transaction.number;
                }
            }
        }
        code
    }

    fn read_added_group(&mut self, response: &AddOffsetsToTxnResponse<'_>) -> ErrorCode {
        let code = ErrorCode::new(response.error_code());
        if code == ErrorCode::NONE {
            self.offsets.added_to = self.transaction.number;
        }
        code
    }

    fn read_committed_offsets(&mut self, response: &TxnOffsetCommitResponse<'_>) -> ErrorCode {
        let answers = || response.topics().into_iter().flat_map(|topic| topic.partitions());
        match summarize(answers().map(|answer| answer.error_code())) {
            ErrorCode::NONE if answers().count() < self.offsets.partition_count() => {
                ErrorCode::UNKNOWN_SERVER_ERROR
            }
            ErrorCode::NONE => {
                self.offsets.clear();
                ErrorCode::NONE
            }
            code => code,
        }
    }

    fn read_end(&mut self, response: &EndTxnResponse<'_>) -> ErrorCode {
        let is_abort = matches!(self.transaction.phase, Phase::Aborting { .. });
        let next = match ErrorCode::new(response.error_code()) {
            ErrorCode::NONE => Identity::given(response.producer_id(), response.producer_epoch()),
            // No partition was ever added, so there is nothing to abort.
            ErrorCode::INVALID_TXN_STATE if is_abort => None,
            code => return code,
        };
        let is_switching = self.offered_protocol() != self.transaction.protocol;
        let transaction = &mut self.transaction;
        match (transaction.protocol, next) {
            (Protocol::Kip890, Some(next)) => {
                self.producer_id = ProducerId::Held(next);
                transaction.needs_new_epoch = is_switching;
            }
            (Protocol::Kip890, None) => transaction.needs_new_epoch = true,
            // An aborted transaction may have left gaps in its sequences.
            (Protocol::BeforeKip890, _) => transaction.needs_new_epoch |= is_abort || is_switching,
        }
        self.finish_transaction();
        ErrorCode::NONE
    }

    /// A broker offers the new versions of the requests even if the cluster has the feature off.
    fn offered_protocol(&self) -> Protocol {
        let client = self.cluster.client(self.transaction.coordinator);
        match client.map_or(0, |client| client.versions().transaction_version()) {
            2.. => Protocol::Kip890,
            _ => Protocol::BeforeKip890,
        }
    }

    fn retry_request(&mut self, now: Duration, api: Api, obstacle: Obstacle) {
        let failures = self.transaction.attempts.failures;
        let mut wait = self.cluster.retry_backoff(failures);
        match obstacle {
            Obstacle::Answer(ErrorCode::CONCURRENT_TRANSACTIONS) => {
                wait = wait.min(FIRST_WAIT_FOR_MARKERS.saturating_mul(1 << failures.min(16)));
            }
            Obstacle::Answer(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => {
                self.cluster.refresh_metadata()
            }
            // The request may have taken effect. Even COORDINATOR_LOAD_IN_PROGRESS can follow the
            // write, if the coordinator has moved away and back.
            _ => {
                self.transaction.needs_new_epoch = true;
                if let Phase::CommitSent { is_in_doubt } = &mut self.transaction.phase {
                    *is_in_doubt = true;
                }
            }
        }
        if let Obstacle::Answer(ErrorCode::NOT_COORDINATOR | ErrorCode::COORDINATOR_NOT_AVAILABLE) =
            obstacle
        {
            self.cluster.forget_coordinator(self.route_for(api));
        }
        self.transaction.attempts = Attempts {
            in_flight: None,
            not_before: now.saturating_add(wait),
            failures: failures.saturating_add(1),
            last: Some(obstacle),
        };
    }

    fn handle_refusal(&mut self, now: Duration, api: Api, code: ErrorCode) {
        let (transaction, refused) =
            (&mut self.transaction, Reason::Refused { api: api.key(), code });
        transaction.attempts = Attempts::NONE;
        match (api, code) {
            (
                Api::CommitOffsets,
                ErrorCode::ILLEGAL_GENERATION
                | ErrorCode::UNKNOWN_MEMBER_ID
                | ErrorCode::REBALANCE_IN_PROGRESS
                | ErrorCode::GROUP_ID_NOT_FOUND
                | ErrorCode::FENCED_INSTANCE_ID
                | ErrorCode::STALE_MEMBER_EPOCH,
            ) => transaction.fail(Reason::StaleMember),
            // Only the transaction's coordinator can say that we are fenced, and the abort asks it.
            (Api::CommitOffsets, _) => transaction.fail(refused),
            // An earlier attempt may have raised the epoch, and a coordinator that has moved since may
            // not know the repeat. One broker's restart is enough for that.
            (
                Api::InitProducerId,
                ErrorCode::PRODUCER_FENCED | ErrorCode::INVALID_PRODUCER_EPOCH,
            ) if transaction.needs_new_epoch => {
                transaction.die(Remedy::StartAfresh, refused);
            }
            // Before KIP-890, a timeout looks the same as a successor. Asking for a new epoch would
            // abort that successor's transaction, so this producer never does.
            (_, ErrorCode::PRODUCER_FENCED | ErrorCode::INVALID_PRODUCER_EPOCH) => {
                let is_overdue = transaction.is_overdue(now, self.tuning.transaction_timeout);
                match is_overdue && transaction.protocol == Protocol::BeforeKip890 {
                    true => transaction.die(Remedy::StartAfresh, Reason::TimedOut),
                    false => transaction.die(Remedy::Stop, Reason::Fenced),
                }
            }
            (_, ErrorCode::INVALID_PRODUCER_ID_MAPPING)
            | (Api::InitProducerId, ErrorCode::UNKNOWN_SERVER_ERROR) => {
                transaction.die(Remedy::StartAfresh, refused);
            }
            (_, ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED) | (Api::InitProducerId, _) => {
                transaction.die(Remedy::Stop, refused);
            }
            (Api::End, ErrorCode::INVALID_TXN_STATE | ErrorCode::TRANSACTION_ABORTABLE)
                if transaction.phase == (Phase::CommitSent { is_in_doubt: false }) =>
            {
                transaction.phase = Phase::Failed(refused);
            }
            (Api::End, _) => transaction.die(Remedy::StartAfresh, refused),
            (Api::AddPartitions | Api::AddOffsets, _) => transaction.fail(refused),
        }
    }
}

/// The code that decides for a reply that has one for each partition: a lasting refusal before a
/// passing one. A reply with no partition has answered nothing.
fn summarize(codes: impl Iterator<Item = i16>) -> ErrorCode {
    let weight = |code: &ErrorCode| match *code {
        ErrorCode::NONE => 0,
        ErrorCode::OPERATION_NOT_ATTEMPTED => 1,
        _ if code.is_retriable() => 2,
        _ => 3,
    };
    codes.map(ErrorCode::new).max_by_key(weight).unwrap_or(ErrorCode::UNKNOWN_SERVER_ERROR)
}
