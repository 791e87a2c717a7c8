//! The files, every version that they have had, and which assets can be made of them.

use alloc::vec::Vec;
use fastrand::Rng;

/// Files are named by their numbers.
pub(super) const FILES: usize = 14;
/// The disk that is always mounted.
pub(super) const BASE: usize = 0;
/// The disk that is sometimes mounted over it.
pub(super) const OVERLAY: usize = 1;
/// The labels of parts. The first is a plain part, and the second a finished one.
pub(super) const LABELS: [&str; 2] = ["plain", "finished"];

/// Names one version of one file. No two files share a number.
pub(super) type Version = u16;

/// The kinds of thing that one run does. Each run has only some, because one kind can hide the
/// faults of another: where files are broken, for example, few reloads succeed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Features {
    pub(super) bad_files: bool,
    pub(super) parts: bool,
    pub(super) awaits: bool,
    pub(super) slow_gpu: bool,
    pub(super) reloads: bool,
    pub(super) mounts: bool,
    pub(super) outages: bool,
    pub(super) inserts: bool,
    pub(super) waits: bool,
    pub(super) generators: bool,
    pub(super) values: bool,
    pub(super) pins: bool,
    pub(super) edits: bool,
}

impl Features {
    pub(super) fn random(rng: &mut Rng) -> Self {
        Self {
            bad_files: rng.bool(),
            parts: rng.bool(),
            awaits: rng.bool(),
            slow_gpu: rng.bool(),
            reloads: rng.bool(),
            mounts: one_in(rng, 4),
            outages: one_in(rng, 4),
            inserts: one_in(rng, 5),
            waits: rng.bool(),
            generators: rng.bool(),
            values: rng.bool(),
            pins: one_in(rng, 5),
            edits: one_in(rng, 5),
        }
    }
}

pub(super) fn one_in(rng: &mut Rng, count: u32) -> bool {
    rng.u32(..count) == 0
}

/// The ways in which one file can be requested as different assets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Variant {
    Default,
    WithSettings,
    Range,
    /// By a generator whose key is the number of the file, which it reads as a further one.
    Generated,
}

/// An asset's identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Name {
    pub(super) file: usize,
    pub(super) variant: Variant,
    /// An index into [`LABELS`].
    pub(super) part: Option<usize>,
}

impl Name {
    pub(super) fn of(file: usize) -> Self {
        Self { file, variant: Variant::Default, part: None }
    }

    pub(super) fn whole(self) -> Self {
        Self { part: None, ..self }
    }

    /// Whether the asset goes through the finisher, as odd files and odd parts do.
    pub(super) fn is_finished(self) -> bool {
        self.part.unwrap_or(self.file) % 2 == 1
    }
}

/// The stage at which a file's load fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flaw {
    Decode,
    Finish,
    PollFinish,
}

