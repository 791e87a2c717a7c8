//! Which loader, and which finisher, make each type. The table holds no user code, so it can be
//! read under the lock.

use crate::assets::identity::key::{KeyRef, TypeInfo};
use crate::assets::identity::path::has_extension;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

/// A loader and perhaps a finisher, each by the order in which it was added.
#[derive(Clone, Copy, Default)]
pub(crate) struct Recipe {
    loader: u16,
    finisher: Option<u16>,
}

impl Recipe {
    pub(crate) fn loader(self) -> usize {
        self.loader.into()
    }

    pub(crate) fn finisher(self) -> Option<usize> {
        self.finisher.map(usize::from)
    }

    /// Whether the decoded value is the file's bytes as they are. That loader is added first.
    pub(crate) fn is_raw(self, key: KeyRef<'_>) -> bool {
        self.loader == 0 && key.variant.is_none_or(|variant| variant.settings.is_none())
    }
}

struct LoaderEntry {
    makes: &'static TypeInfo,
    extensions: Vec<String>,
}

struct FinisherEntry {
    makes: &'static TypeInfo,
    takes: &'static TypeInfo,
}

#[derive(Default)]
pub(crate) struct Recipes {
    loaders: Vec<LoaderEntry>,
    finishers: Vec<FinisherEntry>,
}

impl Recipes {
    pub(crate) fn add_loader(&mut self, makes: &'static TypeInfo, extensions: &[&str]) {
        let extensions = extensions.iter().map(|text| text.trim_start_matches('.').into());
        self.loaders.push(LoaderEntry { makes, extensions: extensions.collect() });
    }

    pub(crate) fn add_finisher(&mut self, makes: &'static TypeInfo, takes: &'static TypeInfo) {
        self.finishers.push(FinisherEntry { makes, takes });
    }

    /// The best match of extension wins; among equals, a finisher, and then the latest added.
    pub(crate) fn for_file(&self, key: KeyRef<'_>) -> Result<Recipe, String> {
        let finished = self.finishers_of(key.ty).map(|(finisher, takes)| (Some(finisher), takes));
        let mut best = None;
        for (finisher, decoded) in [(None, key.ty)].into_iter().chain(finished) {
            for (loader, entry) in (0..).zip(&self.loaders).filter(|(_, at)| at.makes == decoded) {
                let matches = entry.extensions.iter().filter(|text| has_extension(key.path, text));
                let score = (matches.map(String::len).max(), entry.extensions.is_empty());
                best = best.max(Some((score, finisher, loader)));
            }
        }
        best.map(|(_, finisher, loader)| Recipe { loader, finisher }).ok_or_else(|| {
            let missing = self.finishers_of(key.ty).last().map_or(key.ty, |(_, takes)| takes);
            format!("no loader makes {}; add one with `AssetsBuilder::loader`", missing.name())
        })
    }

    /// For a part of type `asset`, which its whole's loader emits as a `value`.
    pub(crate) fn for_part(&self, asset: &TypeInfo, value: &TypeInfo) -> Result<Recipe, String> {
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
        all.filter(move |(_, entry)| entry.makes == ty).map(|(index, entry)| (index, entry.takes))
    }
}
