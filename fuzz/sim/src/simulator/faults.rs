//! All that can strike during the storm, and all that applications decide to do.

use std::time::Duration;

use kafka_consumer::member::CloseMode;
use kafka_consumer::tracker::{Scope, Target};
use kafka_wire::ErrorCode;

use super::network::Way;
use super::process::Command;
use super::producer::Flaw;
use super::setup::{GROUP, MOST_MEMBERS, MOST_PARTITIONS, NODES, TOPICS};
use super::stage::{Part, note};
use super::world::{Cue, World};
use crate::Writes;

/// Does something, and says whether it found anything to do it to.
type Deed = fn(&mut World) -> bool;

/// Those that leave hand-overs clean.
const GENTLE: &[(&str, Deed)] = &[
    ("traffic split", split),
    ("connection dropped", drop_connection),
    ("coordinator moved", move_coordinator),
    ("leader moved", move_leader),
    ("fetch sessions evicted", evict_sessions),
    ("topic grown", grow_topic),
];

const HARSH: &[(&str, Deed)] = &[
    ("traffic delayed", delay),
    ("traffic lost", lose_traffic),
    ("one-way partition", cut),
    ("record damaged on the way", damage),
    ("node stopped", stop_node),
    ("log writes failed", fail_writes),
    ("log writes held", hold_writes),
    ("log truncated", truncate),
    ("old records deleted", delete_records),
    ("topic made again", recreate_topic),
    ("batch too large", |world| world.produce(Flaw::Huge)),
    ("slow member", slow_record),
    ("member crashed", crash),
    ("member frozen", freeze),
    ("member's clock jumped", jump_member_clock),
    ("cluster's clock jumped", jump_cluster_clock),
];

const ACTIONS: &[(&str, Deed)] = &[
    ("pause", pause),
    ("pause", pause),
    ("resume", resume),
    ("seek", seek),
    ("change of subscription", resubscribe),
    ("join", join),
    ("close", close),
    ("close", close),
];

impl World {
    pub(super) fn strike(&mut self) {
        let count = GENTLE.len() + if self.stage.setup.gentle { 0 } else { HARSH.len() };
        let (name, deed) =
            *GENTLE.iter().chain(HARSH).nth(self.dice.below(count)).expect("in range");
        if deed(self) {
            self.stage.tally.add("fault", name, 1);
            self.stage.tally.add("run", "faults", 1);
        }
    }

    pub(super) fn act(&mut self) {
        let (name, deed) = self.dice.pick(ACTIONS);
        if deed(self) {
            self.stage.tally.add("application", name, 1);
        }
    }

    pub(super) fn produce(&mut self, flaw: Flaw) -> bool {
        let parts: Vec<_> = self.stage.partitions().collect();
        let part = self.stage.noise.pick(&parts);
        self.stage.produce(part, flaw);
        true
    }

    fn any_member(&mut self) -> Option<usize> {
        let running: Vec<_> = self.running().collect();
        (!running.is_empty()).then(|| self.dice.pick(&running))
    }

    fn any_part(&mut self) -> Part {
        let parts: Vec<_> = self.stage.partitions().collect();
        self.dice.pick(&parts)
    }

    fn any_node(&mut self) -> i32 {
        self.dice.below(NODES) as i32
    }

    fn any_pipe(&mut self) -> Option<usize> {
        let open = self.network.pipes.iter().enumerate().filter(|(_, pipe)| pipe.link.is_some());
        let open: Vec<_> = open.map(|(index, _)| index).collect();
        (!open.is_empty()).then(|| self.dice.pick(&open))
    }

    fn any_scope(&mut self) -> Scope<'static> {
        let part = self.any_part();
        let one = Scope::Partition(part.topic(), part.index());
        self.dice.pick(&[Scope::All, Scope::Topic(part.topic()), one, one])
    }

    /// When a fault that starts now ends: before a session does, or after a rebalance.
    fn any_end(&mut self) -> Duration {
        self.stage.now + self.dice.millis(200..=9000)
    }

    fn command_any(&mut self, command: Command) -> bool {
        self.any_member().map(|member| self.command(member, command)).is_some()
    }
}

fn split(world: &mut World) -> bool {
    let (Some(member), until) = (world.any_member(), world.any_end()) else { return false };
    world.network.weather[member].split_until = until;
    true
}

