//! Assets that the game changes, and their saves.

use super::rig::{FRAME, Gpu, Kind, MS, Rig, Thing, pool_without_workers};
use super::voxels::{CHUNK, Chunk, MESH, Mesh, World};
use crate::{Backend, Case, cases};
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::time::Duration;
use framemill_core::assets::sim::{Fault, SimDisk};
use framemill_core::assets::{AssetList, ErrorKind, Memory, MemorySource, Request, Size};

pub(crate) const CASES: &[Case] = cases![
    edits_are_never_lost,
    the_charge_follows_an_edit,
    saves_keep_the_budget,
    a_silent_sink_hangs_nobody,
    what_cannot_be_saved_stays,
    nothing_hides_a_save,
    one_file_has_one_history,
    every_edit_has_its_own_try,
    a_flush_waits_for_room,
    a_remake_is_as_urgent_as_its_nearest_mesh,
    meshes_keep_up_with_endless_digging,
    optional_meshes_are_remade_in_place,
];

const ROOMY: u64 = 100 * CHUNK;
const SECOND: Duration = Duration::from_secs(1);

fn edits_are_never_lost(backend: &dyn Backend) {
    for frames in 0..14 {
        asked_for_again_during_a_slow_save(backend, frames);
    }
    a_save_fails(backend);
    for frames in 0..5 {
        the_file_changes(backend, frames);
    }
    the_game_ends(backend, |mut rig| rig.assets.shutdown(&mut Gpu(&mut rig.gpu)));
    the_game_ends(backend, drop);
}

fn asked_for_again_during_a_slow_save(backend: &dyn Backend, frames: usize) {
    let mut world = World::new(backend.pool(), ROOMY);
    world.saves.set_latency(8 * MS);
    let path = world.dig(5, 100).path().to_string();
    for block in [100, 101] {
        for _ in 0..frames {
            world.rig.assets.evict_unused();
            world.rig.frame();
        }
        assert_eq!(world.first_block(5), block, "after {frames} frames");
        world.dig(5, block + 1);
    }
    world.rig.settle();
    assert_eq!(World::saved_block(&world.saves, &path), Some(102));
    world.rig.assets.evict_unused();
    world.rig.settle();
    assert_eq!(world.rig.ram(), 0);
    assert_eq!(world.first_block(5), 102);
    assert_eq!(world.made.take(), [5], "it is read back, and not generated again");
}

fn a_save_fails(backend: &dyn Backend) {
    let mut world = World::new(backend.pool(), ROOMY);
    world.saves.set_save_fault(Some(Fault::Error(ErrorKind::Io)));
    let path = world.dig(5, 100).path().to_string();
    for _ in 0..20 {
        world.rig.assets.evict_unused();
        world.rig.settle();
        world.rig.run_frames(1, SECOND);
    }
    assert_eq!(world.rig.events(Kind::SaveFailed), [&*path], "it is said, and said once");
    assert_eq!(world.first_block(5), 100);
    assert_eq!(world.rig.flush().unwrap_err().to_string(), path.clone() + ": a simulated fault");

    world.saves.set_save_fault(None);
    world.rig.clock.advance(SECOND);
    world.rig.frames_until(|rig| {
        rig.clock.advance(MS);
        rig.assets.stats().unsaved == 0
    });
    assert_eq!(World::saved_block(&world.saves, &path), Some(100));
    world.rig.assert_empties();
}

