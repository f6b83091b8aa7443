//! One run: records, commands and faults, all chosen at random, and then the recovery.

use std::time::Duration;

use kafka_wire::{ApiKey, ErrorCode};

use super::application::Command;
use super::audit::start;
use super::rig::Rig;
use super::settings::{Habits, Kind, Settings};
use crate::BadAnswer;
use crate::simulator::Tally;
use crate::simulator::network::Conditions;
use crate::simulator::producer::Batch;
use crate::simulator::random::Random;
use crate::simulator::setup::{GROUP, MAX_MEMBERS, NODES, TOPICS};
use crate::simulator::timeline::Timeline;

const STEPS: usize = 60;
const SECOND: Duration = Duration::from_secs(1);
/// How many seconds the members have to finish every record, once the faults are over.
const RECOVERY_SECONDS: usize = 90;
/// Longer than any freeze, cut or slow record.
const AFTERMATH: Duration = Duration::from_secs(15);

const REFUSALS: [(ApiKey, ErrorCode); 9] = [
    (ApiKey::SHARE_FETCH, ErrorCode::SHARE_SESSION_LIMIT_REACHED),
    (ApiKey::SHARE_FETCH, ErrorCode::INVALID_SHARE_SESSION_EPOCH),
    (ApiKey::SHARE_FETCH, ErrorCode::UNKNOWN_SERVER_ERROR),
    (ApiKey::SHARE_ACKNOWLEDGE, ErrorCode::SHARE_SESSION_NOT_FOUND),
    (ApiKey::SHARE_ACKNOWLEDGE, ErrorCode::REQUEST_TIMED_OUT),
    (ApiKey::SHARE_GROUP_HEARTBEAT, ErrorCode::UNKNOWN_MEMBER_ID),
    (ApiKey::SHARE_GROUP_HEARTBEAT, ErrorCode::FENCED_MEMBER_EPOCH),
    (ApiKey::SHARE_GROUP_HEARTBEAT, ErrorCode::NOT_COORDINATOR),
    (ApiKey::SHARE_GROUP_HEARTBEAT, ErrorCode::COORDINATOR_LOAD_IN_PROGRESS),
];

pub(super) fn play(random: &mut Random, timeline: Timeline) -> Tally {
    let settings = Settings::new(random);
    let mut rig = Rig::new(settings, random.fork(), timeline);
    for slot in 0..random.within(1..=3) {
        rig.start(slot, Habits::new(random, &settings));
    }
    rig.run_for(SECOND * random.below(4) as u32);
    for _ in 0..STEPS {
        match random.below(8) {
            0..4 => produce(&mut rig, random),
            4 | 5 if settings.kind != Kind::FaultFree => inject_fault(&mut rig, random),
            6 => command(&mut rig, random),
            _ => {}
        }
        if settings.kind == Kind::Damaged
            && let Some(slot) = &mut rig.slots[random.below(3)]
        {
            slot.member.damage_reply(random.below(128), 1 << random.below(8));
        }
        let longest = random.pick(&[3, 30, 30, 250]);
        rig.run_for(random.millis(0..=longest) * random.pick(&[1, 1, 4]));
    }
    if rig.audit.is_on() {
        recover(&mut rig, random);
    }
    close_all(&mut rig);
    rig.cx.tally.add("run", "share groups", 1);
    rig.cx.tally
}

fn produce(rig: &mut Rig, random: &mut Random) {
    let part = random.pick(&Vec::from_iter(rig.cx.partitions()));
    for _ in 0..random.pick(&[1, 1, 3]) {
        rig.cx.produce(part, Batch::Any);
    }
    rig.audit.timeline.note(rig.cx.now, format_args!("{part:?} ends at {}", rig.cx.log_end(part)));
    rig.notice_change();
}

fn command(rig: &mut Rig, random: &mut Random) {
    let (slot, settings) = (random.below(MAX_MEMBERS - 1), rig.audit.settings);
    if rig.slots[slot].is_none() {
        return rig.start(slot, Habits::new(random, &settings));
    }
    let command = match random.below(10) {
        0..3 if settings.may_outlast_lock() => {
            Command::Pause(random.pick(&Vec::from_iter(rig.cx.partitions())))
        }
        0..5 => Command::ResumeAll,
        5 => Command::Subscribe(&TOPICS[..1]),
        6 => Command::Subscribe(&TOPICS),
        7 => Command::Unsubscribe,
        _ => {
            let seconds =
                if settings.kind == Kind::FaultFree { 5 } else { random.pick(&[0, 1, 5]) };
            Command::Close { drains: random.one_in(2), timeout: SECOND * seconds }
        }
    };
    rig.turn(slot, Some(command));
}

