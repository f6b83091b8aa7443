//! Fetch sessions (KIP-227): what a node remembers of a client's partitions between requests.

use std::collections::{BTreeMap, BTreeSet};

use kafka_wire::ErrorCode;
use kafka_wire::messages::FetchRequest;

/// Kafka's `max.incremental.fetch.session.cache.slots`.
const MAX_SESSIONS: usize = 1000;
const FIRST_BY_ID: i16 = 13;

/// A topic as a request names it: by id from version 13, and by name before.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TopicRef {
    pub(crate) name: String,
    pub(crate) id: [u8; 16],
}

/// One partition of a fetch.
#[derive(Clone, Debug)]
pub(crate) struct Wanted {
    pub(crate) topic: TopicRef,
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
    ) -> Result<(i32, Vec<Wanted>), ErrorCode> {
        let (id, epoch, by_id) =
            (request.session_id(), request.session_epoch(), version >= FIRST_BY_ID);
        if epoch <= 0 {
            self.sessions.remove(&id);
            let partitions: Vec<_> = mentioned(request).collect();
            if epoch < 0 || partitions.is_empty() {
                return Ok((0, partitions));
            }
            if self.sessions.len() >= MAX_SESSIONS {
                self.sessions.pop_first();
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
        let mut places = BTreeMap::from_iter(session.partitions.iter().map(Wanted::key).zip(0..));
        for wanted in mentioned(request) {
            let place = *places.entry(wanted.key()).or_insert(session.partitions.len());
            match session.partitions.get_mut(place) {
                Some(known) => *known = Wanted { told: known.told, ..wanted },
                None => session.partitions.push(wanted),
            }
        }
        let forgotten = request.forgotten_topics_data().into_iter().flat_map(|topic| {
            let key = move |partition| (partition, topic.topic_id(), topic.topic().to_owned());
            topic.partitions().into_iter().map(key)
        });
        let forgotten = BTreeSet::from_iter(forgotten);
        session.partitions.retain(|known| !forgotten.contains(&known.key()));
        Ok((id, session.partitions.clone()))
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
    fn key(&self) -> (i32, [u8; 16], String) {
        (self.partition, self.topic.id, self.topic.name.clone())
    }
}

fn mentioned(request: &FetchRequest<'_>) -> impl Iterator<Item = Wanted> {
    request.topics().into_iter().flat_map(|topic| {
        topic.partitions().into_iter().map(move |partition| Wanted {
            topic: TopicRef { name: topic.topic().into(), id: topic.topic_id() },
            partition: partition.partition(),
            offset: partition.fetch_offset(),
            leader_epoch: partition.current_leader_epoch(),
            last_fetched_epoch: partition.last_fetched_epoch(),
            max_bytes: partition.partition_max_bytes(),
            told: None,
        })
    })
}
