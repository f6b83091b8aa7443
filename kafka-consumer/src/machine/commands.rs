//! What the application can ask for.

use core::time::Duration;

use kafka_group::member::{CloseMode, Identity, Phase, Reason};
use kafka_offsets::tracker::{
    Acked, CommitId, Partitions, Receipt, ResetPolicy, Scope, Target, TopicKey,
};

use super::{Consumer, group::Life};
use crate::{ConfigError, Error, Login, Storage};

impl<S: Storage> Consumer<S> {
    /// Joins the group for these topics, in place of any earlier ones. With none, it
    /// [unsubscribes](Self::unsubscribe).
    pub fn subscribe(
        &mut self,
        now: Duration,
        topics: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<(), Error> {
        self.check_can_subscribe()?;
        self.member.subscribe(now, topics)?;
        #[cfg(feature = "patterns")]
        self.pattern.take();
        self.start_membership(now);
        Ok(())
    }

    /// Joins the group for every topic whose whole name matches `pattern`, in RE2 syntax.
    ///
    /// Under KIP-848 the broker does the matching. Under the classic protocol the consumer does,
    /// with the `patterns` feature: it notices a new topic within `metadata.max.age.ms`, and leaves
    /// Kafka's internal topics out.
    pub fn subscribe_pattern(&mut self, now: Duration, pattern: &str) -> Result<(), Error> {
        self.check_can_subscribe()?;
        #[cfg(feature = "patterns")]
        self.start_pattern(now, pattern)?;
        #[cfg(not(feature = "patterns"))]
        self.member.subscribe_pattern(now, pattern)?;
        self.start_membership(now);
        Ok(())
    }

    /// Makes a classic group rebalance.
    pub fn rejoin(&mut self, now: Duration) {
        #[cfg(feature = "patterns")]
        if let Some(pattern) = &mut self.pattern {
            pattern.wants_rebalance = self.member.phase() == Phase::Unsubscribed;
        }
        self.member.rejoin(now);
        self.follow_group(now);
    }

    /// Hands the partitions of a subscription over, and leaves the group, even as a static member.
    /// It can subscribe again at once, and [`assign`](Self::assign) once the
    /// [phase](Self::phase) is `Unsubscribed`.
    pub fn unsubscribe(&mut self, now: Duration) {
        #[cfg(feature = "patterns")]
        self.pattern.take();
        self.member.unsubscribe(now);
        self.follow_group(now);
    }

    /// Reads this partition without being a member of a group. With a group in the configuration,
    /// its offsets are still stored there.
    pub fn assign(&mut self, topic: &str, partition: i32) -> Result<(), Error> {
        self.check_can_read()?;
        if self.membership.subscribed && !self.has_unsubscribed() {
            return Err(Error::SubscribedAndAssigned);
        }
        if self.tracker.partition(topic, partition).is_some_and(|view| view.is_revoking()) {
            return Err(Error::HandingOver);
        }
        self.fetcher.assign(&mut self.tracker, topic, partition)?;
        self.membership.subscribed = false;
        self.start_assignment(None, Reason::Requested);
        self.cluster.end_metadata_backoff();
        Ok(())
    }

    /// Stops reading a partition that was assigned by hand. It is handed over as in a rebalance,
    /// for which the application has `timeout`. It can be assigned again once it has gone from
    /// [`partitions`](Self::partitions).
    pub fn unassign(
        &mut self,
        now: Duration,
        topic: &str,
        partition: i32,
        timeout: Duration,
    ) -> Result<(), Error> {
        if self.membership.subscribed {
            return Err(Error::SubscribedAndAssigned);
        }
        self.tracker
            .partition(topic, partition)
            .ok_or(kafka_offsets::tracker::Error::NotAssigned)?;
        (self.membership.revoked_for, self.membership.lost_for) =
            (Reason::Requested, Reason::RevocationExpired);
        self.tracker.revoke([(topic, partition)], now.saturating_add(timeout));
        Ok(())
    }

    /// Stops delivery until [`resume`](Self::resume), whatever rebalances come between. No position
    /// moves. Keep asking for records meanwhile, or the progress deadline passes.
    pub fn pause(&mut self, scope: Scope<'_>) -> Result<(), Error> {
        Ok(self.tracker.pause(scope)?)
    }

    /// Undoes a pause.
    pub fn resume(&mut self, scope: Scope<'_>) -> Result<(), Error> {
        Ok(self.tracker.resume(scope)?)
    }

    /// Moves a partition. Its unfinished records no longer count, and the next commit may go back.
    ///
    /// If the partition has just been lost, and the application has yet to hear so, this succeeds
    /// and moves nothing.
    pub fn seek(&mut self, topic: &str, partition: i32, target: Target) -> Result<(), Error> {
        if matches!(target, Target::Ago(_)) && self.settings.clocks.is_none() {
            return Err(Error::NoWallClock);
        }
        Ok(self.tracker.seek(topic, partition, target)?)
    }

    /// Marks a record as processed. Acks may come in any order, and each counts as progress.
    #[inline]
    pub fn ack(&mut self, now: Duration, receipt: Receipt) -> Acked {
        self.member.progress(now);
        self.tracker.ack(receipt)
    }

    /// The application is alive, though it takes and acks nothing, as while it waits for a commit.
    pub fn progress(&mut self, now: Duration) {
        self.member.progress(now);
    }

    /// The record in hand will outlive the next one, so it needs an [`ack`](Self::ack) of its own
    /// even in in-order mode.
    #[inline]
    pub fn detach(&mut self) {
        self.tracker.detach();
    }

    /// Commits what is processed. In in-order mode that includes the record in hand. After a seek,
    /// it waits for the new position and commits that.
    ///
    /// Exactly one [`Event::Committed`](crate::Event) covers the id.
    pub fn commit(&mut self, now: Duration) -> CommitId {
        self.member.progress(now);
        self.tracker.commit(now)
    }

    /// As [`commit`](Self::commit), but for a timer or a worker: the record in hand stays
    /// unfinished, and it does not count as progress.
    pub fn commit_acked(&mut self, now: Duration) -> CommitId {
        self.tracker.commit_acked(now)
    }

    /// Whether a commit has ended, well or not.
    pub fn is_complete(&self, commit: CommitId) -> bool {
        self.tracker.is_complete(commit)
    }

    /// Sets the text that is stored with this partition's commits, for as long as it is ours.
    pub fn set_commit_metadata(
        &mut self,
        topic: &str,
        partition: i32,
        text: &str,
    ) -> Result<(), Error> {
        Ok(self.tracker.set_commit_metadata(topic, partition, text)?)
    }

    /// Says what time it is, as the time since 1970. Only positions by age need it.
    pub fn set_wall_clock(&mut self, now: Duration, since_1970: Duration) {
        self.settings.clocks = Some((now, since_1970));
    }

    /// Replaces the SASL credentials, as when a token has been refreshed. They take effect at each
    /// connection's next login. With another mechanism that login fails, which is reported, and the
    /// connection is made again. An error changes nothing.
    pub fn set_login(&mut self, login: Login<'_>) -> Result<(), ConfigError> {
        Ok(self.cluster.set_login(login)?)
    }

    /// Commits what is processed, unless commits are manual, and leaves the group. It acks nothing
    /// and waits for no record. [`Event::Closed`](crate::Event) follows within `timeout`, and
    /// without further waiting once every broker has been tried and none can be reached.
    /// Calling it again can only shorten the time.
    pub fn close(&mut self, now: Duration, mode: CloseMode, timeout: Duration) {
        self.start_closing(now, mode, timeout);
        self.follow_group(now);
    }

    /// The id of the cluster that it reads from, once that is known. No broker of another is used.
    pub fn cluster_id(&self) -> Option<&str> {
        self.cluster.id()
    }

    /// The settings for another client of the same cluster: see [`kafka_cluster::Cluster::config`].
    pub fn cluster_config(&self) -> kafka_cluster::Config<'_> {
        self.cluster.config()
    }

