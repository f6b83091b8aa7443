//! The invariants of a coordinator's replies.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use super::action::CommitRequest;
use super::history::{History, Standing};
use super::violation::Violation;
use crate::code;
use crate::coordinator::{
    ConsumerHeartbeatReply, ConsumerHeartbeatRequest, Identity, JoinReply, Partition, Reply,
    Request,
};

/// Holds a coordinator's replies to the rules of both protocols. [`Members`](super::Members) has
/// one built in. Use your own for requests that come from elsewhere.
///
/// - Each request gets one reply, of its own kind.
/// - A member's generation or epoch never goes back.
/// - A join elects a protocol that the member offered, and shows the leader itself.
/// - A sync gives a member what the leader sent for it.
/// - Under KIP-848 no partition has two owners. That shows at the first owner's next heartbeat.
/// - A sync or a commit from a generation that is over is refused, as is a commit from a member
///   that has left. So is one from an older epoch, for a partition that has been another's since.
///
/// It sees only requests and replies, and needs none of the coordinator's settings. It does need the
/// coordinator to take requests in the order in which they are noted.
#[derive(Debug, Default)]
pub struct Checker {
    groups: BTreeMap<String, History>,
    open: BTreeMap<u64, Sent>,
    serial: u64,
    /// The serial of the last request before the last reload.
    reloaded: u64,
    /// Heartbeats that would show whether a member that lost a partition is still in its group.
    probes: Vec<ConsumerHeartbeatRequest>,
}

/// An open request, with what was known of its member when it was sent.
#[derive(Debug)]
struct Sent {
    serial: u64,
    group: String,
    member: Identity,
    generation: i32,
    standing: Standing,
    kind: Kind,
}

#[derive(Debug)]
enum Kind {
    Join {
        protocols: Vec<String>,
    },
    Sync,
    Heartbeat,
    Leave,
    ConsumerHeartbeat {
        displaced: Option<(Partition, String)>,
    },
    Commit {
        is_stale: bool,
    },
    Describe,
    ConsumerDescribe,
    List,
    Delete,
    #[cfg(feature = "share")]
    ShareHeartbeat,
    #[cfg(feature = "share")]
    ShareDescribe,
}

impl Checker {
    /// A checker that has seen nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Notes a request as it is sent. No open request may have the same token.
    pub fn note_request(&mut self, token: u64, request: &Request) {
        let nobody = Identity::default();
        let (group, member, generation, mut kind) = match request {
            Request::Join(it) => {
                let protocols = it.protocols.iter().map(|protocol| protocol.name.clone()).collect();
                (&*it.group, &it.member, -1, Kind::Join { protocols })
            }
            Request::Sync(it) => (&*it.group, &it.member, it.generation, Kind::Sync),
            Request::Heartbeat(it) => (&*it.group, &it.member, it.generation, Kind::Heartbeat),
            Request::Leave(it) => {
                (&*it.group, it.members.first().unwrap_or(&nobody), -1, Kind::Leave)
            }
            Request::ConsumerHeartbeat(it) => {
                (&*it.group, &it.member, it.epoch, Kind::ConsumerHeartbeat { displaced: None })
            }
            Request::Describe(_) => ("", &nobody, -1, Kind::Describe),
            Request::ConsumerDescribe(_) => ("", &nobody, -1, Kind::ConsumerDescribe),
            Request::List(_) => ("", &nobody, -1, Kind::List),
            Request::Delete(_) => ("", &nobody, -1, Kind::Delete),
            #[cfg(feature = "share")]
            Request::ShareHeartbeat(_) => ("", &nobody, -1, Kind::ShareHeartbeat),
            #[cfg(feature = "share")]
            Request::ShareDescribe(_) => ("", &nobody, -1, Kind::ShareDescribe),
        };
        self.serial += 1;
        let (serial, history) = (self.serial, self.groups.entry(group.into()).or_default());
        history.may_have_migrated |= matches!(request, Request::ConsumerHeartbeat(_));
        let record = history.member(member);
        let standing = record.standing;
        match request {
            Request::ConsumerHeartbeat(it) if it.epoch > 0 => {
                record.latest = serial;
                kind = Kind::ConsumerHeartbeat { displaced: record.displaced.clone() };
                it.owned.iter().for_each(|owned| history.release(&member.member_id, owned));
            }
            Request::Join(_) | Request::ConsumerHeartbeat(_) => history.start_over(member, serial),
            Request::Sync(it) if standing != (Standing::Classic { generation, leads: false }) => {
                history.syncs.push(it.clone());
            }
            _ => {}
        }
        let (group, member) = (group.into(), member.clone());
        self.open.insert(token, Sent { serial, group, member, generation, standing, kind });
    }

