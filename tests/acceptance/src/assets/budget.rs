//! Who stays in memory, and what the charge never passes.

use super::rig::{Kind, Rig, Texture, Thing};
use crate::tools::Dice;
use crate::{Backend, Case, cases};
use alloc::format;
use alloc::string::ToString;
use alloc::vec::Vec;
use framemill_core::assets::{AssetList, Bytes, ErrorKind, Memory, Request, Size, State};
use framemill_core::assets::{Assets, MemorySource};

pub(crate) const CASES: &[Case] = cases![
    held_is_never_evicted,
    dependency_is_never_evicted,
    budget_holds,
    large_caches_drain_over_several_ticks,
    decode_peak_is_bounded,
    waiting_uploads_give_way,
    optional_loads_give_way,
    strict_budget_refuses,
    thrashing_is_reported,
    bookkeeping_is_small,
];

fn held_is_never_evicted(backend: &dyn Backend) {
    let files = [
        ("a", "size 400"),
        ("b", "size 400"),
        ("c", "size 900"),
        ("d", "size 400"),
        ("old", "size 99"),
    ];
    let mut rig = Rig::with_ram(backend, &files, 1_000);
    drop(rig.loaded("old"));
    let held = ["a", "b", "c", "d"].map(|path| rig.loaded(path));
    (0..10).for_each(|_| rig.frame());
    assert_eq!((rig.ram(), rig.has("old")), (2_100, false));
    assert_eq!(rig.events(Kind::OverBudget), ["c"], "one event, which names the largest");

    let [a, ..] = { held };
    rig.settle();
    assert!(rig.ram() <= 1_000 && rig.assets.is_ready(&a));
    rig.assets.set_budget(Memory::Ram, 100);
    rig.settle();
    assert_eq!((rig.ram(), rig.events(Kind::OverBudget)), (400, alloc::vec!["a".into()]));
}

fn dependency_is_never_evicted(backend: &dyn Backend) {
    let files = [("top", "size 10; need mid"), ("mid", "size 10; need leaf"), ("leaf", "size 300")];
    let mut rig = Rig::with_ram(backend, &files, 1_000);
    let mut fillers = 0;
    let mut press = |rig: &mut Rig| {
        for _ in 0..10 {
            fillers += 1;
            rig.write(&format!("{fillers}"), "size 200");
            drop(rig.loaded(&format!("{fillers}")));
        }
        assert!(rig.events(Kind::Evicted).len() > 5);
    };
    let top = rig.loaded("top");
    press(&mut rig);
    assert!(rig.has("leaf"));

    // Cached now, and last in line; the leaf alone would be first.
    top.set_priority(1);
    drop(top);
    rig.tick();
    drop(rig.assets.load(Request::<Thing>::new("leaf").priority(-5)));
    press(&mut rig);
    assert!(rig.has("top") && rig.has("leaf"));
    let explained =
        rig.assets.explain(rig.assets.find::<Thing>("leaf").unwrap()).unwrap().to_string();
    assert!(
        explained.contains("cached") && explained.ends_with("kept by mid <- top"),
        "{explained}"
    );

    rig.assets.set_budget(Memory::Ram, 0);
    rig.settle();
    assert!(rig.events(Kind::Evicted).ends_with(&["top".into(), "mid".into(), "leaf".into()]));
}