/// The reload is asked for `frames` before the edit, and so is at any of its steps by then.
fn the_file_changes(backend: &dyn Backend, frames: usize) {
    let mut world = World::new(backend.pool(), ROOMY);
    let rig = &mut world.rig;
    rig.write("map", "a");
    let map = rig.assets.load::<Chunk>("map");
    rig.settle();
    rig.write("map", "b");
    rig.assets.reload("map").unwrap();
    (0..frames).for_each(|_| rig.frame());
    let was_reloaded = rig.assets.get(&map).unwrap().0 == b"b";
    rig.assets.edit(&map, |map, _| map.dig(b'x')).unwrap();
    rig.settle();
    assert_eq!(rig.assets.get(&map).unwrap().0, b"x");
    assert_eq!(rig.events(Kind::ReloadSkipped).len(), usize::from(!was_reloaded));

    rig.assets.discard_edits(&map);
    assert_eq!(rig.wait(&map).0, b"b");
    assert!(!rig.assets.is_edited(&map) && rig.assets.stats().saves == 0);
}

fn the_game_ends(backend: &dyn Backend, end: fn(Rig)) {
    let mut world = World::new(backend.pool(), ROOMY);
    // There are more than are saved at once, and one is edited again during its save.
    let held: Vec<_> = (0..40).map(|at| world.dig(at, 100)).collect();
    world.rig.assets.save_all();
    world.rig.tick();
    world.rig.assets.edit(&held[0], |chunk, _| chunk.dig(101)).unwrap();
    let World { rig, saves, .. } = world;
    end(rig);

    let mut world = World::new(backend.pool(), ROOMY);
    world.rig.assets.mounts().mount("", saves.files().clone()).unwrap();
    let blocks: Vec<u8> = (0..41).map(|at| world.first_block(at)).collect();
    assert!(blocks[0] == 101 && blocks[1..40].iter().all(|&block| block == 100));
    assert_eq!(world.made.take(), [40]);
}

fn the_charge_follows_an_edit(backend: &dyn Backend) {
    let mut world = World::new(backend.pool(), ROOMY);
    let chunk = world.chunk(1);
    let rig = &mut world.rig;
    let grow = |chunk: &mut Chunk, size: &mut Size| {
        chunk.0.extend([0; 500]);
        *size += Size::ram(500);
        chunk.0.len()
    };
    let address = rig.assets.get(&chunk).map(core::ptr::from_ref);
    drop(rig.assets.pin(&chunk));
    assert_eq!(rig.assets.try_edit(&chunk, grow).unwrap(), 1500);
    assert_eq!(rig.assets.get(&chunk).map(core::ptr::from_ref), address);
    assert_eq!(rig.ram(), 1500);

    let pin = rig.assets.pin(&chunk).unwrap();
    assert_eq!(rig.assets.try_edit(&chunk, grow).unwrap_err().kind(), ErrorKind::InUse);
    assert_eq!(rig.assets.edit(&chunk, grow).unwrap(), 2000);
    rig.settle();
    assert_eq!((pin.0.len(), rig.assets.get(&chunk).unwrap().0.len()), (1500, 2000));
    assert_eq!(rig.ram(), 3500);
    drop(pin);
    rig.settle();
    assert_eq!(rig.ram(), 2000);

    let loading = rig.assets.load::<Chunk>(Request::generated(2));
    assert_eq!(rig.assets.edit(&loading, grow).unwrap_err().kind(), ErrorKind::NotReady);
    let broken = rig.assets.load::<Chunk>(Request::generated(i32::MAX));
    rig.failure(&broken);
    let error = rig.assets.edit(&broken, grow).unwrap_err().to_string();
    assert!(error.contains("the world ends here"), "{error}");
    drop(broken);
    // What has no name is not saved.
    let loose = rig.assets.add(Chunk(Vec::new()), Size::ZERO);
    rig.assets.edit(&loose, grow).unwrap();
    assert!(!rig.assets.is_edited(&loose) && rig.assets.is_edited(&chunk));
    drop((chunk, loading, loose));
    world.rig.assert_empties();
}

