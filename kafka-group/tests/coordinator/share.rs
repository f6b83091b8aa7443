//! Share groups in the log and at the limits. The embedded broker's tests cover their protocol.

use kafka_group::coordinator::*;

use crate::host::*;
use crate::model;

const SHARING: Config = PROMPT.with_share_groups(Some(
    ShareConfig::new().with_assignment_interval(std::time::Duration::ZERO),
));

fn beat(host: &mut Host, id: &str, epoch: i32, topics: &[&str]) -> u64 {
    let mut request = ShareHeartbeatRequest::new(GROUP, id, epoch);
    request.topics = (epoch == 0).then(|| topics.iter().map(|&name| name.into()).collect());
    host.send(Request::ShareHeartbeat(request))
}

fn beat_now(host: &mut Host, id: &str, epoch: i32, topics: &[&str]) -> ConsumerHeartbeatReply {
    let token = beat(host, id, epoch, topics);
    let Reply::ShareHeartbeat(reply) = host.reply(token) else { panic!("not a heartbeat") };
    reply
}

fn snapshot(host: &Host) -> Vec<Record> {
    host.coordinator.snapshot(0).unwrap().collect()
}

#[test]
fn without_the_setting_nothing_of_a_share_group_is_served_or_kept() {
    let mut sharing = Host::with(SHARING);
    assert_eq!(beat_now(&mut sharing, "a", 0, &["t"]).assignment, Some(vec![(T, 0), (T, 1)]));

    let mut plain = Host::load(PROMPT, sharing.log, sharing.now);
    assert_eq!(beat_now(&mut plain, "a", 0, &["t"]).error, 35);
    assert_eq!((snapshot(&plain), plain.coordinator.held_bytes()), (vec![], 0));
}

#[test]
fn the_log_and_a_rollback_give_the_same_group_as_memory() {
    for seed in 0..50 {
        let (mut host, mut rng) = (Host::with(SHARING), fastrand::Rng::with_seed(seed));
        let mut durable = Vec::new();
        for _ in 0..40 {
            host.disk_stalled = rng.bool();
            let id = ["a", "b", "c", "d"][rng.usize(..4)];
            match rng.u8(..10) {
                0..4 => _ = beat(&mut host, id, 0, &["t", "u"][..rng.usize(1..=2)]),
                4..7 => _ = beat(&mut host, id, -1, &[]),
                7 => _ = host.send(Request::Delete(GroupsRequest::new([GROUP]))),
                8 => host.wait(30_000),
                _ => {
                    host.fail_writes();
                    assert_eq!(snapshot(&host), durable, "seed {seed}");
                }
            }
            host.pump();
            host.coordinator.check_counts();
            if !host.disk_stalled {
                durable = snapshot(&host);
                let loaded = Host::load(SHARING, host.log.clone(), host.now);
                assert_eq!(snapshot(&loaded), durable, "seed {seed}");
                let compacted = model::stored(&host.log).into_values();
                let compacted = compacted.map(|entry| Record::new(GROUP, entry.clone()));
                let live = compacted.filter(|record| !record.entry.is_tombstone()).collect();
                assert_eq!(snapshot(&Host::load(SHARING, live, host.now)), durable, "seed {seed}");
            }
        }
    }
}

#[test]
fn members_are_refused_at_the_limits_in_bytes_and_can_still_leave() {
    let mut host = Host::with(SHARING.with_max_group_bytes(20_000));
    let ids = Vec::from_iter((0..20).map(|index| format!("m{index}")));
    let errors = Vec::from_iter(ids.iter().map(|id| beat_now(&mut host, id, 0, &["t"]).error));
    assert!(errors.starts_with(&[0; 4]) && errors.ends_with(&[FULL; 4]), "{errors:?}");
    assert!(host.coordinator.held_bytes() <= 20_000);
    assert_eq!(beat_now(&mut host, "m0", -1, &[]).error, 0);

    let mut host = Host::with(SHARING.with_max_member_bytes(4000));
    assert_eq!(beat_now(&mut host, "a", 0, &[&"t".repeat(4000)]).error, 42);
    assert_eq!((host.log.len(), host.coordinator.held_bytes()), (0, 0));
}

#[test]
fn a_classic_member_cannot_take_a_share_groups_id() {
    let mut host = Host::with(SHARING);
    assert_eq!(host.coordinator.validate_share_offsets(host.now, GROUP), Ok(()));
    let join = JoinRequest::new(GROUP, Identity::default(), vec![Protocol::new("range", &[])]);
    assert_eq!(host.join_now(join).error, INCONSISTENT_PROTOCOL);
    host.coordinator.expire_group(GROUP);
    assert_eq!(host.coordinator.describe_share(GROUP).unwrap().state, GroupState::Empty);
}
