//! The cases in `cases/`. A blank line ends a case, and its lines are:
//!
//! - `topic NAME COUNT`, or `topic NAME RACKS...` with the rack letters of each partition;
//! - `member ID TOPIC,... [instance=ID] [rack=NAME] [generation=N] [owns=PARTITION,...]`;
//! - `ASSIGNOR: PARTITION... | PARTITION...`, each member's expected share, as in `t0 t1 | t2`;
//! - `next`, which starts a new generation in which the members own the last result.

use kafka_group::assignor::{self, Range, server};

use crate::model::{Case, CaseExt, MemberCase, Outcome, Partition, RACKS, TopicCase};

#[test]
fn range() {
    check(include_str!("cases/range.txt"));
}

#[test]
fn round_robin() {
    check(include_str!("cases/round_robin.txt"));
}

#[test]
fn sticky() {
    check(include_str!("cases/sticky.txt"));
}

#[test]
fn rival_claims() {
    check(include_str!("cases/rival_claims.txt"));
}

fn check(text: &str) {
    for block in text.split("\n\n") {
        let (mut case, mut last) = (Case::default(), None);
        for line in block.lines().filter(|line| !line.starts_with('#')) {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["topic", name, ref layout @ ..] => case.topics.push(topic(name, layout)),
                ["member", id, topics, ref options @ ..] => {
                    case.members.push(member(&case, id, topics, options));
                }
                ["next"] => case.adopt(last.as_ref().unwrap()),
                _ => last = Some(expect(&case, line, block)),
            }
        }
        assert!(last.is_some(), "nothing is expected in:\n{block}");
    }
}

fn topic(name: &str, layout: &[&str]) -> TopicCase {
    let mask = |letters: &&str| {
        (0..).zip(RACKS).filter(|(_, rack)| letters.contains(rack)).map(|(bit, _)| 1 << bit).sum()
    };
    let replicas = match layout[0].parse() {
        Ok(count) => vec![0; count],
        Err(_) => layout.iter().map(mask).collect(),
    };
    TopicCase { name: name.into(), replicas }
}

fn member(case: &Case, id: &str, topics: &str, options: &[&str]) -> MemberCase {
    let topics = topics.split(',').map(|name| topic_index(case, name)).collect();
    let mut member = MemberCase { id: id.into(), topics, ..MemberCase::default() };
    for option in options {
        match option.split_once('=').unwrap() {
            ("instance", id) => member.instance_id = Some(id.into()),
            ("rack", rack) => member.rack = Some(rack.into()),
            ("generation", generation) => member.generation = generation.parse().unwrap(),
            ("owns", list) => member.owned = list.split(',').map(|p| partition(case, p)).collect(),
            _ => panic!("unknown option {option}"),
        }
    }
    member
}

fn expect(case: &Case, line: &str, block: &str) -> Outcome {
    let (name, shares) = line.split_once(':').unwrap();
    let share = |share: &str| share.split_whitespace().map(|p| partition(case, p)).collect();
    let outcome = match name {
        "uniform" => case.run_on_server(&server::Uniform),
        "server range" => case.run_on_server(&Range),
        _ => case.run(assignor::by_name(name).unwrap()),
    };
    assert_eq!(outcome, shares.split('|').map(share).collect::<Outcome>(), "{line} in:\n{block}");
    outcome
}

fn topic_index(case: &Case, name: &str) -> u32 {
    case.topics.iter().position(|topic| topic.name == name).unwrap() as u32
}

fn partition(case: &Case, text: &str) -> Partition {
    let (name, number) = text.split_at(1);
    (topic_index(case, name), number.parse().unwrap())
}