    /// Whether it has closed or failed, and so needs no more I/O.
    pub fn is_stopped(&self) -> bool {
        !self.membership.life.is_live()
    }

    /// The partitions that are ours, with their offsets and lag.
    pub fn partitions(&self) -> Partitions<'_> {
        self.tracker.partitions()
    }

    /// The name of a record's topic. Ask before the event that takes its partition away.
    pub fn topic_name(&self, topic: TopicKey) -> Option<&str> {
        self.tracker.topic_name(topic)
    }

    /// Whether a partition's first record waits for the commit of its starting position.
    #[cfg(feature = "blocking")]
    pub(crate) fn is_committing_start(&self, topic: &str, partition: i32) -> bool {
        self.tracker.partition(topic, partition).is_some_and(|view| view.is_committing_start())
    }

    /// Who we are in the group, as of the events that the application has polled. A transactional
    /// producer sends this with the positions of the records that it has handled (KIP-447). If their
    /// partitions have been lost meanwhile, the coordinator then refuses it.
    pub fn group_metadata(&self) -> Option<Identity<'_>> {
        let (mut identity, shown) = (self.member.identity(), &self.membership.shown);
        (identity.member_id, identity.generation) = (&shown.member_id, shown.generation?);
        Some(identity)
    }

    fn has_unsubscribed(&self) -> bool {
        // A pattern that matches nothing keeps the member out of the group too.
        #[cfg(feature = "patterns")]
        if self.pattern.is_some() {
            return false;
        }
        self.member.phase() == Phase::Unsubscribed
    }

    fn check_can_read(&self) -> Result<(), Error> {
        if self.membership.life != Life::Running {
            Err(Error::Closed)
        } else if matches!(self.settings.reset_policy, ResetPolicy::ByDuration(_))
            && self.settings.clocks.is_none()
        {
            Err(Error::NoWallClock)
        } else {
            Ok(())
        }
    }

    fn check_can_subscribe(&self) -> Result<(), Error> {
        self.check_can_read()?;
        if self.coordinator.is_none() {
            Err(Error::NoGroup)
        } else if !self.membership.subscribed && !self.tracker.partitions().is_empty() {
            Err(Error::SubscribedAndAssigned)
        } else {
            Ok(())
        }
    }

    fn start_membership(&mut self, now: Duration) {
        self.membership.subscribed = true;
        self.membership.assigned_for = Reason::Subscribed;
        // Asked beside the join, the answer is there when the partitions are.
        self.cluster.refresh_metadata();
        self.cluster.end_metadata_backoff();
        self.follow_group(now);
    }
}
