use super::{AssignError, Assignor, Plan, Scratch, View};

/// `roundrobin`: deals all partitions, in order, to the members in turn, passing over those that
/// do not subscribe. It ignores racks and earlier ownership.
#[derive(Clone, Copy, Debug, Default)]
pub struct RoundRobin;

impl Assignor for RoundRobin {
    fn name(&self) -> &str {
        "roundrobin"
    }

    fn assign(
        &self,
        view: &View<'_>,
        plan: &mut Plan<'_>,
        _scratch: &mut Scratch<'_>,
    ) -> Result<(), AssignError> {
        let mut turn = 0;
        for topic in 0..view.topic_count() {
            let subscribers = view.subscribers(topic);
            let (passed, waiting) =
                subscribers.split_at(subscribers.partition_point(|&m| m < turn));
            let circle = waiting.iter().chain(passed).cycle();
            for (planned, &member) in plan.topic_mut(topic).iter_mut().zip(circle) {
                *planned = member;
                turn = member + 1;
            }
        }
        Ok(())
    }
}
