//! Events as lines of JSON.

use core::fmt::{self, Write};
use core::time::Duration;

use kafka_consumer::tracker::Partitions;
use kafka_consumer::{Event, Record};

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
        let time = self.origin_ms + now.as_millis() as u64;
        board.print(format_args!("{{\"timestamp\":{time},\"name\":\"{name}\"{fields}}}\n"));
    }

    pub fn event(&self, now: Duration, board: &mut impl Board, event: &Event<'_>) {
        let (name, partitions) = match event {
            Event::Assigned { partitions, .. } => ("partitions_assigned", partitions),
            Event::Revoked { partitions, .. } | Event::Lost { partitions, .. } => {
                ("partitions_revoked", partitions)
            }
            Event::Problem(problem) => return self.trouble(now, board, problem),
            Event::Failed(error) => return self.trouble(now, board, error),
            _ => return,
        };
        self.emit(now, board, name, format_args!(r#","partitions":[{}]"#, list(partitions)));
    }

    pub fn record(&self, now: Duration, board: &mut impl Board, record: &Record<'_>) {
        let value = str::from_utf8(record.value().unwrap_or_default()).unwrap_or("not text");
        let (partition, offset, value) = (record.partition(), record.offset(), quoted(&value));
        let fields = format_args!(r#","partition":{partition},"offset":{offset},"value":{value}"#);
        self.emit(now, board, "record_data", fields);
    }

    pub fn trouble(&self, now: Duration, board: &mut impl Board, what: &dyn fmt::Display) {
        self.emit(now, board, "trouble", format_args!(r#","text":{}"#, quoted(what)));
    }
}

fn list(partitions: &Partitions<'_>) -> impl fmt::Display {
    fmt::from_fn(|f| {
        partitions.iter().enumerate().try_for_each(|(index, view)| {
            let comma = if index == 0 { "" } else { "," };
            write!(f, r#"{comma}{{"partition":{}}}"#, view.partition())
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
