//! Slow handlers, pauses and the time of locks.

use kafka_consumer::driver::Error;
use kafka_consumer::tracker::{Acked, Scope};
use kafka_wire::ApiKey;

use super::*;

#[test]
fn a_record_that_takes_three_locks_is_handled_once() {
    in_share_group(async |rig| {
        rig.append(0, 2);
        let mut consumer = rig.subscribed(SHARE);
        assert_eq!(consumer.recv().await.unwrap().offset(), 0);
        rig.sleep(3 * LOCK).await;
        assert_eq!(rig.locked(0), [0], "a slow handler has nothing waiting for it");
        let told = consumer.told(&rig, SECOND).await;
        assert_eq!(told.acks, accepted(0..1, Outcome::Confirmed));
        assert_eq!((deliveries(&told.records), told.lost), (vec![(1, 1)], vec![]));
    });
}

#[test]
fn a_lock_that_cannot_be_renewed_is_reported_as_lost() {
    const AS_4_1: &[(ApiKey, i16)] = &[(ApiKey::SHARE_FETCH, 1), (ApiKey::SHARE_ACKNOWLEDGE, 1)];
    for (versions, renewal) in [(AS_4_1, "true"), (&[], "false")] {
        let cluster = kafka_sim::Config::new().with_topics(&[("t", 1)]).with_max_versions(versions);
        in_share_group_on(cluster, async |rig| {
            rig.set("share.renew.acknowledge.enable", renewal);
            rig.append(0, 1);
            let mut consumer = rig.subscribed(SHARE);
            let record = consumer.owned().await;
            rig.sleep(LOCK - SECOND).await;
            assert!(consumer.is_unfinished(record.receipt()));
            rig.sleep(secs(2)).await;
            assert_eq!(consumer.ack(record.receipt()), Acked::Stale);
            let Err(Error::Commit(report)) = consumer.commit().await else { panic!("it passed") };
            assert_eq!(report.to_string(), "offset 0 of t-0 was not committed: the lock ran out");
            let told = consumer.told(&rig, SECOND).await;
            assert_eq!(
                (told.lost, deliveries(&told.records)),
                (vec![(0, Cause::LockExpired)], vec![(0, 2)])
            );
            consumer.ack_all(&told.records);
            consumer.commit().await.unwrap();
        });
    }
}

#[test]
fn at_the_progress_deadline_renewal_ends_and_what_waits_is_released() {
    in_share_group(async |rig| {
        rig.append(0, 3);
        let mut consumer =
            rig.subscribed(WHOLE.with_group(MEMBER.with_max_poll_interval(secs(50))));
        consumer.recv().await.unwrap();
        rig.sleep(secs(49)).await;
        assert_eq!(rig.locked(0), [0, 1, 2]);
        rig.sleep(secs(2)).await;
        assert_eq!(rig.locked(0), [0]);
        rig.sleep(LOCK).await;
        assert_eq!(rig.locked(0), []);
        let told = consumer.told(&rig, secs(2)).await;
        assert!(told.problems[0].starts_with("t-0: the record at offset 0 took 81"), "{told:?}");
        assert_eq!(deliveries(&told.records), each(0..3, 2));
    });
}

#[test]
fn a_pause_acquires_nothing_more_and_renews_what_is_held() {
    in_share_group(async |rig| {
        rig.append(0, 20);
        let mut consumer = rig.subscribed(WHOLE);
        consumer.recv().await.unwrap();
        consumer.pause(Scope::All).unwrap();
        rig.append(0, 20);
        assert!(consumer.told(&rig, 20 * LOCK).await.records.is_empty());
        assert_eq!(rig.locked(0), list(1..20));
        consumer.resume(Scope::All).unwrap();
        assert_eq!(deliveries(&consumer.told(&rig, SECOND).await.records), each(1..40, 1));
    });
}

#[test]
fn a_frozen_member_delivers_nothing_whose_lock_has_ended() {
    in_share_group(async |rig| {
        rig.append(0, 5);
        let (mut consumer, process) = rig.with_process(WHOLE);
        consumer.owned().await;
        process.freeze(LOCK + secs(10));
        rig.sleep(LOCK + SECOND).await;
        let told = consumer.told(&rig, secs(5)).await;
        assert_eq!((told.lost, told.records.len()), (each(0..5, Cause::LockExpired), 0));
    });
}

#[test]
fn paused_records_that_take_up_all_the_room_make_way_for_other_partitions() {
    in_share_group_on(cluster(), async |rig| {
        rig.append(0, 11);
        let mut consumer =
            rig.subscribed(WHOLE.with_offsets(OFFSETS.with_max_in_flight_records(10)));
        consumer.recv().await.unwrap();
        consumer.pause(Scope::Partition("t", 0)).unwrap();
        rig.append(1, 1);
        let records = consumer.told(&rig, SECOND).await.records;
        assert_eq!(Vec::from_iter(records.iter().map(OwnedRecord::partition)), [1]);
    });
}
