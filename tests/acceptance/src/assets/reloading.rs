//! New values behind the same handles.

use super::rig::{Rig, Texture, Thing};
use crate::{Backend, Case, cases};
use alloc::string::ToString;
use framemill_core::assets::sim::Fault;
use framemill_core::assets::{Request, State};

pub(crate) const CASES: &[Case] =
    cases![reload_swaps_together, reload_reaches_inputs_and_parts, edit_during_load_wins];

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
    assert_eq!(rig.events("reloaded"), ["scene", "material", "texture"]);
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
    rig.decode_until(&b, "waiting for its dependencies");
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
    assert_eq!((rig.text(&a).to_string(), rig.events("reloaded").len()), ("newest".into(), 1));
}
