//! A member of a Kafka group, under the classic protocol (eager or cooperative) or KIP-848.
//!
//! [`Member`] is the machine, and the [crate's documentation](crate) has its calling contract.

/// Shows a cloneable iterator as its items, not as the tables behind it.
macro_rules! debug_as_list {
    ($($iterator:ident),+) => {$(
        impl core::fmt::Debug for $iterator<'_> {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_list().entries(self.clone()).finish()
            }
        }
    )+};
}

mod classic;
mod clocks;
mod commit;
mod config;
mod consumer;
mod error;
mod event;
mod exchange;
mod exit;
mod handover;
mod leader;
mod metadata;
mod opaque;
mod ownership;
mod racks;
mod refusal;
mod reply;
mod request;
mod status;
mod subscription;
mod text;
mod topics;
mod wait;
mod watch;

use core::fmt;
use core::time::Duration;

pub use self::commit::CommitGate;
pub use self::config::{Config, ConfigError, Protocol};
pub use self::error::{Error, ErrorKind};
pub use self::event::{Event, Partition, Partitions, Reason};
pub use self::exit::CloseMode;
pub use self::reply::{ConsumerHeartbeatReply, JoinReply, Peer};
pub use self::request::{
    Api, Assignments, Identity, Offers, OwnedPartitions, OwnedTopics, Request, Ticket,
};
pub use self::status::{Phase, Status};
pub use self::topics::TopicNames;
pub use self::wait::Need;

use self::clocks::{Backoff, Clocks};
use self::config::Settings;
use self::consumer::{InstanceIdWait, Unsent};
use self::exchange::Link;
use self::exit::Exit;
use self::leader::{Duty, Leader};
use self::ownership::Ownership;
use self::refusal::Refusal;
use self::status::History;
use self::text::{Field, Fields};
use self::topics::Topics;
use crate::storage::{Rows, Storage, Table};

/// One member of one group.
///
/// It does no I/O and reads no clock. Commands and `handle_*` methods change its state, and the
/// `poll_*` methods derive from that state what to send, what to tell the application, and when to
/// call again. Any order of calls is allowed.
pub struct Member<S: Storage> {
    settings: Settings,
    state: State,
    fields: Fields<S>,
    topics: Topics<S>,
    owned: Ownership<S>,
    leader: Leader<S>,
    /// The subscriptions or assignments of the request being sent.
    outbox: Rows<S::Blobs>,
}

/// All that changes and is not in a table.
struct State {
    stage: Stage,
    presence: Presence,
    /// The generation or epoch that requests carry.
    generation: i32,
    /// The generation or epoch in which the assignment is ours; `None` for a non-member.
    membership: Option<i32>,
    /// The application wants to be in the group.
    subscribed: bool,
    /// It missed the progress deadline, and has not asked for more since.
    stalled: bool,
    /// Why the next join is needed. A classic member in a stable group acts on it.
    rejoin: Option<Reason>,
    /// It has claimed partitions in a cooperative round that may have withheld them from others,
    /// and only its next join would pass them on.
    owes_round: bool,
    /// A KIP-848 coordinator gave this classic member a new epoch, which it does only when it
    /// expects nothing back. So what the next assignment lacks is another's already: the member
    /// was dropped, and its join let it in again without a word.
    owes_nothing: bool,
    /// The member is on its way out of the group.
    exit: Option<Exit>,
    /// How the member ends, once it is known to.
    outcome: Option<Result<(), Error>>,
    warning: Option<Error>,
    /// The latest refusal, until the coordinator accepts the member.
    refusal: Option<Refusal>,
    /// The latest error code of any kind, until then.
    last_error: Option<i16>,
    instance_id_wait: InstanceIdWait,
    /// A commit has gone ahead of the join that is due.
    has_let_commit_go_first: bool,
    /// The assignment came so late that the session may have ended meanwhile.
    session_in_doubt: bool,
    duty: Duty,
    unsent: Unsent,
    /// The latest KIP-848 heartbeat said what the member owns.
    has_sent_owned: bool,
    link: Link,
    clocks: Clocks,
    metadata_retry: Backoff,
    history: History,
    rng: fastrand::Rng,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Not in the group, nor trying to be.
    Out,
    Joining,
    /// Elected leader, and waiting for metadata or for the host's assignment.
    Assigning {
        deadline: Duration,
    },
    Syncing,
    /// In the group, and free to commit. Hand-overs happen here.
    Stable,
    Leaving {
        deadline: Duration,
    },
    /// Closed, failed, or not yet configured.
    Ended,
}

/// What the coordinator may think of this member.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    Absent,
    /// A static KIP-848 member whose place is kept for it.
    Away,
    /// A join has been sent, and nothing since proves that it no longer counts.
    Present,
}

