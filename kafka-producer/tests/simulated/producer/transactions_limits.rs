//! Transactions on fixed storage, with topics that come and go, and with calls out of turn.

use std::time::Duration;

use allocation_counter::{measure, opt_out};
use kafka_producer::transaction::{GroupMember, Offset, Reason, Remedy, TransactionError};
use kafka_producer::{Fixed, Heap, Link, Machine, Producer, Record, SendError, Storage, Transmit};
use kafka_sim::simulator::visible::committed_records;
use kafka_sim::{Cluster, ConnectionId};
use kafka_wire::ApiKey;

use crate::rig::transactions::Protocol;
use crate::rig::{Rig, config, ms};
use crate::transactions::{TOPICS, commit_one, rig_on, rigs, transactional, verdict, visible};

fn send_to<S: Storage>(rig: &mut Rig<S>, topic: &str) -> Result<usize, SendError> {
    let value = rig.value(1);
    rig.send_record(&Record::new(topic, &value), &value)
}

/// A host in which only the cluster's allocations go uncounted.
struct Host {
    producer: Producer<Fixed>,
    cluster: Cluster,
    links: [Option<(Link, ConnectionId)>; 4],
    now: Duration,
}

impl Host {
    fn until(&mut self, is_done: impl Fn(&mut Producer<Fixed>, Duration) -> bool) {
        while !is_done(&mut self.producer, self.now) {
            self.now += ms(1);
            assert!(self.now < ms(10_000));
            self.exchange();
        }
    }

    fn exchange(&mut self) {
        let (Self { producer, cluster, links, now }, mut buffer) = (self, [0; 1536]);
        while let Some(transmit) = producer.poll_transmit(*now, &mut buffer).unwrap() {
            match transmit {
                Transmit::Connect { link, .. } => {
                    opt_out(|| links[link.index()] = Some((link, cluster.connect(0).unwrap())));
                    producer.handle_connected(*now, link, [0; 16]);
                }
                Transmit::Send { link, len, .. } => {
                    let id = links[link.index()].unwrap().1;
                    opt_out(|| cluster.handle_bytes(*now, id, &buffer[..len]));
                }
                Transmit::Close { link, .. } => links[link.index()] = None,
                other => panic!("{other:?}"),
            }
        }
        opt_out(|| cluster.handle_timeout(*now));
        for (link, id) in links.iter().flatten() {
            let mut reply = None;
            opt_out(|| reply = cluster.poll_transmit(*id));
            reply.inspect(|reply| producer.handle_frame(*now, *link, reply));
        }
        while producer.poll_event().is_some() {}
    }
}

#[test]
fn transactions_on_fixed_storage_allocate_nothing() {
    for protocol in Protocol::BOTH {
        let brokers = kafka_sim::Config::new().with_topics(&TOPICS);
        let mut cluster = Cluster::new(brokers.with_properties(protocol.properties()), 1).unwrap();
        cluster.set_address(0, "127.0.0.1", 9092).unwrap();
        let mut host = Host { producer: Producer::vacant(), cluster, links: [None; 4], now: ms(0) };
        let counted = measure(|| {
            host.producer.configure(&transactional(), 1).unwrap();
            for (next, value) in (1..).zip(["kept", "aborted", "kept too"]) {
                let (member, offsets) = (GroupMember::outside("g"), [Offset::new("in", 0, next)]);
                host.until(|it, now| it.begin_transaction(now).is_ok());
                host.until(|it, now| it.send(now, &Record::new("t", value)).is_ok());
                host.until(|it, now| it.send_offsets(now, &member, &offsets).is_ok());
                let later = host.now + ms(100);
                host.until(|_, now| now >= later);
                match value {
                    "aborted" => host.until(|it, now| it.abort_transaction(now).is_ok()),
                    _ => host.until(|it, now| it.commit_transaction(now).is_ok()),
                }
            }
        });
        assert_eq!(counted.count_total, 0);
        host.cluster.handle_timeout(host.now + ms(100));
        let records = committed_records(&host.cluster, "t").concat();
        assert_eq!(Vec::from_iter(records.iter().map(|it| &it.1)), ["kept", "kept too"]);
        assert_eq!(host.cluster.committed("g", "in", 0), Some(3));
    }
}

