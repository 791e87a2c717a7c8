//! The listings of the public API in api/: `cargo xtask api` writes them, and a leg compares them.

use crate::process::{read, run};
use crate::setup::{Toolchain, WASM, cargo};
use anyhow::Result;
use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

/// rustdoc's JSON and the paths of std's types change between releases, so one release lists them.
const RUST: &str = "1.96";

/// Each listing's file, and what it should hold.
fn listings() -> Result<Vec<(PathBuf, String)>> {
    let toolchain = Toolchain::release(RUST)?.adding_target(WASM)?;
    let mut listings = Vec::new();
    for (package, target) in [
        ("framemill", None),
        ("framemill-core", None),
        ("framemill-std", None),
        ("framemill", Some(WASM)),
        ("framemill-wasm", Some(WASM)),
    ] {
        let mut rustdoc = toolchain.unstable_cargo("rustdoc -q --lib --all-features -p");
        rustdoc.arg(package).args(target.map(|target| format!("--target={target}")));
        run(rustdoc.args(["-Zunstable-options", "--output-format=json"]))?;
        let folder = toolchain.target_dir().join(target.unwrap_or_default()).join("doc");
        let json = folder.join(package.replace('-', "_")).with_extension("json");
        let items = read(cargo("run -q -p xtask-api").arg(json))?;
        let suffix = if package == "framemill" && target.is_some() { "-in-a-browser" } else { "" };
        listings.push((crate::root().join(format!("api/{package}{suffix}.txt")), items + "\n"));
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
