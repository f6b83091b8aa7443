//! The text in which acks are stored. These vectors were worked out from `docs/stored-offsets.md`,
//! and every release must read them.

use kafka_offsets::{Fixed, Heap, tracker::Position};

use crate::{
    rig::{Rig, explicit},
    stored_acks::{EPOCH, TOPIC_ID, commit_at, skipped_after, storing},
};

/// Offsets 11 to 10,010 of epoch 3, behind a commit at offset 10.
const ONE_RANGE: &str = "~acks:1KDDw4J.405c74fab80be9ae;";
const TWO_EPOCHS: &str = "~acks:1KDDCCBBEBCD.e47154f9e34dd6b3;";
const HIGHEST: &str = "~acks:19___________HD______BB.4002de2181f7c9f9;";

#[test]
fn the_vectors_are_read() {
    let skipped = |text, epoch| skipped_after::<Heap>(&commit_at(10, text), epoch);
    assert_eq!(skipped(ONE_RANGE, 3), [(11, 10_011)]);
    assert_eq!(skipped(TWO_EPOCHS, 3), [(11, 13), (14, 15)]);
    assert_eq!(skipped(TWO_EPOCHS, 4), [(15, 16), (17, 20)]);
    let highest = (Position::new(i64::MAX - 2, i32::MAX), HIGHEST.into());
    assert_eq!(skipped_after::<Heap>(&highest, i32::MAX), [(i64::MAX - 1, i64::MAX)]);
}

#[test]
fn the_vectors_are_written() {
    let mut rig = Rig::<Heap>::taking_over(storing(), &commit_at(10, ""));
    rig.read(10..10_011, 3, &[10]);
    assert_eq!(rig.store(), commit_at(10, ONE_RANGE));

    let mut rig = Rig::<Heap>::taking_over(storing(), &commit_at(10, ""));
    rig.read(10..15, 3, &[10, 13]);
    rig.read(15..20, 4, &[16]);
    assert_eq!(rig.store(), commit_at(10, TWO_EPOCHS));
}

#[test]
fn ranges_of_another_commit_are_ignored() {
    let others = [
        (0, [2; 16], Position::new(10, EPOCH)),
        (0, [0; 16], Position::new(10, EPOCH)),
        (1, TOPIC_ID, Position::new(10, EPOCH)),
        (0, TOPIC_ID, Position::new(9, EPOCH)),
        (0, TOPIC_ID, Position::new(11, EPOCH)),
        (0, TOPIC_ID, Position::new(10, EPOCH + 1)),
        (0, TOPIC_ID, Position::at(10)),
    ];
    for (partition, id, position) in others {
        let mut rig = Rig::<Heap>::new(storing());
        rig.take_over(partition, id, &(position, format!("{ONE_RANGE}theirs")));
        assert_eq!(rig.skipped(partition, EPOCH), []);
        assert_eq!(rig.view(partition).committed_metadata(), Some("theirs"));
    }
}

#[test]
fn a_header_with_any_character_changed_or_lost_is_ignored() {
    for at in 0..TWO_EPOCHS.len() {
        for replacement in (' '..='~').map(String::from).chain(["".into(), "é".into()]) {
            let text = [&TWO_EPOCHS[..at], &replacement, &TWO_EPOCHS[at + 1..]].concat();
            if text != TWO_EPOCHS {
                assert_eq!(skipped_after::<Heap>(&commit_at(10, &text), EPOCH), [], "{text}");
            }
        }
    }
}

#[test]
fn a_malformed_body_is_ignored_though_its_checksum_is_right() {
    let malformed = [
        ("no epoch", "~acks:1KCF.4ef44e88e1562a84;"),
        ("an empty range", "~acks:1KDDA.6e26f389635c03a7;"),
        ("half a range", "~acks:1KDDFC.0eb8b9ffb595b0be;"),
        ("too high an epoch", "~acks:1KDggggggCF.1f3c9dff4b7b8cea;"),
        ("too high an offset", "~acks:1KDDggggggggggggI.1db51b19162d8b8d;"),
        ("too long a number", "~acks:1KDDF_____________A.c6b1d9fcfb946305;"),
        ("no digit", "~acks:1KDDF!.65bde61254705bd6;"),
        ("no body", "~acks:1.f4b6f92038553457;"),
    ];
    for (fault, text) in malformed {
        assert_eq!(skipped_after::<Heap>(&commit_at(10, text), EPOCH), [], "{fault}");
    }
}

#[test]
fn the_text_of_the_application_comes_back_alone_and_is_never_taken_for_ranges() {
    for text in ["", "ours; é", "~acks:", "~acks:;", "~acks:2later;ours", ONE_RANGE] {
        for (writer, expected) in [(storing(), vec![(11, 20)]), (explicit(), vec![])] {
            let mut rig = Rig::<Heap>::taking_over(writer, &commit_at(10, ""));
            rig.set_commit_metadata("t", 0, text).unwrap();
            rig.read(10..20, EPOCH, &[10]);
            let commit = rig.store();
            assert_eq!(skipped_after::<Heap>(&commit, EPOCH), expected);
            for reader in [storing(), explicit()] {
                let next = Rig::<Heap>::taking_over(reader, &commit);
                assert_eq!(next.view(0).committed_metadata(), Some(text));
            }
        }
    }
}

#[test]
fn the_text_is_found_behind_a_later_version_and_behind_more_than_the_storage_holds() {
    for header in ["~acks:2whatever it holds;", ONE_RANGE] {
        let rig = Rig::<Fixed>::taking_over(storing(), &commit_at(10, &format!("{header}theirs")));
        assert_eq!(rig.view(0).committed_metadata(), Some("theirs"));
    }
}
