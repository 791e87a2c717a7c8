//! Arrays that are known by their names, and the morph targets that are made of them.

use super::accessor::Buffers;
use super::load::{Load, at};
use crate::parse::brief;
use alloc::{format, string::String, vec::Vec};
use core::fmt;
use framemill_core::assets::BoxError;

/// A value for each vertex of a primitive, or for each GPU instance of a node.
#[derive(Clone, PartialEq)]
pub struct Attribute {
    name: String,
    width: usize,
    pub(super) values: Vec<f32>,
}

impl Attribute {
    /// Its name in the file, such as `_TEMPERATURE`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many numbers make one value: 1 for a scalar, 3 for a `VEC3` and so on.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The numbers of all the values. An integer that is not normalised keeps its value.
    pub fn values(&self) -> &[f32] {
        &self.values
    }
}

impl fmt::Debug for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Attribute({:?}, {} of {})",
            self.name,
            self.values.len() / self.width,
            self.width
        )
    }
}

/// What to add to each vertex of a primitive, times the target's weight. Each array is empty or has
/// a value for every vertex.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MorphTarget {
    pub(super) attributes: Vec<Attribute>,
}

impl MorphTarget {
    /// The changes to the positions.
    pub fn positions(&self) -> &[[f32; 3]] {
        self.vectors("POSITION")
    }

    /// The changes to the normals.
    pub fn normals(&self) -> &[[f32; 3]] {
        self.vectors("NORMAL")
    }

    /// The changes to the tangents, whose handedness stays.
    pub fn tangents(&self) -> &[[f32; 3]] {
        self.vectors("TANGENT")
    }

    /// All of its arrays: those three, and any changes to UVs, colours and custom attributes.
    pub fn attributes(&self) -> &[Attribute] {
        &self.attributes
    }

    fn vectors(&self, name: &str) -> &[[f32; 3]] {
        let found = self.attributes.iter().rfind(|attribute| attribute.name == name);
        found.map_or(&[], |attribute| attribute.values.as_chunks().0)
    }
}

/// The number in a name such as `TEXCOORD_2`.
pub(super) fn set_of(name: &str, prefix: &str) -> Option<usize> {
    name.strip_prefix(prefix)?.parse().ok()
}

pub(super) fn find_set<'a, const N: usize>(
    attributes: &'a [Attribute],
    prefix: &str,
    set: usize,
) -> &'a [[f32; N]] {
    let found = attributes.iter().find(|attribute| set_of(&attribute.name, prefix) == Some(set));
    found.map_or(&[], |attribute| attribute.values.as_chunks().0)
}

/// What an attribute belongs to, which decides the types that its name allows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Owner {
    Primitive,
    MorphTarget,
    Instances,
}

impl Load<'_> {
    /// Reads an accessor that must have `count` values.
    pub(super) async fn attribute(
        &mut self,
        buffers: &Buffers<'_>,
        owner: Owner,
        name: &str,
        accessor: usize,
        count: usize,
    ) -> Result<Attribute, BoxError> {
        let array = buffers.array(accessor)?;
        if array.count != count {
            return Err(format!("it has {} values, not {count}", array.count).into());
        }
        let width = match (owner, name) {
            (Owner::MorphTarget, "POSITION" | "NORMAL" | "TANGENT") => 3,
            (Owner::Instances, "TRANSLATION" | "SCALE") => 3,
            (Owner::Instances, "ROTATION") => 4,
            _ if name.starts_with("TEXCOORD_") => 2,
            (Owner::Primitive, _) if name.starts_with("COLOR_") => 4,
            _ => array.width,
        };
        let lacks_alpha = name.starts_with("COLOR_") && array.width == 3;
        if array.width != width && !lacks_alpha {
            return Err(format!("its values have {} components, not {width}", array.width).into());
        }
        self.own(name.len()).await?;
        let values = if name.starts_with('_') || lacks_alpha {
            self.floats(buffers, array, width).await?
        } else {
            self.finite_floats(buffers, array).await?
        };
        Ok(Attribute { name: name.into(), width, values })
    }

    /// Reads every member of an object that maps names to accessors.
    pub(super) async fn attributes(
        &mut self,
        buffers: &Buffers<'_>,
        owner: Owner,
        source: super::json::Json<'_>,
        count: usize,
    ) -> Result<Vec<Attribute>, BoxError> {
        source.fields([])?;
        let mut attributes = self.owned_vector(source.members().count()).await?;
        for (key, accessor) in source.members() {
            let name = key.unquoted().unwrap_or_default();
            let attribute = self.attribute(buffers, owner, name, accessor.index()?, count).await;
            attributes.push(attribute.map_err(|error| at(&brief(name), error))?);
        }
        Ok(attributes)
    }
}
