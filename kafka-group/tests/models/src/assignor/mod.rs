//! Groups as plain data: how they are made from a stream of choices, run and judged.

pub mod laws;

use std::collections::{BTreeMap, BTreeSet};

use kafka_group::assignor::{
    self, Assignment, Assignor, CooperativeSticky, Group, Member, SubscriptionWriter, Topic,
    WriteError, server,
};

pub const RACKS: [&str; 4] = ["a", "b", "c", "d"];

/// A topic's index and a partition's number.
pub type Partition = (u32, i32);
/// Each member's partitions, sorted.
pub type Outcome = Vec<Vec<Partition>>;

#[derive(Clone, Debug, Default)]
pub struct Case {
    pub topics: Vec<TopicCase>,
    pub members: Vec<MemberCase>,
}

#[derive(Clone, Debug)]
pub struct TopicCase {
    pub name: String,
    /// For each partition, a bit for each of [`RACKS`] that has a replica.
    pub replicas: Vec<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct MemberCase {
    pub id: String,
    pub instance_id: Option<String>,
    pub rack: Option<String>,
    pub topics: Vec<u32>,
    pub owned: Vec<Partition>,
    pub generation: i32,
}

/// Picks a number below its argument, which is never 0.
pub type Choose<'a> = &'a mut dyn FnMut(usize) -> usize;

impl Case {
    /// A group of up to `scale` members and topics, with up to `3 * scale` partitions to a topic.
    pub fn generate(choose: Choose<'_>, scale: usize) -> Self {
        let rack_count = [0, 0, 2, 3, 4][choose(5)];
        let common_size = 1 + choose(3 * scale);
        let mut case = Self::default();
        for index in 0..=choose(scale) {
            let size = if choose(2) == 0 { common_size } else { choose(3 * scale + 1) };
            let replicas = (0..size).map(|_| replicas(choose, rack_count)).collect();
            case.topics.push(TopicCase { name: format!("t{}-{index}", choose(100)), replicas });
        }
        let (is_mixed, has_static) = (choose(2) == 1, choose(2) == 1);
        let newcomer = |choose: Choose<'_>, case: &Self, index: usize| MemberCase {
            // U+FF21 and U+1F600 sort one way in UTF-8 and the other way in Java.
            id: format!("{}{}-{index}", ["m", "\u{ff21}", "\u{1f600}"][choose(3)], choose(100)),
            instance_id: (has_static && choose(2) == 1)
                .then(|| format!("i{}-{index}", choose(100))),
            rack: match choose(10) {
                _ if rack_count == 0 => None,
                8 => None,
                9 => Some("elsewhere".into()),
                _ => Some(RACKS[choose(rack_count)].into()),
            },
            topics: (0..case.topics.len() as u32).filter(|_| !is_mixed || choose(2) == 1).collect(),
            owned: Vec::new(),
            generation: -1,
        };
        for index in 0..=choose(scale) {
            case.members.push(newcomer(choose, &case, index));
        }

        match choose(4) {
            0 => return case,
            1 => case.scatter_claims(choose),
            _ => case.adopt(&case.run(&CooperativeSticky)),
        }
        for index in scale..=scale + choose(3) {
            let (member, topic) = (choose(case.members.len()), choose(case.topics.len()));
            match choose(4) {
                0 if case.members.len() > 1 => drop(case.members.remove(member)),
                1 => case.topics[topic].replicas.push(replicas(choose, rack_count)),
                2 => case.members[member].topics = newcomer(choose, &case, index).topics,
                _ => case.members.push(newcomer(choose, &case, index)),
            }
        }
        case
    }

    /// Ownership that no assignor made: uneven, with some rival and outdated claims.
    fn scatter_claims(&mut self, choose: Choose<'_>) {
        self.members.iter_mut().for_each(|member| member.generation = [4, 4, 4, 3][choose(4)]);
        for partition in self.partitions().collect::<Vec<_>>() {
            for _ in 0..[0, 1, 1, 1, 1, 1, 1, 2][choose(8)] {
                let member = choose(self.members.len());
                let owned = &mut self.members[member].owned;
                if owned.last() != Some(&partition) {
                    owned.push(partition);
                }
            }
        }
    }