/// The player edits every chunk on the way, far faster than the disk takes them.
fn saves_keep_the_budget(backend: &dyn Backend) {
    for chunks in [2, 3, 10] {
        let budget = chunks * CHUNK;
        let mut world = World::new(backend.pool(), budget);
        world.saves.set_bandwidth(20 * CHUNK);
        (0..40).for_each(|at| drop(world.dig(at, 100)));
        assert!((0..40).all(|at| world.first_block(at) == 100));
        assert_eq!(world.rig.assets.stats().saves, 40);
        assert!(world.rig.peak(Memory::Ram) <= budget, "{:?}", world.rig.assets.stats());
        assert!(world.rig.events(Kind::OverBudget).is_empty());
        world.rig.assert_empties();
    }
}

fn a_silent_sink_hangs_nobody(_: &dyn Backend) {
    let mut world = World::new(pool_without_workers(), ROOMY);
    world.saves.set_save_fault(Some(Fault::Silence));
    let held: Vec<_> = (0..40).map(|at| world.dig(at, 100)).collect();
    assert_eq!(world.rig.flush().unwrap_err().kind(), ErrorKind::TimedOut);
    assert_eq!(world.rig.events(Kind::SaveFailed).len(), 40);

    // The saves that it has may still land, and must not land on later ones.
    held.iter().for_each(|chunk| world.rig.assets.edit(chunk, |chunk, _| chunk.dig(101)).unwrap());
    assert_eq!(world.rig.flush().unwrap_err().kind(), ErrorKind::TimedOut);
    world.saves.set_save_fault(None);
    world.rig.frame();
    world.rig.flush().unwrap();
    assert!(held.iter().all(|chunk| World::saved_block(&world.saves, chunk.path()) == Some(101)));
}

fn what_cannot_be_saved_stays(backend: &dyn Backend) {
    let mut rig = Rig::with(backend, &[("a", "say a; part p"), ("b", "b")], |builder| {
        builder.saver(|text: &String, _| match text.as_str() {
            "" => Err("it is empty".into()),
            text => Ok(text.into()),
        })
    });
    let thing = rig.loaded("a");
    let rename = |thing: &mut Thing, _: &mut Size| thing.text = "edited".into();
    rig.assets.try_edit(&thing, rename).unwrap();
    let id = thing.id();
    drop(thing);
    rig.assets.reload("").unwrap();
    rig.assets.evict_unused();
    rig.settle();
    assert_eq!(rig.text(id), "edited");
    assert!(rig.events(Kind::Failed).is_empty(), "its part is not reloaded without it");
    let error = rig.flush().unwrap_err();
    assert!(error.kind() == ErrorKind::NoSaver && error.to_string().contains("Thing"), "{error}");
    assert!(rig.assets.explain(id).unwrap().to_string().contains("cannot be saved"));
    rig.assets.discard_edits(id);

    let text = rig.assets.load::<String>("b");
    rig.wait(&text);
    rig.assets.edit(&text, |text: &mut String, _| text.clear()).unwrap();
    assert!(rig.flush().unwrap_err().to_string().contains("no sink is mounted"));
    rig.assets.mounts().mount_sink("", MemorySource::new()).unwrap();
    assert_eq!(rig.flush().unwrap_err().kind(), ErrorKind::Encode);
    rig.assets.discard_edits(&text);
    drop(text);
    rig.assert_empties();
}

fn nothing_hides_a_save(backend: &dyn Backend) {
    let mut world = World::new(backend.pool(), ROOMY);
    let path = world.dig(5, 100).path().to_string();
    world.rig.settle();
    let mounts = world.rig.assets.mounts().clone();
    mounts.mount("", MemorySource::new().with(&path, "a later mod")).unwrap();
    world.rig.assets.evict_unused();
    world.rig.settle();
    assert_eq!(world.first_block(5), 100);

    // Nor does one world's cache show in the next.
    let other = SimDisk::new(&world.rig.clock);
    let slot = mounts.mount_sink("", other).unwrap();
    assert_eq!(world.first_block(7), 7);
    world.dig(6, 100);
    world.rig.flush().unwrap();
    let path = world.chunk(7).path().to_string();
    world.rig.settle();
    mounts.unmount(slot);
    world.saves.files().insert(&path, &[70]);
    assert_eq!([6, 7].map(|at| world.first_block(at)), [6, 70]);
}

