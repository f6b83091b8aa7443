//! The limits in bytes: what they refuse, what they never refuse, and that they are true to memory.

use allocation_counter::measure;
use kafka_group::coordinator::*;

use crate::host::*;

const INVALID_REQUEST: i16 = 42;
const POLICY_VIOLATION: i16 = 44;

fn heavy(member: &Identity, bytes: usize) -> JoinRequest {
    changed(join(member), |request| request.protocols[0].metadata.resize(bytes, 0))
}

fn enter_with(member: &str, topics: Vec<String>) -> ConsumerHeartbeatRequest {
    changed(enter(&dynamic(member)), |request| request.topics = Some(topics))
}

fn names(range: std::ops::Range<usize>) -> Vec<String> {
    range.map(|index| format!("{index:07}")).collect()
}

/// Plays `story` twice: to see what it holds, and then with exactly that as the limit.
fn filled<T>(story: impl Fn(&mut Host) -> T) -> (Host, T) {
    let mut unlimited = Host::new();
    story(&mut unlimited);
    let mut host = Host::with(PROMPT.with_max_bytes(unlimited.coordinator.held_bytes()));
    let outcome = story(&mut host);
    assert_eq!(host.coordinator.held_bytes(), unlimited.coordinator.held_bytes());
    (host, outcome)
}

#[track_caller]
fn assert_refused(host: &mut Host, error: i16, request: impl FnOnce(&mut Host) -> i16) {
    let state = |host: &Host| {
        let groups = &host.coordinator;
        let described = (groups.describe(GROUP), groups.describe_consumer(GROUP));
        (host.log.len(), groups.held_bytes(), groups.groups(0).count(), described)
    };
    let before = state(host);
    assert_eq!(request(host), error);
    assert_eq!(state(host), before);
}

#[test]
fn each_limit_has_its_error_and_a_refusal_changes_nothing() {
    for (config, error) in [
        (PROMPT.with_max_member_bytes(20_000), INVALID_REQUEST),
        (PROMPT.with_max_group_bytes(20_000), FULL),
        (PROMPT.with_max_bytes(20_000), POLICY_VIOLATION),
    ] {
        let stories: [fn(&mut Host); 3] =
            [|_| {}, |it| _ = it.form_pair([None, None]), |it| _ = it.told(enter(&dynamic("w")))];
        for story in stories {
            let mut host = Host::with(config);
            story(&mut host);
            assert_refused(&mut host, error, |it| it.join_now(heavy(&dynamic(""), 20_000)).error);
            assert_refused(&mut host, error, |it| it.beat(enter_with("x", names(0..400))).error);
            for id in ["x", "w"] {
                let rack = changed(enter(&dynamic(id)), |it| it.rack = Some("r".repeat(20_000)));
                assert_refused(&mut host, error, |it| it.beat(rack).error);
            }
            let client = changed(join(&dynamic("")), |it| it.client.id = "c".repeat(20_000));
            assert_refused(&mut host, error, |it| it.join_now(client).error);
        }

        let mut host = Host::with(config);
        let leader = dynamic(&host.join_now(join(&dynamic(""))).member_id);
        assert_refused(&mut host, error, |host| {
            let token = host.sync(&leader, 1, &[(&leader, &[0; 20_001])]);
            host.synced(token).unwrap_err()
        });
        assert_eq!(host.sync_now(&leader, 1), Ok(Vec::new()));
    }
}

