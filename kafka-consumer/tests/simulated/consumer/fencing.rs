//! A consumer that was frozen stays fenced until its application has heard what happened.

use kafka_consumer::assignor::CooperativeSticky;
use kafka_consumer::member::Protocol;
use kafka_consumer::tracker::Target;
use kafka_consumer::{Event, Heap};
use kafka_sim::Client;
use kafka_wire::ApiKey;

use crate::rig::*;

on_both_storages! {
    fn nothing_is_delivered_after_the_session_even_before_the_network_has_run<S>() {
        let mut rig = Rig::<S>::subscribed(GROUP, 1);
        rig.append(0, 5);
        rig.take(1);
        assert!(rig.client.poll_record(rig.now + secs(40)).is_some());
        assert_eq!(rig.client.poll_record(rig.now + secs(46)), None);
    }

    fn a_member_that_rejoined_unseen_shows_its_old_generation<S>() {
        for protocol in [Protocol::Classic, Protocol::Consumer] {
            let mut rig = Rig::<S>::subscribed(GROUP.with_protocol(protocol), 1);
            rig.append(0, 5);
            rig.take(1);
            let shown = |client: &Client<S>| {
                client.group_metadata().map(|it| (it.member_id.to_owned(), it.generation)).unwrap()
            };
            let old = shown(&rig.client);
            assert_eq!(rig.client.poll_record(rig.now).unwrap().receipt.generation(), Some(old.1));
            rig.now += secs(50);
            rig.work(secs(20));
            let new = rig.client.statistics().group.generation.unwrap();
            assert!(new > old.1 && shown(&rig.client) == old);

            assert_eq!(rig.client.seek("t", 0, Target::offset(4)), Ok(()));
            let generation = loop {
                assert_eq!(shown(&rig.client), old);
                if let Event::Assigned { generation, .. } = rig.client.poll_event(rig.now).unwrap() {
                    break generation;
                }
            };
            assert_eq!((generation, shown(&rig.client).1), (Some(new), new));
            assert_eq!(rig.take(1), [(0, 0)]);
            assert_eq!(rig.client.poll_record(rig.now).unwrap().receipt.generation(), Some(new));
        }
    }
}

/// Alone in its group, a member's join is answered at once, which ends its generation.
#[test]
fn a_commit_that_is_due_is_sent_before_a_join() {
    let mut rig = Rig::<Heap>::subscribed(GROUP.with_assignors(&[&CooperativeSticky]), 1);
    rig.append(0, 5);
    rig.take(2);
    let count = |rig: &Rig<Heap>| {
        [ApiKey::OFFSET_COMMIT, ApiKey::JOIN_GROUP].map(|api| rig.cluster.request_count(api))
    };
    let [commits, joins] = count(&rig);
    // The coordinator holds the commit's reply, so whatever was to follow it is not yet sent.
    rig.cluster.set_writes(rig.now, "g", kafka_sim::Writes::Held);
    rig.client.commit(rig.now);
    rig.client.rejoin(rig.now);
    rig.work(TICK);
    assert_eq!(count(&rig), [commits + 1, joins]);
    rig.cluster.set_writes(rig.now, "g", kafka_sim::Writes::Durable);
    rig.work(TICK);
    assert_eq!((count(&rig), rig.committed(0)), ([commits + 1, joins + 1], Some(2)));
}
