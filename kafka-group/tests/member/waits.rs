//! A member can always say what it waits for.

use kafka_group::member::{Api, Need};

use crate::rig::{EAGER, KIP_848, Rig, subscription};

stories! {
    fn each_step_of_a_classic_join_is_named_with_the_last_error<S>() {
        let mut rig = Rig::<S>::unsubscribed(EAGER);
        assert_eq!(rig.member.waits_for(), None);
        rig.subscribe(&["t"]);
        rig.send();
        assert_eq!(rig.member.waits_for(), Some((Need::OtherMembers, None)));
        rig.error(16);
        assert_eq!(rig.member.waits_for(), Some((Need::Coordinator, Some(16))));
        rig.member.set_coordinator(rig.now, 1);
        assert_eq!(rig.member.waits_for(), Some((Need::Answer(Api::JoinGroup), Some(16))));
        rig.beat();
        rig.lead(1, &[("m", subscription("t"))]);
        assert_eq!(rig.member.waits_for(), Some((Need::Metadata, Some(16))));
        rig.topic("t", 1);
        rig.send();
        rig.synced("t0");
        assert_eq!(rig.member.waits_for(), None);
    }

    fn a_heartbeat_is_awaited_until_one_is_accepted<S>() {
        for (config, api) in [(EAGER, Api::Heartbeat), (KIP_848, Api::ConsumerGroupHeartbeat)] {
            let mut rig = Rig::<S>::owning(config, "t0");
            rig.beat();
            assert_eq!(rig.member.waits_for(), Some((Need::Answer(api), None)));
            rig.error(14);
            assert_eq!(rig.member.waits_for(), Some((Need::Answer(api), Some(14))));
            rig.beat();
            rig.ok();
            assert_eq!(rig.member.waits_for(), None);
        }
    }
}
