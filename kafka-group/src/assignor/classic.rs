//! The classic leader's job, from subscription blobs to assignment blobs.

use core::iter;

use super::blob::LATEST_VERSION;
use super::claims::{Claims, Owners};
use super::numbering::{Numbering, RACKLESS};
use super::scratch::{name_capacity, words};
use super::subscribers::SubscriberSets;
use super::{
    AssignError, Assignments, Assignor, Group, Scratch, Size, Subscription, Topics, View, strategy,
};

/// A number of words of scratch with which [`assign`] cannot run out. Often far fewer are touched.
pub fn scratch_len(assignor: &dyn Assignor, group: &dyn Group) -> usize {
    let subscriptions = (0..group.member_count())
        .map(|member| Subscription::topic_bound(group.member(member).subscription))
        .fold(0, |sum: usize, topics| sum.saturating_add(topics.min(group.topic_count())));
    let size = Size::of(group, subscriptions);
    if size.partitions > i32::MAX as usize {
        // `assign` refuses such a group before it takes more.
        return Numbering::scratch_len(&size);
    }
    words([
        (Numbering::scratch_len(&size), 1),
        (SubscriberSets::scratch_len(&size), 1),
        (Claims::scratch_len(&size), usize::from(assignor.is_cooperative())),
        (size.members, 2),
        (size.partitions, 1),
        (assignor.scratch_len(&size).max(Assignments::scratch_len(&size)), 1),
    ])
}

/// Shares the group's partitions among its members.
///
/// The result does not depend on the order of the tables, or on what `scratch` held before. A
/// member whose subscription cannot be read gets nothing, and does not stop the others: see
/// [`Assignments::unreadable`].
pub fn assign<'a>(
    assignor: &dyn Assignor,
    group: &'a dyn Group,
    scratch: &'a mut [u32],
) -> Result<Assignments<'a>, AssignError> {
    let capacity = scratch.len();
    run(assignor, group, &mut Scratch::new(scratch))
        .map_err(|error| name_capacity(error, capacity, || scratch_len(assignor, group)))
}

fn run<'a>(
    assignor: &dyn Assignor,
    group: &'a dyn Group,
    scratch: &mut Scratch<'a>,
) -> Result<Assignments<'a>, AssignError> {
    let numbering = Numbering::new(group, scratch)?;
    let (member_count, topic_count) = (numbering.members.len(), numbering.topics.len());
    let versions = scratch.take(member_count, 0)?;
    let racks = scratch.take(if group.rack_count() > 0 { member_count } else { 0 }, RACKLESS)?;
    let mut claims =
        assignor.is_cooperative().then(|| Claims::new(&numbering, scratch)).transpose()?;
    let mut unreadable = None;

    let subscriber_sets = SubscriberSets::new(member_count, topic_count, scratch, |runs| {
        let mut current = Topics::default();
        for (member, &index) in (0..).zip(numbering.members) {
            let blob = group.member(index as usize).subscription;
            let subscription = match Subscription::parse_beside(blob, &current) {
                Ok(subscription) => subscription,
                Err(error) => {
                    unreadable.get_or_insert((index as usize, error));
                    current = Topics::default();
                    runs.start(member, iter::empty())?;
                    continue;
                }
            };
            let mut topics = subscription.topics();
            if !topics.is(&current) {
                current = topics.clone();
                let names = iter::from_fn(|| topics.next_bytes());
                runs.start(member, names.filter_map(|name| numbering.find_topic(name)))?;
            }
            versions[member as usize] = subscription.version().min(LATEST_VERSION) as u32;
            if let Some(rack) = racks.get_mut(member as usize) {
                *rack = numbering.find_rack(subscription.rack());
            }
            if let Some(claims) = &mut claims {
                let generation = subscription.claim_generation();
                claims.add_all(&numbering, member, generation, subscription.owned());
            }
        }
        Ok(())
    })?;

    let owners = claims.map_or_else(Owners::default, Claims::finish);
    let plan =
        strategy::run(assignor, &View { numbering, subscriber_sets, owners, racks }, scratch)?;
    let withholds = owners.withhold_moves(plan, member_count as u32);
    Assignments::new(numbering, plan, versions, unreadable, withholds, scratch)
}
