//! Order, bounds, cancellation and the ways a load ends.

use super::rig::{Gpu, Kind, MS, Rig, Thing};
use crate::{Backend, Case, cases};
use alloc::format;
use alloc::string::{String, ToString};
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use framemill_core::assets::sim::Fault;
use framemill_core::assets::{AssetList, ErrorKind, Handle, Limits, Request, Size, State};

pub(crate) const CASES: &[Case] = cases![
    dependencies_load_first,
    declared_and_optional_dependencies,
    urgent_overtakes,
    equals_keep_their_order,
    loads_are_bounded,
    dropping_cancels,
    every_request_ends,
    transient_errors_retry,
    slow_reads_are_not_silent,
    progress_never_falls,
    limits_refuse_before_allocating,
];

fn dependencies_load_first(backend: &dyn Backend) {
    let files = [
        ("scene", "size 1; need mesh; need material"),
        ("mesh", "size 1; need texture"),
        ("material", "size 1; need texture"),
        ("texture", "size 1"),
    ];
    let mut rig = Rig::new(backend, &files);
    rig.disk.add_fault("texture", Fault::Silence);
    let scene = rig.load("scene");
    rig.frames_until(|rig| rig.disk.reads() >= 4);
    (0..20).for_each(|_| rig.frame());
    assert!(rig.events(Kind::Loaded).is_empty(), "nothing is ready before the last child");
    let mut waiting_for = rig.assets.explain(&scene).unwrap().waiting_for;
    waiting_for.sort();
    assert!(waiting_for.iter().map(|path| path.as_str()).eq(["material", "mesh"]));

    rig.settle();
    let loaded = rig.events(Kind::Loaded);
    assert_eq!((loaded.len(), &*loaded[0], &*loaded[3]), (4, "texture", "scene"));
    assert_eq!(
        rig.reads(),
        ["scene", "material", "mesh", "texture", "texture"],
        "once, and a retry"
    );
    let order = rig.assets.load_order(&scene);
    assert_eq!((order.len(), &*order[0], &*order[3]), (4, "texture", "scene"));
    let texture = rig.assets.explain(rig.assets.find::<Thing>("texture").unwrap()).unwrap();
    assert!(texture.required && texture.handles == 0 && &*texture.kept_by[1] == "scene");
}

fn declared_and_optional_dependencies(backend: &dyn Backend) {
    let files = [
        ("a", "size 1"),
        ("b", "size 1"),
        ("x", "size 1; like y; like gone"),
        ("y", "size 1; like x"),
    ];
    let mut rig = Rig::new(backend, &files);
    let a = rig.assets.load(Request::<Thing>::new("a").needs::<Thing>("b"));
    rig.tick();
    assert_eq!(rig.reads(), ["a", "b"], "side by side");
    rig.settle();
    assert_eq!(rig.events(Kind::Loaded), ["b", "a"]);

    let x = rig.loaded("x");
    let likes = &rig.assets.get(&x).unwrap().needs;
    assert_eq!([likes[0], likes[1]].map(|id| rig.assets.state(id)), [State::Ready, State::Failed]);
    drop((a, x));
    rig.assert_empties();
}

fn urgent_overtakes(backend: &dyn Backend) {
    let files = [("zz", "size 1; need file999")];
    let mut rig = Rig::with(backend, &files, |builder| builder.max_reads(1));
    let names: Vec<String> = (0..1000).map(|number| format!("file{number:03}")).collect();
    names.iter().for_each(|name| rig.write(name, "size 1"));
    let handles: Vec<_> = names.iter().rev().map(|name| rig.load(name)).collect();
    rig.tick();
    let urgent = rig.assets.load(Request::<Thing>::new("zz").priority(5));
    handles[998].set_priority(-1);
    rig.tick();
    let explained = rig.assets.explain(&handles[0]).unwrap().to_string();
    assert!(explained.contains("queued behind 998 more"), "{explained}");
    rig.work();
    rig.decode_until_it_keeps(&handles[999], 1);
    rig.work();
    rig.decode_until_it_keeps(&urgent, 1);
    assert_eq!(rig.assets.explain(&handles[0]).unwrap().priority, 5);
    rig.settle();
    let reads = rig.reads();
    assert_eq!(reads[..5], ["file000", "zz", "file002", "file999", "file003"]);
    assert_eq!((reads.len(), &*reads[1000]), (1001, "file001"));

    urgent.set_priority(-3);
    rig.tick();
    assert_eq!(rig.assets.explain(&handles[0]).unwrap().priority, 0);
}

/// Ranges of one file start as they were requested, in reused slots too, and a priority that comes
/// back counts once.
fn equals_keep_their_order(backend: &dyn Backend) {
    let files = [("a", "size 1"), ("song", "0123")];
    let mut rig = Rig::with(backend, &files, |builder| builder.max_reads(1));
    drop(["x", "y", "z", "w", "v"].map(|name| rig.load(name)));
    rig.settle();
    let _reading = rig.load("a");
    let load = |at| rig.assets.load::<String>(Request::new("song").range(at..at + 1));
    let ranges = [0, 1, 2, 3].map(load);
    for priority in [0, -1].into_iter().cycle().take(201) {
        ranges[1].set_priority(priority);
        rig.tick();
    }
    for (ahead, range) in ranges.iter().enumerate() {
        let explained = rig.assets.explain(range).unwrap().to_string();
        assert!(explained.contains(&format!("queued behind {ahead} more")), "{explained}");
    }
    rig.settle();
    assert!(ranges.iter().all(|range| rig.assets.is_ready(range)));
}