/// What a loader awaits while it holds its scratch memory.
#[derive(Clone, Copy, Debug)]
pub(super) enum Pause {
    Yield,
    Job,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct PartPlan {
    pub(super) size: u64,
    /// Whether the part needs the first of its whole's dependencies.
    pub(super) has_need: bool,
}

/// One version of a file, which tells the loader and the finisher what to do.
#[derive(Clone, Debug)]
pub(super) struct File {
    pub(super) number: usize,
    pub(super) disk: usize,
    pub(super) len: u64,
    pub(super) size: u64,
    pub(super) scratch: u64,
    pub(super) needs: Vec<usize>,
    /// How many of those the loader awaits the values of, while it holds its scratch memory.
    pub(super) awaited: usize,
    pub(super) optional: Option<usize>,
    pub(super) further: Option<usize>,
    pub(super) parts: [Option<PartPlan>; 2],
    pub(super) pause: Option<Pause>,
    pub(super) flaw: Option<Flaw>,
    pub(super) finish_polls: u8,
    pub(super) unload_polls: u8,
    /// If this was saved together with another file: the versions that the two replaced, this
    /// file's first.
    pub(super) replaced_together: Option<[Version; 2]>,
}

impl File {
    pub(super) fn random(rng: &mut Rng, features: Features, number: usize, disk: usize) -> Self {
        let most_polls = if features.slow_gpu { 3 } else { 0 };
        let pauses = [None, Some(Pause::Yield), Some(Pause::Job)];
        Self {
            number,
            disk,
            len: 2 * rng.u64(2..50),
            size: if one_in(rng, 12) { 0 } else { rng.u64(1..100) },
            scratch: rng.u64(..100),
            needs: (0..rng.u32(..4)).filter_map(|_| random_need(rng, features, number)).collect(),
            awaited: if features.values { rng.usize(..3) } else { 0 },
            optional: one_in(rng, 5).then(|| rng.usize(..FILES)),
            further: one_in(rng, 4).then(|| rng.usize(..FILES)),
            parts: random_parts(rng, features),
            pause: if features.awaits { pauses[rng.usize(..3)] } else { None },
            flaw: (features.bad_files && one_in(rng, 15)).then(|| random_flaw(rng)),
            finish_polls: rng.u8(..=most_polls),
            unload_polls: rng.u8(..=most_polls),
            replaced_together: None,
        }
    }
}

/// Mostly a later file, which cannot close a cycle.
pub(super) fn random_need(rng: &mut Rng, features: Features, file: usize) -> Option<usize> {
    if features.bad_files && one_in(rng, 20) {
        return Some(rng.usize(..FILES));
    }
    Some(file + 1 + rng.usize(..FILES)).filter(|&later| later < FILES)
}

pub(super) fn random_parts(rng: &mut Rng, features: Features) -> [Option<PartPlan>; 2] {
    LABELS.map(|_| {
        let plan = PartPlan { size: rng.u64(1..40), has_need: rng.bool() };
        (features.parts && rng.bool()).then_some(plan)
    })
}

pub(super) fn random_flaw(rng: &mut Rng) -> Flaw {
    [Flaw::Decode, Flaw::Finish, Flaw::PollFinish][rng.usize(..3)]
}

#[derive(Default)]
pub(super) struct World {
    /// Indexed by [`Version`].
    pub(super) versions: Vec<File>,
    /// What each disk holds now.
    pub(super) disks: [[Option<Version>; FILES]; 2],
    pub(super) has_overlay: bool,
}

impl World {
    pub(super) fn file(&self, version: Version) -> &File {
        &self.versions[usize::from(version)]
    }

    /// The version that a read would find now.
    pub(super) fn current(&self, file: usize) -> Option<Version> {
        let over = self.disks[OVERLAY][file].filter(|_| self.has_overlay);
        over.or(self.disks[BASE][file])
    }

    /// A copy of the file to edit: the current version, or the last one if the file is missing.
    pub(super) fn draft(&self, file: usize) -> File {
        let draft = match self.current(file) {
            Some(version) => self.file(version).clone(),
            None => File { disk: BASE, ..self.history(file).last().unwrap().clone() },
        };
        File { replaced_together: None, ..draft }
    }

    pub(super) fn history(&self, file: usize) -> impl Iterator<Item = &File> {
        self.versions.iter().filter(move |version| version.number == file)
    }

    /// Whether a fresh load of the asset would succeed, given room and a working source.
    pub(super) fn loads(&self, name: Name) -> bool {
        self.loads_below(name, &mut Vec::new())
    }

    fn loads_below(&self, name: Name, dependents: &mut Vec<Name>) -> bool {
        let Some(version) = self.current(name.file) else { return false };
        let file = self.file(version);
        let lacks_further = file.further.is_some_and(|further| self.current(further).is_none());
        if file.flaw == Some(Flaw::Decode) || lacks_further || dependents.contains(&name) {
            return false;
        }
        let needs_count = match name.part.map(|part| file.parts[part]) {
            None if file.flaw.is_some() && name.is_finished() => return false,
            None => file.needs.len(),
            Some(None) => return false,
            Some(Some(part)) => usize::from(part.has_need).max(file.awaited),
        };
        dependents.push(name);
        let mut needs = file.needs.iter().take(needs_count);
        let loads = needs.all(|&need| self.loads_below(Name::of(need), dependents));
        dependents.pop();
        loads
    }

    /// Marks `roots`, and every file that `links` leads to from any version of a marked file.
    pub(super) fn reach(
        &self,
        roots: impl Iterator<Item = usize>,
        links: impl Fn(&File, &mut Vec<usize>),
    ) -> [bool; FILES] {
        let mut reached = [false; FILES];
        let mut pending: Vec<usize> = roots.collect();
        while let Some(file) = pending.pop() {
            if !reached[file] {
                reached[file] = true;
                self.history(file).for_each(|version| links(version, &mut pending));
            }
        }
        reached
    }
}
