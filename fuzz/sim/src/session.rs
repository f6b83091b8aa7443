//! Fetch sessions (KIP-227): what a node remembers of a client's partitions between requests.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kafka_wire::ErrorCode;
use kafka_wire::messages::FetchRequest;

use crate::api::distinct;
use crate::limits::Limits;

const FIRST_BY_ID: i16 = 13;

/// A topic as a request names it: by id from version 13, and by name before.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TopicRef {
    pub(crate) name: String,
    pub(crate) id: [u8; 16],
}

/// One partition of a fetch.
#[derive(Clone, Debug)]
pub(crate) struct Wanted {
    pub(crate) topic: Arc<TopicRef>,
    pub(crate) partition: i32,
    pub(crate) offset: i64,
    pub(crate) leader_epoch: i32,
    pub(crate) last_fetched_epoch: i32,
    pub(crate) max_bytes: i32,
    /// The high watermark and the start of the log in the session's last reply.
    pub(crate) told: Option<(i64, i64)>,
}

#[derive(Debug)]
struct Session {
    next_epoch: i32,
    by_id: bool,
    partitions: Vec<Wanted>,
}

/// The sessions of one node.
#[derive(Debug, Default)]
pub(crate) struct Sessions {
    sessions: BTreeMap<i32, Session>,
    last_id: i32,
}

impl Sessions {
    /// Applies a request, and gives its session's id, or 0, and all the partitions that it fetches.
    pub(crate) fn apply(
        &mut self,
        request: &FetchRequest<'_>,
        version: i16,
        limits: &Limits,
    ) -> Result<(i32, Vec<Wanted>), ErrorCode> {
        let (id, epoch, by_id) =
            (request.session_id(), request.session_epoch(), version >= FIRST_BY_ID);
        if epoch <= 0 {
            self.sessions.remove(&id);
            let partitions = distinct(mentioned(request), Wanted::key);
            let partitions = Vec::from_iter(partitions.into_iter().map(|it| it.item));
            if epoch < 0 || partitions.is_empty() || !self.make_room(partitions.len(), limits) {
                return Ok((0, partitions));
            }
            self.last_id = self.last_id.checked_add(1).unwrap_or(1);
            let session = Session { next_epoch: 1, by_id, partitions: partitions.clone() };
            self.sessions.insert(self.last_id, session);
            return Ok((self.last_id, partitions));
        }

        let session = self.sessions.get_mut(&id).ok_or(ErrorCode::FETCH_SESSION_ID_NOT_FOUND)?;
        if session.next_epoch != epoch {
            return Err(ErrorCode::INVALID_FETCH_SESSION_EPOCH);
        } else if session.by_id != by_id {
            return Err(ErrorCode::FETCH_SESSION_TOPIC_ID_ERROR);
        }
        session.next_epoch = epoch.checked_add(1).unwrap_or(1);
        let former_len = session.partitions.len();
        let mut places = BTreeMap::from_iter(session.partitions.iter().map(Wanted::key).zip(0..));
        for wanted in mentioned(request) {
            let place = *places.entry(wanted.key()).or_insert(session.partitions.len());
            match session.partitions.get_mut(place) {
                Some(known) => *known = Wanted { told: known.told, ..wanted },
                None => session.partitions.push(wanted),
            }
        }
        let forgotten = request.forgotten_topics_data().into_iter().flat_map(|topic| {
            let name = Arc::new(TopicRef { name: topic.topic().into(), id: topic.topic_id() });
            topic.partitions().into_iter().map(move |partition| (partition, name.clone()))
        });
        let forgotten = BTreeSet::from_iter(forgotten);
        session.partitions.retain(|known| !forgotten.contains(&known.key()));
        let partitions = session.partitions.clone();
        if partitions.len() > former_len && self.partition_count() > limits.fetch_session_partitions
        {
            // The client starts again with a full fetch.
            self.sessions.remove(&id);
            return Err(ErrorCode::FETCH_SESSION_ID_NOT_FOUND);
        }
        Ok((id, partitions))
    }

    /// Ends the oldest sessions until a new one fits, unless it never would.
    fn make_room(&mut self, partitions: usize, limits: &Limits) -> bool {
        let room = limits.fetch_session_partitions.checked_sub(partitions);
        let Some(room) = room.filter(|_| limits.fetch_sessions > 0) else { return false };
        let mut held = self.partition_count();
        while held > room || self.sessions.len() >= limits.fetch_sessions {
            held -= self.sessions.pop_first().map_or(0, |(_, session)| session.partitions.len());
        }
        true
    }

    fn partition_count(&self) -> usize {
        self.sessions.values().map(|session| session.partitions.len()).sum()
    }

    /// Keeps a session's partitions as a reply has left them.
    pub(crate) fn store(&mut self, id: i32, partitions: Vec<Wanted>) {
        if let Some(session) = self.sessions.get_mut(&id) {
            session.partitions = partitions;
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.sessions.len()
    }

    pub(crate) fn clear(&mut self) {
        self.sessions.clear();
    }
}

impl Wanted {
    fn key(&self) -> (i32, Arc<TopicRef>) {
        (self.partition, self.topic.clone())
    }
}

fn mentioned(request: &FetchRequest<'_>) -> impl Iterator<Item = Wanted> {
    request.topics().into_iter().flat_map(|topic| {
        let name = Arc::new(TopicRef { name: topic.topic().into(), id: topic.topic_id() });
        topic.partitions().into_iter().map(move |partition| Wanted {
            topic: name.clone(),
            partition: partition.partition(),
            offset: partition.fetch_offset(),
            leader_epoch: partition.current_leader_epoch(),
            last_fetched_epoch: partition.last_fetched_epoch(),
            max_bytes: partition.partition_max_bytes(),
            told: None,
        })
    })
}
