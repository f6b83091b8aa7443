//! Whole groups against our coordinator. At every step, no partition may have two owners.

use kafka_group::assignor::{CooperativeSticky, Range};
use kafka_group::member::Config;
use kafka_group::{Storage, Table};

use crate::rig::{ALL, CLASSIC, COOPERATIVE, EAGER, KIP_848, secs};
use crate::world::World;

const INSTANCES: [&str; 3] = ["a", "b", "c"];

fn settled<S: Storage>(configs: [Config<'_>; 3]) -> World<S> {
    let mut world = World::new(1);
    configs.into_iter().for_each(|config| _ = world.start(config));
    world.settle();
    world.nodes.iter_mut().for_each(|node| node.log.clear());
    world
}

stories! {
    fn restarts_of_static_members_cause_no_rebalance<S>() {
        for (config, farewell) in [(EAGER, None), (COOPERATIVE, None), (KIP_848, Some("epoch -2"))] {
            let mut world = settled::<S>(INSTANCES.map(|id| config.with_instance_id(id)));
            let generation = world.nodes[0].member.status().generation;
            for round in 0..9 {
                let (owned, instance) = (world.nodes[0].owned.clone(), INSTANCES[round % 3]);
                world.close(0);
                let log = world.nodes.remove(0).log;
                assert_eq!(log.iter().map(String::as_str).find(|line| line.contains(['\'', '-'])), farewell);
                world.run(secs(4));
                let back = world.start(config.with_instance_id(instance));
                world.settle();
                assert_eq!(world.nodes[back].owned, owned);
                world.nodes[back].log.clear();
                assert!(world.nodes.iter().all(|node| node.log.is_empty()));
                assert!(world.nodes.iter().all(|node| node.member.status().generation == generation));
            }
        }
    }

    fn a_duplicate_instance_id_stops_the_old_classic_member_and_the_new_kip_848_one<S>() {
        for (config, loser) in [(EAGER, 0), (KIP_848, 3)] {
            let mut world = settled::<S>(INSTANCES.map(|id| config.with_instance_id(id)));
            // Until its next heartbeat, the old process cannot know that it has been replaced.
            world.nodes[0].stuck = true;
            world.start(config.with_instance_id("a"));
            world.settle();
            let last = world.nodes[loser].log.last().unwrap();
            assert!(last.starts_with("failed") && last.contains("group.instance.id \"a\""), "{last}");
            assert_eq!(world.nodes.iter().filter(|node| node.is_live()).count(), 3);
        }
    }

    fn a_newcomer_disturbs_only_the_partitions_that_it_gets<S>() {
        for config in [COOPERATIVE, KIP_848] {
            let mut world = settled::<S>([config; 3]);
            let new = world.start(config);
            world.settle();
            let moved = crate::trace::list(world.nodes[new].owned.iter().cloned());
            let log = world.nodes.iter().flat_map(|node| &node.log);
            let taken: Vec<_> = log.filter(|line| !line.starts_with("assigned")).collect();
            assert!(matches!(taken[..], [only] if only.starts_with(&format!("revoke [{moved}]"))), "{taken:?}");
        }
    }

    fn a_live_group_switches_from_eager_to_cooperative_and_on_to_kip_848<S>() {
        let mut world = settled::<S>([EAGER; 3]);
        let both = CLASSIC.with_assignors(&[&CooperativeSticky, &Range]);
        for (config, elected) in [
            (both, [Some("range"), Some("range"), Some("cooperative-sticky")]),
            (COOPERATIVE, [Some("cooperative-sticky"); 3]),
            (KIP_848, [None; 3]),
        ] {
            for elected in elected {
                world.close(0);
                world.nodes.remove(0);
                let new = world.start(config);
                world.settle();
                assert_eq!(world.nodes[new].member.elected_protocol(), elected);
                assert!(world.nodes.iter().all(|node| node.owned.len() == 2));
                assert!(!world.nodes.iter().flat_map(|node| &node.log).any(|line| line.starts_with("lost")));
            }
        }
    }

    fn a_stuck_member_leaves_the_others_its_partitions_and_comes_back<S>() {
        for config in ALL {
            for config in [config, config.with_instance_id("slow")] {
                let mut world = World::<S>::new(1);
                world.start(config);
                world.start(config.with_instance_id("quick"));
                world.settle();
                world.nodes[0].stuck = true;
                world.run(secs(55));
                assert_eq!(world.nodes[1].owned.len(), 6);
                world.nodes[0].stuck = false;
                world.settle();
                assert_eq!(world.nodes[0].owned.len(), 3);
            }
        }
    }

    fn the_others_settle_when_a_member_is_given_or_must_lead_too_much<S>() {
        for (config, table) in [
            (EAGER, Table::Partitions),
            (COOPERATIVE, Table::Partitions),
            (KIP_848, Table::Partitions),
            (EAGER, Table::Members),
            (COOPERATIVE, Table::Members),
        ] {
            let mut world = World::<S>::new(1);
            world.start(config.with_instance_id("small").with_limit(table, 1));
            world.start(config);
            world.start(config);
            // Well within a session timeout, so it was the leave that did it.
            world.run(secs(7));
            assert!(world.nodes[0].log.last().unwrap().contains(&format!("table {table}, which holds 1")));
            assert_eq!(world.nodes.iter().map(|node| node.owned.len()).collect::<Vec<_>>(), [0, 3, 3]);
        }
    }

    fn the_leader_starts_the_second_round_that_a_restarted_static_member_forgot<S>() {
        let mut world = World::<S>::new(1);
        world.start(COOPERATIVE);
        world.settle();
        let forgetful = world.start(COOPERATIVE.with_instance_id("a"));
        world.settle();
        // The leader moves to another topic, so that it will have nothing to give up itself.
        world.set_topic("u", 1);
        world.nodes[0].member.subscribe(world.now, ["u"]).unwrap();
        world.settle();
        world.nodes[forgetful].drain = secs(20);
        world.start(COOPERATIVE);
        world.run(secs(6));
        assert!(world.nodes[forgetful].log.last().unwrap().starts_with("revoke"));
        world.nodes[forgetful].crashed = true;
        world.start(COOPERATIVE.with_instance_id("a"));
        world.settle();
        assert_eq!(world.nodes[0].log.last().unwrap(), "assigned [] PartitionsWithheld");
    }

    fn a_static_leader_that_restarts_between_the_rounds_starts_the_second<S>() {
        let mut world = World::<S>::new(1);
        let leader = world.start(COOPERATIVE.with_instance_id("a"));
        world.settle();
        world.nodes[leader].drain = secs(20);
        let newcomer = world.start(COOPERATIVE);
        world.run(secs(6));
        assert!(world.nodes[leader].member.status().leader);
        assert!(world.nodes[leader].log.last().unwrap().starts_with("revoke"));
        world.nodes[leader].crashed = true;
        world.start(COOPERATIVE.with_instance_id("a"));
        world.run(secs(6));
        assert_eq!(world.nodes[newcomer].owned.len(), 3);
    }

    fn a_coordinator_failover_revokes_nothing<S>() {
        for config in ALL {
            let mut world = settled::<S>([config; 3]);
            world.fail_over();
            world.run(secs(20));
            assert!(world.nodes.iter().all(|node| node.log.is_empty() && node.owned.len() == 2));
        }
    }
}
