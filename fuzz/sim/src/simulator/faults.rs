//! Chooses the faults of the fault phase, and what applications decide to do.

use std::time::Duration;

use kafka_consumer::member::CloseMode;
use kafka_consumer::tracker::Scope;
use kafka_wire::{ApiKey, ErrorCode};

use super::application::Seek;
use super::context::Part;
use super::exchange::Edge;
use super::network::Direction;
use super::process::{Command, First, Process};
use super::producer::Batch;
use super::setup::{GROUP, MAX_MEMBERS, MAX_PARTITIONS, NODES, Settings, Style, Subscription};
use super::step::Step;
use super::world::{Scheduled, World};
use crate::{BadAnswer, Writes};

/// Gives a step of one kind, unless there is nothing to do it to.
type Choice = fn(&mut World) -> Option<Step>;

/// Those that leave hand-overs clean.
const GENTLE: &[(&str, Choice)] = &[
    ("traffic split", |it| Some(Step::Split(it.any_member()?, it.any_time()))),
    ("connection dropped", |it| it.any_pipe().map(Step::ResetConnection)),
    ("coordinator moved", |it| Some(Step::MoveCoordinator(it.any_node()))),
    ("leader moved", |it| Some(Step::MoveLeader(it.any_part()?, it.any_node()))),
    ("fetch sessions evicted", |_| Some(Step::EvictFetchSessions)),
    ("fetches refused", |it| Some(Step::RefuseFetches(it.any_part()?, it.any_time()))),
    ("topic grown", grow_topic),
    ("transaction left open", open_transaction),
    ("retention ahead of a reader", overtake_reader),
];

const HARSH: &[(&str, Choice)] = &[
    ("traffic delayed", delay),
    ("traffic lost", |it| it.any_pipe().map(Step::SilenceConnection)),
    ("one-way partition", cut),
    ("record damaged on the way", |it| it.any_member().map(Step::Damage)),
    ("node stopped", |it| Some(Step::StopNode(it.any_node(), it.any_time()))),
    ("log writes failed", fail_writes),
    ("log writes held", |it| Some(Step::SetWrites(Writes::Held, it.any_time()))),
    ("commits refused", refuse_commits),
    ("commits expired", |_| Some(Step::ExpireCommits)),
    ("log truncated", truncate),
    ("log truncated", truncate),
    ("old records deleted", delete_records),
    ("topic made again", |it| recreate_topic(it, Duration::ZERO)),
    ("topic missing for a while", lose_topic),
    ("batch too large", |it| Some(Step::Produce(it.any_part()?, Batch::Huge))),
    ("all connections silent", |it| it.any_member().map(Step::SilenceConnections)),
    ("another cluster at an address", other_cluster),
    ("a first address that closes", |it| {
        Some(Step::BadFirstAddress(it.any_member()?, it.any_time()))
    }),
    ("slow connects", |it| Some(Step::SlowConnects(it.any_member()?, it.any_time()))),
    ("slow link", |it| Some(Step::SlowLink(it.any_member()?, 300, it.any_time()))),
    ("bad answers", bad_answers),
    ("bad answers", bad_answers),
    ("bad answers", bad_answers),
    ("slow member", slow_record),
    ("member crashed", crash),
    ("member frozen", |it| freeze(it, First::Network)),
    ("member frozen, and its application first to thaw", |it| freeze(it, First::Application)),
    ("member's clock jumped", jump_member_clock),
    ("cluster's clock jumped", |it| Some(Step::JumpClusterClock(it.random.millis(100..=8000)))),
];

const ACTIONS: &[(&str, Choice)] = &[
    ("pause", |it| Some(Step::Command(it.any_member()?, Command::Pause(it.any_scope()?)))),
    ("pause", |it| Some(Step::Command(it.any_member()?, Command::Pause(it.any_scope()?)))),
    ("resume", |it| Some(Step::Command(it.any_member()?, Command::Resume(it.any_scope()?)))),
    ("seek", seek),
    ("seek to a stored position", |it| seek_to(it, |_, _| Seek::Stored)),
    ("change of subscription", resubscribe),
    ("unassign", unassign),
    ("join", join),
    ("close", close),
    ("close", close),
];

/// The requests that need an ACL on the group.
pub(super) const GROUP_APIS: &[ApiKey] = &[
    ApiKey::FIND_COORDINATOR,
    ApiKey::JOIN_GROUP,
    ApiKey::SYNC_GROUP,
    ApiKey::HEARTBEAT,
    ApiKey::CONSUMER_GROUP_HEARTBEAT,
    ApiKey::OFFSET_FETCH,
    ApiKey::OFFSET_COMMIT,
];

