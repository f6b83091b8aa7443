//! A subscribed topic that Metadata replies leave out. It has no partition that could wait for it,
//! so its wait is timed here. Several such topics are reported one by one.

use core::time::Duration;

use crate::{
    Storage,
    machine::{
        reports::Reports,
        wait_timer::{Finding, WaitTimer},
    },
    problem::Subject,
    storage::Text,
};

pub(in crate::machine) struct LeftOutTopic<S: Storage> {
    name: S::Name,
    is_left_out: bool,
    timer: WaitTimer,
}

impl<S: Storage> LeftOutTopic<S> {
    pub(super) const NONE: Self =
        Self { name: Text::EMPTY, is_left_out: false, timer: WaitTimer::STOPPED };

    /// A refresh has said nothing of these subscribed topics.
    pub(super) fn update<'a>(&mut self, mut names: impl Iterator<Item = &'a str> + Clone) {
        self.is_left_out = names.clone().any(|name| name == &*self.name);
        if self.timer.is_stopped()
            && let Some(first) = names.next()
        {
            (self.name, self.is_left_out) = (Text::clipped(first), true);
        }
    }

    pub fn name(&self) -> Option<&str> {
        self.is_left_out.then_some(&*self.name)
    }

    /// As [`WaitTimer::see`].
    pub fn see(
        &mut self,
        now: Duration,
        reports: &mut Reports<S>,
        finding: Option<Finding>,
    ) -> bool {
        self.timer.see(now, reports, Subject::Topic(&self.name), finding)
    }
}