    /// Notes a commit as it is sent.
    pub fn note_commit(&mut self, token: u64, commit: &CommitRequest) {
        self.serial += 1;
        let is_stale = self.groups.get(&commit.group).is_some_and(|it| it.is_stale(commit));
        let sent = Sent {
            serial: self.serial,
            group: commit.group.clone(),
            member: commit.member.clone(),
            generation: commit.generation,
            standing: Standing::Unknown,
            kind: Kind::Commit { is_stale },
        };
        self.open.insert(token, sent);
    }

    /// Notes that a request must get no reply, as when its connection has closed.
    pub fn note_cancel(&mut self, token: u64) {
        self.open.remove(&token);
    }

    /// Notes that the coordinator has gone back to what it had stored, after a restart or a failed
    /// write. As in Kafka, that may take a classic group back to an earlier generation.
    pub fn note_reload(&mut self) {
        self.reloaded = self.serial;
        self.groups.values_mut().for_each(History::forget_classic);
    }

    /// Checks the reply to a request.
    pub fn check_reply(&mut self, token: u64, reply: &Reply) -> Result<(), Violation> {
        let sent = self.open.remove(&token).ok_or(Violation::UnexpectedReply { token })?;
        let is_sure = sent.serial > self.reloaded;
        match (&sent.kind, reply) {
            (Kind::Join { protocols }, Reply::Join(reply))
                if reply.error == code::NONE && is_sure =>
            {
                self.check_join(&sent, protocols, reply)
            }
            (Kind::Sync, Reply::Sync(reply)) if reply.error == code::NONE && is_sure => {
                self.check_sync(&sent, &reply.assignment)
            }
            (Kind::Leave, Reply::Leave(reply)) => {
                let own = reply.members.first().map_or(code::NONE, |member| member.1);
                if reply.error == code::NONE && own == code::NONE && is_sure {
                    self.note_left(&sent);
                }
                Ok(())
            }
            (Kind::ConsumerHeartbeat { displaced }, Reply::ConsumerHeartbeat(reply)) => {
                match displaced.clone() {
                    _ if reply.error != code::NONE => Ok(()),
                    None => self.check_heartbeat(&sent, reply),
                    Some((partition, other)) => Err(Violation::TwoOwners {
                        members: [sent.member.member_id, other],
                        partition,
                    }),
                }
            }
            (Kind::Join { .. }, Reply::Join(_))
            | (Kind::Sync, Reply::Sync(_))
            | (Kind::Heartbeat, Reply::Heartbeat(_))
            | (Kind::Describe, Reply::Describe(_))
            | (Kind::ConsumerDescribe, Reply::ConsumerDescribe(_))
            | (Kind::List, Reply::List(_))
            | (Kind::Delete, Reply::Delete(_)) => Ok(()),
            #[cfg(feature = "share")]
            (Kind::ShareHeartbeat, Reply::ShareHeartbeat(_))
            | (Kind::ShareDescribe, Reply::ShareDescribe(_)) => Ok(()),
            _ => Err(Violation::UnexpectedReply { token }),
        }
    }

    /// Checks the outcome of a commit: nothing, or its error code.
    pub fn check_commit_reply(
        &mut self,
        token: u64,
        outcome: Result<(), i16>,
    ) -> Result<(), Violation> {
        let sent = self.open.remove(&token).ok_or(Violation::UnexpectedReply { token })?;
        match sent.kind {
            Kind::Commit { is_stale: true } if outcome.is_ok() && sent.serial > self.reloaded => {
                Err(sent.stale("commit"))
            }
            Kind::Commit { .. } => Ok(()),
            _ => Err(Violation::UnexpectedReply { token }),
        }
    }

    /// Checks that no request is open. Call it once the coordinator's timeouts have run out.
    pub fn check_all_answered(&self) -> Result<(), Violation> {
        self.open.keys().next().map_or(Ok(()), |&token| Err(Violation::Unanswered { token }))
    }

