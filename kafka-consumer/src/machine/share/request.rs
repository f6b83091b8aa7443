//! Choosing and writing each leader's next request.
//!
//! Acknowledgements go with a fetch where they can. They go alone if the session is to be opened again,
//! if one is for a partition that the fetch must not add, or if they cannot wait for its reply.

use core::time::Duration;

use kafka_cluster::Route;
use kafka_offsets::{
    share::{Demand, Urgency},
    tracker::{PartitionView, Partitions},
};
use kafka_wire::{
    List, Sink,
    messages::{
        ShareAcknowledgeRequest, ShareFetchRequest, share_acknowledge_request as acknowledge,
        share_fetch_request as fetch,
    },
};

use super::{
    partition::SharePartition,
    session::{END_EPOCH, InFlight, OPEN_EPOCH},
    state::Share,
};
use crate::{
    Storage,
    machine::{
        context::{Context, Purpose, Sent, ShareRequest},
        fetch::FetchTable,
    },
};

/// The version that has acquire modes and renewal, from Kafka 4.2.
pub(super) const WITH_RENEWAL: i16 = 2;
/// How long a fetch waits at a broker while we hold records of its, whose acknowledgements wait behind it.
const SHORT_WAIT: Duration = Duration::from_millis(100);
/// Room in a reply for all that is not records, for itself and for each partition.
const REPLY_MARGIN: usize = 128;

/// What a session has to tell its broker.
#[derive(Debug, Clone, Copy, Default)]
struct Pending {
    holds_records: bool,
    urgency: Option<Urgency>,
    /// Some acknowledgement is for a partition that is not to be fetched.
    has_unwanted: bool,
}

#[derive(Debug, Clone, Copy)]
struct FetchPlan {
    epoch: i32,
    records: u32,
    partitions: usize,
    bytes: usize,
    wait: Duration,
    has_acks: bool,
}

/// A leader, by its route and its node id.
type Leader = (Route, i32);

/// The acknowledgement batches of one partition, as a list of this type.
macro_rules! batches {
    ($module:ident, $batches:expr) => {
        |out: &mut Sink<'_, $module::AcknowledgementBatch<'_>>| {
            for (offsets, ack_type) in $batches.clone() {
                let batch = $module::AcknowledgementBatch::new()
                    .with_first_offset(*offsets.start())
                    .with_last_offset(*offsets.end());
                out.push(batch.with_acknowledge_types(List::of(&[ack_type as i8])));
            }
        }
    };
}

impl<S: Storage> Share<S> {
    pub fn send(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        table: &mut FetchTable<S>,
        buffer: &mut [u8],
    ) -> Sent {
        if let sent @ Some(_) = self.settings.send(now, cx, buffer)? {
            return Ok(sent);
        }
        self.demand_needed = None;
        let (count, first) = (cx.cluster.route_count(), self.next_route);
        for index in (0..count).map(|step| (first + step) % count) {
            if let Some(leader @ (route, _)) = cx.cluster.broker_at(index)
                && cx.cluster.is_available(now, route)
                && now >= self.session(route).retry_at
                && let sent @ Some(_) = self.send_to(now, cx, table, leader, buffer)?
            {
                self.count_asked(cx);
                return Ok(sent);
            }
        }
        Ok(None)
    }

    /// Whether a frame is free for a fetch, or one is in flight.
    pub fn has_room_to_fetch(&self, cx: &Context<S>, table: &FetchTable<S>) -> bool {
        let budget = cx.settings.tuning.max_buffered_bytes as usize;
        table.frames().has_reserved() || table.allowance(budget).is_some()
    }

    /// Spares a broker the wait for a session's connection to close, which a proxy may keep open.
    pub fn end_next_session(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        buffer: &mut [u8],
    ) -> Sent {
        let mut routes = cx.cluster.brokers().map(|(route, _)| route);
        let is_open = |route: &Route| {
            let session = self.sessions.get(route.index());
            session.is_some_and(|it| it.epoch.is_some() && it.in_flight.is_none())
        };
        let route = routes.find(is_open);
        drop(routes);
        route.map_or(Ok(None), |route| self.acknowledge(now, cx, route, END_EPOCH, buffer))
    }