/// Making a mesh takes several frames, and each frame has an edit.
fn meshes_keep_up_with_endless_digging(_: &dyn Backend) {
    let mut world = World::new(pool_without_workers(), ROOMY);
    let chunk = world.chunk(5);
    let rig = &mut world.rig;
    let meshes = [4, 5, 6].map(|at| rig.assets.load::<Mesh>(Request::generated(at)));
    rig.settle();
    let seen = |rig: &Rig| [0, 1, 2].map(|at| rig.assets.get(&meshes[at]).unwrap().0[2 - at]);
    let mut shown = seen(rig);
    for block in 100..200 {
        rig.assets.edit(&chunk, |chunk, _| chunk.dig(block)).unwrap();
        rig.assets.remake_dependents(&chunk);
        rig.clock.advance(FRAME);
        rig.tick();
        // One step of decoding, in one frame of three.
        if block % 3 == 0 {
            rig.pool.pump(Duration::ZERO);
        }
        let before = core::mem::replace(&mut shown, seen(rig));
        let changed = (0..3).filter(|&at| shown[at] != before[at]).count();
        assert!(changed == 0 || changed == 3, "the meshes of one chunk change together");
        assert!(block < 125 || block - shown[1] < 25, "the meshes are stuck at {shown:?}");
    }
    rig.settle();
    assert_eq!(seen(rig), [199; 3]);
    assert_eq!(world.made.take().len(), 5);
}

fn one_file_has_one_history(backend: &dyn Backend) {
    let mut world = World::new(backend.pool(), ROOMY);
    let path = world.dig(5, 100).path().to_string();
    let rig = &mut world.rig;
    rig.write("cave", "0");
    for (spelling, block) in [("Cave", b'1'), ("cave", b'2'), ("CAVE", b'3'), ("Cave", b'4')] {
        let map = rig.assets.load::<Chunk>(spelling);
        assert_eq!(rig.wait(&map).0, [block - 1]);
        rig.assets.edit(&map, |map, _| map.dig(block)).unwrap();
        drop(map);
        rig.settle();
        rig.assets.evict_unused();
        rig.settle();
    }

    // By its path a generated asset would be a second one, so it can only be read.
    let listed = rig.assets.load::<Chunk>(path);
    assert_eq!(rig.wait(&listed).0[0], 100);
    let error = rig.assets.edit(&listed, |chunk, _| chunk.dig(101)).unwrap_err();
    assert!(error.to_string().ends_with("request it by its key"), "{error}");

    let inserted = rig.assets.insert("cave", Chunk(b"5".into()), Size::ZERO);
    rig.assets.edit(&inserted, |map, _| map.dig(b'6')).unwrap();
    rig.assets.discard_edits(&inserted);
    assert_eq!(rig.wait(&inserted).0, b"4");
}

fn every_edit_has_its_own_try(_: &dyn Backend) {
    // A sink that is stuck has all the slots, or all the room, and another is healthy.
    for (stuck, budget) in [(40, ROOMY), (1, CHUNK)] {
        let mut world = World::new(pool_without_workers(), budget);
        let healthy = MemorySource::new();
        world.rig.assets.mounts().mount_sink("maps", healthy.clone()).unwrap();
        world.saves.set_save_fault(Some(Fault::Silence));
        let _held: Vec<_> = (0..stuck).map(|at| world.dig(at, 100)).collect();
        assert!(world.rig.flush().is_err());
        let map = world.rig.assets.insert("maps/a", Chunk(b"a".into()), Size::ZERO);
        world.rig.assets.edit(&map, |map, _| map.dig(b'b')).unwrap();
        world.rig.flush().unwrap_err();
        assert_eq!(healthy.remove("a"), Some("b".into()));
    }

    // The save of an older version fails while the newer one waits for it.
    let mut world = World::new(pool_without_workers(), ROOMY);
    let chunk = world.dig(0, 100);
    world.rig.assets.save_all();
    world.rig.tick();
    world.rig.pool.pump(Duration::MAX);
    world.dig(0, 101);
    world.rig.assets.save_all();
    world.saves.set_save_fault(Some(Fault::Error(ErrorKind::Io)));
    world.saves.advance(MS);
    world.saves.set_save_fault(None);
    world.rig.settle();
    assert_eq!(World::saved_block(&world.saves, chunk.path()), Some(101));
}

