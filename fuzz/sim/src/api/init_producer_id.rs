use kafka_wire::ErrorCode;
use kafka_wire::messages::{InitProducerIdRequest, InitProducerIdResponse};

use super::{Answer, Call, Failure};
use crate::Cluster;

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: InitProducerIdRequest<'_> = call.request.decode()?;
    let response = InitProducerIdResponse::new();
    if request.transactional_id().is_some() {
        let code = ErrorCode::INVALID_REQUEST.code();
        return call.reply(&response.with_error_code(code).with_producer_epoch(-1));
    }
    cluster.next_producer += 1;
    call.reply(&response.with_producer_id(cluster.next_producer))
}
