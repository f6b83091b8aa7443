//! Our assignors beside Java's own classes, on seeded groups.

use std::cmp::Ordering;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Stdio};

use anyhow::{Context as _, Result, bail, ensure};
use interop::{Context, Scenario};
use kafka_group::assignor::server::Uniform;
use kafka_group::assignor::{Assignor, CooperativeSticky, Range, RoundRobin, Sticky};
use kafka_group_models::assignor::{Case, CaseExt, MemberCase, Outcome, RACKS, Score, TopicCase};
use serde_json::{Value, json};
use xtask::kafka::{Jvm, Version};
use xtask::peers;
use xtask::process::Child;

pub fn scenarios() -> Vec<Scenario> {
    vec![Scenario::new("member/assignors", compare)]
}

/// One of our assignors, and the Java class that it is held against.
#[derive(Clone, Copy)]
enum Pair {
    Leader(&'static dyn Assignor, &'static str),
    Coordinator(&'static dyn Assignor, &'static str),
}

fn compare(cx: &Context<'_>) -> Result<()> {
    let mut java = Oracle::start(cx)?;
    let seeded = |seed: u64| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let scale = [3, 6, 10, 16][seed as usize % 4];
        let mut case = Case::generate(&mut |bound| rng.usize(..bound), scale);
        // Java's sticky assignors can give partitions to a member that subscribes to nothing.
        let idle = case.members.iter_mut().filter(|member| member.topics.is_empty());
        idle.for_each(|member| member.topics.push(0));
        case
    };
    let cases: Vec<_> = (0..cx.pick(100, 1000)).map(seeded).collect();
    let server_cases: Vec<_> = cases.iter().map(Case::for_server).collect();

    for (pair, cases) in [
        (Pair::Leader(&Range, "RangeAssignor"), &cases),
        (Pair::Leader(&RoundRobin, "RoundRobinAssignor"), &cases),
        (Pair::Coordinator(&Range, "RangeAssignor"), &server_cases),
    ] {
        for (seed, case) in cases.iter().enumerate() {
            let (ours, theirs) = (pair.run(case), java.run(pair, case)?);
            ensure!(ours == theirs, "{}, seed {seed}: {ours:?}, not {theirs:?}", pair.class());
        }
        println!("  {}: the same in all {} groups", pair.class(), cases.len());
    }
    for (pair, cases) in [
        (Pair::Leader(&Sticky, "StickyAssignor"), &cases),
        (Pair::Leader(&CooperativeSticky, "CooperativeStickyAssignor"), &cases),
        (Pair::Coordinator(&Uniform, "UniformAssignor"), &server_cases),
    ] {
        println!("  {}:", pair.class());
        let mut tally = Tally::default();
        for (seed, case) in cases.iter().enumerate() {
            let ours = settle(case, |case| Ok(pair.run(case)))?;
            match settle(case, |case| java.run(pair, case)) {
                Ok(theirs) => tally.add(case, &ours, &theirs).context(format!("seed {seed}"))?,
                Err(error) => println!("    seed {seed} has no result from Java: {error:#}"),
            }
        }
        ensure!(tally.groups * 100 >= cases.len() * 99, "Java failed on too many groups");
        tally.report()?;
    }
    compare_joins(&mut java)
}

/// Members join one at a time, and share a topic evenly. Java's hashes then decide nothing, and
/// `uniform` must pick the same partitions.
fn compare_joins(java: &mut Oracle) -> Result<()> {
    let pair = Pair::Coordinator(&Uniform, "UniformAssignor");
    for (partitions, members) in [(2, 2), (4, 2), (6, 3), (12, 4)] {
        let topic = TopicCase { name: "t".into(), replicas: vec![0; partitions] };
        let mut case = Case { topics: vec![topic], members: Vec::new() };
        for index in 0..members {
            let id = format!("m{index}");
            case.members.push(MemberCase { id, topics: vec![0], ..MemberCase::default() });
            let (ours, theirs) = (pair.run(&case), java.run(pair, &case)?);
            ensure!(ours == theirs, "member {index} joins: {ours:?}, not {theirs:?}");
            case.adopt(&ours);
        }
    }
    println!("  {}: the same as members join one by one", pair.class());
    Ok(())
}

/// Rebalances until nothing is withheld.
fn settle(case: &Case, mut round: impl FnMut(&Case) -> Result<Outcome>) -> Result<Outcome> {
    let mut case = case.clone();
    for _ in 0..20 {
        let outcome = round(&case)?;
        if case.check_complete(&outcome).is_ok() {
            return Ok(outcome);
        }
        case.adopt(&outcome);
    }
    bail!("no complete assignment after 20 rounds")
}

