//! A user's own assignor.

use kafka_group::assignor::{self, AssignError, Assignor, Flaw, Plan, Scratch, View};

use crate::model::{Case, CaseExt, MemberCase, TopicCase};

#[derive(Debug)]
struct Custom(fn(&View<'_>, &mut Plan<'_>) -> Result<(), AssignError>);

impl Assignor for Custom {
    fn name(&self) -> &str {
        "custom"
    }

    fn is_cooperative(&self) -> bool {
        true
    }

    fn assign(
        &self,
        view: &View<'_>,
        plan: &mut Plan<'_>,
        _scratch: &mut Scratch<'_>,
    ) -> Result<(), AssignError> {
        self.0(view, plan)
    }
}

/// To the assignor, `t` is topic 0, and the members are `z`, `x`, `y`.
fn group() -> Case {
    let topic = |name: &str| TopicCase { name: name.into(), replicas: vec![0b01, 0b10] };
    let member = |id: &str, topics| MemberCase { id: id.into(), topics, ..MemberCase::default() };
    let members = vec![
        MemberCase { owned: vec![(1, 1)], rack: Some("a".into()), ..member("x", vec![1]) },
        member("y", vec![]),
        MemberCase { instance_id: Some("one".into()), ..member("z", vec![1]) },
    ];
    Case { topics: vec![topic("u"), topic("t")], members }
}

#[test]
fn it_sees_the_group_in_kafkas_order_on_either_side() {
    let assignor = Custom(|view, plan| {
        assert!((0..view.member_count()).map(|m| view.member_id(m)).eq(["z", "x", "y"]));
        assert_eq!((view.instance_id(0), view.rack(1)), (Some("one"), Some("a")));
        assert_eq!((view.topic(0).name(), view.topic(0).partitions()), ("t", 2));
        assert_eq!((view.subscribers(0), view.subscribers(1)), (&[0, 1][..], &[][..]));
        assert_eq!((view.owner(0, 0), view.owner(0, 1)), (None, Some(1)));
        assert_eq!((view.member_id(9), view.owner(9, 9), view.subscribers(9)), ("", None, &[][..]));
        if view.subscription(1).is_some() {
            assert!(view.is_local(1, 0, 0) && !view.is_local(1, 0, 1) && !view.is_local(0, 9, 0));
        }
        plan.withhold(0, 0)?;
        plan.give(1, 0, 1)
    });
    assert_eq!(group().run(&assignor), [vec![(1, 1)], vec![], vec![]]);
    assert_eq!(group().run_on_server(&assignor), [vec![(1, 1)], vec![], vec![]]);
}

#[test]
fn a_cooperative_one_cannot_hand_over_what_is_still_owned() {
    let assignor = Custom(|_, plan| plan.give(0, 0, 0).and(plan.give(0, 0, 1)));
    assert_eq!(group().run(&assignor), [vec![], vec![], vec![(1, 0)]]);
}

#[test]
fn a_second_round_is_due_only_after_a_hand_over() {
    let case = group();
    for (assignor, is_due) in [
        (Custom(|_, plan| plan.give(0, 0, 0).and(plan.give(0, 0, 1))), true),
        (Custom(|_, plan| plan.give(0, 0, 0).and(plan.give(1, 0, 1))), false),
        (Custom(|_, plan| plan.give(0, 0, 0).and(plan.withhold(0, 1))), false),
    ] {
        let joined = case.joined(&assignor).unwrap();
        assert_eq!(
            assignor::assign(&assignor, &joined, &mut [0; 512]).unwrap().withholds(),
            is_due
        );
    }
}

#[test]
fn an_invalid_plan_is_refused() {
    let invalid = |topic, partition, flaw| Ok((topic, partition, flaw));
    let case = group();
    for (assignor, expected) in [
        (Custom(|_, plan| plan.give(0, 0, 2)), invalid(1, 2, Flaw::NoSuchPartition)),
        (Custom(|_, plan| plan.give(0, 7, 0)), invalid(7, 0, Flaw::NoSuchPartition)),
        (Custom(|_, plan| plan.give(2, 0, 0)), invalid(1, 0, Flaw::NotSubscribed)),
        (Custom(|_, plan| plan.give(9, 0, 0)), invalid(1, 0, Flaw::NotSubscribed)),
        (Custom(|_, p| p.give(0, 0, 0).and(p.give(1, 0, 0))), invalid(1, 0, Flaw::GivenTwice)),
        (Custom(|_, plan| plan.give(0, 0, 0)), invalid(1, 1, Flaw::Forgotten)),
        (Custom(|_, _| Err(AssignError::Refused("no"))), Err(AssignError::Refused("no"))),
    ] {
        let joined = case.joined(&assignor).unwrap();
        let found = match assignor::assign(&assignor, &joined, &mut [0; 512]).unwrap_err() {
            AssignError::InvalidPlan { topic, partition, flaw, .. } => Ok((topic, partition, flaw)),
            other => Err(other),
        };
        assert_eq!(found, expected);
    }
}
