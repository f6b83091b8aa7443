//! Which nodes hold the replicas of a partition.

use std::collections::BTreeSet;

use kafka_wire::{ErrorCode, List};

use crate::{Cluster, Error, Log};

/// Where new partitions go.
pub(crate) enum Placement {
    /// On this many nodes each. Leaders take turns, from a random node on.
    InTurn(usize),
    /// On the nodes that are listed for each. There is at least one list, and all are as long.
    Given(Vec<Vec<i32>>),
}

impl Placement {
    pub(crate) fn replication_factor(&self) -> usize {
        match self {
            Self::InTurn(replicas) => *replicas,
            Self::Given(partitions) => partitions[0].len(),
        }
    }
}

impl Cluster {
    pub(crate) fn place_in_turn(&self, replicas: i32) -> Result<Placement, Error> {
        let nodes = self.nodes.len();
        let count = usize::try_from(replicas).ok().filter(|count| (1..=nodes).contains(count));
        count.map(Placement::InTurn).ok_or_else(|| {
            let reason = format!(
                "the replication factor must be from 1 to the number of nodes, {nodes}, not {replicas}"
            );
            Error::new(ErrorCode::INVALID_REPLICATION_FACTOR, reason)
        })
    }

    pub(crate) fn place_as_given<'a>(
        &self,
        partitions: impl Iterator<Item = List<'a, i32>>,
        replication_factor: usize,
    ) -> Result<Placement, Error> {
        let check = |replicas: List<'_, i32>| {
            if replicas.len() != replication_factor {
                let reason = format!("each partition needs {replication_factor} replicas");
                return Err(Error::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, reason));
            }
            self.check_replicas(replicas)
        };
        partitions.map(check).collect::<Result<_, _>>().map(Placement::Given)
    }

    pub(crate) fn check_replicas(&self, replicas: List<'_, i32>) -> Result<Vec<i32>, Error> {
        let (nodes, mut seen) = (0..self.nodes.len() as i32, BTreeSet::new());
        if replicas.is_empty() || !replicas.iter().all(|it| nodes.contains(&it) && seen.insert(it))
        {
            let reason = format!("list one or more nodes from 0 to {}, each once", nodes.end - 1);
            return Err(Error::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, reason));
        }
        Ok(replicas.iter().collect())
    }

    /// The replicas of the partitions from `first` to before `end`.
    pub(crate) fn replicas(
        &mut self,
        placement: Placement,
        first: usize,
        end: usize,
    ) -> Vec<Vec<i32>> {
        match placement {
            Placement::Given(partitions) => partitions,
            Placement::InTurn(count) => {
                let nodes = self.nodes.len();
                let start = self.rng.u32(..nodes as u32) as usize;
                let from = |turn| (turn..turn + count).map(|it| (it % nodes) as i32).collect();
                (start + first..start + end).map(from).collect()
            }
        }
    }

    /// The replicas that run, which are those in sync; or else those that do not.
    pub(crate) fn replicas_that_run(
        &self,
        log: &Log,
        runs: bool,
    ) -> impl Iterator<Item = i32> + Clone {
        log.replicas.iter().copied().filter(move |&node| self.is_running(node) == runs)
    }

    /// The first of these that runs.
    pub(crate) fn first_running(&self, replicas: &[i32]) -> Option<i32> {
        replicas.iter().copied().find(|&node| self.is_running(node))
    }
}
