//! Finishing and unloading with a host, within an allowance.

use super::rig::{Builder, Gpu, Kind, MS, Rig, Texture};
use crate::{Backend, Case, cases};
use alloc::format;
use alloc::string::ToString;
use alloc::vec::Vec;
use core::time::Duration;
use framemill_core::assets::{Bytes, ErrorKind, Event, Memory, Size};

pub(crate) const CASES: &[Case] = cases![
    tick_keeps_its_allowance,
    finishing_may_take_several_ticks,
    a_wait_gives_up_on_a_pending_finisher,
    unused_assets_can_be_evicted_at_will,
    shutdown_unloads_dependents_first,
    events_are_never_lost_silently,
];

fn tick_keeps_its_allowance(backend: &dyn Backend) {
    type SetUp = fn(Builder) -> Builder;
    let limits: [(SetUp, usize); 3] = [
        (|builder| builder.tick_time(2 * MS), 2),
        (|builder| builder.tick_time(Duration::ZERO), 1),
        (|builder| builder.tick_time(50 * MS).tick_count(5), 5),
    ];
    for (limit, each_tick) in limits {
        let mut rig = Rig::with(backend, &[], limit);
        let load = |file| {
            rig.write(&format!("{file}"), &format!("gpu 1; say {file}"));
            rig.assets.load::<Texture>(format!("{file}"))
        };
        let handles: Vec<_> = (0..200).map(load).collect();
        rig.tick();
        while rig.disk.reads() < 200 {
            rig.work();
        }
        rig.work();
        handles.iter().for_each(|handle| rig.decode_until_it_keeps(handle, 0));
        handles[150].set_priority(1);
        for tick in 1..=200 / each_tick {
            rig.tick();
            assert_eq!(
                (rig.gpu.len(), rig.assets.stats().resident),
                (tick * each_tick, tick * each_tick)
            );
        }
        assert_eq!(rig.gpu[0], "+150");

        drop(handles);
        rig.assets.set_budget(Memory::Gpu, 0);
        for tick in 1..=200 / each_tick {
            rig.tick();
            assert_eq!(rig.assets.stats().charged, Size::gpu((200 - tick * each_tick) as u64));
        }
        assert_eq!(rig.gpu.len(), 400);
    }
}

fn finishing_may_take_several_ticks(backend: &dyn Backend) {
    let files = [
        ("a", "say a; size 10; gpu 70; ticks 3"),
        ("b", "say b; gpu 70; ticks 3"),
        ("c", "say refused"),
    ];
    let mut rig = Rig::with(backend, &files, |builder| builder.budget(Memory::Gpu, 100));
    let start = |rig: &mut Rig, path, kept| {
        let handle = rig.assets.load::<Texture>(path);
        rig.tick();
        rig.work();
        rig.decode_until_it_keeps(&handle, kept);
        handle
    };
    let a = start(&mut rig, "a", 10);
    for _ in 0..2 {
        rig.tick();
        assert!(!rig.assets.is_ready(&a));
        assert_eq!(rig.assets.stats().charged, Size::ram(10) + Size::gpu(70));
    }
    rig.tick();
    assert_eq!(
        (&*rig.assets.get(&a).unwrap().text, rig.assets.stats().charged),
        ("a", Size::gpu(70))
    );

    drop(a);
    rig.fenced.set(true);
    let b = start(&mut rig, "b", 0);
    (0..5).for_each(|_| rig.tick());
    assert_eq!(rig.gpu, ["+a"], "the room is not free until the device lets go");
    rig.fenced.set(false);
    while rig.gpu.len() < 3 {
        rig.tick();
    }
    drop(b);
    rig.settle();
    assert_eq!(rig.gpu, ["+a", "-a", "+b", "-b"], "a cancelled upload is unloaded");
    assert_eq!(rig.peak(Memory::Gpu), 70);

    let c = rig.assets.load::<Texture>("c");
    rig.settle();
    assert_eq!(rig.assets.error(&c).unwrap().to_string(), "c: the device refused it");
    drop(c);
    rig.assert_empties();
}

fn a_wait_gives_up_on_a_pending_finisher(backend: &dyn Backend) {
    let files = [("a", "gpu 70"), ("b", "gpu 70"), ("endless", "ticks 1000000000")];
    for path in ["b", "endless"] {
        let mut rig = Rig::with(backend, &files, |builder| builder.budget(Memory::Gpu, 100));
        let a = rig.assets.load::<Texture>("a");
        rig.settle();
        rig.fenced.set(true);
        drop(a);
        let stuck = rig.assets.load::<Texture>(path);
        let error = rig.assets.wait(&stuck, &mut Gpu(&mut rig.gpu)).map(drop).unwrap_err();
        assert!(error.kind() == ErrorKind::TimedOut && error.to_string().contains("stays pending"));
        rig.fenced.set(false);
        assert_eq!(rig.assets.wait(&stuck, &mut Gpu(&mut rig.gpu)).is_ok(), path == "b");
    }
}

fn unused_assets_can_be_evicted_at_will(backend: &dyn Backend) {
    let files = [
        ("old", "need own; need common"),
        ("new", "need common"),
        ("own", "size 5"),
        ("common", ""),
    ];
    let mut rig = Rig::new(backend, &files);
    let (old, _new) = (rig.loaded("old"), rig.loaded("new"));
    drop(old);
    rig.tick();
    assert!(rig.has("old") && rig.has("own"), "with no budget they would stay");
    rig.assets.evict_unused();
    rig.tick();
    assert_eq!(rig.events(Kind::Evicted), ["old", "own"]);
    assert!(rig.has("new") && rig.has("common"));
}

fn shutdown_unloads_dependents_first(backend: &dyn Backend) {
    let mut rig =
        Rig::new(backend, &[("a", "say a"), ("b", "say b; upload a"), ("c", "say c; upload b")]);
    let handles = ["a", "c", "b"].map(|path| rig.assets.load::<Texture>(path));
    rig.settle();
    rig.assets.shutdown(&mut Gpu(&mut rig.gpu));
    assert_eq!(rig.gpu, ["+a", "+b", "+c", "-cba", "-ba", "-a"]);
    assert_eq!(handles[1].clone().path(), "c");
}

fn events_are_never_lost_silently(backend: &dyn Backend) {
    let mut rig = Rig::new(backend, &[]);
    let (mut heard, mut dropped) = (0, 0);
    for _ in 0..5_000 {
        rig.assets.insert("a", Bytes::default(), Size::ZERO);
        rig.tick();
    }
    for event in rig.assets.events() {
        match event {
            Event::Dropped { count, .. } => dropped += count,
            _ => heard += 1,
        }
    }
    assert!(dropped > 0 && heard + dropped == 5_000, "{heard} and {dropped}");
}
