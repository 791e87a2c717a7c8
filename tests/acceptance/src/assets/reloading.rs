//! New values behind the same handles.

use super::rig::{Gpu, Kind, Rig, Texture, Thing};
use crate::{Backend, Case, cases};
use alloc::format;
use alloc::string::{String, ToString};
use framemill_core::assets::sim::Fault;
use framemill_core::assets::{ErrorKind, Handle, Memory, MemorySource, Request, State};

pub(crate) const CASES: &[Case] = cases![
    reload_swaps_together,
    a_new_cycle_shows_whichever_file_closes_it,
    reload_reaches_inputs_and_parts,
    edit_during_load_wins,
    failed_reload_changes_nothing,
    a_reload_may_lose_what_it_no_longer_uses,
    a_reversed_dependency_is_no_cycle,
    a_wait_after_a_reload_gives_the_new_value,
    a_removed_mount_serves_no_new_request,
    a_replaced_asset_is_not_reloaded_as_well,
    a_released_asset_leaves_its_batch,
];

fn save(rig: &mut Rig, path: &str, text: &str) {
    rig.write(path, text);
    rig.assets.reload(path).unwrap();
}

fn reload_swaps_together(backend: &dyn Backend) {
    let files = [
        ("scene", "say s; gpu 1; upload material"),
        ("material", "say m; gpu 1; ticks 3; upload texture"),
        ("texture", "say 1; gpu 1"),
        ("other", "say o; gpu 1"),
        ("orphan", "say ?; gpu 1; upload late"),
    ];
    let mut rig = Rig::new(backend, &files);
    let handles =
        ["scene", "material", "texture", "other"].map(|path| rig.assets.load::<Texture>(path));
    let texts =
        |rig: &Rig| handles.each_ref().map(|at| rig.assets.get(at).unwrap().text.to_string());
    rig.settle();
    rig.reads();

    save(&mut rig, "texture", "say 2; gpu 1");
    let mut unchanged = 0;
    rig.frames_until(|rig| {
        let is_old = texts(rig) == ["sm1", "m1", "1", "o"];
        unchanged += usize::from(is_old);
        !is_old
    });
    assert!(unchanged > 3);
    assert_eq!(texts(&rig), ["sm2", "m2", "2", "o"]);
    assert_eq!(rig.events(Kind::Reloaded), ["scene", "material", "texture"]);
    assert_eq!(rig.reads().len(), 3);

    for bad in ["nonsense", "say refused", "say 9; upload missing", "say 9; upload scene"] {
        save(&mut rig, "texture", bad);
        rig.settle();
        assert_eq!(texts(&rig), ["sm2", "m2", "2", "o"], "{bad}");
        assert_eq!(rig.assets.state(&handles[2]), State::Ready);
        assert!(rig.assets.error(&handles[2]).is_some());
    }
    save(&mut rig, "texture", "say 3; gpu 1");
    rig.settle();
    assert_eq!(texts(&rig), ["sm3", "m3", "3", "o"]);
    assert!(rig.assets.error(&handles[2]).is_none());

    let orphan = rig.assets.load::<Texture>("orphan");
    rig.settle();
    assert_eq!(rig.assets.state(&orphan), State::Failed);
    save(&mut rig, "late", "say !; gpu 1");
    rig.settle();
    assert_eq!(&*rig.assets.get(&orphan).unwrap().text, "?!");
    let live = rig.gpu.iter().map(|line| if line.starts_with('+') { 1 } else { -1 });
    assert_eq!(live.sum::<i32>(), 6, "every old value was unloaded");
    drop((handles, orphan));
    rig.assert_empties();
}

