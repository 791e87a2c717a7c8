//! The server and pins, on threads that run while the owner ticks.

use crate::Planted;
use crate::gate::Gate;
use framemill::Pool;
use framemill::assets::sim::{SimClock, SimDisk};
use framemill::assets::{
    AssetError, AssetServer, Assets, ErrorKind, Memory, MemorySource, Request,
};
use framemill::assets::{AssetList, Size, State};
use framemill_acceptance::assets::rig::{Script, Thing};
use framemill_acceptance::assets::voxels::{self, CHUNK, Chunk, Made, Mesh};
use framemill_acceptance::tools::Dice;
use framemill_acceptance::{Backend, Case, cases};
use std::panic::{self, AssertUnwindSafe};
use std::thread;
use std::time::Duration;

pub(crate) const CASES: &[Case] = cases![
    server_works_from_any_thread,
    threads_never_see_half_an_edit,
    threads_never_see_half_a_reload,
    requests_race_with_the_end,
    a_pin_waits_out_an_edit_that_panics,
];

fn frame(pool: &Pool, assets: &mut Assets) {
    pool.pump(Duration::ZERO);
    assets.tick(&mut ());
    thread::yield_now();
}

/// Requests chunks at random under a budget that keeps evicting them.
fn wander(server: &AssetServer, seed: u64) -> Result<(), AssetError> {
    let mut dice = Dice(seed);
    for _ in 0..200 {
        let at = dice.below(30) as i32;
        let chunk = server.load::<Chunk>(Request::generated(at))?;
        chunk.set_priority(dice.below(5) as i32);
        if dice.below(4) == 0 {
            continue;
        }
        let was_ready = server.state(&chunk)? == State::Ready;
        assert!(server.pin(&chunk)?.is_some() || !was_ready, "a held asset went away");
        assert_eq!(server.wait(&chunk)?.0, [at as u8; CHUNK as usize]);
    }
    Ok(())
}

fn server_works_from_any_thread(backend: &dyn Backend) {
    let pool = backend.pool();
    let files = MemorySource::new().with("song", "first");
    let builder = Assets::builder(&pool).mount("", files.clone()).budget(Memory::Ram, 14 * CHUNK);
    let mut assets = voxels::generated(builder, &Made::default()).build();

    let threads = [1, 2].map(|seed| {
        let server = assets.server();
        thread::spawn(move || wander(&server, seed))
    });
    let server = assets.server();
    let job = pool.spawn_future(0, async move {
        for at in 1..60 {
            let mesh = server.load::<Mesh>(Request::generated(at))?;
            assert_eq!(server.pin_when_ready(&mesh).await?.0[1], at as u8);
        }
        Ok::<_, AssetError>(())
    });
    let job = job.unwrap();
    while !(job.is_finished() && threads.iter().all(|thread| thread.is_finished())) {
        frame(&pool, &mut assets);
    }
    job.wait().unwrap().unwrap();
    threads.into_iter().for_each(|thread| thread.join().unwrap().unwrap());
    assert!(assets.stats().evictions > 50);
    assets.evict_unused();
    assets.wait_until_idle(&mut ()).unwrap();

    // An audio thread plays on through a reload, and then through the end of the manager.
    let server = assets.server();
    let step = Gate::default();
    thread::scope(|scope| {
        let audio = scope.spawn(|| {
            let song = server.load::<String>("song").unwrap();
            let first = server.wait(&song).unwrap();
            step.raise();
            step.wait_for(2);
            let second = server.wait(&song).unwrap();
            let never = server.load::<String>("never").unwrap();
            step.raise();
            let error = server.wait(&never).unwrap_err();
            (format!("{} {}", *first, *second), error.kind())
        });
        while step.count() < 1 {
            frame(&pool, &mut assets);
        }
        files.insert("song", "the second");
        assets.reload("song").unwrap();
        assets.wait_until_idle(&mut ()).unwrap();
        assert_eq!((assets.stats().charged, assets.stats().pinned), (Size::ram(15), Size::ram(5)));
        // With no more ticks, this disk never answers the last request.
        assets.mounts().mount("", SimDisk::new(&SimClock::new())).unwrap();
        step.meet(3);
        drop(assets);
        assert_eq!(audio.join().unwrap(), ("first the second".into(), ErrorKind::Closed));
    });
}