impl State {
    const fn new(stage: Stage, seed: u64, link: Link) -> Self {
        Self {
            stage,
            presence: Presence::Absent,
            generation: -1,
            membership: None,
            subscribed: false,
            stalled: false,
            rejoin: None,
            owes_round: false,
            owes_nothing: false,
            exit: None,
            outcome: None,
            warning: None,
            refusal: None,
            last_error: None,
            instance_id_wait: InstanceIdWait::None,
            has_let_commit_go_first: false,
            session_in_doubt: false,
            duty: Duty::NONE,
            unsent: Unsent::ALL,
            has_sent_owned: false,
            link,
            clocks: Clocks::new(),
            metadata_retry: Backoff::NONE,
            history: History::new(),
            rng: fastrand::Rng::with_seed(seed),
        }
    }
}

impl<S: Storage> Member<S> {
    /// A member that joins once it has subscribed.
    ///
    /// Jitter and the KIP-848 member id come from `seed`, so it must differ between members.
    pub fn new(config: Config<'_>, seed: u64) -> Result<Self, ConfigError> {
        let mut member = Self::vacant();
        member.configure(config, seed)?;
        Ok(member)
    }

    /// A member that does nothing until it is [configured](Self::configure), for a `static`.
    pub const fn vacant() -> Self {
        Self {
            settings: const { Config::new("").settings() },
            state: State::new(Stage::Ended, 0, Link::new(0)),
            fields: Fields::new(),
            topics: Topics::new(),
            owned: Ownership::new(),
            leader: Leader::new(),
            outbox: Rows::new(Table::Blobs),
        }
    }

    /// Starts afresh in place, as [`new`](Self::new) would. An error changes nothing.
    pub fn configure(&mut self, config: Config<'_>, seed: u64) -> Result<(), ConfigError> {
        let settings = config.check()?;
        let mut rng = fastrand::Rng::with_seed(seed);
        let member_id = consumer::new_member_id(&mut rng);
        let texts = [
            (Field::GroupId, Some(config.group_id)),
            (Field::InstanceId, config.instance_id),
            (Field::Rack, config.rack),
            (Field::ProtocolType, Some(config.protocol_type)),
            (Field::ServerAssignor, config.server_assignor),
            (Field::MemberId, (!settings.is_classic()).then(|| text::utf8(&member_id))),
        ]
        .map(|(field, text)| (field, text.unwrap_or_default()));
        let limits = &settings.limits;
        self.fields.bytes.check(limits, texts.iter().map(|(_, text)| text.len()).sum())?;

        self.fields.reset(limits);
        self.topics.reset(limits);
        self.owned.reset(limits);
        self.leader.reset(limits);
        self.outbox.reset(limits);
        self.settings = settings;
        // Tickets go on counting, so that one from the member's former life stays stale.
        self.state = State::new(Stage::Out, rng.u64(..), Link::new(self.state.link.serial));
        texts.into_iter().try_for_each(|(field, text)| Ok(self.fields.set(field, text)?))
    }

    /// `group.id`.
    pub fn group_id(&self) -> &str {
        self.fields.get(Field::GroupId)
    }

    /// `group.protocol`.
    pub fn protocol(&self) -> Protocol {
        self.settings.protocol
    }

    fn is_static(&self) -> bool {
        self.fields.has(Field::InstanceId)
    }

    fn identity_in(&self, generation: i32) -> Identity<'_> {
        Identity {
            group_id: self.group_id(),
            member_id: self.fields.get(Field::MemberId),
            generation,
            instance_id: self.fields.optional(Field::InstanceId),
            protocol: self.settings.protocol,
        }
    }

    /// Takes every step that the state allows. Each input ends with this.
    fn settle(&mut self) {
        if self.state.stage == Stage::Stable && self.state.exit.is_none() {
            self.reconcile();
        }
        self.continue_exit();
        let state = &mut self.state;
        if state.stage == Stage::Out && state.subscribed && !state.stalled {
            state.stage = Stage::Joining;
            state
                .history
                .begin(state.clocks.now, state.rejoin.take().unwrap_or(Reason::Subscribed));
        }
        state.clocks.count_progress(state.stage == Stage::Stable && state.exit.is_none());
    }

    /// Ends the membership: the partitions are lost, and no reply is awaited any more.
    fn drop_membership(&mut self, reason: Reason) {
        self.owned.lose_all(reason);
        self.resign();
        self.state.link.abandon_parked();
        self.state.membership = None;
        self.state.generation = -1;
        self.state.unsent = Unsent::ALL;
    }

    /// The group has dropped this member, or must be taken to have. It joins again.
    fn evict(&mut self, reason: Reason) {
        self.drop_membership(reason);
        self.state.stage = Stage::Joining;
        if self.state.exit.is_none() {
            self.state.history.restart(self.state.clocks.now, reason);
        }
    }
}

impl<S: Storage> fmt::Debug for Member<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Member")
            .field("identity", &self.identity_in(self.state.generation))
            .field("status", &self.status())
            .field("assignment", &self.assignment())
            .finish_non_exhaustive()
    }
}
