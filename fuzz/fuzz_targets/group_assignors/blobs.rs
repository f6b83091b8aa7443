//! The blobs of the consumer protocol, whatever their bytes.

use std::collections::BTreeSet;

use kafka_fuzz::check_text;
use kafka_group::assignor::{
    self, Assignment, Assignor, StickyUserData, Subscription, SubscriptionWriter,
};
use kafka_group_models::assignor::{Case, written};

use crate::Choose;

/// A leader survives its group's subscriptions however they are damaged.
pub fn damage(case: &Case, assignor: &dyn Assignor, choose: Choose<'_>) {
    let mut joined = case.joined(assignor).unwrap();
    for _ in 0..choose(8) {
        let blob = &mut joined.subscriptions[choose(case.members.len())];
        let position = choose(blob.len());
        blob[position] = choose(256) as u8;
        round_trip(blob);
    }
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
    let unreadable = joined.subscriptions.iter().map(|blob| Subscription::parse(blob).err());
    match assignments.unreadable() {
        Some((member, error)) => assert_eq!(unreadable.clone().nth(member), Some(Some(error))),
        None => assert_eq!(unreadable.flatten().next(), None),
    }
}

/// Whatever can be read can be written, and then reads the same.
pub fn round_trip(blob: &[u8]) {
    if let Err(error) = Subscription::parse(blob) {
        check_text(&error);
        assert!(error.position() <= blob.len() && error.to_string().contains(error.field()));
    }
    if let Ok(read) = Subscription::parse(blob) {
        let writer = SubscriptionWriter::new()
            .with_version(read.version().min(3))
            .with_generation(read.generation())
            .with_rack(read.rack())
            .with_user_data(read.user_data());
        let copy = written(|out| writer.write(read.topics(), read.owned(), out));
        let mut short = vec![0; copy.len() - 1];
        check_text(&writer.write(read.topics(), read.owned(), &mut short).unwrap_err());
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