fn inject_fault(rig: &mut Rig, random: &mut Random) {
    let (now, slot, node) = (rig.cx.now, random.below(3), random.below(NODES));
    let part = random.pick(&Vec::from_iter(rig.cx.partitions()));
    let until = now + random.millis(1..=250) * 24;
    let pipe = random.pick_any(&rig.pipes_of(slot));
    let (cluster, conditions) = (&mut rig.cx.cluster, &mut rig.network.conditions[slot]);
    let name = match (random.below(18), pipe) {
        (0 | 1, _) => {
            _ = cluster.move_leader(now, part.topic(), part.index(), node as i32);
            "a leader moves"
        }
        (2, _) => {
            _ = cluster.move_coordinator(now, GROUP, node as i32);
            "the coordinator moves"
        }
        (3, _) => {
            _ = cluster.stop_node(now, node as i32);
            if random.one_in(2) {
                rig.notice_change();
                _ = rig.cx.cluster.start_node(now, node as i32);
            }
            "a node stops"
        }
        (4, _) => {
            cluster.forget_share_sessions();
            "share sessions are forgotten"
        }
        (5, _) => {
            let (api, code) = random.pick(&REFUSALS);
            cluster.set_bad_answer(api, Some(BadAnswer::Error(code)));
            "requests are refused"
        }
        (6, _) => {
            let code = ErrorCode::KAFKA_STORAGE_ERROR;
            _ = cluster.refuse_fetches(now, part.topic(), part.index(), Some(code));
            "a partition cannot be read"
        }
        (7 | 8, Some(pipe)) => {
            rig.network.reset(&mut rig.cx, pipe);
            "a connection is reset"
        }
        (9, Some(pipe)) => {
            rig.network.pipes[pipe].is_lost = true;
            "a connection goes silent"
        }
        (10, _) => {
            conditions.cut_until[node][random.below(2)] = until;
            "traffic is held up one way"
        }
        (11, _) => {
            (conditions.delay, conditions.split_until) = ((until, random.pick(&[30, 600])), until);
            "traffic is delayed and split"
        }
        (12, _) => {
            conditions.damages = true;
            "a record is damaged"
        }
        (13, _) => {
            rig.slots[slot].iter_mut().for_each(|it| it.frozen_until = until);
            "a member freezes"
        }
        (14, _) => {
            rig.kill(slot);
            rig.start(slot, Habits::new(random, &rig.audit.settings));
            "a member crashes"
        }
        _ => {
            mend_cluster(rig);
            "the cluster is mended"
        }
    };
    let text = format_args!("{name} (slot {slot}, node {node}, {part:?}, until {until:?})");
    rig.audit.timeline.note(now, text);
    rig.cx.tally.add("a share group's faults", name, 1);
    rig.notice_change();
}

fn mend_cluster(rig: &mut Rig) {
    let (now, parts) = (rig.cx.now, Vec::from_iter(rig.cx.partitions()));
    let cluster = &mut rig.cx.cluster;
    REFUSALS.iter().for_each(|&(api, _)| cluster.set_bad_answer(api, None));
    (0..NODES).for_each(|node| _ = cluster.start_node(now, node as i32));
    parts.iter().for_each(|it| _ = cluster.refuse_fetches(now, it.topic(), it.index(), None));
}

/// Whatever has happened, the members that are left finish every record, and new ones too.
fn recover(rig: &mut Rig, random: &mut Random) {
    rig.audit.timeline.note(rig.cx.now, format_args!("the faults are over"));
    mend_cluster(rig);
    rig.notice_change();
    rig.network.conditions.fill(Conditions::default());
    rig.slots.iter_mut().flatten().for_each(|it| it.frozen_until = Duration::ZERO);
    if rig.slots.iter().flatten().all(|it| it.member.application().close_by.is_some()) {
        rig.start(MAX_MEMBERS - 1, Habits::new(random, &rig.audit.settings));
    }
    (0..MAX_MEMBERS).for_each(|slot| rig.turn(slot, Some(Command::Recover)));
    for _ in 0..2 {
        produce(rig, random);
        let unfinished = |rig: &Rig| {
            let cx = &rig.cx;
            cx.partitions().map(|it| (it, start(cx, it))).find(|it| it.1 < cx.log_end(it.0))
        };
        for second in 0.. {
            let Some(place) = unfinished(rig) else { break };
            assert!(second < RECOVERY_SECONDS, "{place:?} is never finished");
            rig.run_for(SECOND);
        }
    }
    rig.audit.check_records_ended(&mut rig.cx);
    if rig.audit.settings.kind != Kind::FaultFree {
        rig.run_for(AFTERMATH);
    }
    rig.run_for(SECOND);
    rig.slots
        .iter()
        .flatten()
        .for_each(|it| it.member.application().check_all_has_ended(&rig.audit));
}

/// Each member checks that its close ends in time.
fn close_all(rig: &mut Rig) {
    let timeout = 5 * SECOND;
    rig.slots.iter_mut().flatten().for_each(|it| it.frozen_until = Duration::ZERO);
    (0..MAX_MEMBERS)
        .for_each(|slot| rig.turn(slot, Some(Command::Close { drains: false, timeout })));
    rig.run_for(timeout);
    assert!(rig.slots.iter().all(Option::is_none), "a member never ends");
}
