//! Trials in which a broker or the network misbehaves towards a stable group.

use kafka_consumer::member::CloseMode;

use super::Check;
use super::application::Seek;
use super::context::{Part, check};
use super::exchange::Edge;
use super::faults::any_bad_answer;
use super::process::Command;
use super::producer::Batch;
use super::setup::{NODES, Style};
use super::step::Step;
use super::trials::{SECOND, Trial, is_quick};
use super::world::World;

pub(super) const CLUSTER_TRIALS: &[Trial] = &[
    ("no bad answer is met in silence", is_quick, give_bad_answers),
    ("silent connections cost no partition", |it| it.style != Style::ByHand, silence_connections),
    ("a close with the brokers down is quick", |_| true, close_with_brokers_down),
];

/// The application checks that each wait is reported. Here they last for several reports.
fn give_bad_answers(world: &mut World) -> Check {
    let (timings, (part, member)) = (world.cx.setup.timings(), world.any_owned_part());
    let time = 10 * timings.request_timeout;
    world.cx.disturbed_until = world.cx.now + time + 5 * timings.session;
    let step = any_bad_answer(world, time);
    world.take_step(step);
    world.run_for(SECOND)?;
    // Whichever request it is, something now needs its answer.
    match world.random.below(3) {
        0 => world.command(member, Command::Rejoin)?,
        1 => world.command(member, Command::Seek(part, Seek::Edge(Edge::Start)))?,
        _ => {
            let node = world.random.below(NODES) as i32;
            world.take_step(Step::MoveLeader(part, node));
        }
    }
    Part::all().for_each(|part| world.take_step(Step::Produce(part, Batch::Plain(2))));
    world.run_for(time)
}

/// The application takes an eviction after the recovery for a violation.
fn silence_connections(world: &mut World) -> Check {
    let ((part, member), generation) = (world.any_owned_part(), world.audit.generation);
    world.take_step(Step::SilenceConnections(member));
    if world.random.one_in(2) {
        // A commit then waits on the coordinator's connection, ahead of the next heartbeat.
        let log = world.cx.log(part).expect("it exists");
        let seek = Seek::Offset(log.start().max(log.end() - 1));
        world.command(member, Command::Seek(part, seek))?;
        world.command(member, Command::Commit)?;
    }
    world.take_step(Step::Produce(part, Batch::Plain(2)));
    world.cx.disturbed_until = world.cx.now + 5 * world.cx.setup.timings().session;
    world.run_for(2 * world.cx.setup.timings().session)?;
    world.audit.describe(&mut world.cx)?;
    let after = world.audit.generation;
    check!(after == generation, "silence moved generation {generation} on to {after}");
    Ok(())
}

fn close_with_brokers_down(world: &mut World) -> Check {
    let (_, member) = world.any_owned_part();
    let profile = world.process(member).expect("it runs").profile();
    world.cx.disturbed_until = world.cx.now + 5 * world.cx.setup.timings().session;
    (0..NODES as i32).for_each(|node| world.take_step(Step::StopNode(node, 2 * SECOND)));
    world.run_for(SECOND / 10)?;
    world.command(member, Command::Close { mode: CloseMode::Default, waits: true })?;
    world.run_for(SECOND * 3 / 2)?;
    check!(world.process(member).is_none(), "m{member} waits to close, with no broker to tell");
    world.start_process(member, profile)
}
