//! What the application can ask for.

use core::time::Duration;

use kafka_group::member::{CloseMode, Identity, Phase};
use kafka_offsets::tracker::{
    CommitId, Partitions, Position, ResetPolicy, Scope, Target, TopicKey,
};

use super::consumer::Consumer;
#[cfg(feature = "patterns")]
use crate::machine::metadata::Pattern;
use crate::{ConfigError, Error, Login, Storage, machine::context::Context};

impl<S: Storage> Consumer<S> {
    /// Joins the group for these topics, in place of any earlier ones. With none, it
    /// [unsubscribes](Self::unsubscribe).
    pub fn subscribe(
        &mut self,
        now: Duration,
        topics: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<(), Error> {
        self.check_can_subscribe()?;
        self.cx.member.subscribe(now, topics)?;
        #[cfg(feature = "patterns")]
        self.metadata.pattern.take();
        self.start_membership(now);
        Ok(())
    }

    /// Joins the group for every topic whose whole name matches `pattern`, in RE2 syntax.
    ///
    /// Under KIP-848 the broker does the matching. Under the classic protocol the consumer does,
    /// with the `patterns` feature: it notices a new topic within `metadata.max.age.ms`, and leaves
    /// Kafka's internal topics out unless `exclude.internal.topics` is false.
    pub fn subscribe_pattern(&mut self, now: Duration, pattern: &str) -> Result<(), Error> {
        self.check_can_subscribe()?;
        // The member says why not.
        if_share!(self.cx, Ok(self.cx.member.subscribe_pattern(now, pattern)?));
        #[cfg(feature = "patterns")]
        self.metadata.pattern.replace(Pattern::subscribe(now, &mut self.cx, pattern)?);
        #[cfg(not(feature = "patterns"))]
        self.cx.member.subscribe_pattern(now, pattern)?;
        self.start_membership(now);
        Ok(())
    }

    /// Whether its partitions come from a group, and are not assigned by hand.
    pub fn is_subscribed(&self) -> bool {
        self.cx.is_subscribed()
    }

    /// Makes a classic group rebalance.
    pub fn rejoin(&mut self, now: Duration) {
        #[cfg(feature = "patterns")]
        if let Some(pattern) = &mut self.metadata.pattern {
            pattern.note_rejoin(self.cx.member.phase());
        }
        self.cx.member.rejoin(now);
        self.reconcile(now);
    }

    /// Hands the partitions of a subscription over, and leaves the group, even as a static member.
    /// It can subscribe again at once, and [`assign`](Self::assign) once the
    /// [phase](Self::phase) is `Unsubscribed`.
    pub fn unsubscribe(&mut self, now: Duration) {
        #[cfg(feature = "patterns")]
        self.metadata.pattern.take();
        self.cx.member.unsubscribe(now);
        self.reconcile(now);
    }

    /// Reads this partition without being a member of a group. With a group in the configuration,
    /// its offsets are still stored there.
    pub fn assign(&mut self, topic: &str, partition: i32) -> Result<(), Error> {
        if_share!(self.cx, Err(Error::InShareGroup));
        self.check_can_read()?;
        if self.cx.is_subscribed() && !self.has_unsubscribed() {
            return Err(Error::SubscribedAndAssigned);
        }
        if self.cx.tracker.partition(topic, partition).is_some_and(|view| view.is_revoking()) {
            return Err(Error::HandingOver);
        }
        let (cx, table) = (&mut self.cx, &mut self.fetcher.table);
        cx.rebalancer.assign(&mut cx.tracker, topic, partition, &mut |view| table.add(view))?;
        self.cx.cluster.end_metadata_backoff();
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
        if self.cx.is_subscribed() {
            return Err(Error::SubscribedAndAssigned);
        }
        let (cx, deadline) = (&mut self.cx, now.saturating_add(timeout));
        cx.rebalancer.unassign(&mut cx.tracker, topic, partition, deadline)?;
        // With little time, the record that is out must be named before the partition goes.
        self.reconcile(now);
        Ok(())
    }

    /// Stops delivery until [`resume`](Self::resume), whatever rebalances come between. No position
    /// moves. Keep asking for records meanwhile, or the progress deadline passes.
    pub fn pause(&mut self, scope: Scope<'_>) -> Result<(), Error> {
        Ok(self.cx.tracker.pause(scope)?)
    }

    /// Undoes a pause.
    pub fn resume(&mut self, scope: Scope<'_>) -> Result<(), Error> {
        Ok(self.cx.tracker.resume(scope)?)
    }

    /// Moves a partition. Its unfinished records no longer count, and the next commit may go back.
    ///
    /// If the partition has just been lost, and the application has yet to hear so, this succeeds
    /// and moves nothing.
    pub fn seek(&mut self, topic: &str, partition: i32, target: Target) -> Result<(), Error> {
        if_share!(self.cx, Err(Error::InShareGroup));
        if matches!(target, Target::Ago(_)) && !self.cx.settings.has_wall_clock() {
            return Err(Error::NoWallClock);
        }
        self.cx.tracker.seek(topic, partition, target)?;
        self.cx.reports.drop_about_position(topic, partition);
        Ok(())
    }

    /// The application is alive, though it takes and acks nothing, as while it waits for a commit.
    pub fn progress(&mut self, now: Duration) {
        self.cx.member.progress(now);
        if_share!(self.cx, self.cx.acquisitions.progress(now));
    }

    /// Commits what is processed. In in-order mode that includes the record in hand. After a seek,
    /// it waits for the new position and commits that.
    ///
    /// Exactly one [`Event::Committed`](crate::Event) covers the id.
    ///
    /// In a share group it sends the acknowledgements at once. It fails if any record that was accepted or
    /// rejected since the last commit is not confirmed, or if one lost its lock while it was out.
    pub fn commit(&mut self, now: Duration) -> CommitId {
        self.cx.member.progress(now);
        if_share!(self.cx, {
            self.cx.acquisitions.accept_held(now);
            self.cx.acquisitions.commit()
        });
        self.cx.tracker.commit(now)
    }

    /// As [`commit`](Self::commit), but for a timer or a worker: the record in hand stays
    /// unfinished, and it does not count as progress.
    pub fn commit_acked(&mut self, now: Duration) -> CommitId {
        if_share!(self.cx, self.cx.acquisitions.commit());
        self.cx.tracker.commit_acked(now)
    }

    /// Commits these positions, each of which names the next record to read. It acks nothing, and does
    /// not move delivery. Later commits do not go below them, unless the application seeks, gives
    /// others, or hears that the log has lost its position.
    ///
    /// It is refused as a whole if a partition is not ours. Otherwise exactly one
    /// [`Event::Committed`](crate::Event) covers the id.
    pub fn commit_offsets(
        &mut self,
        now: Duration,
        offsets: &[(&str, i32, Position)],
    ) -> Result<CommitId, Error> {
        if_share!(self.cx, Err(Error::InShareGroup));
        Ok(self.cx.tracker.commit_offsets(now, offsets)?)
    }

    /// Whether a commit has ended, well or not.
    pub fn is_complete(&self, commit: CommitId) -> bool {
        if_share!(self.cx, self.cx.acquisitions.is_complete(commit));
        self.cx.tracker.is_complete(commit)
    }

    /// Sets the text that is stored with this partition's commits, for as long as it is ours.
    pub fn set_commit_metadata(
        &mut self,
        topic: &str,
        partition: i32,
        text: &str,
    ) -> Result<(), Error> {
        if_share!(self.cx, Err(Error::InShareGroup));
        Ok(self.cx.tracker.set_commit_metadata(topic, partition, text)?)
    }

    /// Says what time it is, as the time since 1970. Only positions by age need it.
    pub fn set_wall_clock(&mut self, now: Duration, since_1970: Duration) {
        self.cx.settings.set_wall_clock(now, since_1970);
    }

    /// Replaces the SASL credentials, as when a token has been refreshed. They take effect at each
    /// connection's next login. With another mechanism that login fails, which is reported, and the
    /// connection is made again. An error changes nothing.
    pub fn set_login(&mut self, login: Login<'_>) -> Result<(), ConfigError> {
        Ok(self.cx.cluster.set_login(login)?)
    }

    /// What the broker or the token provider said, if the last login or token failed for `cause`.
    pub fn failure_reason(&self, cause: crate::Disconnect) -> Option<&str> {
        self.cx.cluster.failure_reason(cause)
    }

    /// Commits what is processed, unless commits are manual, and leaves the group. It acks nothing
    /// and waits for no record. [`Event::Closed`](crate::Event) follows within `timeout`, and
    /// without further waiting once every broker has been tried and none can be reached.
    /// Calling it again can only shorten the time.
    ///
    /// In a share group it sends the acknowledgements, and releases every other record.
    pub fn close(&mut self, now: Duration, mode: CloseMode, timeout: Duration) {
        let Context { rebalancer, member, tracker, .. } = &mut self.cx;
        if rebalancer.is_draining() {
            // The wait for acks ends here, even if the deadline stays.
            rebalancer.close(now, mode, timeout, member, tracker);
        }
        self.cx.close(now, mode, timeout);
        self.reconcile(now);
    }

    /// Delivers nothing more, waits for the acks of the records that are out, and then
    /// [closes](Self::close), all within `timeout`. A quarter of that, up to 5 s, is kept back for the
    /// last commit. A record that is still unacked then is reported, and is left to the next owner.
    ///
    /// Go on polling meanwhile. A call of `close` ends the wait.
    pub fn drain_and_close(&mut self, now: Duration, mode: CloseMode, timeout: Duration) {
        if_share!(self.cx, self.drain_share_group(now, mode, timeout));
        let cx = &mut self.cx;
        if cx.lifecycle.is_running() || cx.rebalancer.is_draining() {
            cx.cluster.retry_now();
            cx.lifecycle.close_by(now.saturating_add(timeout));
            cx.rebalancer.drain_and_close(now, mode, timeout, &mut cx.tracker);
            self.reconcile(now);
        } else {
            self.close(now, mode, timeout);
        }
    }

    /// The id of the cluster that it reads from, once that is known. No broker of another is used.
    pub fn cluster_id(&self) -> Option<&str> {
        self.cx.cluster.id()
    }

    /// The settings for another client of the same cluster: see [`kafka_cluster::Cluster::config`].
    pub fn cluster_config(&self) -> kafka_cluster::Config<'_> {
        self.cx.cluster.config()
    }