const BAD_ANSWERS: &[(&[ApiKey], BadAnswer)] = &[
    (GROUP_APIS, BadAnswer::Error(ErrorCode::GROUP_AUTHORIZATION_FAILED)),
    (&[ApiKey::JOIN_GROUP], BadAnswer::Error(ErrorCode::UNKNOWN_SERVER_ERROR)),
    (&[ApiKey::SYNC_GROUP], BadAnswer::Error(ErrorCode::UNKNOWN_SERVER_ERROR)),
    (&[ApiKey::OFFSET_FETCH], BadAnswer::Error(ErrorCode::UNSTABLE_OFFSET_COMMIT)),
    (&[ApiKey::OFFSET_COMMIT], BadAnswer::Error(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)),
    (&[ApiKey::LIST_OFFSETS], BadAnswer::Error(ErrorCode::OFFSET_NOT_AVAILABLE)),
    (&[ApiKey::OFFSET_FOR_LEADER_EPOCH], BadAnswer::Error(ErrorCode::UNKNOWN_LEADER_EPOCH)),
    (&[ApiKey::METADATA], BadAnswer::LeftOut),
    (&[ApiKey::FETCH], BadAnswer::LeftOut),
    (&[ApiKey::OFFSET_FETCH], BadAnswer::LeftOut),
    (&[ApiKey::OFFSET_COMMIT], BadAnswer::LeftOut),
    (&[ApiKey::LIST_OFFSETS, ApiKey::OFFSET_FOR_LEADER_EPOCH], BadAnswer::LeftOut),
    (&[ApiKey::API_VERSIONS], BadAnswer::ResetAbove(3)),
];

impl World {
    pub(super) fn choose_fault(&mut self) -> Option<Step> {
        let count = GENTLE.len() + if self.cx.setup.gentle { 0 } else { HARSH.len() };
        let (name, choose) = *GENTLE.iter().chain(HARSH).nth(self.random.below(count))?;
        let step = choose(self)?;
        self.cx.tally.add("fault", name, 1);
        self.cx.tally.add("run", "faults", 1);
        Some(step)
    }

    pub(super) fn choose_action(&mut self) -> Option<Step> {
        let (name, choose) = self.random.pick(ACTIONS);
        choose(self).inspect(|_| self.cx.tally.add("application", name, 1))
    }

    pub(super) fn any_member(&mut self) -> Option<usize> {
        let running = self.running();
        self.random.pick_any(&running)
    }

    pub(super) fn any_part(&mut self) -> Option<Part> {
        self.random.pick_any(&Vec::from_iter(self.cx.partitions()))
    }

    fn any_node(&mut self) -> i32 {
        self.random.below(NODES) as i32
    }

    fn any_pipe(&mut self) -> Option<usize> {
        let open = self.network.pipes.iter().enumerate().filter(|(_, pipe)| pipe.link.is_some());
        self.random.pick_any(&Vec::from_iter(open.map(|(index, _)| index)))
    }

    fn any_scope(&mut self) -> Option<Scope<'static>> {
        let part = self.any_part()?;
        let one = Scope::Partition(part.topic(), part.index());
        Some(self.random.pick(&[Scope::All, Scope::Topic(part.topic()), one, one]))
    }

    /// How long a fault lasts: less than a session, or more than a rebalance.
    fn any_time(&mut self) -> Duration {
        self.random.millis(200..=self.cx.setup.timings().longest_fault.as_millis() as usize)
    }
}

fn delay(world: &mut World) -> Option<Step> {
    Some(Step::Delay(world.any_member()?, world.random.pick(&[50, 400, 2500]), world.any_time()))
}

fn cut(world: &mut World) -> Option<Step> {
    let (member, way) =
        (world.any_member()?, world.random.pick(&[Direction::ToNode, Direction::ToMember]));
    let nodes = [None, world.cx.cluster.coordinator_node(GROUP), Some(world.any_node())];
    Some(Step::Cut(member, world.random.pick(&nodes), way, world.any_time()))
}

/// A member that has fetched knows which cluster is its own.
fn other_cluster(world: &mut World) -> Option<Step> {
    let has_fetched = |it: &dyn Process| Part::all().any(|part| it.lag(part).is_some());
    let member = world.any_member().filter(|&it| world.process(it).is_some_and(has_fetched))?;
    Some(Step::OtherCluster(member, world.any_node(), world.any_time()))
}

fn bad_answers(world: &mut World) -> Option<Step> {
    let time = world.any_time();
    Some(any_bad_answer(world, time))
}

pub(super) fn any_bad_answer(world: &mut World, time: Duration) -> Step {
    let choice = world.random.below(BAD_ANSWERS.len() + 2);
    match BAD_ANSWERS.get(choice) {
        Some(&(apis, answer)) => Step::BadAnswers(apis, answer, time),
        None if choice == BAD_ANSWERS.len() => Step::FalseEpochs(time),
        None => Step::UnlistNode(world.any_node(), time),
    }
}

fn fail_writes(world: &mut World) -> Option<Step> {
    let codes = [ErrorCode::COORDINATOR_NOT_AVAILABLE, ErrorCode::NOT_COORDINATOR];
    Some(Step::SetWrites(Writes::Failing(world.random.pick(&codes).code()), world.any_time()))
}

fn refuse_commits(world: &mut World) -> Option<Step> {
    let codes = [ErrorCode::OFFSET_METADATA_TOO_LARGE, ErrorCode::TOPIC_AUTHORIZATION_FAILED];
    Some(Step::RefuseCommits(world.random.pick(&codes), world.any_time()))
}

