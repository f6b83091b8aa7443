//! What becomes of a notice when the application seeks before it has taken it.

use kafka_offsets::{
    Storage,
    tracker::{Position, RequestKind, ResetPolicy, Target},
};

use crate::rig::{COORDINATOR, LEADER, Rig, in_order};

stories!(
    the_reason_for_a_stall_is_dropped,
    a_refusal_is_dropped_and_reported_if_it_happens_again,
    a_new_topic_is_still_reported,
);

const TOPIC_AUTHORIZATION_FAILED: i16 = 29;

fn the_reason_for_a_stall_is_dropped<S: Storage>() {
    let config = in_order().with_reset_policy(ResetPolicy::None);
    let without_offset = Rig::<S>::reading_from(config, -1);
    let mut out_of_range = Rig::<S>::reading_from(config, 10);
    let token = out_of_range.token(0);
    out_of_range.handle_out_of_range(token);
    for mut rig in [without_offset, out_of_range] {
        assert!(rig.view(0).is_stalled() && rig.has_news());
        rig.seek("t", 0, Target::offset(3)).unwrap();
        assert_eq!((rig.event(), rig.next(0)), (None, Some(3)));
    }
}

fn a_refusal_is_dropped_and_reported_if_it_happens_again<S: Storage>() {
    let mut rig = Rig::<S>::new(in_order());
    rig.assign("t", 0).unwrap();
    rig.handle_leader("t", 0, 1, 0);
    rig.events();
    let lookup = rig.expect(COORDINATOR, RequestKind::FetchCommitted);
    rig.reply(&lookup, TOPIC_AUTHORIZATION_FAILED, Position::at(-1));
    rig.seek("t", 0, Target::Start).unwrap();
    assert_eq!(rig.event(), None);

    rig.wait(1);
    let lookup = rig.expect(LEADER, RequestKind::ListOffsets);
    rig.reply(&lookup, TOPIC_AUTHORIZATION_FAILED, Position::at(-1));
    assert_eq!(rig.events(), ["0 LookupRefused { code: 29 }"]);
}

fn a_new_topic_is_still_reported<S: Storage>() {
    let mut rig = Rig::<S>::reading_first_topic_from(in_order(), 10);
    rig.handle_topic("t", [2; 16]);
    rig.seek("t", 0, Target::offset(3)).unwrap();
    assert_eq!(rig.events(), ["0 TopicRecreated"]);
}
