//! Skins: the nodes that move a mesh's vertices.

use super::accessor::Buffers;
use super::json::Json;
use super::lists::Kept;
use super::load::Load;
use super::{Extras, Transform, item};
use alloc::{format, string::String, vec::Vec};
use core::fmt;
use framemill_core::assets::{AssetId, BoxError};

/// The work of reading one joint, as so many bytes.
const JOINT_WORK: u64 = 32;

/// The joints that move a mesh. [`Pose::joint_matrices`](super::Pose::joint_matrices) poses them.
#[derive(Clone, PartialEq)]
pub struct Skin {
    name: Option<String>,
    joints: Vec<usize>,
    inverse_bind_matrices: Vec<f32>,
    skeleton: Option<usize>,
    extras: Extras,
}

impl Skin {
    /// Its name in the file.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Indices in [`Model::nodes`](super::Model::nodes). There is at least one.
    pub fn joints(&self) -> &[usize] {
        &self.joints
    }

    /// For each joint, the column-major matrix from the mesh's space to the joint's.
    pub fn inverse_bind_matrices(&self) -> &[[f32; 16]] {
        self.inverse_bind_matrices.as_chunks().0
    }

    /// The node that the file names as the root of the joints.
    pub fn skeleton(&self) -> Option<usize> {
        self.skeleton
    }

    /// Its `extras` and its unread extensions.
    pub fn extras(&self) -> &Extras {
        &self.extras
    }
}

impl fmt::Debug for Skin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Skin({:?}, {} joints)", self.name, self.joints.len())
    }
}

/// A skin that is not yet a part, because nodes are still to be placed by it.
pub(super) struct ReadSkin {
    pub(super) skin: Skin,
    index: usize,
    bytes: u64,
}

impl Load<'_> {
    pub(super) async fn skins(
        &mut self,
        buffers: &Buffers<'_>,
    ) -> Result<Kept<ReadSkin>, BoxError> {
        let before = self.owned;
        let list = Json::new("skins", &buffers.document.skins);
        let (sources, mut skins) = self.optional_list("skins", list).await?;
        // The model keeps only their ids.
        self.disown(before);
        for (index, source) in sources.into_iter().enumerate() {
            self.pace.pause().await;
            let result = self.skin(buffers, source).await;
            let skin = self.or_skip(result, before, || format!("skin {index}")).await?;
            let bytes = self.disown(before);
            skins.push(skin.map(|skin| ReadSkin { skin, index, bytes }));
        }
        Ok(skins)
    }

    pub(super) async fn emit_skins(
        &mut self,
        skins: Kept<ReadSkin>,
    ) -> Result<Vec<AssetId<Skin>>, BoxError> {
        let mut ids = self.owned_vector(skins.items.len()).await?;
        for ReadSkin { skin, index, bytes } in skins.items {
            self.pace.pause().await;
            self.pace.add(bytes);
            ids.push(self.emit(format!("skin{index}"), skin, bytes)?);
        }
        Ok(ids)
    }

    async fn skin(&mut self, buffers: &Buffers<'_>, source: Json<'_>) -> Result<Skin, BoxError> {
        let [name, list, matrices, skeleton, extras, extensions] = source.fields([
            "name",
            "joints",
            "inverseBindMatrices",
            "skeleton",
            "extras",
            "extensions",
        ])?;
        let nodes = &buffers.document.nodes;
        let count = list.items()?.count();
        if count == 0 {
            return Err("it has no joints".into());
        }
        let mut joints = self.owned_vector(count).await?;
        for joint in list.items()? {
            self.pace.add(JOINT_WORK);
            self.pace.pause().await;
            let joint = joint.index()?;
            item(nodes, joint, "node")?;
            joints.push(joint);
        }
        let inverse_bind_matrices = match matrices.optional(Json::index)? {
            Some(accessor) => {
                let array = buffers.array(accessor)?;
                if array.width != 16 || array.count < count {
                    return Err(format!(
                        "accessor {accessor} is not a MAT4 for each of {count} joints"
                    )
                    .into());
                }
                self.finite_floats(buffers, array.first(count)).await?
            }
            None => {
                self.own(count.saturating_mul(size_of::<[f32; 16]>())).await?;
                Transform::IDENTITY.matrix().repeat(count)
            }
        };
        // It plays no part in skinning, so a wrong one is no reason to lose the skin.
        let skeleton = skeleton.index().ok().filter(|&node| node < nodes.len());
        let name = self.string(name).await?;
        let extras = self.extras_of(extras, extensions).await?;
        self.optional_record().await?;
        Ok(Skin { name, joints, inverse_bind_matrices, skeleton, extras })
    }
}
