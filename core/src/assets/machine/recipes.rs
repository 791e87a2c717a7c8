//! Which loader or generator, and which finisher, make each type, and which saver encodes it. The
//! table holds no user code, so it can be read under the lock.

use crate::assets::fold_name;
use crate::assets::identity::key::{KeyRef, TypeInfo, UserValue};
use crate::assets::identity::path::has_extension;
use alloc::collections::BTreeMap;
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

struct GeneratorEntry {
    makes: &'static TypeInfo,
    key: &'static TypeInfo,
    folder: String,
}

struct FinisherEntry {
    makes: &'static TypeInfo,
    takes: &'static TypeInfo,
}

#[derive(Default)]
pub(crate) struct Recipes {
    loaders: Vec<LoaderEntry>,
    generators: Vec<GeneratorEntry>,
    finishers: Vec<FinisherEntry>,
    savers: Vec<&'static TypeInfo>,
    /// Set with the first saver, so that a program with none does not link Unicode's tables.
    fold_name: Option<fn(&str) -> String>,
}

impl Recipes {
    pub(crate) fn add_loader(&mut self, makes: &'static TypeInfo, extensions: &[&str]) {
        let extensions = extensions.iter().map(|text| text.trim_start_matches('.').into());
        self.loaders.push(LoaderEntry { makes, extensions: extensions.collect() });
    }

    pub(crate) fn add_finisher(&mut self, makes: &'static TypeInfo, takes: &'static TypeInfo) {
        self.finishers.push(FinisherEntry { makes, takes });
    }

    pub(crate) fn add_generator(
        &mut self,
        makes: &'static TypeInfo,
        key: &'static TypeInfo,
        folder: String,
    ) {
        self.generators.push(GeneratorEntry { makes, key, folder });
    }

    pub(crate) fn folder_of(&self, generator: u16) -> &str {
        &self.generators[usize::from(generator)].folder
    }

    pub(crate) fn add_saver(&mut self, encodes: &'static TypeInfo) {
        self.savers.push(encodes);
        self.fold_name = Some(fold_name);
    }

    /// [`fold_name`], for the names under which assets are saved.
    pub(crate) fn fold_save_name(&self, name: &str) -> String {
        self.fold_name.expect("a type has a saver")(name)
    }

    /// For an asset that is not a part.
    pub(crate) fn for_whole(&self, key: KeyRef<'_>) -> Result<Recipe, String> {
        let Some(given) = key.generator_key() else { return self.for_file(key) };
        let Some((generator, finisher)) = self.generator_of(key.ty, given) else {
            let advice = match self.generators_of(key.ty).last() {
                Some(entry) => format!("there is one for a key of type {}", entry.key.name()),
                None => "add one with `AssetsBuilder::generator`".into(),
            };
            let name = key.ty.name();
            let given = given.type_name();
            return Err(format!("no generator makes {name} from a key of type {given}; {advice}"));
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
                |at: &GeneratorEntry| at.makes == decoded && at.key.id == key.as_any().type_id();
            Some((self.generators.iter().rposition(fits)? as u16, finisher))
        });
        choices.last()
    }

    pub(crate) fn saver_of(&self, ty: &TypeInfo) -> Option<usize> {
        self.savers.iter().rposition(|&encodes| encodes == ty)
    }

    /// Whether a request by path names a file that a generated asset of its type is saved in.
    pub(crate) fn is_save_of_generated(&self, key: KeyRef<'_>) -> bool {
        if key.generator_key().is_some() || self.saver_of(key.ty).is_none() {
            return false;
        }
        let path = self.fold_save_name(key.path);
        let is_in = |folder: &str| path.starts_with(&(self.fold_save_name(folder) + "/"));
        self.generators_of(key.ty).any(|entry| is_in(&entry.folder))
    }

    /// Panics if the assets of two generators could be saved over each other.
    #[track_caller]
    pub(crate) fn check_folders(&self) {
        let mut by_folder = BTreeMap::new();
        for entry in self.savers.iter().flat_map(|&saved| self.generators_of(saved)) {
            let other =
                by_folder.insert(self.fold_save_name(&entry.folder), entry).unwrap_or(entry);
            // A later generator with the same types takes the place of the earlier one.
            assert!(
                other.makes == entry.makes && other.key == entry.key,
                "the generators of {} and {} both save in the folder {:?}; \
                 give one another with `Generator::folder`",
                other.makes.name(),
                entry.makes.name(),
                entry.folder
            );
        }
    }

    /// The generators from which `ty` can be had, finished or not.
    fn generators_of(&self, ty: &'static TypeInfo) -> impl Iterator<Item = &GeneratorEntry> {
        self.generators
            .iter()
            .filter(move |entry| self.ways_to(ty).any(|(_, it)| it == entry.makes))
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