#[test]
fn offsets_that_do_not_fit_name_the_parameter_and_change_nothing() {
    let (offset, long) = (Offset::new("in", 0, 1), "n".repeat(129));
    for protocol in Protocol::BOTH {
        let mut rig = rig_on::<Fixed>(protocol, transactional());
        rig.begin().unwrap();
        for (member, offsets, words) in [
            (GroupMember::outside("g"), &[offset; 5][..], "raise OFFSETS of `Fixed` to 5"),
            (GroupMember::outside(&long), &[offset], "raise NAME_BYTES of `Fixed` to 129"),
            (GroupMember::new("g", &long, 1), &[offset], "raise TEXT_BYTES of `Fixed` to 129"),
        ] {
            let error = rig.producer.send_offsets(rig.now, &member, offsets).unwrap_err();
            assert!(error.remedy == Remedy::Stop && error.to_string().contains(words), "{error}");
        }
        rig.send(1, 1);
        rig.commit().unwrap();
        assert_eq!(visible(&mut rig, "t"), [0]);
        assert_eq!(rig.cluster.request_count(ApiKey::TXN_OFFSET_COMMIT), 0);
    }
}

#[test]
fn three_links_serve_transactions_that_have_no_offsets() {
    let error = Producer::<Fixed<2, 8, 3>>::new(&transactional(), 1).unwrap_err();
    assert!(error.to_string().contains("LINKS is 4 or more"), "{error}");
    for protocol in Protocol::BOTH {
        let mut rig = rig_on::<Fixed<2, 8, 3, 4, 1024, 64, 128, 0>>(protocol, transactional());
        commit_one(&mut rig);
        assert_eq!(visible(&mut rig, "t"), [0]);
    }
}

#[test]
fn a_topic_makes_way_for_another_only_in_a_later_transaction() {
    for protocol in Protocol::BOTH {
        let mut rig = rig_on::<Fixed>(protocol, transactional());
        rig.begin().unwrap();
        assert_eq!([send_to(&mut rig, "t"), send_to(&mut rig, "u")], [Ok(0), Ok(1)]);
        let error = send_to(&mut rig, "v").unwrap_err();
        assert!(error.to_string().contains("raise TOPICS of `Fixed` to 3"), "{error}");
        rig.commit().unwrap();

        rig.begin().unwrap();
        assert_eq!([send_to(&mut rig, "v"), send_to(&mut rig, "t")], [Ok(2), Ok(3)]);
        rig.commit().unwrap();
        assert_eq!(["t", "u", "v"].map(|it| visible(&mut rig, it)), [&[0, 3][..], &[1], &[2]]);
    }
}

#[test]
fn a_topic_that_is_forgotten_between_transactions_loses_no_record() {
    for mut rig in rigs(transactional().with_metadata_max_idle(ms(5000))) {
        rig.commit().unwrap();
        for _ in 0..2 {
            rig.run_for(ms(11_000));
            rig.begin().unwrap();
            send_to(&mut rig, "u").unwrap();
            rig.commit().unwrap();
        }
        let forgotten = rig.producer.partition_count(rig.now, "t");
        assert!(matches!(forgotten, Err(SendError::NoMetadata { .. })), "{forgotten:?}");
        commit_one(&mut rig);
        assert_eq!(visible(&mut rig, "t"), [0, 3]);
    }
}

#[test]
fn a_call_out_of_turn_says_what_is_wrong_and_changes_nothing() {
    fn check(result: Result<(), TransactionError>, words: &str) {
        let (remedy, reason, _) = verdict(result);
        assert!(matches!(reason, Reason::Misuse(text) if text.contains(words)), "{reason}");
        assert_eq!(remedy, Remedy::Stop);
    }
    fn send(rig: &mut Rig) -> Result<(), TransactionError> {
        let Err(SendError::Transaction(error)) = send_to(rig, "t") else { return Ok(()) };
        Err(error)
    }
    let offsets = [Offset::new("in", 0, 1)];

    let mut rig = Rig::new(config());
    for result in [rig.begin(), rig.send_offsets("g", &offsets), rig.commit(), rig.abort()] {
        check(result, "no transactional.id");
    }

    let mut rig = rig_on::<Heap>(Protocol::Kip890, transactional());
    for result in [send(&mut rig), rig.send_offsets("g", &offsets), rig.commit()] {
        check(result, "call begin_transaction first");
    }
    assert_eq!((rig.abort(), rig.begin()), (Ok(()), Ok(())));
    check(rig.begin(), "open already");
    check(rig.send_offsets("", &offsets), "need a group id");
    rig.send(1, 1);
    assert!(rig.producer.commit_transaction(rig.now).is_err());
    for result in [send(&mut rig), rig.send_offsets("g", &offsets), rig.begin()] {
        check(result, "call commit_transaction for its outcome");
    }
    rig.commit().unwrap();
    assert_eq!(visible(&mut rig, "t"), [0]);
}
