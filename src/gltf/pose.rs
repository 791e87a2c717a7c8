//! Where a model's nodes are at one moment.

use super::math::{self, Matrix};
use super::{Animation, Channel, Model, Node, Property, Skin, Transform};
use alloc::{vec, vec::Vec};
use core::fmt;

/// The transforms, matrices and morph weights of one character's nodes. Keep one for each
/// character: only making it allocates. Its results are the same bits on every machine.
///
/// ```
/// # use framemill::{assets::*, gltf::*};
/// # let pool = framemill::pool();
/// # let files = Folder::new("tests/formats/fixtures/gltf");
/// # let mut assets = Assets::builder(&pool).mount("", files).loader(GltfLoader::new()).build();
/// # let worm = assets.load(Request::<Model>::new("worm.glb").settings(GltfSettings::everything()));
/// # assets.wait(&worm, &mut ())?;
/// # let model = assets.get(&worm).unwrap();
/// let hop = assets.get(model.animation("hop").unwrap()).unwrap();
/// let mut pose = Pose::new(model);
/// pose.sample(hop, hop.duration());
/// assert_eq!(pose.transforms()[0].translation, [1.0, 0.0, 0.0]);
///
/// // A skinning shader takes these matrices. `posed_positions` does its work on the CPU.
/// let joints: Vec<_> = pose.joint_matrices(assets.get(model.skins()[0]).unwrap()).collect();
/// let body = &assets.get(model.meshes()[0]).unwrap().primitives()[0];
/// assert_eq!(body.posed_positions(&[], &joints)[0][0], body.positions()[0][0] + 1.0);
/// # Ok::<(), BoxError>(())
/// ```
///
/// The model must be loaded with [`GltfSettings`](super::GltfSettings) that ask for its animations.
#[derive(Clone, PartialEq)]
pub struct Pose {
    rest: Vec<Rest>,
    /// The nodes, each after its parent.
    order: Vec<usize>,
    transforms: Vec<Transform>,
    matrices: Vec<Matrix>,
    morph_weights: Vec<Vec<f32>>,
}

/// What a pose needs of a node. It is a copy, so that a pose borrows nothing.
#[derive(Clone, PartialEq)]
struct Rest {
    parent: Option<usize>,
    transform: Transform,
    local: Matrix,
    morph_weights: Vec<f32>,
}

impl Pose {
    /// The model at rest, as its file has it. Make a new pose if the model is reloaded.
    pub fn new<M, I>(model: &Model<M, I>) -> Self {
        let nodes = model.nodes();
        let rest = |node: &Node| Rest {
            parent: node.parent(),
            transform: node.transform,
            local: node.local,
            morph_weights: node.morph_weights().to_vec(),
        };
        Self {
            rest: nodes.iter().map(rest).collect(),
            order: parents_first(nodes),
            transforms: nodes.iter().map(|node| node.transform).collect(),
            matrices: nodes.iter().map(|node| node.model).collect(),
            morph_weights: nodes.iter().map(|node| node.morph_weights().to_vec()).collect(),
        }
    }

    /// Becomes the animation at `time`, in seconds. What the animation does not move goes back to
    /// rest. The first and last keys hold outside them; to loop, pass `time % duration`.
    ///
    /// Channels go by the index of their node, and one whose node the model lacks is passed over.
    pub fn sample(&mut self, animation: &Animation, time: f32) {
        for (index, rest) in self.rest.iter().enumerate() {
            self.transforms[index] = rest.transform;
            self.morph_weights[index].copy_from_slice(&rest.morph_weights);
        }
        self.blend(animation, time, 1.0);
    }

