//! The part of xtask that binds wasm modules, serves them and drives a browser. It is a program of
//! its own so that the other tasks need not build its dependencies.

mod browser;
mod demo;
mod faults;
mod server;
mod site;
mod suite;
mod threads;

use anyhow::{Context, Result, bail};
use framemill::assets::PackWriter;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

fn gzip(bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes)?;
    encoder.finish()
}

/// Writes a module and its JavaScript into `folder`, and prints their gzipped size.
fn bind(module: &Path, folder: &Path) -> Result<()> {
    wasm_bindgen_cli_support::Bindgen::new()
        .input_path(module)
        .web(true)?
        .omit_default_module_path(false)
        .remove_name_section(true)
        .remove_producers_section(true)
        .generate(folder)?;
    let name = module.file_stem().context("the module has no name")?.to_string_lossy();
    let size = |suffix| -> Result<f64> {
        Ok(gzip(&std::fs::read(folder.join(format!("{name}{suffix}")))?)?.len() as f64 / 1000.0)
    };
    let wasm = size("_bg.wasm")?;
    let script = size(".js")?;
    println!("measured {name}, gzipped: {wasm:.1} KB of wasm and {script:.1} KB of JavaScript");
    Ok(())
}

/// Prints a case's result as the runners do, and returns whether it passed.
fn report(name: &str, result: Result<()>) -> bool {
    match &result {
        Ok(()) => println!("case {name} ... ok"),
        Err(error) => println!("{error:#}\ncase {name} ... FAILED"),
    }
    result.is_ok()
}

fn main() -> Result<ExitCode> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let passed = match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["bind", module, folder] => bind(module.as_ref(), folder.as_ref()).map(|()| true)?,
        ["pack", folder, file] => {
            PackWriter::new().folder("", folder)?.write(file).map(|()| true)?
        }
        ["serve", folder, port] => {
            let folder = Path::new(folder).to_owned();
            let port = port.parse().with_context(|| format!("`{port}` is not a port"))?;
            let url = server::start(port, move |request| site::send(request, &folder, "/"))?;
            println!("The demo is at {url}/ (Ctrl-C stops the server)");
            loop {
                std::thread::park();
            }
        }
        ["suite", chromium, folder] => suite::run(chromium.as_ref(), folder.as_ref())?,
        ["demo", chromium, folder, frames, pictures] => {
            demo::run(chromium.as_ref(), folder.as_ref(), frames, pictures.as_ref())?
        }
        ["speed-up", chromium, one_thread, threads] => {
            threads::measure_demo(chromium.as_ref(), one_thread.as_ref(), threads.as_ref())?
        }
        _ => bail!("run `cargo xtask web` or `cargo xtask test browser`"),
    };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
