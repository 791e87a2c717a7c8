//! The listings of the public API in api/: `cargo xtask api` writes them, and a leg compares them.
//! Nothing writes those in api/released, every item of which must still be there.

use crate::process::{read, run};
use crate::setup::{Toolchain, WASM, cargo};
use anyhow::{Context, Result};
use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

/// rustdoc's JSON and the paths of std's types change between releases, so one release lists them.
const RUST: &str = "1.96";

/// Each listing's name, the package that it lists, and the target if that is not this machine.
const LISTINGS: [(&str, &str, Option<&str>); 5] = [
    ("framemill.txt", "framemill", None),
    ("framemill-core.txt", "framemill-core", None),
    ("framemill-std.txt", "framemill-std", None),
    ("framemill-in-a-browser.txt", "framemill", Some(WASM)),
    ("framemill-wasm.txt", "framemill-wasm", Some(WASM)),
];

/// Has rustdoc describe a package, and returns the file that it wrote.
fn rustdoc_json(toolchain: &Toolchain, package: &str, target: Option<&str>) -> Result<PathBuf> {
    let mut rustdoc = toolchain.unstable_cargo("rustdoc -q --lib --all-features -p");
    rustdoc.arg(package).args(target.map(|target| format!("--target={target}")));
    run(rustdoc.args(["-Zunstable-options", "--output-format=json"]))?;
    let folder = toolchain.target_dir().join(target.unwrap_or_default()).join("doc");
    Ok(folder.join(package.replace('-', "_")).with_extension("json"))
}

/// Each listing's name, and what it should hold.
fn listings() -> Result<Vec<(&'static str, String)>> {
    let toolchain = Toolchain::release(RUST)?.adding_target(WASM)?;
    let mut descriptions = Vec::new();
    for (_, package, target) in LISTINGS {
        descriptions.push(rustdoc_json(&toolchain, package, target)?);
    }
    let mut listings = Vec::new();
    for ((name, ..), description) in LISTINGS.iter().zip(&descriptions) {
        // The lister needs every crate's description to find the public paths of their items.
        let items = read(cargo("run -q -p xtask-api").arg(description).args(&descriptions))?;
        listings.push((*name, items + "\n"));
    }
    Ok(listings)
}

pub(crate) fn main(args: &[String]) -> Result<bool> {
    if !args.is_empty() {
        return Err(crate::Usage("`api` takes no arguments".into()).into());
    }
    for (name, items) in listings()? {
        fs::write(crate::root().join("api").join(name), items)?;
    }
    Ok(true)
}

/// Each listing's file, and whether the code agrees with it.
pub(crate) fn compare() -> Result<Vec<(String, Result<(), String>)>> {
    let read_listing = |file: &str| {
        fs::read_to_string(crate::root().join(file)).with_context(|| format!("reading {file}"))
    };
    let mut results = Vec::new();
    for (name, items) in listings()? {
        let current = format!("api/{name}");
        let result = is_up_to_date(&read_listing(&current)?, &items);
        results.push((current, result));

        let released = format!("api/released/{name}");
        let result = keeps_the_release(&read_listing(&released)?, &items);
        results.push((released, result));
    }
    Ok(results)
}

/// The lines of `listing` that `other` lacks.
fn only_in<'a>(listing: &'a str, other: &str) -> BTreeSet<&'a str> {
    let other: BTreeSet<&str> = other.lines().collect();
    listing.lines().filter(|line| !other.contains(line)).collect()
}

fn is_up_to_date(listed: &str, now: &str) -> Result<(), String> {
    let gone = only_in(listed, now);
    let new = only_in(now, listed);
    if gone.is_empty() && new.is_empty() {
        return Ok(());
    }
    gone.iter().for_each(|item| println!("- {item}"));
    new.iter().for_each(|item| println!("+ {item}"));
    Err(format!("{} gone, {} new: run `cargo xtask api`", gone.len(), new.len()))
}

fn keeps_the_release(released: &str, now: &str) -> Result<(), String> {
    let mut broken = only_in(released, now);
    // A line such as `impl !Sync for Job` goes when a type gains an auto trait, which harms nobody.
    broken.retain(|line| !(line.starts_with("impl") && line.contains(" !core::")));
    if broken.is_empty() {
        return Ok(());
    }
    broken.iter().for_each(|item| println!("released, but gone or changed: {item}"));
    Err(format!("{} gone or changed, which breaks users: restore them", broken.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SEND: &str = "impl<T> core::marker::Send for a::B<T>";
    const NOT_SEND: &str = "impl<T> !core::marker::Send for a::B<T>";

    #[test]
    fn a_release_may_only_be_added_to() {
        assert!(keeps_the_release("pub fn a::f(u8)", "pub fn a::f(u8)\npub fn a::g()").is_ok());
        assert!(keeps_the_release("pub fn a::f(u8)", "pub fn a::f(u16)").is_err());
    }

    #[test]
    fn an_auto_trait_may_be_gained_but_not_lost() {
        assert!(keeps_the_release(NOT_SEND, SEND).is_ok());
        assert!(keeps_the_release(SEND, NOT_SEND).is_err());
    }
}
