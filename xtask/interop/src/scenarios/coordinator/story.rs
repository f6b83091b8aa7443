//! A seeded sequence of requests to one group, by clients that mostly follow the protocol.
//!
//! It steers round the differences that `docs/coordinator.md` lists as deliberate.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};
use fastrand::Rng;
use kafka_group::assignor::{Assignment, SubscriptionWriter};
use kafka_group::coordinator::{
    ConsumerHeartbeatRequest, GroupState, GroupsRequest, HeartbeatRequest, Identity, JoinRequest,
    LeaveRequest, Partition, Protocol, Reply, Request, SyncRequest,
};

use super::differences::deliberate_difference;
use super::frames::Call;
use super::pair::{Answer, Broker, Counts, MAX_GROUP_SIZE, Pair, TIMEOUT_MS};
use super::upgrades::{self, Subscriptions, member_ids};

const STEPS: usize = 70;

#[derive(Clone, Default)]
struct Actor {
    modern: bool,
    identity: Identity,
    generation: i32,
    topics: Vec<String>,
    protocols: &'static [&'static str],
    protocol: Option<String>,
    owned: Vec<Partition>,
    is_member: bool,
    /// If it must sync next, the members that it must assign to.
    must_sync: Option<Vec<String>>,
    parked: bool,
}

struct Story<'a> {
    rng: Rng,
    pair: Pair<'a>,
    group: String,
    actors: Vec<Actor>,
    /// The member id in each parked request, by its sender.
    waiting: Vec<(usize, Identity)>,
    subscriptions: Subscriptions<'a>,
    /// The actors whose upgrade has been skipped since the last one was played.
    held_back: BTreeSet<usize>,
    leader: String,
    ids_handed_out: usize,
    step: usize,
}

/// Plays one story, and returns what it reached.
pub fn play(broker: &Broker, seed: u64) -> Result<Counts> {
    let mut story = Story {
        rng: Rng::with_seed(seed),
        pair: Pair::new(broker, seed)?,
        group: format!("story-{seed}"),
        actors: Vec::new(),
        waiting: Vec::new(),
        subscriptions: Subscriptions::new(broker),
        held_back: BTreeSet::new(),
        leader: String::new(),
        ids_handed_out: 0,
        step: 0,
    };
    story.pair.ours.load(0);
    story.pair.ours.finish_load(Duration::ZERO, 0);
    let modern_share = story.pick(&[0.0, 0.0, 0.2, 0.5, 1.0, 1.0]);
    for _ in 0..story.pick(&[2, 3, 3, 4, 4, 7]) {
        let actor = Actor {
            modern: story.rng.f32() < modern_share,
            identity: Identity::new(
                "",
                story.pick(&[None, None, None, None, Some("i"), Some("j"), Some("k")]),
            ),
            topics: story.topics(),
            protocols: story.pick(&[&["a"][..], &["a", "b"], &["a", "b"], &["b", "a"]]),
            ..Actor::default()
        };
        story.actors.push(actor);
    }
    let outcome = (0..STEPS).try_for_each(|_| story.step());
    let transcript = &story.pair.transcript;
    outcome.with_context(|| {
        format!(
            "seed {seed}, after\n{}",
            transcript[transcript.len().saturating_sub(18)..].join("\n")
        )
    })?;
    Ok(story.pair.counts)
}

