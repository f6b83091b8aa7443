//! Persist, then reply; roll back; load and unload.

use std::time::Duration;

use kafka_group::coordinator::*;

use crate::host::*;

#[test]
fn replies_wait_for_their_own_groups_writes_only() {
    let mut host = Host::new();
    let [a, _] = host.form_pair([None, None]);
    host.disk_stalled = true;
    let elsewhere = |request| {
        Request::ConsumerHeartbeat(changed(request, |r: &mut ConsumerHeartbeatRequest| {
            r.group = "h".into()
        }))
    };
    let writing = host.send(elsewhere(enter(&dynamic("w"))));
    let reading = host.send(elsewhere(plain(&dynamic("w"), 2)));
    assert_eq!(host.heartbeat(&a, 2), 0);
    host.coordinator.handle_durable(0, host.log.len() as i64 - 1);
    host.pump();
    assert!(host.is_parked(writing) && host.is_parked(reading));
    assert!(host.coordinator.snapshot(0).is_none());
    host.disk_stalled = false;
    host.pump();
    assert!(!host.is_parked(writing) && !host.is_parked(reading));
}

#[test]
fn an_assignment_that_cannot_be_stored_reaches_nobody() {
    let mut host = Host::new();
    let [a, b] = host.form_pair([None, None]);
    host.join(join(&a));
    host.join(join(&b));
    host.disk_stalled = true;
    let syncs = [host.sync(&b, 3, &[]), host.sync(&a, 3, &[(&b, &share(&[0, 1]))])];
    host.fail_writes();
    assert_eq!(syncs.map(|token| host.synced(token)), [Err(NOT_AVAILABLE), Err(NOT_AVAILABLE)]);
    assert_eq!(host.heartbeat(&b, 3), ILLEGAL_GENERATION);
    assert_eq!(host.sync_now(&b, 2), Ok(share(&[1])));
}

#[test]
fn a_static_replacement_that_cannot_be_stored_leaves_the_old_member_in_place() {
    let mut host = Host::new();
    let [_, old] = host.form_pair([None, Some("s")]);
    host.disk_stalled = true;
    let replacement = host.join(join(&Identity::new("", Some("s"))));
    host.fail_writes();
    assert_eq!(host.joined(replacement).error, NOT_AVAILABLE);
    assert_eq!(host.heartbeat(&old, 2), 0);
}

#[test]
fn an_upgrade_that_cannot_be_stored_leaves_the_group_classic() {
    let mut host = Host::new();
    host.form_pair([None, None]);
    let before = host.classic();
    host.disk_stalled = true;
    let token = host.send(Request::ConsumerHeartbeat(enter(&dynamic("w"))));
    host.fail_writes();
    assert!(matches!(host.reply(token), Reply::ConsumerHeartbeat(r) if r.error == NOT_AVAILABLE));
    assert_eq!(host.classic(), before);
    host.wait(10_000);
    assert_eq!(host.classic().state, GroupState::Empty, "its timers run again");
}

#[test]
fn a_partition_answers_according_to_whether_it_is_loaded() {
    let mut host = Host::new();
    let [a, _] = host.form_pair([None, None]);
    let parked = host.join(join(&a));
    host.coordinator.unload(0);
    assert_eq!(host.heartbeat(&a, 2), NOT_COORDINATOR);
    assert_eq!(host.joined(parked).error, NOT_COORDINATOR);
    assert_eq!(host.coordinator.poll_timeout(), None);

    host.coordinator.load(0);
    assert_eq!(host.join_now(join(&a)).error, LOADING);
    assert_eq!((host.heartbeat(&a, 2), host.sync_now(&a, 2)), (0, Err(REBALANCING)));
    assert_eq!(
        host.ask(Request::List(ListRequest::default())),
        Reply::List(changed(ListReply::default(), |reply| reply.error = LOADING))
    );
    assert_eq!(host.coordinator.retention(GROUP), Retention::Never);
    assert!(host.coordinator.replay_offsets("simple"));
    host.coordinator.finish_load(host.now, 0);
    assert_eq!(host.coordinator.groups(0).collect::<Vec<_>>(), ["simple"]);
    assert!(!host.coordinator.replay(0, host.log[0].clone()), "loading is over");
    assert!(!host.coordinator.replay_offsets("late"));
}

#[test]
fn groups_fall_on_the_partitions_that_kafka_gives_them() {
    let mut coordinator = Coordinator::new(Config::new(), 0).unwrap();
    let groups = ["consumer", "test-group", "polygenelubricants", "g😀"];
    assert_eq!(groups.map(|group| coordinator.partition_of(group)), [22, 12, 0, 32]);
    coordinator.load(0);
    assert!(!coordinator.replay(0, Record::new("consumer", Entry::Classic(None))));
}

#[test]
fn settings_out_of_range_are_named() {
    let (config, second) = (Config::new(), Duration::from_secs(1));
    for (config, setting) in [
        (config.with_partitions(0), "partitions"),
        (config.with_max_groups(0), "max_groups"),
        (config.with_max_group_size(0), "max_group_size"),
        (config.with_max_member_bytes(0), "max_member_bytes"),
        (config.with_max_group_bytes(0), "max_group_bytes"),
        (config.with_max_bytes(0), "max_bytes"),
        (config.with_max_pending_bytes(0), "max_pending_bytes"),
        (config.with_session_timeout_range(Duration::ZERO, second), "session_timeout_range"),
        (config.with_session_timeout_range(second * 2, second), "session_timeout_range"),
        (config.with_heartbeat_interval(Duration::ZERO), "heartbeat_interval"),
        (config.with_consumer_session_timeout(second * 5), "heartbeat_interval"),
    ] {
        let error = Coordinator::new(config, 0).unwrap_err();
        assert!(matches!(error, ConfigError::Invalid { setting: named, .. } if named == setting));
        assert!(error.to_string().contains(setting));
    }
}

#[test]
fn a_group_counts_once_towards_the_limit_however_many_records_it_has() {
    let mut host = Host::with(PROMPT.with_max_groups(2));
    host.told(enter(&dynamic("w")));
    host.restart();
    let errors = ["second", "third"].map(|group| {
        host.beat(changed(enter(&dynamic("w")), |request| request.group = group.into())).error
    });
    assert!(errors[0] == 0 && errors[1] != 0, "{errors:?}");
}

#[test]
fn a_failed_write_gives_the_host_s_error_and_never_none() {
    for (error, told) in [(NOT_COORDINATOR, NOT_COORDINATOR), (0, NOT_AVAILABLE)] {
        let mut host = Host::new();
        host.form_pair([None, Some("s")]);
        host.disk_stalled = true;
        let replacement = host.join(join(&Identity::new("", Some("s"))));
        host.coordinator.handle_write_failed(host.now, 0, error);
        host.pump();
        assert_eq!(host.joined(replacement).error, told);
    }
}