/// The last to be decoded finds the cycle, and on threads that may be any of them.
fn a_new_cycle_shows_whichever_file_closes_it(_: &dyn Backend) {
    for slow in ["a", "b", "c"] {
        let files = [("a", "need b"), ("b", "need c"), ("c", "")];
        let mut rig = Rig::without_workers(&files, |builder| builder);
        let handles = ["a", "b", "c"].map(|path| rig.loaded(path));
        rig.disk.add_fault(slow, Fault::Error(ErrorKind::Transient));
        save(&mut rig, "c", "need a");
        rig.settle();
        let causes = handles.each_ref().map(|at| Some(rig.assets.error(at)?.root().kind()));
        assert_eq!(causes, [Some(ErrorKind::Cycle); 3], "with {slow} last");
    }
}

fn reload_reaches_inputs_and_parts(backend: &dyn Backend) {
    let files =
        [("d/model", "size 1; read include; part x"), ("d/include", "1"), ("cached", "size 1")];
    let mut rig = Rig::new(backend, &files);
    let part = rig.assets.load(Request::<Thing>::new("d/model").part::<Thing>("x"));
    drop(rig.loaded("cached"));
    save(&mut rig, "d/include", "2");
    rig.settle();
    assert_eq!(rig.text(&part), "2x");

    let whole = rig.loaded("d/model");
    rig.write("d/include", "3");
    rig.assets.reload("d").unwrap();
    rig.settle();
    assert_eq!((rig.text(&whole), rig.text(&part), rig.ram()), ("3", "3x", 12));

    rig.assets.reload("").unwrap();
    rig.settle();
    assert!(!rig.has("cached"), "what nobody needs is dropped instead");
    drop((whole, part));
    rig.assert_empties();
}

fn edit_during_load_wins(backend: &dyn Backend) {
    let mut rig = Rig::new(backend, &[("a", "say old"), ("b", "say old; need slow"), ("slow", "")]);
    rig.disk.add_fault("slow", Fault::Silence);
    let b = rig.load("b");
    rig.tick();
    rig.work();
    rig.decode_until_it_keeps(&b, 0);
    let a = rig.load("a");
    rig.tick();
    save(&mut rig, "a", "say new");
    save(&mut rig, "b", "say new");
    rig.settle();
    assert_eq!((rig.text(&a), rig.text(&b)), ("new", "new"));

    save(&mut rig, "a", "say newer");
    rig.tick();
    save(&mut rig, "a", "say newest");
    rig.settle();
    assert_eq!((rig.text(&a).to_string(), rig.events(Kind::Reloaded).len()), ("newest".into(), 1));
}

/// The texts of a model, its part, its material and the material's texture, as a frame finds them.
fn model_texts(rig: &Rig, model: &Handle<Thing>) -> [String; 4] {
    let needs = &rig.assets.get(model).unwrap().needs;
    let texture = rig.assets.get(needs[1]).unwrap().needs[0];
    [model.id(), needs[0], needs[1], texture].map(|id| rig.text(id).to_string())
}

fn failed_reload_changes_nothing(backend: &dyn Backend) {
    const OLD: [&str; 4] = ["1", "1mesh", "1", "1"];
    const NEW: [&str; 4] = ["2", "2mesh", "2", "2"];
    // Each is a file that is saved badly, what it then holds, and the file whose save mends it.
    let mistakes = [
        ("model", "say 2; part mesh; need material; need brick", "brick"),
        ("model", "say 2; part mesh; nonsense", "model"),
        ("material", "nonsense", "material"),
        ("texture", "nonsense", "texture"),
    ];
    for (spoiled, text, mended) in mistakes {
        let write_all = |rig: &Rig, version: u32| {
            rig.write("model", &format!("say {version}; part mesh; need material"));
            rig.write("material", &format!("say {version}; need texture"));
            rig.write("texture", &format!("say {version}"));
            rig.write("other", &format!("say {version}"));
        };
        let mut rig = Rig::new(backend, &[]);
        write_all(&rig, 1);
        let model = rig.loaded("model");
        let other = rig.loaded("other");

        write_all(&rig, 2);
        rig.write(spoiled, text);
        rig.assets.reload("").unwrap();
        rig.frames_until(|rig| {
            assert_eq!(model_texts(rig, &model), OLD, "with {spoiled} spoiled");
            rig.assets.is_idle()
        });
        assert_eq!(rig.text(&other), "2", "what is not connected swaps by itself");
        let failed = rig.events(Kind::Failed);
        assert!(!failed.is_empty());
        assert!(failed.iter().all(|path| path == spoiled || path == mended), "{failed:?}");
        for path in ["model", "material", "texture"].into_iter().filter(|&path| path != spoiled) {
            assert!(rig.assets.error(rig.assets.find::<Thing>(path).unwrap()).is_none(), "{path}");
        }

        // The manager hears of only one file, and must remember the rest.
        if mended == spoiled {
            write_all(&rig, 2);
        } else {
            rig.write(mended, "");
        }
        rig.assets.reload(mended).unwrap();
        rig.frames_until(|rig| {
            let texts = model_texts(rig, &model);
            assert!(texts == OLD || texts == NEW, "torn: {texts:?}");
            rig.assets.is_idle()
        });
        assert_eq!(model_texts(&rig, &model), NEW, "with {mended} mended");
        assert!(rig.assets.error(&model).is_none());
        drop((model, other));
        rig.assert_empties();
    }
}

