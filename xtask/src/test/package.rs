//! The `api` and `package` legs: what users get.

use super::Report;
use crate::process::run;
use crate::setup::{self, cargo};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::Path;
use std::process::Command;

const CRATES: [&str; 4] = ["framemill", "framemill-core", "framemill-std", "framemill-wasm"];
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(super) fn api(report: &mut Report) -> Result<()> {
    crate::api::compare()?.into_iter().for_each(|(name, result)| report.check(&name, result));
    Ok(())
}

/// Runs the README's quick start in a project outside the checkout, installed in both ways.
pub(super) fn package(report: &mut Report) -> Result<()> {
    let outside = tempfile::tempdir()?;
    let folder = outside.path();
    for (way, dependency) in [("packaged", packaged(folder)?), ("git", from_git(folder)?)] {
        let project = folder.join(way);
        fs::create_dir_all(project.join("src"))?;
        fs::write(project.join("src/main.rs"), quick_start()?)?;
        let package = "[package]\nname = \"game\"\nedition = \"2024\"\n\n[workspace]\n";
        fs::write(project.join("Cargo.toml"), format!("{package}\n[dependencies]\n{dependency}"))?;
        let mut game = cargo("run -q");
        game.current_dir(project).env("CARGO_TARGET_DIR", crate::target_dir().join("outside"));
        report.command(&format!("the quick start, {way}"), &mut game);
    }
    Ok(())
}

fn quick_start() -> Result<String> {
    let readme = fs::read_to_string(crate::root().join("README.md"))?;
    let block = readme.lines().skip_while(|&line| line != "```rust").skip(1);
    let lines: Vec<&str> = block.take_while(|&line| line != "```").collect();
    ensure!((1..40).contains(&lines.len()), "the quick start must have under 40 lines");
    Ok(lines.join("\n"))
}

/// Unpacks what would be published, and returns the lines that depend on it.
fn packaged(folder: &Path) -> Result<String> {
    let mut package = cargo("package -q --allow-dirty --no-verify");
    run(package.args(CRATES.iter().flat_map(|name| ["-p", name])))?;
    let mut lines = format!("framemill = \"{VERSION}\"\n\n[patch.crates-io]\n");
    for name in CRATES {
        let archive = crate::target_dir().join(format!("package/{name}-{VERSION}.crate"));
        run(Command::new("tar").arg("-xzf").arg(archive).current_dir(folder))?;
        for file in ["LICENSE-MIT", "LICENSE-APACHE", "README.md"] {
            let path = folder.join(format!("{name}-{VERSION}/{file}"));
            ensure!(path.is_file(), "the package {name} lacks {file}");
        }
        lines += &format!("{name}.path = \"../{name}-{VERSION}\"\n");
    }
    Ok(lines)
}

/// Commits the working tree to a new repository, and returns the line that depends on it.
fn from_git(folder: &Path) -> Result<String> {
    let git = setup::program("git", "git")?;
    let repository = folder.join("framemill.git");
    run(Command::new(&git).args(["init", "-q", "--bare"]).arg(&repository))?;
    let identity = "-c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false";
    for step in ["add --all", &format!("{identity} commit -q -m snapshot")] {
        let mut command = Command::new(&git);
        command.env("GIT_DIR", &repository).env("GIT_WORK_TREE", crate::root());
        run(command.args(step.split(' ')).current_dir(crate::root()))?;
    }
    let path = repository.to_str().context("the temporary folder's name is not UTF-8")?;
    let path = path.replace('\\', "/");
    Ok(format!("framemill.git = {:?}\n", format!("file:///{}", path.trim_start_matches('/'))))
}