    /// A partition may go to a new owner because the former's session has ended, which no reply
    /// shows. So there are two owners only if a later heartbeat of the former is accepted.
    pub(super) fn poll_probe(&mut self) -> Option<ConsumerHeartbeatRequest> {
        self.probes.pop()
    }

    fn history(&mut self, sent: &Sent) -> &mut History {
        self.groups.entry(sent.group.clone()).or_default()
    }

    fn check_join(
        &mut self,
        sent: &Sent,
        protocols: &[String],
        reply: &JoinReply,
    ) -> Result<(), Violation> {
        let (id, generation) = (&reply.member_id, reply.generation);
        let require = |holds, rule| match holds {
            true => Ok(()),
            false => Err(Violation::BadJoinReply { member: id.clone(), rule }),
        };
        require(!id.is_empty(), "a member needs an id")?;
        let is_offered = reply.protocol.as_ref().is_some_and(|name| protocols.contains(name));
        require(is_offered, "the protocol must be one that the member offered")?;
        let leads = reply.leader == *id;
        let is_listed = || reply.members.iter().any(|member| member.0.member_id == *id);
        require(!leads || is_listed(), "the leader must be among the members that it is shown")?;
        // Nobody leads a KIP-848 group, and any id may join one, whatever its past.
        if reply.leader.is_empty() {
            return Ok(());
        }
        if let Standing::Classic { generation: from, .. } = sent.standing
            && generation < from
        {
            return Err(Violation::WentBack { member: id.clone(), from, to: generation });
        }
        let record = self.history(sent).member(&sent.known_as(id));
        if record.latest <= sent.serial {
            record.standing = Standing::Classic { generation, leads };
        }
        Ok(())
    }

    fn check_sync(&mut self, sent: &Sent, assignment: &[u8]) -> Result<(), Violation> {
        let Standing::Classic { generation, .. } = sent.standing else { return Ok(()) };
        if sent.generation < generation {
            return Err(sent.stale("sync"));
        }
        let (history, id) = (self.history(sent), &sent.member.member_id);
        // A static member may get what the leader sent for its predecessor.
        let is_leaders = !history.may_have_migrated && !history.member(&sent.member).is_static;
        if is_leaders && !history.was_assigned(id, sent.generation, assignment) {
            return Err(Violation::WrongAssignment { member: id.clone(), generation });
        }
        Ok(())
    }

    fn note_left(&mut self, sent: &Sent) {
        let record = self.history(sent).member(&sent.member);
        if record.latest <= sent.serial && !sent.member.member_id.is_empty() {
            record.standing = Standing::Left;
        }
    }

    fn check_heartbeat(
        &mut self,
        sent: &Sent,
        reply: &ConsumerHeartbeatReply,
    ) -> Result<(), Violation> {
        let (id, epoch) = (reply.member_id.as_ref().unwrap_or(&sent.member.member_id), reply.epoch);
        let from = match (sent.generation, sent.standing) {
            (-1, _) => {
                self.note_left(sent);
                return Ok(());
            }
            (..=-2, _) => return Ok(()),
            (asked @ 1.., Standing::Consumer { epoch: told }) => asked.max(told),
            (asked, _) => asked,
        };
        if epoch < from {
            return Err(Violation::WentBack { member: id.clone(), from, to: epoch });
        }
        let history = self.groups.entry(sent.group.clone()).or_default();
        let member = sent.known_as(id);
        if sent.member.member_id.is_empty() {
            history.start_over(&member, sent.serial);
        }
        let record = history.member(&member);
        if record.latest == sent.serial {
            record.standing = Standing::Consumer { epoch };
            for &partition in reply.assignment.iter().flatten() {
                self.probes.extend(history.give(id, partition, epoch, sent.serial).map(|it| {
                    ConsumerHeartbeatRequest::new(&sent.group, Identity::new(&it.0, None), it.1)
                }));
            }
        }
        Ok(())
    }
}

impl Sent {
    fn known_as(&self, member_id: &str) -> Identity {
        Identity::new(member_id, self.member.instance_id.as_deref())
    }

    fn stale(&self, request: &'static str) -> Violation {
        let (member, generation) = (self.member.member_id.clone(), self.generation);
        Violation::StaleAccepted { request, member, generation }
    }
}
