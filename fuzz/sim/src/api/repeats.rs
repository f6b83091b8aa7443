//! Requests that name a topic, a partition or a resource more than once.

use std::collections::BTreeMap;

use kafka_wire::ErrorCode;

use crate::Error;

/// What a request says of one thing. If it says several things, this is the last.
#[derive(Clone, Copy)]
pub(crate) struct Distinct<T> {
    pub(crate) item: T,
    pub(crate) is_repeated: bool,
}

impl<T> Distinct<T> {
    /// For the APIs in which Kafka refuses a repeat.
    pub(super) fn once(self) -> Result<T, Error> {
        if self.is_repeated {
            return Err(Error::new(ErrorCode::INVALID_REQUEST, "the request names it twice"));
        }
        Ok(self.item)
    }
}

/// One item for each key, in the order in which the keys first come.
pub(crate) fn distinct<T, K: Ord>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Distinct<T>> {
    let (mut found, mut places) = (Vec::new(), BTreeMap::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(found.len());
        match found.get_mut(place) {
            Some(earlier) => *earlier = Distinct { item, is_repeated: true },
            None => found.push(Distinct { item, is_repeated: false }),
        }
    }
    found
}

/// Like [`per_partition`](super::per_partition), but each topic and partition comes once.
pub(super) fn per_distinct_partition<T: Copy, K: Ord, P: IntoIterator, R>(
    topics: impl IntoIterator<Item = T>,
    key: impl Fn(T) -> K,
    partitions: impl Fn(T) -> P,
    index: impl Fn(&P::Item) -> i32,
    mut answer: impl FnMut(T, Distinct<P::Item>) -> R,
) -> Vec<(T, Vec<R>)> {
    let mut mentions = Vec::from_iter(topics.into_iter().enumerate());
    mentions.sort_by_key(|&(_, topic)| key(topic));
    let mut topics = Vec::from_iter(mentions.chunk_by(|a, b| key(a.1) == key(b.1)));
    topics.sort_by_key(|mentions| mentions[0].0);
    let answer_all = |mentions: &[(usize, T)]| {
        let wanted = distinct(mentions.iter().flat_map(|&(_, topic)| partitions(topic)), &index);
        let topic = mentions[0].1;
        (topic, wanted.into_iter().map(|partition| answer(topic, partition)).collect())
    };
    topics.into_iter().map(answer_all).collect()
}
