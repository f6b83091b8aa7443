use kafka_group::assignor::{
    AssignError, Assignor, CooperativeSticky, Plan, Range, RoundRobin, Scratch, View,
};
use kafka_group::fuzzing::{Case, Outcome, Violation};

use crate::{assert_printable, inputs};

/// Gives each partition to the subscriber that its function picks, or forgets it.
#[derive(Debug)]
struct Planted(fn(&View<'_>, u32, u32) -> Option<u32>);

impl Assignor for Planted {
    fn name(&self) -> &str {
        "planted"
    }

    fn is_cooperative(&self) -> bool {
        true
    }

    fn assign(
        &self,
        view: &View<'_>,
        plan: &mut Plan<'_>,
        _: &mut Scratch<'_>,
    ) -> Result<(), AssignError> {
        for topic in (0..view.topic_count()).filter(|&it| !view.subscribers(it).is_empty()) {
            for partition in 0..view.topic(topic).partitions() {
                match self.0(view, topic, partition) {
                    Some(member) => plan.give(member, topic, partition)?,
                    None => plan.withhold(topic, partition)?,
                }
            }
        }
        Ok(())
    }
}

fn found(check: impl Fn(&Case) -> Result<(), Violation>) -> Violation {
    let violation = inputs(50, 200).find_map(|bytes| check(&Case::from_bytes(&bytes)).err());
    violation.inspect(assert_printable).expect("the bug is found")
}

#[test]
fn a_bug_in_an_assignor_is_found() {
    let complete = |assignor| found(|case| case.check_complete(&case.assign(&assignor)?));
    // It takes every member for a subscriber.
    let violation = complete(Planted(|view, _, partition| Some(partition % view.member_count())));
    assert!(matches!(violation, Violation::Failed(AssignError::InvalidPlan { .. })));
    let violation =
        complete(Planted(|view, topic, at| (at < 9).then(|| view.subscribers(topic)[0])));
    assert!(matches!(violation, Violation::Unassigned { partition: (_, 9), .. }));
}

#[test]
fn a_false_claim_is_found() {
    let violation = found(|case| case.check_balanced(&case.assign_on_server(&Range)?));
    assert!(matches!(violation, Violation::Unbalanced { .. }));
    let violation = found(|case| case.check_sticky(&case.assign(&RoundRobin)?));
    assert!(matches!(violation, Violation::NeedlessMove { .. }));
}

#[test]
fn an_assignor_that_keeps_moving_partitions_is_found() {
    let restless = Planted(|view, topic, partition| {
        let (owner, subscribers) = (view.owner(topic, partition), view.subscribers(topic));
        subscribers.iter().copied().find(|&it| Some(it) != owner).or(owner)
    });
    assert!(matches!(
        found(|case| case.assign(&restless).map(drop)),
        Violation::NeverSettles { .. }
    ));
}

#[test]
fn an_outcome_from_elsewhere_is_checked_whatever_it_holds() {
    let case = Case::from_bytes(&[]);
    assert_eq!(case.assign(&CooperativeSticky), Ok(vec![vec![(0, 0)]]));
    let not_wanted = |member, partition| Violation::NotWanted { member, partition };
    let outcomes: [(Outcome, _); 4] = [
        (vec![vec![(0, 0); 2]], Violation::GivenTwice { members: [0, 0], partition: (0, 0) }),
        (vec![vec![(0, -1)]], not_wanted(0, (0, -1))),
        (vec![vec![(9, 0)]], not_wanted(0, (9, 0))),
        (vec![vec![], vec![(0, 0)]], not_wanted(1, (0, 0))),
    ];
    for (outcome, violation) in outcomes {
        assert_printable(&violation);
        assert_eq!(case.check_valid(&outcome), Err(violation.clone()));
        assert_eq!(case.check_sticky(&outcome), Err(violation));
    }
    assert_eq!(case.check_complete(&vec![]), Err(Violation::Unassigned { partition: (0, 0) }));
    assert_eq!(case.read([[0]]), Err(Violation::BadBlob { member: 0 }));
}