fn budget_holds(backend: &dyn Backend) {
    for rounds in [100, if backend.is_small() { 1_000 } else { 10_000 }] {
        let mut rig =
            Rig::with(backend, &[], |b| b.budget(Memory::Ram, 4_000).budget(Memory::Gpu, 3_000));
        let (mut dice, mut things, mut textures) = (Dice(rounds), Vec::new(), Vec::new());
        for file in 0..60 {
            let [size, scratch, gpu] = [300, 900, 500].map(|most| 1 + dice.below(most));
            rig.write(&format!("{file}"), &format!("scratch {scratch}; size {size}; gpu {gpu}"));
        }
        for _ in 0..rounds {
            things.insert(0, rig.load(&format!("{}", dice.below(60))));
            textures.insert(0, rig.assets.load::<Texture>(format!("{}", dice.below(60))));
            things.truncate(8);
            textures.truncate(6);
            if dice.below(8) == 0 { rig.settle() } else { rig.frame() }
        }
        rig.settle();
        assert!(things.iter().all(|thing| rig.assets.is_ready(thing)));
        assert!((3_000..=4_000).contains(&rig.peak(Memory::Ram)), "{:?}", rig.assets.stats());
        assert!((2_000..=3_000).contains(&rig.peak(Memory::Gpu)), "{:?}", rig.assets.stats());
        assert!(rig.assets.stats().evictions > rounds / 4);
        drop((things, textures));
        rig.assert_empties();
    }

    let names = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "new"];
    let mut rig = Rig::with(backend, &names.map(|name| (name, "size 100; gpu 100")), |builder| {
        builder.budget(Memory::Ram, 950).budget(Memory::Gpu, 100)
    });
    let texture = rig.assets.load::<Texture>("a");
    rig.settle();
    drop(texture);
    let handles: Vec<_> = names[..9].iter().map(|name| rig.loaded(name)).collect();
    handles[0].set_priority(1);
    handles[7].set_priority(-1);
    drop(handles);
    drop(rig.load("b"));
    rig.tick();
    drop(rig.load("b"));
    rig.tick();
    assert_eq!(rig.ram(), 900, "nothing goes until room is needed");
    let _new = rig.loaded("new");
    assert_eq!(rig.events(Kind::Evicted), ["h", "c"], "by priority, then recency, down to 90%");
    assert_eq!(rig.assets.stats().charged.get(Memory::Gpu), 100, "no use against a lack of RAM");
}

fn large_caches_drain_over_several_ticks(backend: &dyn Backend) {
    let mut rig = Rig::with_ram(backend, &[], 20_000);
    rig.disk.declare(|_| Some(10));
    let cached: Vec<_> =
        (0..2_000).map(|file| rig.assets.load::<Bytes>(format!("{file}"))).collect();
    rig.settle();
    drop(cached);
    rig.settle();
    let _new = rig.assets.load::<Bytes>("new");
    rig.frames_until(|rig| {
        assert!(rig.events(Kind::Evicted).len() < 40);
        rig.assets.is_idle()
    });
    assert!((18_000..=18_010).contains(&rig.ram()), "{}", rig.ram());
}

fn decode_peak_is_bounded(backend: &dyn Backend) {
    const BUDGET: u64 = 1_000_000;
    let padding = " ".repeat(100_000);
    // Small files that decode large, and then files that fill the budget before any is decoded.
    for script in
        ["scratch 400000; heap 20000".into(), format!("scratch 400000; heap 20000;{padding}")]
    {
        let mut rig = Rig::with_ram(backend, &[], BUDGET);
        let script = Bytes::from(script);
        (0..20).for_each(|file| drop(rig.disk.files().insert(&format!("{file}"), script.clone())));
        backend.heap().reset_peak();
        let before = backend.heap().live();
        let handles: Vec<_> = (0..20).map(|file| rig.load(&format!("{file}"))).collect();
        rig.settle();
        assert!(handles.iter().all(|handle| rig.assets.is_ready(handle)));
        let allocated = (backend.heap().peak() - before) as u64;
        assert!((800_000..BUDGET + 64_000).contains(&allocated), "{allocated}");
        assert!(rig.peak(Memory::Ram) <= BUDGET);
        assert!(rig.disk.reads() > 20 || script.len() < 100_000, "younger loads gave way");
    }
}

fn waiting_uploads_give_way(backend: &dyn Backend) {
    let mut rig = Rig::with_ram(backend, &[("texture", "size 800; gpu 1")], 1_000);
    let load = |mesh| {
        rig.write(&format!("mesh{mesh}"), "size 200; gpu 1; upload texture");
        rig.assets.load::<Texture>(format!("mesh{mesh}"))
    };
    let meshes: Vec<_> = (0..6).map(load).collect();
    rig.settle();
    assert!(meshes.iter().all(|mesh| rig.assets.is_ready(mesh)));
    assert!(rig.peak(Memory::Ram) <= 1_000 && rig.disk.reads() > 7);
}

