//! Clients that mostly follow the protocol, so that groups get somewhere, and sometimes do not.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kafka_group::assignor::{Assignment, SubscriptionWriter};
use kafka_group::coordinator::*;

use super::Script;

pub const GROUPS: [&str; 3] = ["a", "b", "c"];
pub const TOPICS: [&str; 2] = ["t", "u"];

pub fn topic_id(name: &str, incarnation: u8) -> [u8; 16] {
    [name.as_bytes()[0] + 2 * incarnation; 16]
}

#[derive(Clone, Default)]
struct Client {
    group: &'static str,
    modern: bool,
    identity: Identity,
    generation: i32,
    /// The members to assign to, if it must sync next.
    must_sync: Option<Vec<String>>,
    must_join: bool,
    assigned: Vec<Partition>,
}

pub struct Clients {
    clients: Vec<Client>,
    tokens: u64,
    /// Who sent each unanswered request.
    open: BTreeMap<u64, (usize, Request)>,
    /// What each KIP-848 member was given and has not reported gone, by group and member id.
    told: BTreeMap<(String, String), BTreeSet<Partition>>,
    /// Each member's last heartbeat. A client acts only on the reply to that one.
    latest: BTreeMap<(String, String), u64>,
}

impl Clients {
    pub fn new(script: &mut Script<'_>) -> Self {
        let modern_share = script.below(5);
        let clients = (0..5).map(|_| Client {
            group: script.pick(&["a", "a", "a", "a", "b"]),
            modern: script.below(4) < modern_share,
            identity: Identity::new("", script.pick(&[None, None, None, Some("i"), Some("j")])),
            must_join: true,
            ..Client::default()
        });
        let (open, told, latest) = Default::default();
        Self { clients: clients.collect(), tokens: 0, open, told, latest }
    }

    pub fn act(&mut self, script: &mut Script<'_>, coordinator: &mut Coordinator, now: Duration) {
        let index = script.below(self.clients.len());
        let mut client = self.clients[index].clone();
        match script.below(48) {
            0 => client.generation += script.pick(&[-1, 1, -9]),
            1 => {
                client.identity.member_id = self.clients[script.below(5)].identity.member_id.clone()
            }
            2 => client.identity.instance_id = script.pick(&[None, Some("i")]).map(String::from),
            3 => client.group = script.pick(&GROUPS),
            4 => client.modern ^= true,
            5 => client.must_join ^= true,
            6 => {
                client.modern ^= script.one_in(2);
                client.identity.member_id.clear();
                client.must_join = true;
                self.clients[index] = client.clone();
            }
            _ if self.open.values().any(|(sender, _)| *sender == index) => return,
            _ => {}
        }
        self.tokens += 1;
        let request = match script.below(32) {
            0 => Request::Leave(LeaveRequest::new(client.group, vec![client.identity])),
            1 => Request::Delete(GroupsRequest::new(GROUPS[script.below(3)..].iter().copied())),
            2 => {
                let generation = script.pick(&[client.generation, -1]);
                let committer =
                    Committer::new(client.group, generation, &client.identity.member_id, None);
                _ = coordinator.validate_commit(now, &committer, [("t", [0; 16], 0)]);
                return;
            }
            _ if client.modern => {
                Request::ConsumerHeartbeat(client.consumer_heartbeat(script, self.tokens))
            }
            _ => client.classic_request(script),
        };
        self.note_release(&request);
        self.open.insert(self.tokens, (index, request.clone()));
        coordinator.handle_request(now, self.tokens, request);
    }

    fn note_release(&mut self, request: &Request) {
        let (group, member, owned) = match request {
            Request::ConsumerHeartbeat(r) if r.epoch < 0 => (&r.group, &r.member, Some(&[][..])),
            Request::ConsumerHeartbeat(r) => (&r.group, &r.member, r.owned.as_deref()),
            Request::Join(r) => (&r.group, &r.member, Some(&[][..])),
            _ => return,
        };
        let key = (group.clone(), member.member_id.clone());
        if let (Some(told), Some(owned)) = (self.told.get_mut(&key), owned) {
            told.retain(|partition| owned.contains(partition));
        }
        self.latest.insert(key, self.tokens);
    }

    pub fn receive(&mut self, token: u64, reply: Reply) {
        let (index, request) = self.open.remove(&token).expect("a reply that nobody waits for");
        let client = &mut self.clients[index];
        match (request, reply) {
            (Request::Join(_), Reply::Join(reply)) => {
                if matches!(reply.error, 0 | 79) {
                    client.identity.member_id = reply.member_id;
                }
                client.generation = reply.generation;
                let members = reply.members.into_iter().map(|(identity, _)| identity.member_id);
                client.must_sync = Some(members.collect());
                client.react(reply.error);
            }
            (Request::Sync(_), Reply::Sync(reply)) => {
                client.must_sync = None;
                if let Ok(assignment) = Assignment::parse(&reply.assignment) {
                    let partitions = assignment.partitions();
                    client.assigned = partitions.map(|(name, i)| (topic_id(name, 0), i)).collect();
                }
                client.react(reply.error);
            }
            (Request::Heartbeat(_), Reply::Heartbeat(reply)) => client.react(reply.error),
            (Request::ConsumerHeartbeat(request), Reply::ConsumerHeartbeat(reply)) => {
                if let Some(member_id) = reply.member_id {
                    client.identity.member_id = member_id;
                    client.generation = reply.epoch;
                }
                client.react(if reply.epoch < 0 { 25 } else { reply.error });
                let key = (request.group, request.member.member_id);
                if let Some(assignment) = reply.assignment {
                    client.assigned.clone_from(&assignment);
                    if self.latest.get(&key) == Some(&token) {
                        self.take_up(key, assignment);
                    }
                }
            }
            (Request::Leave(_), Reply::Leave(_)) => {}
            (Request::Delete(request), Reply::Delete(reply)) => {
                assert_eq!(request.groups.len(), reply.groups.len())
            }
            (request, reply) => panic!("{reply:?} does not answer {request:?}"),
        }
    }

