//! A member of a share group, with no heap.

use std::time::Duration;

use kafka_group::Fixed;
use kafka_group::member::{CloseMode, Config, ConsumerHeartbeatReply, Protocol, Request};

use crate::rig::{Rig, secs};

const SHARE: Config<'static> = Config::new("g").with_protocol(Protocol::Share);
const ID: [u8; 16] = [1; 16];
const GROUP_ID_NOT_FOUND: i16 = 69;

/// Sends a heartbeat, and gives its epoch and whether it names the topics. Then `answer` is its error code,
/// or the partitions of its assignment.
fn heartbeat(rig: &mut Rig<Fixed>, answer: Result<Option<&[i32]>, i16>) -> (i32, bool) {
    let (ticket, request) = rig.member.poll_request(rig.now).expect("a heartbeat is due");
    let Request::ShareHeartbeat { identity, topics, .. } = request else { panic!("{request:?}") };
    let sent = (identity.generation, topics.is_some());
    match answer {
        Ok(partitions) => {
            let assignment = partitions.map(|it| it.iter().map(|&partition| (ID, partition)));
            let reply = ConsumerHeartbeatReply::new(7, 5000);
            rig.member.handle_share_heartbeat(rig.now, ticket, reply, assignment);
        }
        Err(code) => rig.member.handle_error(rig.now, ticket, code, None),
    }
    sent
}

fn joined(partitions: &[i32]) -> Rig<Fixed> {
    let mut rig = Rig::new(SHARE);
    rig.member.handle_topic(rig.now, "t", ID, 2, []);
    assert_eq!(heartbeat(&mut rig, Ok(Some(partitions))), (0, true));
    rig.events();
    rig
}

#[test]
fn it_follows_its_assignment_and_tells_the_coordinator_nothing_of_that() {
    let mut rig = joined(&[0]);
    assert_eq!(rig.member.poll_timeout(), Some(rig.now + secs(5)));
    rig.now += secs(5);
    assert_eq!(heartbeat(&mut rig, Ok(Some(&[1]))), (7, false));
    rig.events();
    rig.member.release(rig.now);
    rig.events();
    assert!(rig.member.assignment().map(|it| it.partition).eq([1]));
    assert!(!rig.member.request_due(rig.now));

    rig.member.close(rig.now, CloseMode::Default, secs(30));
    rig.events();
    rig.member.release(rig.now);
    assert_eq!(heartbeat(&mut rig, Ok(None)), (-1, false));
    assert_eq!(rig.events(), ["closed"]);
}

#[test]
fn with_no_partitions_it_asks_early_and_ever_less_often() {
    let mut rig = joined(&[]);
    let (start, mut waits) = (rig.now, Vec::new());
    while rig.now < start + secs(60) {
        let next = rig.member.poll_timeout().unwrap();
        waits.push(next - std::mem::replace(&mut rig.now, next));
        heartbeat(&mut rig, Ok(None));
    }
    assert_eq!((waits[0], waits[waits.len() - 1]), (Duration::from_millis(50), secs(5)));
    assert!(waits.is_sorted() && waits.len() < 40, "{waits:?}");
}

#[test]
fn s09_it_joins_again_under_the_same_id_when_its_group_has_vanished() {
    let mut rig = joined(&[0]);
    let id = rig.member.identity().member_id.to_owned();
    rig.now += secs(5);
    assert_eq!(heartbeat(&mut rig, Err(GROUP_ID_NOT_FOUND)), (7, false));
    assert_eq!(heartbeat(&mut rig, Err(GROUP_ID_NOT_FOUND)), (0, true));
    assert_eq!(rig.member.identity().member_id, id);
    // To a join, that code says that the id is another kind of group's.
    assert!(rig.events().last().unwrap().starts_with("failed"));
}
