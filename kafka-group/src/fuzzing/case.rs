//! A group as plain data: how one is made from choices, and how an assignor is run on it.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};

use super::script::Script;
use super::violation::Violation;
use crate::assignor::{
    self, Assignment, Assignor, CooperativeSticky, Group, Member, SubscriptionWriter, Topic,
    server, to_vec,
};

/// How many rounds a cooperative assignor gets. Two are enough for one that is sticky.
const MOST_ROUNDS: usize = 8;

/// A topic's index and a partition's number.
pub(super) type Partition = (u32, i32);

/// Each member's partitions, as a topic's index in its [`Case`] and a partition's number.
pub type Outcome = Vec<Vec<(u32, i32)>>;

/// A group that awaits its assignment.
#[derive(Clone, Debug, Default)]
pub struct Case {
    /// The topics.
    pub topics: Vec<TopicCase>,
    /// The members.
    pub members: Vec<MemberCase>,
}

/// A topic of a [`Case`].
#[derive(Clone, Debug)]
pub struct TopicCase {
    /// Its name.
    pub name: String,
    /// For each partition, a bit for each of [`Case::RACKS`] that has a replica.
    pub replicas: Vec<u64>,
}

/// A member of a [`Case`].
#[derive(Clone, Debug, Default)]
pub struct MemberCase {
    /// Its member id.
    pub id: String,
    /// Its `group.instance.id`.
    pub instance_id: Option<String>,
    /// Its `client.rack`.
    pub rack: Option<String>,
    /// The indexes of the topics that it subscribes to.
    pub topics: Vec<u32>,
    /// The partitions that it claims from an earlier assignment, sorted.
    pub owned: Vec<(u32, i32)>,
    /// The generation of that assignment.
    pub generation: i32,
}

/// Picks a number below its argument, which is never 0.
type Choose<'a> = &'a mut dyn FnMut(usize) -> usize;

impl Case {
    /// The racks of the brokers.
    pub const RACKS: [&'static str; 4] = ["a", "b", "c", "d"];

    /// A group of up to about six members and topics. Any bytes will do.
    ///
    /// It may have racks, static members and differing subscriptions. It may be new, or have changed
    /// a little since a sticky assignment, or hold rival and outdated claims.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut script = Script(bytes);
        let scale = 1 + script.below(6);
        Self::generate(&mut |bound| script.below(bound), scale)
    }

    /// A group of up to about `scale` members and topics, with up to `3 * scale` partitions to a
    /// topic. `choose` picks a number below its argument, which is never 0.
    pub fn generate(choose: &mut dyn FnMut(usize) -> usize, scale: usize) -> Self {
        let choose: Choose<'_> = &mut |bound| choose(bound) % bound;
        let scale = scale.max(1);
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
                _ => Some(Self::RACKS[choose(rack_count)].into()),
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
            _ => case.adopt(&case.round(&CooperativeSticky).unwrap_or_default()),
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
        let latest = self.members.iter().map(|member| member.generation).fold(0, i32::max);
        for (member, partitions) in self.members.iter_mut().zip(outcome) {
            (member.owned, member.generation) = (partitions.clone(), latest.saturating_add(1));
        }
    }

    fn partitions(&self) -> impl Iterator<Item = Partition> {
        let numbers = |topic: &TopicCase| 0..topic.replicas.len() as i32;
        (0..).zip(&self.topics).flat_map(move |(t, topic)| numbers(topic).map(move |p| (t, p)))
    }

    /// The members that subscribe to a topic.
    pub fn subscribers(&self, topic: u32) -> impl Iterator<Item = usize> {
        (0..self.members.len()).filter(move |&member| self.members[member].topics.contains(&topic))
    }

    /// The partitions that some member subscribes to, sorted.
    pub fn wanted(&self) -> Vec<(u32, i32)> {
        self.partitions().filter(|&(topic, _)| self.subscribers(topic).next().is_some()).collect()
    }