fn open_transaction(world: &mut World) -> Option<Step> {
    let part = world.any_part().filter(|part| world.cx.transactions[part.0].is_none())?;
    Some(Step::OpenTransaction(part, world.any_time()))
}

/// The new leader may have been written to before any consumer hears of it.
fn truncate(world: &mut World) -> Option<Step> {
    let part = world.any_part()?;
    let cut_points = world.cx.ledger.cut_points(part);
    let offset = world.random.pick_any(&cut_points[cut_points.len().saturating_sub(3)..])?;
    for _ in 0..world.random.pick(&[0, 0, 1, 3]) {
        world.schedule(world.cx.now, Scheduled::Step(Step::Produce(part, Batch::Any)));
    }
    Some(Step::Truncate(part, offset))
}

fn delete_records(world: &mut World) -> Option<Step> {
    let part = world.any_part()?;
    let end = world.cx.log_end(part);
    Some(Step::DeleteRecords(part, (end - world.random.below(20) as i64).max(0)))
}

fn overtake_reader(world: &mut World) -> Option<Step> {
    Some(Step::OvertakeReader(world.any_part()?, world.random.within(3..=7) as i64))
}

fn grow_topic(world: &mut World) -> Option<Step> {
    let topic = world.any_part()?.topic();
    let count = world.cx.partitions().filter(|part| part.topic() == topic).count() + 1;
    (count <= MAX_PARTITIONS).then_some(Step::GrowTopic(topic, count as i32))
}

/// Without topic ids, no client can tell a new topic from the old.
fn recreate_topic(world: &mut World, after: Duration) -> Option<Step> {
    let topic = world.any_part().filter(|_| world.cx.setup.has_topic_ids())?.topic();
    Some(Step::RecreateTopic(topic, world.random.within(1..=4) as i32, after))
}

fn lose_topic(world: &mut World) -> Option<Step> {
    let time = world.any_time();
    recreate_topic(world, time)
}

/// Each costs every member its turn at it, so a run has few, and none where that is five minutes.
fn slow_record(world: &mut World) -> Option<Step> {
    let is_allowed = world.cx.tally.count("fault", "slow member") < 2
        && world.cx.setup.settings != Settings::AddressAndGroup;
    Some(Step::Produce(world.any_part().filter(|_| is_allowed)?, Batch::Slow))
}

fn crash(world: &mut World) -> Option<Step> {
    let (member, at) = (world.any_member()?, world.cx.now + world.any_time());
    world.schedule(at, Scheduled::AnyStart(member));
    Some(Step::Crash(member))
}

fn freeze(world: &mut World, first: First) -> Option<Step> {
    Some(Step::Freeze(world.any_member()?, world.any_time(), first))
}

/// As when the computer has slept.
fn jump_member_clock(world: &mut World) -> Option<Step> {
    let first = world.random.pick(&[First::Network, First::Application]);
    Some(Step::JumpMemberClock(world.any_member()?, 2 * world.any_time(), first))
}

fn seek(world: &mut World) -> Option<Step> {
    seek_to(world, |world, part| {
        let offset = Seek::Offset(world.random.within(0..=world.cx.log_end(part) as usize) as i64);
        world.random.pick(&[Seek::Edge(Edge::Start), Seek::Edge(Edge::End), offset, offset])
    })
}

/// A member that is frozen can seek too, as if it did so in the instant of its thaw.
fn seek_to(world: &mut World, target: fn(&mut World, Part) -> Seek) -> Option<Step> {
    let part = world.any_part().filter(|_| !world.cx.setup.gentle)?;
    let owners: Vec<_> = world.owners(part).collect();
    let member = world.random.pick_any(&owners)?;
    Some(Step::Command(member, Command::Seek(part, target(world, part))))
}

fn resubscribe(world: &mut World) -> Option<Step> {
    let member = world.any_member().filter(|_| world.cx.setup.style != Style::ByHand)?;
    let subscription = world.random.pick(&[
        Subscription::ALL,
        Subscription::Topics(&["a"]),
        Subscription::Topics(&["b"]),
        Subscription::Topics(&[]),
        Subscription::ALL_BY_PATTERN,
        Subscription::Pattern("b.*"),
    ]);
    Some(Step::Command(member, Command::Subscribe(subscription)))
}

fn unassign(world: &mut World) -> Option<Step> {
    (world.cx.setup.style == Style::ByHand).then(|| world.any_part())?.map(Step::Reassign)
}

fn join(world: &mut World) -> Option<Step> {
    let member = Some(world.random.below(MAX_MEMBERS)).filter(|&it| world.process(it).is_none())?;
    Some(Step::Start(member, world.cx.setup.profile(&mut world.random)))
}

fn close(world: &mut World) -> Option<Step> {
    let (member, gentle) = (world.any_member()?, world.cx.setup.gentle);
    let mode = world.random.pick(&[CloseMode::Default, CloseMode::Default, CloseMode::Leave]);
    let mode = if !gentle && world.random.one_in(8) { CloseMode::Stay } else { mode };
    let waits = gentle || !world.random.one_in(4);
    Some(Step::Command(member, Command::Close { mode, waits }))
}
