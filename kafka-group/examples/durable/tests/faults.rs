//! Power cuts, a full disk, calls that fail, and a second server.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::disk::DISK;
use super::{Folder, commit, error_code, offset, released, send_commit, state};

const NOT_COORDINATOR: i16 = 16;

/// What a start can find: no log, today's and release 0.2's, and both with an unfinished write.
fn logs() -> [Vec<u8>; 5] {
    let folder = Folder::new();
    assert_eq!(commit(&mut folder.open().unwrap(), 1), 0);
    let torn = |log: &[u8]| [log, &released::LOG[..80]].concat();
    [Vec::new(), torn(&folder.read()), folder.read(), torn(released::LOG), released::LOG.into()]
}

#[test]
fn a_power_cut_may_keep_any_sectors_of_the_last_write_and_tear_its_mark() {
    let folder = Folder::new();
    let mut server = folder.open().unwrap();
    let mut before = folder.read();
    DISK.with_borrow_mut(|disk| disk.syncs = Some(Vec::new()));
    for offset in 1..=4 {
        let note = "n".repeat(400);
        let replies = [0, 1, 2].map(|partition| send_commit(&mut server, partition, offset, &note));
        server.flush().unwrap();
        assert_eq!(replies.each_ref().map(error_code), [0; 3]);
    }
    let syncs = DISK.take().syncs.unwrap();
    assert_eq!(syncs.len(), 4, "a write costs one sync");
    drop(server);

    for (acknowledged, (_, after)) in (0..).zip(syncs) {
        let old_len = before.len();
        before.resize(after.len(), 0);
        let sectors = (0..after.len()).step_by(512).map(|at| at..after.len().min(at + 512));
        let changed = Vec::from_iter(sectors.filter(|it| before[it.clone()] != after[it.clone()]));
        for kept in 0..1 << changed.len() {
            let mut bytes = before.clone();
            for (_, sector) in changed.iter().enumerate().filter(|(bit, _)| kept >> bit & 1 == 1) {
                bytes[sector.clone()].copy_from_slice(&after[sector.clone()]);
            }
            let mut torn = bytes.clone();
            for mark in changed.iter().filter(|sector| sector.start < 8192) {
                torn[mark.start..][..4096].fill(0xa5);
            }
            for bytes in [&bytes[..], &bytes[..old_len], &torn] {
                let served = offset(&folder.open_on(bytes).unwrap()).unwrap_or(0);
                assert!((acknowledged..=acknowledged + 1).contains(&served), "{kept:#b}: {served}");
            }
            if acknowledged > 1 {
                assert!(folder.open_on(&torn[..8192]).is_err(), "the other mark still guards");
            }
        }
        before = after;
    }
}

#[test]
fn bytes_are_synced_before_their_name_and_their_name_before_the_log_is_cut() {
    let folder = Folder::new();
    DISK.with_borrow_mut(|disk| disk.syncs = Some(Vec::new()));
    folder.open_on(&[released::LOG, &[0; 100]].concat()).unwrap();
    let names = Vec::from_iter(DISK.take().syncs.unwrap().into_iter().map(|(name, _)| name));
    let (cut, new, dir) = (&folder.beside("cut"), &folder.beside("new"), &folder.0);
    assert_eq!(Vec::from_iter(&names), [&folder.log(), cut, dir, new, new, dir, dir]);
}

#[test]
fn a_full_disk_serves_reads_refuses_writes_and_takes_them_when_there_is_room() {
    for log in logs() {
        let whole = state(&Folder::new().open_on(&log).unwrap());
        let folder = Folder::new();
        DISK.with_borrow_mut(|disk| disk.is_full = true);
        drop(folder.open_on(&log).unwrap());
        let mut server = folder.open().unwrap();
        assert_eq!(state(&server), whole);
        let served = offset(&server);
        assert_eq!([2, 3].map(|offset| commit(&mut server, offset)), [NOT_COORDINATOR; 2]);
        assert_eq!(offset(&server), served);
        // Only a mark may have been brought up to date.
        let start = if log.first() == Some(&0xff) { 8192 } else { 0 };
        assert!(folder.read()[start..] == log[start..], "the file has changed");

        DISK.take();
        assert_eq!(commit(&mut server, 4), 0);
        DISK.with_borrow_mut(|disk| disk.is_full = true);
        assert_eq!(commit(&mut server, 5), NOT_COORDINATOR);
        drop(server);
        assert_eq!(offset(&folder.open().unwrap()), Some(4));
        let aside = fs::read(folder.beside("cut")).unwrap_or_default();
        assert_eq!(aside.len(), if log.ends_with(&released::LOG[..80]) { 80 } else { 0 });
        DISK.take();
    }
}

/// One call fails, or two do, or all that follow, which is also what a crash there leaves.
#[test]
fn whichever_call_fails_a_restart_serves_what_was_acknowledged_and_nothing_that_was_refused() {
    let (mut refusals, mut stops) = (0, 0);
    for log in logs() {
        let original = Folder::new().open_on(&log).unwrap();
        for (first, count) in (0..30).flat_map(|first| [1, 2, 99].map(|count| (first, count))) {
            let folder = Folder::new();
            DISK.take();
            DISK.with_borrow_mut(|disk| disk.failing = first..first + count);
            let (mut acknowledged, mut unanswered) = (offset(&original), None);
            if let Ok(mut server) = folder.open_on(&log) {
                for next in 2..=4 {
                    let replies = [0, 1].map(|index| send_commit(&mut server, index, next, ""));
                    if server.flush().is_err() {
                        assert!(count > 1 && replies[0].try_recv().is_err());
                        (unanswered, stops) = (Some(next), stops + 1);
                        break;
                    }
                    match error_code(&replies[0]) {
                        0 => acknowledged = Some(next),
                        NOT_COORDINATOR => refusals += 1,
                        code => panic!("error {code}"),
                    }
                    assert_eq!(offset(&server), acknowledged);
                }
                assert!(count > 1 || acknowledged >= Some(3), "one fault refuses one write");
            }
            assert!(DISK.take().steps <= first || first < 29, "later calls are not tried");

            let server = folder.open().unwrap();
            let served = offset(&server);
            let is_right = served == acknowledged || (served.is_some() && served == unanswered);
            assert!(is_right, "{count} from {first}: {served:?}, not {acknowledged:?}");
            let groups = |server: &crate::Server| {
                server.service.coordinator().groups(0).filter(|group| *group != "g").count()
            };
            assert_eq!(groups(&server), groups(&original));
        }
    }
    assert!(refusals > 0 && stops > 0);
}

#[test]
fn a_second_server_is_refused_by_any_name_and_after_a_migration() {
    let (folder, other) = (Folder::new(), Folder::new());
    folder.write(released::LOG);
    fs::set_permissions(folder.log(), PermissionsExt::from_mode(0o600)).unwrap();
    symlink(folder.log(), other.log()).unwrap();
    let server = other.open().unwrap();
    for folder in [&folder, &other] {
        assert!(folder.open().err().unwrap().to_string().contains("another server has it open"));
    }
    assert!(other.log().is_symlink());
    assert_eq!(fs::metadata(folder.log()).unwrap().permissions().mode() & 0o777, 0o600);
    drop(server);
    folder.open().unwrap();
}
