//! What makes two requests one asset, and who counts as holding it.

use super::rig::{Rig, Shout, Thing};
use crate::{Backend, Case, cases};
use alloc::string::{String, ToString};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use framemill_core::assets::{Bytes, ErrorKind, Request, Size, State, UntypedId};

pub(crate) const CASES: &[Case] = cases![
    same_path_same_handle,
    settings_and_labels_are_identity,
    over_release_is_reported,
    placeholder_until_ready,
    code_can_add_assets,
    known_assets_cost_no_allocation,
    jobs_read_and_request,
];

fn same_path_same_handle(backend: &dyn Backend) {
    let mut rig = Rig::new(backend, &[("a/b", "say hi; size 1")]);
    let handles = ["a/b", "./a/b", "a//b", "x/../a/b", r"a\b"].map(|path| rig.load(path));
    assert!(handles.iter().all(|handle| *handle == handles[0] && handle.path() == "a/b"));
    assert_eq!(handles[0].count(), 5);
    rig.settle();
    assert_eq!(rig.load("/a/./b"), handles[0]);
    assert_eq!(rig.text(&handles[4]), "hi");
    for outside in ["../a/b", r"a\..\..\b", "C:/a/b", "file:///a/b", "", "a\0b"] {
        assert_eq!(rig.error_of(outside).kind(), ErrorKind::InvalidName, "{outside}");
    }
    assert_eq!(rig.reads(), ["a/b"]);

    rig.write("a/escapes", "need ../../b");
    assert_eq!(rig.error_of("a/escapes").root().kind(), ErrorKind::InvalidName);
    drop(handles);
    rig.assert_empties();
}

fn settings_and_labels_are_identity(backend: &dyn Backend) {
    let big = " ".repeat(5_000);
    let files =
        [("a", "say hi"), ("m/model", "size 5; say m; part x; part y; read big"), ("m/big", &big)];
    let mut rig = Rig::new(backend, &files);
    let request = |shout| Request::<Thing>::new("a").settings(Shout(shout));
    let (quiet, loud) = (rig.assets.load(request(false)), rig.assets.load(request(true)));
    let (text, range) = (rig.assets.load::<String>("a"), Request::<Bytes>::new("a").range(4..99));
    let (range, mistyped) = (rig.assets.load(range), rig.assets.load(request(true).settings(7)));
    rig.settle();
    assert_eq!((rig.text(&quiet), rig.text(&loud)), ("hi", "HI"));
    assert_eq!((rig.load("a"), rig.assets.load(request(true))), (quiet, loud));
    assert_eq!(rig.assets.get(&text).unwrap(), "say hi");
    assert_eq!(**rig.assets.get(&range).unwrap(), *b"hi");
    assert_eq!(rig.assets.error(&mistyped).unwrap().kind(), ErrorKind::NoLoader);

    let part = |label| Request::<Thing>::new("m/model").part::<Thing>(label);
    let before = rig.ram();
    rig.reads();
    let (x, missing) = (rig.assets.load(part("x")), rig.assets.load(part("z")));
    rig.settle();
    assert_eq!(rig.reads(), ["m/model", "m/big"]);
    assert_eq!(rig.text(&x), "mx");
    assert_eq!(rig.assets.error(&missing).unwrap().path(), "m/model#z");
    assert!(rig.peak(framemill_core::assets::Memory::Ram) > 5_000);
    assert_eq!(rig.ram() - before, 10, "the input, the whole and the other part are gone");

    let model = rig.loaded("m/model");
    assert_eq!(rig.assets.get(&model).unwrap().needs[0], x.id());
    assert_eq!(rig.ram() - before, 25);
    assert!(rig.assets.is_ready(&rig.assets.load(part("y"))));
}

struct Complaints(AtomicUsize);

impl log::Log for Complaints {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        let is_ours = record.args().to_string().starts_with("a: released more often");
        self.0.fetch_add(is_ours.into(), Relaxed);
    }

    fn flush(&self) {}
}

fn over_release_is_reported(backend: &dyn Backend) {
    static COMPLAINTS: Complaints = Complaints(AtomicUsize::new(0));
    // It is set already if the case has run before.
    log::set_logger(&COMPLAINTS).ok();
    log::set_max_level(log::LevelFilter::Error);
    let before = COMPLAINTS.0.load(Relaxed);

    let mut rig = Rig::with_ram(backend, &[("a", "size 10")], 0);
    let handle = rig.loaded("a");
    let id = UntypedId::from_bits(handle.id().untyped().to_bits());
    rig.assets.retain(id).unwrap();
    rig.assets.release(id).unwrap();
    assert_eq!(rig.assets.release(id).unwrap_err().kind(), ErrorKind::NotHeld);
    assert_eq!(COMPLAINTS.0.load(Relaxed), before + 1);
    rig.settle();
    assert!(rig.has("a"), "the handle still holds it");

    (0..2).for_each(|_| rig.assets.retain(id).unwrap());
    drop(handle);
    for _ in 0..2 {
        rig.settle();
        assert!(rig.has("a"));
        rig.assets.release(id).unwrap();
    }
    rig.settle();
    let _reuses_the_slot = rig.loaded("a");
    assert_eq!(rig.assets.state(id), State::Unloaded);
    assert!(rig.assets.retain(id).is_err() && rig.assets.upgrade(id.typed::<Thing>()).is_none());
}