fn delay(world: &mut World) -> bool {
    let (Some(member), until) = (world.any_member(), world.any_end()) else { return false };
    let most = world.dice.pick(&[50, 400, 2500]);
    note!(world.stage, "FAULT m{member}'s traffic takes up to {most} ms, until {until:?}");
    world.network.weather[member].delay = (until, most);
    true
}

fn lose_traffic(world: &mut World) -> bool {
    let Some(index) = world.any_pipe() else { return false };
    let pipe = &mut world.network.pipes[index];
    note!(world.stage, "FAULT a connection of m{} to node {} goes silent", pipe.member, pipe.node);
    pipe.is_lost = true;
    true
}

fn drop_connection(world: &mut World) -> bool {
    let Some(index) = world.any_pipe() else { return false };
    let pipe = &world.network.pipes[index];
    note!(world.stage, "FAULT a connection of m{} to node {} is reset", pipe.member, pipe.node);
    world.network.reset(&mut world.stage, index);
    true
}

fn cut(world: &mut World) -> bool {
    let (Some(member), until) = (world.any_member(), world.any_end()) else { return false };
    let way = world.dice.pick(&[Way::ToNode, Way::ToMember]);
    let coordinator = world.stage.cluster.coordinator_node(GROUP).unwrap_or(0) as usize;
    let other = world.any_node() as usize;
    let nodes = world.dice.pick(&[(0, NODES), (coordinator, 1), (other, 1)]);
    for node in (nodes.0..).take(nodes.1) {
        note!(world.stage, "FAULT m{member} and node {node} are cut {way:?}, until {until:?}");
        world.network.weather[member].cut_until[node][way as usize] = until;
    }
    true
}

fn damage(world: &mut World) -> bool {
    world.any_member().map(|member| world.network.weather[member].damages = true).is_some()
}

fn move_coordinator(world: &mut World) -> bool {
    let (now, node) = (world.stage.cluster_now(), world.any_node());
    note!(world.stage, "FAULT the coordinator moves to node {node}");
    world.stage.cluster.move_coordinator(now, GROUP, node).is_ok()
}

fn move_leader(world: &mut World) -> bool {
    let (now, node, part) = (world.stage.cluster_now(), world.any_node(), world.any_part());
    note!(world.stage, "FAULT {part:?} moves to node {node}");
    world.stage.cluster.move_leader(now, part.topic(), part.index(), node).is_ok()
}

fn evict_sessions(world: &mut World) -> bool {
    note!(world.stage, "FAULT the nodes forget their fetch sessions");
    world.stage.cluster.forget_fetch_sessions();
    true
}

fn stop_node(world: &mut World) -> bool {
    let (now, node, until) = (world.stage.cluster_now(), world.any_node(), world.any_end());
    note!(world.stage, "FAULT node {node} stops, until {until:?}");
    world.cue(until, Cue::StartNode(node));
    world.stage.cluster.stop_node(now, node).is_ok()
}

fn fail_writes(world: &mut World) -> bool {
    let codes = [ErrorCode::COORDINATOR_NOT_AVAILABLE, ErrorCode::NOT_COORDINATOR];
    let code = world.dice.pick(&codes).code();
    set_writes(world, Writes::Failing(code))
}

fn hold_writes(world: &mut World) -> bool {
    set_writes(world, Writes::Held)
}

fn set_writes(world: &mut World, writes: Writes) -> bool {
    let (now, until) = (world.stage.cluster_now(), world.any_end());
    note!(world.stage, "FAULT the group's writes are {writes:?}, until {until:?}");
    world.stage.cluster.set_writes(now, GROUP, writes);
    world.cue(until, Cue::MendWrites);
    true
}

fn truncate(world: &mut World) -> bool {
    let (now, part) = (world.stage.cluster_now(), world.any_part());
    let seams = world.stage.ledger.seams(part);
    if seams.is_empty() {
        return false;
    }
    let offset = world.dice.pick(&seams[seams.len().saturating_sub(3)..]);
    note!(world.stage, "FAULT {part:?} is truncated to {offset}");
    world.stage.ledger.truncate(part, offset);
    world.stage.cluster.truncate(now, part.topic(), part.index(), offset).is_ok()
}

