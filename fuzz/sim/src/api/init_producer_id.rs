use kafka_wire::ErrorCode;
use kafka_wire::messages::{InitProducerIdRequest, InitProducerIdResponse};

use super::transactions::code_for;
use super::{Answer, Call, Failure};
use crate::Cluster;
use crate::transactions::Producer;

const FIRST_WITH_PRODUCER_FENCED: i16 = 4;

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: InitProducerIdRequest<'_> = call.request.decode()?;
    let claims = match (request.producer_id(), request.producer_epoch()) {
        (-1, -1) => Ok(None),
        (-1, _) | (_, -1) => Err(ErrorCode::INVALID_REQUEST),
        (id, epoch) => Ok(Some(Producer::new(id, epoch))),
    };
    let result = claims.and_then(|claims| match request.transactional_id() {
        Some(id) => {
            cluster.init_transactions(call.node, id, claims, request.transaction_timeout_ms())
        }
        None => Ok(cluster.transactions.producer_ids.allocate()),
    });
    let producer = result.unwrap_or(Producer::new(-1, -1));
    let response = InitProducerIdResponse::new()
        .with_error_code(code_for(result, call.version() >= FIRST_WITH_PRODUCER_FENCED))
        .with_producer_id(producer.id())
        .with_producer_epoch(producer.epoch());
    call.reply(&response)
}
