//! ZooKeeper's paths and values, and migration.

use kafka_offsets::zookeeper::{Error, Location, Migration, Path, Step, Value};

#[test]
fn a_path_reads_back() {
    for group in ["billing", "team/offsets/é"] {
        let path = Path::new(group, "orders", 10).unwrap();
        let text = format!("/consumers/{group}/offsets/orders/10");
        assert_eq!(path.to_string(), text);
        assert_eq!(Path::parse(&text), Ok(path));
    }
}

#[test]
fn other_nodes_and_impossible_names_are_refused() {
    for (path, error) in [
        ("/consumers/g/owners/t/0", Error::NotAnOffset),
        ("/consumers/g/offsets/t", Error::NotAnOffset),
        ("/brokers/g/offsets/t/0", Error::NotAnOffset),
        ("/consumers//offsets/t/0", Error::Group),
        ("/consumers/../offsets/t/0", Error::Group),
        ("/consumers/g😀/offsets/t/0", Error::Group),
        ("/consumers/g/offsets/t\n/0", Error::Topic),
        ("/consumers/g/offsets/t/-1", Error::Partition),
        ("/consumers/g/offsets/t/01", Error::Partition),
        ("/consumers/g/offsets/t/2147483648", Error::Partition),
    ] {
        assert_eq!(Path::parse(path), Err(error), "{path}");
    }
    assert_eq!(Path::new("g", "a/b", 0), Err(Error::Topic));
}

#[test]
fn a_value_is_a_bare_decimal() {
    assert_eq!(Value::new(i64::MAX).to_string(), "9223372036854775807");
    assert_eq!(Value::parse(b"-1"), Ok(Value::new(-1)));
    for data in [&b""[..], b"12\n", b"9223372036854775808", b"\xff"] {
        assert_eq!(Value::parse(data), Err(Error::Value));
    }
}

#[test]
fn migration_only_moves_the_broker_forward() {
    let cases = [
        (Some(0), None),
        (Some(5), Some(4)),
        (Some(5), Some(5)),
        (Some(5), Some(6)),
        (Some(-1), Some(-2)),
        (None, Some(6)),
    ];
    let mut migration = Migration::new((0..6).rev().map(|partition| ("t", partition)));
    for (partition, (old, new)) in (0..).zip(cases) {
        migration.handle_offset(Location::ZooKeeper, "t", partition, old);
        migration.handle_offset(Location::Broker, "t", partition, new);
    }
    assert_eq!(migration.poll_step(), Some(Step::Commit(vec![("t", 0, 0), ("t", 1, 5)])));
}

#[test]
fn migration_commits_only_on_a_fresh_answer_from_the_broker() {
    let ask = |location| Some(Step::Fetch(location, vec![("t", 0)]));
    let mut migration = Migration::new([("t", 0), ("t", 0)]);
    assert_eq!(migration.poll_step(), ask(Location::ZooKeeper));
    migration.handle_offset(Location::ZooKeeper, "t", 0, Some(5));
    assert_eq!(migration.poll_step(), ask(Location::Broker));
    assert_eq!(migration.poll_step(), ask(Location::Broker), "the lookup failed");
    migration.handle_offset(Location::Broker, "t", 0, None);
    assert_eq!(migration.poll_step(), Some(Step::Commit(vec![("t", 0, 5)])));

    // The commit was refused, since a consumer had joined, and that one has gone further.
    assert_eq!(migration.poll_step(), ask(Location::Broker));
    migration.handle_offset(Location::Broker, "t", 0, Some(9));
    assert_eq!(migration.poll_step(), None);
}
