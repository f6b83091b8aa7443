//! The scripted broker's state, its clock, and its verdicts.

use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fmt, mem};

use arbitrary::Unstructured;
use kafka_consumer::member::Protocol;
use kafka_wire::records::{Compression, Marker};

use super::connections::Connections;
use super::ledger::Ledger;
use super::members::Members;
use super::script::{Step, byte};
use super::settings::{MAX_PARTITIONS, Setup};
use super::{Reached, Violation};
use crate::{Cluster, GroupSummary};

/// The rest of an input is ignored. Many short conversations find more than a few long ones.
const MAX_STEPS: u32 = 48;
/// More than Kafka's default `metadata.max.age.ms`, which a client may need to see a new partition.
const RECOVERY_TIME: Duration = Duration::from_mins(6);
/// The longest that a waiting client goes without a turn.
const TICK: Duration = Duration::from_secs(1);

/// A cluster that serves one client, while a script decides what else happens.
///
/// Call [`advance`](Self::advance) until it gives `None`. In each turn, let your client
/// [`connect`](Self::connect), [`send`](Self::send) and [`receive`](Self::receive), and note what
/// it [delivers](Self::note_delivered) and what is [processed](Self::note_processed). Then call
/// [`check`](Self::check).
///
/// After the script comes the *recovery*. All faults end, the other members leave, and turns go on
/// until every record is processed, or for six minutes of virtual time. There is none after a lie.
pub struct ScriptedBroker<'a> {
    pub(super) input: Unstructured<'a>,
    pub(super) setup: Setup,
    pub(super) codecs: &'a [Compression],
    pub(super) phase: Phase,
    steps: u32,
    pub(super) now: Duration,
    pub(super) cluster: Cluster,
    pub(super) connections: Connections,
    pub(super) members: Members,
    /// Each partition's open transaction: its producer, and how it will end.
    pub(super) transactions: [Option<(i64, Marker)>; MAX_PARTITIONS as usize],
    /// The next turn is a [`Turn::Start`].
    pub(super) must_start: bool,
    pub(super) has_lied: bool,
    pub(super) ledger: Ledger,
    pub(super) reached: Reached,
    /// The last stable group that the client was in.
    pub(super) stable_group: Option<GroupSummary>,
    /// The first of each kind.
    violations: Vec<Violation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Script { waits_until: Duration },
    Recovery { deadline: Duration },
    Over,
}

/// What the client is to do in its turn, before it sends and receives as usual.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Turn {
    /// Start afresh. This is the first turn, and comes again when the script crashes the client.
    Start,
    /// Nothing else.
    Run,
    /// Give a command, such as a pause or a commit, if you have any. Choose it with
    /// [`input`](ScriptedBroker::input).
    Command,
}

impl<'a> ScriptedBroker<'a> {
    /// A broker that follows `input`, for a client that has both group protocols, LZ4 and Snappy.
    pub fn new(input: &'a [u8]) -> Self {
        let protocols = [Protocol::Classic, Protocol::Consumer];
        Self::for_client(input, &protocols, &[Compression::Lz4, Compression::Snappy])
    }

    /// As [`new`](Self::new), for a client that has only these protocols and codecs. Gzip and
    /// Zstandard are used only with the feature `codecs`.
    pub fn for_client(input: &'a [u8], protocols: &[Protocol], codecs: &'a [Compression]) -> Self {
        let mut input = Unstructured::new(input);
        let setup = Setup::new(byte(&mut input), protocols);
        Self {
            input,
            setup,
            codecs,
            phase: Phase::Script { waits_until: Duration::ZERO },
            steps: 0,
            now: Duration::ZERO,
            cluster: setup.cluster(),
            connections: Connections::default(),
            members: Members::default(),
            transactions: Default::default(),
            must_start: true,
            has_lied: false,
            ledger: Ledger::default(),
            reached: Reached::new(setup.protocol),
            stable_group: None,
            violations: Vec::new(),
        }
    }

