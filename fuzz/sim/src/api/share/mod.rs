//! The share APIs that the coordinator does not serve by itself, and what ShareFetch and
//! ShareAcknowledge have in common.

pub(super) mod acknowledge;
pub(super) mod fetch;
pub(super) mod offsets;

use std::collections::BTreeMap;

use kafka_wire::{ErrorCode, List};

use super::Call;
use crate::Cluster;
use crate::share::{AckType, Acknowledgement, Member, Partition};

const MAX_MEMBER_ID_LEN: usize = 36;

/// An acknowledgement batch as it was sent: the first offset, the last, and the types.
type Batch<'a> = (i64, i64, List<'a, i8>);

/// Who sent a request, if the cluster serves it at all.
fn sender(cluster: &Cluster, group: Option<&str>, id: Option<&str>) -> Result<Member, ErrorCode> {
    if !cluster.settings.share.is_enabled() {
        return Err(ErrorCode::UNSUPPORTED_VERSION);
    }
    let group = group.filter(|group| (1..=i16::MAX as usize).contains(&group.len()));
    let id = id.filter(|id| (1..=MAX_MEMBER_ID_LEN).contains(&id.encode_utf16().count()));
    let (group, id) = group.zip(id).ok_or(ErrorCode::INVALID_REQUEST)?;
    Ok(Member { group: group.into(), id: id.into() })
}

/// Applies each partition's acknowledgements, and gives each one's outcome.
fn acknowledge_all<'a>(
    cluster: &mut Cluster,
    call: &Call<'_>,
    member: &Member,
    may_renew: bool,
    partitions: impl Iterator<Item = (Partition, impl Iterator<Item = Batch<'a>>)>,
) -> BTreeMap<Partition, ErrorCode> {
    // Of a partition that is named twice, the later entry counts.
    let read = partitions.map(|(partition, batches)| (partition, read_batches(batches, may_renew)));
    let outcomes = BTreeMap::from_iter(read).into_iter().map(|(partition, read)| {
        let outcome = read.and_then(|it| cluster.acknowledge(call.node, member, partition, &it));
        (partition, outcome.err().unwrap_or(ErrorCode::NONE))
    });
    outcomes.collect()
}

fn read_batches<'a>(
    batches: impl Iterator<Item = Batch<'a>>,
    may_renew: bool,
) -> Result<Vec<Acknowledgement>, ErrorCode> {
    let (mut read, mut previous_last) = (Vec::<Acknowledgement>::new(), -1);
    for (first, last, types) in batches {
        // A batch that starts on the last offset of the one before passes here, as on Kafka.
        let is_ordered = previous_last <= first && first <= last && last < i64::MAX;
        if !is_ordered || types.len() != 1 && last.abs_diff(first) + 1 != types.len() as u64 {
            return Err(ErrorCode::INVALID_REQUEST);
        }
        previous_last = last;
        for (offset, code) in (first..=last).zip(types) {
            let ack_type = match code {
                0 => AckType::Gap,
                1 => AckType::Accept,
                2 => AckType::Release,
                3 => AckType::Reject,
                4 if may_renew => AckType::Renew,
                _ => return Err(ErrorCode::INVALID_REQUEST),
            };
            let end = if types.len() == 1 { last + 1 } else { offset + 1 };
            match read.last_mut() {
                Some(it) if (it.offsets.end, it.ack_type) == (offset, ack_type) => {
                    it.offsets.end = end;
                }
                _ => read.push(Acknowledgement { offsets: offset..end, ack_type }),
            }
        }
    }
    Ok(read)
}

/// Groups the entries of sorted partitions by topic, as replies list them.
fn by_topic<T>(entries: impl Iterator<Item = (Partition, T)>) -> Vec<([u8; 16], Vec<T>)> {
    let mut topics: Vec<(_, Vec<T>)> = Vec::new();
    for ((id, _), entry) in entries {
        match topics.last_mut() {
            Some((last, entries)) if *last == id => entries.push(entry),
            _ => topics.push((id, vec![entry])),
        }
    }
    topics
}
