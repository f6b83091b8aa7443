//! The tracker's requests as those of a member, on `kafka-wire`.

use core::time::Duration;

use kafka_offsets::tracker::{Ticket, Tracker};
use kafka_offsets::wire::client::Requester;
use kafka_wire::ErrorCode;
use kafka_wire::connection::{self, Reply};

use crate::Storage;
use crate::member::{Member, Protocol};

/// Who sends the tracker's requests: the member in its present generation, or else just the group.
///
/// Keep the generation of [`Member::identity`] with the request's ticket, for
/// [`handle_offsets_response`].
pub fn requester<S: Storage>(member: &Member<S>) -> Requester<'_> {
    let (requester, identity) = (Requester::new(member.group_id()), member.identity());
    if identity.generation < 0 {
        return requester;
    }
    match identity.protocol {
        Protocol::Classic => requester.with_generation(identity.member_id, identity.generation),
        _ => requester.with_member_epoch(identity.member_id, identity.generation),
    }
    .with_instance_id(identity.instance_id)
}

/// Gives the tracker the reply to a request that was sent in `generation`, and the member any error
/// in it that concerns the group, such as a rebalance or a coordinator that has moved.
pub fn handle_offsets_response<S: Storage, O: kafka_offsets::Storage, Tag: Copy>(
    now: Duration,
    ticket: Ticket,
    generation: i32,
    reply: &Reply<'_, Tag>,
    member: &mut Member<S>,
    tracker: &mut Tracker<O>,
) -> Result<(), connection::Error> {
    match tracker.handle_response(now, ticket, reply)? {
        // The coordinator could not write to its log in time, as when it has lost its partition.
        Some(code) if ErrorCode::new(code) == ErrorCode::REQUEST_TIMED_OUT => {
            member.forget_coordinator(now);
        }
        Some(code) => member.handle_commit_error(now, generation, code),
        None => {}
    }
    Ok(())
}