fn delete_records(world: &mut World) -> bool {
    let (now, part) = (world.stage.cluster_now(), world.any_part());
    let Some(&offset) = world.stage.ledger.seams(part).last() else { return false };
    note!(world.stage, "FAULT {part:?} loses its records before {offset}");
    world.stage.ledger.delete_below(part, offset);
    world.stage.cluster.delete_records(now, part.topic(), part.index(), offset).is_ok()
}

fn grow_topic(world: &mut World) -> bool {
    let (now, topic) = (world.stage.cluster_now(), world.dice.pick(&TOPICS));
    let count = world.stage.partitions().filter(|part| part.topic() == topic).count() + 1;
    if count > MOST_PARTITIONS {
        return false;
    }
    note!(world.stage, "FAULT {topic} grows to {count} partitions");
    world.stage.cluster.grow_topic(now, topic, count as i32).is_ok()
}

/// Without topic ids, no client can tell a new topic from the old.
fn recreate_topic(world: &mut World) -> bool {
    if world.stage.setup.old_broker {
        return false;
    }
    let (now, topic) = (world.stage.cluster_now(), world.dice.pick(&TOPICS));
    let count = world.dice.within(1..=4) as i32;
    note!(world.stage, "FAULT {topic} is made again, with {count} partitions");
    let parts = Part::all().filter(|part| part.topic() == topic);
    parts.for_each(|part| world.stage.ledger.truncate(part, 0));
    let cluster = &mut world.stage.cluster;
    cluster.delete_topic(now, topic).and_then(|()| cluster.create_topic(now, topic, count)).is_ok()
}

/// Each costs every member its turn at it, so a run has few.
fn slow_record(world: &mut World) -> bool {
    world.stage.tally.count("fault", "slow member") < 2 && world.produce(Flaw::Slow)
}

fn crash(world: &mut World) -> bool {
    let (Some(member), until) = (world.any_member(), world.any_end()) else { return false };
    note!(world.stage, "FAULT m{member} crashes");
    world.end_process(member, true);
    world.cue(until, Cue::Start(member));
    true
}

fn freeze(world: &mut World) -> bool {
    let (Some(member), until) = (world.any_member(), world.any_end()) else { return false };
    note!(world.stage, "FAULT m{member} freezes, until {until:?}");
    world.freeze(member, until);
    true
}

fn jump_member_clock(world: &mut World) -> bool {
    let (Some(member), by) = (world.any_member(), world.dice.millis(100..=20_000)) else {
        return false;
    };
    note!(world.stage, "FAULT m{member}'s clock jumps by {by:?}");
    world.jump_clock(member, by);
    true
}

fn jump_cluster_clock(world: &mut World) -> bool {
    let by = world.dice.millis(100..=8000);
    note!(world.stage, "FAULT the cluster's clock jumps by {by:?}");
    world.stage.cluster_skew += by;
    true
}

fn pause(world: &mut World) -> bool {
    let scope = world.any_scope();
    world.command_any(Command::Pause(scope))
}

fn resume(world: &mut World) -> bool {
    let scope = world.any_scope();
    world.command_any(Command::Resume(scope))
}

fn seek(world: &mut World) -> bool {
    let part = world.any_part();
    let Some(member) = world.owner_of(part).filter(|_| !world.stage.setup.gentle) else {
        return false;
    };
    let offset = world.dice.within(0..=world.stage.log_end(part) as usize) as i64;
    let target = world.dice.pick(&[Target::Start, Target::offset(offset), Target::offset(offset)]);
    world.command(member, Command::Seek(part, target));
    true
}

fn resubscribe(world: &mut World) -> bool {
    let command = world.dice.pick(&[
        Command::Subscribe(&TOPICS),
        Command::Subscribe(&["a"]),
        Command::Subscribe(&["b"]),
        Command::Subscribe(&[]),
        Command::SubscribePattern("[ab]"),
        Command::SubscribePattern("b.*"),
    ]);
    world.command_any(command)
}

fn join(world: &mut World) -> bool {
    let member = world.dice.below(MOST_MEMBERS);
    world.start_process(member, None)
}

fn close(world: &mut World) -> bool {
    let Some(member) = world.any_member() else { return false };
    let gentle = world.stage.setup.gentle;
    let mode = world.dice.pick(&[CloseMode::Default, CloseMode::Default, CloseMode::Leave]);
    let mode = if !gentle && world.dice.one_in(8) { CloseMode::Stay } else { mode };
    let waits = gentle || !world.dice.one_in(4);
    world.command(member, Command::Close { mode, waits });
    true
}
