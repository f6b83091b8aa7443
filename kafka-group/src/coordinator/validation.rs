//! The checks of a request that need no group, and so come before anything is changed.

use super::reply::Refusal;
use super::request::STATIC_LEAVE_EPOCH;
use super::step::Shared;
use super::{ConsumerHeartbeatRequest, Identity, JoinRequest};
use crate::code;

/// Clients have a handful. Each takes some twenty times its size in the request.
const MAX_PROTOCOLS: usize = 100;
/// The reply to every member has a copy of the protocol type.
const MAX_PROTOCOL_TYPE: usize = 1024;

pub(super) fn validate_join(request: &JoinRequest) -> Result<(), i16> {
    let fits = request.protocols.len() <= MAX_PROTOCOLS
        && request.protocol_type.len() <= MAX_PROTOCOL_TYPE;
    if fits { Ok(()) } else { Err(code::INVALID_REQUEST) }
}

pub(super) fn require_id(group: &str) -> Result<(), i16> {
    if group.is_empty() { Err(code::INVALID_GROUP_ID) } else { Ok(()) }
}

pub(super) fn validate_heartbeat(
    request: &ConsumerHeartbeatRequest,
    shared: &Shared,
) -> Result<(), Refusal> {
    let Identity { member_id, instance_id } = &request.member;
    let needs_no_id = request.can_receive_id && matches!(request.epoch, 0 | STATIC_LEAVE_EPOCH);
    require(needs_no_id || filled(member_id), "The member id must not be empty.")?;
    require(filled(&request.group), "The group id must not be empty.")?;
    require(instance_id.as_deref().is_none_or(filled), "An instance id must not be empty.")?;
    require(request.rack.as_deref().is_none_or(filled), "A rack must not be empty.")?;
    require(request.epoch >= STATIC_LEAVE_EPOCH, "The member epoch must not be below -2.")?;
    require(
        request.epoch != STATIC_LEAVE_EPOCH || instance_id.is_some(),
        "Epoch -2 needs an instance id.",
    )?;
    if request.epoch == 0 {
        require(request.rebalance_timeout_ms.is_some(), "A join needs a rebalance timeout.")?;
        let owns_nothing = request.owned.as_ref().is_some_and(|owned| owned.is_empty());
        require(owns_nothing, "A join needs an empty list of owned partitions.")?;
        let subscribes = request.topics.is_some() || request.regex.is_some();
        require(subscribes, "A join needs topic names or a pattern.")?;
    }
    match &request.assignor {
        Some(name) if shared.assignor(name).is_none() => Err(Refusal::new(
            code::UNSUPPORTED_ASSIGNOR,
            "There is no server assignor of that name.",
        )),
        _ => Ok(()),
    }
}

#[cfg(feature = "share")]
pub(super) fn validate_share_heartbeat(
    request: &super::ShareHeartbeatRequest,
) -> Result<(), Refusal> {
    let is_short = request.member_id.encode_utf16().count() <= 36;
    require(filled(&request.member_id) && is_short, "A member id has 1 to 36 characters.")?;
    require(filled(&request.group), "The group id must not be empty.")?;
    require(request.rack.as_deref().is_none_or(filled), "A rack must not be empty.")?;
    require(request.epoch >= -1, "The member epoch must not be below -1.")?;
    let subscribes = request.topics.as_ref().is_some_and(|topics| !topics.is_empty());
    require(request.epoch != 0 || subscribes, "A join needs topic names.")
}

fn require(holds: bool, message: &'static str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal::new(code::INVALID_REQUEST, message)) }
}

fn filled(text: &str) -> bool {
    !text.trim_ascii().is_empty()
}

/// Checks that the request's pattern, if it has one, can be evaluated.
pub(super) fn check_regex(
    request: &ConsumerHeartbeatRequest,
    shared: &Shared,
) -> Result<(), Refusal> {
    let pattern = request.regex.as_deref().filter(|pattern| !pattern.is_empty());
    match pattern.and_then(|pattern| shared.topics.pattern_refusal(pattern)) {
        Some(message) => Err(Refusal::new(code::INVALID_REGULAR_EXPRESSION, message)),
        None => Ok(()),
    }
}
