//! Finding or installing toolchains and system programs.

use crate::process::{read, run, which};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The release taken from conda-forge: the oldest it has with a standard library for wasm32.
const CONDA_RUST: &str = "1.96.0";

pub(crate) const WASM: &str = "wasm32-unknown-unknown";

/// Something this machine lacks and could not be given.
#[derive(Debug)]
pub(crate) struct Missing {
    pub(crate) what: String,
    pub(crate) mend: String,
}

impl std::fmt::Display for Missing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "needs {}: {}", self.what, self.mend)
    }
}

impl std::error::Error for Missing {}

/// A way to call cargo.
pub(crate) enum Toolchain {
    /// The one that built this program.
    Current,
    /// Another that rustup has.
    Rustup(String),
    /// One from conda-forge, in this folder.
    Conda(PathBuf),
}

impl Toolchain {
    /// A toolchain with the standard library of `target`.
    pub(crate) fn with_target(target: &str) -> Result<Self> {
        Self::with(target, ["target", "add", target], &format!("rust-std-{target}"))
    }

    /// A toolchain with the standard library's source, for `-Zbuild-std`.
    pub(crate) fn with_source() -> Result<Self> {
        Self::with("src/rust/library", ["component", "add", "rust-src"], "rust-src")
    }

    fn with(folder: &str, rustup: [&str; 3], package: &str) -> Result<Self> {
        let has = |sysroot: &Path| sysroot.join("lib/rustlib").join(folder).is_dir();
        let sysroot = PathBuf::from(read(Command::new("rustc").args(["--print", "sysroot"]))?);
        let conda = conda_prefix(CONDA_RUST);
        if has(&sysroot) {
            return Ok(Self::Current);
        }
        if has(&conda) {
            return Ok(Self::Conda(conda));
        }
        println!("setting up {package}");
        if read(Command::new("rustup").args(rustup)).is_ok() && has(&sysroot) {
            return Ok(Self::Current);
        }
        if conda_install(CONDA_RUST, &[package]) && has(&conda) {
            return Ok(Self::Conda(conda));
        }
        Err(Missing { what: package.into(), mend: format!("rustup {}", rustup.join(" ")) }.into())
    }

    /// The release `version`, such as `1.95`.
    pub(crate) fn release(version: &str) -> Result<Self> {
        if read(Command::new("rustc").arg("-V"))?.starts_with(&format!("rustc {version}.")) {
            return Ok(Self::Current);
        }
        let full = format!("{version}.0");
        let install = ["toolchain", "install", &full, "--profile", "minimal", "--no-self-update"];
        let rustup = |args: &[&str]| read(Command::new("rustup").args(args)).is_ok();
        if rustup(&["run", &full, "rustc", "-V"]) || rustup(&install) {
            return Ok(Self::Rustup(full));
        }
        if conda_prefix(&full).join("bin/cargo").is_file() || conda_install(&full, &[]) {
            return Ok(Self::Conda(conda_prefix(&full)));
        }
        Err(Missing { what: format!("Rust {full}"), mend: format!("rustup install {full}") }.into())
    }

    /// This same release, with the standard library of `target`.
    pub(crate) fn adding_target(self, target: &str) -> Result<Self> {
        let package = format!("rust-std-{target}");
        match &self {
            Self::Current => return Self::with_target(target),
            Self::Rustup(name) => {
                run(Command::new("rustup").args(["target", "add", "--toolchain", name, target]))?;
            }
            Self::Conda(prefix) if prefix.join("lib/rustlib").join(target).is_dir() => {}
            Self::Conda(prefix) => conda(prefix, [format!("{package}={CONDA_RUST}")])?,
        }
        Ok(self)
    }

    /// Makes sure of clippy, which a minimal install by rustup lacks.
    pub(crate) fn add_clippy(&self) -> Result<()> {
        match self {
            Self::Rustup(name) if read(&mut self.cargo("clippy -V")).is_err() => {
                run(Command::new("rustup").args([
                    "component",
                    "add",
                    "--toolchain",
                    name,
                    "clippy",
                ]))
            }
            _ => Ok(()),
        }
    }

    /// Where this toolchain builds. Each has its own folder, so that none undoes another's work.
    pub(crate) fn target_dir(&self) -> PathBuf {
        match self {
            Self::Current => crate::target_dir(),
            Self::Rustup(name) => crate::target_dir().join(format!("rust-{name}")),
            Self::Conda(prefix) => crate::target_dir().join(prefix.file_name().unwrap_or_default()),
        }
    }

    /// `cargo` in the checkout, with arguments that are split at spaces.
    pub(crate) fn cargo(&self, args: &str) -> Command {
        let mut command = Command::new("cargo");
        match self {
            Self::Current => {}
            Self::Rustup(name) => {
                command = Command::new("rustup");
                command.args(["run", name, "cargo"]);
            }
            Self::Conda(prefix) => {
                let path = std::env::var_os("PATH").unwrap_or_default();
                let dirs = std::iter::once(prefix.join("bin")).chain(std::env::split_paths(&path));
                command = Command::new(prefix.join("bin/cargo"));
                command.env("PATH", std::env::join_paths(dirs).unwrap_or(path));
                // The cargo that started us points these at its own toolchain.
                command.env_remove("CARGO").env_remove("LD_LIBRARY_PATH");
            }
        }
        command.args(args.split_whitespace()).current_dir(crate::root());
        command.env("CARGO_TARGET_DIR", self.target_dir());
        command
    }