    /// Whether it has closed or failed, and so needs no more I/O.
    pub fn is_stopped(&self) -> bool {
        !self.cx.lifecycle.is_live()
    }

    /// The partitions that are ours, with their offsets and lag.
    pub fn partitions(&self) -> Partitions<'_> {
        self.cx.tracker.partitions()
    }

    /// The name of a record's topic. Ask before the event that takes its partition away.
    pub fn topic_name(&self, topic: TopicKey) -> Option<&str> {
        self.cx.tracker.topic_name(topic)
    }

    /// Who we are in the group, as of the events that the application has polled. A transactional
    /// producer sends this with the positions of the records that it has handled (KIP-447). If their
    /// partitions have been lost meanwhile, the coordinator then refuses it. There is none in a share
    /// group, which no transaction covers.
    pub fn group_metadata(&self) -> Option<Identity<'_>> {
        self.cx.rebalancer.group_metadata(&self.cx.member)
    }

    fn has_unsubscribed(&self) -> bool {
        // A pattern that matches nothing keeps the member out of the group too.
        #[cfg(feature = "patterns")]
        if self.metadata.pattern.is_some() {
            return false;
        }
        self.cx.member.phase() == Phase::Unsubscribed
    }

    fn check_can_read(&self) -> Result<(), Error> {
        if !self.cx.lifecycle.is_running() {
            Err(Error::Closed)
        } else if matches!(self.cx.settings.reset_policy, ResetPolicy::ByDuration(_))
            && !self.cx.settings.has_wall_clock()
        {
            Err(Error::NoWallClock)
        } else {
            Ok(())
        }
    }

    fn check_can_subscribe(&self) -> Result<(), Error> {
        self.check_can_read()?;
        if self.coordinator.route().is_none() {
            Err(Error::NoGroup)
        } else if !self.cx.is_subscribed() && !self.cx.tracker.partitions().is_empty() {
            Err(Error::SubscribedAndAssigned)
        } else {
            Ok(())
        }
    }

    fn start_membership(&mut self, now: Duration) {
        self.cx.rebalancer.follow_member();
        // Asked beside the join, the answer is there when the partitions are.
        self.cx.cluster.refresh_metadata();
        self.cx.cluster.end_metadata_backoff();
        self.reconcile(now);
    }
}