#[test]
fn a_join_fits_to_the_byte() {
    let joins = [
        enter_with("a", vec!["t".into(), "none".into()]),
        changed(enter(&dynamic("b")), |it| it.regex = Some("u*".into())),
        changed(enter_with("c", Vec::new()), |it| it.regex = Some("u*".into())),
        changed(enter_with("a", names(0..9)), |it| it.regex = Some("t".into())),
        changed(enter_with("a", names(5..30)), |it| it.regex = Some("*".into())),
    ];
    let play = |limit, count| {
        let mut host = Host::with(PROMPT.with_max_bytes(limit));
        host.coordinator.set_matcher(Box::new(crate::model::Prefixes));
        let errors = Vec::from_iter(joins.iter().take(count).map(|it| host.beat(it.clone()).error));
        (errors[count - 1], host.coordinator.held_bytes())
    };
    for count in 1..=joins.len() {
        let (_, needed) = play(usize::MAX, count);
        assert_eq!(play(needed, count), (0, needed));
        assert_eq!(play(needed - 1, count).0, POLICY_VIOLATION, "join {count}");
    }
}

#[test]
fn a_group_counts_for_the_partitions_of_its_topics() {
    let mut host = Host::with(PROMPT.with_max_group_bytes(100_000));
    host.coordinator.set_topic("wide", [9; 16], 1000);
    assert_refused(&mut host, FULL, |it| it.beat(enter_with("w", vec!["wide".into()])).error);

    // What the host adds is never kept from a group that is running.
    let (epoch, _) = host.told(enter(&dynamic("w")));
    host.coordinator.set_topic("t", T, 1000);
    assert_eq!(host.told(plain(&dynamic("w"), epoch)).1.unwrap().len(), 1000);
    assert_refused(&mut host, FULL, |it| it.beat(enter(&dynamic("x"))).error);
}

#[test]
fn a_member_that_keeps_a_dropped_topic_cannot_take_the_group_past_its_limit() {
    let mut host = Host::with(PROMPT.with_max_bytes(30_000));
    host.coordinator.set_topic("t", T, 100);
    host.coordinator.set_topic("u", U, 100);
    let (epoch, _) = host.told(enter(&dynamic("a")));
    let moves = changed(plain(&dynamic("a"), epoch), |it| it.topics = Some(Vec::new()));
    host.told(moves);
    let (next, share) = host.told(enter_with("b", vec!["u".into()]));
    assert!(share.unwrap().len() < 100 && host.coordinator.held_bytes() <= 30_000);
    host.told(holding(&dynamic("a"), epoch, &[]));
    assert_eq!(host.told(plain(&dynamic("b"), next)).1.unwrap().len(), 100);
}

#[test]
fn ids_that_are_handed_out_count_until_they_expire() {
    let mut host = Host::with(PROMPT.with_max_group_bytes(20_000));
    let ask = changed(join(&dynamic("")), |it| it.can_retry_with_id = true);
    let given = (0..100).take_while(|_| host.join_now(ask.clone()).error == ID_REQUIRED).count();
    assert!((10..100).contains(&given), "{given}");
    assert_refused(&mut host, FULL, |it| it.join_now(ask.clone()).error);
    host.wait(10_000);
    assert_eq!(host.join_now(ask).error, ID_REQUIRED);
}

#[test]
fn a_full_classic_group_rebalances_and_lets_members_return_and_leave() {
    let (mut host, [a, _]) = filled(|host| host.form_pair([None, Some("s")]));
    assert_refused(&mut host, POLICY_VIOLATION, |it| it.join_now(join(&dynamic(""))).error);
    let b = Identity::new(&host.join_now(join(&Identity::new("", Some("s")))).member_id, Some("s"));
    host.join(join(&a));
    assert_eq!(host.join_now(join(&b)).generation, 3);
    host.sync(&a, 3, &[(&a, &share(&[1])), (&b, &share(&[0]))]);
    assert_eq!(host.sync_now(&b, 3), Ok(share(&[0])));
    assert_eq!([host.leave(&a), host.leave(&b)], [0, 0]);
    host.ask(Request::Delete(GroupsRequest::new([GROUP])));
    assert_eq!(host.coordinator.held_bytes(), 0);
}

