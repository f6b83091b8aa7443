//! The classic coordinator never looks at topics, so some member must watch them for the group.
//!
//! That is the leader, which knows what it assigned. Three cases would otherwise leave partitions
//! unread: a static leader that has restarted, a static follower that has restarted with more
//! topics, and a group that has no leader.

use core::time::Duration;

use super::Member;
use super::clocks::Backoff;
use super::event::Reason;
use super::leader::Duty;
use super::ownership::Ownership;
use super::reply::JoinReply;
use super::request::{Api, Ticket};
use super::text::Field;
use super::topics::{Topic, Topics, is_topic_name};
use crate::assignor::{Assignment, Subscription};
use crate::storage::{Full, Storage};

/// A static member's id is its instance id, a hyphen, and a UUID of this length.
const UUID_LEN: usize = 36;

impl Duty {
    /// Watches the topics of one member. One whose subscription cannot be read gets nothing, and
    /// the rest go on.
    pub(super) fn watch<S: Storage>(
        &mut self,
        subscription: &[u8],
        topics: &mut Topics<S>,
        owned: &mut Ownership<S>,
    ) -> Result<(), Full> {
        let Ok(subscription) = Subscription::parse(subscription) else { return Ok(()) };
        self.uses_racks |= self.assigns && subscription.rack().is_some();
        for name in subscription.topics().filter(|name| is_topic_name(name)) {
            let index = topics.intern(name, owned)?;
            let topic = &mut topics.rows[index];
            self.stale_topics += usize::from(!topic.stale);
            (topic.watched, topic.stale) = (true, true);
        }
        Ok(())
    }
}

impl<S: Storage> Member<S> {
    /// Gives the members of a DescribeGroups response that has no error: each one's subscription
    /// and assignment.
    ///
    /// A leader has the group rebalance if they do not hold exactly the partitions that metadata
    /// then shows. A follower does if one of its topics exists, and nobody holds any of it.
    pub fn handle_describe<'a>(
        &mut self,
        now: Duration,
        ticket: Ticket,
        members: impl IntoIterator<Item = (&'a [u8], &'a [u8])>,
    ) {
        self.handle_reply(now, ticket, Api::DescribeGroups, |member, _| {
            if !core::mem::take(&mut member.state.duty.inspects) {
                return Ok(());
            }
            member.state.metadata_retry = Backoff::NONE;
            member.topics.rows.iter_mut().for_each(|topic| topic.partitions = 0);
            for (subscription, assignment) in members {
                if member.state.duty.leads {
                    member.state.duty.watch(subscription, &mut member.topics, &mut member.owned)?;
                }
                for (name, _) in Assignment::parse(assignment).iter().flat_map(|it| it.partitions())
                {
                    if let Ok(index) = member.topics.names().find(name) {
                        let count = &mut member.topics.rows[index].partitions;
                        *count = count.saturating_add(1);
                    }
                }
            }
            if !member.state.duty.leads {
                // The leader has never heard of these, so it does not watch them.
                member.watch_own_topics(|topic| topic.partitions == 0);
            }
            Ok(())
        });
    }

    /// The coordinator will not describe the group. A leader then trusts the assignment. A follower
    /// cannot tell whether anyone reads its topics, and a rebalance does less harm than that.
    pub(super) fn do_without_description(&mut self) {
        if core::mem::take(&mut self.state.duty.inspects) && !self.state.duty.leads {
            self.state.rejoin.get_or_insert(Reason::SubscriptionChanged);
        }
    }

    /// A follower that is given a part of each of its topics has no need of the description.
    pub(super) fn narrow_inspection(&mut self) {
        if self.state.duty.inspects && !self.state.duty.leads {
            let given = self.owned.target.chunk_by(|a, b| a.topic == b.topic).count();
            self.state.duty.inspects = given < self.subscription().count();
        }
    }

    fn watch_own_topics(&mut self, is_chosen: fn(&Topic) -> bool) {
        self.state.metadata_retry = Backoff::NONE;
        for topic in self.topics.rows.iter_mut().filter(|it| it.subscribed && is_chosen(it)) {
            (topic.watched, topic.stale) = (true, true);
            self.state.duty.stale_topics += 1;
        }
    }

    /// Heartbeats come first, so that a description which keeps failing cannot starve them.
    pub(super) fn is_ready_to_inspect(&self) -> bool {
        let state = &self.state;
        state.duty.inspects && state.exit.is_none() && state.clocks.now < state.clocks.heartbeat_at
    }

    /// Takes up the watch that a join leaves to this member, beyond a leader's usual one.
    pub(super) fn start_watch(&mut self, reply: &JoinReply<'_>) {
        // Brokers before 3.2 name the returning leader by its former id, and tell it nothing more.
        let former_self = self.fields.optional(Field::InstanceId).is_some_and(|instance| {
            let rest = reply.leader.strip_prefix(instance).and_then(|rest| rest.strip_prefix('-'));
            reply.leader != reply.member_id && rest.is_some_and(|uuid| uuid.len() == UUID_LEN)
        });
        let may_have_returned = self.is_static() && self.state.membership.is_none();
        let duty = &mut self.state.duty;
        duty.takes_sizes = false;
        if former_self || (duty.leads && !duty.assigns) {
            (duty.leads, duty.inspects) = (true, true);
        } else if reply.leader.is_empty() {
            // The broker assigns. It can turn the group classic again and tell nobody to lead.
            duty.takes_sizes = true;
            self.watch_own_topics(|_| true);
        } else if may_have_returned && !duty.leads {
            // Kafka gives a static member back what it had, whatever it now subscribes to.
            duty.inspects = true;
        }
    }
}
