//! Partitions that the application assigns itself.

use kafka_consumer::Error;
use kafka_consumer::member::{Phase, Protocol};

use crate::rig::*;

on_both_storages! {
    fn an_unassigned_partition_is_committed_and_can_come_back_once_it_has_gone<S>() {
        let mut rig = Rig::<S>::assigned(ALONE.with_group(GROUP), 1);
        rig.append(0, 5);
        rig.take(2);
        rig.client.unassign(rig.now, "t", 0, secs(5)).unwrap();
        assert_eq!(rig.client.assign("t", 0), Err(Error::HandingOver));
        assert_eq!((rig.offsets(), rig.committed(0)), (vec![], Some(2)));
        assert!(rig.client.partitions().is_empty());
        assert!(rig.client.unassign(rig.now, "t", 0, secs(5)).is_err());
        rig.client.assign("t", 0).unwrap();
        assert_eq!(rig.offsets(), [2, 3, 4]);
        assert_eq!(rig.events, ["assigned t-0", "revoked t-0", "assigned t-0"]);
    }

    fn a_partition_that_the_topic_lacks_is_reported_and_the_others_are_read<S>() {
        let mut rig = Rig::<S>::assigned(ALONE, 2);
        rig.client.assign("t", 2).unwrap();
        rig.append(1, 1);
        assert_eq!(rig.offsets(), [0]);
        assert!(rig.events.len() > 1, "{:?}", rig.events);
        assert!(rig.events[1..].iter().all(|it| it.starts_with("t-2: it does not exist")));
    }

    fn a_consumer_can_change_between_a_subscription_and_partitions_by_hand<S>() {
        for protocol in [Protocol::Classic, Protocol::Consumer] {
            let mut rig = Rig::<S>::subscribed(GROUP.with_protocol(protocol), 1);
            rig.append(0, 6);
            rig.take(2);
            rig.client.unsubscribe(rig.now);
            assert_eq!(rig.client.assign("t", 0), Err(Error::SubscribedAndAssigned));
            assert_eq!((rig.offsets(), rig.client.phase()), (vec![], Phase::Unsubscribed));

            rig.client.assign("t", 0).unwrap();
            assert_eq!(rig.take(2), [(0, 2), (0, 3)]);
            assert_eq!(rig.client.subscribe(rig.now, ["t"]), Err(Error::SubscribedAndAssigned));
            rig.client.unassign(rig.now, "t", 0, secs(5)).unwrap();
            assert_eq!((rig.offsets(), rig.committed(0)), (vec![], Some(4)));

            rig.client.subscribe(rig.now, vec![String::from("t")]).unwrap();
            assert_eq!(rig.offsets(), [4, 5]);
        }
    }

    fn a_pattern_that_matches_nothing_is_still_a_subscription<S>() {
        let mut rig = Rig::<S>::new(ALONE.with_group(GROUP), 1);
        rig.client.subscribe_pattern(rig.now, "none").unwrap();
        rig.offsets();
        assert_eq!(rig.client.assign("t", 0), Err(Error::SubscribedAndAssigned));
        rig.client.unsubscribe(rig.now);
        assert_eq!(rig.client.assign("t", 0), Ok(()));
    }
}