    fn send_to(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        table: &mut FetchTable<S>,
        leader @ (route, _): Leader,
        buffer: &mut [u8],
    ) -> Sent {
        let pending = self.pending(now, cx, leader);
        let plan = match pending.urgency {
            Some(Urgency::Alone) => None,
            _ => self.plan_fetch(now, cx, table, leader, pending),
        };
        let is_urgent = pending.urgency >= Some(Urgency::Now);
        match (plan, self.sessions[route.index()].epoch) {
            (_, Some(epoch)) if is_urgent && !plan.is_some_and(|plan| plan.has_acks) => {
                self.acknowledge(now, cx, route, epoch, buffer)
            }
            (Some(plan), _) => {
                let sent = self.fetch(now, cx, leader, plan, buffer)?;
                if sent.is_some() {
                    table.frames_mut().reserve(route, plan.bytes);
                    self.next_route = route.index() + 1;
                }
                Ok(sent)
            }
            (None, _) => Ok(None),
        }
    }

    fn pending(&self, now: Duration, cx: &Context<S>, leader: Leader) -> Pending {
        let mut pending = Pending::default();
        for (index, urgency) in cx.acquisitions.due() {
            let row = &self.partitions[index];
            if row.session == Some(leader.0) {
                let view = self.view(&cx.tracker, index);
                let is_wanted = view.is_some_and(|view| row.is_wanted(now, &view, leader));
                pending.holds_records = true;
                pending.urgency = pending.urgency.max(urgency);
                pending.has_unwanted |= urgency.is_some() && !is_wanted;
            }
        }
        pending
    }

    fn plan_fetch(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        table: &mut FetchTable<S>,
        leader @ (route, _): Leader,
        pending: Pending,
    ) -> Option<FetchPlan> {
        let session = Some(&self.sessions[route.index()]).filter(|session| session.leads)?;
        let (demand, tuning) = (cx.acquisitions.demand(), cx.settings.tuning);
        let least = if session.is_caught_up { Demand::Now } else { Demand::Ahead };
        if demand < least {
            let is_wanted = |(view, row): (_, &SharePartition)| row.is_wanted(now, &view, leader);
            if cx.acquisitions.is_blocked() && self.rows(cx.tracker.partitions()).any(is_wanted) {
                release_paused(cx);
            }
            self.demand_needed = Some(self.demand_needed.map_or(least, |other| other.min(least)));
            return None;
        }
        let (mut count, mut is_stale) = (0, session.has_stale_partition);
        for (view, row) in self.rows(cx.tracker.partitions()) {
            let is_wanted = row.is_wanted(now, &view, leader);
            count += usize::from(is_wanted);
            is_stale |= !is_wanted && row.is_listed && row.session == Some(route);
        }
        let epoch = session.epoch.filter(|_| !is_stale).unwrap_or(OPEN_EPOCH);
        let leaders = self.sessions.iter().filter(|session| session.leads).count();
        let budget = tuning.max_buffered_bytes as usize;
        let allowance = table
            .allowance(budget)
            .filter(|_| self.delivery.has_room(count + self.partitions_in_flight()));
        let Some(allowance) = allowance.filter(|_| count > 0) else {
            if count > 0 {
                self.wait_for_frame(cx, table, demand);
            }
            return None;
        };
        let margin = REPLY_MARGIN * (count + 1);
        let bytes = (tuning.fetch_max_bytes as usize)
            .min((tuning.partition_fetch_bytes as usize).saturating_mul(count))
            .min((tuning.receive_capacity as usize).saturating_sub(margin))
            .min(allowance.min(budget / (2 * leaders)))
            .max(1);
        let records = cx.acquisitions.wanted(leaders).min(tuning.max_poll_records);
        let has_acks = pending.urgency.is_some() && !pending.has_unwanted && epoch != OPEN_EPOCH;
        // A fetch that takes the last room keeps the other leaders waiting for as long as it does.
        let takes_turns =
            leaders > 1 && (table.frames().is_at_last() || cx.acquisitions.would_fill(records));
        let wait = match demand {
            Demand::Now if pending.holds_records || takes_turns => SHORT_WAIT,
            // A lock is counted from the sending of its fetch.
            Demand::Now => self.lock_duration / 4,
            _ => Duration::ZERO,
        };
        let wait = wait.min(tuning.fetch_max_wait);
        Some(FetchPlan { epoch, records, partitions: count, bytes, wait, has_acks })
    }

