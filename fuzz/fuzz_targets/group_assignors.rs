//! Reads the input as a group. Every assignor must share it out by the laws, and a leader must
//! survive that group's subscriptions however they are damaged.

#![no_main]

use std::collections::BTreeSet;

use kafka_group::assignor::{
    self, Assignment, CooperativeSticky, Sticky, StickyUserData, Subscription, SubscriptionWriter,
};
use kafka_group_models::assignor::{Case, Joined, laws, written};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|input: &[u8]| {
    round_trip(input);

    let mut bytes = input.iter();
    let mut choose = |bound: usize| bytes.next().map_or(0, |&byte| usize::from(byte) % bound);
    let scale = 1 + choose(6);
    let case = Case::generate(&mut choose, scale);
    laws::check(&case);

    let assignor: &dyn assignor::Assignor =
        if choose(2) == 0 { &Sticky } else { &CooperativeSticky };
    let mut subscriptions = case.subscriptions(assignor);
    for _ in 0..choose(8) {
        let blob = &mut subscriptions[choose(case.members.len())];
        let position = choose(blob.len());
        blob[position] = choose(256) as u8;
        round_trip(blob);
    }
    let joined = Joined { case: &case, subscriptions };
    let mut scratch = vec![7; assignor::scratch_len(assignor, &joined)];
    let mut assignments = assignor::assign(assignor, &joined, &mut scratch).unwrap();
    let blobs = written(|out| assignments.write(out));
    let mut given = BTreeSet::new();
    for (member, subscription) in joined.subscriptions.iter().enumerate() {
        for (topic, number) in
            Assignment::parse(&blobs[assignments.span(member)]).unwrap().partitions()
        {
            assert!(given.insert((topic, number)));
            assert!(Subscription::parse(subscription).unwrap().topics().any(|name| name == topic));
        }
    }
});

/// Whatever can be read can be written, and then reads the same.
fn round_trip(blob: &[u8]) {
    if let Ok(read) = Subscription::parse(blob) {
        let writer = SubscriptionWriter::new()
            .with_version(read.version().min(3))
            .with_generation(read.generation())
            .with_rack(read.rack())
            .with_user_data(read.user_data());
        let copy = written(|out| writer.write(read.topics(), read.owned(), out));
        let copy = Subscription::parse(&copy).unwrap();
        assert!(copy.topics().eq(read.topics()) && copy.owned().eq(read.owned()));
        assert_eq!(copy.topics().count(), read.topics().len());
        assert_eq!(
            (copy.generation(), copy.rack(), copy.user_data()),
            (read.generation(), read.rack(), read.user_data())
        );
    }
    if let Ok(read) = Assignment::parse(blob) {
        let copy = written(|out| Assignment::write(3, read.partitions(), read.user_data(), out));
        let copy = Assignment::parse(&copy).unwrap();
        assert!(copy.partitions().eq(read.partitions()) && copy.user_data() == read.user_data());
    }
    if let Ok(read) = StickyUserData::parse(blob) {
        assert!(read.partitions().count() <= blob.len() / 4);
    }
}
