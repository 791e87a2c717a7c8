//! Chrome's trace format.

use super::Trace;
use super::ring::{Event, Shape};
use alloc::string::String;
use core::fmt::{self, Display, Formatter, Write};
use core::time::Duration;

impl Trace {
    /// What has been recorded, as JSON in Chrome's trace format. `otherData.lostEvents` counts those
    /// that were overwritten. A name longer than 63 bytes keeps its end.
    pub fn export(&self) -> String {
        let mut json = String::new();
        self.write(&mut json).expect("a string takes any text");
        json
    }

    fn write(&self, out: &mut String) -> fmt::Result {
        out.push_str(r#"{"traceEvents":["#);
        out.push_str(r#"{"ph":"M","pid":1,"name":"process_name","args":{"name":"framemill"}}"#);
        let (mut all_lost, mut id) = (0, 0);
        for (thread, ring) in (1..).zip(&self.rings) {
            let (log, lost) = ring.snapshot();
            all_lost += lost;
            if !log.thread_name.is_empty() {
                let name = Text(&log.thread_name);
                write!(out, ",\n{{\"ph\":\"M\",\"pid\":1,\"tid\":{thread},")?;
                write!(out, r#""name":"thread_name","args":{{"name":{name}}}}}"#)?;
            }
            for event in &log.events {
                id += 1;
                write_event(out, event, thread, id)?;
            }
        }
        writeln!(out, r#"],"displayTimeUnit":"ns","otherData":{{"lostEvents":{all_lost}}}}}"#)
    }
}

fn write_event(out: &mut String, event: &Event, thread: usize, id: usize) -> fmt::Result {
    let mut record = |phase: char, time: Duration, rest: fmt::Arguments| {
        let (category, name, time) = (Text(event.category), Text(&event.name), Micros(time));
        write!(out, ",\n{{\"ph\":\"{phase}\",\"pid\":1,\"tid\":{thread},")?;
        write!(out, r#""cat":{category},"name":{name},"ts":{time},{rest}}}"#)
    };
    match event.shape {
        Shape::Span { began } => {
            let length = Micros(event.time.saturating_sub(began));
            record('X', began, format_args!(r#""dur":{length}"#))
        }
        Shape::Interval { began } => {
            record('b', began, format_args!(r#""id":{id}"#))?;
            record('e', event.time, format_args!(r#""id":{id}"#))
        }
        Shape::Instant { bytes } => {
            record('i', event.time, format_args!(r#""s":"t","args":{{"bytes":{bytes}}}"#))
        }
        Shape::Counter { bytes } => {
            record('C', event.time, format_args!(r#""args":{{"bytes":{bytes}}}"#))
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