fn a_reload_may_lose_what_it_no_longer_uses(backend: &dyn Backend) {
    let files = [("model", "say old; part wheel; need paint"), ("paint", "")];
    let mut rig = Rig::new(backend, &files);
    let model = rig.loaded("model");
    rig.disk.files().remove("paint");
    rig.write("model", "say new");
    rig.assets.reload("").unwrap();
    rig.settle();
    assert_eq!(rig.text(&model), "new");

    let wheel = rig.assets.load(Request::<Thing>::new("model").part::<Thing>("wheel"));
    let paint = rig.load("paint");
    rig.settle();
    assert_eq!([&wheel, &paint].map(|gone| rig.assets.state(gone)), [State::Failed; 2]);
}

fn a_reversed_dependency_is_no_cycle(backend: &dyn Backend) {
    // Which of the two is decoded first goes by name.
    for [first, second] in [["a", "b"], ["b", "a"]] {
        let mut rig = Rig::new(backend, &[(second, "say old")]);
        rig.write(first, &format!("say old; need {second}"));
        let handles = [first, second].map(|path| rig.loaded(path));
        save(&mut rig, first, "say new");
        save(&mut rig, second, &format!("say new; need {first}"));
        rig.settle();
        assert_eq!(handles.each_ref().map(|handle| rig.text(handle)), ["new"; 2]);
        assert!(rig.events(Kind::Failed).is_empty());

        save(&mut rig, first, &format!("say loop; need {second}"));
        rig.settle();
        assert_eq!(handles.each_ref().map(|handle| rig.text(handle)), ["new"; 2]);
        assert!(!rig.events(Kind::Failed).is_empty(), "a real cycle still fails");
    }
}

/// Requests `path` and blocks for it, with no tick before.
fn wait_for_text(rig: &mut Rig, path: &str) -> String {
    let handle = rig.load(path);
    rig.assets.wait(&handle, &mut Gpu(&mut rig.gpu)).unwrap().text.clone()
}

fn a_wait_after_a_reload_gives_the_new_value(backend: &dyn Backend) {
    let files = [("held", "say old"), ("cached", "say old"), ("reader", "read input")];
    let mut rig = Rig::new(backend, &files);
    rig.write("input", "old");
    let _handles = ["held", "reader", "failed"].map(|path| rig.load(path));
    drop(rig.loaded("cached"));
    rig.settle();
    for path in ["held", "cached", "failed"] {
        save(&mut rig, path, "say new");
        assert_eq!(wait_for_text(&mut rig, path), "new", "{path}");
    }
    save(&mut rig, "input", "new");
    assert_eq!(wait_for_text(&mut rig, "reader"), "new");
    save(&mut rig, "held", "nonsense");
    assert_eq!(wait_for_text(&mut rig, "held"), "new", "a bad save leaves the last good value");
    assert_eq!(rig.events(Kind::Failed).last().unwrap(), "held");
}

