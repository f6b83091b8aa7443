//! The problems that the application has yet to hear of, and the rule for when one needs attention.

use core::time::Duration;

use kafka_cluster::TroubleTimer;

use crate::{
    Problem, ProblemKind, Storage,
    problem::Subject,
    storage::{List, Text},
};

/// The most reports that wait in growable storage.
const MOST_REPORTS: usize = 1024;

/// A queue in which no report replaces another. What happens to a partition's position or batches
/// is kept with the partition, and is not here.
///
/// When it is full, lasting trouble waits for room. Only a connection's single failures are left
/// out, and the statistics count those.
pub(super) struct Reports<S: Storage> {
    queue: S::Reports<Problem<S::Name>>,
    /// How many at the front of `queue` have been polled.
    polled: usize,
    /// `request.timeout.ms`.
    limit: Duration,
    /// When the application was last seen, while a missed progress deadline has not been polled.
    slow_since: Option<Duration>,
}

impl<S: Storage> Reports<S> {
    pub const NONE: Self =
        Self { queue: List::EMPTY, polled: 0, limit: Duration::MAX, slow_since: None };

    /// How many entries a table of reports may have.
    pub const CAPACITY: usize = match <S::Reports<()>>::CAPACITY {
        fixed @ ..MOST_REPORTS => fixed,
        _ => MOST_REPORTS,
    };

    /// How long trouble lasts before it needs attention.
    pub fn limit(&self) -> Duration {
        self.limit
    }

    pub fn set_limit(&mut self, limit: Duration) {
        self.limit = limit;
    }

    /// Whether lasting trouble can be added.
    pub fn has_room(&self) -> bool {
        !self.has_unpolled() || self.queue.len() < Self::CAPACITY - 1
    }

    /// Says whether there was room. A problem that is waiting already is not added twice.
    pub fn add(&mut self, problem: Problem<&str>) -> bool {
        if !self.has_unpolled() {
            self.queue.shorten(0);
            self.polled = 0;
        }
        let room = match problem.kind {
            // It happens once, so it cannot wait for room.
            ProblemKind::TooSlow { .. } => Self::CAPACITY,
            ProblemKind::Disconnected(_) | ProblemKind::Waiting(_) | ProblemKind::WaitEnded(_)
                if !problem.needs_attention =>
            {
                Self::CAPACITY / 2
            }
            _ => Self::CAPACITY - 1,
        };
        if self.queue.len() >= room {
            return false;
        }
        trace!(WARN, "{problem}");
        let is_same = |other: &Problem<S::Name>| other.map_name(|name| name) == problem;
        self.queue[self.polled..].iter().any(is_same)
            || self.queue.append(problem.map_name(Text::clipped)).is_ok()
    }

    /// Adds a missed progress deadline. The time that it gives runs from `since` until it is polled.
    pub fn add_slowness(&mut self, problem: Problem<&str>, since: Duration) {
        self.add(problem);
        self.slow_since = Some(since);
    }

    pub fn has_unpolled_slowness(&self) -> bool {
        self.slow_since.is_some()
    }

    /// Trouble that needs a person, if it lasts, has been seen once more.
    pub fn raise(&mut self, now: Duration, timer: &mut TroubleTimer, problem: Problem<&str>) {
        self.add_after(now, timer, self.limit, Problem { needs_attention: true, ..problem });
    }

    /// Adds a problem if it has lasted for `limit`.
    pub fn add_after(
        &mut self,
        now: Duration,
        timer: &mut TroubleTimer,
        limit: Duration,
        problem: Problem<&str>,
    ) {
        if timer.see(now, limit) && self.add(problem) {
            timer.count_report();
        }
    }

    /// Trouble has ended while the application was busy. It is still reported, but needs nobody.
    pub fn mark_as_over(&mut self, is_over: &dyn Fn(Problem<&str>) -> bool) {
        for problem in self.queue[self.polled..].iter_mut() {
            problem.needs_attention &= !is_over(problem.map_name(|name| name));
        }
    }

    /// The application has sought, so what held the partition up at its former position is no news.
    pub fn drop_about_position(&mut self, topic: &str, partition: i32) {
        let mut kept = self.polled;
        for index in self.polled..self.queue.len() {
            let Problem { subject, kind, .. } = self.queue[index].map_name(|name| name);
            if subject != Subject::Partition(topic, partition)
                || !matches!(kind, ProblemKind::Position { .. } | ProblemKind::Batch { .. })
            {
                self.queue.swap(kept, index);
                kept += 1;
            }
        }
        self.queue.shorten(kept);
    }

    /// The broker at this address has answered.
    pub fn mark_broker_as_reached(&mut self, host: &str, port: u16) {
        self.mark_as_over(&|problem| {
            problem.subject == Subject::Broker(host, port)
                || matches!(problem.kind, ProblemKind::ClusterUnreachable(_))
        });
    }

    #[inline]
    pub fn has_unpolled(&self) -> bool {
        self.polled < self.queue.len()
    }

    pub fn poll(&mut self, now: Duration) -> Option<Problem<&str>> {
        let problem = self.queue.get_mut(self.polled)?;
        self.polled += 1;
        if let ProblemKind::TooSlow { elapsed, .. } = &mut problem.kind {
            *elapsed = self.slow_since.take().map_or(*elapsed, |since| now.saturating_sub(since));
        }
        Some(problem.map_name(|name| name))
    }
}