    /// Plays the script up to the client's next turn, and gives `None` at the end.
    ///
    /// `wake_at` is the client's next deadline. It gets a turn then, unless the script freezes it,
    /// and also whenever a reply comes.
    pub fn advance(&mut self, wake_at: Option<Duration>) -> Option<Turn> {
        let turn = self.next_turn(wake_at.unwrap_or(Duration::MAX).min(self.now + TICK))?;
        Some(if mem::take(&mut self.must_start) { Turn::Start } else { turn })
    }

    /// The virtual time, which starts at zero.
    pub fn now(&self) -> Duration {
        self.now
    }

    /// The group protocol that the client should use.
    pub fn protocol(&self) -> Protocol {
        self.setup.protocol
    }

    /// The rest of the input, for your own choices. What you take is no longer part of the script.
    pub fn input(&mut self) -> &mut Unstructured<'a> {
        &mut self.input
    }

    /// The cluster, for checks of your own.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Whether the script has ended. From then on the application should process every record.
    pub fn is_recovering(&self) -> bool {
        !matches!(self.phase, Phase::Script { .. })
    }

    /// Whether the broker has damaged a reply, given a wrong answer, or lost records that it had
    /// served. What the client does after that is no violation.
    pub fn has_lied(&self) -> bool {
        self.has_lied
    }

    /// How far the conversation has got.
    pub fn reached(&self) -> Reached {
        self.reached
    }

    /// Adds a line to the conversation, which is printed if the environment has `KAFKA_SIM_TRACE`.
    pub fn trace(&self, line: fmt::Arguments<'_>) {
        static IS_ON: LazyLock<bool> = LazyLock::new(|| env::var_os("KAFKA_SIM_TRACE").is_some());
        if *IS_ON {
            eprintln!("{:8.3} {line}", self.now.as_secs_f64());
        }
    }

    fn next_turn(&mut self, wake_at: Duration) -> Option<Turn> {
        if mem::take(&mut self.connections.has_sent) && self.phase != Phase::Over {
            // The client may have ended a wait of theirs, and they may now end one of its own.
            self.run_members();
            if self.connections.has_news(self.now, &self.cluster) {
                return Some(Turn::Run);
            }
        }
        let until = loop {
            match self.phase {
                Phase::Script { waits_until } if self.now < waits_until => break waits_until,
                Phase::Script { .. } => {
                    if let turn @ Some(_) = self.take_step() {
                        return turn;
                    }
                }
                Phase::Recovery { deadline } => {
                    let verdict = self.ledger.check_all_processed(&self.cluster);
                    if verdict.is_err() && !self.has_lied && self.now < deadline {
                        break deadline;
                    }
                    self.judge(verdict);
                    self.stop();
                }
                Phase::Over => return None,
            }
        };
        while self.pass_time(until.min(wake_at))
            && !self.connections.has_news(self.now, &self.cluster)
        {}
        Some(Turn::Run)
    }

    fn take_step(&mut self) -> Option<Turn> {
        if self.steps == 0 {
            self.trace(format_args!("{:?}", self.setup));
        }
        self.steps += 1;
        if self.steps <= MAX_STEPS
            && let Some(step) = Step::read(&mut self.input)
        {
            self.trace(format_args!("script: {step:?}"));
            return self.play(step);
        }
        self.trace(format_args!("the script ends"));
        self.phase = Phase::Recovery { deadline: self.now + RECOVERY_TIME };
        self.end_faults();
        Some(Turn::Run)
    }

    /// Moves the clock to the next thing that is due, and says whether that was before `until`.
    pub(super) fn pass_time(&mut self, until: Duration) -> bool {
        let held_until = self.connections.held_until(self.now);
        let due = [self.cluster.poll_timeout(), self.members.poll_timeout(), held_until];
        let next = due.into_iter().flatten().fold(until, Duration::min);
        // It always moves, so that a deadline in the past cannot make a conversation endless.
        self.now = next.max(self.now + Duration::from_millis(1));
        self.cluster.handle_timeout(self.now);
        self.run_members();
        self.now < until
    }

    pub(super) fn run_members(&mut self) {
        self.members.run(self.now, &mut self.cluster, &mut self.ledger);
    }

    pub(super) fn stop(&mut self) {
        self.phase = Phase::Over;
    }
}

