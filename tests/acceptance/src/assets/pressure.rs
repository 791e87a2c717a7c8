//! Tight budgets with loads that take time: awaiting loaders, slow devices, parts and reloads.

use super::rig::{FRAME, Kind, Rig, Texture, Thing};
use crate::{Backend, Case, cases};
use alloc::format;
use alloc::vec;
use alloc::vec::Vec;
use core::time::Duration;
use framemill_core::assets::{AssetList, Assets, BoxError, Bytes, LoadContext, Loader, Memory};
use framemill_core::assets::{MemorySource, Request, Size, State};
use framemill_core::jobs::Spawner;

pub(crate) const CASES: &[Case] = cases![
    prefetches_do_not_evict_each_other_for_ever,
    awaiting_loaders_keep_the_budget,
    a_reload_that_fits_keeps_the_budget,
    a_reload_of_models_that_fits_keeps_the_budget,
    waiting_parts_keep_the_budget,
];

/// The two do not fit together, and the device takes a few ticks to upload or unload either.
fn prefetches_do_not_evict_each_other_for_ever(_: &dyn Backend) {
    for (ticks, unload_ticks) in [(1, 0), (3, 0), (1, 2), (3, 2), (4, 1), (4, 3), (5, 4)] {
        for (head_start, declared) in (0..6).flat_map(|frames| [(frames, 0), (frames, 90)]) {
            let mut rig = Rig::without_workers(&[], |builder| builder.budget(Memory::Gpu, 100));
            rig.disk.set_latency(Duration::ZERO);
            let device = format!("ticks {ticks}; unload_ticks {unload_ticks}");
            rig.write("far", &format!("size 20; gpu 20; {device}"));
            rig.write("near", &format!("size 90; gpu 90; {device}"));
            let _far = rig.assets.prefetch(&AssetList::new().with::<Texture>("far"), 0);
            rig.run_frames(head_start, FRAME);
            let request = Request::<Texture>::new("near").size(Size::gpu(declared));
            let near = rig.assets.prefetch(&AssetList::new().with(request), 5);
            rig.run_frames(60, FRAME);

            let case = format!("{device}; {head_start} frames ahead; {declared} declared");
            assert_eq!(near.state(&rig.assets), State::Ready, "{case}");
            assert!(rig.assets.is_idle() && rig.most_reads_of_a_file() <= 3, "{case}");
            assert!(rig.peak(Memory::Gpu) <= 100, "{case}");
        }
    }
}

fn awaiting_loaders_keep_the_budget(backend: &dyn Backend) {
    const SCRATCH: usize = 200_000;
    const BUDGET: usize = SCRATCH * 8 / 5;

    /// Holds its scratch memory while a job runs.
    struct Baker(Spawner);

    impl Loader for Baker {
        type Asset = u8;

        async fn load(&self, _: Bytes, cx: &mut LoadContext) -> Result<u8, BoxError> {
            cx.reserve(Size::ram(SCRATCH as u64)).await?;
            let scratch = core::hint::black_box(vec![1_u8; SCRATCH]);
            // At a low priority, every other decode would like to start before the job does.
            self.0.spawn(-1, |_| ()).map_err(|_| "refused")?.await?;
            cx.set_size(Size::ram(1));
            Ok(scratch[0])
        }
    }

    for is_strict in [false, true] {
        let pool = backend.pool();
        let files =
            (0..20).fold(MemorySource::new(), |files, at| files.with(&format!("{at}"), "x"));
        let builder = Assets::builder(&pool).mount("", files).loader(Baker(pool.spawner()));
        let mut assets =
            builder.budget(Memory::Ram, BUDGET as u64).strict_budget(is_strict).build();
        let heap_before = backend.heap().live();
        backend.heap().reset_peak();
        let handles: Vec<_> = (0..20).map(|at| assets.load::<u8>(format!("{at}"))).collect();
        while !assets.is_idle() {
            // One step, so that ticks also come while a loader is suspended.
            pool.pump(Duration::ZERO);
            assets.tick(&mut ());
        }
        assert!(handles.iter().all(|handle| assets.is_ready(handle)));
        assert!(assets.stats().peak.get(Memory::Ram) <= BUDGET as u64, "{:?}", assets.stats());
        assert!(backend.heap().peak() - heap_before < 2 * SCRATCH, "two had their scratch at once");
    }
}