#[test]
fn a_static_member_returns_to_a_full_kip_848_group_from_another_address() {
    let old = Identity::new("a", Some("s"));
    let (mut host, _) = filled(|host| host.told(enter(&old)));
    assert_refused(&mut host, POLICY_VIOLATION, |it| it.beat(enter(&dynamic("x"))).error);
    host.told(plain(&old, -2));
    let mut request = enter(&Identity::new("an-id-that-is-longer", Some("s")));
    request.client = Client::new("consumer-1", "/192.168.100.100");
    assert_eq!(host.told(request).1, of_t(&[0, 1]));
}

#[test]
fn a_log_loads_whatever_the_limits_and_its_members_go_on() {
    let tiny = PROMPT.with_max_member_bytes(1).with_max_group_bytes(1).with_max_bytes(1);
    let mut host = Host::new();
    let [a, _] = host.form_pair([None, Some("s")]);
    let mut loaded = Host::load(tiny, host.log.clone(), host.now);
    assert_eq!(loaded.heartbeat(&a, 2), 0);
    // The log has kept only one of its protocols.
    let mut request = join(&Identity::new("", Some("s")));
    request.protocols.push(Protocol::new("cooperative-sticky", &subscription(&["t"], &[])));
    assert_eq!(loaded.join_now(request).generation, 2);

    let mut host = Host::new();
    let told = host.told(enter(&dynamic("w")));
    assert_eq!(Host::load(tiny, host.log.clone(), host.now).told(enter(&dynamic("w"))), told);
}

#[test]
fn a_group_that_was_loaded_has_the_room_that_it_had_before() {
    let mut host = Host::new();
    let first = host.join_now(heavy(&dynamic(""), 100_000));
    assert!(host.sync_now(&dynamic(&first.member_id), 1).is_ok());
    let loaded = Host::load(PROMPT, host.log.clone(), host.now);
    assert_eq!(loaded.coordinator.held_bytes(), host.coordinator.held_bytes());
}

#[test]
fn a_stalled_log_holds_no_more_than_its_limit_and_members_can_still_leave() {
    let mut host = Host::with(PROMPT.with_max_pending_bytes(50_000));
    let elsewhere = |it| changed(it, |it: &mut ConsumerHeartbeatRequest| it.group = "h".into());
    let (epoch, _) = host.told(elsewhere(enter(&dynamic("w"))));
    let classic = host.form_pair([None, Some("s")]);
    host.disk_stalled = true;
    for _ in 0..1000 {
        host.join(join(&Identity::new("", Some("s"))));
        host.send(Request::Heartbeat(HeartbeatRequest::new(GROUP, classic[0].clone(), 2)));
        host.send(Request::Leave(LeaveRequest::new(GROUP, vec![dynamic("nobody")])));
    }
    assert!(host.coordinator.pending_bytes() < 51_000);
    assert_eq!(host.join_now(join(&Identity::new("", Some("s")))).error, NOT_AVAILABLE);
    assert_eq!(host.beat(elsewhere(enter(&dynamic("x")))).error, NOT_AVAILABLE);
    host.told(elsewhere(plain(&dynamic("w"), epoch)));

    let leave = host.send(Request::Leave(LeaveRequest::new(GROUP, vec![classic[0].clone()])));
    host.disk_stalled = false;
    host.pump();
    assert!(matches!(host.reply(leave), Reply::Leave(reply) if reply.members[0].1 == 0));
    assert_eq!(host.coordinator.pending_bytes(), 0);
}

#[test]
fn descriptions_that_the_host_does_not_take_stop_at_the_limit() {
    let mut host = Host::with(PROMPT.with_max_pending_bytes(1 << 20));
    host.told(enter_with("w", names(0..1000)));
    let memory = measure(|| {
        for token in 100..300 {
            let request = Request::ConsumerDescribe(GroupsRequest::new([GROUP; 100]));
            host.coordinator.handle_request(host.now, token, request);
        }
    });
    assert!(memory.bytes_max < 2 << 20, "{memory:?}");
    host.pump();
    let outcomes = [100, 299].map(|token| match host.reply(token) {
        Reply::ConsumerDescribe(reply) if reply.groups.len() == 1 => {
            reply.groups[0].1.clone().err()
        }
        other => panic!("{other:?}"),
    });
    assert_eq!(outcomes, [None, Some(NOT_AVAILABLE)]);
}

