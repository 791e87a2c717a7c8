//! The generators themselves, without their types, and the names that they give to requests.

use super::context::LoadContext;
use super::generator::Generator;
use crate::assets::AssetPath;
use crate::assets::identity::key::{Key, TypeInfo, UserValue};
use crate::assets::identity::request::Spec;
use crate::assets::machine::protocol::{DecodeFuture, Value};
use crate::assets::machine::recipes::Recipes;
use crate::sync::Arc;
use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

const MATCHED: &str = "a generator is given only its own keys";

trait AnyGenerator: Send + Sync {
    fn name(&self, key: &UserValue) -> String;
    fn start(&self, key: UserValue, cx: LoadContext) -> DecodeFuture;
}

impl<G: Generator> AnyGenerator for Arc<G> {
    fn name(&self, key: &UserValue) -> String {
        G::name(self, key.as_any().downcast_ref().expect(MATCHED))
    }

    fn start(&self, key: UserValue, mut cx: LoadContext) -> DecodeFuture {
        let generator = self.clone();
        Box::pin(async move {
            let key: &G::Key = key.as_any().downcast_ref().expect(MATCHED);
            let result = generator.generate(key, &mut cx).await;
            cx.conclude(result.map(|asset| Box::new(asset) as Value))
        })
    }
}

/// In the order of the [`Recipes`] that they were added to.
#[derive(Default)]
pub(crate) struct Generators(Vec<Box<dyn AnyGenerator>>);

impl Generators {
    pub(crate) fn add<G: Generator>(&mut self, generator: G, recipes: &mut Recipes) {
        recipes.add_generator(
            TypeInfo::of::<G::Asset>(),
            TypeInfo::of::<G::Key>(),
            generator.folder(),
        );
        self.0.push(Box::new(Arc::new(generator)));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn start(&self, generator: usize, key: &Key, cx: LoadContext) -> DecodeFuture {
        let key = key.borrowed().generator_key().expect("only a key leads to a generator");
        self.0[generator].start(key.clone(), cx)
    }

    /// Gives a request for a generated asset its path, and so too all that it declares. This runs
    /// user code, so it comes before the lock. A key that no generator takes is left to fail later.
    pub(crate) fn name(&self, spec: &mut Spec, recipes: &Recipes) {
        if !spec.has_generated() {
            return;
        }
        if let Some(needs) = &mut spec.needs {
            Arc::make_mut(needs).iter_mut().for_each(|need| self.name(need, recipes));
        }
        let Some(key) = spec.key.borrowed().generator_key() else { return };
        let whole = spec.key.whole().map_or(spec.key.ty, |whole| whole.ty);
        let Some((index, _)) = recipes.generator_of(whole, key) else { return };
        let name = format!("{}/{}", recipes.folder_of(index), self.0[usize::from(index)].name(key));
        let path = AssetPath::new(&name);
        spec.invalid = path.as_ref().err().copied();
        spec.key.path = path.unwrap_or_else(|_| AssetPath::unchecked(&name));
    }
}