fn placeholder_until_ready(backend: &dyn Backend) {
    let mut rig = Rig::new(backend, &[("a", "real")]);
    let (good, bad) = (rig.assets.load::<String>("a"), rig.assets.load::<String>("b"));
    let shown =
        |rig: &Rig| [&good, &bad].map(|handle| rig.assets.get_or_placeholder(handle).cloned());
    assert_eq!(shown(&rig), [None, None]);
    rig.assets.set_placeholder(String::from("soon"));
    assert_eq!(rig.assets.state(&good), State::Queued);
    rig.tick();
    assert_eq!(rig.assets.state(&good), State::Loading { bytes: 0 });
    rig.work();
    rig.decode_until_it_keeps(&good, 4);
    assert_eq!(rig.assets.state(&good), State::Loading { bytes: 4 });
    assert_eq!(shown(&rig).map(Option::unwrap), ["soon", "soon"], "only a tick publishes");
    rig.settle();
    assert_eq!(shown(&rig).map(Option::unwrap), ["real", "soon"]);
    rig.assets.set_failure_placeholder(String::from("broken"));
    assert_eq!(shown(&rig).map(Option::unwrap), ["real", "broken"]);
    assert_eq!((rig.assets.state(&bad), rig.assets.get(&bad)), (State::Failed, None));
}

fn code_can_add_assets(backend: &dyn Backend) {
    let mut rig = Rig::new(backend, &[("parent", "size 1; need made")]);
    let thing = |text: &str| {
        let mut thing = Thing::default();
        thing.text = text.into();
        thing
    };
    let made = rig.assets.insert("made", thing("first"), Size::ram(100));
    let parent = rig.loaded("parent");
    assert_eq!(rig.assets.insert("./made", thing("second"), Size::ram(50)), made);
    assert_eq!(rig.text(rig.assets.get(&parent).unwrap().needs[0]), "second");
    let unnamed = rig.assets.add(thing("unnamed"), Size::ram(7));
    rig.settle();
    assert_eq!((rig.text(&unnamed), rig.ram()), ("unnamed", 58));
    assert_eq!(rig.reads(), ["parent"]);
    drop(unnamed);
    rig.settle();
    assert_eq!(rig.ram(), 51);

    let other = Rig::new(backend, &[]).assets.insert("made", thing("other"), Size::ZERO);
    assert!(rig.assets.get(&other).is_none(), "an id means nothing to another manager");
    drop((made, parent));
    rig.assert_empties();
}

fn known_assets_cost_no_allocation(backend: &dyn Backend) {
    let mut rig = Rig::new(backend, &[("a", "say hi")]);
    drop(rig.loaded("a"));
    rig.settle();
    // Joins the workers, so that only this thread allocates.
    let Rig { mut assets, pool, mut gpu, .. } = rig;
    drop(pool);
    let before = backend.heap().allocations();
    for priority in 0..100 {
        let handle = assets.load::<Thing>("a");
        handle.clone().set_priority(priority);
        assert_eq!(assets.get(&handle).unwrap().text, "hi");
    }
    assert_eq!(backend.heap().allocations(), before);

    assets.tick(&mut super::rig::Gpu(&mut gpu));
    let before = backend.heap().allocations();
    (0..100).for_each(|_| assets.tick(&mut super::rig::Gpu(&mut gpu)));
    assert_eq!(backend.heap().allocations(), before, "a quiet tick allocates nothing");
}

fn jobs_read_and_request(backend: &dyn Backend) {
    let names = ["a", "b", "c", "d"];
    let mut rig = Rig::new(backend, &names.map(|name| (name, name)));
    let mut handles = alloc::vec::Vec::new();
    let shared = rig.assets.shared();
    rig.pool.collect(0..400, 1, &mut handles, |item| Some(shared.load::<String>(names[item % 4])));
    rig.settle();
    assert_eq!((handles[0].count(), rig.reads().len()), (100, 4));
    let shared = rig.assets.shared();
    rig.pool.for_each(0..400, 1, |item| {
        assert_eq!(shared.get(&handles[item]).unwrap(), names[item % 4])
    });
}