    /// The one claimant of the latest generation, for the partitions that have such.
    pub fn owners(&self) -> BTreeMap<(u32, i32), usize> {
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

    /// Runs an assignor as a classic leader does. A cooperative one is run again for as long as it
    /// holds partitions back from their next owners.
    pub fn assign(&self, assignor: &dyn Assignor) -> Result<Outcome, Violation> {
        let mut case = self.clone();
        for _ in 0..MOST_ROUNDS {
            let (outcome, withholds) = case.lead(assignor)?;
            if !withholds {
                return Ok(outcome);
            }
            case.adopt(&outcome);
        }
        Err(Violation::NeverSettles { rounds: MOST_ROUNDS })
    }

    /// Only the first round of [`assign`](Self::assign).
    pub fn round(&self, assignor: &dyn Assignor) -> Result<Outcome, Violation> {
        Ok(self.lead(assignor)?.0)
    }

    /// One round, in no more scratch than promised, and that dirty. Says if another must follow.
    fn lead(&self, assignor: &dyn Assignor) -> Result<(Outcome, bool), Violation> {
        let joined = self.joined(assignor)?;
        let mut scratch = vec![0xdead_beef; assignor::scratch_len(assignor, &joined)];
        let mut assignments = assignor::assign(assignor, &joined, &mut scratch)?;
        let mut blobs = vec![0xff; assignments.encoded_len()];
        assignments.write(&mut blobs).map_err(|_| Violation::BadBlob { member: 0 })?;
        let outcome = self.read((0..self.members.len()).map(|it| &blobs[assignments.span(it)]))?;
        Ok((outcome, assignments.withholds()))
    }

    /// Runs an assignor as a KIP-848 coordinator does, which has forgotten outdated claims.
    pub fn assign_on_server(&self, assignor: &dyn Assignor) -> Result<Outcome, Violation> {
        let owners = self.owners();
        let claims = self.members.iter().enumerate().map(|(index, member)| {
            let stands = |partition: &_| owners.get(partition).is_none_or(|&owner| owner == index);
            member.owned.iter().copied().filter(stands).collect()
        });
        let claims: Outcome = claims.collect();
        let members = self.members.iter().zip(&claims).map(|(member, claims)| {
            server::Member::new(&member.id, &member.topics)
                .with_instance_id(member.instance_id.as_deref())
                .with_rack(member.rack.as_deref())
                .with_assigned(claims)
        });
        let topics: Vec<_> = self.topics.iter().map(TopicCase::topic).collect();
        let target = server::assign(assignor, &topics, &members.collect::<Vec<_>>())?;
        Ok((0..claims.len()).map(|member| sorted(target.partitions(member).to_vec())).collect())
    }

    /// The group with the subscriptions that its members send when they use `assignor`.
    pub fn joined(&self, assignor: &dyn Assignor) -> Result<Joined<'_>, Violation> {
        let name = |topic: u32| Some(self.topics.get(topic as usize)?.name.as_str());
        let subscription = |(index, member): (usize, &MemberCase)| {
            let topics = || member.topics.iter().filter_map(|&topic| name(topic));
            let previous = || member.owned.iter().filter_map(|it| Some((name(it.0)?, it.1)));
            let writer = SubscriptionWriter::new()
                .with_generation(member.generation)
                .with_rack(member.rack.as_deref());
            let blob = to_vec(|out| {
                let owned = previous().filter(|_| assignor.is_cooperative());
                writer.write_for(assignor, topics(), owned, previous(), out)
            });
            blob.map_err(|_| Violation::BadBlob { member: index })
        };
        let subscriptions = self.members.iter().enumerate().map(subscription);
        Ok(Joined { case: self, subscriptions: subscriptions.collect::<Result<_, _>>()? })
    }

    /// Reads the assignment blobs that a leader wrote, one for each member.
    pub fn read(
        &self,
        assignments: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Outcome, Violation> {
        let index = |name: &str| self.topics.iter().position(|topic| topic.name == name);
        let read = |blob: &[u8]| {
            let partitions = Assignment::parse(blob).ok()?.partitions();
            partitions
                .map(|(name, number)| Some((index(name)? as u32, number)))
                .collect::<Option<_>>()
        };
        let blobs = assignments.into_iter().enumerate();
        blobs
            .map(|(member, blob)| {
                read(blob.as_ref()).map(sorted).ok_or(Violation::BadBlob { member })
            })
            .collect()
    }
}

impl TopicCase {
    fn topic(&self) -> Topic<'_> {
        Topic::new(&self.name, self.replicas.len() as u32)
    }
}

/// A [`Case`] as a classic leader sees it.
#[derive(Clone, Debug)]
pub struct Joined<'a> {
    /// The group.
    pub case: &'a Case,
    /// Each member's subscription blob.
    pub subscriptions: Vec<Vec<u8>>,
}

impl Group for Joined<'_> {
    fn member_count(&self) -> usize {
        self.case.members.len()
    }

    fn member(&self, index: usize) -> Member<'_> {
        let member = &self.case.members[index];
        Member::new(&member.id, self.subscriptions.get(index).map_or(&[], Vec::as_slice))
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
        Case::RACKS.get(index).copied().unwrap_or_default()
    }

    fn replica_racks(&self, topic: usize, partition: u32) -> u64 {
        self.case.topics[topic].replicas[partition as usize]
    }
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
