//! The server and pins on one thread, and what the manager tells of one asset.

use super::rig::{Gpu, Kind, Rig, Texture, Thing};
use crate::{Backend, Case, cases};
use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::task::{Context, Poll, Waker};
use framemill_core::assets::{AssetError, AssetList, ErrorKind, Event, Memory, Size, State};

pub(crate) const CASES: &[Case] = cases![
    futures_await_the_server,
    the_server_ends_with_its_manager,
    pins_keep_one_version,
    pins_hang_no_load,
    progress_of_one_asset_never_falls,
    events_name_the_type,
];

fn futures_await_the_server(backend: &dyn Backend) {
    let mut rig = Rig::new(backend, &[("a", "say a; need b"), ("b", "say b"), ("c", "need gone")]);
    let server = rig.assets.server();
    let job = rig.pool.spawn_future(0, async move {
        let a = server.load::<Thing>("a")?;
        let b = server.pin_when_ready(&a).await?.needs[0];
        assert_eq!((server.state(b)?, server.progress(&a)?), (State::Ready, 1.0));
        assert_eq!(server.pin(b)?.unwrap().text, "b");
        assert!(server.pin(b.untyped().typed::<String>()).is_err());
        // A texture is not `Send`, but can be waited for.
        server.ready(&server.load::<Texture>("b")?).await?;

        let group =
            server.load_group(&AssetList::new().with::<Thing>("c").with::<Thing>("a"), 0)?;
        let error = server.group_ready(&group).await.unwrap_err();
        assert_eq!(server.state(group.members()[0])?, State::Failed);
        Ok::<_, AssetError>(error)
    });
    let job = job.unwrap();
    rig.frames_until(|_| job.is_finished());
    assert_eq!(job.wait().unwrap().unwrap().root().path(), "gone");

    let server = rig.assets.server();
    let late = server.load::<Thing>("late").unwrap();
    assert_eq!(server.wait(&late).unwrap_err().kind(), ErrorKind::Unsupported, "nobody would tick");
    drop(late);
    rig.assert_empties();
}

fn the_server_ends_with_its_manager(backend: &dyn Backend) {
    for shuts_down in [false, true] {
        let mut rig = Rig::new(backend, &[("a", "say a")]);
        let server = rig.assets.server();
        let a = rig.loaded("a");
        let never = server.load::<Thing>("never").unwrap();
        let job = rig.pool.spawn_future(0, server.ready(&never)).unwrap();
        let mut unpolled = Box::pin(server.pin_when_ready(&a));
        rig.pool.pump(core::time::Duration::MAX);

        let Rig { assets, pool: _pool, mut gpu, .. } = rig;
        if shuts_down {
            assets.shutdown(&mut Gpu(&mut gpu));
        } else {
            drop(assets);
        }
        let Poll::Ready(late) = unpolled.as_mut().poll(&mut Context::from_waker(Waker::noop()))
        else {
            panic!("it waits for a manager that is gone");
        };
        let errors = [
            job.wait().unwrap().err(),
            late.err(),
            server.load::<Thing>("a").err(),
            server.prefetch(&AssetList::new(), 0).err(),
            server.state(&a).err(),
            server.pin(&a).err(),
            server.wait(&a).err(),
            server.stats().err(),
        ];
        assert!(errors.iter().all(|error| error.as_ref().unwrap().kind() == ErrorKind::Closed));
    }
}

fn pins_keep_one_version(backend: &dyn Backend) {
    let mut rig = Rig::new(backend, &[("a", "heap 1000; say first")]);
    let a = rig.loaded("a");
    let first = rig.assets.pin(&a).unwrap();
    rig.write("a", "heap 2000; say second");
    rig.assets.reload("a").unwrap();
    rig.settle();
    let second = rig.assets.pin(&a).unwrap();
    drop(a);
    rig.assets.evict_unused();
    rig.settle();
    assert_eq!(rig.events(Kind::Evicted), ["a"]);
    assert_eq!([&*first.text, &*second.text], ["first", "second"]);
    assert_eq!((rig.ram(), rig.assets.stats().pinned), (3000, Size::ram(3000)));

    let copy = first.clone();
    drop(first);
    rig.tick();
    assert_eq!(rig.ram(), 3000);
    drop(copy);
    assert_eq!(rig.ram(), 3000, "only a tick frees");
    rig.tick();
    assert_eq!((rig.ram(), rig.assets.stats().pinned), (2000, Size::ram(2000)));

    let a = rig.loaded("a");
    let third = rig.assets.pin(&a).unwrap();
    drop(rig);
    assert_eq!([&*second.text, &*third.text], ["second", "second"]);
}

/// A pin may never be dropped, so no load may count on its room.
fn pins_hang_no_load(backend: &dyn Backend) {
    let files = [("a", "size 600"), ("b", "size 300"), ("c", "size 300"), ("d", "size 600")];
    let mut rig = Rig::with_ram(backend, &files, 1000);
    let a = rig.loaded("a");
    let pin = rig.assets.pin(&a).unwrap();
    drop(a);
    for path in ["b", "c", "b", "c"] {
        rig.loaded(path);
    }
    assert!(rig.peak(Memory::Ram) <= 1000);
    rig.loaded("d");
    assert_eq!(rig.events(Kind::OverBudget).len(), 1);
    drop(pin);
    rig.assert_empties();
}

fn progress_of_one_asset_never_falls(_: &dyn Backend) {
    let files = [("level", "need a; need b"), ("a", ""), ("b", "need more")];
    let mut rig = Rig::without_workers(&files, |builder| builder.max_reads(1));
    rig.write("more", &(0..20).map(|leaf| format!("need {leaf};")).collect::<String>());
    (0..20).for_each(|leaf| rig.write(&format!("{leaf}"), ""));
    let level = rig.load("level");
    let mut seen = Vec::new();
    rig.frames_until(|rig| {
        seen.push(rig.assets.progress(&level));
        assert_eq!(seen.last() == Some(&1.0), rig.assets.is_ready(&level));
        rig.assets.is_ready(&level)
    });
    assert!(seen[0] == 0.0 && seen.is_sorted(), "{seen:?}");
    seen.dedup();
    assert!(seen.len() > 8, "{seen:?}");
}

fn events_name_the_type(backend: &dyn Backend) {
    let mut rig = Rig::new(backend, &[("a", "say a")]);
    let thing = rig.loaded("a").id();
    let text = rig.assets.load::<String>("a");
    let missing = rig.assets.load::<Texture>("missing");
    rig.assets.evict_unused();
    rig.settle();
    let events: Vec<Event> = rig.assets.events().collect();
    assert!(events.iter().filter_map(Event::asset::<Thing>).eq([thing, thing]));
    assert!(events.iter().filter_map(Event::asset::<String>).eq([text.id()]));
    let failed = events.iter().find_map(|event| match event {
        Event::Failed { id, asset_type, .. } => Some((*id, asset_type.name())),
        _ => None,
    });
    assert_eq!(failed, Some((missing.id().untyped(), core::any::type_name::<Texture>())));
}