    /// As [`cargo`](Self::cargo), with `-Z` flags allowed.
    pub(crate) fn unstable_cargo(&self, args: &str) -> Command {
        let mut command = self.cargo(args);
        command.env("RUSTC_BOOTSTRAP", "1");
        command
    }
}

/// The current toolchain's `cargo`, with arguments that are split at spaces.
pub(crate) fn cargo(args: &str) -> Command {
    Toolchain::Current.cargo(args)
}

/// This machine's target triple.
pub(crate) fn host() -> Result<String> {
    read(Command::new("rustc").args(["--print", "host-tuple"]))
}

/// Makes sure of a cargo subcommand that rustup ships as `component`.
pub(crate) fn component(subcommand: &str, component: &str) -> Result<()> {
    let works = || read(cargo(subcommand).arg("--version")).is_ok();
    if works() || read(Command::new("rustup").args(["component", "add", component])).is_ok() {
        return Ok(());
    }
    Err(Missing { what: component.into(), mend: format!("rustup component add {component}") }
        .into())
}

/// Finds a program on `PATH`, installing its Debian package if we are root.
pub(crate) fn program(name: &str, package: &str) -> Result<PathBuf> {
    if which(name).is_none() {
        apt_install(package);
    }
    let mend = format!("sudo apt-get install {package}, or put it on PATH");
    which(name).ok_or_else(|| Missing { what: name.into(), mend }.into())
}

/// Makes sure of a file that a Debian package has, installing that if we are root.
pub(crate) fn file(path: &str, package: &str) -> Result<()> {
    if !Path::new(path).exists() {
        apt_install(package);
    }
    let mend = format!("sudo apt-get install {package}");
    if Path::new(path).exists() { Ok(()) } else { Err(Missing { what: path.into(), mend }.into()) }
}

/// Makes sure that g++ finds a header, installing its Debian package if we are root.
pub(crate) fn header(name: &str, package: &str) -> Result<()> {
    let compiler = program("g++", "g++")?;
    let preprocess = ["-x", "c++", "-MM", "-include", name, "/dev/null"];
    let is_found = || read(Command::new(&compiler).args(preprocess)).is_ok();
    if is_found() {
        return Ok(());
    }
    apt_install(package);
    let mend = format!("sudo apt-get install {package}");
    if is_found() { Ok(()) } else { Err(Missing { what: name.into(), mend }.into()) }
}

/// The manifest of lavapipe, Mesa's software Vulkan driver, which is installed if we are root.
pub(crate) fn software_vulkan() -> Result<PathBuf> {
    // Its name has the architecture in some releases of Mesa, and not in others.
    let find = || {
        let drivers = std::fs::read_dir("/usr/share/vulkan/icd.d").ok()?.flatten();
        let names = ["lvp_icd.json".into(), format!("lvp_icd.{}.json", std::env::consts::ARCH)];
        drivers.map(|entry| entry.path()).find(|path| names.iter().any(|name| path.ends_with(name)))
    };
    if find().is_none() {
        apt_install("mesa-vulkan-drivers");
    }
    let mend = "sudo apt-get install mesa-vulkan-drivers".into();
    find().ok_or_else(|| Missing { what: "a software Vulkan driver".into(), mend }.into())
}

/// Installs a Debian package if we are root. The caller looks again for what it needs.
fn apt_install(package: &str) {
    let is_root = || read(Command::new("id").arg("-u")).is_ok_and(|id| id == "0");
    if which("apt-get").is_some() && is_root() {
        println!("setting up {package}");
        let apt = |args: &[&str]| {
            run(Command::new("apt-get")
                .args(["-qq", "-o", "DPkg::Lock::Timeout=300"])
                .args(args)
                .env("DEBIAN_FRONTEND", "noninteractive"))
        };
        // A failed update may leave lists that are good enough.
        let updated = apt(&["update"]);
        if let Err(error) = apt(&["install", "-y", "--no-install-recommends", package]).and(updated)
        {
            eprintln!("{error:#}");
        }
    }
}

/// Where conda-forge's `name` is, installing it if need be.
pub(crate) fn conda_package(name: &str, version: &str) -> Result<PathBuf> {
    let prefix = cache_dir().join(format!("{name}-{version}"));
    if !prefix.join("include").is_dir() {
        conda(&prefix, [format!("{name}={version}")])?;
    }
    Ok(prefix)
}

fn cache_dir() -> PathBuf {
    let cache = std::env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| std::env::home_dir().map(|home| home.join(".cache")))
        .unwrap_or_else(crate::target_dir);
    cache.join("framemill")
}

fn conda_prefix(version: &str) -> PathBuf {
    cache_dir().join(format!("rust-{version}"))
}

/// Installs Rust `version` and more packages of that version. Returns whether it worked.
fn conda_install(version: &str, packages: &[&str]) -> bool {
    let packages = ["rust"].iter().chain(packages).map(|name| format!("{name}={version}"));
    let result = conda(&conda_prefix(version), packages);
    result.inspect_err(|error| eprintln!("conda-forge: {error:#}")).is_ok()
}

fn conda(prefix: &Path, packages: impl IntoIterator<Item = String>) -> Result<()> {
    let verb = if prefix.join("conda-meta").is_dir() { "install" } else { "create" };
    let conda = ["micromamba", "mamba", "conda"].into_iter().find_map(which);
    run(Command::new(conda.context("none of micromamba, mamba and conda is on PATH")?)
        .args([verb, "--yes", "--quiet", "--channel", "conda-forge", "--prefix"])
        .arg(prefix)
        .args(packages))
}