fn loads_are_bounded(backend: &dyn Backend) {
    for slots in [1, 3] {
        let mut rig = Rig::with(backend, &[], |builder| builder.max_reads(slots).max_decodes(1));
        let load = |number| {
            rig.write(&format!("{number}"), &format!("read {number}.in; need {number}.child"));
            rig.write(&format!("{number}.child"), &format!("read {number}.in; read {number}.in"));
            rig.write(&format!("{number}.in"), "x");
            rig.load(&format!("{number}"))
        };
        let handles: Vec<_> = (0..30).map(load).collect();
        rig.settle();
        assert!(handles.iter().all(|handle| rig.text(handle) == "x"));
        assert_eq!(rig.disk.most_in_flight(), slots);
    }
    for decodes in [1, 2] {
        assert!(most_decodes_at_once(backend, decodes) <= decodes);
    }
}

/// Both the pool's workers and the blocking wait would like to decode here.
fn most_decodes_at_once(backend: &dyn Backend, max_decodes: usize) -> usize {
    let most = Arc::new(AtomicUsize::new(0));
    let running = AtomicUsize::new(0);
    let highest = most.clone();
    let decode = move |_| {
        highest.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
        // Its length decides only how surely a fault shows.
        (0..5_000).for_each(|turn| _ = core::hint::black_box(turn));
        running.fetch_sub(1, SeqCst);
        Ok(())
    };
    let mut rig = Rig::with(backend, &[], |b| b.max_decodes(max_decodes).loader_fn(decode));
    rig.disk.declare(|_| Some(1));
    let handles: Vec<_> = (0..200).map(|file| rig.assets.load::<()>(format!("{file}"))).collect();
    rig.settle();
    assert!(handles.iter().all(|handle| rig.assets.is_ready(handle)));
    most.load(SeqCst)
}

fn dropping_cancels(backend: &dyn Backend) {
    let files =
        [("parent", "size 100; need own; need shared"), ("own", "size 1"), ("shared", "size 7")];
    let mut rig = Rig::new(backend, &files);
    drop(rig.load("own"));
    rig.settle();
    assert!(rig.reads().is_empty(), "it never started");

    ["own", "shared"].into_iter().for_each(|path| rig.disk.add_fault(path, Fault::Silence));
    let parent = rig.load("parent");
    rig.frames_until(|rig| rig.disk.reads() >= 3);
    let shared = rig.load("shared");
    assert!(rig.ram() >= 100);
    drop(parent);
    rig.settle();
    assert_eq!(
        rig.reads(),
        ["parent", "own", "shared", "shared"],
        "only the held child is retried"
    );
    assert_eq!((rig.ram(), rig.assets.stats().known), (7, 1));

    drop(shared);
    let parent = rig.load("parent");
    rig.tick();
    drop(parent);
    rig.settle();
    assert_eq!((rig.ram(), rig.assets.stats().loads), (7, 1), "cancelled while it was being read");
    rig.assert_empties();
}

fn every_request_ends(backend: &dyn Backend) {
    let files = [
        ("scene", "need model"),
        ("model", "need missing.png"),
        ("includes", "read missing.txt"),
        ("a", "need b"),
        ("b", "need c"),
        ("c", "need a"),
        ("self", "need self"),
        ("broken", "explode"),
        ("silent", ""),
    ];
    let mut rig = Rig::with(backend, &files, |builder| builder.retries(1, MS));
    let mut message = |path| rig.error_of(path).to_string();
    assert_eq!(message("scene"), "scene needs model needs missing.png: no such file");
    assert_eq!(message("includes"), "includes needs missing.txt: no such file");
    assert_eq!(message("a"), "a needs b needs c: dependency cycle: c -> a -> b -> c");
    assert_eq!(message("self"), "self: dependency cycle: self -> self");
    assert_eq!(message("broken"), "broken: unknown command \"explode\"");
    (0..2).for_each(|_| rig.disk.add_fault("silent", Fault::Silence));
    assert_eq!(rig.error_of("silent").kind(), ErrorKind::TimedOut);
    let unloadable = rig.assets.load::<u32>("a");
    let error = rig.assets.wait(&unloadable, &mut Gpu(&mut rig.gpu)).unwrap_err();
    assert!(error.to_string().contains("no loader makes u32"), "{error}");
    drop(unloadable);

    let depth = if backend.is_small() { 1_000 } else { 10_000 };
    (0..depth)
        .for_each(|link| rig.write(&format!("{link}"), &format!("size 1; need {}", link + 1)));
    let error = rig.error_of("0");
    assert_eq!((error.path(), error.root().path()), ("0", &*format!("{depth}")));
    assert!(error.to_string().len() < 500);
    rig.settle();
    rig.write(&format!("{depth}"), "size 1");
    drop(rig.loaded("0"));
    assert_eq!(rig.ram(), depth + 1);
    rig.assert_empties();
}