    /// Moves what the animation moves towards its value at `time`: not at all for a `weight` of 0,
    /// and all the way for 1.
    ///
    /// ```
    /// # use framemill::{assets::*, gltf::*};
    /// # let pool = framemill::pool();
    /// # let files = Folder::new("tests/formats/fixtures/gltf");
    /// # let mut assets = Assets::builder(&pool).mount("", files).loader(GltfLoader::new()).build();
    /// # let worm = assets.load(Request::<Model>::new("worm.glb").settings(GltfSettings::everything()));
    /// # assets.wait(&worm, &mut ())?;
    /// # let model = assets.get(&worm).unwrap();
    /// # let hop = assets.get(model.animation("hop").unwrap()).unwrap();
    /// let mut pose = Pose::new(model);
    /// pose.blend(hop, hop.duration(), 0.25); // The hop ends one unit along x.
    /// assert_eq!(pose.transforms()[0].translation, [0.25, 0.0, 0.0]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn blend(&mut self, animation: &Animation, time: f32, weight: f32) {
        if weight > 0.0 {
            for channel in animation.channels() {
                self.blend_channel(channel, time, weight.min(1.0));
            }
        }
        self.update_matrices();
    }

    /// Lets code change the transforms, as to turn a head, and then works out the matrices again.
    ///
    /// ```
    /// # use framemill::{assets::*, gltf::*};
    /// # let pool = framemill::pool();
    /// # let files = Folder::new("tests/formats/fixtures/gltf");
    /// # let mut assets = Assets::builder(&pool).mount("", files).loader(GltfLoader::new()).build();
    /// # let worm = assets.load(Request::<Model>::new("worm.glb").settings(GltfSettings::everything()));
    /// # assets.wait(&worm, &mut ())?;
    /// # let model = assets.get(&worm).unwrap();
    /// # let head = 1;
    /// let mut pose = Pose::new(model);
    /// pose.edit(|transforms| transforms[head].scale = [2.0; 3]);
    /// assert_eq!(pose.node_matrices()[head][0], 2.0);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn edit(&mut self, change: impl FnOnce(&mut [Transform])) {
        change(&mut self.transforms);
        self.update_matrices();
    }

    /// For each node, from its space to its parent's.
    pub fn transforms(&self) -> &[Transform] {
        &self.transforms
    }

    /// For each node, the column-major matrix from its space to the model's. Draw a mesh that has no
    /// skin with its node's.
    pub fn node_matrices(&self) -> &[[f32; 16]] {
        &self.matrices
    }

    /// For each joint of a skin, the matrix from the mesh's space to the model's, as a skinning
    /// shader takes them. Do not apply the matrix of the mesh's node as well.
    ///
    /// # Panics
    ///
    /// If the skin is of a model with more nodes.
    pub fn joint_matrices(&self, skin: &Skin) -> impl ExactSizeIterator<Item = [f32; 16]> {
        let joints = skin.joints().iter().zip(skin.inverse_bind_matrices());
        joints.map(|(&node, inverse_bind)| math::multiply(&self.matrices[node], inverse_bind))
    }

    /// The weight of each morph target of a node's mesh. It is empty if there are none, or if they
    /// were not [asked for](super::GltfSettings::morph_targets).
    pub fn morph_weights(&self, node: usize) -> &[f32] {
        self.morph_weights.get(node).map_or(&[], Vec::as_slice)
    }

    fn blend_channel(&mut self, channel: &Channel, time: f32, weight: f32) {
        let Some(node) = channel.node().filter(|&node| node < self.transforms.len()) else {
            return;
        };
        let moment = channel.moment(time);
        let transform = &mut self.transforms[node];
        let numbers = match channel.property() {
            Property::Translation => &mut transform.translation[..],
            Property::Scale => &mut transform.scale[..],
            Property::MorphWeights => &mut self.morph_weights[node][..],
            Property::Rotation => {
                let goal = channel.rotation(moment);
                transform.rotation = if weight == 1.0 {
                    goal
                } else {
                    math::slerp(transform.rotation, goal, weight)
                };
                return;
            }
            Property::Other => return,
        };
        for (lane, number) in numbers.iter_mut().enumerate().take(channel.width()) {
            *number = math::mix(*number, channel.number(moment, lane), weight);
        }
    }

    fn update_matrices(&mut self) {
        for &node in &self.order {
            let rest = &self.rest[node];
            let transform = &self.transforms[node];
            // A matrix from the file would not quite survive being taken apart and put together.
            let local = if *transform == rest.transform { rest.local } else { transform.matrix() };
            self.matrices[node] = match rest.parent {
                Some(parent) => math::multiply(&self.matrices[parent], &local),
                None => local,
            };
        }
    }
}

impl fmt::Debug for Pose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pose({} nodes)", self.transforms.len())
    }
}

fn parents_first(nodes: &[Node]) -> Vec<usize> {
    let mut order = Vec::with_capacity(nodes.len());
    let mut is_listed = vec![false; nodes.len()];
    for start in 0..nodes.len() {
        // Climb to a root or to a node that is listed, and then turn that stretch round.
        let stretch = order.len();
        let mut next = Some(start);
        while let Some(node) = next.filter(|&node| !is_listed[node]) {
            is_listed[node] = true;
            order.push(node);
            next = nodes[node].parent();
        }
        order[stretch..].reverse();
    }
    order
}