    fn fetch(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        leader @ (route, _): Leader,
        plan: FetchPlan,
        buffer: &mut [u8],
    ) -> Sent {
        let Context { cluster, member, tracker, acquisitions, settings, .. } = cx;
        let (rows, assigned) = (&*self.partitions, tracker.partitions());
        let held = &*acquisitions;
        let topics = |out: &mut Sink<'_, fetch::FetchTopic<'_>>| {
            for topic in assigned.by_topic() {
                let wanted = topic.iter().map(|view| (view, view.reading().index()));
                let wanted =
                    wanted.filter(|(view, index)| rows[*index].is_wanted(now, view, leader));
                let partitions = |out: &mut Sink<'_, fetch::FetchPartition<'_>>| {
                    for (view, index) in wanted.clone() {
                        let acks = held.batches(index, false).filter(|_| plan.has_acks);
                        out.push(
                            fetch::FetchPartition::new()
                                .with_partition_index(view.partition())
                                .with_acknowledgement_batches(List::from_fn(&batches!(
                                    fetch, acks
                                ))),
                        );
                    }
                };
                if let Some((_, index)) = wanted.clone().next() {
                    let topic = fetch::FetchTopic::new().with_topic_id(rows[index].topic_id);
                    out.push(topic.with_partitions(List::from_fn(&partitions)));
                }
            }
        };
        let (identity, records) = (member.identity(), plan.records.cast_signed());
        let request = ShareFetchRequest::new()
            .with_group_id(Some(identity.group_id))
            .with_member_id(Some(identity.member_id))
            .with_share_session_epoch(plan.epoch)
            .with_max_wait_ms(plan.wait.as_millis() as i32)
            .with_min_bytes(settings.tuning.fetch_min_bytes.cast_signed())
            .with_max_bytes(plan.bytes as i32)
            .with_max_records(records)
            .with_batch_size(records)
            .with_share_acquire_mode(settings.tuning.acquire_mode as i8)
            .with_topics(List::from_fn(&topics));
        let (timeout, tag) =
            (settings.request_timeout + plan.wait, Purpose::Share(ShareRequest::Fetch));
        let sent = cluster.send(now, route, |client, config| {
            let version = client.version::<ShareFetchRequest<'_>>(1..=WITH_RENEWAL)?;
            client.send(now, config, &request, version, timeout, tag, buffer).map(Some)
        })?;
        if sent.is_none() {
            return Ok(None);
        }
        for view in assigned.iter() {
            let row = &mut self.partitions[view.reading().index()];
            if row.is_wanted(now, &view, leader) {
                (row.session, row.is_listed) = (Some(route), true);
            } else if row.session == Some(route) {
                row.is_listed = false;
            }
        }
        if plan.has_acks {
            self.mark_sent(cx, route, false);
        }
        let (asked, may_wait) = (plan.records, !plan.wait.is_zero());
        let request = InFlight { sent_at: now, asked, partitions: plan.partitions, may_wait };
        self.session(route).start_request(plan.epoch, request);
        Ok(sent)
    }

