//! A picture of one model in a pose.

use crate::render::{Draw, Renderer, View};
use crate::scene;
use framemill::Pool;
use framemill::assets::SharedAssets;
use framemill::gltf::{Model, Pose, Primitive, Topology};
use glam::{Affine3A, Mat4, Vec3};

/// The model's longest side, once it stands before the camera.
const SIZE: f32 = 2.0;

/// Where the camera stands: in front of the model, which in glTF faces along Z, on the sunny side.
const EYE: Vec3 = Vec3::new(-1.5, 1.25, 3.4);

/// One primitive, posed.
struct Piece<'a> {
    part: &'a Primitive,
    positions: Vec<[f32; 3]>,
    to_model: Affine3A,
}

/// Draws a model that has loaded, alone on the ground, as rows of RGBA pixels.
pub fn portrait(
    pool: &Pool,
    assets: &SharedAssets,
    model: &Model,
    pose: &Pose,
    size: [usize; 2],
) -> Vec<[u8; 4]> {
    let pieces = pieces(assets, model, pose);
    let to_world = stand(&pieces);
    let mut draws =
        vec![Draw { color: Vec3::new(0.42, 0.6, 0.32), ..scene::flat(Vec3::ZERO, 200.0) }];
    for piece in &pieces {
        let at_rest = scene::draw(assets, model, piece.part, to_world * piece.to_model);
        let draw = Draw { positions: &piece.positions, ..at_rest };
        draws.extend([draw, Draw { is_shadow: true, texture: None, ..draw }]);
    }
    let mut renderer = Renderer::default();
    renderer.render(pool, &View::new(EYE, -EYE.with_y(0.0).normalize(), size), &draws, &[]);
    renderer.pixels
}

fn pieces<'a>(assets: &'a SharedAssets, model: &Model, pose: &Pose) -> Vec<Piece<'a>> {
    let affine = |matrix| Affine3A::from_mat4(Mat4::from_cols_array(matrix));
    let mut pieces = Vec::new();
    for (index, node) in model.nodes().iter().enumerate().filter(|(_, node)| node.is_in_scene()) {
        let Some(mesh) = node.mesh().and_then(|mesh| assets.get(model.meshes()[mesh])) else {
            continue;
        };
        let skin = node.skin().and_then(|skin| assets.get(model.skins()[skin]));
        let joints: Vec<_> = skin.into_iter().flat_map(|skin| pose.joint_matrices(skin)).collect();
        // The joints take a skinned mesh all the way to the model's space.
        let of_node =
            if skin.is_some() { Affine3A::IDENTITY } else { affine(&pose.node_matrices()[index]) };
        let mut places: Vec<_> =
            node.instance_matrices().iter().map(|matrix| of_node * affine(matrix)).collect();
        if places.is_empty() {
            places.push(of_node);
        }
        for part in mesh.primitives().iter().filter(|part| part.topology() == Topology::Triangles) {
            let positions = part.posed_positions(pose.morph_weights(index), &joints);
            pieces.extend(places.iter().map(|&to_model| Piece {
                part,
                positions: positions.clone(),
                to_model,
            }));
        }
    }
    pieces
}

/// Scales a model of any size and origin, and stands it on the ground at the origin.
fn stand(pieces: &[Piece<'_>]) -> Affine3A {
    let mut low = Vec3::INFINITY;
    let mut high = Vec3::NEG_INFINITY;
    for piece in pieces {
        for &position in &piece.positions {
            let at = piece.to_model.transform_point3(position.into());
            low = low.min(at);
            high = high.max(at);
        }
    }
    let scale = SIZE / (high - low).max_element().max(1e-9);
    Affine3A::from_scale(Vec3::splat(scale))
        * Affine3A::from_translation(-low.midpoint(high).with_y(low.y))
}
