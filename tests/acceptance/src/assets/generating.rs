//! Assets that code makes from keys, and loaders that await the values of others.

use super::rig::{Builder, Kind, Rig, Texture, Thing};
use super::voxels::{self, CHUNK, Chunk, MESH, Made, Mesh};
use crate::{Backend, Case, cases};
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use framemill_core::assets::{AssetList, BoxError, ErrorKind, Generator, Handle, LoadContext};
use framemill_core::assets::{Memory, Request, Size};

pub(crate) const CASES: &[Case] = cases![
    generated_assets_keep_the_budget,
    generators_fail_clearly,
    generated_assets_are_finished,
    awaited_values_load_side_by_side,
    awaited_values_follow_reloads,
    waits_in_a_circle_name_the_loop,
    a_waiting_loader_gives_up_its_room,
];

fn generated_assets_keep_the_budget(backend: &dyn Backend) {
    urgent_chunks_come_first_and_dropped_ones_never();

    // A flight past 60 meshes, with room for the three in view, their chunks and one more.
    let made = Made::default();
    let budget = 6 * CHUNK + 4 * MESH;
    let set_up = |builder| voxels::generated(builder, &made).budget(Memory::Ram, budget);
    let mut rig = Rig::with(backend, &[], set_up);
    let mut in_view: Vec<Handle<Mesh>> = Vec::new();
    for at in 1..=60 {
        in_view = (at..at + 3).map(|at| rig.assets.load(Request::generated(at))).collect();
        rig.settle();
        let at = at as u8;
        assert_eq!(rig.assets.get(&in_view[0]), Some(&Mesh([at - 1, at, at + 1])));
    }
    let mut made = made.take();
    made.sort_unstable();
    assert!(made.into_iter().eq(0..=63), "three meshes need each chunk, which is made once");
    assert!(rig.peak(Memory::Ram) <= budget && rig.assets.stats().evictions > 100);
    assert!(rig.reads().is_empty(), "what is never saved is not looked for");

    let chunk = rig.assets.find::<Chunk>(Request::generated(63)).unwrap();
    let explanation = rig.assets.explain(chunk).unwrap();
    assert!(explanation.path.starts_with("Chunk/63~"), "{explanation}");
    assert_eq!(explanation.kept_by[0].as_str(), in_view[2].path());
    assert_eq!(explanation.size, Size::ram(CHUNK));
    drop(in_view);
    rig.assert_empties();
}

fn urgent_chunks_come_first_and_dropped_ones_never() {
    let made = Made::default();
    let mut rig = Rig::without_workers(&[], |builder| voxels::generated(builder, &made));
    let load = |at, priority| rig.assets.load::<Chunk>(Request::generated(at).priority(priority));
    let mut chunks: Vec<_> = (0..6).map(|at| load(at, at)).collect();
    assert_eq!(load(3, 0), chunks[3]);
    rig.tick();
    chunks[0].set_priority(9);
    chunks.remove(2);
    rig.tick();
    rig.settle();
    assert_eq!(made.take(), [0, 5, 4, 3, 1]);

    // An optional one has only the room that is left.
    rig.assets.set_budget(Memory::Ram, 7 * CHUNK);
    let mut list = AssetList::new();
    (10..20).for_each(|at| list.push::<Chunk>(Request::generated(at)));
    let ahead = rig.assets.prefetch(&list, 0);
    rig.settle();
    assert_eq!(ahead.members().iter().filter(|&&id| rig.assets.is_ready(id)).count(), 2);
    assert_eq!(rig.peak(Memory::Ram), 7 * CHUNK);
}

fn generators_fail_clearly(backend: &dyn Backend) {
    let mut rig = Rig::with(backend, &[], |builder| voxels::generated(builder, &Made::default()));
    let error = rig.failure(&rig.assets.load::<Chunk>(Request::generated(7_u8)));
    assert_eq!(error.kind(), ErrorKind::NoLoader);
    assert!(error.to_string().contains("u8; there is one for a key of type i32"), "{error}");

    let error = rig.failure(&rig.assets.load::<Mesh>(Request::generated(i32::MAX - 1)));
    assert!(error.path().starts_with("Mesh/") && error.root().path().starts_with("Chunk/"));
    assert!(error.to_string().ends_with("the world ends here"), "{error}");
    rig.assert_empties();

    let set_up = |builder| {
        voxels::generated(builder, &Made::default()).saver(|chunk: &Chunk, _| Ok(chunk.0.clone()))
    };
    let mut rig = Rig::with(backend, &[], set_up);
    let error = rig.failure(&rig.assets.load::<Chunk>(Request::generated(0)));
    assert!(error.to_string().contains("no loader reads it back"), "{error}");
}

