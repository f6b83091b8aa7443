use kafka_group::coordinator::{Config, Coordinator, GroupType, Reply, Request};
use kafka_group::fuzzing::{Action, Counts, Members, Reached, Violation};
use kafka_group_models::coordinator::{Prefixes, TOPICS};

use crate::{assert_printable, inputs};

type CommitBug = fn(Result<(), i16>) -> Result<(), i16>;

/// What stands between the members and a sound coordinator.
#[derive(Clone, Copy)]
struct Bug {
    request: fn(&mut Request),
    commit: CommitBug,
    /// Returns how many times to send it.
    reply: fn(&mut Reply) -> usize,
}

const SOUND: Bug = Bug { request: |_| {}, commit: |outcome| outcome, reply: |_| 1 };

fn run(mut members: Members<'_>, bug: Bug) -> Result<Counts, Violation> {
    let mut coordinator = Coordinator::new(Config::new().with_partitions(1), 0).unwrap();
    coordinator.set_matcher(Box::new(Prefixes));
    TOPICS.into_iter().for_each(|(name, id, count)| coordinator.set_topic(name, id, count));
    coordinator.load(0);
    coordinator.finish_load(members.now(), 0);
    while let Some(action) = members.poll_action() {
        let now = members.now();
        match action {
            Action::Request(token, mut request) => {
                (bug.request)(&mut request);
                coordinator.handle_request(now, token, request);
            }
            Action::Commit(token, it) => {
                let outcome = coordinator.validate_commit(now, &it.committer(), it.partitions());
                members.handle_commit_reply(token, (bug.commit)(outcome))?;
            }
            Action::Wait => coordinator.handle_timeout(now),
        }
        while let Some(write) = coordinator.poll_write() {
            coordinator.handle_appended(write.id(), 0);
        }
        coordinator.handle_durable(0, 0);
        while let Some((token, mut reply)) = coordinator.poll_reply() {
            (0..(bug.reply)(&mut reply)).try_for_each(|_| members.handle_reply(token, &reply))?;
        }
    }
    members.finish()
}

fn has_all(reached: Reached) -> bool {
    reached.stable > 1 && reached.rebalances > 0 && reached.commits > 0
}

#[test]
fn no_bytes_reach_a_rebalance_and_a_commit_under_each_protocol() {
    let counts = run(Members::new(&[], &TOPICS), SOUND).unwrap();
    assert!(has_all(counts.classic) && has_all(counts.consumer), "{counts:?}");
}

#[test]
fn most_random_inputs_reach_a_rebalance_and_a_commit() {
    for protocol in [GroupType::Classic, GroupType::Consumer] {
        let (mut sum, mut deep) = (Counts::default(), 0);
        for bytes in inputs(40, 1000) {
            let counts = run(Members::new(&bytes, &TOPICS).with_only(protocol), SOUND).unwrap();
            deep += usize::from(has_all(counts.classic) || has_all(counts.consumer));
            sum += counts;
        }
        let other = if protocol == GroupType::Classic { sum.consumer } else { sum.classic };
        assert!(deep > 20 && other == Reached::default(), "{deep} inputs, and in all {sum:?}");
    }
}

#[test]
fn members_without_topics_still_talk() {
    for bytes in inputs(10, 500) {
        assert!(run(Members::new(&bytes, &[]), SOUND).unwrap().requests > 10);
    }
}

fn found(bug: Bug) -> Violation {
    let violation =
        inputs(200, 1000).find_map(|bytes| run(Members::new(&bytes, &TOPICS), bug).err());
    violation.inspect(assert_printable).expect("the bug is found")
}

#[test]
fn a_hand_over_that_does_not_wait_for_the_release_is_found() {
    // It takes a heartbeat that does not say what is owned for one that owns nothing.
    let request = |request: &mut Request| {
        if let Request::ConsumerHeartbeat(request) = request {
            request.owned.get_or_insert_default();
        }
    };
    assert!(matches!(found(Bug { request, ..SOUND }), Violation::TwoOwners { .. }));
}

#[test]
fn a_commit_that_is_not_fenced_is_found() {
    let commits: [CommitBug; 3] = [
        |outcome| if outcome == Err(22) { Ok(()) } else { outcome },
        |outcome| if outcome == Err(25) { Ok(()) } else { outcome },
        |outcome| if outcome == Err(113) { Ok(()) } else { outcome },
    ];
    for commit in commits {
        let violation = found(Bug { commit, ..SOUND });
        assert!(matches!(violation, Violation::StaleAccepted { request: "commit", .. }));
    }
}

#[test]
fn a_wrong_reply_is_found() {
    macro_rules! finds {
        ($kind:ident, |$reply:ident| $change:expr, $violation:pat) => {
            let reply = |reply: &mut Reply| {
                if let Reply::$kind($reply) = reply {
                    $change;
                }
                1
            };
            let violation = found(Bug { reply, ..SOUND });
            assert!(matches!(violation, $violation), "{violation}");
        };
    }
    finds!(Join, |it| it.generation %= 3, Violation::WentBack { from: 2, to: 0, .. });
    finds!(ConsumerHeartbeat, |it| it.epoch %= 4, Violation::WentBack { .. });
    finds!(Join, |it| it.members.truncate(1), Violation::BadJoinReply { .. });
    finds!(Join, |it| it.protocol = Some("range".into()), Violation::BadJoinReply { .. });
    finds!(Sync, |it| it.assignment.clear(), Violation::WrongAssignment { .. });
    finds!(Sync, |it| it.error *= i16::from(it.error != 22), Violation::StaleAccepted { .. });
}

#[test]
fn a_reply_too_many_or_too_few_is_found() {
    let reply = |reply: &mut Reply| 1 + usize::from(matches!(reply, Reply::Leave(_)));
    assert!(matches!(found(Bug { reply, ..SOUND }), Violation::UnexpectedReply { .. }));
    let reply =
        |reply: &mut Reply| usize::from(!matches!(reply, Reply::Sync(it) if it.error == 27));
    assert!(matches!(found(Bug { reply, ..SOUND }), Violation::Unanswered { .. }));
}
