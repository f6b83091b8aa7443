//! Finding the leaders of partitions. They are asked for anew in each attempt, so none is stale.

use std::{
    collections::{BTreeMap, BTreeSet},
    string::String,
    time::Duration,
    vec::Vec,
};

use kafka_wire::ErrorCode;

use super::{
    Destination, Topic,
    failure::{Cause, Failure},
    state::Shared,
    topic_metadata::read_topics,
};

/// The leaders that one attempt needs, as one broker has just named them.
pub(super) struct Leaders {
    topics: BTreeMap<String, Result<Topic, Cause>>,
    /// Its cause holds for the topics that are missing above.
    source: Failure,
}

impl Leaders {
    pub async fn look_up(
        shared: &Shared,
        deadline: Duration,
        destinations: &[Destination<'_>],
    ) -> Self {
        let mut names = BTreeSet::new();
        for destination in destinations {
            if let Destination::Leader(topic, _) = destination {
                names.insert(*topic);
            }
        }
        let names = Vec::from_iter(names.into_iter().map(String::from));
        let none = |source| Self { topics: BTreeMap::new(), source };
        if names.is_empty() {
            return none(Failure { peer: String::new(), cause: Cause::NotListed });
        }
        let reply = match shared
            .exchange(Destination::AnyBroker, deadline, &|out| out.request_metadata(Some(&names)))
            .await
        {
            Ok(reply) => reply,
            // The request that this prepares has not been sent, so nothing is in doubt.
            Err(failure) => return none(failure.while_routing()),
        };
        let topics = read_topics(&names, &reply).unwrap_or_default().into_iter().collect();
        Self { topics, source: Failure { peer: reply.peer, cause: Cause::LeftOut }.while_routing() }
    }

    /// A leader as a node. Any other destination stays as it is.
    pub fn resolve<'a>(&self, destination: Destination<'a>) -> Result<Destination<'a>, Failure> {
        let Destination::Leader(topic, partition) = destination else { return Ok(destination) };
        let failure = |cause| Failure { peer: self.source.peer.clone(), cause };
        let topic = self.topics.get(topic).ok_or_else(|| self.source.clone())?;
        let partitions = &topic.as_ref().map_err(|cause| failure(cause.clone()))?.partitions;
        let index = partitions.binary_search_by_key(&partition, |it| it.partition);
        let leader = index.map_err(|_| ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
        let leader =
            leader.and_then(|at| partitions[at].leader.ok_or(ErrorCode::LEADER_NOT_AVAILABLE));
        leader.map(Destination::Node).map_err(|code| failure(Cause::Code(code, None)))
    }
}
