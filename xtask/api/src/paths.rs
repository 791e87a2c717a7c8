//! The paths by which users name items.
//!
//! rustdoc knows another crate's item only by the module that defines it, which is usually private.
//! A listing that printed that path would change whenever a file moved.

use rustdoc_types::{Crate, Id, ItemEnum};
use std::collections::HashMap;

type Path = Vec<String>;

/// For the items of some crates, the public path that belongs to each path of definition.
#[derive(Default)]
pub(crate) struct PublicPaths {
    crates: Vec<String>,
    by_definition: HashMap<Path, Path>,
}

impl PublicPaths {
    /// Learns the public paths of the items that `krate` defines.
    pub(crate) fn learn(&mut self, krate: &Crate) {
        let root = &krate.paths[&krate.root].path;
        self.crates.push(root[0].clone());
        self.learn_members(krate, krate.root, root);
    }

    fn learn_members(&mut self, krate: &Crate, module: Id, module_path: &[String]) {
        let Some(ItemEnum::Module(module)) = krate.index.get(&module).map(|item| &item.inner)
        else {
            return;
        };
        for member in module.items.iter().filter_map(|id| krate.index.get(id)) {
            let (name, id) = match (&member.inner, &member.name) {
                (ItemEnum::Use(import), _) => match import.id {
                    Some(id) if import.is_glob => {
                        self.learn_members(krate, id, module_path);
                        continue;
                    }
                    Some(id) => (&import.name, id),
                    None => continue,
                },
                (_, Some(name)) => (name, member.id),
                (_, None) => continue,
            };
            let path = [module_path, std::slice::from_ref(name)].concat();
            self.record(krate, id, &path);
            self.learn_members(krate, id, &path);
        }
    }

    fn record(&mut self, krate: &Crate, id: Id, path: &Path) {
        // What a crate re-exports from another keeps the path that it has in that other.
        let Some(definition) = krate.paths.get(&id).filter(|item| item.crate_id == 0) else {
            return;
        };
        let best = self.by_definition.entry(definition.path.clone()).or_insert(path.clone());
        if (path.len(), path) < (best.len(), best) {
            best.clone_from(path);
        }
    }

    /// Makes `krate` refer to the items of the learned crates by their public paths. An item that
    /// has none, such as the trait that seals another, becomes `its_crate::_::Name`.
    pub(crate) fn rewrite(&self, krate: &mut Crate) {
        for item in krate.paths.values_mut() {
            if let Some(public) = self.by_definition.get(&item.path) {
                item.path.clone_from(public);
            } else if let [owner, .., name] = &item.path[..]
                && self.crates.contains(owner)
            {
                item.path = vec![owner.clone(), "_".into(), name.clone()];
            }
        }
    }
}
