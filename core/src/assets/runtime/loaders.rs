//! The loaders themselves, without their types.

use super::context::LoadContext;
use super::loader::{BytesLoader, Loader, TextLoader};
use crate::assets::Bytes;
use crate::assets::identity::key::TypeInfo;
use crate::assets::machine::protocol::{DecodeFuture, Value};
use crate::assets::machine::recipes::{Recipe, Recipes};
use crate::sync::Arc;
use alloc::boxed::Box;
use alloc::vec::Vec;

type Start = Box<dyn Fn(Bytes, LoadContext) -> DecodeFuture + Send + Sync>;

/// In the order of the [`Recipes`] that they were added to.
pub(crate) struct Loaders(Vec<Start>);

impl Loaders {
    pub(crate) fn built_in(recipes: &mut Recipes) -> Self {
        let mut loaders = Self(Vec::new());
        loaders.add(BytesLoader, recipes);
        loaders.add(TextLoader, recipes);
        loaders
    }

    pub(crate) fn add<L: Loader>(&mut self, loader: L, recipes: &mut Recipes) {
        recipes.add_loader(TypeInfo::of::<L::Asset>(), loader.extensions());
        let loader = Arc::new(loader);
        self.0.push(Box::new(move |bytes, mut cx| {
            let loader = loader.clone();
            Box::pin(async move {
                let result = loader.load(bytes, &mut cx).await;
                cx.conclude(result.map(|asset| Box::new(asset) as Value))
            })
        }));
    }

    pub(super) fn start(&self, recipe: Recipe, bytes: Bytes, cx: LoadContext) -> DecodeFuture {
        self.0[recipe.loader()](bytes, cx)
    }
}
