//! Groups of other protocol types.

use kafka_group::member::ErrorKind;

use crate::rig::{CLASSIC, EAGER, Rig};

stories! {
    fn the_host_offers_assigns_and_hands_over_bytes_of_its_own<S>() {
        let mut rig = Rig::<S>::unsubscribed(CLASSIC.with_protocol_type("connect"));
        rig.member.offer(rig.now, &[("v2", &[2]), ("v1", &[])]).unwrap();
        rig.sends(r#"join '' [("v2", [2]), ("v1", [])]"#);
        rig.lead(1, &[("m", vec![2]), ("n", vec![9, 9]), ("o", vec![])]);
        rig.reports(&["lead"]);
        assert_eq!(rig.member.peers().map(|peer| peer.metadata.len()).collect::<Vec<_>>(), [1, 2, 0]);
        rig.sends_later("heartbeat 1");
        rig.ok();
        assert!(rig.member.assign(rig.now, [("o", &[1][..]), ("stranger", &[1])]).is_err());
        rig.member.assign(rig.now, [("n", &[5, 6][..]), ("m", &[4])]).unwrap();
        rig.sends("sync 1 m[4] n[5, 6] o[]");
        rig.member.handle_sync(rig.now, rig.ticket(), &[4]);
        rig.reports(&["assigned [] Subscribed"]);
        assert_eq!((rig.member.elected_protocol(), rig.member.opaque_assignment()), (Some("v2"), Some(&[4][..])));

        rig.member.offer(rig.now, &[("v2", &[2]), ("v1", &[])]).unwrap();
        rig.beat();
        rig.error(27);
        rig.reports(&["revoke [] GroupRebalancing"]);
        rig.member.offer(rig.now, &[("v2", &[3])]).unwrap();
        rig.sends_nothing();
        rig.release();
        assert_eq!(rig.member.opaque_assignment(), None);
        rig.sends(r#"join 'm' [("v2", [3])]"#);
        rig.follow(2);
        rig.sends("sync 2");
        rig.member.handle_sync(rig.now, rig.ticket(), &[]);
        rig.events();
        rig.beat();
        rig.error(25);
        rig.reports(&["lost [] Evicted"]);
    }

    fn commands_of_the_wrong_protocol_type_are_refused<S>() {
        let mut opaque = Rig::<S>::unsubscribed(CLASSIC.with_protocol_type("connect"));
        let mut consumer = Rig::<S>::owning(EAGER, "t0");
        for result in [
            opaque.member.subscribe(opaque.now, ["t"]),
            opaque.member.offer(opaque.now, &[]),
            opaque.member.assign(opaque.now, []),
            consumer.member.offer(consumer.now, &[("v1", &[])]),
        ] {
            assert_eq!(result.unwrap_err().kind(), ErrorKind::Misuse);
        }
    }
}
