//! Every lock that the brokers have granted, and how it ended, as their own state shows.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kafka_consumer::share::AckType;

use super::{Place, Request};
use crate::ShareRecordState;
use crate::simulator::context::Context;
use crate::simulator::setup::GROUP;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum End {
    Acknowledged(AckType),
    Expired,
    /// Its session ended, or its leader changed.
    Dropped,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Lock {
    pub member: usize,
    pub delivery_count: i16,
    pub since: Duration,
    until: Duration,
    pub end: Option<End>,
    pub is_delivered: bool,
}

#[derive(Debug, Default)]
pub(super) struct Locks {
    /// The members' numbers, by their ids.
    members: BTreeMap<Arc<str>, usize>,
    pub held: BTreeMap<Place, Lock>,
    ended: BTreeMap<Place, Vec<Lock>>,
}

impl Locks {
    pub fn note_sender(&mut self, request: &Request) {
        if !self.members.contains_key(&*request.member_id) {
            self.members.insert(request.member_id.as_str().into(), request.member);
        }
    }

    /// Gives the locks that have ended since the last call, and then those that have begun. `request` is
    /// the only one that the brokers have served meanwhile.
    pub fn update(&mut self, cx: &Context, request: Option<&Request>) -> Vec<(Place, Lock)> {
        let mut present = self.read(cx);
        let mut changes = Vec::new();
        self.held.retain(|&place, lock| {
            let request = request.filter(|it| it.member == lock.member);
            let ack = request.and_then(|it| it.acks.iter().find(|ack| ack.0 == place));
            let ack = ack.map(|ack| ack.1);
            if let Some(&now) = present.get(&place)
                && (now.member, now.delivery_count) == (lock.member, lock.delivery_count)
                && (now.until == lock.until || ack == Some(AckType::Renew))
            {
                lock.until = now.until;
                present.remove(&place);
                return true;
            }
            lock.end = Some(match ack {
                _ if cx.now >= lock.until => End::Expired,
                Some(AckType::Renew) | None => End::Dropped,
                Some(ack_type) => End::Acknowledged(ack_type),
            });
            self.ended.entry(place).or_default().push(*lock);
            changes.push((place, *lock));
            false
        });
        self.held.extend(&present);
        changes.extend(present);
        changes
    }

    /// A record's locks, the latest first.
    pub fn of(&mut self, place: Place) -> impl Iterator<Item = &mut Lock> {
        let ended = self.ended.get_mut(&place).into_iter().flatten().rev();
        self.held.get_mut(&place).into_iter().chain(ended)
    }

    fn read(&self, cx: &Context) -> BTreeMap<Place, Lock> {
        let mut locks = BTreeMap::new();
        for part in cx.partitions() {
            let state = cx.cluster.share_partition(GROUP, part.topic(), part.index());
            for record in state.iter().flat_map(|it| it.records()) {
                if let ShareRecordState::Acquired { member, until } = &record.state {
                    let lock = Lock {
                        member: self.members[member],
                        delivery_count: record.delivery_count,
                        since: cx.now,
                        until: *until,
                        end: None,
                        is_delivered: false,
                    };
                    locks.insert((part, record.offset), lock);
                }
            }
        }
        locks
    }
}
