use kafka_group::assignor::server::Uniform;
use kafka_group::assignor::{self, CooperativeSticky, Range, Sticky};

use crate::model::{Case, CaseExt, MemberCase, Outcome, Partition, Score, TopicCase};
use crate::{laws, seeded};

#[test]
fn assignments_are_complete_even_and_settle_in_two_rounds() {
    (0..400).for_each(|seed| laws::check(&seeded(seed, 2 + seed as usize % 9)));
}

/// The best score among all ways to give out `open` on top of `outcome`.
fn best(
    case: &Case,
    score: &impl Fn(&Outcome) -> Score,
    open: &[Partition],
    outcome: &mut Outcome,
) -> Score {
    let Some((&partition, rest)) = open.split_first() else { return score(outcome) };
    let with_member = |member: usize| {
        outcome[member].push(partition);
        let best = best(case, score, rest, outcome);
        outcome[member].pop();
        best
    };
    case.subscribers(partition.0).map(with_member).min().unwrap()
}

#[test]
fn no_assignment_of_a_small_group_beats_the_sticky_one() {
    let is_small = |case: &Case| {
        let ways = case.wanted().into_iter().map(|(topic, _)| case.subscribers(topic).count());
        (8..3000).contains(&ways.fold(1, usize::saturating_mul))
    };
    for case in (0..).map(|seed| seeded(seed, 3)).filter(is_small).take(400) {
        let on_server = case.for_server();
        let outcomes =
            [(&case, case.run(&Sticky)), (&on_server, on_server.run_on_server(&Uniform))];
        for (case, outcome) in outcomes {
            let (score, open) = (case.scorer(), case.wanted());
            let best = best(case, &score, &open, &mut vec![Vec::new(); outcome.len()]);
            assert_eq!(score(&outcome), best, "{case:?} gave {outcome:?}");
        }
    }
}

#[test]
fn the_order_of_the_members_does_not_matter() {
    for case in (0..100).map(|seed| seeded(seed, 6)) {
        let mut reversed = case.clone();
        reversed.members.reverse();
        for name in ["range", "roundrobin", "sticky", "cooperative-sticky"] {
            let assignor = assignor::by_name(name).unwrap();
            assert!(case.run(assignor).iter().eq(reversed.run(assignor).iter().rev()), "{case:?}");
        }
    }
}

#[test]
fn range_is_the_same_on_leader_and_coordinator() {
    for case in (0..100).map(|seed| seeded(seed, 6).for_server()) {
        assert_eq!(case.run(&Range), case.run_on_server(&Range), "{case:?}");
    }
}

fn uniform_group(members: usize, topics: u32, partitions: usize) -> Case {
    let topic = |index| TopicCase { name: format!("t{index}"), replicas: vec![0; partitions] };
    let member = |index| MemberCase {
        id: format!("m{index}"),
        topics: (0..topics).collect(),
        ..MemberCase::default()
    };
    Case { topics: (0..topics).map(topic).collect(), members: (0..members).map(member).collect() }
}

#[test]
fn each_topic_stays_spread_over_the_members_when_one_joins() {
    let mut case = uniform_group(4, 5, 12);
    case.members[3].topics.clear();
    case.adopt(&case.run(&CooperativeSticky));
    case.members[3].topics = case.members[0].topics.clone();
    for partitions in case.run(&Sticky) {
        let shares: Vec<_> = partitions.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len).collect();
        assert_eq!(shares, [3; 5]);
    }
}

#[test]
fn a_chain_of_hand_overs_may_pass_through_every_member() {
    // Member n can read topics n and n + 1, and holds n. The last topic is missing, the first has
    // a partition too many, and so everybody has to shift by one.
    let mut case = uniform_group(300, 300, 1);
    for (index, member) in (0..).zip(&mut case.members) {
        member.topics = vec![index.max(1) - 1, index];
        member.owned = vec![(index, 0)];
    }
    case.topics[0].replicas.push(0);
    case.topics[299].replicas.clear();
    let outcome = case.run(&Sticky);
    assert_eq!(case.check_complete(&outcome), Ok(()));
    assert!(outcome.iter().all(|partitions| partitions.len() == 1));
}
