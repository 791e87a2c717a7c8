//! Chrome's trace format.

use super::Trace;
use super::ring::{Event, Shape};
use alloc::{collections::BTreeMap, string::String, vec::Vec};
use core::fmt::{self, Display, Formatter, Write};
use core::time::Duration;

impl Trace {
    /// What has been recorded, as JSON in Chrome's trace format. `otherData.lostEvents` counts those
    /// that were overwritten. A name longer than 63 bytes keeps its end.
    ///
    /// ```
    /// # use framemill_core::jobs::*;
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// pool.trace().start(1000);
    /// pool.spawn(0, |_| ())?.wait()?;
    /// let json = pool.trace().export(); // Save it, and open it in Perfetto.
    /// assert!(json.contains(r#""cat":"job""#));
    /// assert!(json.contains(r#""lostEvents":0"#));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn export(&self) -> String {
        let mut json = String::new();
        self.write(&mut json).expect("a string takes any text");
        json
    }

    fn write(&self, out: &mut String) -> fmt::Result {
        out.push_str(r#"{"traceEvents":["#);
        out.push_str(r#"{"ph":"M","pid":1,"name":"process_name","args":{"name":"framemill"}}"#);
        let mut rows = Rows::default();
        let mut all_lost = 0;
        let mut id = 0;
        for ring in &self.rings {
            let (log, lost) = ring.snapshot();
            all_lost += lost;
            if log.events.is_empty() {
                continue;
            }
            let mut row = rows.find_or_write(out, log.first_thread, &log.first_name)?;
            let mut events = Vec::new();
            for event in &log.events {
                if let Shape::Handover { thread } = event.shape {
                    row = rows.find_or_write(out, thread, &event.name)?;
                } else {
                    events.push((event, row));
                }
            }
            for (event, row) in parents_first(events) {
                id += 1;
                write_event(out, event, row, id)?;
            }
        }
        writeln!(out, r#"],"displayTimeUnit":"ns","otherData":{{"lostEvents":{all_lost}}}}}"#)
    }
}

/// The `tid` of each thread, by its word's address and its name. One thread may have used many rings.
#[derive(Default)]
struct Rows(BTreeMap<(usize, String), usize>);

impl Rows {
    /// Returns the thread's `tid`, and writes its name when it first appears.
    fn find_or_write(
        &mut self,
        out: &mut String,
        thread: usize,
        name: &str,
    ) -> Result<usize, fmt::Error> {
        let next = self.0.len() + 1;
        let row = *self.0.entry((thread, name.into())).or_insert(next);
        if row == next && !name.is_empty() {
            write!(out, ",\n{{\"ph\":\"M\",\"pid\":1,\"tid\":{row},")?;
            write!(out, r#""name":"thread_name","args":{{"name":{}}}}}"#, Text(name))?;
        }
        Ok(row)
    }
}

/// A viewer nests spans that begin at the same time in the order of the file. A span is recorded
/// when it ends, so of two such spans the later one is the parent, and must be written first.
fn parents_first(recorded: Vec<(&Event, usize)>) -> impl Iterator<Item = (&Event, usize)> {
    let began = |event: &Event| match event.shape {
        Shape::Span { began, .. } => Some(began),
        _ => None,
    };
    let (mut spans, others): (Vec<_>, Vec<_>) =
        recorded.into_iter().partition(|(event, _)| began(event).is_some());
    spans.reverse();
    spans.sort_by_key(|(event, _)| began(event));
    spans.into_iter().chain(others)
}

fn write_event(out: &mut String, event: &Event, thread: usize, id: usize) -> fmt::Result {
    // A viewer gives each name of an interval a track, so the path goes into an argument.
    let is_interval = matches!(event.shape, Shape::Interval { .. });
    let name = Text(if is_interval { event.category } else { &event.name });
    let mut record = |phase: char, time: Duration, rest: fmt::Arguments| {
        let category = Text(event.category);
        let time = Micros(time);
        write!(out, ",\n{{\"ph\":\"{phase}\",\"pid\":1,\"tid\":{thread},")?;
        write!(out, r#""cat":{category},"name":{name},"ts":{time},{rest}}}"#)
    };
    match event.shape {
        Shape::Handover { .. } => Ok(()),
        Shape::Span { began, number } => {
            let length = Micros(event.time.saturating_sub(began));
            match number {
                Some(number) => record(
                    'X',
                    began,
                    format_args!(r#""dur":{length},"args":{{"number":{number}}}"#),
                ),
                None => record('X', began, format_args!(r#""dur":{length}"#)),
            }
        }
        Shape::Interval { began } => {
            let path = Text(&event.name);
            // A local id keeps the track with the threads, where a plain one would be set apart.
            let id = format_args!(r#""id2":{{"local":{id}}}"#);
            record('b', began, format_args!(r#"{id},"args":{{"path":{path}}}"#))?;
            record('e', event.time, id)
        }
        Shape::Instant { bytes: None } => record('i', event.time, format_args!(r#""s":"t""#)),
        Shape::Instant { bytes: Some(bytes) } => {
            record('i', event.time, format_args!(r#""s":"t","args":{{"bytes":{bytes}}}"#))
        }
        Shape::Memory { bytes } => {
            record('C', event.time, format_args!(r#""args":{{"bytes":{bytes}}}"#))
        }
        Shape::Count { count } => {
            record('C', event.time, format_args!(r#""args":{{"count":{count}}}"#))
        }
    }
}

struct Micros(Duration);

impl Display for Micros {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0.as_micros(), self.0.subsec_nanos() % 1000)
    }
}

/// A JSON string that stays text even if the trace is pasted into a page or a script.
struct Text<'a>(&'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for c in self.0.chars() {
            if c.is_control() || matches!(c, '"' | '\\' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}')
            {
                write!(f, "\\u{:04x}", u32::from(c))?;
            } else {
                f.write_char(c)?;
            }
        }
        f.write_char('"')
    }
}