/// The invariants. Commits and requests are judged as they arrive, and the rest from your notes.
impl ScriptedBroker<'_> {
    /// The client has given the application this record. A null value counts as empty.
    pub fn note_delivered(&mut self, partition: i32, offset: i64, value: &[u8]) {
        self.trace(format_args!("offset {offset} of partition {partition} is delivered"));
        let verdict = self.ledger.deliver(&self.cluster, partition, offset, value);
        self.judge(verdict);
    }

    /// The application has finished this record, so a commit may pass it.
    pub fn note_processed(&mut self, partition: i32, offset: i64) {
        self.ledger.process(partition, offset);
    }

    /// The application has moved a partition, or its commit, to `offset`. Delivery and commits may
    /// go back, and no record before `offset` is missed. Pass `i64::MAX` if the broker chooses the
    /// offset, as for a seek to the end.
    pub fn note_seek(&mut self, partition: i32, offset: i64) {
        self.trace(format_args!("partition {partition} is moved to {offset}"));
        self.ledger.seek(partition, offset);
    }

    /// Makes all four checks, and gives what was reached.
    pub fn check(&self) -> Result<Reached, Violation> {
        self.check_requests()?;
        self.check_deliveries()?;
        self.check_commits()?;
        self.check_progress()?;
        Ok(self.reached)
    }

    /// The broker could read and serve every request, and they did not come in an endless loop.
    pub fn check_requests(&self) -> Result<(), Violation> {
        self.first(|it| matches!(it, Violation::BadRequest { .. } | Violation::BusyLoop))?;
        self.check_open_connections()
    }

    /// The records that were delivered are those of the log, in order, and none was skipped.
    pub fn check_deliveries(&self) -> Result<(), Violation> {
        use Violation::{OutOfOrder, Skipped, Uncommitted, WrongRecord};
        self.first(|it| {
            matches!(
                it,
                WrongRecord { .. } | Uncommitted { .. } | OutOfOrder { .. } | Skipped { .. }
            )
        })
    }

    /// No commit passed a record that was not processed, or was lower than an earlier one.
    pub fn check_commits(&self) -> Result<(), Violation> {
        use Violation::{CommitGoesBack, CommitPassesEnd, CommitPassesRecord};
        self.first(|it| {
            matches!(it, CommitPassesRecord { .. } | CommitPassesEnd { .. } | CommitGoesBack { .. })
        })
    }

    /// The recovery did not run out of time.
    pub fn check_progress(&self) -> Result<(), Violation> {
        self.first(|it| matches!(it, Violation::NoProgress { .. }))
    }

    pub(super) fn judge(&mut self, verdict: Result<(), Violation>) {
        if let Err(violation) = verdict
            && !self.has_lied
            && !self
                .violations
                .iter()
                .any(|it| mem::discriminant(it) == mem::discriminant(&violation))
        {
            self.trace(format_args!("VIOLATION: {violation}"));
            self.violations.push(violation);
        }
    }

    fn first(&self, is_wanted: fn(&&Violation) -> bool) -> Result<(), Violation> {
        self.violations.iter().find(is_wanted).cloned().map_or(Ok(()), Err)
    }
}

impl fmt::Debug for ScriptedBroker<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScriptedBroker")
            .field("setup", &self.setup)
            .field("now", &self.now)
            .field("phase", &self.phase)
            .field("violations", &self.violations)
            .finish_non_exhaustive()
    }
}