    fn acknowledge(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        route: Route,
        epoch: i32,
        buffer: &mut [u8],
    ) -> Sent {
        let Context { cluster, member, tracker, acquisitions, settings, .. } = cx;
        let (rows, assigned, held) = (&*self.partitions, tracker.partitions(), &*acquisitions);
        let is_due = |index: &usize| {
            rows[*index].session == Some(route) && held.batches(*index, true).next().is_some()
        };
        let topics = |out: &mut Sink<'_, acknowledge::AcknowledgeTopic<'_>>| {
            for topic in assigned.by_topic() {
                let due = topic.iter().map(|view| view.reading().index()).filter(is_due);
                let partitions = |out: &mut Sink<'_, acknowledge::AcknowledgePartition<'_>>| {
                    for index in due.clone() {
                        let acks = held.batches(index, true);
                        out.push(
                            acknowledge::AcknowledgePartition::new()
                                .with_partition_index(rows[index].number)
                                .with_acknowledgement_batches(List::from_fn(&batches!(
                                    acknowledge,
                                    acks
                                ))),
                        );
                    }
                };
                if let Some(index) = due.clone().next() {
                    let topic =
                        acknowledge::AcknowledgeTopic::new().with_topic_id(rows[index].topic_id);
                    out.push(topic.with_partitions(List::from_fn(&partitions)));
                }
            }
        };
        // Only locks that came in the version with renewal are ever due for one.
        let mut acks =
            held.due().map(|(index, _)| index).filter(is_due).flat_map(|it| held.batches(it, true));
        let renews = acks.any(|(_, ack_type)| ack_type == crate::share::AckType::Renew);
        drop(acks);
        let identity = member.identity();
        let request = ShareAcknowledgeRequest::new()
            .with_group_id(Some(identity.group_id))
            .with_member_id(Some(identity.member_id))
            .with_share_session_epoch(epoch)
            .with_is_renew_ack(renews)
            .with_topics(List::from_fn(&topics));
        let purpose =
            if epoch == END_EPOCH { ShareRequest::EndSession } else { ShareRequest::Acknowledge };
        let sent = cluster.send(now, route, |client, config| {
            let version = client.version::<ShareAcknowledgeRequest<'_>>(1..=WITH_RENEWAL)?;
            let (timeout, tag) = (settings.request_timeout, Purpose::Share(purpose));
            client.send(now, config, &request, version, timeout, tag, buffer).map(Some)
        })?;
        if sent.is_some() {
            self.mark_sent(cx, route, true);
            let request = InFlight { sent_at: now, asked: 0, partitions: 0, may_wait: false };
            self.session(route).start_request(epoch, request);
        }
        Ok(sent)
    }

    fn mark_sent(&mut self, cx: &mut Context<S>, route: Route, with_renewals: bool) {
        for (index, row) in self.partitions.iter_mut().enumerate() {
            if row.session == Some(route)
                && cx.acquisitions.batches(index, with_renewals).next().is_some()
            {
                cx.acquisitions.mark_sent(index, with_renewals);
                row.awaits_answer = true;
            }
        }
    }

    fn wait_for_frame(&mut self, cx: &mut Context<S>, table: &FetchTable<S>, demand: Demand) {
        self.delivery.is_frame_awaited = true;
        if demand == Demand::Now && !table.frames().has_reserved() {
            release_paused(cx);
        }
    }

    fn partitions_in_flight(&self) -> usize {
        self.sessions.iter().filter_map(|it| it.in_flight).map(|request| request.partitions).sum()
    }

    fn rows<'a>(
        &'a self,
        partitions: Partitions<'a>,
    ) -> impl Iterator<Item = (PartitionView<'a>, &'a SharePartition)> {
        partitions.iter().map(|view| (view, &self.partitions[view.reading().index()]))
    }
}

/// Paused records are kept, unless they take up all the room while the application waits for others.
fn release_paused<S: Storage>(cx: &mut Context<S>) {
    for view in cx.tracker.partitions().iter().filter(PartitionView::is_paused) {
        cx.acquisitions.release_waiting(view.reading().index());
    }
}
