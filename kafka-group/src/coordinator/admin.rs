//! Describing and listing groups. Nothing here changes one.

use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;

use super::group::Group;
use super::step::{Shared, topic_names};
use super::{
    CONSUMER, ClassicDescription, ConsumerDescription, ConsumerMember, DescribeReply, GroupState,
    GroupType, GroupsRequest, ListReply, ListRequest, Listing,
};
use crate::code;

pub(super) fn describe(group: &Group) -> Result<ClassicDescription, i16> {
    let Group::Classic(group) = group else { return Err(code::GROUP_ID_NOT_FOUND) };
    let state = group.state();
    let mut stored = group.to_stored();
    if state != GroupState::Stable {
        stored.protocol = None;
        stored.members.iter_mut().for_each(|member| member.metadata.clear());
    }
    let super::ClassicState { generation, protocol_type, protocol, members, .. } = stored;
    Ok(ClassicDescription { state, generation, protocol_type, protocol, members })
}

pub(super) fn describe_consumer(
    group: &Group,
    shared: &Shared,
) -> Result<ConsumerDescription, i16> {
    let Group::Consumer(group) = group else { return Err(code::GROUP_ID_NOT_FOUND) };
    let members = group.members.iter().map(|(id, member)| ConsumerMember {
        id: id.clone(),
        metadata: member.to_metadata(),
        current: member.current.clone(),
        target: group.targets.get(id).cloned().unwrap_or_default(),
    });
    let members: Vec<_> = members.collect();
    Ok(ConsumerDescription {
        state: group.state(),
        epoch: group.epoch.epoch,
        target_epoch: group.target_epoch.epoch,
        assignor: group.assignor(shared).name().into(),
        topic_names: topic_names(&members, shared),
        members,
    })
}

pub(super) fn list<'a>(
    groups: impl Iterator<Item = (&'a String, &'a Group)>,
    request: &ListRequest,
) -> ListReply {
    let normalized = |filter: &[String]| -> BTreeSet<String> {
        filter.iter().map(|name| name.trim().to_ascii_lowercase()).collect()
    };
    let (states, types) = (normalized(&request.states), normalized(&request.types));
    let passes = |filter: &BTreeSet<String>, name: &str| {
        filter.is_empty() || filter.contains(&name.to_ascii_lowercase())
    };
    let listings = groups.filter_map(|(id, group)| {
        let (group_type, state, protocol_type) = match group {
            Group::Dead => return None,
            Group::Classic(group) => (GroupType::Classic, group.state(), &*group.protocol_type),
            Group::Consumer(group) => (GroupType::Consumer, group.state(), CONSUMER),
            #[cfg(feature = "share")]
            Group::Share(group) => (GroupType::Share, group.state(), "share"),
        };
        (passes(&states, state.name()) && passes(&types, group_type.name())).then(|| Listing {
            group: id.clone(),
            protocol_type: protocol_type.into(),
            state,
            group_type,
        })
    });
    ListReply { error: 0, groups: listings.collect() }
}

/// Answers once for each distinct group, so that a small request cannot ask for a huge reply.
pub(super) fn describe_each<T>(
    request: GroupsRequest,
    describe: impl Fn(&str) -> Result<T, i16>,
) -> DescribeReply<T> {
    let mut seen = BTreeSet::new();
    let ids = request.groups.into_iter().filter(|id| seen.insert(id.clone()));
    DescribeReply { groups: ids.map(|id| (id.clone(), describe(&id))).collect() }
}
