//! The listings of the public API in api/: `cargo xtask api` writes them, and a leg compares them.

use crate::process::{read, run};
use crate::setup::{Toolchain, WASM, cargo};
use anyhow::Result;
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

/// Each listing's file, and what it should hold.
fn listings() -> Result<Vec<(PathBuf, String)>> {
    let toolchain = Toolchain::release(RUST)?.adding_target(WASM)?;
    let mut descriptions = Vec::new();
    for (_, package, target) in LISTINGS {
        descriptions.push(rustdoc_json(&toolchain, package, target)?);
    }
    let mut listings = Vec::new();
    for ((name, ..), description) in LISTINGS.iter().zip(&descriptions) {
        // The lister needs every crate's description to find the public paths of their items.
        let items = read(cargo("run -q -p xtask-api").arg(description).args(&descriptions))?;
        listings.push((crate::root().join("api").join(name), items + "\n"));
    }
    Ok(listings)
}

pub(crate) fn main(args: &[String]) -> Result<bool> {
    if !args.is_empty() {
        return Err(crate::Usage("`api` takes no arguments".into()).into());
    }
    for (file, items) in listings()? {
        fs::write(file, items)?;
    }
    Ok(true)
}

/// Each listing's name, and how the code differs from it.
pub(crate) fn compare() -> Result<Vec<(String, Result<(), String>)>> {
    let compare = |(file, items): (PathBuf, String)| {
        let listed = fs::read_to_string(&file).unwrap_or_default();
        let (listed, now): (BTreeSet<_>, BTreeSet<_>) =
            (listed.lines().collect(), items.lines().collect());
        let gone = listed.difference(&now).inspect(|item| println!("- {item}")).count();
        let new = now.difference(&listed).inspect(|item| println!("+ {item}")).count();
        let advice = "what is gone may break users; if it does not, run `cargo xtask api`";
        let result =
            if gone + new == 0 { Ok(()) } else { Err(format!("{gone} gone, {new} new: {advice}")) };
        (file.file_name().unwrap_or_default().to_string_lossy().into_owned(), result)
    };
    Ok(listings()?.into_iter().map(compare).collect())
}
