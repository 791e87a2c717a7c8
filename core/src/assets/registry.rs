//! Which loader, and which finisher, make each type.

use super::key::{Key, TypeInfo};
use super::loader::{BytesLoader, TextLoader};
use super::machine::{Decoded, Value};
use super::{AssetError, Bytes, LoadContext, Loader};
use crate::sync::Arc;
use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::pin::Pin;

pub(crate) type DecodeFuture = Pin<Box<dyn Future<Output = Result<Decoded, AssetError>> + Send>>;

#[derive(Clone, Copy, Default)]
pub(crate) struct Recipe {
    loader: u16,
    pub(crate) finisher: Option<u16>,
}

struct Entry {
    makes: &'static TypeInfo,
    extensions: Vec<String>,
    start: Box<dyn Fn(Bytes, LoadContext) -> DecodeFuture + Send + Sync>,
}

pub(crate) struct Registry {
    loaders: Vec<Entry>,
    /// The type that each finisher makes, and the type it takes.
    finishers: Vec<(&'static TypeInfo, &'static TypeInfo)>,
}

impl Registry {
    pub(crate) fn new() -> Self {
        let mut registry = Self { loaders: Vec::new(), finishers: Vec::new() };
        registry.add_loader(BytesLoader);
        registry.add_loader(TextLoader);
        registry
    }

    pub(crate) fn add_loader<L: Loader>(&mut self, loader: L) {
        let extensions = loader.extensions().iter().map(|text| text.trim_start_matches('.').into());
        let extensions = extensions.collect();
        let loader = Arc::new(loader);
        let start = Box::new(move |bytes, mut cx: LoadContext| -> DecodeFuture {
            let loader = loader.clone();
            Box::pin(async move {
                let result = loader.load(bytes, &mut cx).await;
                cx.conclude(result.map(|asset| Box::new(asset) as Value))
            })
        });
        self.loaders.push(Entry { makes: TypeInfo::of::<L::Asset>(), extensions, start });
    }

    pub(crate) fn add_finisher(&mut self, makes: &'static TypeInfo, takes: &'static TypeInfo) {
        self.finishers.push((makes, takes));
    }

    pub(crate) fn has_finishers(&self) -> bool {
        !self.finishers.is_empty()
    }

    /// Whether the decoded value is the file's bytes as they are.
    pub(crate) fn is_raw(&self, recipe: Recipe, key: &Key) -> bool {
        recipe.loader == 0 && key.settings().is_none()
    }

    pub(crate) fn start(&self, recipe: Recipe, bytes: Bytes, cx: LoadContext) -> DecodeFuture {
        (self.loaders[usize::from(recipe.loader)].start)(bytes, cx)
    }

    /// The best match of extension wins; among equals, a finisher, and then the latest added.
    pub(crate) fn recipe(&self, key: &Key) -> Result<Recipe, String> {
        let finished = self.finishers_of(key.ty).map(|(finisher, takes)| (Some(finisher), takes));
        let mut best = None;
        for (finisher, decoded) in [(None, key.ty)].into_iter().chain(finished) {
            for (loader, entry) in (0..).zip(&self.loaders).filter(|(_, at)| at.makes == decoded) {
                let matches = entry.extensions.iter().filter(|text| key.path.has_extension(text));
                let score = (matches.map(String::len).max(), entry.extensions.is_empty());
                best = best.max(Some((score, finisher, loader)));
            }
        }
        best.map(|(_, finisher, loader)| Recipe { loader, finisher }).ok_or_else(|| {
            let missing = self.finishers_of(key.ty).last().map_or(key.ty, |(_, takes)| takes);
            format!("no loader makes {}; add one with `AssetsBuilder::loader`", missing.name())
        })
    }

    pub(crate) fn part_recipe(&self, asset: &TypeInfo, value: &TypeInfo) -> Result<Recipe, String> {
        let finisher = self.finishers_of(asset).filter(|&(_, takes)| takes == value).last();
        match finisher.map(|(finisher, _)| finisher) {
            None if asset != value => {
                Err(format!("no finisher makes {} of {}", asset.name(), value.name()))
            }
            finisher => Ok(Recipe { loader: 0, finisher }),
        }
    }

    fn finishers_of(&self, ty: &TypeInfo) -> impl Iterator<Item = (u16, &'static TypeInfo)> {
        let all = (0..).zip(&self.finishers);
        all.filter(move |(_, (makes, _))| *makes == ty).map(|(index, &(_, takes))| (index, takes))
    }
}
