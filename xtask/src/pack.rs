//! `cargo xtask pack`, which is the `pack` example.

use crate::setup::cargo;
use anyhow::Result;

pub(crate) fn main(args: &[String]) -> Result<bool> {
    if args.iter().filter(|arg| *arg != "--deflate").count() != 2 {
        return Err(crate::Usage("pack takes a folder and the file to write".into()).into());
    }
    let mut example =
        cargo("run -q --release -p framemill --features pack --example pack --manifest-path");
    example.arg(crate::root().join("Cargo.toml")).arg("--").args(args);
    Ok(example.current_dir(std::env::current_dir()?).status()?.success())
}
