//! Describing, listing and deleting.

use kafka_group::coordinator::*;

use crate::host::*;

/// `g` is classic and stable, `busy` speaks KIP-848, and so did `idle`.
fn three_groups() -> Host {
    let mut host = Host::new();
    host.form_pair([None, None]);
    let w = dynamic("w");
    host.told(changed(enter(&w), |r| r.group = "busy".into()));
    host.told(changed(enter(&w), |r| r.group = "idle".into()));
    host.told(changed(plain(&w, -1), |r| r.group = "idle".into()));
    host
}

fn list(host: &mut Host, states: &[&str], types: &[&str]) -> Vec<String> {
    let mut request = ListRequest::default();
    request.states.extend(states.iter().map(ToString::to_string));
    request.types.extend(types.iter().map(ToString::to_string));
    let Reply::List(ListReply { error: 0, groups, .. }) = host.ask(Request::List(request)) else {
        panic!()
    };
    changed(groups.into_iter().map(|listed| listed.group).collect::<Vec<_>>(), |ids| ids.sort())
}

#[test]
fn lists_filter_by_state_and_type_in_any_case() {
    let mut host = three_groups();
    assert_eq!(list(&mut host, &[], &[]), ["busy", "g", "idle"]);
    assert_eq!(list(&mut host, &["STABLE"], &[]), ["busy", "g"]);
    assert_eq!(list(&mut host, &["stable", "Dead"], &["Classic"]), ["g"]);
    assert_eq!(list(&mut host, &["empty"], &["consumer"]), ["idle"]);
}

#[test]
fn a_classic_group_shows_its_protocol_only_while_stable() {
    let mut host = three_groups();
    let stable = host.classic();
    assert_eq!(
        (stable.protocol.as_deref(), &stable.members[1].assignment),
        (Some("range"), &share(&[1]))
    );
    host.join(join(&stable.members[0].identity));
    let moving = host.classic();
    assert_eq!(moving.protocol, None);
    assert!(moving.members.iter().all(|m| !m.assignment.is_empty() && m.metadata.is_empty()));
    assert_eq!(host.coordinator.describe("busy"), Err(NOT_FOUND));
    assert_eq!(host.coordinator.describe_consumer("g"), Err(NOT_FOUND));
    assert_eq!(host.coordinator.describe_consumer("busy").unwrap().topic_names[&T], "t");
}

#[test]
fn one_reply_covers_all_groups_of_a_deletion_once_it_is_durable() {
    let mut host = three_groups();
    assert_eq!(
        host.ask(Request::Delete(GroupsRequest::default())),
        Reply::Delete(DeleteReply::default())
    );
    let request = Request::Delete(GroupsRequest::new(["idle", "g", "none", "idle"]));
    let results = |idle| {
        let results = [("g", NON_EMPTY), ("none", NOT_FOUND), ("idle", idle)];
        let groups = results.map(|(group, error)| (group.into(), error)).to_vec();
        Reply::Delete(changed(DeleteReply::default(), |reply| reply.groups = groups))
    };
    host.disk_stalled = true;
    let token = host.send(request.clone());
    assert!(host.is_parked(token));
    host.fail_writes();
    assert_eq!(host.reply(token), results(NOT_AVAILABLE));
    assert_eq!(host.ask(request), results(0));
    host.restart();
    assert_eq!(list(&mut host, &[], &[]), ["busy", "g"]);
}
