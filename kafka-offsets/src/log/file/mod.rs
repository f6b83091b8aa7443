//! A log of record batches in one file, which tells an unfinished write from damage.
//!
//! The end of a log cannot show that more once followed it. So the file starts with two *marks*,
//! each in a page of its own, that say how much of it has been synced. Up to the later mark every
//! batch must be whole, or the file is [damaged](Damage). Past it, what is not whole was never
//! acknowledged. A mark is synced together with the next write, so a write costs one sync.
//!
//! [`LogFile`] does no I/O. To open a file, the host:
//!
//! 1. locks it, syncs it, passes its bytes to [`recover`](LogFile::recover), and replays the
//!    [`batches`](LogFile::batches);
//! 2. cuts off what lies past the [`end`](LogFile::end), or, if there is no
//!    [`mark`](LogFile::mark), replaces the file with its [`rewrite`](LogFile::rewrite) by a rename.
//!
//! For each write, it:
//!
//! 1. writes the mark, writes its batches at the end, and syncs;
//! 2. if any of that fails, cuts the file back to the end, syncs, and only then refuses the write;
//! 3. otherwise calls [`handle_synced`](LogFile::handle_synced), writes the mark again, and
//!    acknowledges. This second mark guards the newest write, and may fail.
//!
//! ```
//! use kafka_offsets::log::file::LogFile;
//! use kafka_wire::records::{BatchBuilder, NewRecord};
//!
//! let (mut log, mut file) = LogFile::recover(&[])?.rewrite(&[]);
//!
//! let mut buffer = [0; 128];
//! let mut builder = BatchBuilder::new(&mut buffer)?.with_base_offset(log.end().offset);
//! builder.push(NewRecord::new(0).with_key(Some(b"key")))?;
//! let batch = builder.finish().bytes();
//! file.extend(batch);
//! log.handle_synced(batch);
//! let (position, mark) = log.mark().expect("it has been rewritten");
//! file[position as usize..][..mark.len()].copy_from_slice(&mark);
//!
//! file.extend([0; 100]);
//! assert_eq!(LogFile::recover(&file)?.end(), log.end());
//! let damage = LogFile::recover(&file[..8200]).unwrap_err();
//! assert_eq!(damage.place().to_string(), "byte 8192 (log offset 0)");
//! # Ok::<(), Box<dyn core::error::Error>>(())
//! ```

mod damage;
mod mark;
mod recovery;
mod state;

pub use damage::Damage;
pub use state::{LogFile, Place};
