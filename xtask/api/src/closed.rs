//! The items to which an addition is a break.
//!
//! Users match every variant of an exhaustive enum, write out every field of a struct that hides
//! none, and implement every required item of a trait. A new member would only add a line to the
//! listing, so each such item also gets one line that names all its members, and that line changes.

use rustdoc_types::{Attribute, Crate, Id, Item, ItemEnum, StructKind, VariantKind};

/// A line for each such item in `krate`, whose paths must have been made public.
pub(crate) fn lines(krate: &Crate) -> Vec<String> {
    let mut lines = Vec::new();
    for item in krate.index.values().filter(|item| item.crate_id == 0) {
        let Some(summary) = krate.paths.get(&item.id) else { continue };
        let path = summary.path.join("::");
        // Users can neither name nor implement what has no public path.
        if path.contains("::_::") {
            continue;
        }
        match &item.inner {
            ItemEnum::Enum(inner) => {
                let variants = members(krate, &inner.variants);
                if is_exhaustive(item) {
                    lines.push(format!("all variants of {path}: {}", names(variants.clone())));
                }
                for variant in variants {
                    let path = format!("{path}::{}", names([variant]));
                    lines.extend(fields_line(krate, variant, &path));
                }
            }
            ItemEnum::Struct(_) => lines.extend(fields_line(krate, item, &path)),
            ItemEnum::Trait(inner) => {
                let required = members(krate, &inner.items).filter(|member| is_required(member));
                lines.push(format!("all required items of {path}: {}", names(required)));
            }
            _ => {}
        }
    }
    lines.sort();
    lines
}

/// The line for a struct or variant with named fields. A tuple's own line shows its fields.
fn fields_line(krate: &Crate, item: &Item, path: &str) -> Option<String> {
    let fields = match &item.inner {
        ItemEnum::Struct(inner) => match &inner.kind {
            StructKind::Plain { fields, has_stripped_fields: false } => &fields[..],
            StructKind::Unit => &[],
            _ => return None,
        },
        ItemEnum::Variant(inner) => match &inner.kind {
            VariantKind::Struct { fields, has_stripped_fields: false } => fields,
            _ => return None,
        },
        _ => return None,
    };
    is_exhaustive(item).then(|| format!("all fields of {path}: {}", names(members(krate, fields))))
}

fn is_exhaustive(item: &Item) -> bool {
    !item.attrs.contains(&Attribute::NonExhaustive)
}

fn is_required(member: &Item) -> bool {
    match &member.inner {
        ItemEnum::Function(function) => !function.has_body,
        ItemEnum::AssocConst { value, .. } => value.is_none(),
        ItemEnum::AssocType { type_, .. } => type_.is_none(),
        _ => false,
    }
}

fn members<'a>(krate: &'a Crate, ids: &'a [Id]) -> impl Iterator<Item = &'a Item> + Clone {
    ids.iter().filter_map(|id| krate.index.get(id))
}

fn names<'a>(items: impl IntoIterator<Item = &'a Item>) -> String {
    let mut names: Vec<&str> = items.into_iter().filter_map(|item| item.name.as_deref()).collect();
    names.sort_unstable();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}