fn transient_errors_retry(backend: &dyn Backend) {
    let mut rig = Rig::new(backend, &[("flaky", "say ok"), ("down", ""), ("denied", "")]);
    let fault =
        |path, kind, times| (0..times).for_each(|_| rig.disk.add_fault(path, Fault::Error(kind)));
    fault("flaky", ErrorKind::Transient, 2);
    fault("down", ErrorKind::Transient, 9);
    fault("denied", ErrorKind::Io, 1);
    let flaky = rig.load("flaky");
    let mut asked_at = Vec::new();
    for frame in 0..400 {
        rig.frame();
        asked_at.extend(rig.reads().iter().map(|_| frame));
    }
    assert_eq!(asked_at, [0, 100, 300], "each delay is twice the last");
    rig.settle();
    assert_eq!(rig.text(&flaky), "ok");
    assert!(rig.error_of("down").to_string().ends_with("(4 tries)"));
    assert_eq!(rig.error_of("missing").kind(), ErrorKind::NotFound);
    assert_eq!(rig.error_of("denied").kind(), ErrorKind::Io);
    assert_eq!(rig.reads(), ["down", "down", "down", "down", "missing", "denied"]);
}

fn slow_reads_are_not_silent(backend: &dyn Backend) {
    let mut rig = Rig::with(backend, &[], |builder| builder.timeout(200 * MS));
    rig.disk.declare(|_| Some(1_000));
    rig.disk.set_bandwidth(1_000);
    let handles = ["a", "b", "c"].map(|path| rig.load(path));
    (0..501).for_each(|_| rig.frame());
    assert_eq!(rig.assets.state(&handles[0]), State::Loading { bytes: 499 });
    rig.settle();
    assert!(handles.iter().all(|handle| rig.assets.is_ready(handle)));
    assert_eq!(rig.assets.stats().retries, 0);
}

fn progress_never_falls(backend: &dyn Backend) {
    let mut rig =
        Rig::with(backend, &[("a", ""), ("b", ""), ("c", "need late")], |b| b.max_reads(1));
    let children: Vec<String> = (0..20).map(|child| format!("child{child}")).collect();
    children.iter().for_each(|child| rig.write(child, ""));
    rig.write("late", &format!("need {}", children.join("; need ")));
    let list = AssetList::new().with::<Thing>("a").with::<String>("b").with::<Thing>("c");
    let group = rig.assets.load_group(&list, 0);
    assert_eq!(group.state(&rig.assets), State::Queued);
    let mut seen = Vec::new();
    rig.frames_until(|rig| {
        assert!(seen.last().is_none_or(|&last| last < 1.0));
        seen.push(group.progress(&rig.assets));
        group.state(&rig.assets) == State::Ready
    });
    seen.dedup();
    assert!(seen.is_sorted() && seen.len() > 3, "{seen:?}");
    assert_eq!((seen[0], seen[seen.len() - 1], rig.assets.stats().loads), (0.0, 1.0, 24));

    let failing = rig.assets.load_group(&list.with::<Thing>("missing"), 0);
    let error = rig.assets.wait_for_group(&failing, &mut Gpu(&mut rig.gpu)).unwrap_err();
    assert_eq!((failing.state(&rig.assets), error.path()), (State::Failed, "missing"));
}

fn limits_refuse_before_allocating(backend: &dyn Backend) {
    let limits = Limits::new().with_path_length(20).with_file_size(100).with_decoded_size(1_000);
    let long = "x".repeat(21);
    let (fat, reads_long) = (" ".repeat(101), format!("read {long}"));
    let files = [
        (&long[1..], ""),
        (&long, ""),
        ("reads long", &reads_long),
        ("full", &fat[1..]),
        ("fat", &fat),
        ("large", "size 400; size 600"),
        ("bomb", "size 400; heap 4000000000"),
        ("two", "need full; read full"),
        ("three", "need full; read full; part x"),
    ];
    let mut rig = Rig::with(backend, &files, |builder| builder.limits(limits.with_dependencies(2)));
    let _at_the_limits = [&long[1..], "full", "large", "two"].map(|path| rig.loaded(path));
    backend.heap().reset_peak();
    let before = backend.heap().live();
    let too_large =
        [(&*long, "path"), ("reads long", "path"), ("fat", "file size"), ("bomb", "decoded size")];
    for (path, limit) in too_large.into_iter().chain([("three", "2 dependencies")]) {
        let error = rig.error_of(path);
        assert_eq!(error.root().kind(), ErrorKind::TooLarge);
        assert!(error.to_string().contains(limit), "{error}");
    }
    assert!(backend.heap().peak() < before + 100_000);
    let range: Handle<String> =
        rig.assets.load(Request::new("fat").range(1..101).size(Size::ram(1)));
    assert_eq!(rig.assets.wait(&range, &mut Gpu(&mut rig.gpu)).unwrap().len(), 100);
}