#[derive(Default)]
struct Tally {
    groups: usize,
    more_even: usize,
    fewer_moves: usize,
    more_moves_for_balance: usize,
    more_moves_for_racks: usize,
    /// Ours, then Java's.
    moves: [usize; 2],
    foreign: [usize; 2],
}

impl Tally {
    fn add(&mut self, case: &Case, ours: &Outcome, theirs: &Outcome) -> Result<()> {
        let spread = |outcome: &Outcome| {
            let loads = || outcome.iter().map(Vec::len);
            loads().max().unwrap_or(0) - loads().min().unwrap_or(0)
        };
        ensure!(spread(ours) <= spread(theirs), "{ours:?} is less even than {theirs:?}");
        let [ours, theirs]: [Score; 2] = [ours, theirs].map(case.scorer());
        ensure!(ours <= theirs, "ours has {ours:?}, and Java's {theirs:?}");

        let is_more_even = ours.squared_loads < theirs.squared_loads;
        self.groups += 1;
        self.more_even += usize::from(is_more_even);
        match ours.moves.cmp(&theirs.moves) {
            Ordering::Less => self.fewer_moves += 1,
            Ordering::Equal => {}
            Ordering::Greater if is_more_even => self.more_moves_for_balance += 1,
            Ordering::Greater => {
                let gains = ours.foreign < theirs.foreign || ours.local_moves < theirs.local_moves;
                ensure!(gains, "ours moves more for nothing: {ours:?}, against {theirs:?}");
                self.more_moves_for_racks += 1;
            }
        }
        for (side, score) in [ours, theirs].into_iter().enumerate() {
            self.moves[side] += score.moves;
            self.foreign[side] += score.foreign;
        }
        Ok(())
    }

    fn report(&self) -> Result<()> {
        let Self { groups, more_even, fewer_moves, moves, foreign, .. } = self;
        println!("    of {groups} groups, ours is more even in {more_even} and less in none");
        println!(
            "    it moves fewer partitions in {fewer_moves}, and more in {} (more even) + {} (racks)",
            self.more_moves_for_balance, self.more_moves_for_racks
        );
        println!("    ours and Java's in all: moved {moves:?}, outside their racks {foreign:?}");
        ensure!(moves[0] <= moves[1], "ours moves more partitions in all");
        Ok(())
    }
}

impl Pair {
    fn run(self, case: &Case) -> Outcome {
        match self {
            Self::Leader(assignor, _) => case.run(assignor),
            Self::Coordinator(assignor, _) => case.run_on_server(assignor),
        }
    }

    fn class(self) -> String {
        match self {
            Self::Leader(_, name) => format!("clients.consumer.{name}"),
            Self::Coordinator(_, name) => format!("coordinator.group.assignor.{name}"),
        }
    }
}

struct Oracle {
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
    _process: Child,
}

impl Oracle {
    fn start(cx: &Context<'_>) -> Result<Self> {
        let source = peers::dir().join("java/AssignorOracle.java");
        let mut command = Jvm::new(Version::V4_4)?.compile(&[source])?.command("AssignorOracle")?;
        let log = File::create(cx.dir().join("oracle.log"))?;
        let mut child =
            Child::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log))?;
        let (stdin, stdout) = child.take_stdin().zip(child.take_stdout()).context("no pipes")?;
        Ok(Self { questions: stdin, answers: BufReader::new(stdout), _process: child })
    }

    fn run(&mut self, pair: Pair, case: &Case) -> Result<Outcome> {
        let (Pair::Leader(assignor, _) | Pair::Coordinator(assignor, _)) = pair;
        let topics = case.topics.iter().map(|t| json!({ "name": t.name, "replicas": t.replicas }));
        let members =
            case.members.iter().zip(case.joined(assignor)?.subscriptions).map(|(member, blob)| {
                json!({
                    "id": member.id,
                    "instance_id": member.instance_id,
                    "subscription": blob,
                    "topics": member.topics,
                    "owned": member.owned,
                })
            });
        let question = json!({
            "class": format!("org.apache.kafka.{}", pair.class()),
            "racks": RACKS,
            "topics": Value::from_iter(topics),
            "members": Value::from_iter(members),
        });
        self.questions.write_all(format!("{question}\n").as_bytes())?;

        let mut answer = String::new();
        self.answers.read_line(&mut answer)?;
        ensure!(answer.starts_with('['), "Java answered {answer:?}");
        if let Pair::Leader(..) = pair {
            let blobs: Vec<Vec<u8>> = serde_json::from_str(&answer)?;
            return Ok(case.read(&blobs)?);
        }
        let mut outcome: Outcome = serde_json::from_str(&answer)?;
        outcome.iter_mut().for_each(|partitions| partitions.sort_unstable());
        Ok(outcome)
    }
}
