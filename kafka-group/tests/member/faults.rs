//! Groups under seeded faults. Set `MEMBER_SEEDS` for a longer run.

use std::time::Duration;

use kafka_group::member::{CloseMode, Config, Phase};
use kafka_group::{Fixed, Heap, Storage};

use crate::rig::{ALL, secs};
use crate::trace;
use crate::world::World;

fn disturb<S: Storage>(world: &mut World<S>, config: Config<'_>, statics: bool) {
    let (now, index) = (world.now, world.rng.usize(..world.nodes.len()));
    let live = world.nodes.iter().filter(|node| node.is_live()).count();
    let node = &mut world.nodes[index];
    match world.rng.u8(..12) {
        0 | 1 if live < 4 => {
            let instance = format!("i{}", world.nodes.len());
            world.start(if statics { config.with_instance_id(&instance) } else { config });
        }
        2 => node.crashed = true,
        3 => {
            let mode =
                [CloseMode::Default, CloseMode::Leave, CloseMode::Stay][world.rng.usize(..3)];
            node.member.close(now, mode, Duration::from_millis(world.rng.u64(..5000)));
        }
        4 => node.cut_off = !node.cut_off,
        5 => node.stuck = true,
        6 => node.drain = Duration::from_millis(world.rng.u64(..3000)),
        7 => {
            let topics = ["t", "u", "v"].into_iter().filter(|_| world.rng.bool());
            _ = node.member.subscribe(now, topics);
        }
        8 => node.member.rejoin(now),
        9 => world.set_topic("u", 1 + now.as_secs() as u32 / 20),
        10 => world.fail_over(),
        _ => world.loss = world.rng.u8(..6),
    }
}

fn run<S: Storage>(seed: u64) {
    let (config, statics) = (ALL[seed as usize % 3], seed % 2 == 1);
    let mut world = World::<S>::new(seed);
    world.start(config);
    world.start(if statics { config.with_instance_id("first") } else { config });
    for _ in 0..30 {
        disturb(&mut world, config, statics);
        let pause = Duration::from_millis(world.rng.u64(..4000));
        world.run(pause);
    }
    world.loss = 0;
    world.nodes.iter_mut().for_each(|node| node.cut_off = false);
    world.run(secs(2));
    world.nodes.iter_mut().for_each(|node| node.stuck = false);
    world.settle();
    for node in &world.nodes {
        assert_ne!(node.member.phase(), Phase::Failed, "{:?}", node.log);
    }
}

#[test]
fn no_partition_has_two_owners_and_the_group_settles_once_faults_stop() {
    let seeds = std::env::var("MEMBER_SEEDS").map_or(30, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        assert!(trace::of(|| run::<Fixed>(seed)) == trace::of(|| run::<Heap>(seed)));
    }
}