impl Story<'_> {
    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }

    fn topics(&mut self) -> Vec<String> {
        let indexes = self.pick(&[&[0][..], &[0], &[0], &[0], &[0, 1], &[1], &[]]);
        indexes.iter().map(|index| self.pair.broker.topics[*index].0.name.clone()).collect()
    }

    fn step(&mut self) -> Result<()> {
        self.step += 1;
        let index = self.rng.usize(..self.actors.len());
        if self.actors[index].parked || self.pair.kafka_failed {
            return Ok(());
        }
        let actor = self.misbehave(index);
        let (call, version) = match self.rng.u32(..40) {
            0..=1 => self.leave(actor),
            2..=5 => self.commit(actor),
            6 => {
                let member_id = Some(actor.identity.member_id)
                    .filter(|id| !id.is_empty() || actor.generation >= 0);
                (Call::Fetch { group: self.group.clone(), member_id, epoch: actor.generation }, 9)
            }
            7 => self.administer(),
            _ if actor.modern => self.consumer_heartbeat(actor),
            _ if !actor.is_member => self.join(actor)?,
            _ if actor.must_sync.is_some() => self.sync(actor)?,
            _ => {
                let version = self.version(&actor.identity, 3, 4);
                let request =
                    HeartbeatRequest::new(&self.group_id(), actor.identity, actor.generation);
                (Call::Group(Request::Heartbeat(request)), version)
            }
        };
        let waiting: Vec<_> = self.waiting.iter().map(|(_, member)| member).collect();
        if let Some(reason) = deliberate_difference(
            &self.pair.ours,
            &self.group,
            &waiting,
            &self.subscriptions,
            &call,
        ) {
            self.pair.count(format!("not sent: {reason}"));
            // The actor tries again at each of its turns, which is still the same upgrade.
            let is_upgrade =
                [upgrades::STILL_READ, upgrades::UNOWNED, upgrades::UNWANTED].contains(&reason);
            if is_upgrade && self.held_back.insert(index) {
                self.pair.count(upgrades::SKIPPED);
            }
            return Ok(());
        }
        self.send(index, &call, version)
    }

    /// Now and then, changes the actor for good or for one request.
    fn misbehave(&mut self, index: usize) -> Actor {
        let fate = self.rng.u32(..60);
        match fate {
            0 | 1 => {
                let actor = &mut self.actors[index];
                actor.modern ^= fate == 0;
                actor.identity.member_id.clear();
                actor.owned.clear();
                actor.is_member = false;
            }
            2 => {
                self.actors[index].topics = self.topics();
                self.actors[index].is_member &= self.actors[index].modern;
            }
            _ => {}
        }
        let mut actor = self.actors[index].clone();
        match fate {
            3..=5 => actor.generation += self.pick(&[-1, -1, 1, -2]),
            6 => actor.identity.member_id = "nobody".into(),
            7 => {
                let other = self.rng.usize(..self.actors.len());
                actor.identity.member_id = self.actors[other].identity.member_id.clone();
            }
            8 => {
                actor.identity.instance_id =
                    self.pick(&[None, Some("i"), Some("z")]).map(Into::into)
            }
            9 | 10 => actor.is_member ^= true,
            11 => actor.must_sync = Some(Vec::new()),
            12 => actor.modern ^= true,
            _ => {}
        }
        actor
    }

    /// Any version that can carry the identity.
    fn version(&mut self, identity: &Identity, first_static: i16, last: i16) -> i16 {
        self.rng.i16(if identity.instance_id.is_some() { first_static } else { 0 }..=last)
    }

    fn group_id(&mut self) -> String {
        if self.one_in(80) { String::new() } else { self.group.clone() }
    }

    /// The range assignor orders members by id. One whose id is a bare UUID would fall in a
    /// different place on each side, so it subscribes to a topic that does not exist.
    fn subscribable(&self, actor: &Actor, gets_bare_id: bool) -> Vec<String> {
        let id = &actor.identity.member_id;
        let is_bare = id.len() == 36 || id.is_empty() && gets_bare_id;
        match actor.identity.instance_id {
            None if is_bare => vec!["missing".into()],
            _ => actor.topics.clone(),
        }
    }

    fn join(&mut self, mut actor: Actor) -> Result<(Call, i16)> {
        let upgraded =
            self.pair.ours.describe_consumer(&self.group).is_ok_and(|g| !g.members.is_empty());
        if upgraded && actor.identity == Identity::default() && !self.one_in(3) {
            actor.identity.member_id = format!("k{}", self.step);
        }
        let mut topics = self.subscribable(&actor, upgraded);
        topics.sort();
        let mut owned = self.by_name(&actor.owned);
        owned.truncate(self.pick(&[0, 9]));
        let mut blob = vec![0; 1024];
        let len =
            SubscriptionWriter::new().with_version(self.pick(&[0, 1, 3, 3, 3, 3, 3, 3])).write(
                topics.iter().map(String::as_str),
                owned.iter().map(|(t, i)| (t.as_str(), *i)),
                &mut blob,
            )?;
        let names =
            if self.one_in(20) { self.pick(&[&["b"][..], &["c"], &[]]) } else { actor.protocols };
        let protocols = names.iter().map(|name| Protocol::new(name, &blob[..len])).collect();
        let mut version = self.version(&actor.identity, 5, 9);
        if actor.identity == Identity::default() && self.ids_handed_out >= MAX_GROUP_SIZE {
            version = version.min(3);
        }
        let mut request = JoinRequest::new(&self.group_id(), actor.identity, protocols);
        request.rebalance_timeout_ms = TIMEOUT_MS;
        request.session_timeout_ms =
            if self.one_in(40) { self.pick(&[5999, 1_800_001]) } else { TIMEOUT_MS };
        if self.one_in(40) {
            request.protocol_type = self.pick(&["", "connect"]).into();
        }
        Ok((Call::Group(Request::Join(request)), version))
    }

    fn sync(&mut self, actor: Actor) -> Result<(Call, i16)> {
        let version = self.version(&actor.identity, 3, 5);
        let mut request = SyncRequest::new(&self.group_id(), actor.identity, actor.generation);
        (request.protocol_type, request.protocol) = (Some("consumer".into()), actor.protocol);
        match self.rng.u32(..20) {
            0 => request.protocol_type = self.pick(&[None, Some("connect")]).map(Into::into),
            1 => request.protocol = self.pick(&[None, Some("c")]).map(Into::into),
            _ => {}
        }
        let topic = &self.pair.broker.topics[0].0.name;
        for (member_id, partition) in actor.must_sync.into_iter().flatten().zip(0..4) {
            let mut blob = vec![0; 256];
            let user_data = self.one_in(30).then_some(&b"private"[..]);
            let len = Assignment::write(1, [(topic.as_str(), partition)], user_data, &mut blob)?;
            request.assignments.push((member_id, blob[..len].to_vec()));
        }
        Ok((Call::Group(Request::Sync(request)), version))
    }

    fn consumer_heartbeat(&mut self, mut actor: Actor) -> (Call, i16) {
        let mut version = self.pick(&[0, 1, 1]);
        if actor.identity.member_id.is_empty() && !self.one_in(10) {
            actor.identity.member_id = format!("m{}", self.step);
        }
        let epoch = match self.rng.u32(..16) {
            _ if !actor.is_member => 0,
            0 => -1,
            1 | 2 if actor.identity.instance_id.is_some() => -2,
            _ => actor.generation,
        };
        let topics = self.subscribable(&actor, true);
        let mut request = ConsumerHeartbeatRequest::new(&self.group_id(), actor.identity, epoch);
        if epoch == 0 || self.one_in(3) {
            request.topics = Some(topics);
            request.rebalance_timeout_ms = (epoch == 0 || self.one_in(2)).then_some(TIMEOUT_MS);
            request.assignor = self.one_in(4).then(|| "range".into());
            request.rack = self.one_in(8).then(|| "rack".into());
        }
        request.owned =
            if epoch == 0 { Some(vec![]) } else { (!self.one_in(3)).then_some(actor.owned) };
        match self.rng.u32(..120) {
            0 => request.assignor = Some("unheard-of".into()),
            1 => (request.regex, version) = (Some("(".into()), 1),
            2 => request.owned = None,
            3 => request.topics = None,
            4 => request.rebalance_timeout_ms = None,
            5 => request.rack = Some(String::new()),
            6 => request.epoch = self.pick(&[-2, -3]),
            _ => {}
        }
        (Call::Group(Request::ConsumerHeartbeat(request)), version)
    }

    fn leave(&mut self, actor: Actor) -> (Call, i16) {
        let version = self.version(&actor.identity, 3, 5);
        let mut members = vec![actor.identity];
        if self.one_in(3) {
            members[0].member_id.clear();
        }
        if version >= 3 && self.one_in(4) {
            let other = self.rng.usize(..self.actors.len());
            members.push(self.actors[other].identity.clone());
        }
        (Call::Group(Request::Leave(LeaveRequest::new(&self.group_id(), members))), version)
    }

    fn commit(&mut self, mut actor: Actor) -> (Call, i16) {
        if self.one_in(5) {
            (actor.identity, actor.generation) = (Identity::default(), -1);
        }
        actor.generation -= self.pick(&[0, 0, 1]);
        let version = if self.one_in(2) { 9 } else { self.version(&actor.identity, 7, 9).max(2) };
        let (group, topic) = (self.group.clone(), self.pair.broker.topics[0].0.name.clone());
        let (member, generation, partition) =
            (actor.identity, actor.generation, self.rng.i32(0..4));
        (Call::Commit { group, member, generation, topic, partition }, version)
    }

    fn administer(&mut self) -> (Call, i16) {
        let groups = GroupsRequest::new([&self.group]);
        match self.rng.u32(..4) {
            0 => (Call::Group(Request::Describe(groups)), self.rng.i16(0..=6)),
            1 => (Call::Group(Request::ConsumerDescribe(groups)), self.rng.i16(0..=1)),
            _ => (Call::Group(Request::Delete(groups)), self.rng.i16(0..=2)),
        }
    }

    fn send(&mut self, index: usize, call: &Call, version: i16) -> Result<()> {
        let was_upgraded = self.pair.ours.describe_consumer(&self.group).is_ok();
        let members = member_ids(&self.pair.ours, &self.group);
        if let Call::Group(
            Request::Join(JoinRequest { member, .. }) | Request::Sync(SyncRequest { member, .. }),
        ) = call
        {
            self.actors[index].parked = true;
            self.waiting.push((index, member.clone()));
        }
        let answers = self.pair.send(index, call, version)?;
        let is_refusal = |it: &Answer| {
            it.sender == index && matches!(&it.reply, Some(Reply::Join(join)) if join.error != 0)
        };
        if let Call::Group(Request::Join(join)) = call
            && !answers.iter().any(is_refusal)
        {
            self.subscriptions.note(join, &members, member_ids(&self.pair.ours, &self.group));
        }
        for answer in answers {
            if let Some(reply) = answer.reply {
                self.receive(answer.sender, reply);
            }
        }
        if self.pair.kafka_failed {
            return Ok(());
        }
        self.pair.compare_group(&self.group)?;
        let is_upgraded = self.pair.ours.describe_consumer(&self.group).is_ok();
        if is_upgraded && !was_upgraded && !members.is_empty() {
            self.pair.count(upgrades::PLAYED);
            self.held_back.clear();
        }

        // While the two have different leaders, they would answer the same request differently.
        let mut leaving = Vec::new();
        if let Some(rival) = self.pair.rival_leader.take() {
            leaving = vec![Identity::new(&self.leader, None), Identity::new(&rival, None)];
        }
        if was_upgraded && let Ok(group) = self.pair.ours.describe(&self.group) {
            self.pair.forget_leader();
            if group.state == GroupState::Stable && group.members.len() > 1 {
                leaving.push(group.members[0].identity.clone());
            }
        }
        if leaving.is_empty() {
            return Ok(());
        }
        self.send(index, &Call::Group(Request::Leave(LeaveRequest::new(&self.group, leaving))), 5)
    }

    fn receive(&mut self, index: usize, reply: Reply) {
        if matches!(reply, Reply::Join(_) | Reply::Sync(_)) {
            self.actors[index].parked = false;
            self.waiting.retain(|(sender, _)| *sender != index);
        }
        let topics = &self.pair.broker.topics;
        let actor = &mut self.actors[index];
        let error = match reply {
            Reply::Join(join) => {
                if matches!(join.error, 0 | 79) {
                    self.ids_handed_out += usize::from(join.error == 79);
                    actor.identity.member_id = join.member_id;
                    (actor.generation, actor.protocol) = (join.generation, join.protocol);
                    actor.must_sync =
                        Some(join.members.into_iter().map(|(m, _)| m.member_id).collect());
                    self.leader = join.leader;
                }
                join.error
            }
            Reply::Sync(sync) => {
                actor.must_sync = None;
                let id =
                    |name| topics.iter().find(|(topic, _)| topic.name == name).map(|(_, id)| *id);
                let partitions =
                    Assignment::parse(&sync.assignment).into_iter().flat_map(|a| a.partitions());
                if sync.error == 0 {
                    actor.owned = partitions.filter_map(|(name, i)| Some((id(name)?, i))).collect();
                }
                sync.error
            }
            Reply::Heartbeat(reply) => reply.error,
            Reply::ConsumerHeartbeat(beat) => {
                if let Some(member_id) = beat.member_id {
                    (actor.identity.member_id, actor.generation) = (member_id, beat.epoch);
                }
                if let Some(assignment) = beat.assignment {
                    actor.owned = assignment;
                }
                if beat.epoch < 0 { 25 } else { beat.error }
            }
            _ => return,
        };
        match error {
            0 => actor.is_member = true,
            25 | 82 => (actor.is_member, actor.identity.member_id) = (false, String::new()),
            22 | 27 | 69 | 79 | 110 => actor.is_member = false,
            _ => {}
        }
    }

    fn by_name(&self, partitions: &[Partition]) -> Vec<(String, i32)> {
        let topics = &self.pair.broker.topics;
        let name = |id| Some(topics.iter().find(|(_, known)| known == id)?.0.name.clone());
        let named: BTreeSet<_> =
            partitions.iter().filter_map(|(id, i)| Some((name(id)?, *i))).collect();
        named.into_iter().collect()
    }
}
