//! The share sessions of one node. ShareFetch and ShareAcknowledge count up on one epoch.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kafka_wire::ErrorCode;

use super::Partition;
use crate::ConnectionId;

/// The epoch of the request that closes a session.
pub(crate) const FINAL_EPOCH: i32 = -1;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Member {
    pub(crate) group: Arc<str>,
    pub(crate) id: Arc<str>,
}

#[derive(Debug)]
struct Session {
    next_epoch: i32,
    partitions: BTreeSet<Partition>,
    /// The connection that opened it.
    connection: ConnectionId,
}

#[derive(Debug, Default)]
pub(crate) struct Sessions {
    sessions: BTreeMap<Member, Session>,
    /// Whose session each connection opened last. Like Kafka, it remembers only one.
    opened: BTreeMap<ConnectionId, Member>,
    /// Of all sessions together.
    partition_count: usize,
}

impl Sessions {
    /// Opens a session with no partitions. One that the member had is replaced, and its records
    /// are not released.
    pub(crate) fn open(
        &mut self,
        member: &Member,
        connection: ConnectionId,
        max_sessions: usize,
    ) -> Result<(), ErrorCode> {
        self.remove(member);
        if self.sessions.len() >= max_sessions {
            return Err(ErrorCode::SHARE_SESSION_LIMIT_REACHED);
        }
        let session = Session { next_epoch: 1, partitions: BTreeSet::new(), connection };
        self.sessions.insert(member.clone(), session);
        self.opened.insert(connection, member.clone());
        Ok(())
    }

    /// Checks and counts the epoch of a request that does not open a session.
    pub(crate) fn advance(&mut self, member: &Member, epoch: i32) -> Result<(), ErrorCode> {
        let session = self.sessions.get_mut(member).ok_or(ErrorCode::SHARE_SESSION_NOT_FOUND)?;
        if epoch == session.next_epoch {
            session.next_epoch = epoch.checked_add(1).unwrap_or(1);
        } else if epoch != FINAL_EPOCH {
            return Err(ErrorCode::INVALID_SHARE_SESSION_EPOCH);
        }
        Ok(())
    }

    /// Adds partitions to a session and then drops some. Returns those that are new to it.
    pub(crate) fn update(
        &mut self,
        member: &Member,
        named: impl Iterator<Item = Partition>,
        forgotten: impl Iterator<Item = Partition>,
    ) -> BTreeSet<Partition> {
        let Some(session) = self.sessions.get_mut(member) else { return BTreeSet::new() };
        self.partition_count -= session.partitions.len();
        let added = named.filter(|&partition| session.partitions.insert(partition)).collect();
        forgotten.for_each(|partition| _ = session.partitions.remove(&partition));
        self.partition_count += session.partitions.len();
        added
    }

    pub(crate) fn partition_count(&self) -> usize {
        self.partition_count
    }

    pub(crate) fn partitions(&self, member: &Member) -> Option<&BTreeSet<Partition>> {
        self.sessions.get(member).map(|session| &session.partitions)
    }

    /// Returns the partitions that the session had.
    pub(super) fn remove(&mut self, member: &Member) -> BTreeSet<Partition> {
        let partitions = self.sessions.remove(member).map(|it| it.partitions).unwrap_or_default();
        self.partition_count -= partitions.len();
        partitions
    }

    /// Forgets a connection. Returns the member whose session it opened, unless that member has
    /// opened another one elsewhere.
    pub(super) fn take_opener(&mut self, connection: ConnectionId) -> Option<Member> {
        let member = self.opened.remove(&connection)?;
        self.sessions.get(&member).is_none_or(|it| it.connection == connection).then_some(member)
    }

    pub(super) fn has_group(&self, group: &Arc<str>) -> bool {
        let first = Member { group: group.clone(), id: "".into() };
        self.sessions.range(first..).next().is_some_and(|(member, _)| member.group == *group)
    }
}
