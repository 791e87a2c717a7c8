//! Prints the public items of the crate whose rustdoc JSON is given. Auto traits are kept, since
//! losing `Send` breaks users as surely as losing a method.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let json = std::env::args().nth(1).ok_or("usage: xtask-api RUSTDOC_JSON")?;
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    // Nobody can name these two on stable Rust.
    let unstable =
        |line: &String| line.contains("::Freeze for") || line.contains("::UnsafeUnpin for");
    api.items()
        .map(ToString::to_string)
        .filter(|line| !unstable(line))
        .for_each(|line| println!("{line}"));
    Ok(())
}
