//! What goes wrong is told, with its cause.

use kafka_consumer::{
    Config, ConfigError, Consumer, Error, Fixed, Heap, Login, Mechanism, kafka_cluster,
};
use kafka_sim::Client;

use crate::rig::*;

on_both_storages! {
    fn a_cluster_that_is_down_is_reported_and_asked_ever_more_slowly<S>() {
        let mut rig = Rig::<S>::subscribed(GROUP, 1);
        (0..3).for_each(|node| rig.cluster.stop_node(rig.now, node).unwrap());
        (0..4).for_each(|_| _ = rig.take(1));
        rig.heard("the connection was refused; no other broker answers either");
        assert!((30..70).contains(&rig.client.statistics().disconnects));
        rig.cluster.start_node(rig.now, 1).unwrap();
        rig.append(0, 1);
        assert_eq!(rig.take(1), [(0, 0)]);
    }

    fn when_every_known_broker_is_gone_the_bootstrap_list_is_tried_again<S>() {
        let mut rig = Rig::<S>::assigned(ALONE, 1);
        rig.take(1);
        for (node, host, port) in [(0, "new-0", 1), (1, "new-1", 1), (2, "node-0", 9092)] {
            rig.cluster.stop_node(rig.now, node).unwrap();
            rig.cluster.set_address(node, host, port).unwrap();
            rig.cluster.start_node(rig.now, node).unwrap();
        }
        rig.append(0, 1);
        assert_eq!(rig.take(1), [(0, 0)]);
    }

    fn a_missing_topic_is_named_and_read_once_it_exists<S>() {
        let mut rig = Rig::<S>::subscribed(GROUP, 1);
        rig.client.subscribe(rig.now, ["later"]).unwrap();
        rig.take(1);
        assert!(rig.events.iter().any(|it| it.starts_with("topic later: ") && it.contains("UNKNOWN_TOPIC")));
        rig.cluster.create_topic(rig.now, "later", 1).unwrap();
        rig.cluster.append(rig.now, "later", 0, ["first"]).unwrap();
        assert_eq!(rig.take(1), [(0, 0)]);
    }

    fn retries_and_reconnects_each_have_their_own_longest_wait<S>() {
        let sent = |config: Config<'_>| {
            let mut rig = Rig::<S>::new(config, 1);
            rig.client.assign("missing", 0).unwrap();
            rig.work(secs(60));
            rig.client.statistics().bytes_sent
        };
        assert!(sent(ALONE.with_retry_backoff_max(secs(30))) * 3 < sent(ALONE));
        assert_eq!(sent(ALONE.with_reconnect_backoff_max(secs(30))), sent(ALONE));
    }

    fn waits_of_zero_work_and_never_spin<S>() {
        let first = "retry.backoff.ms=0\nreconnect.backoff.ms=0";
        let all = "retry.backoff.ms=0\nreconnect.backoff.ms=0\nretry.backoff.max.ms=0\n\
                   reconnect.backoff.max.ms=0\nmetadata.max.age.ms=0";
        let work_finely = |rig: &mut Rig<S>| {
            for _ in 0..10_000 {
                rig.now += std::time::Duration::from_millis(1);
                rig.client.exchange(rig.now, &mut rig.cluster);
            }
        };
        // Each limit is for 10 s. A wait that stayed at 1 ms would give ten thousand attempts.
        for (lines, most_attempts) in [(first, 200), (all, 1500)] {
            let text = format!("bootstrap.servers=plaintext://node-0:9092/\ngroup.id=g\n{lines}");
            let properties = kafka_consumer::properties::Properties::parse(&text).unwrap();
            let mut rig = Rig::<S>::new(properties.config().unwrap(), 1);
            rig.cluster.create_topic(rig.now, "zero", 1).unwrap();
            rig.client.subscribe(rig.now, ["zero", "missing"]).unwrap();
            rig.cluster.append(rig.now, "zero", 0, ["first"]).unwrap();
            assert_eq!(rig.take(1), [(0, 0)]);

            let before = rig.client.statistics().bytes_sent;
            work_finely(&mut rig);
            // A request for metadata has about 100 bytes.
            let sent = rig.client.statistics().bytes_sent - before;
            assert!(sent < most_attempts * 100, "{sent} bytes with {lines}");

            (0..3).for_each(|node| rig.cluster.stop_node(rig.now, node).unwrap());
            work_finely(&mut rig);
            let attempts = rig.client.statistics().disconnects;
            assert!((10..most_attempts).contains(&attempts), "{attempts} with {lines}");
            (0..3).for_each(|node| rig.cluster.start_node(rig.now, node).unwrap());
            rig.cluster.append(rig.now, "zero", 0, ["second"]).unwrap();
            assert_eq!(rig.take(1), [(0, 1)]);
        }
    }

    fn a_reply_beyond_the_buffer_stops_the_consumer_with_the_size_needed<S>() {
        let mut rig = Rig::<S>::new(ALONE, 200);
        rig.client = Client::new(&ALONE, 1).unwrap().with_receive_capacity(1024);
        rig.client.assign("t", 0).unwrap();
        rig.take(1);
        rig.heard("failed: the receive buffer is too small: a reply has");
    }
}

#[test]
fn fixed_storage_names_what_it_lacks() {
    let mut rig = Rig::<Fixed<2>>::assigned(ALONE, 2);
    assert!(rig.client.assign("t", 2).unwrap_err().to_string().contains("PARTITIONS"));
    assert_eq!(rig.client.subscribe(rig.now, ["t"]), Err(Error::NoGroup));

    let mut rig = Rig::<Fixed<8, 3>>::new(ALONE, 3);
    (0..3).for_each(|partition| rig.client.assign("t", partition).unwrap());
    rig.take(1);
    rig.heard("failed: the consumer's LINKS capacity of 3 is used up");
}