fn a_flush_waits_for_room(_: &dyn Backend) {
    let mut world = World::new(pool_without_workers(), 3 * CHUNK);
    let chunk = world.chunk(0);
    let rig = &mut world.rig;
    rig.write("bulky", "scratch 1500; read slow");
    rig.write("slow", "");
    let _bulky = rig.load("bulky");
    rig.frames_until(|rig| rig.ram() > 2 * CHUNK);
    rig.disk.set_latency(SECOND);
    rig.assets.edit(&chunk, |chunk, _| chunk.dig(100)).unwrap();
    rig.flush().unwrap();
    assert!(rig.peak(Memory::Ram) <= 3 * CHUNK);
}

fn a_remake_is_as_urgent_as_its_nearest_mesh(_: &dyn Backend) {
    let mut world = World::new(pool_without_workers(), 10 * ROOMY);
    let chunk = world.chunk(5);
    let rig = &mut world.rig;
    let near = rig.assets.load::<Mesh>(Request::generated(5).priority(10));
    let _far = rig.assets.load::<Mesh>(Request::generated(6).priority(-20));
    rig.settle();
    world.made.take();
    let _backlog: Vec<_> =
        (100..300).map(|at| rig.assets.load::<Chunk>(Request::generated(at))).collect();
    rig.assets.edit(&chunk, |chunk, _| chunk.dig(100)).unwrap();
    rig.assets.remake_dependents(&chunk);
    while rig.assets.get(&near).unwrap().0[1] != 100 {
        rig.tick();
        rig.pool.pump(Duration::ZERO);
    }
    assert!(world.made.take().len() < 50, "it has waited for the backlog");
}

fn optional_meshes_are_remade_in_place(_: &dyn Backend) {
    // Three meshes and their five chunks, and the room that is kept for a save.
    const FULL: u64 = 6 * CHUNK + 3 * MESH;
    let budgets = [[ROOMY, ROOMY], [FULL + MESH, FULL + MESH], [ROOMY, 3 * CHUNK]];
    for [at_first, during_remake] in budgets {
        let mut world = World::new(pool_without_workers(), at_first);
        let chunk = world.chunk(5);
        let rig = &mut world.rig;
        let list = (4..=6).map(Request::<Mesh>::generated).fold(AssetList::new(), AssetList::with);
        let meshes = rig.assets.prefetch(&list, 0);
        rig.settle();
        rig.assets.edit(&chunk, |chunk, _| chunk.dig(100)).unwrap();
        rig.assets.remake_dependents(&chunk);
        rig.tick();
        rig.assets.set_budget(Memory::Ram, during_remake);

        let mut has_flickered = false;
        while !rig.assets.is_idle() {
            rig.frame();
            has_flickered |= !meshes.is_done(&rig.assets);
        }
        assert_eq!(has_flickered, during_remake < ROOMY);
        assert_eq!(rig.events(Kind::OverBudget), [""; 0]);
        assert!(rig.peak(Memory::Ram) <= at_first && rig.ram() <= during_remake);

        rig.assets.set_budget(Memory::Ram, ROOMY);
        rig.settle();
        assert_eq!(rig.assets.get(meshes.members()[1].typed()), Some(&Mesh([4, 100, 6])));
    }
}