fn a_reload_that_fits_keeps_the_budget(backend: &dyn Backend) {
    const HELD: u64 = 6;
    // Both versions of each, and the scratch and the file of one load.
    const BUDGET: u64 = 2 * HELD * 1_000 + 2_000 + 100;
    for is_strict in [false, true] {
        let mut rig =
            Rig::with(backend, &[], |b| b.budget(Memory::Ram, BUDGET).strict_budget(is_strict));
        // They form a chain, and so one batch, whose old values all stay until its end.
        let write_held = |rig: &Rig, text: &str| {
            for at in 0..HELD {
                let need = if at == 0 { "".into() } else { format!("need {}", at - 1) };
                let script = format!("say {text}; scratch 2000; read empty; size 1000; {need}");
                rig.write(&format!("held/{at}"), &script);
            }
        };
        rig.write("held/empty", "");
        write_held(&rig, "old");
        let held: Vec<_> = (0..HELD).map(|at| rig.loaded(&format!("held/{at}"))).collect();

        // What is cached or optional fills the room that the new versions need.
        let mut list = AssetList::new();
        for at in 0..4 {
            rig.write(&format!("cached{at}"), "size 1000");
            drop(rig.loaded(&format!("cached{at}")));
            rig.write(&format!("optional{at}"), "size 1000");
            list.push::<Thing>(format!("optional{at}"));
        }
        let _prefetch = rig.assets.prefetch(&list, 10);
        rig.settle();

        write_held(&rig, "new");
        rig.assets.reload("held").unwrap();
        rig.settle();
        assert!(held.iter().all(|handle| rig.text(handle) == "new"));
        assert!(rig.peak(Memory::Ram) <= BUDGET, "{:?}", rig.assets.stats());
        assert!(rig.events(Kind::OverBudget).is_empty());
    }
}

/// Here the two versions are in graphics memory, and RAM has room for only one load.
fn a_reload_of_models_that_fits_keeps_the_budget(backend: &dyn Backend) {
    const MODELS: u64 = 3;
    const RAM: u64 = 1_500;
    const GPU: u64 = 2 * MODELS * 1_000 + 2 * 100;
    for is_strict in [false, true] {
        let mut rig = Rig::with(backend, &[], |builder| {
            builder.budget(Memory::Ram, RAM).budget(Memory::Gpu, GPU).strict_budget(is_strict)
        });
        let write_all = |rig: &Rig, version: u32| {
            rig.write("texture", "size 1000; gpu 100; ticks 3; unload_ticks 3");
            for at in 0..MODELS {
                rig.write(&format!("{at}"), &format!("say {version}; upload texture; mesh 1000"));
            }
        };
        write_all(&rig, 0);
        let models: Vec<_> = (0..MODELS).map(|at| rig.loaded(&format!("{at}"))).collect();
        // Each save comes at a later stage of the reload before it, whose work is thrown away.
        for version in 1..=12 {
            write_all(&rig, version);
            rig.assets.reload("").unwrap();
            rig.run_frames(version as usize, FRAME);
        }
        rig.settle();
        assert!(models.iter().all(|model| rig.text(model) == "12"));
        assert!(rig.peak(Memory::Ram) <= RAM && rig.peak(Memory::Gpu) <= GPU);
        assert!(rig.events(Kind::Failed).is_empty());
    }
}

/// A decoded mesh waits in RAM for its texture, which cannot be decoded until that RAM is free.
fn waiting_parts_keep_the_budget(backend: &dyn Backend) {
    const MODELS: u64 = 6;
    const RAM: u64 = 1_500;
    for (is_strict, is_part_alone) in [(false, false), (true, false), (false, true), (true, true)] {
        let mut rig = Rig::with(backend, &[], |builder| {
            let builder = builder.budget(Memory::Ram, RAM).budget(Memory::Gpu, MODELS * 1_100);
            builder.strict_budget(is_strict)
        });
        let mut list = AssetList::new();
        for at in 0..MODELS {
            rig.write(&format!("model{at}"), &format!("upload texture{at}; mesh 1000"));
            rig.write(&format!("texture{at}"), "size 1000; gpu 100; ticks 2");
            let model = Request::<Thing>::new(format!("model{at}"));
            if is_part_alone {
                list.push(model.part::<Texture>("mesh"));
            } else {
                list.push(model);
            }
        }
        let group = rig.assets.load_group(&list, 0);
        rig.settle();
        let errors: Vec<_> = group.errors(&rig.assets).collect();
        assert_eq!(group.state(&rig.assets), State::Ready, "{errors:?}");
        assert!(rig.peak(Memory::Ram) <= RAM, "{:?}", rig.assets.stats());
        assert!(rig.most_reads_of_a_file() <= MODELS as usize);
        drop(group);
        rig.assert_empties();
    }
}
