//! The log is cut, zeroed and flipped at every byte.

use std::fs;

use kafka_offsets::log::file::LogFile;
use kafka_wire::records::{BatchBuilder, BatchHeader, Batches, NewRecord};

use super::disk::DISK;
use super::{Folder, commit, error_code, offset, released, send_commit, state};
use crate::journal::Journal;

const HEADER_LEN: usize = 8192;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Harm {
    Cut,
    Zeroed,
    Flipped(u8),
}

/// Where each batch starts, as a position and an offset, and then where the last one ends.
fn boundaries(log: &[u8], start: usize) -> Vec<(usize, usize)> {
    let mut places = vec![(start, 0)];
    for batch in Batches::new(&log[start..]) {
        let (header, (position, offset)) = (*batch.unwrap().header(), places[places.len() - 1]);
        places.push((position + header.size(), offset + header.record_count().unwrap() as usize));
    }
    places
}

/// Opens the log after each harm at each byte from `from` on. Where it opens, it must replay an
/// exact prefix of its records, and `may_end_at` judges the position at which that prefix ends.
/// Otherwise the refusal must name the first harmed batch, and leave the file as it is.
fn harm_every_byte(
    folder: &Folder,
    log: &[u8],
    start: usize,
    from: usize,
    may_end_at: impl Fn(Harm, usize, usize) -> bool,
) {
    let places = boundaries(log, start);
    let (mut rng, mut refusals) = (fastrand::Rng::with_seed(20), 0);
    for at in from..log.len() {
        // What a batch's CRC does not cover, and the CRC itself, gets every bit flipped.
        let is_bare = |start: usize| (start..start + 21).contains(&at);
        let is_bare = is_bare(0) || is_bare(4096) || places.iter().any(|place| is_bare(place.0));
        let bit = rng.u8(..8);
        let flips = if is_bare { 0..8 } else { bit..bit + 1 }.map(Harm::Flipped);
        for harm in [Harm::Cut, Harm::Zeroed].into_iter().chain(flips) {
            let mut bytes = log.to_vec();
            match harm {
                Harm::Cut => bytes.truncate(at),
                Harm::Zeroed => drop(bytes.splice(at.., vec![0; log.len() - at])),
                Harm::Flipped(bit) => bytes[at] ^= 1 << bit,
            }
            folder.write(&bytes);
            let mut count = 0;
            let opened = Journal::open(&folder.log(), None, |batch| {
                let original = &log[places[count].0..places[count + 1].0];
                assert_eq!(batch.bytes()[16..], original[16..], "{harm:?} at {at}");
                count += 1;
                Ok(())
            });
            let Err(refusal) = opened else {
                let end = places[count].0;
                assert!(may_end_at(harm, at, end), "{harm:?} at {at} loses all from {end}");
                continue;
            };
            refusals += 1;
            let refusal = refusal.to_string();
            let names = |(position, offset): (usize, usize)| {
                refusal.contains(&format!("damaged at byte {position} (log offset {offset})"))
            };
            let is_named = if at < start {
                [0, at, start].into_iter().any(|position| names((position, 0)))
            } else {
                let changed = (at..log.len()).find(|&at| bytes.get(at) != log.get(at)).unwrap();
                names(*places.iter().rfind(|place| place.0 <= changed).unwrap())
            };
            assert!(is_named && refusal.contains("Restore"), "{harm:?} at {at}: {refusal}");
            assert!(folder.read() == bytes, "{harm:?} at {at} is refused, and the file changed");
        }
    }
    assert!(refusals > 0);
}

/// Makes five writes, of one batch or two, and gives the position of the last.
fn write_log(folder: &Folder) -> usize {
    let mut server = folder.open().unwrap();
    for offset in 1..=2 {
        let reply = send_commit(&mut server, 0, offset, "a note");
        server.flush().unwrap();
        assert_eq!(error_code(&reply), 0);
    }
    assert_eq!([3, 4].map(|offset| commit(&mut server, offset)), [0, 0]);
    let last_write = folder.read().len();
    assert_eq!(commit(&mut server, 5), 0);
    last_write
}

#[test]
fn after_a_power_cut_all_before_the_last_write_is_served_or_the_place_is_named() {
    let folder = Folder::new();
    DISK.with_borrow_mut(|disk| disk.syncs = Some(Vec::new()));
    let last_write = write_log(&folder);
    // The mark that was written after the last sync is lost.
    let (_, log) = DISK.take().syncs.unwrap().pop().unwrap();
    assert!(log.len() > last_write && log != folder.read());
    harm_every_byte(&folder, &log, HEADER_LEN, 0, |harm, at, end| {
        let spares_last_write = matches!(harm, Harm::Flipped(_)) && at < last_write;
        end >= if spares_last_write { log.len() } else { last_write }
    });
}

#[test]
fn the_first_mark_guards_the_first_write_when_all_after_that_mark_is_zeroed() {
    for torn_mark in [0, 4096] {
        let folder = Folder::new();
        drop(folder.open().unwrap());
        let mut empty = folder.read();
        empty[torn_mark + 70] ^= 1;
        assert_eq!(commit(&mut folder.open_on(&empty).unwrap(), 1), 0);
        let mut log = folder.read();
        log[200..].fill(0);
        assert!(folder.open_on(&log).is_err());
    }
}

