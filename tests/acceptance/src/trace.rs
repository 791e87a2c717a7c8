//! What the trace records, and how it is written.

use crate::assets::rig::pool_without_workers;
use crate::assets::voxels::{Chunk, World};
use crate::tools::pool_with_clock;
use crate::{Backend, Case, cases};
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;
use framemill_core::assets::Request;
use framemill_core::jobs::{Config, JobBuffer};

pub(crate) const CASES: &[Case] = cases![
    trace_keeps_the_latest_as_text,
    trace_writes_parents_first,
    trace_shows_frame_jobs,
    trace_shows_generators_and_saves,
];

/// The events of a category, each of which is a line of the export.
pub(crate) fn events<'a>(json: &'a str, category: &str) -> Vec<&'a str> {
    let category = format!(r#""cat":"{category}""#);
    json.lines().filter(|line| line.contains(&category)).collect()
}

/// The value of a field that holds text.
pub(crate) fn field<'a>(event: &'a str, name: &str) -> Option<&'a str> {
    event.split_once(&format!(r#""{name}":""#))?.1.split('"').next()
}

fn trace_keeps_the_latest_as_text(backend: &dyn Backend) {
    let (pool, micros) = pool_with_clock(Config::new());
    let trace = pool.trace();
    drop(trace.span("before the start"));
    trace.start(3);
    let long = "é".repeat(100) + "/end.png";
    let before = backend.heap().allocations();
    for name in ["overwritten", "plain", "\"}\\\n</script>", &long] {
        let _span = trace.span(name);
        micros.fetch_add(1500, Relaxed);
    }
    assert_eq!(backend.heap().allocations(), before);
    trace.stop();
    drop(trace.span("after the stop"));
    let json = trace.export();
    assert!(!["before", "overwritten", "after"].iter().any(|name| json.contains(name)), "{json}");
    assert!(json.contains(r#""name":"plain","ts":1500.000,"dur":1500.000}"#), "{json}");
    assert!(json.contains(r#""name":"\u0022}\u005c\u000a\u003c/script\u003e""#), "{json}");
    assert!(json.contains("\"…éé") && json.contains("é/end.png\""), "{json}");
    assert!(json.contains(r#""lostEvents":1"#), "{json}");
}

fn trace_writes_parents_first(_: &dyn Backend) {
    let (pool, micros) = pool_with_clock(Config::new());
    let trace = pool.trace();
    trace.start(10);
    // A coarse clock, such as a browser's, gives a parent and its child the same start and length.
    for names in [["frame 1", "physics", "contacts"], ["frame 2", "render", "shadows"]] {
        let mut spans = Vec::from(names.map(|name| trace.span(name)));
        micros.fetch_add(100, Relaxed);
        while spans.pop().is_some() {}
    }
    let json = trace.export();
    let names: Vec<_> =
        events(&json, "user").into_iter().filter_map(|at| field(at, "name")).collect();
    assert_eq!(names, ["frame 1", "physics", "contacts", "frame 2", "render", "shadows"]);
}

fn trace_shows_frame_jobs(backend: &dyn Backend) {
    let pool = backend.pool();
    pool.trace().start(20);
    pool.frame_jobs(&mut JobBuffer::new(2), |jobs| {
        let first = jobs.start((), |()| 1).unwrap();
        assert_eq!(jobs.start(first, |one| one + 1).unwrap().wait(), 2);
    });
    let json = pool.trace().export();
    let jobs = events(&json, "job");
    let count = |name: &str, number: u32| {
        let number = format!(r#""number":{number}}}"#);
        jobs.iter().filter(|at| field(at, "name") == Some(name) && at.contains(&number)).count()
    };
    assert_eq!([count("frame job", 0), count("frame job", 1)], [1, 1], "{json}");
    assert_eq!([count("wait for a frame job", 0), count("wait for a frame job", 1)], [0, 1]);
}

fn trace_shows_generators_and_saves(_: &dyn Backend) {
    let mut world = World::new(pool_without_workers(), u64::MAX);
    world.rig.pool.trace().start(400);
    let path = String::from(world.dig(7, 1).path());
    world.rig.flush().unwrap();
    world.rig.assets.evict_unused();
    world.rig.settle();
    let chunk = world.chunk(7);
    let beyond = world.rig.assets.load::<Chunk>(Request::generated(i32::MAX));
    world.rig.failure(&beyond);

    let json = world.rig.pool.trace().export();
    assert!(json.contains(r#""lostEvents":0"#));
    let count = |category: &str, name: &str, value: &str| {
        events(&json, category).iter().filter(|at| field(at, name) == Some(value)).count()
    };
    // The second load reads what was saved.
    for category in ["generate", "encode", "evict", "decode"] {
        assert_eq!(count(category, "name", &path), 1, "{category} in {json}");
    }
    assert_eq!([count("load", "path", &path), count("save", "path", &path)], [2, 1]);
    assert_eq!(count("load", "name", "load"), 4, "all loads begin and end on one track");
    assert_eq!(count("failed load", "name", beyond.path()), 1);

    let pins = [0; 2].map(|_| world.rig.assets.pin(&chunk).unwrap());
    let explained = world.rig.assets.explain(&chunk).unwrap().to_string();
    assert!(explained.starts_with(&format!("{path} (generated): ready")), "{explained}");
    assert!(explained.ends_with("handles: 1, retains: 0, pins: 2"), "{explained}");
    drop(pins);
    assert_eq!(world.rig.assets.server().explain(&chunk).unwrap().unwrap().pins, 0);
}
