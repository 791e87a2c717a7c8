//! Parses and type-checks the shaders that are named on the command line.

use naga::valid::{Capabilities, ValidationFlags, Validator};
use std::process::ExitCode;

fn check(path: &str) -> Result<(), String> {
    let source = std::fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?;
    let module = naga::front::wgsl::parse_str(&source)
        .map_err(|error| error.emit_to_string_with_path(&source, path))?;
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::default());
    validator.validate(&module).map_err(|error| error.emit_to_string_with_path(&source, path))?;
    Ok(())
}

fn main() -> ExitCode {
    let errors: Vec<String> = std::env::args().skip(1).filter_map(|at| check(&at).err()).collect();
    errors.iter().for_each(|error| eprintln!("{error}"));
    if errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