fn optional_loads_give_way(backend: &dyn Backend) {
    let names = ["low", "mid", "peer", "high", "required"];
    let mut rig = Rig::with_ram(backend, &names.map(|name| (name, "size 400")), 1_000);
    rig.write("huge", "size 2000");
    let mut prefetch = |name, priority| {
        let group = rig.assets.prefetch(&AssetList::new().with::<Thing>(name), priority);
        rig.settle();
        (group, names.map(|name| rig.has(name)))
    };
    let _kept = [prefetch("huge", 9), prefetch("mid", 2), prefetch("low", 1)];
    let (peer, present) = prefetch("peer", 1);
    assert_eq!(present, [true, true, false, false, false], "an equal displaces nothing");
    let (_high, present) = prefetch("high", 3);
    assert_eq!(present, [false, true, false, true, false]);
    let _required = rig.assets.load(Request::<Thing>::new("required").priority(-9));
    rig.settle();
    assert_eq!(names.map(|name| rig.has(name)), [false, false, false, true, true]);
    let explained = rig.assets.explain(peer.members()[0]).unwrap().to_string();
    assert!(explained.contains("waiting for room"), "{explained}");
    assert!(rig.peak(Memory::Ram) <= 1_000);

    rig.assets.set_budget(Memory::Ram, 2_100);
    rig.settle();
    assert_eq!((names.map(|name| rig.has(name)), rig.has("huge")), ([true; 5], false));
}

fn strict_budget_refuses(backend: &dyn Backend) {
    let files = [("a", "size 600"), ("b", "size 600"), ("small", "size 100")];
    let mut rig = Rig::with(backend, &files, |b| b.budget(Memory::Ram, 1_000).strict_budget(true));
    let a = rig.loaded("a");
    assert_eq!(rig.error_of("b").kind(), ErrorKind::OverBudget);
    drop(rig.loaded("small"));
    rig.reads();
    let declared = rig.assets.load(Request::<Thing>::new("b").size(Size::ram(600)));
    rig.settle();
    assert_eq!((rig.assets.state(&declared), rig.reads().len()), (State::Failed, 0));
    assert!(rig.has("small"), "evicting it would not have helped");
    drop((a, declared));
    rig.settle();
    drop(rig.loaded("b"));
    assert!(rig.peak(Memory::Ram) <= 1_000);
}

fn thrashing_is_reported(backend: &dyn Backend) {
    for (budget, warnings) in [(1_000, 2), (2_000, 0)] {
        let mut rig = Rig::with_ram(backend, &[("a", "size 600"), ("b", "size 600")], budget);
        ["a", "b"].into_iter().cycle().take(20).for_each(|path| drop(rig.loaded(path)));
        assert_eq!(rig.events(Kind::Thrashing).len(), warnings);
    }
}

/// What the manager itself keeps is charged to no budget, so it must stay small.
fn bookkeeping_is_small(backend: &dyn Backend) {
    const COUNT: usize = 1_250;
    let (pool, files) = (backend.pool(), MemorySource::new());
    let names: Vec<_> = (0..COUNT).map(|file| format!("d00/f{file:05}.bin")).collect();
    names.iter().for_each(|name| drop(files.insert(name, "data")));
    let mut assets = Assets::builder(&pool).mount("", files).loader_fn(|_| Ok(())).build();
    let before = backend.heap().live();
    let handles: Vec<_> = names.iter().map(|name| assets.load::<()>(name)).collect();
    assets.wait_until_idle(&mut ()).unwrap();
    assert_eq!(assets.events().len(), handles.len());
    let each = (backend.heap().live() - before) / COUNT;
    assert!((50..190).contains(&each), "{each} bytes for each asset");
}