    /// Moves on a generation, in which the members hold `outcome`.
    pub fn adopt(&mut self, outcome: &Outcome) {
        let generation = self.members.iter().map(|member| member.generation).fold(0, i32::max) + 1;
        for (member, partitions) in self.members.iter_mut().zip(outcome) {
            (member.owned, member.generation) = (partitions.clone(), generation);
        }
    }

    pub fn partitions(&self) -> impl Iterator<Item = Partition> {
        let numbers = |topic: &TopicCase| 0..topic.replicas.len() as i32;
        (0..).zip(&self.topics).flat_map(move |(t, topic)| numbers(topic).map(move |p| (t, p)))
    }

    pub fn subscribers(&self, topic: u32) -> impl Iterator<Item = usize> {
        (0..self.members.len()).filter(move |&member| self.members[member].topics.contains(&topic))
    }

    /// The partitions that some member subscribes to.
    pub fn wanted(&self) -> BTreeSet<Partition> {
        self.partitions().filter(|&(topic, _)| self.subscribers(topic).next().is_some()).collect()
    }

    /// The one claimant of the latest generation, for the partitions that have such.
    pub fn owners(&self) -> BTreeMap<Partition, usize> {
        let mut claims = BTreeMap::<_, Vec<_>>::new();
        for (index, member) in self.members.iter().enumerate() {
            for &partition in &member.owned {
                claims.entry(partition).or_default().push((member.generation, index));
            }
        }
        let winner = |(partition, mut rivals): (Partition, Vec<(i32, usize)>)| {
            rivals.sort_unstable();
            let (generation, member) = rivals.pop()?;
            rivals.last().is_none_or(|rival| rival.0 < generation).then_some((partition, member))
        };
        claims.into_iter().filter_map(winner).collect()
    }

    /// The subscription that each member sends when the group uses `assignor`.
    pub fn subscriptions(&self, assignor: &dyn Assignor) -> Vec<Vec<u8>> {
        let name = |&topic: &u32| self.topics[topic as usize].name.as_str();
        let subscription = |member: &MemberCase| {
            let previous = || member.owned.iter().map(|(topic, number)| (name(topic), *number));
            let writer = SubscriptionWriter::new()
                .with_generation(member.generation)
                .with_rack(member.rack.as_deref());
            written(|out| {
                let owned = previous().filter(|_| assignor.is_cooperative());
                writer.write_for(assignor, member.topics.iter().map(name), owned, previous(), out)
            })
        };
        self.members.iter().map(subscription).collect()
    }

    /// One round as classic leader, in no more scratch than promised, and that dirty.
    pub fn run(&self, assignor: &dyn Assignor) -> Outcome {
        let joined = Joined { case: self, subscriptions: self.subscriptions(assignor) };
        let mut scratch = vec![0xdead_beef; assignor::scratch_len(assignor, &joined)];
        let mut assignments = assignor::assign(assignor, &joined, &mut scratch).unwrap();
        let blobs = written(|out| assignments.write(out));
        (0..self.members.len()).map(|member| self.read(&blobs[assignments.span(member)])).collect()
    }

    pub fn read(&self, assignment: &[u8]) -> Vec<Partition> {
        let index = |name| self.topics.iter().position(|topic| topic.name == name).unwrap() as u32;
        let assignment = Assignment::parse(assignment).unwrap();
        sorted(assignment.partitions().map(|(name, number)| (index(name), number)).collect())
    }

    /// One round as KIP-848 coordinator.
    pub fn run_on_server(&self, assignor: &dyn Assignor) -> Outcome {
        let topics: Vec<_> = self.topics.iter().map(TopicCase::topic).collect();
        let members: Vec<_> = self.members.iter().map(MemberCase::on_server).collect();
        let target = server::assign(assignor, &topics, &members).unwrap();
        (0..members.len()).map(|member| sorted(target.partitions(member).to_vec())).collect()
    }

    /// The group as a KIP-848 coordinator knows it: no racks, and no rival claims.
    pub fn for_server(&self) -> Self {
        let (mut case, owners) = (self.clone(), self.owners());
        for (index, member) in case.members.iter_mut().enumerate() {
            member.owned.retain(|partition| owners.get(partition) == Some(&index));
            member.rack = None;
        }
        case
    }

    /// Whether every wanted partition has exactly one member, and that a subscriber.
    pub fn is_complete(&self, outcome: &Outcome) -> bool {
        let is_subscribed = |(member, partitions): (&MemberCase, &Vec<Partition>)| {
            partitions.iter().all(|(topic, _)| member.topics.contains(topic))
        };
        sorted(outcome.concat()).into_iter().eq(self.wanted())
            && self.members.iter().zip(outcome).all(is_subscribed)
    }