    fn take_up(&mut self, key: (String, String), assignment: Vec<Partition>) {
        for (other, held) in
            self.told.iter().filter(|(other, _)| other.0 == key.0 && **other != key)
        {
            assert!(
                !assignment.iter().any(|p| held.contains(p)),
                "{key:?} got what {other:?} holds"
            );
        }
        self.told.entry(key).or_default().extend(assignment);
    }

    /// A member that the coordinator has removed must stop on its own clock.
    pub fn forget_departed(&mut self, group: &str, members: &[ConsumerMember]) {
        let is_member = |key: &(String, String)| {
            key.0 != group || members.iter().any(|member| member.id == key.1)
        };
        self.told.retain(|key, _| is_member(key));
        self.latest.retain(|key, _| is_member(key));
    }

    pub fn cancel(&mut self, script: &mut Script<'_>, coordinator: &mut Coordinator) {
        if let Some(&token) = self.open.keys().nth(script.below(3)) {
            self.open.remove(&token);
            coordinator.cancel(token);
        }
    }

    pub fn disconnect(&mut self) {
        self.open.clear();
    }

    pub fn assert_all_answered(&self) {
        assert_eq!(self.open, BTreeMap::new());
    }
}

impl Client {
    fn react(&mut self, error: i16) {
        if !matches!(error, 14..=16) {
            self.must_join = error != 0;
        }
        if matches!(error, 25 | 82) {
            self.identity.member_id.clear();
        }
    }

    fn consumer_heartbeat(
        mut self,
        script: &mut Script<'_>,
        serial: u64,
    ) -> ConsumerHeartbeatRequest {
        if self.identity.member_id.is_empty() {
            self.identity.member_id = format!("m{}", serial % 16);
        }
        let epoch = match script.below(16) {
            _ if self.must_join => 0,
            0 => script.pick(&[-1, -2]),
            _ => self.generation,
        };
        let mut request = ConsumerHeartbeatRequest::new(self.group, self.identity, epoch);
        if epoch == 0 || script.one_in(8) {
            request.rebalance_timeout_ms = Some(script.pick(&[30_000, 2000]));
            request.topics = Some(topics(script).iter().map(ToString::to_string).collect());
            request.regex =
                script.pick(&[None, None, Some(""), Some("*"), Some("u")]).map(Into::into);
            request.assignor = script.pick(&[None, Some("range"), Some("uniform")]).map(Into::into);
        }
        request.owned =
            if epoch == 0 { Some(vec![]) } else { script.one_in(2).then_some(self.assigned) };
        request
    }

    fn classic_request(self, script: &mut Script<'_>) -> Request {
        let mut buffer = [0; 256];
        if self.must_join {
            let of_t = self.assigned.iter().filter(|(id, _)| *id == topic_id("t", 0));
            let owned = of_t.map(|(_, index)| ("t", *index)).take(script.pick(&[0, 9]));
            let topics = topics(script).iter().copied();
            let len = SubscriptionWriter::new().write(topics, owned, &mut buffer).unwrap();
            let names = script.pick(&[&["x"][..], &["x"], &["x", "y"], &["y", "x"], &["y"]]);
            let protocols = names.iter().map(|name| Protocol::new(name, &buffer[..len])).collect();
            let mut request = JoinRequest::new(self.group, self.identity, protocols);
            request.session_timeout_ms = script.pick(&[45_000, 10_000]);
            request.rebalance_timeout_ms = script.pick(&[30_000, 2000, -1, 0]);
            request.can_retry_with_id = script.one_in(2);
            request.can_skip_assignment = script.one_in(2);
            return Request::Join(request);
        }
        let Some(members) = self.must_sync else {
            return Request::Heartbeat(HeartbeatRequest::new(
                self.group,
                self.identity,
                self.generation,
            ));
        };
        let mut request = SyncRequest::new(self.group, self.identity, self.generation);
        let overlapping = script.one_in(16);
        for (index, member) in (0..).zip(members) {
            let partitions = [("t", if overlapping { 0 } else { index })];
            let len = Assignment::write(0, partitions, None, &mut buffer).unwrap();
            request.assignments.push((member, buffer[..len].to_vec()));
        }
        Request::Sync(request)
    }
}

fn topics(script: &mut Script<'_>) -> &'static [&'static str] {
    script.pick(&[&["t"][..], &["t"], &["t"], &["t", "u"], &["u"], &[]])
}
