//! framemill as a guest: on the host's threads, with the host's data.

use super::pool_of;
use crate::gate::Gate;
use framemill::PoolBuilder;
use framemill::assets::{Assets, BoxError, FinishContext, Finisher, Host, MemorySource, Size};
use framemill::graph::Graph;
use framemill::jobs::Config;
use framemill_acceptance::{Backend, Case, cases};
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

pub(crate) const CASES: &[Case] = cases![embeds_in_host_engine, lent_threads_work_for_good];

struct World {
    positions: Vec<f32>,
}

struct Renderer {
    drawn: Rc<f32>,
}

impl Host for Renderer {
    type Lent<'frame> = Self;
}

/// Not `Send`: it shares a value with the renderer.
struct Caption(String, Rc<f32>);

struct Typesetter;

impl Finisher<Renderer> for Typesetter {
    type Input = (String, Option<usize>);
    type Asset = Caption;

    fn size(&self, _: &Self::Input) -> Size {
        Size::gpu(1)
    }

    fn finish(
        &mut self,
        renderer: &mut Renderer,
        (text, rayon_thread): Self::Input,
        _: &FinishContext<'_>,
    ) -> Result<Caption, BoxError> {
        assert!(rayon_thread.is_some(), "it was decoded by a helper");
        Ok(Caption(text, renderer.drawn.clone()))
    }
}

fn embeds_in_host_engine(_: &dyn Backend) {
    let host = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let config = Config::new().helpers(2, move |helper| host.spawn(move || helper.help()));
    let (pool, started) = PoolBuilder::new().workers(0).config(config).build_with_report().unwrap();
    assert!(started.cores().is_empty(), "no thread of ours");

    let mut graph = Graph::builder();
    let (world, renderer) = (graph.key::<World>("world"), graph.key::<Renderer>("renderer"));
    graph.node("move").run(world.write(), |pool, world| {
        let (all_three, on_rayon) = (Gate::default(), AtomicUsize::new(0));
        pool.for_each(&mut world.positions, 1, |x| {
            all_three.meet(3);
            on_rayon.fetch_add(usize::from(rayon::current_thread_index().is_some()), SeqCst);
            *x += 1.0;
        });
        assert_eq!(on_rayon.into_inner(), 2);
    });
    let access = (world.read(), renderer.write());
    graph.node("draw").after("move").run_on_caller(access, |_, (world, renderer)| {
        renderer.drawn = Rc::new(world.positions.iter().sum());
    });
    let mut graph = graph.build().unwrap();
    let (mut own, mut gpu) = (World { positions: vec![0.0; 3] }, Renderer { drawn: Rc::new(0.0) });
    for frame in 0..200 {
        graph.frame().lend(world, &mut own).lend(renderer, &mut gpu).run(&pool).unwrap();
        // Sometimes long enough for the helpers to leave.
        thread::sleep(Duration::from_micros(frame % 20 * 5));
    }
    assert_eq!(*gpu.drawn, 600.0);

    let files = MemorySource::new().with("title.txt", "Mill");
    let assets = Assets::builder_for::<Renderer>(&pool).mount("", files).finisher(Typesetter);
    let decode = |bytes: framemill::assets::Bytes| {
        Ok((String::from_utf8(bytes.into_vec())?, rayon::current_thread_index()))
    };
    let mut assets = assets.loader_fn(decode).build();
    let title = assets.load::<Caption>("title.txt");
    while assets.get(&title).is_none() {
        assert!(assets.error(&title).is_none(), "{:?}", assets.error(&title));
        assets.tick(&mut gpu);
        thread::yield_now();
    }
    let Caption(text, drawn) = assets.get(&title).unwrap();
    assert!(text == "Mill" && Rc::ptr_eq(drawn, &gpu.drawn));
}

fn lent_threads_work_for_good(_: &dyn Backend) {
    let pool = pool_of(0, Config::new().lent_threads(2));
    drop(pool.worker());
    let lent = [(); 2].map(|()| pool.worker().unwrap());
    assert!(pool.worker().is_none());
    let threads = lent.map(|worker| thread::spawn(move || worker.run()));
    let all_three = Gate::default();
    pool.for_each(0..3, 1, |_| all_three.meet(3));
    drop(pool);
    threads.into_iter().for_each(|thread| thread.join().unwrap());
}
