//! A user's assignor, which is shown the group as it is, and may make one mistake.

use kafka_fuzz::check_text;
use kafka_group::assignor::{self, AssignError, Assignor, Flaw, Plan, Scratch, Size, View};
use kafka_group::fuzzing::{Case, Violation};

use crate::Choose;

#[derive(Clone, Copy, Debug)]
enum Mistake {
    Plan(Flaw),
    Withholds,
    Refuses,
    TakesTooMuchScratch,
}

#[derive(Debug)]
struct Custom<'a> {
    case: &'a Case,
    is_leader: bool,
    /// Made with the first partition that has a subscriber.
    mistake: Option<Mistake>,
}

pub fn check(case: &Case, choose: Choose<'_>) {
    let flaws = [Flaw::NoSuchPartition, Flaw::NotSubscribed, Flaw::GivenTwice, Flaw::Forgotten];
    let others = [Mistake::Withholds, Mistake::Refuses, Mistake::TakesTooMuchScratch];
    let mistake = flaws.map(Mistake::Plan).into_iter().chain(others).nth(choose(12));
    let mistake = mistake.filter(|_| !case.wanted().is_empty());
    let custom = Custom { case, is_leader: choose(2) == 0, mistake };
    let outcome =
        if custom.is_leader { case.assign(&custom) } else { case.assign_on_server(&custom) };
    let verdict = outcome.and_then(|outcome| case.check_complete(&outcome).map(|()| outcome));
    verdict.as_ref().err().into_iter().for_each(|error| _ = check_text(error));
    match (mistake, verdict) {
        (None, Ok(mut outcome)) => {
            for verdict in [case.check_balanced(&outcome), case.check_sticky(&outcome)] {
                verdict.err().iter().for_each(|error| _ = check_text(error));
            }
            // Whatever is added to a complete outcome makes it invalid.
            let extra = (choose(case.topics.len() + 1) as u32, choose(8) as i32 - 1);
            outcome[choose(case.members.len())].push(extra);
            check_text(&case.check_valid(&outcome).unwrap_err());
        }
        (
            Some(Mistake::Plan(made)),
            Err(Violation::Failed(AssignError::InvalidPlan { flaw, .. })),
        ) => {
            assert_eq!(flaw, made);
        }
        (Some(Mistake::Withholds), Err(Violation::Unassigned { .. }))
        | (Some(Mistake::Refuses), Err(Violation::Failed(AssignError::Refused(_))))
        | (
            Some(Mistake::TakesTooMuchScratch),
            Err(Violation::Failed(AssignError::ScratchTooSmall { .. })),
        ) => {}
        other => panic!("{other:?}"),
    }
    check_bad_tables(case.clone(), choose);
}

/// The caller's own mistakes are errors too.
fn check_bad_tables(mut case: Case, choose: Choose<'_>) {
    let member = choose(case.members.len());
    case.members[member].topics.push(case.topics.len() as u32);
    let error = case.assign_on_server(&assignor::Range).unwrap_err();
    check_text(&error);
    assert!(
        matches!(error, Violation::Failed(AssignError::UnknownTopic { member: it, .. }) if it == member)
    );

    case.topics.push(case.topics[choose(case.topics.len())].clone());
    let error = case.assign(assignor::by_name("roundrobin").unwrap()).unwrap_err();
    check_text(&error);
    assert!(matches!(error, Violation::Failed(AssignError::InvalidTopic { .. })));
}

impl Assignor for Custom<'_> {
    fn name(&self) -> &str {
        "custom"
    }

    fn is_cooperative(&self) -> bool {
        true
    }

    fn scratch_len(&self, size: &Size) -> usize {
        size.members
    }

    fn assign(
        &self,
        view: &View<'_>,
        plan: &mut Plan<'_>,
        scratch: &mut Scratch<'_>,
    ) -> Result<(), AssignError> {
        self.check_view(view);
        let (loads, mut mistake) = (scratch.take(view.member_count() as usize, 0)?, self.mistake);
        for topic in 0..view.topic_count() {
            let (subscribers, count) = (view.subscribers(topic), view.topic(topic).partitions());
            for partition in (0..count).filter(|_| !subscribers.is_empty()) {
                let owner = view.owner(topic, partition).filter(|it| subscribers.contains(it));
                let member = owner.unwrap_or(subscribers[partition as usize % subscribers.len()]);
                loads[member as usize] += 1;
                match mistake.take() {
                    None => plan.give(member, topic, partition)?,
                    Some(Mistake::Plan(Flaw::NoSuchPartition)) => {
                        plan.give(member, topic, count)?
                    }
                    Some(Mistake::Plan(Flaw::NotSubscribed)) => {
                        plan.give(view.member_count(), topic, partition)?;
                    }
                    Some(Mistake::Plan(Flaw::GivenTwice)) => {
                        plan.give(member, topic, partition)?;
                        plan.withhold(topic, partition)?;
                    }
                    Some(Mistake::Plan(_)) => {}
                    Some(Mistake::Withholds) => plan.withhold(topic, partition)?,
                    Some(Mistake::Refuses) => return Err(AssignError::Refused("no\n")),
                    Some(Mistake::TakesTooMuchScratch) => _ = scratch.take(1 << 20, 0)?,
                }
            }
        }
        Ok(())
    }
}

impl Custom<'_> {
    fn check_view(&self, view: &View<'_>) {
        assert_eq!(view.member_count() as usize, self.case.members.len(), "{view:?}");
        for number in 0..view.member_count() {
            let member =
                self.case.members.iter().find(|it| it.id == view.member_id(number)).unwrap();
            assert_eq!(view.instance_id(number), member.instance_id.as_deref());
            assert_eq!(view.rack(number), member.rack.as_deref());
            assert_eq!(view.subscription(number).is_some(), self.is_leader);
            let rack = Case::RACKS.iter().position(|it| Some(*it) == member.rack.as_deref());
            for topic in 0..view.topic_count() {
                let name = view.topic(topic).name();
                let index = self.case.topics.iter().position(|it| it.name == name).unwrap();
                let subscribes = member.topics.contains(&(index as u32));
                assert_eq!(view.subscribers(topic).contains(&number), subscribes);
                for (partition, racks) in (0..).zip(&self.case.topics[index].replicas) {
                    // A coordinator knows no racks of replicas.
                    let is_local = !self.is_leader
                        || member.rack.is_none()
                        || rack.is_some_and(|rack| racks >> rack & 1 == 1);
                    assert_eq!(view.is_local(number, topic, partition), is_local);
                }
            }
        }
    }
}
