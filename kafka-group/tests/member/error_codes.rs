//! The reaction to each error code, request by request.

use kafka_group::Storage;
use kafka_group::assignor::Assignment;
use kafka_group::member::{CommitGate, Phase};

use crate::rig::{ALL, COOPERATIVE, EAGER, KIP_848, Rig};

/// A cooperative member that owns `t0` and has a JoinGroup, SyncGroup or Heartbeat in flight.
fn in_flight<S: Storage>(request: &str) -> Rig<S> {
    let mut rig = Rig::owning(COOPERATIVE.with_instance_id("pod-1"), "t0");
    if request != "heartbeat" {
        rig.member.rejoin(rig.now);
    }
    if request == "sync" {
        rig.send();
        rig.follow(2);
    }
    assert!(rig.beat().starts_with(request));
    rig
}

const REJOIN: &str = "join 'm' to [t] owning [t0]";
const RETRIES: [(&str, &str); 3] =
    [("join", REJOIN), ("sync", REJOIN), ("heartbeat", "heartbeat 1")];
const FULL: &str = "epoch 1 full to [t] owning [t0]";

stories! {
    fn an_unreadable_assignment_is_reported_with_its_cause_unless_the_build_is_terse<S>() {
        let mut rig = in_flight::<S>("sync");
        rig.member.handle_sync(rig.now, rig.ticket(), &[0]);
        let cause = Assignment::parse(&[0]).unwrap_err().to_string();
        let detail = if cfg!(kafka_terse) { "" } else { &cause };
        let events = rig.events();
        let expected = format!("bad reply to SyncGroup: {detail}");
        assert!(events.iter().any(|event| event.ends_with(&expected)), "{events:?}");
    }

    fn a_loading_coordinator_is_asked_again<S>() {
        for (request, retry) in RETRIES {
            let mut rig = in_flight::<S>(request);
            rig.error(14);
            rig.sends_later(retry);
            rig.reports(&[]);
        }
        let mut rig = Rig::<S>::owning(KIP_848, "t0");
        rig.beat();
        rig.error(14);
        rig.sends_later(FULL);
    }

    fn retries_back_off_up_to_the_maximum<S>() {
        let mut rig = Rig::<S>::new(EAGER);
        for ceiling in [100, 200, 400, 800, 1000, 1000] {
            rig.send();
            rig.error(14);
            let wait = (rig.member.poll_timeout().unwrap() - rig.now).as_millis();
            assert!((ceiling * 4 / 5..=ceiling).contains(&wait), "{wait} ms under {ceiling}");
            rig.wake();
        }
    }

    fn a_coordinator_that_moves_is_found_again_and_nothing_is_revoked<S>() {
        for code in [Some(7), Some(15), Some(16), None] {
            let mut cases: Vec<_> = RETRIES.map(|(request, retry)| (in_flight::<S>(request), retry)).into();
            cases.push((Rig::owning(KIP_848, "t0"), FULL));
            cases[3].0.beat();
            for (mut rig, retry) in cases {
                match code {
                    Some(code) => rig.error(code),
                    None => rig.disconnect(),
                }
                assert!(rig.member.wants_coordinator());
                rig.wake();
                rig.sends_nothing();
                rig.member.set_coordinator(rig.now, 2);
                rig.sends(retry);
                rig.reports(&[]);
                assert_eq!((rig.member.coordinator(), rig.owned().as_str()), (Some(2), "t0"));
            }
        }
    }

    fn a_commit_that_finds_the_coordinator_gone_keeps_its_identity<S>() {
        for config in ALL {
            let mut rig = Rig::<S>::owning(config, "t0");
            let before = format!("{:?}", rig.member.commit_gate());
            rig.member.handle_commit_error(rig.now, 1, 16);
            assert!(rig.member.wants_coordinator());
            rig.member.set_coordinator(rig.now, 2);
            assert!(!rig.member.wants_coordinator());
            assert_eq!(format!("{:?}", rig.member.commit_gate()), before);
            rig.send();
            rig.ok();
            rig.reports(&[]);
        }
    }

    fn an_illegal_generation_keeps_the_id_and_an_unknown_member_drops_it<S>() {
        for (code, rejoin) in [(22, "join 'm' to [t] owning []"), (25, "join '' to [t] owning []")] {
            for request in ["join", "sync", "heartbeat", "commit"] {
                let mut rig = match request {
                    "commit" => Rig::<S>::owning(EAGER, "t0"),
                    _ => in_flight(request),
                };
                match request {
                    "commit" => rig.member.handle_commit_error(rig.now, 1, code),
                    _ => rig.error(code),
                }
                rig.reports(&["lost [t0] Evicted"]);
                assert_eq!((rig.member.commit_gate(), rig.member.group_metadata()), (CommitGate::Shut, None));
                rig.sends(rejoin);
                rig.error(code);
                rig.sends_later(rejoin);
            }
        }
    }

    fn a_rebalance_in_progress_means_rejoin_at_once<S>() {
        for request in ["join", "sync", "heartbeat"] {
            let mut rig = in_flight::<S>(request);
            rig.error(27);
            rig.sends(REJOIN);
        }
        let mut rig = Rig::<S>::owning(COOPERATIVE, "t0");
        rig.member.handle_commit_error(rig.now, 1, 27);
        rig.sends(REJOIN);
        rig.reports(&[]);
    }

    fn a_commit_overtaken_by_a_rebalance_harms_nothing<S>() {
        let mut rig = in_flight::<S>("join");
        for code in [22, 25, 27, 82] {
            rig.member.handle_commit_error(rig.now, 1, code);
        }
        rig.admit(2, "t0 t1");
        for code in [22, 25, 27, 82] {
            rig.member.handle_commit_error(rig.now, 1, code);
        }
        rig.reports(&["assigned [t1] Requested"]);
        rig.sends_later("heartbeat 2");
    }

    fn fencing_is_final_names_the_instance_and_sends_no_leave<S>() {
        let mut rigs: Vec<Rig<S>> = ["join", "sync", "heartbeat"].map(in_flight).into();
        rigs.push(Rig::owning(KIP_848.with_instance_id("pod-1"), "t0"));
        rigs[3].beat();
        rigs.iter_mut().for_each(|rig| rig.error(82));
        rigs.push(Rig::owning(EAGER.with_instance_id("pod-1"), "t0"));
        let now = rigs[4].now;
        rigs[4].member.handle_commit_error(now, 1, 82);
        for mut rig in rigs {
            assert_eq!(rig.member.poll_event().map(crate::trace::event).unwrap(), "lost [t0] Failed");
            rig.fails_with("another process has joined with group.instance.id \"pod-1\"");
            assert_eq!(rig.member.phase(), Phase::Failed);
            assert!(rig.member.subscribe(rig.now, ["t"]).is_err());
        }
    }

    fn a_refusal_that_may_pass_is_a_warning_until_the_member_is_accepted<S>() {
        for (code, words) in [(30, "not authorized to use the group"), (81, "the group is full"), (-1, "error -1"), (999, "error 999")] {
            let mut cases: Vec<_> = RETRIES.map(|(request, retry)| (in_flight::<S>(request), retry)).into();
            cases.push((Rig::owning(KIP_848, "t0"), FULL));
            cases[3].0.beat();
            for (mut rig, retry) in cases {
                rig.error(code);
                assert!(matches!(&rig.events()[..], [it] if it.starts_with("warning: ") && it.contains(words)));
                rig.sends_later(retry);
                rig.error(code);
                rig.reports(&[]);
                assert!(rig.member.refusal().unwrap().0.to_string().contains(words));
                rig.sends_later(retry);
                if retry == REJOIN { rig.admit(3, "t0") } else { rig.ok() }
                assert_eq!((rig.member.refusal(), rig.owned().as_str()), (None, "t0"));
            }
        }
    }

    fn a_refused_lookup_is_final_only_for_a_wrong_setting<S>() {
        let mut rig = Rig::<S>::new(EAGER);
        rig.member.handle_lookup_error(rig.now, 15);
        rig.reports(&[]);
        rig.member.handle_lookup_error(rig.now, 30);
        rig.reports(&["warning: the broker refused FindCoordinator with error 30: not authorized to use the group"]);
        rig.member.handle_lookup_error(rig.now, 24);
        rig.fails_with("refused FindCoordinator with error 24");
        rig.member.handle_lookup_error(rig.now, 29);
        assert!(rig.member.poll_event().is_none(), "nothing follows the last event");
    }

    fn a_refused_join_says_what_to_change<S>() {
        for (config, code, words) in [
            (EAGER, 23, "partition.assignment.strategy"),
            (EAGER, 24, "group.id"),
            (EAGER, 26, "group.min.session.timeout.ms"),
            (EAGER, 35, "enabled"),
            (KIP_848, 35, "group.protocol"),
            (KIP_848, 42, "not valid (so says the broker)"),
            (KIP_848, 69, "cannot be used with this group.protocol"),
            (KIP_848, 112, "group.remote.assignor"),
            (KIP_848, 128, "RE2"),
        ] {
            let mut rig = Rig::<S>::new(config);
            rig.send();
            rig.member.handle_error(rig.now, rig.ticket(), code, Some("so says the broker"));
            rig.fails_with(words);
        }
    }

    fn a_member_refused_after_its_admission_leaves<S>() {
        let mut rig = Rig::<S>::new(EAGER);
        rig.send();
        rig.follow(1);
        rig.send();
        rig.error(23);
        rig.sends("leave 'm'");
        rig.ok();
        rig.fails_with("refused SyncGroup with error 23");
    }

    fn an_unexpected_heartbeat_error_is_retried_but_keeps_nothing_alive<S>() {
        let mut rig = Rig::<S>::owning(EAGER, "t0");
        let start = rig.now;
        while rig.member.phase() == Phase::Stable {
            if rig.try_send().is_some() {
                rig.error(-1);
            }
            rig.wake();
        }
        assert_eq!((rig.now - start).as_secs(), 10);
        rig.reports(&["lost [t0] SessionExpired", "warning: the broker refused Heartbeat with error -1"]);
    }

    fn a_fenced_epoch_rejoins_from_zero_under_the_same_id<S>() {
        for code in [25, 69, 110] {
            let mut rig = Rig::<S>::owning(KIP_848, "t0");
            let id = rig.member.group_metadata().unwrap().member_id.to_owned();
            rig.beat();
            rig.error(code);
            rig.reports(&["lost [t0] Evicted"]);
            rig.sends("epoch 0 full to [t] owning []");
            rig.admit(4, "t0");
            assert_eq!(rig.member.group_metadata().unwrap().member_id, id);
        }
    }

    fn an_unauthorized_topic_is_reported_once_and_the_member_stays<S>() {
        let mut rig = Rig::<S>::owning(KIP_848, "t0");
        for _ in 0..2 {
            rig.beat();
            rig.error(29);
            assert!(matches!(&rig.events()[..], [warning] if warning.contains("not authorized to describe")));
            rig.sends_later(FULL);
            rig.error(29);
            rig.reports(&[]);
            rig.beat();
            rig.ok();
        }
        assert_eq!(rig.owned(), "t0");
    }

    fn a_commit_error_under_kip_848_only_hastens_a_heartbeat<S>() {
        for code in [25, 82, 113] {
            let mut rig = Rig::<S>::owning(KIP_848, "t0");
            rig.member.handle_commit_error(rig.now, 1, code);
            rig.reports(&[]);
            rig.sends("epoch 1");
        }
    }

    fn errors_of_one_partition_say_nothing_about_the_group<S>() {
        for config in ALL {
            let mut rig = Rig::<S>::owning(config, "t0");
            for code in [3, 12, 14, 28, 29, 30, 88, 100] {
                rig.member.handle_commit_error(rig.now, 1, code);
            }
            rig.reports(&[]);
            rig.sends_nothing();
            assert_eq!((rig.commits_as(), rig.member.coordinator()), (Some(1), Some(1)));
        }
    }
}
