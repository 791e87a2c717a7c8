//! Which loader or generator, and which finisher, make each type, and which saver encodes it. The
//! table holds no user code, so it can be read under the lock.

use crate::assets::identity::key::{KeyRef, TypeInfo, UserValue};
use crate::assets::identity::path::has_extension;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

/// A loader and perhaps a finisher, each by the order in which it was added.
#[derive(Clone, Copy, Default)]
pub(crate) struct Recipe {
    loader: u16,
    finisher: Option<u16>,
    origin: Origin,
}

#[derive(Clone, Copy, Default)]
enum Origin {
    #[default]
    File,
    /// This generator makes it, and the loader has no part.
    Generator(u16),
    /// It may have been saved. This generator makes it if no mount has its file.
    FileOrGenerator(u16),
}

impl Recipe {
    pub(crate) fn loader(self) -> usize {
        self.loader.into()
    }

    pub(crate) fn finisher(self) -> Option<usize> {
        self.finisher.map(usize::from)
    }

    pub(crate) fn generator(self) -> Option<usize> {
        match self.origin {
            Origin::File => None,
            Origin::Generator(index) | Origin::FileOrGenerator(index) => Some(index.into()),
        }
    }

    pub(crate) fn has_file(self) -> bool {
        !matches!(self.origin, Origin::Generator(_))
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

/// The length of the longest extension that matches, and whether the loader lists none.
type Score = (Option<usize>, bool);

impl LoaderEntry {
    fn score(&self, path: &str) -> Score {
        let matches = self.extensions.iter().filter(|text| has_extension(path, text));
        (matches.map(String::len).max(), self.extensions.is_empty())
    }
}

/// A finisher and its input, or a generator and its key.
struct MakerEntry {
    makes: &'static TypeInfo,
    takes: &'static TypeInfo,
}

#[derive(Default)]
pub(crate) struct Recipes {
    loaders: Vec<LoaderEntry>,
    generators: Vec<MakerEntry>,
    finishers: Vec<MakerEntry>,
    savers: Vec<&'static TypeInfo>,
}

impl Recipes {
    pub(crate) fn add_loader(&mut self, makes: &'static TypeInfo, extensions: &[&str]) {
        let extensions = extensions.iter().map(|text| text.trim_start_matches('.').into());
        self.loaders.push(LoaderEntry { makes, extensions: extensions.collect() });
    }

    pub(crate) fn add_finisher(&mut self, makes: &'static TypeInfo, takes: &'static TypeInfo) {
        self.finishers.push(MakerEntry { makes, takes });
    }

    pub(crate) fn add_generator(&mut self, makes: &'static TypeInfo, takes: &'static TypeInfo) {
        self.generators.push(MakerEntry { makes, takes });
    }

    pub(crate) fn add_saver(&mut self, encodes: &'static TypeInfo) {
        self.savers.push(encodes);
    }

    /// For an asset that is not a part.
    pub(crate) fn for_whole(&self, key: KeyRef<'_>) -> Result<Recipe, String> {
        let Some(given) = key.generator_key() else { return self.for_file(key) };
        let Some((generator, finisher)) = self.generator_of(key.ty, given) else {
            return Err(format!(
                "no generator makes {} from a key of type {}; add one with `AssetsBuilder::generator`",
                key.ty.name(),
                given.type_name()
            ));
        };
        let generated = self.generators[usize::from(generator)].makes;
        let is_saved = self.saver_of(generated).or(self.saver_of(key.ty)).is_some();
        if !is_saved || !key.is_whole_file() {
            return Ok(Recipe { loader: 0, finisher, origin: Origin::Generator(generator) });
        }
        let (_, loader) = self.best_loader(generated, key.path).ok_or_else(|| {
            let name = generated.name();
            format!(
                "{name} is saved, but no loader reads it back; add one with `AssetsBuilder::loader`"
            )
        })?;
        Ok(Recipe { loader, finisher, origin: Origin::FileOrGenerator(generator) })
    }

    /// The best match of extension wins; among equals, a finisher, and then the latest added.
    fn for_file(&self, key: KeyRef<'_>) -> Result<Recipe, String> {
        let choices = self.ways_to(key.ty).filter_map(|(finisher, decoded)| {
            let (score, loader) = self.best_loader(decoded, key.path)?;
            Some((score, finisher, loader))
        });
        let Some((_, finisher, loader)) = choices.max() else {
            let missing = self.finishers_of(key.ty).last().map_or(key.ty, |(_, takes)| takes);
            let name = missing.name();
            return Err(format!("no loader makes {name}; add one with `AssetsBuilder::loader`"));
        };
        Ok(Recipe { loader, finisher, origin: Origin::File })
    }

    fn best_loader(&self, makes: &TypeInfo, path: &str) -> Option<(Score, u16)> {
        let loaders = (0..).zip(&self.loaders).filter(|(_, entry)| entry.makes == makes);
        loaders.map(|(loader, entry)| (entry.score(path), loader)).max()
    }

    /// Whether some loader of `ty` lists the extension of `path`, or lists none.
    pub(crate) fn accepts(&self, ty: &'static TypeInfo, path: &str) -> bool {
        let scores = self.ways_to(ty).filter_map(|(_, decoded)| self.best_loader(decoded, path));
        // With no loader at all, each file is to fail and say so.
        scores.max().is_none_or(|((matched, lists_none), _)| matched.is_some() || lists_none)
    }

    /// The generator for a key, and the finisher that must follow it.
    pub(crate) fn generator_of(
        &self,
        ty: &'static TypeInfo,
        key: &UserValue,
    ) -> Option<(u16, Option<u16>)> {
        let choices = self.ways_to(ty).filter_map(|(finisher, decoded)| {
            let fits =
                |at: &MakerEntry| at.makes == decoded && at.takes.id == key.as_any().type_id();
            Some((self.generators.iter().rposition(fits)? as u16, finisher))
        });
        choices.last()
    }

    pub(crate) fn saver_of(&self, ty: &TypeInfo) -> Option<usize> {
        self.savers.iter().rposition(|&encodes| encodes == ty)
    }

    /// The generators that are in use, and whose assets may be saved, finished or not.
    pub(crate) fn saved_generators(&self) -> impl Iterator<Item = (usize, &'static TypeInfo)> {
        self.generators.iter().enumerate().filter_map(|(index, entry)| {
            let is_same =
                |later: &MakerEntry| later.makes == entry.makes && later.takes == entry.takes;
            let is_replaced = self.generators[index + 1..].iter().any(is_same);
            let mut saved = self.savers.iter().flat_map(|&saved| self.ways_to(saved));
            let is_saved = saved.any(|(_, decoded)| decoded == entry.makes);
            (is_saved && !is_replaced).then_some((index, entry.makes))
        })
    }

    /// The types from which `ty` can be had, each with the finisher that this takes.
    fn ways_to(
        &self,
        ty: &'static TypeInfo,
    ) -> impl Iterator<Item = (Option<u16>, &'static TypeInfo)> {
        let finished = self.finishers_of(ty).map(|(finisher, takes)| (Some(finisher), takes));
        [(None, ty)].into_iter().chain(finished)
    }

    /// For a part of type `asset`, which its whole's loader emits as a `value`.
    pub(crate) fn for_part(&self, asset: &TypeInfo, value: &TypeInfo) -> Result<Recipe, String> {
        let finisher = self.finishers_of(asset).filter(|&(_, takes)| takes == value).last();
        match finisher.map(|(finisher, _)| finisher) {
            None if asset != value => {
                Err(format!("no finisher makes {} of {}", asset.name(), value.name()))
            }
            finisher => Ok(Recipe { loader: 0, finisher, origin: Origin::File }),
        }
    }

    fn finishers_of(&self, ty: &TypeInfo) -> impl Iterator<Item = (u16, &'static TypeInfo)> {
        let all = (0..).zip(&self.finishers);
        all.filter(move |(_, entry)| entry.makes == ty).map(|(index, entry)| (index, entry.takes))
    }
}