#[test]
fn after_a_kill_the_last_write_is_guarded_too() {
    let folder = Folder::new();
    let last_write = write_log(&folder);
    let log = folder.read();
    harm_every_byte(&folder, &log, HEADER_LEN, last_write, |_, _, end| end == log.len());
}

/// Such a log does not say how long it was, so what a crash could have done to it must pass.
#[test]
fn a_log_of_release_0_2_loses_nothing_to_a_flip_and_only_what_is_gone_to_a_cut() {
    let (folder, log) = (Folder::new(), released::LOG);
    let places = boundaries(log, 0);
    // No migration can succeed, which saves the time for it.
    fs::create_dir(folder.beside("cut")).unwrap();
    fs::create_dir(folder.beside("new")).unwrap();
    harm_every_byte(&folder, log, 0, 0, |harm, at, end| {
        let Some(&(next, _)) = places.iter().find(|place| place.0 > end) else { return true };
        let zeros_start = log[..at].iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        match harm {
            Harm::Cut => at < next,
            Harm::Zeroed => zeros_start <= end || zeros_start.next_multiple_of(512) < next,
            Harm::Flipped(_) => false,
        }
    });
}

#[test]
fn a_tail_of_zeros_or_of_a_batch_is_put_aside() {
    let today = Folder::new();
    write_log(&today);
    let torn = &released::LOG[103..203];
    for log in [&today.read(), released::LOG] {
        for tail in [&[0][..], &[0; 61], &[0; 8192], torn] {
            let folder = Folder::new();
            let whole = state(&folder.open_on(log).unwrap());
            let mut server = folder.open_on(&[log, tail].concat()).unwrap();
            assert_eq!(state(&server), whole);
            assert_eq!(fs::read(folder.beside("cut")).unwrap(), tail);
            assert_eq!(commit(&mut server, 6), 0);
            drop(server);
            assert_eq!(offset(&folder.open().unwrap()), Some(6));
        }
    }
}

#[test]
fn salvage_keeps_what_the_refusal_said_and_puts_the_rest_aside() {
    let folder = Folder::new();
    write_log(&folder);
    let log = folder.read();
    let (third, _) = boundaries(&log, HEADER_LEN)[2];
    let mut flipped = log.clone();
    flipped[third + 9] ^= 1;
    let headless = [&[0; HEADER_LEN], &log[HEADER_LEN..]].concat();
    let mut released = released::LOG.to_vec();
    released[502 + 9] ^= 1;

    for (bytes, position, records, kept, served) in [
        (&flipped[..], third, 2, third, Some(2)),
        (&log[..third], third, 2, third, Some(2)),
        (&headless, 0, 8, log.len(), Some(5)),
        (&log[..5000], 5000, 0, 0, None),
        (&released, 502, 2, 502, None),
        (b"This is no log.", 0, 0, 0, None),
    ] {
        let folder = Folder::new();
        let refusal = folder.open_on(bytes).err().unwrap().to_string();
        let advice = format!("--salvage={position} to keep only its first {records} records");
        assert!(refusal.contains(&advice) && refusal.contains("groups.log"), "{refusal}");
        // A flag that was left in a script does not cover later damage.
        assert!(folder.salvage(Some(position as u64 + 1)).is_err());
        assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 1);

        assert_eq!(offset(&folder.salvage(Some(position as u64)).unwrap()), served);
        assert_eq!(fs::read(folder.beside("cut")).unwrap_or_default(), bytes[kept..]);
        let mut server = folder.open().unwrap();
        assert_eq!((offset(&server), commit(&mut server, 6)), (served, 0));
    }
}

#[test]
fn whole_batches_in_the_wrong_order_are_refused() {
    let folder = Folder::new();
    write_log(&folder);
    let mut log = folder.read();
    let places = boundaries(&log, HEADER_LEN);
    log[HEADER_LEN..places[2].0].rotate_left(places[1].0 - HEADER_LEN);
    let refusal = folder.open_on(&log).err().unwrap().to_string();
    assert!(
        refusal.contains("8192 (log offset 0): the batch there has base offset 1"),
        "{refusal}"
    );
}

#[test]
fn a_record_of_release_0_2_that_holds_a_mark_is_not_taken_for_one() {
    let folder = Folder::new();
    drop(folder.open().unwrap());
    let value = &folder.read()[BatchHeader::SIZE + 8..];
    let mut buffer = vec![0; 2 * HEADER_LEN];
    let mut builder = BatchBuilder::new(&mut buffer).unwrap();
    builder.push(NewRecord::new(0).with_value(Some(value))).unwrap();
    let log = builder.finish().bytes();
    assert_eq!(log[4096..4200], folder.read()[4096..4200]);
    assert_eq!(LogFile::recover(log).unwrap().end().offset, 1);
}

#[test]
fn an_empty_file_is_new_unless_it_has_been_a_log() {
    let folder = Folder::new();
    assert_eq!(commit(&mut folder.open_on(&[]).unwrap(), 1), 0);
    assert!(folder.open_on(&[]).err().unwrap().to_string().contains("delete it"));
    fs::remove_file(folder.log()).unwrap();
    assert_eq!(offset(&folder.open().unwrap()), None);
}
