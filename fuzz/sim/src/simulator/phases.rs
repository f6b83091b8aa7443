//! The fault phase, the recovery, and the checks at the end of a run.

use std::time::Duration;

use kafka_consumer::member::Phase;
use kafka_consumer::tracker::Scope;
use kafka_group::coordinator::GroupState;

use super::Check;
use super::context::{Part, check, note};
use super::process::Command;
use super::rule::Rule;
use super::setup::{GROUP, Style, Subscription, TOPICS};
use super::step::Step;
use super::world::{Scheduled, World};

impl World {
    pub(super) fn run_fault_phase(&mut self) -> Check {
        let (setup, length) = (self.cx.setup, self.cx.setup.timings().fault_phase);
        let millis = length.as_millis() as usize;
        for member in 0..self.random.pick(&[1, 2, 3, 3, 4, 4]) {
            let at = self.random.millis(0..=1500);
            self.schedule(at, Scheduled::AnyStart(member));
        }
        for (topic, _) in TOPICS.into_iter().zip(setup.partitions).filter(|it| it.1 == 0) {
            let at = self.random.millis(0..=millis);
            self.schedule(at, Scheduled::Step(Step::CreateTopic(topic, 2)));
        }
        for (item, counts) in [(Scheduled::AnyFault, 5..=14), (Scheduled::AnyAction, 4..=12)] {
            for _ in 0..self.random.within(counts) {
                let at = self.random.millis(1000..=millis);
                self.schedule(at, item);
            }
        }
        // Some are there before any consumer is.
        for batch in 0..32 {
            let at = self.cx.noise.millis(0..=if batch < 3 { 0 } else { millis });
            self.schedule(at, Scheduled::AnyBatch);
        }
        self.run_for(length)
    }

    pub(super) fn recover(&mut self) -> Check {
        note!(self.cx, "THE FAULT PHASE IS OVER");
        let timings = self.cx.setup.timings();
        self.cx.fault_free_since = Some(self.cx.now + timings.longest_fault);
        let running = self.running();
        running.iter().try_for_each(|&it| self.command(it, Command::Resume(Scope::All)))?;
        if self.cx.setup.style != Style::ByHand {
            self.subscribe_to_everything()?;
        }
        self.settle(timings.longest_fault + timings.time_to_settle)?;
        let count = self.running().len();
        self.cx.tally.add("run", "members", count as u64);
        Ok(())
    }

    /// Patterns stay as they are. Only if no other member is left to read a topic is one widened.
    fn subscribe_to_everything(&mut self) -> Check {
        let (running, mut is_covered) = (self.running(), false);
        for &member in &running {
            let subscription = self.process(member).expect("it runs").profile().subscription;
            let is_last = Some(&member) == running.last();
            let wider = match subscription {
                Subscription::Topics(_) => Subscription::ALL,
                _ if is_last && !is_covered => Subscription::ALL_BY_PATTERN,
                pattern => pattern,
            };
            is_covered |= [Subscription::ALL, Subscription::ALL_BY_PATTERN].contains(&wider);
            if wider != subscription {
                self.command(member, Command::Subscribe(wider))?;
            }
            if matches!(wider, Subscription::Pattern(_)) {
                self.cx.tally.add("patterns that had to deliver", self.cx.setup.protocol_name(), 1);
            }
        }
        Ok(())
    }

    /// Runs until the group is stable and has processed and committed everything.
    pub(super) fn settle(&mut self, within: Duration) -> Check {
        let deadline = self.cx.now + within;
        loop {
            self.run_for(Duration::from_millis(500))?;
            let Some(reason) = self.why_unsettled()? else { break };
            check!(self.cx.now < deadline, "the group does not settle: {reason}");
        }
        self.cx.tally.count_check(Rule::Settles);
        Ok(())
    }

    /// Why the group is not yet stable with no lag.
    fn why_unsettled(&mut self) -> Check<Option<String>> {
        if self.has_plans() {
            return Ok(Some("a fault lasts".into()));
        }
        let running = self.running();
        let processes = || running.iter().filter_map(|&member| self.process(member));
        if processes().any(|it| it.application().is_busy()) {
            return Ok(Some("an application is busy".into()));
        }
        if processes().any(|it| it.application().awaits_end_of_wait(&self.cx)) {
            return Ok(Some("the end of a wait has not been reported".into()));
        }
        if self.cx.setup.style != Style::ByHand {
            if let Some(phase) = processes().map(|it| it.phase()).find(|&it| it != Phase::Stable) {
                return Ok(Some(format!("a member is {phase:?}")));
            }
            self.audit.describe(&mut self.cx)?;
            let (state, members) = (self.audit.state, self.audit.members);
            if state != Some(GroupState::Stable) || members != running.len() {
                return Ok(Some(format!("it is {state:?}, with {members} members")));
            }
        }
        Ok(Vec::from_iter(self.cx.partitions()).into_iter().find_map(|part| self.lag_of(part)))
    }

    fn lag_of(&mut self, part: Part) -> Option<String> {
        let (owners, end) = (self.owners(part).count(), self.cx.log_end(part));
        let committed = self.cx.cluster.committed(GROUP, part.topic(), part.index());
        let unread = self.cx.ledger.first_unprocessed(part).map(|it| it.written.offset);
        // The right offset with the epoch of records that are gone would send the next owner back.
        let stored =
            self.audit.stored[part.0].map(|it| it.position).filter(|it| it.leader_epoch() >= 0);
        if stored.is_some_and(|position| self.cx.is_cut_off(part, position)) {
            return Some(format!("the commit of {part:?} is one from before a truncation"));
        }
        let mut applications = self.owners(part).filter_map(|it| self.process(it));
        if applications.any(|it| it.application().awaits_eof(part, end)) {
            return Some(format!("the owner of {part:?} has not heard that it ends at {end}"));
        }
        (owners != 1 || committed != Some(end) || unread.is_some()).then(|| {
            format!(
                "{part:?} has {owners} owners, {committed:?} of {end} committed, {unread:?} unread"
            )
        })
    }

    pub(super) fn run_final_checks(&mut self) -> Check {
        let cx = &mut self.cx;
        cx.ledger.check_processed(&mut cx.tally)?;
        cx.ledger.check_repeats(&mut cx.tally)?;
        cx.tally.add("run", "seeds", 1);
        cx.tally.add("run", "steps", self.steps);
        cx.tally.add("protocol", cx.setup.protocol_name(), 1);

        cx.tally.add("settings", cx.setup.settings_name(), 1);
        Ok(())
    }
}