#[test]
fn a_follower_takes_the_link_of_an_idle_broker_or_its_lack_is_named() {
    // Each has room for fewer brokers than the cluster has, and the follower is listed last.
    let config = ALONE.with_group(GROUP).with_rack("r2");
    let mut rig = Rig::<Fixed<8, 4>>::assigned(config, 1);
    rig.append(0, 1);
    assert_eq!(rig.offsets(), [0]);

    let mut rig = Rig::<Fixed<8, 3>>::assigned(config, 1);
    rig.append(0, 1);
    assert_eq!(rig.offsets(), []);
    rig.heard("failed: the consumer's LINKS capacity of 3 is used up");
}

#[test]
fn default_fixed_storage_reads_as_many_topics_as_it_subscribes_to() {
    let mut rig = Rig::<Fixed>::new(ALONE.with_group(GROUP), 1);
    let topics = ["a", "b", "c", "d", "e", "f", "g", "h"];
    for topic in topics {
        rig.cluster.create_topic(rig.now, topic, 1).unwrap();
        rig.cluster.append(rig.now, topic, 0, ["first"]).unwrap();
    }
    rig.client.subscribe(rig.now, topics).unwrap();
    assert_eq!(rig.take(8), [(0, 0); 8], "{:?}", rig.events);
}

#[test]
fn settings_that_cannot_work_are_refused_and_show_no_secret() {
    let refusal = |config: Config<'_>| Consumer::<Heap>::new(&config, 0).unwrap_err();
    assert_eq!(refusal(Config::new(" ")), kafka_cluster::ConfigError::NoAddress.into());
    assert_eq!(
        refusal(ALONE.with_fetch_max_bytes(0)).to_string(),
        "fetch.max.bytes must be from 1 to 2147483647"
    );
    let login = Login::new(Mechanism::Gssapi, "alice", "hunter2");
    assert_eq!(
        refusal(ALONE.with_login(login)).to_string(),
        "sasl.mechanism GSSAPI is not supported"
    );
    assert_eq!(
        refusal(ALONE.with_login(login.with_extensions("a=1,b"))),
        kafka_cluster::ConfigError::BadExtensions.into()
    );
    assert!(!format!("{:?}", ALONE.with_login(login)).contains("hunter2"));
}

#[test]
fn settings_that_are_refused_leave_no_login_behind() {
    let login = Login::new(Mechanism::Plain, "user", "secret");
    let bad = ALONE.with_login(login).with_group(kafka_consumer::member::Config::new(""));
    let mut rig = Rig::<Heap>::new(ALONE, 1);
    *rig.client = Consumer::vacant();
    assert!(matches!(rig.client.configure(&bad, 1), Err(ConfigError::Group(_))));
    rig.client.configure(&ALONE, 1).unwrap();
    rig.client.assign("t", 0).unwrap();
    rig.append(0, 1);
    assert_eq!(rig.offsets(), [0]);
}

#[test]
fn an_advertised_address_that_cannot_be_reached_needs_attention() {
    let mut rig = Rig::<Heap>::new(ALONE, 1);
    rig.cluster.move_leader(rig.now, "t", 0, 2).unwrap();
    rig.client.set_unreachable_host("node-2");
    rig.client.assign("t", 0).unwrap();
    (0..2).for_each(|_| _ = rig.take(1));
    assert!(!rig.events.concat().contains("advertised"), "{:?}", rig.events);
    (0..2).for_each(|_| _ = rig.take(1));
    rig.heard("broker node-2:9094: the connection was refused; the cluster gives this address");
}

#[test]
fn a_coordinator_that_cannot_be_reached_needs_attention() {
    let mut rig = Rig::<Heap>::subscribed(GROUP, 1);
    let coordinator = rig.cluster.coordinator_node("g").unwrap();
    rig.cluster.set_address(coordinator, "inside", 1).unwrap();
    rig.client.set_unreachable_host("inside");
    (0..4).for_each(|_| _ = rig.take(1));
    rig.heard("broker inside:1: the connection was refused; the cluster gives this address");
}

#[test]
fn metadata_is_asked_of_the_next_broker_only_when_it_is_old_or_does_not_help() {
    // Of the 20 periodic refreshes in 6,000 s, every other one tries the unreachable broker first.
    let periodic = [("t", 290, 0), ("t", 6000, 10)];
    for (topic, time, turns) in periodic.into_iter().chain([("missing", 2, 1), ("missing", 45, 2)])
    {
        let mut rig = Rig::<Heap>::new(ALONE, 1);
        rig.client.set_unreachable_host("node-1");
        rig.cluster.move_leader(rig.now, "t", 0, 0).unwrap();
        rig.client.assign(topic, 0).unwrap();
        rig.work(secs(time));
        assert_eq!(rig.client.statistics().disconnects, turns, "{topic} for {time} s");
    }
}

#[test]
fn a_long_back_off_is_not_time_that_a_broker_has_been_unreachable() {
    let mut rig = Rig::<Heap>::new(ALONE.with_reconnect_backoff(secs(60)), 1);
    rig.cluster.move_leader(rig.now, "t", 0, 2).unwrap();
    rig.client.set_unreachable_host("node-2");
    rig.client.assign("t", 0).unwrap();
    rig.take(1);
    assert_eq!(rig.events, ["assigned t-0", "broker node-2:9094: the connection was refused"]);
}
