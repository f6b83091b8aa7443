//! The calls that say which partitions are ours, and those by which the application moves and
//! pauses them.

use core::time::Duration;

use super::Tracker;
use crate::{
    Storage,
    tracker::{
        context::{Dirty, Drain},
        error::Error,
        hand_over::HandOver,
        partition::Partition,
        pause::Scope,
        position::Target,
    },
};

impl<S: Storage> Tracker<S> {
    /// The partition is ours. It starts at the group's committed offset, unless the application
    /// seeks. Assigning one that is ours already does nothing, even while it is being revoked.
    ///
    /// Rows of lost partitions are free only once [`Event::Lost`](crate::tracker::Event) has been
    /// taken.
    pub fn assign(&mut self, topic: &str, partition: i32) -> Result<(), Error> {
        if partition < 0 {
            return Err(Error::Invalid { rule: "a partition cannot be negative" });
        }
        let slot = self.table.find_or_add(topic, partition, self.cx.config().max_partitions)?;
        if !self.table.rows()[slot].ownership.is_owned() {
            let is_paused = self.is_paused(topic, partition);
            self.table.partition_mut(slot, &mut self.cx).assign(is_paused);
            self.announce_assignment();
        }
        Ok(())
    }

    /// Causes an [`Event::Assigned`](crate::tracker::Event) even if nothing is new, as after a
    /// rebalance that brought no partition.
    pub fn announce_assignment(&mut self) {
        self.cx.mark(Dirty::AssignedEvent);
    }

    /// Gives the generation, or under KIP-848 the member epoch, in which a group has granted the
    /// assignment. Partitions and their [receipts](crate::tracker::Receipt::generation) carry the
    /// one in which they were announced, for stores that fence former owners.
    pub fn set_generation(&mut self, generation: Option<i32>) {
        self.reporter.set_generation(generation);
    }

    /// Starts to hand partitions over. Delivery from them stops at once.
    ///
    /// The application has until `drain_until` to take the
    /// [`Event::Revoked`](crate::tracker::Event), poll again and ack their records. Then what is
    /// processed is committed and they are released. Those of which it has not heard by then are
    /// reported as lost.
    pub fn revoke<'a>(
        &mut self,
        partitions: impl IntoIterator<Item = (&'a str, i32)>,
        drain_until: Duration,
    ) {
        for (topic, partition) in partitions {
            if let Some(slot) = self.table.find_owned(topic, partition) {
                HandOver::revoke(&mut self.table.rows_mut()[slot], &mut self.cx);
            }
        }
        self.hand_over.start(drain_until, &mut self.cx);
    }

    /// As [`revoke`](Self::revoke), for everything that is ours.
    pub fn revoke_all(&mut self, drain_until: Duration) {
        self.table.rows_mut().iter_mut().for_each(|row| HandOver::revoke(row, &mut self.cx));
        self.hand_over.start(drain_until, &mut self.cx);
    }

    /// Hands everything over without waiting for the application, and reports it as revoked.
    /// Nothing is acked, not even the held record.
    pub fn close(&mut self) {
        self.held = None;
        self.hand_over.close();
        self.revoke_all(Duration::ZERO);
    }

    /// Ends all delivery for good, ahead of a [`close`](Self::close). The application has `until`
    /// then to ack the records that it has. Calling it again can only shorten the time.
    pub fn drain(&mut self, until: Duration) {
        self.cx.drain.start(until);
        self.cx.bump_revision();
    }

    /// Whether a [drain](Self::drain) has ended delivery.
    #[inline]
    pub fn is_draining(&self) -> bool {
        self.cx.drain != Drain::NotAsked
    }

    /// Says, once, that a [drain](Self::drain) is over: its time is up, or no record of a partition
    /// that is ours awaits its ack. Those that were given back are left to the next owner.
    pub fn poll_drained(&mut self, now: Duration) -> bool {
        let is_over = self.drain_timeout().is_some_and(|at| now >= at);
        if is_over {
            self.cx.drain = Drain::Over;
        }
        is_over
    }

    pub(super) fn drain_timeout(&self) -> Option<Duration> {
        let Drain::Waiting { until } = self.cx.drain else { return None };
        let awaits_ack = |row: &Partition| row.progress.out() > 0 && !row.progress.is_late();
        Some(if self.table.rows().iter().any(awaits_ack) { until } else { Duration::ZERO })
    }

