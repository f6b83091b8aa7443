//! What a share group cannot do, and what it says of its settings.

use kafka_consumer::share::Start;
use kafka_consumer::tracker::{CommitPolicy, Target};
use kafka_consumer::{Heap, Isolation};
use kafka_wire::records::{BatchBuilder, NewRecord};

use super::*;

#[test]
fn a_cluster_with_the_feature_off_is_named_in_the_error() {
    on_both_drivers_with(cluster().with_share_version(0), async |rig| {
        let error = rig.subscribed(SHARE).recv().await.unwrap_err().to_string();
        assert!(error.contains("share.version=1"), "{error}");
    });
}

#[test]
fn a_new_group_reports_the_settings_that_it_finds() {
    let found = async |rig: &Rig| {
        let pick =
            |event: Event<'_>| if let Event::ShareSettings(it) = event { Some(it) } else { None };
        let it = rig.subscribed(SHARE).until(pick).await;
        (it.start, it.isolation, it.is_laxer_than_configured)
    };
    on_both_drivers(async |rig| {
        assert_eq!(found(&rig).await, (Start::Latest, Isolation::ReadUncommitted, true));
    });
    in_share_group(async |rig| {
        assert_eq!(found(&rig).await, (Start::Earliest, Isolation::ReadCommitted, false));
    });
}

#[test]
fn commands_for_the_other_kind_of_group_are_refused() {
    in_share_group(async |rig| {
        let consumer = rig.subscribed(SHARE);
        for refused in [consumer.assign("t", 0), consumer.seek("t", 0, Target::Start)] {
            assert!(refused.unwrap_err().to_string().contains("share group"));
        }
        assert!(consumer.subscribe_pattern("t.*").is_err());
        let other = rig.subscribed(CONFIG.with_group(member::Config::new("other")));
        let error = other.release(OwnedRecord::new("t", 0, 0).receipt()).unwrap_err();
        assert!(error.to_string().contains("group.protocol=share"));
    });
    let manual = SHARE.with_offsets(OFFSETS.with_commit_policy(CommitPolicy::Manual));
    for (config, setting) in [
        (manual, "enable.auto.commit"),
        (SHARE.with_group(MEMBER.with_instance_id("a")), "group.instance.id"),
        (SHARE.with_max_poll_records(0), "max.poll.records"),
    ] {
        let error = kafka_consumer::Consumer::<Heap>::new(&config, 1).unwrap_err();
        assert!(error.to_string().starts_with(setting), "{error}");
    }
}

#[test]
fn a_batch_that_cannot_be_read_costs_one_delivery_until_it_is_skipped() {
    in_share_group(async |rig| {
        let (mut plain, mut packed) = (vec![0; 10_000], Vec::new());
        let mut builder = BatchBuilder::new(&mut plain).unwrap();
        (0..2).for_each(|_| builder.push(NewRecord::new(0).with_value(Some(&[0; 2000]))).unwrap());
        let mut compressor =
            kafka_wire::records::Compressor::new(kafka_wire::records::Compression::Lz4);
        let large = compressor.compress(&builder.finish(), &mut packed).unwrap();
        rig.with(|cluster, now| cluster.append_batch(now, "t", 0, large.bytes())).unwrap();
        rig.append(0, 2);

        let mut consumer = rig.subscribed(SHARE.with_max_decompressed_bytes(1000));
        let error = consumer.recv().await.unwrap_err().to_string();
        assert!(error.contains("at offsets 0 to 1 cannot be read"), "{error}");
        assert_eq!((rig.start(0), rig.locked(0)), (0, vec![]));
        consumer.skip_batch("t", 0).unwrap();
        let told = consumer.told(&rig, SECOND).await;
        assert_eq!(deliveries(&told.records), each(2..4, 1));
        assert_eq!(told.acks, [0, 1].map(|it| (it, AckType::Reject, Outcome::Confirmed)));
    });
}
