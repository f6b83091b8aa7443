//! The group's other members. They are our own consumers, and only the cluster's faults reach them.

use std::slice;
use std::time::Duration;

use kafka_consumer::Heap;
use kafka_consumer::assignor::Assignor;
use kafka_consumer::member::{CloseMode, Protocol};
use kafka_consumer::tracker::Scope;

use super::ledger::Ledger;
use super::settings::{self, SESSION_TIMEOUT, TOPIC};
use crate::{Client, Cluster};

const MAX_MEMBERS: usize = 2;

#[derive(Debug, Default)]
pub(super) struct Members {
    members: Vec<Member>,
    joined: u64,
    /// The one that classic members offer, which is the client's. A coordinator that has moved
    /// remembers only the elected one, so with any other they could lock the client out.
    pub assignor: Option<&'static dyn Assignor>,
}

#[derive(Debug)]
struct Member {
    client: Client<Heap>,
    /// When it needs its next turn.
    due: Option<Duration>,
}

impl Members {
    /// One that does not read only keeps its partitions from the client.
    pub fn join(&mut self, now: Duration, protocol: Protocol, reads: bool) {
        if self.members.len() == MAX_MEMBERS {
            return;
        }
        let group = settings::group_config(protocol);
        let group = match (protocol, &self.assignor) {
            (Protocol::Classic, None) => return,
            (Protocol::Classic, Some(assignor)) => group.with_assignors(slice::from_ref(assignor)),
            _ => group,
        };
        self.joined += 1;
        // Counted down, so that these seeds, and so the member ids, are not those of the client.
        let client = Client::new(&settings::consumer_config(group), !self.joined);
        let mut client = client.expect("these settings are valid");
        client.subscribe(now, [TOPIC]).expect("it has a group");
        if !reads {
            client.pause(Scope::All).expect("that takes no room");
        }
        self.members.push(Member { client, due: Some(now) });
    }

    pub fn leave(&mut self, now: Duration, choice: u8) {
        if let Some(index) = usize::from(choice).checked_rem(self.members.len()) {
            let member = &mut self.members[index];
            member.client.close(now, CloseMode::Leave, SESSION_TIMEOUT);
            member.due = Some(now);
        }
    }

    pub fn leave_all(&mut self, now: Duration) {
        (0..self.members.len()).for_each(|index| self.leave(now, index as u8));
    }

    pub fn crash(&mut self, cluster: &mut Cluster, choice: u8) {
        if let Some(index) = usize::from(choice).checked_rem(self.members.len()) {
            self.members.remove(index).disconnect(cluster);
        }
    }

    pub fn poll_timeout(&self) -> Option<Duration> {
        self.members.iter().filter_map(|member| member.due).min()
    }

    /// Gives them turns until none has anything to do at `now`.
    pub fn run(&mut self, now: Duration, cluster: &mut Cluster, ledger: &mut Ledger) {
        while let Some(member) = self.members.iter_mut().find(|it| it.has_work(now, cluster)) {
            member.run(now, cluster, ledger);
            for member in self.members.extract_if(.., |member| member.client.is_stopped()) {
                member.disconnect(cluster);
            }
        }
    }
}

impl Member {
    fn has_work(&self, now: Duration, cluster: &Cluster) -> bool {
        self.due.is_some_and(|due| due <= now)
            || self.client.connections().any(|id| cluster.has_news(id))
    }

    fn run(&mut self, now: Duration, cluster: &mut Cluster, ledger: &mut Ledger) {
        loop {
            while let Some(record) = self.client.recv(now) {
                ledger.process(record.partition, record.offset);
            }
            if !self.client.exchange_with(now, cluster) && !self.client.has_news() {
                break;
            }
        }
        self.due = self.client.poll_timeout().map(|due| due.max(now + Duration::from_millis(1)));
    }

    fn disconnect(self, cluster: &mut Cluster) {
        self.client.connections().for_each(|id| cluster.disconnect(id));
    }
}