    /// Judges outcomes of this group.
    pub fn scorer(&self) -> impl Fn(&Outcome) -> Score {
        let (owners, wanted) = (self.owners(), self.wanted());
        let racks =
            |(topic, number): Partition| self.topics[topic as usize].replicas[number as usize];
        let bit = |member: &MemberCase| {
            let rack = RACKS.iter().position(|rack| Some(*rack) == member.rack.as_deref());
            rack.map_or(0, |rack| 1 << rack)
        };
        // KIP-881 heeds racks only where they can make a difference.
        let layouts: BTreeSet<_> = wanted.iter().map(|&partition| racks(partition)).collect();
        let racks_matter = layouts.len() > 1
            && self
                .members
                .iter()
                .any(|member| layouts.iter().any(|racks| racks & bit(member) != 0));
        let is_foreign = move |member: usize, partition| {
            let member = &self.members[member];
            racks_matter && member.rack.is_some() && racks(partition) & bit(member) == 0
        };
        move |outcome| {
            let mut score = Score::default();
            for (member, partitions) in outcome.iter().enumerate() {
                score.squared_loads += partitions.len().pow(2);
                for &partition in partitions {
                    score.foreign += usize::from(is_foreign(member, partition));
                    if let Some(&owner) = owners.get(&partition).filter(|&&owner| owner != member) {
                        score.moves += 1;
                        score.local_moves += usize::from(!is_foreign(owner, partition));
                    }
                }
            }
            score
        }
    }
}

/// What the sticky assignors minimise, most important first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Score {
    pub squared_loads: usize,
    /// Partitions taken from an owner that was in one of their racks.
    pub local_moves: usize,
    /// Partitions whose member is in none of their racks.
    pub foreign: usize,
    pub moves: usize,
}

impl TopicCase {
    fn topic(&self) -> Topic<'_> {
        Topic::new(&self.name, self.replicas.len() as u32)
    }
}

impl MemberCase {
    fn on_server(&self) -> server::Member<'_> {
        server::Member::new(&self.id, &self.topics)
            .with_instance_id(self.instance_id.as_deref())
            .with_rack(self.rack.as_deref())
            .with_assigned(&self.owned)
    }
}

/// A case with the bytes that its members sent.
pub struct Joined<'a> {
    pub case: &'a Case,
    pub subscriptions: Vec<Vec<u8>>,
}

impl Group for Joined<'_> {
    fn member_count(&self) -> usize {
        self.case.members.len()
    }

    fn member(&self, index: usize) -> Member<'_> {
        let member = &self.case.members[index];
        Member::new(&member.id, &self.subscriptions[index])
            .with_instance_id(member.instance_id.as_deref())
    }

    fn topic_count(&self) -> usize {
        self.case.topics.len()
    }

    fn topic(&self, index: usize) -> Topic<'_> {
        self.case.topics[index].topic()
    }

    fn rack_count(&self) -> usize {
        let all = self.case.topics.iter().flat_map(|topic| &topic.replicas).fold(0, |a, b| a | b);
        (u64::BITS - all.leading_zeros()) as usize
    }

    fn rack(&self, index: usize) -> &str {
        RACKS[index]
    }

    fn replica_racks(&self, topic: usize, partition: u32) -> u64 {
        self.case.topics[topic].replicas[partition as usize]
    }
}

/// Asks a writer for its size, then gives it exactly that.
pub fn written(mut write: impl FnMut(&mut [u8]) -> Result<usize, WriteError>) -> Vec<u8> {
    let len = match write(&mut []) {
        Err(WriteError::BufferTooSmall { needed, .. }) => needed,
        other => other.unwrap(),
    };
    let mut out = vec![0xff; len];
    assert_eq!(write(&mut out), Ok(len));
    out
}

fn replicas(choose: Choose<'_>, rack_count: usize) -> u64 {
    if rack_count == 0 {
        return 0;
    }
    (0..=choose(2)).fold(0, |mask, _| mask | 1 << choose(rack_count))
}

fn sorted(mut partitions: Vec<Partition>) -> Vec<Partition> {
    partitions.sort_unstable();
    partitions
}
