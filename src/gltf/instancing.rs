//! GPU instances: one node that draws its mesh many times.

use super::accessor::Buffers;
use super::attribute::Owner;
use super::json::Json;
use super::load::Load;
use super::math::{self, Matrix};
use super::node::Details;
use super::{Attribute, Transform};
use alloc::string::String;
use framemill_core::assets::BoxError;

const TRANSFORM_NAMES: [&str; 3] = ["TRANSLATION", "ROTATION", "SCALE"];

impl Load<'_> {
    /// Changes `details` only if it succeeds.
    pub(super) async fn add_instances(
        &mut self,
        buffers: &Buffers<'_>,
        extension: Json<'_>,
        node_matrix: &Matrix,
        details: &mut Details,
    ) -> Result<(), BoxError> {
        if details.skin.is_some() {
            return Err("its mesh has a skin, so only the joints place it".into());
        }
        let [source] = extension.fields(["attributes"])?;
        let count = instance_count(buffers, source)?;
        let mut attributes = self.attributes(buffers, Owner::Instances, source, count).await?;
        let mut instances = self.owned_vector(count).await?;
        let mut placements = self.owned_vector(count).await?;

        let [translations, rotations, scales] = TRANSFORM_NAMES.map(|name| {
            let found = attributes.iter().rfind(|attribute| attribute.name() == name);
            found.map_or(&[][..], Attribute::values)
        });
        let rest = Transform::IDENTITY;
        for index in 0..count {
            self.pace.pause().await;
            self.pace.add(2 * size_of::<Matrix>() as u64);
            let transform = Transform {
                translation: *translations.as_chunks().0.get(index).unwrap_or(&rest.translation),
                // A quantised rotation is only nearly of unit length.
                rotation: math::unit_quaternion(
                    *rotations.as_chunks().0.get(index).unwrap_or(&rest.rotation),
                ),
                scale: *scales.as_chunks().0.get(index).unwrap_or(&rest.scale),
            };
            let matrix = transform.matrix();
            instances.push(matrix);
            placements.push(math::multiply(node_matrix, &matrix));
        }
        for used in
            attributes.extract_if(.., |attribute| TRANSFORM_NAMES.contains(&attribute.name()))
        {
            self.owned -= (used.name().len() + size_of_val(used.values())) as u64;
        }
        details.instances = instances;
        details.placements = placements;
        details.instance_attributes = attributes;
        Ok(())
    }
}

/// The count of an accessor whose values are in the file. Any other could ask for millions for free.
fn instance_count(buffers: &Buffers<'_>, attributes: Json<'_>) -> Result<usize, String> {
    for (_, accessor) in attributes.members() {
        let array = buffers.array(accessor.index()?)?;
        if array.is_stored && array.count > 0 {
            return Ok(array.count);
        }
    }
    Err("none of its attributes has data".into())
}