fn threads_never_see_half_an_edit(backend: &dyn Backend) {
    let pool = backend.pool();
    let saves = MemorySource::new();
    let builder = voxels::generated(Assets::builder(&pool), &Made::default());
    let mut assets = voxels::saved(builder).mount_sink("", saves.clone()).build();
    let chunk = assets.load::<Chunk>(Request::generated(0));
    let mesh = assets.load::<Mesh>(Request::generated(0));
    assets.wait_until_idle(&mut ()).unwrap();

    let server = assets.server();
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut last = 0;
            while last < 250 {
                let version = server.wait(&chunk).unwrap();
                assert!(version.0[0] >= last);
                last = version.0[0];
                thread::yield_now();
                assert!(version.0.iter().all(|&block| block == last));
            }
        });
        for block in 1..=250 {
            assets.edit(&chunk, |chunk: &mut Chunk, _| chunk.0.fill(block)).unwrap();
            assets.remake_dependents(&chunk);
            assets.save_all();
            frame(&pool, &mut assets);
        }
    });
    assets.flush(&mut ()).unwrap();
    assert_eq!(assets.wait(&mesh, &mut ()).unwrap().0[1], 250);
    assert_eq!(*saves.remove(chunk.path()).unwrap(), [250; CHUNK as usize]);
    assets.wait_until_idle(&mut ()).unwrap();
    assert_eq!(assets.stats().pinned, Size::ZERO);
}

fn threads_never_see_half_a_reload(backend: &dyn Backend) {
    const VERSIONS: u32 = 300;
    let pool = backend.pool();
    let files = MemorySource::new().with("top", "quote leaf").with("leaf", "say 0");
    let mut assets = Assets::builder(&pool).mount("", files.clone()).loader(Script).build();
    let [top, leaf] = ["top", "leaf"].map(|path| assets.load::<Thing>(path));
    assets.wait_until_idle(&mut ()).unwrap();

    let server = assets.server();
    thread::scope(|scope| {
        scope.spawn(|| {
            let version =
                |thing| server.pin::<Thing>(thing).unwrap().unwrap().text.parse::<u32>().unwrap();
            while version(&top) < VERSIONS {
                assert!(version(&top) <= version(&leaf) && version(&leaf) <= version(&top));
                thread::yield_now();
            }
        });
        for version in 1..=VERSIONS {
            files.insert("leaf", format!("say {version}"));
            assets.reload("leaf").unwrap();
            assets.wait_until_idle(&mut ()).unwrap();
        }
    });
}

fn requests_race_with_the_end(backend: &dyn Backend) {
    let pool = backend.pool();
    let list = AssetList::new().with::<String>("a").with::<String>("b");
    for _ in 0..50 {
        let mut assets = Assets::new(&pool, SimDisk::new(&SimClock::new()));
        // From then on a request looks at the load of an asset that nobody holds.
        assets.mounts().unmount(assets.mounts().mount("", MemorySource::new()).unwrap());
        let server = assets.server();
        let group = assets.load_group(&list, 0);
        assets.tick(&mut ());
        drop(group);
        let step = Gate::default();
        thread::scope(|scope| {
            let requests = scope.spawn(|| {
                step.raise();
                std::iter::repeat_with(|| server.load_group(&list, 0)).find_map(Result::err)
            });
            step.wait_for(1);
            drop(assets);
            assert_eq!(requests.join().unwrap().unwrap().kind(), ErrorKind::Closed);
        });
    }
}

fn a_pin_waits_out_an_edit_that_panics(backend: &dyn Backend) {
    let mut assets = Assets::builder(&backend.pool()).build();
    let score = assets.insert("score", 1, Size::ZERO);
    let server = assets.server();
    let step = Gate::default();
    thread::scope(|scope| {
        let reader = scope.spawn(|| {
            step.wait_for(1);
            assert!(server.pin(&score).unwrap().is_none());
            step.raise();
            *server.wait(&score).unwrap()
        });
        let edit = AssertUnwindSafe(|| {
            assets.edit::<_, ()>(&score, |score, _| {
                step.meet(2);
                *score = 2;
                panic::panic_any(Planted(0))
            })
        });
        assert!(panic::catch_unwind(edit).is_err());
        assert_eq!(reader.join().unwrap(), 2);
    });
    assert!(assets.is_edited(&score));
    assets.discard_edits(&score);
}