    /// Says, once, that a hand-over is complete, so that the group may be told.
    pub fn poll_released(&mut self, now: Duration) -> bool {
        self.advance_hand_over(now);
        self.hand_over.take_released()
    }

    /// Someone else may own these partitions already, so nothing more is delivered or committed.
    pub fn lose<'a>(
        &mut self,
        now: Duration,
        partitions: impl IntoIterator<Item = (&'a str, i32)>,
    ) {
        for (topic, partition) in partitions {
            if let Some(slot) = self.table.find_owned(topic, partition) {
                self.hand_over.lose(slot, &mut self.table, &mut self.cx);
            }
        }
        HandOver::finish_giving_up(now, &mut self.committer, &mut self.table, &mut self.cx);
    }

    /// As [`lose`](Self::lose), for everything that is ours. A hand-over under way is called off.
    pub fn lose_all(&mut self, now: Duration) {
        for slot in self.table.slots() {
            self.hand_over.lose(slot, &mut self.table, &mut self.cx);
        }
        self.hand_over.cancel();
        self.cx.take(Dirty::AssignedEvent);
        HandOver::finish_giving_up(now, &mut self.committer, &mut self.table, &mut self.cx);
    }

    /// Whether a partition is gone while the application may still take it for its own: it has yet
    /// to hear so, or is dealing with that event. Such a race is no mistake of the application's,
    /// so its commands for the partition succeed and do nothing.
    ///
    /// That also holds for one that a [generation](Self::set_generation) has granted again, as the
    /// commands were meant for the former assignment.
    pub fn was_just_lost(&self, topic: &str, partition: i32) -> bool {
        self.find_just_lost(topic, partition).is_some()
    }

    fn find_just_lost(&self, topic: &str, partition: i32) -> Option<usize> {
        self.table.find_by_name(topic, partition).filter(|&slot| {
            let row = &self.table.rows()[slot];
            let was_granted_again = row.progress.is_late() && self.reporter.generation() >= 0;
            (!row.ownership.is_owned() || was_granted_again) && row.ownership.has_just_ended()
        })
    }

    /// Moves a partition. Records that are still unfinished no longer count, and the next commit
    /// may go backwards. Notices about the former position that the application has not taken are
    /// dropped, but for those which say that the log was truncated or the topic deleted.
    ///
    /// To start from positions that are stored elsewhere, seek on
    /// [`Event::Assigned`](crate::tracker::Event): nothing is delivered before then. A seek on a
    /// partition that was [just lost](Self::was_just_lost) moves nothing.
    pub fn seek(&mut self, topic: &str, partition: i32, target: Target) -> Result<(), Error> {
        match target {
            Target::Position(position) if position.offset() < 0 => {
                return Err(Error::Invalid { rule: "an offset cannot be negative" });
            }
            Target::Time(..0) => return Err(Error::Invalid { rule: "a time cannot be negative" }),
            _ => {}
        }
        if let Some(slot) = self.find_just_lost(topic, partition) {
            self.table.partition_mut(slot, &mut self.cx).discard_late_work();
            return Ok(());
        }
        let slot = self.table.find_owned(topic, partition).ok_or(Error::NotAssigned)?;
        self.table.partition_mut(slot, &mut self.cx).seek(target);
        Ok(())
    }

    /// Stops delivery until [`resume`](Self::resume), whatever rebalances come between. No
    /// position moves.
    pub fn pause(&mut self, scope: Scope<'_>) -> Result<(), Error> {
        self.set_paused(scope, true)
    }

    /// Undoes a pause. It needs room only to make an exception to a wider pause.
    pub fn resume(&mut self, scope: Scope<'_>) -> Result<(), Error> {
        self.set_paused(scope, false)
    }

    /// Whether a partition is paused, assigned or not.
    pub fn is_paused(&self, topic: &str, partition: i32) -> bool {
        self.pauses.is_paused(topic, partition, &self.table.topics)
    }

    fn set_paused(&mut self, scope: Scope<'_>, paused: bool) -> Result<(), Error> {
        if self.pauses.set(scope, paused, self.cx.config().max_partitions, &mut self.table)? {
            self.cx.bump_revision();
        }
        Ok(())
    }
}
