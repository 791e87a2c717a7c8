//! A frame as a graph over the engine's own data: `cargo run --release --example frame_graph`.

use framemill::graph::Graph;
use std::rc::Rc;

/// Not `Send`, like most real ones.
struct Renderer {
    device: Rc<str>,
    drawn: usize,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut graph = Graph::builder();
    let positions = graph.key::<[f32]>("positions");
    let poses = graph.key::<[f32]>("poses");
    let visible = graph.key::<Vec<f32>>("visible");
    let renderer = graph.key::<Renderer>("renderer");

    graph.node("physics").run(positions.write(), |pool, positions| {
        pool.for_each(positions, 4096, |x| *x = (*x + 0.37) % 100.0);
    });
    graph.node("animation").run(poses.write(), |_, poses| {
        poses.iter_mut().for_each(|angle| *angle = (*angle + 0.1).sin());
    });
    // Leave out an `after`, and `build` names the two nodes and the key that they would race on.
    let access = (positions.read(), poses.read(), visible.write());
    let culling = graph.node("culling").after("physics").after("animation");
    culling.run(access, |pool, (positions, poses, visible)| {
        pool.collect((positions, poses), 4096, visible, |(x, pose)| {
            (*x < 25.0).then_some(x + pose)
        });
    });
    let render = graph.node("render").after("culling");
    let render = render.run_on_caller((visible.read(), renderer.write()), |_, (visible, gpu)| {
        gpu.drawn += visible.len();
    });
    let mut graph = graph.build()?;

    let pool = framemill::pool();
    let mut xs: Vec<f32> = (0..100_000).map(|at| (at % 100) as f32).collect();
    let mut angles = vec![0.0; xs.len()];
    let mut seen = Vec::new();
    let mut gpu = Renderer { device: "a pretend GPU".into(), drawn: 0 };
    for number in 0..100 {
        let minimised = number % 10 == 9;
        let frame = graph.frame().enable(render, !minimised).measure(true);
        let frame =
            frame.lend(positions, &mut xs).lend(poses, &mut angles).lend(visible, &mut seen);
        frame.lend(renderer, &mut gpu).run(&pool)?;
    }
    println!("{}\ndrew {} on {}", graph.to_dot(), gpu.drawn, gpu.device);
    println!("{}", graph.profile().expect("the frames were measured"));
    Ok(())
}
