//! Events as lines of JSON.

use core::fmt::{self, Write};
use core::time::Duration;

use kafka_consumer::tracker::Partitions;
use kafka_consumer::{Event, Problem, ProblemKind, Record};

use crate::Board;

pub struct Reporter {
    /// Milliseconds since 1970 when the clock showed 0.
    pub origin_ms: u64,
}

impl Reporter {
    pub const NEW: Self = Self { origin_ms: 0 };

    pub fn emit(
        &self,
        now: Duration,
        board: &mut impl Board,
        name: &str,
        fields: fmt::Arguments<'_>,
    ) {
        // Each type of number that is printed takes flash, so all are printed as one.
        let time = (self.origin_ms + now.as_secs() * 1000) as i64 + i64::from(now.subsec_millis());
        board.print(format_args!("{{\"timestamp\":{time},\"name\":\"{name}\"{fields}}}\n"));
    }

    pub fn event(&self, now: Duration, board: &mut impl Board, event: &Event<'_>) {
        let (name, partitions) = match event {
            Event::Assigned { partitions, .. } => ("partitions_assigned", partitions),
            Event::Revoked { partitions, .. } | Event::Lost { partitions, .. } => {
                ("partitions_revoked", partitions)
            }
            Event::Problem(problem) => return self.problem(now, board, problem),
            Event::Failed(_) => return self.emit(now, board, "failed", format_args!("")),
            _ => return,
        };
        self.emit(now, board, name, format_args!(r#","partitions":[{}]"#, list(partitions)));
    }

    pub fn record(&self, now: Duration, board: &mut impl Board, record: &Record<'_>) {
        let value = str::from_utf8(record.value().unwrap_or_default()).unwrap_or("not text");
        let (partition, offset, value) =
            (i64::from(record.partition()), record.offset(), quoted(&value));
        let fields = format_args!(r#","partition":{partition},"offset":{offset},"value":{value}"#);
        self.emit(now, board, "record_data", fields);
    }

    /// Errors can print themselves in words, but the words would take a fifth of the flash.
    fn problem(&self, now: Duration, board: &mut impl Board, problem: &Problem<&str>) {
        let ProblemKind::Batch { first_offset, last_offset, size, .. } = problem.kind() else {
            return self.emit(now, board, "problem", format_args!(""));
        };
        let (partition, size) = (problem.partition().map_or(-1, i64::from), *size as i64);
        let fields = format_args!(
            r#","partition":{partition},"first":{first_offset},"last":{last_offset},"size":{size}"#
        );
        self.emit(now, board, "unreadable_batch", fields);
    }
}

fn list(partitions: &Partitions<'_>) -> impl fmt::Display {
    fmt::from_fn(|f| {
        partitions.iter().enumerate().try_for_each(|(index, view)| {
            let comma = if index == 0 { "" } else { "," };
            write!(f, r#"{comma}{{"partition":{}}}"#, i64::from(view.partition()))
        })
    })
}

fn quoted(text: &dyn fmt::Display) -> impl fmt::Display {
    struct Escaping<'a>(&'a mut dyn Write);

    impl Write for Escaping<'_> {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            text.chars().try_for_each(|c| match c {
                '"' | '\\' | '\0'..' ' => write!(self.0, "\\u{:04x}", u32::from(c)),
                _ => self.0.write_char(c),
            })
        }
    }

    fmt::from_fn(move |f| {
        f.write_char('"')?;
        write!(Escaping(f), "{text}")?;
        f.write_char('"')
    })
}
