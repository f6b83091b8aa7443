//! A request costs the same in a large group as in a small one. Allocated bytes stand for the time.

use std::time::Duration;

use allocation_counter::measure;
use kafka_group::coordinator::*;

use crate::host::*;

fn topic_id(index: usize) -> [u8; 16] {
    (index as u128 + 1).to_be_bytes()
}

/// The bytes that a request typically allocates: the median of several, as tables double at times.
fn typical(mut request: impl FnMut(usize)) -> u64 {
    let mut costs = Vec::from_iter((0..21).map(|index| measure(|| request(index)).bytes_total));
    costs.sort_unstable();
    costs[10]
}

#[test]
fn a_join_with_a_new_topic_does_not_look_at_the_topics_of_others() {
    let cost = |size| {
        let mut host = Host::with(PROMPT.with_assignment_interval(Duration::MAX));
        let mut join = |index| {
            let name = format!("topic-{index:04}");
            host.coordinator.set_topic(&name, topic_id(index), 1);
            host.told(changed(enter(&dynamic(&name)), |it| it.topics = Some(vec![name.clone()])));
        };
        (0..size).for_each(&mut join);
        typical(|index| join(size + index))
    };
    assert!(cost(1000) < cost(100) * 5 / 4, "{} and {}", cost(1000), cost(100));
}

#[test]
fn a_change_of_topics_is_noticed_however_many_came_with_it() {
    // Few changes are followed one by one. After many, all topics are looked at again.
    for others in [0, 1, 5000] {
        let mut host = Host::new();
        host.coordinator.set_matcher(Box::new(crate::model::Prefixes));
        let request = changed(enter(&dynamic("w")), |it| it.regex = Some("u*".into()));
        let (epoch, _) = host.told(request);
        let disturb = |host: &mut Host, partitions| {
            (0..others).for_each(|at| {
                host.coordinator.set_topic(&format!("x{at}"), topic_id(at), partitions)
            });
        };
        host.coordinator.delete_topic("t");
        host.coordinator.set_topic("t", T, 2);
        disturb(&mut host, 1);
        assert_eq!(host.told(plain(&dynamic("w"), epoch)), (epoch, None));

        host.coordinator.set_topic("u2", U, 1);
        host.coordinator.set_topic("u3", [3; 16], 1);
        disturb(&mut host, 2);
        let all = vec![(T, 0), (T, 1), (U, 0), ([3; 16], 0)];
        assert_eq!(host.told(plain(&dynamic("w"), epoch)), (epoch + 1, Some(all)));
        assert_eq!(["u", "u2"].map(|it| host.coordinator.is_subscribed(GROUP, it)), [false, true]);
        host.restart();
        host.coordinator.set_topic("u2", U, 1);
        host.coordinator.set_topic("u3", [3; 16], 1);
        assert_eq!(host.told(plain(&dynamic("w"), epoch + 1)), (epoch + 1, None));
    }
}

fn restart(index: usize) -> JoinRequest {
    join(&Identity::new("", Some(&format!("s{index}"))))
}

/// A stable classic group of static members, at generation 1.
fn static_group(size: usize) -> Host {
    let mut host = Host::with(PROMPT.with_initial_rebalance_delay(Duration::from_secs(1)));
    let joins = Vec::from_iter((0..size).map(|index| host.join(restart(index))));
    host.wait(2000);
    let leader = host.joined(joins[0]).leader;
    host.sync_now(&dynamic(&leader), 1).unwrap();
    host
}

fn ids(host: &Host) -> std::collections::BTreeSet<String> {
    host.classic().members.into_iter().map(|member| member.identity.member_id).collect()
}

#[test]
fn static_restarts_that_wait_together_share_one_record() {
    let mut host = static_group(1000);
    let records = host.log.len();
    let tokens = 5000..5100;
    for (index, token) in tokens.clone().enumerate() {
        host.coordinator.handle_request(host.now, token, Request::Join(restart(index)));
    }
    host.disk_stalled = true;
    host.pump();
    assert!(tokens.clone().all(|token| host.is_parked(token)));
    host.disk_stalled = false;
    host.pump();
    assert_eq!(host.log.len(), records + 1);
    let (given, live) = (Vec::from_iter(tokens.map(|it| host.joined(it).member_id)), ids(&host));
    host.restart();
    assert!(ids(&host) == live && given.iter().all(|id| live.contains(id)));
}

#[test]
fn restarts_during_a_write_wait_for_the_next_one_and_cost_the_same_in_any_group() {
    let costs = [100, 1000].map(|size| {
        let mut host = static_group(size);
        let records = host.log.len();
        host.disk_stalled = true;
        let (first, mut last) = (host.join(restart(99)), 0);
        let cost = typical(|index| last = host.join(restart(index + 1)));
        assert_eq!(host.log.len(), records + 1);

        host.coordinator.handle_durable(0, host.log.len() as i64);
        assert!(host.coordinator.poll_timeout() <= Some(host.now), "the host is woken");
        assert!(host.coordinator.snapshot(0).is_none());
        host.pump();
        assert!(!host.is_parked(first) && host.is_parked(last));
        host.disk_stalled = false;
        host.pump();
        assert_eq!((host.log.len(), host.joined(last).generation), (records + 2, 1));
        cost
    });
    assert!(costs[1] < costs[0] * 5 / 4, "{costs:?}");
}

#[test]
fn a_failed_write_takes_back_all_restarts_that_wait() {
    for then_all_leave in [false, true] {
        let mut host = static_group(3);
        let before = ids(&host);
        host.disk_stalled = true;
        let joins = [0, 1, 2, 1].map(|index| host.join(restart(index)));
        if then_all_leave {
            let members = ids(&host).iter().map(|id| dynamic(id)).collect();
            host.send(Request::Leave(LeaveRequest::new(GROUP, members)));
        }
        host.fail_writes();
        assert_eq!(joins.map(|token| host.joined(token).error), [NOT_AVAILABLE; 4]);
        assert_eq!((ids(&host), host.coordinator.pending_bytes()), (before.clone(), 0));
        assert!(before.iter().all(|id| host.heartbeat(&dynamic(id), 1) == 0));
    }
}

#[test]
fn a_rolling_restart_elects_another_protocol_when_most_prefer_it() {
    let mut host = static_group(5);
    let blob = subscription(&["t"], &[]);
    let with = |index, names: [&str; 2]| {
        changed(restart(index), |it| it.protocols = names.map(|it| Protocol::new(it, &blob)).into())
    };
    for index in 0..5 {
        assert_eq!(host.join_now(with(index, ["range", "sticky"])).generation, 1);
    }
    for index in 0..2 {
        assert_eq!(host.join_now(with(index, ["sticky", "range"])).generation, 1);
    }
    host.join(with(2, ["sticky", "range"]));
    assert_eq!(host.classic().state, GroupState::PreparingRebalance);
}
