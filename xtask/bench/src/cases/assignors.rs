//! Large groups. The classic assignors go from subscription blobs to assignment blobs.
//!
//! Each contender's checksum is the number of partitions that it assigned, counted outside the
//! timing.

use std::fs;
use std::hint::black_box;

use anyhow::Result;
use kafka_group::assignor::{
    self, Assignment, Assignor, CooperativeSticky, Member, Range, SubscriptionWriter, Topic, server,
};

use crate::contender::Contender;
use crate::peers;

struct Group {
    topics: Vec<String>,
    partitions: u32,
    /// Each one's id and subscription.
    members: Vec<(String, Vec<u8>)>,
}

impl assignor::Group for Group {
    fn member_count(&self) -> usize {
        self.members.len()
    }

    fn member(&self, index: usize) -> Member<'_> {
        Member::new(&self.members[index].0, &self.members[index].1)
    }

    fn topic_count(&self) -> usize {
        self.topics.len()
    }

    fn topic(&self, index: usize) -> Topic<'_> {
        Topic::new(&self.topics[index], self.partitions)
    }
}

impl Group {
    /// Each member owns nothing, and subscribes to each topic with this likelihood.
    fn new(members: usize, topics: usize, partitions: u32, likelihood: f32) -> Result<Self> {
        // Names in sequence would collide in Java's hash of a partition.
        let mut rng = fastrand::Rng::with_seed(1);
        let mut topics: Vec<_> =
            (0..topics).map(|_| format!("orders.{:08x}", rng.u32(..))).collect();
        topics.sort();
        let member = |_| {
            let id = format!("consumer-{:032x}", rng.u128(..));
            let names: Vec<_> = topics.iter().filter(|_| rng.f32() < likelihood).collect();
            Ok((id, subscription(names.into_iter(), &[])?))
        };
        let members = (0..members).map(member).collect::<Result<_>>()?;
        Ok(Self { topics, partitions, members })
    }

    /// Writes every assignment to `out`, and gives where each lies.
    fn assign(
        &self,
        assignor: &dyn Assignor,
        out: &mut Vec<u8>,
    ) -> Result<Vec<std::ops::Range<usize>>> {
        let mut scratch = vec![0; assignor::scratch_len(assignor, self)];
        let mut assignments = assignor::assign(assignor, self, &mut scratch)?;
        out.resize(assignments.encoded_len(), 0);
        assignments.write(out)?;
        Ok((0..self.members.len()).map(|member| assignments.span(member)).collect())
    }

    /// Length-prefixed, for the peers: the partitions of a topic, the topics, and the members.
    fn save(&self) -> Result<std::path::PathBuf> {
        let counts = [self.partitions, self.topics.len() as u32, self.members.len() as u32];
        let mut file = counts.map(u32::to_be_bytes).concat();
        let members = self.members.iter().flat_map(|(id, blob)| [id.as_bytes(), blob]);
        for bytes in self.topics.iter().map(String::as_bytes).chain(members) {
            file.extend((bytes.len() as u32).to_be_bytes().iter().chain(bytes));
        }
        let path = xtask::target_dir().join("bench-group.bin");
        fs::write(&path, file)?;
        Ok(path)
    }

    fn race(self, assignor: &'static dyn Assignor) -> Result<Vec<Contender>> {
        let (file, mut out) = (self.save()?, Vec::new());
        let spans = self.assign(assignor, &mut out)?.into_iter();
        let counts =
            spans.map(|span| Ok(Assignment::parse(&out[span])?.partitions().count() as u64));
        let assigned = counts.sum::<Result<u64>>()?;
        let args = [assignor.name().as_ref(), file.as_os_str()];
        Ok(vec![
            peers::java("AssignBench", &args)?,
            peers::franz_go("assign", &args)?,
            Contender::ours(move || self.assign(assignor, black_box(&mut out)).map(|_| assigned)),
        ])
    }
}

fn subscription<'a>(
    topics: impl Iterator<Item = &'a String>,
    owned: &[(&'a str, i32)],
) -> Result<Vec<u8>> {
    let writer = SubscriptionWriter::new().with_generation(if owned.is_empty() { -1 } else { 1 });
    let (mut blob, owned) = (vec![0; 1 << 16], owned.iter().copied());
    let len = writer.write_for(
        &CooperativeSticky,
        topics.map(String::as_str),
        owned.clone(),
        owned,
        &mut blob,
    )?;
    Ok(blob[..len].into())
}

fn large() -> Result<Group> {
    Group::new(2000, 500, 2000, 1.0)
}

/// The members own what they were given before, and one has left.
pub fn sticky() -> Result<Vec<Contender>> {
    let (mut group, mut out) = (large()?, Vec::new());
    let spans = group.assign(&CooperativeSticky, &mut out)?;
    for ((_, blob), span) in group.members.iter_mut().zip(spans) {
        let owned: Vec<_> = Assignment::parse(&out[span])?.partitions().collect();
        *blob = subscription(group.topics.iter(), &owned)?;
    }
    group.members.pop();
    group.race(&CooperativeSticky)
}

pub fn sticky_mixed() -> Result<Vec<Contender>> {
    Group::new(1000, 100, 100, 0.5)?.race(&CooperativeSticky)
}

pub fn range() -> Result<Vec<Contender>> {
    large()?.race(&Range)
}

pub fn uniform() -> Result<Vec<Contender>> {
    let group: &Group = Box::leak(Box::new(large()?));
    let topics: Vec<_> =
        group.topics.iter().map(|name| Topic::new(name, group.partitions)).collect();
    let all = || &*Vec::from_iter(0..topics.len() as u32).leak();
    let members: Vec<_> =
        group.members.iter().map(|(id, _)| server::Member::new(id, all())).collect();
    let ours = Contender::ours(move || {
        let target = server::assign(&server::Uniform, &topics, &members)?;
        Ok((0..members.len()).map(|member| target.partitions(member).len() as u64).sum())
    });
    Ok(vec![ours, peers::java("AssignBench", &["uniform".as_ref(), group.save()?.as_ref()])?])
}
