//! The random things that a game, its artists and its network do.

use super::budget::MEMORIES;
use super::frame::assert_current;
use super::loaders::{Data, Origin, RANGE, Settings, Upload, encode, shown};
use super::network::Outage;
use super::run::{Budgets, Held, Hold, Member, Overlay, Prefetch, Run};
use super::world::{self, BASE, FILES, File, LABELS, Name, OVERLAY, Variant, Version, one_in};
use crate::assets::sim::Fault;
use crate::assets::{AssetId, AssetList, ErrorKind, Request, Size, State, UntypedId};
use alloc::boxed::Box;
use alloc::string::ToString;
use alloc::vec;
use alloc::vec::Vec;
use core::time::Duration;

const MOST_HOLDS: usize = 5;
const MOST_PREFETCHES: usize = 6;

impl Run<'_> {
    pub(super) fn step(&mut self) {
        let features = self.features;
        match self.rng.u32(..100) {
            0..10 if self.held.len() < MOST_HOLDS => self.hold(),
            0..17 if !self.held.is_empty() => self.release_any(),
            17..25 => self.prefetch(),
            25..29 => self.change_priority(),
            29..33 if features.reloads => self.edit(),
            33..35 if features.mounts => self.change_mounts(),
            35..37 if features.outages => self.change_link(),
            37..39 if features.inserts => self.insert(),
            39..41 if features.waits && !self.held.is_empty() => self.wait(),
            41..43 if self.budgets == Budgets::Random => {
                let memory = MEMORIES[self.rng.usize(..2)];
                let bytes = self.rng.u64(..1_500);
                self.set_budget(memory, bytes);
                self.review_budget();
            }
            43 => {
                self.log(format_args!("evict what is unused"));
                self.assets.evict_unused();
            }
            44..48 if features.pins => self.pin(),
            48..52 if features.edits => self.edit_in_memory(),
            44..60 => {
                self.log(format_args!("let time pass"));
                self.network.advance(Duration::from_micros(self.rng.u64(..8_000)));
            }
            60..78 => {
                let allowance = if self.rng.bool() { Duration::ZERO } else { Duration::MAX };
                self.log(format_args!("pump for {allowance:?}"));
                self.pool.pump(allowance);
            }
            _ => self.tick(),
        }
    }

    fn random_priority(&mut self) -> i32 {
        self.rng.i32(-1..3)
    }

    fn random_name(&mut self) -> Name {
        let file = self.rng.usize(..FILES);
        let variant = match self.rng.u32(..10) {
            0 => Variant::WithSettings,
            1 => Variant::Range,
            2..5 if self.features.generators => Variant::Generated,
            _ => Variant::Default,
        };
        // An inserted asset has no parts, so whether its part loads would depend on timing.
        let may_be_inserted = self.features.inserts && is_insertable(file);
        let is_part = self.features.parts && !may_be_inserted && one_in(&mut self.rng, 4);
        let part = is_part.then(|| self.rng.usize(..LABELS.len()));
        let exists = |&part: &usize| self.shared.lock().world.draft(file).parts[part].is_some();
        Name { file, variant, part: part.filter(|part| self.features.bad_files || exists(part)) }
    }

    /// `T` is the type of the named asset.
    fn request<T: 'static>(&mut self, name: Name) -> Request<T> {
        match name.part {
            None => self.request_whole(name),
            Some(part) if name.whole().is_finished() => {
                self.request_whole::<Upload>(name).part(LABELS[part])
            }
            Some(part) => self.request_whole::<Data>(name).part(LABELS[part]),
        }
    }

    fn request_whole<T: 'static>(&mut self, name: Name) -> Request<T> {
        let mut request = Request::new(name.file.to_string());
        match name.variant {
            Variant::Default => {}
            Variant::WithSettings => request = request.settings(Settings(true)),
            Variant::Range => request = request.range(RANGE),
            Variant::Generated => request = Request::generated(name.file),
        }
        if name.part.is_some() || self.rng.bool() {
            return request;
        }
        let file = self.shared.lock().world.draft(name.file);
        let in_its_memory = if name.is_finished() { Size::gpu } else { Size::ram };
        request = request.size(in_its_memory(file.size));
        self.log(format_args!("declare ahead what {name:?} takes"));
        // A declared dependency would outlast an edit that removes it from the file.
        let files_change = self.features.reloads || self.features.mounts || self.features.edits;
        match file.needs.first().filter(|_| !files_change) {
            Some(&need) if Name::of(need).is_finished() => {
                request.needs::<Upload>(need.to_string())
            }
            Some(&need) => request.needs::<Data>(need.to_string()),
            None => request,
        }
    }

    fn random_list(&mut self) -> (Vec<Name>, AssetList) {
        let names: Vec<Name> = (0..self.rng.u32(1..3)).map(|_| self.random_name()).collect();
        let mut list = AssetList::new();
        for &name in &names {
            if name.is_finished() {
                list.push(self.request::<Upload>(name));
            } else {
                list.push(self.request::<Data>(name));
            }
        }
        (names, list)
    }

    fn hold(&mut self) {
        let priority = self.random_priority();
        if one_in(&mut self.rng, 3) {
            let (names, list) = self.random_list();
            self.log(format_args!("load a group of {names:?} at {priority}"));
            let group = self.assets.load_group(&list, priority);
            let members = names.into_iter().zip(group.members().to_vec()).collect();
            self.keep(Hold::Group(group), members);
            return;
        }
        let name = self.random_name();
        self.log(format_args!("load {name:?} at {priority}"));
        let (id, mut hold) = if name.is_finished() {
            let request = self.request::<Upload>(name).priority(priority);
            let handle = self.assets.load(request);
            (handle.id().untyped(), Hold::Finished(handle))
        } else {
            let request = self.request::<Data>(name).priority(priority);
            let handle = self.assets.load(request);
            (handle.id().untyped(), Hold::Plain(handle))
        };
        if one_in(&mut self.rng, 4) {
            self.log(format_args!("retain it, and drop the handle"));
            self.assets.retain(id).unwrap();
            hold = Hold::Retain;
        }
        self.keep(hold, vec![(name, id)]);
    }

    fn keep(&mut self, hold: Hold, members: Vec<(Name, UntypedId)>) {
        let members = members.into_iter().map(|(name, id)| Member { name, id, was_ready: false });
        self.held.push(Held { hold, members: members.collect() });
        self.review_budget();
    }

    fn release_any(&mut self) {
        let Held { hold, members } = self.held.swap_remove(self.rng.usize(..self.held.len()));
        let names: Vec<Name> = members.iter().map(|member| member.name).collect();
        self.log(format_args!("release {names:?}"));
        self.released.extend(names);
        if matches!(hold, Hold::Retain) {
            self.assets.release(members[0].id).unwrap();
        } else if one_in(&mut self.rng, 4) {
            self.log(format_args!("but only during the next decode"));
            self.shared.lock().to_drop.push(Box::new(hold));
        }
    }

    /// Lets go of all that is held or prefetched, and waits until the manager knows it.
    pub(super) fn release_everything(&mut self) {
        self.log(format_args!("let everything go"));
        while !self.held.is_empty() {
            self.release_any();
        }
        self.shared.lock().to_drop.clear();
        self.prefetches.clear();
        self.drop_pins_and_edits();
        self.settle();
        self.released.clear();
        self.prefetched.clear();
    }

    fn prefetch(&mut self) {
        if self.prefetches.len() > self.rng.usize(..MOST_PREFETCHES) {
            let dropped = self.prefetches.swap_remove(self.rng.usize(..self.prefetches.len()));
            self.log(format_args!("drop the prefetch of {:?}", dropped.names));
        }
        let priority = self.random_priority();
        let (names, list) = self.random_list();
        self.log(format_args!("prefetch {names:?} at {priority}"));
        self.prefetched.extend(names.iter().map(|name| name.file));
        self.prefetches.push(Prefetch { group: self.assets.prefetch(&list, priority), names });
    }

    fn change_priority(&mut self) {
        let priority = self.random_priority();
        let index = self.rng.usize(..MOST_HOLDS);
        if self.rng.bool() {
            let Some(prefetch) = self.prefetches.get(index) else { return };
            self.log(format_args!("move the prefetch of {:?} to {priority}", prefetch.names));
            prefetch.group.set_priority(priority);
        } else if let Some(held) = self.held.get(index) {
            self.log(format_args!("move the hold on {:?} to {priority}", held.members[0].name));
            match &held.hold {
                Hold::Plain(handle) => handle.set_priority(priority),
                Hold::Finished(handle) => handle.set_priority(priority),
                Hold::Group(group) => group.set_priority(priority),
                Hold::Retain => {}
            }
        }
    }

    fn wait(&mut self) {
        let index = self.rng.usize(..self.held.len());
        let Member { name, id, .. } = self.held[index].members[0];
        self.log(format_args!("wait for {name:?}"));
        let result = match &self.held[index].hold {
            Hold::Plain(handle) => self.assets.wait(handle, &mut ()).map(drop),
            Hold::Finished(handle) => self.assets.wait(handle, &mut ()).map(drop),
            Hold::Group(_) | Hold::Retain => return,
        };
        self.tally.add("a wait", 1);
        self.check();
        let expected = if result.is_ok() { State::Ready } else { State::Failed };
        assert_eq!(self.assets.state(id), expected, "the wait gave {result:?}");
        if let Some(data) = shown(&self.assets, id).filter(|_| !self.may_be_stale) {
            assert_current(data, &self.shared.lock().world);
        }
    }

    fn insert(&mut self) {
        let file = self.rng.usize(..FILES);
        if !is_insertable(file) {
            return;
        }
        let name = Name::of(file);
        let mut records = self.shared.lock();
        records.decodes += 1;
        let size = records.world.draft(file).size;
        let origin = Origin::Inserted;
        let decode = records.decodes;
        let data = Data { name, origin, decode, needs: Vec::new(), awaited: Vec::new(), size };
        drop(records);

        self.log(format_args!("insert {data:?}"));
        self.tally.add("an insert", 1);
        let handle = self.assets.insert(file.to_string(), data, Size::ram(size));
        assert_eq!(self.assets.get(&handle).unwrap().origin, Origin::Inserted);
        let id = handle.id().untyped();
        self.frame.advance(&self.assets, &[id], &self.shared.lock().world);
        self.keep(Hold::Plain(handle), vec![(name, id)]);
        // An insert is charged at once, whatever the budget.
        self.stats = self.assets.stats();
    }

    /// A plain asset that is ready, and that is held or is needed by one that is.
    fn random_ready(&mut self) -> Option<AssetId<Data>> {
        let mut ids: Vec<UntypedId> = self.members().map(|member| member.id).collect();
        let values = ids.clone().into_iter().filter_map(|id| shown(&self.assets, id));
        ids.extend(values.flat_map(|data| &data.needs));
        ids.retain(|id| self.assets.get::<Data>(id.typed()).is_some());
        self.rng.choice(ids).map(UntypedId::typed)
    }

    fn pin(&mut self) {
        if self.pins.len() > self.rng.usize(..4) {
            self.log(format_args!("drop a pin"));
            self.pins.swap_remove(self.rng.usize(..self.pins.len()));
        }
        let Some(id) = self.random_ready() else { return };
        let data = self.assets.pin(id).unwrap();
        self.log(format_args!("pin {data:?}"));
        let decode = self.assets.get(id).unwrap().decode;
        self.pins.push((data, decode));
        // The other model counts what pins and edits take.
        self.period.is_overcommitted = true;
    }

    fn edit_in_memory(&mut self) {
        let Some(id) = self.random_ready() else { return };
        // The parts of an edited whole stay too, and would look torn from their dependencies.
        let is_part = |need| shown(&self.assets, need).is_some_and(|it| it.name.part.is_some());
        let has_needs = |need| shown(&self.assets, need).is_some_and(|it| !it.needs.is_empty());
        if self.assets.get(id).unwrap().needs.iter().any(|&it| is_part(it) && has_needs(it)) {
            return;
        }
        self.log(format_args!("edit {:?}", self.assets.get(id)));
        let mut records = self.shared.lock();
        records.decodes += 1;
        let change = |data: &mut Data, size: &mut Size| {
            data.origin = Origin::Inserted;
            data.decode = records.decodes;
            *size = Size::ram(data.size);
        };
        if let Err(error) = self.assets.edit(id, change) {
            return assert_eq!(error.kind(), ErrorKind::NotHeld, "{error}");
        }
        self.frame.advance(&self.assets, &[id.untyped()], &records.world);
        drop(records);
        self.edited.push(id.untyped());
        self.stats = self.assets.stats();
        self.period.is_overcommitted = true;
        self.period.has_reload = true;
        self.may_be_stale = true;
        match self.rng.u32(..6) {
            0 | 1 => self.assets.remake_dependents(id),
            2 => self.assets.save_all(),
            3 => self.assets.discard_edits(id),
            _ => {}
        }
    }

    /// Lets go of what the budget's model does not count.
    pub(super) fn drop_pins_and_edits(&mut self) {
        self.log(format_args!("drop the pins and the edits"));
        self.pins.clear();
        self.edited.drain(..).for_each(|id| self.assets.discard_edits(id));
    }

    /// Saves a new version of a file, without telling the manager.
    pub(super) fn write(&mut self, file: File) {
        let version = self.shared.lock().world.versions.len() as Version;
        self.log(format_args!("write version {version}: {file:?}"));
        let files = self.network.disks[file.disk].files();
        files.insert(&file.number.to_string(), encode(version, file.len));
        let world = &mut self.shared.lock().world;
        world.disks[file.disk][file.number] = Some(version);
        world.versions.push(file);
    }

    pub(super) fn delete(&mut self, file: usize) {
        let disk = self.shared.lock().world.draft(file).disk;
        self.log(format_args!("delete {file} from disk {disk}"));
        self.network.disks[disk].files().remove(&file.to_string());
        self.shared.lock().world.disks[disk][file] = None;
    }

    pub(super) fn reload(&mut self, path: &str) {
        self.log(format_args!("reload {path:?}"));
        self.period.has_reload = true;
        self.review_budget();
        self.assets.reload(path).unwrap();
    }

    fn edit(&mut self) {
        let features = self.features;
        let number = self.rng.usize(..FILES);
        let mut file = self.shared.lock().world.draft(number);
        match self.rng.u32(..12) {
            0 => return self.reload(""),
            1 if features.bad_files => {
                self.delete(number);
                return self.reload(&number.to_string());
            }
            2 if features.bad_files => file.flaw = Some(world::random_flaw(&mut self.rng)),
            3 => file.needs.extend(world::random_need(&mut self.rng, features, number)),
            4 => file.needs.truncate(file.needs.len() / 2),
            5 => file.parts = world::random_parts(&mut self.rng, features),
            6 => file = File::random(&mut self.rng, features, number, file.disk),
            7..10 if file.needs.first().is_some_and(|&need| need != number) => {
                self.edit_first_need(&mut file);
            }
            _ => file.flaw = None,
        }
        self.write(file);
        self.reload(&number.to_string());
    }

    /// Saves the file that `file` needs first, and perhaps reverses the dependency between them.
    fn edit_first_need(&mut self, file: &mut File) {
        let need = file.needs[0];
        let records = self.shared.lock();
        let mut other = records.world.draft(need);
        let replaced = records.world.current(file.number).zip(records.world.current(need));
        drop(records);
        file.replaced_together = replaced.map(<[Version; 2]>::from);
        if self.rng.bool() {
            file.needs.retain(|&each| each != need);
            other.needs.push(file.number);
        }
        self.write(other);
        self.reload(&need.to_string());
    }

    fn change_mounts(&mut self) {
        let Overlay::Mounted(mount) = self.overlay else {
            self.log(format_args!("mount the overlay"));
            let mount = self.assets.mounts().mount("", self.network.link(OVERLAY)).unwrap();
            self.overlay = Overlay::Mounted(mount);
            self.shared.lock().world.has_overlay = true;
            return self.reload("");
        };
        // Only what is cached and not held can show that a removed mount still serves.
        if self.rng.bool() {
            self.settle();
            self.release_everything();
        }
        self.log(format_args!("unmount the overlay"));
        assert!(self.assets.mounts().unmount(mount));
        self.shared.lock().world.has_overlay = false;
        if one_in(&mut self.rng, 3) {
            self.overlay = Overlay::Absent;
            return self.reload("");
        }
        let roots = self.roots().into_iter().map(|root| root.file);
        let in_use = roots.chain(self.prefetched.iter().copied());
        let kept = self.shared.lock().world.reach(in_use, |file, next| {
            next.extend(file.needs.iter().chain(&file.optional));
        });
        self.overlay = Overlay::Removed { kept };
        self.may_be_stale = true;
        self.tally.add("an unmount with no reload", 1);
        self.hold();
    }

    fn change_link(&mut self) {
        let disk = if self.rng.bool() && self.features.mounts { OVERLAY } else { BASE };
        let faults = [Fault::Silence, Fault::Error(ErrorKind::Transient)];
        let fault = faults[self.rng.usize(..2)];
        let reads = [0, 1, 4, u32::MAX][self.rng.usize(..4)];
        self.log(format_args!("the next {reads} reads of disk {disk} end in {fault:?}"));
        self.network.conditions().outages[disk] = Some(Outage { fault, reads });
    }
}

fn is_insertable(file: usize) -> bool {
    file.is_multiple_of(4)
}