/// Makes a thing of the text in a file.
struct Signs;

impl Generator for Signs {
    type Key = String;
    type Asset = Thing;

    async fn generate(&self, name: &String, cx: &mut LoadContext) -> Result<Thing, BoxError> {
        let mut thing = Thing::default();
        thing.text = String::from_utf8(cx.read(name).await?.into_vec())?;
        Ok(thing)
    }
}

fn generated_assets_are_finished(backend: &dyn Backend) {
    let mut rig = Rig::with(backend, &[("north", "Harbour")], |builder| builder.generator(Signs));
    let sign = rig.assets.load::<Texture>(Request::generated(String::from("north")));
    assert_eq!(&*rig.wait(&sign).text, "Harbour");

    rig.write("north", "Castle");
    rig.assets.reload("north").unwrap();
    rig.settle();
    assert_eq!(rig.gpu, ["+Harbour", "+Castle", "-Harbour"]);
}

fn awaited_values_load_side_by_side(_: &dyn Backend) {
    let files = [("top", "need a; need b; quote a; quote b"), ("a", "say A"), ("b", "say B")];
    let mut rig = Rig::without_workers(&files, |builder| builder);
    let top = rig.load("top");
    rig.frames_until(|rig| rig.disk.reads() > 1);
    assert_eq!(rig.reads(), ["top", "a", "b"]);
    let explanation = rig.assets.explain(&top).unwrap().to_string();
    assert!(explanation.contains("awaiting the value of a dependency: a;"), "{explanation}");
    assert_eq!(rig.wait(&top).text, "AB");

    // One that is dropped while it waits takes its dependencies with it.
    rig.write("slow", "quote c");
    rig.write("c", "say C");
    let slow = rig.load("slow");
    rig.frames_until(|rig| rig.reads().contains(&"c".into()));
    drop((top, slow));
    rig.tick();
    rig.settle();
    assert!(!rig.has("c"));
    rig.assert_empties();
}

fn awaited_values_follow_reloads(backend: &dyn Backend) {
    let files = [("top", "quote mid"), ("mid", "say <; quote leaf; say >"), ("leaf", "say 0")];
    let mut rig = Rig::new(backend, &files);
    let top = rig.loaded("top");
    let leaf = rig.loaded("leaf");
    for version in 1..20 {
        rig.write("leaf", &alloc::format!("say {version}"));
        rig.assets.reload("leaf").unwrap();
        rig.frames_until(|rig| {
            assert_eq!(rig.text(&top), alloc::format!("<{}>", rig.text(&leaf)));
            rig.text(&leaf) == version.to_string()
        });
    }
    assert!(rig.events(Kind::Failed).is_empty());
}

fn waits_in_a_circle_name_the_loop(backend: &dyn Backend) {
    let circles: [&[(&str, &str)]; 5] = [
        &[("a", "quote a")],
        &[("a", "quote b"), ("b", "quote c"), ("c", "quote a")],
        &[("a", "quote b"), ("b", "need a")],
        // A part waits for its whole to be decoded.
        &[("a", "part p; quote a#p")],
        &[("a", "quote b#p"), ("b", "quote a; part p")],
    ];
    for files in circles {
        for &(first, _) in files {
            let mut rig = Rig::new(backend, files);
            let error = rig.error_of(first);
            assert_eq!(error.root().kind(), ErrorKind::Cycle, "{error}");
            let text = error.root().to_string();
            let (_, names) = text.split_once("dependency cycle: ").unwrap();
            let is_named = |&(name, _): &(&str, &str)| names.split(" -> ").any(|it| it == name);
            assert!(files.iter().all(is_named), "{text}");
            rig.assert_empties();
        }
    }
}

fn a_waiting_loader_gives_up_its_room(backend: &dyn Backend) {
    let files = [("top", "scratch 600; quote leaf"), ("leaf", "scratch 600; size 100; say leaf")];
    let set_up = |builder: Builder| builder.budget(Memory::Ram, 800).strict_budget(true);
    let mut rig = Rig::with(backend, &files, set_up);
    let top = rig.load("top");
    assert_eq!(rig.wait(&top).text, "leaf");
    assert!(rig.peak(Memory::Ram) <= 800);
}