#[test]
fn a_join_has_at_most_a_hundred_protocols_and_a_group_a_thousand_patterns() {
    let mut host = Host::with(PROMPT.with_assignment_interval(std::time::Duration::MAX));
    let protocols = names(0..101).iter().map(|name| Protocol::new(name, &[])).collect();
    let request = changed(join(&dynamic("")), |it| it.protocols = protocols);
    assert_refused(&mut host, INVALID_REQUEST, |it| it.join_now(request).error);

    host.coordinator.set_matcher(Box::new(crate::model::Prefixes));
    let with = |id: &str, pattern: &str| {
        changed(enter(&dynamic(id)), |it| it.regex = Some(pattern.into()))
    };
    names(0..1024).iter().for_each(|name| _ = host.told(with(name, name)));
    assert_refused(&mut host, FULL, |it| it.beat(with("x", "another")).error);
    host.told(with("x", "0000001"));
    host.told(with("0000002", "another"));
}

/// The memory that `story` leaves in the coordinator, and what that counts for.
fn held(config: Config, story: impl FnOnce(&mut Host)) -> (usize, usize) {
    let mut coordinator = None;
    let memory = measure(|| {
        let mut host = Host::with(config.with_assignment_interval(std::time::Duration::MAX));
        story(&mut host);
        coordinator = Some(host.coordinator);
    });
    (memory.bytes_current as usize, coordinator.unwrap().held_bytes())
}

#[test]
fn a_hundred_joins_of_830_kb_hold_little_more_than_they_bring_and_stop_at_the_limit() {
    let joins =
        |host: &mut Host| (0..100).for_each(|_| _ = host.join(heavy(&dynamic(""), 830_000)));
    let (memory, _) = held(PROMPT, joins);
    assert!((83_000_000..85_000_000).contains(&memory), "{memory}");
    let (memory, counted) = held(PROMPT.with_max_group_bytes(16 << 20), joins);
    assert!(memory <= counted && counted <= 16 << 20, "{memory}, {counted}");
}

#[test]
fn the_count_covers_the_memory_and_short_names_take_little() {
    // Twenty joins, each with 8,000 bytes of names.
    let shared = |host: &mut Host| {
        names(0..20).iter().for_each(|id| _ = host.told(enter_with(id, names(0..1000))));
    };
    let distinct = |host: &mut Host| {
        for (at, id) in (0..).step_by(1000).zip(names(0..20)) {
            host.told(enter_with(&id, names(at..at + 1000)));
        }
    };
    let groups = |host: &mut Host| {
        for name in names(0..200) {
            host.told(changed(enter(&dynamic("w")), |it| it.group = name.clone()));
            host.join(changed(join(&dynamic("")), |it| it.group = name + "-classic"));
        }
    };
    let partitions = |host: &mut Host| {
        host.coordinator.set_topic("t", T, 10_000);
        host.told(enter(&dynamic("w")));
    };
    let stories: [(fn(&mut _), usize); 4] = [
        (shared, 20 * 20_000),
        (distinct, 20 * 58_000),
        (groups, 400 * 6000),
        (partitions, 2 << 20),
    ];
    for (story, most) in stories {
        let (memory, counted) = held(PROMPT, story);
        assert!(memory <= counted && counted <= most, "{memory}, {counted}, {most}");
    }
}

#[test]
fn a_group_that_has_emptied_gives_its_memory_back() {
    let (memory, _) = held(PROMPT, |host| {
        names(0..1000).iter().for_each(|id| _ = host.told(enter(&dynamic(id))));
        host.wait(45_000);
    });
    assert!(memory < 20_000, "{memory}");
}
