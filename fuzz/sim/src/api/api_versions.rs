use kafka_wire::connection::Offer;

use super::{Answer, Call, Failure};
use crate::Cluster;

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let offer = Offer::new(&cluster.offer).with_identity(&cluster.id, call.node);
    let mut frame = vec![0; 64 + cluster.id.len() + 8 * cluster.offer.len()];
    let len = call.request.answer_api_versions(&offer, &mut frame)?;
    frame.truncate(len);
    Ok(Answer::Frame(frame))
}
