//! Too little memory, and tables that make no sense.

use kafka_group::assignor::{self, AssignError, Range, Topic, server};

use crate::model::{Case, written};
use crate::seeded;

#[test]
fn any_scratch_gives_the_same_result_or_an_error_with_a_size_that_does() {
    for case in (0..8).map(|seed| seeded(seed, 3)) {
        for name in ["range", "roundrobin", "sticky", "cooperative-sticky"] {
            let assignor = assignor::by_name(name).unwrap();
            let joined = case.joined(assignor).unwrap();
            let run = |len| {
                let mut scratch = vec![len as u32; len];
                let mut assignments = assignor::assign(assignor, &joined, &mut scratch)?;
                Ok(written(|out| assignments.write(out)))
            };
            let needed = assignor::scratch_len(assignor, &joined);
            let least = (0..needed).find(|&capacity| {
                !matches!(run(capacity), Err(AssignError::ScratchTooSmall { needed: n, capacity: c, .. }) if (n, c) == (needed, capacity))
            });
            assert_eq!(run(least.unwrap_or(needed)), Ok(run(needed).unwrap()));
        }
    }
}

#[test]
fn a_group_may_lack_members_or_topics() {
    let mut without_members = seeded(1, 4);
    without_members.members.clear();
    let mut without_partitions = seeded(1, 4);
    without_partitions.topics.iter_mut().for_each(|topic| topic.replicas.clear());
    for case in [Case::default(), without_members, without_partitions] {
        crate::laws::check(&case);
    }
}

#[test]
fn bad_tables_are_refused() {
    let assign = |topics: &[Topic<'_>], subscribed| {
        server::assign(&Range, topics, &[server::Member::new("m", subscribed)]).unwrap_err()
    };
    let (small, huge) = (Topic::new("t", 1), Topic::new("u", u32::MAX));
    assert!(matches!(assign(&[small, small], &[0]), AssignError::InvalidTopic { topic: 1, .. }));
    assert!(matches!(assign(&[small], &[1]), AssignError::UnknownTopic { member: 0, .. }));
    assert_eq!(assign(&[small, huge], &[0]), AssignError::TooLarge);
}