fn a_removed_mount_serves_no_new_request(backend: &dyn Backend) {
    let pack = |text: &str| {
        let files = MemorySource::new().with("sign", text.to_string());
        ["car", "held", "wheel"]
            .into_iter()
            .fold(files, |files, path| files.with(path, format!("say {text}")))
    };
    for ticks_between in [0, 3] {
        let files = [("garage", "need mod/wheel"), ("shop", "read mod/sign")];
        let mut rig = Rig::new(backend, &files);
        let mount = rig.assets.mounts().mount("mod", pack("van")).unwrap();
        let held = rig.loaded("mod/held");
        drop(["mod/car", "garage", "shop"].map(|path| rig.loaded(path)));
        rig.settle();

        rig.assets.mounts().unmount(mount);
        rig.assets.mounts().mount("mod", pack("bus")).unwrap();
        (0..ticks_between).for_each(|_| rig.tick());
        let [car, garage, shop] = ["mod/car", "garage", "shop"].map(|path| rig.load(path));
        assert!([&car, &garage, &shop].iter().all(|handle| !rig.assets.is_ready(*handle)));
        rig.settle();
        let wheel = rig.assets.get(&garage).unwrap().needs[0];
        assert_eq!([rig.text(&car), rig.text(wheel), rig.text(&shop)], ["bus"; 3]);
        assert_eq!(rig.text(&held), "van", "what is held stays until it is reloaded");
    }
}

/// The new request gets an asset of its own, so a reload of the old one would make a third copy.
fn a_replaced_asset_is_not_reloaded_as_well(backend: &dyn Backend) {
    let pack =
        |text: &str| MemorySource::new().with("car", format!("say {text}; gpu 100; ticks 9"));
    let mut rig = Rig::new(backend, &[]);
    // With no budget, a worker could rightly charge the new value before a tick has freed the old ones.
    rig.assets.set_budget(Memory::Gpu, 200);
    let mount = rig.assets.mounts().mount("", pack("van")).unwrap();
    let old = rig.assets.load::<Texture>("car");
    rig.settle();

    rig.assets.mounts().unmount(mount);
    rig.assets.mounts().mount("", pack("bus")).unwrap();
    rig.assets.reload("car").unwrap();
    rig.frames_until(|rig| rig.peak(Memory::Gpu) == 200);
    drop(old);
    let new = rig.assets.load::<Texture>("car");
    rig.settle();
    assert_eq!(rig.assets.get(&new).unwrap().text.to_string(), "bus");
    assert!(rig.events(Kind::Reloaded).is_empty());
    assert_eq!(rig.peak(Memory::Gpu), 200);
}

/// A camera that moves on lets go of meshes that are being remade, and asks for new ones.
fn a_released_asset_leaves_its_batch(backend: &dyn Backend) {
    for frames in 0..12 {
        let files = [
            ("ground", "say 1"),
            ("behind", "quote ground; gpu 100; upload detail"),
            ("detail", "quote ground; gpu 100"),
            ("slow", "quote ground; ticks 60"),
            ("ahead", "gpu 400"),
        ];
        let mut rig = Rig::with(backend, &files, |builder| builder.budget(Memory::Gpu, 400));
        let behind = rig.assets.load::<Texture>("behind");
        let slow = rig.assets.load::<Texture>("slow");
        rig.settle();

        save(&mut rig, "ground", "say 2");
        (0..frames).for_each(|_| rig.frame());
        drop(behind);
        let _ahead = rig.assets.load::<Texture>("ahead");
        rig.settle();
        assert_eq!(rig.peak(Memory::Gpu), 400, "released after {frames} frames");
        assert_eq!(&*rig.assets.get(&slow).unwrap().text, "2");
        assert_eq!(rig.events(Kind::Reloaded), ["slow", "ground"]);
    }
}
