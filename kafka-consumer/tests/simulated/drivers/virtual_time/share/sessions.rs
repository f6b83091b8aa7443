//! Sessions that end, and leaders that move.

use kafka_consumer::tracker::Scope;
use kafka_sim::BadAnswer;
use kafka_wire::{ApiKey, ErrorCode};

use super::*;

#[test]
fn s05_acknowledgements_end_once_when_their_session_is_lost() {
    for restarts in [false, true] {
        in_share_group(async |rig| {
            rig.append(0, 4);
            let (mut consumer, process) = rig.with_process(WHOLE);
            let records = consumer.take(4).await;
            process.freeze(SECOND);
            consumer.ack_all(&records[..2]);
            rig.with(|cluster, now| match restarts {
                true => {
                    cluster.stop_node(now, 0).and_then(|()| cluster.start_node(now, 0)).unwrap()
                }
                false => cluster.forget_share_sessions(),
            });
            let told = consumer.told(&rig, 2 * LOCK).await;
            assert_eq!(Vec::from_iter(told.acks.iter().map(|it| it.0)), [0, 1]);
            assert!(told.acks.iter().all(|it| it.2 != Outcome::Confirmed), "{told:?}");
            assert_eq!(
                (told.lost, offsets(&told.records)),
                (each(2..4, Cause::SessionEnded), list(0..4))
            );
        });
    }
}

#[test]
fn s07_a_paused_partition_leaves_the_session_and_can_still_be_acknowledged() {
    in_share_group_on(cluster(), async |rig| {
        rig.append(0, 2);
        let mut consumer = rig.subscribed(SHARE);
        let records = consumer.take(2).await;
        consumer.ack_all(&records[..1]);
        consumer.pause(Scope::Partition("t", 0)).unwrap();
        consumer.told(&rig, SECOND).await;
        rig.append(0, 5);
        rig.append(1, 1);
        consumer.ack_all(&records[1..]);
        let told = consumer.told(&rig, secs(5)).await;
        assert_eq!(Vec::from_iter(told.records.iter().map(OwnedRecord::partition)), [1]);
        assert_eq!((told.acks, rig.locked(0)), (accepted(1..2, Outcome::Confirmed), vec![]));
    });
}

#[test]
fn a_revoked_partition_is_fetched_no_more_and_its_records_stay_ours() {
    in_share_group_on(cluster(), async |rig| {
        (0..2).for_each(|partition| rig.append(partition, 1));
        let mut first = rig.subscribed(SHARE);
        let records = first.take(2).await;
        let mut second = rig.subscribed(SHARE);
        assert!(first.told(&rig, LOCK).await.lost.is_empty());
        (0..2).for_each(|partition| rig.append(partition, 1));
        assert_eq!(first.told(&rig, SECOND).await.records.len(), 1);
        assert_eq!(deliveries(&second.told(&rig, SECOND).await.records), [(1, 1)]);
        assert_eq!(first.partitions().len(), 2);
        first.ack_all(&records);
        assert_eq!(
            first.told(&rig, secs(3)).await.acks,
            [accepted(0..1, Outcome::Confirmed)[0]; 2]
        );
        assert_eq!(first.partitions().len(), 1);
    });
}

#[test]
fn s08_a_new_leader_fails_the_acknowledgements_for_the_old_one() {
    for dies in [false, true] {
        let cluster = kafka_sim::Config::new().with_nodes(3).with_topics(&[("t", 1)]);
        in_share_group_on(cluster, async |rig| {
            rig.with(|cluster, now| cluster.move_leader(now, "t", 0, 1)).unwrap();
            rig.append(0, 2);
            let mut consumer = rig.subscribed(WHOLE);
            let records = consumer.take(2).await;
            // Or a fetch would take the acknowledgement along before the leader moves.
            consumer.pause(Scope::All).unwrap();
            consumer.ack_all(&records[..1]);
            rig.with(|it, now| {
                if dies { it.stop_node(now, 1) } else { it.move_leader(now, "t", 0, 2).map(drop) }
            })
            .unwrap();
            consumer.resume(Scope::All).unwrap();
            let told = consumer.told(&rig, secs(2)).await;
            assert!(
                matches!(told.acks[..], [(0, AckType::Accept, Outcome::Failed(_))]),
                "{told:?}"
            );
            assert_eq!((told.lost.len(), offsets(&told.records)), (1, vec![0, 1]));
        });
    }
}

#[test]
fn a_partition_that_stays_refused_backs_off_and_comes_to_need_attention() {
    in_share_group(async |rig| {
        let code = Some(ErrorCode::NOT_LEADER_OR_FOLLOWER);
        rig.with(|cluster, now| cluster.refuse_fetches(now, "t", 0, code)).unwrap();
        let mut consumer = rig.subscribed(SHARE);
        let error = consumer.recv().await.unwrap_err().to_string();
        assert!(error.starts_with("t-0: ShareFetch was refused with NOT_LEADER"), "{error}");
        assert!(rig.with(|cluster, _| cluster.request_count(ApiKey::SHARE_FETCH)) < 50);
        assert!(!consumer.readiness().is_ready());
    });
}

#[test]
fn a_session_that_stays_refused_backs_off_and_comes_to_need_attention() {
    in_share_group(async |rig| {
        let answer = Some(BadAnswer::Error(ErrorCode::SHARE_SESSION_LIMIT_REACHED));
        rig.with(|cluster, _| cluster.set_bad_answer(ApiKey::SHARE_FETCH, answer));
        let mut consumer = rig.subscribed(SHARE);
        let error = consumer.recv().await.unwrap_err().to_string();
        assert!(error.contains("SHARE_SESSION_LIMIT_REACHED"), "{error}");
        assert!(rig.with(|cluster, _| cluster.request_count(ApiKey::SHARE_FETCH)) < 50);
        rig.with(|cluster, _| cluster.set_bad_answer(ApiKey::SHARE_FETCH, None));
        rig.append(0, 1);
        assert_eq!(consumer.owned().await.offset(), 0);
    });
}
