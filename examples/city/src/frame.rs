//! The frame graph: input -> (ai, physics, animation) -> transforms -> (culling, particles) -> render.

use crate::layout::random;
use crate::render::{Renderer, Splat, View};
use crate::scene::{Instance, Map, Visible};
use crate::sim::{self, Camera, Controls, Fountains, Pose, Traffic};
use framemill::Pool;
use framemill::assets::{BoxError, Handle, SharedAssets};
use framemill::gltf::Model;
use framemill::graph::{Graph, Key, NodeId};
use glam::{Affine3A, Quat};

/// What the platform asks of one frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Input {
    /// The step of the simulation to run, if any.
    pub(crate) step: Option<u32>,
    pub(crate) controls: Option<Controls>,
    /// The size of the picture to draw, if any.
    pub(crate) size: Option<[usize; 2]>,
}

/// The models of what moves, which stay in memory.
#[derive(Debug)]
pub(crate) struct Fleet {
    pub(crate) cars: Vec<Handle<Model>>,
    pub(crate) balloons: Vec<Handle<Model>>,
}

/// The game's own data. The graph only borrows it, a field to a key.
pub(crate) struct World {
    pub(crate) camera: Camera,
    pub(crate) traffic: Traffic,
    pub(crate) fountains: Fountains,
    pub(crate) balloons: Vec<Pose>,
    pub(crate) map: Map,
    pub(crate) view: View,
    pub(crate) movers: Vec<Instance>,
    pub(crate) visible: Visible,
    pub(crate) splats: Vec<Splat>,
    pub(crate) renderer: Renderer,
}

pub(crate) struct Pipeline {
    pub(crate) graph: Graph,
    simulating: [NodeId; 4],
    drawing: [NodeId; 4],
    input: Key<Input>,
    assets: Key<SharedAssets>,
    camera: Key<Camera>,
    traffic: Key<Traffic>,
    fountains: Key<Fountains>,
    balloons: Key<Vec<Pose>>,
    map: Key<Map>,
    view: Key<View>,
    movers: Key<Vec<Instance>>,
    visible: Key<Visible>,
    splats: Key<Vec<Splat>>,
    renderer: Key<Renderer>,
}

impl Pipeline {
    pub(crate) fn new(fleet: Fleet) -> Result<Self, BoxError> {
        let mut graph = Graph::builder();
        let input = graph.key::<Input>("input");
        let assets = graph.key::<SharedAssets>("assets");
        let camera = graph.key::<Camera>("camera");
        let traffic = graph.key::<Traffic>("traffic");
        let fountains = graph.key::<Fountains>("fountains");
        let balloons = graph.key::<Vec<Pose>>("balloons");
        let map = graph.key::<Map>("map");
        let view = graph.key::<View>("view");
        let movers = graph.key::<Vec<Instance>>("movers");
        let visible = graph.key::<Visible>("visible");
        let splats = graph.key::<Vec<Splat>>("splats");
        let renderer = graph.key::<Renderer>("renderer");

        let simulating = [
            graph.node("input").run((input.read(), camera.write()), |_, (input, camera)| {
                camera.fly(input.controls);
            }),
            graph
                .node("ai")
                .after("input")
                .run_on_caller(traffic.write(), |pool, traffic| traffic.step(pool)),
            graph
                .node("physics")
                .after("input")
                .run((input.read(), fountains.write()), |pool, (input, fountains)| {
                    fountains.step(pool, input.step.unwrap_or(0))
                }),
            graph.node("animation").after("input").run(
                (input.read(), balloons.write()),
                |_, (input, balloons)| {
                    balloons.clear();
                    balloons.extend(sim::balloons(input.step.unwrap_or(0)));
                },
            ),
        ];
        let drawing = [
            graph.node("transforms").after("ai").after("physics").after("animation").run_on_caller(
                (
                    input.read(),
                    camera.read(),
                    traffic.read(),
                    balloons.read(),
                    view.write(),
                    movers.write(),
                ),
                move |_, (input, camera, traffic, balloons, view, movers)| {
                    *view =
                        View::new(camera.position, camera.heading(), input.size.unwrap_or([1, 1]));
                    movers.clear();
                    movers.extend(instances(traffic.poses(), &fleet.cars));
                    movers.extend(instances(balloons.iter().copied(), &fleet.balloons));
                },
            ),
            graph.node("culling").after("transforms").run(
                (view.read(), map.read(), assets.read(), movers.read(), visible.write()),
                |pool, (view, map, assets, movers, visible)| {
                    visible.cull(pool, view, map, assets, movers)
                },
            ),
            graph.node("particles").after("transforms").run(
                (view.read(), fountains.read(), splats.write()),
                |_, (view, fountains, splats)| {
                    splats.clear();
                    for (centre, drops) in fountains.iter().filter(|(at, _)| view.sees(*at, 2.5)) {
                        splats.extend(
                            drops.iter().filter_map(|drop| view.splat(centre + drop.offset)),
                        );
                    }
                },
            ),
            graph.node("render").after("culling").after("particles").run(
                (
                    view.read(),
                    map.read(),
                    assets.read(),
                    visible.read(),
                    splats.read(),
                    renderer.write(),
                ),
                |pool, (view, map, assets, visible, splats, renderer)| {
                    renderer.render(pool, view, &visible.draws(map, assets), splats);
                },
            ),
        ];
        Ok(Self {
            graph: graph.build()?,
            simulating,
            drawing,
            input,
            assets,
            camera,
            traffic,
            fountains,
            balloons,
            map,
            view,
            movers,
            visible,
            splats,
            renderer,
        })
    }

    pub(crate) fn run(
        &mut self,
        pool: &Pool,
        input: Input,
        world: &mut World,
        assets: &SharedAssets,
    ) {
        let mut frame = self.graph.frame().measure(input.step.is_some());
        for (nodes, on) in
            [(self.simulating, input.step.is_some()), (self.drawing, input.size.is_some())]
        {
            frame = nodes.into_iter().fold(frame, |frame, node| frame.enable(node, on));
        }
        frame
            .share(self.input, &input)
            .share(self.assets, assets)
            .share(self.map, &world.map)
            .lend(self.camera, &mut world.camera)
            .lend(self.traffic, &mut world.traffic)
            .lend(self.fountains, &mut world.fountains)
            .lend(self.balloons, &mut world.balloons)
            .lend(self.view, &mut world.view)
            .lend(self.movers, &mut world.movers)
            .lend(self.visible, &mut world.visible)
            .lend(self.splats, &mut world.splats)
            .lend(self.renderer, &mut world.renderer)
            .run(pool)
            .expect("every key is lent");
    }
}

fn instances(
    poses: impl Iterator<Item = Pose>,
    models: &[Handle<Model>],
) -> impl Iterator<Item = Instance> {
    (0..).zip(poses).map(|(index, Pose { position, yaw })| Instance {
        model: Some(models[random(index, 0) as usize % models.len()].id()),
        to_world: Affine3A::from_rotation_translation(Quat::from_rotation_y(-yaw), position),
    })
}
