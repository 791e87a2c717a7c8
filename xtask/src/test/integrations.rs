//! The `integrations` leg: framemill with wgpu on a software Vulkan driver, with hecs and with Box2D.

use super::Report;
use crate::setup::{self, cargo};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::process::Command;

fn program(name: &str) -> Command {
    let mut command = Command::new(crate::target_dir().join("release").join(name));
    command.current_dir(crate::root().join("examples/integrations"));
    command
}

fn on_gpu(name: &str, driver: &Path) -> Command {
    let mut command = program(name);
    command.env("WGPU_BACKEND", "vulkan");
    // Older Vulkan loaders know only the second name.
    command.env("VK_DRIVER_FILES", driver).env("VK_ICD_FILENAMES", driver);
    command
}

pub(super) fn run(report: &mut Report) -> Result<()> {
    setup::program("cc", "gcc")?;
    let driver = setup::software_vulkan()?;
    let build =
        "build -q --release --all-features --manifest-path examples/integrations/Cargo.toml";
    if report.command("build", &mut cargo(build)).is_none() {
        return Ok(());
    }
    for name in ["tiles", "ecs", "physics"] {
        report.command(name, &mut program(name));
    }

    for name in ["uastc", "etc1s-array"] {
        let picture = crate::target_dir().join(format!("{name}.png"));
        let mut texture = on_gpu("texture", &driver);
        texture.arg(crate::root().join(format!("tests/formats/fixtures/{name}.ktx2")));
        if report.command(name, texture.arg(&picture)).is_some() {
            let result = check_picture(&picture).map_err(|error| format!("{error:#}"));
            report.check(&format!("{name}, as drawn"), result);
        }
    }

    let terrain = |driver: &Path| {
        let mut terrain = on_gpu("terrain", driver);
        terrain.args(["--headless", "--frames", "700", "--json", "--png"]);
        terrain.arg(crate::target_dir().join("terrain.png"));
        terrain
    };
    if let Some(lines) = report.command("terrain", &mut terrain(&driver)) {
        let result = check_flight(&lines.concat());
        report.check("terrain's flight", result.map_err(|error| format!("{error:#}")));
    }
    let without = terrain(&driver.with_file_name("none.json")).output()?;
    let said = String::from_utf8_lossy(&without.stderr);
    let is_helpful = without.status.code() == Some(1) && said.contains("mesa-vulkan-drivers");
    report.check("terrain with no GPU", is_helpful.then_some(()).ok_or(said.into()));
    Ok(())
}

fn check_flight(text: &str) -> Result<()> {
    let flight: Value = serde_json::from_str(text)?;
    let number = |name: &str| flight[name].as_u64().with_context(|| format!("no {name}"));
    ensure!(number("peak_gpu_bytes")? <= number("budget_gpu_bytes")?, "over budget: {text}");
    ensure!(number("evictions")? > 0, "nothing was evicted: {text}");
    ensure!(number("holes")? == 0, "the cover had holes: {text}");
    ensure!(number("edits_made")? > 0, "nothing was dug: {text}");
    ensure!(number("edits_found")? == number("edits_made")?, "an edit was not found: {text}");
    Ok(())
}

/// The fixtures' red rises to 198 from left to right, and their green to 213 from top to bottom.
fn check_picture(path: &Path) -> Result<()> {
    let mut png = png::Decoder::new(BufReader::new(File::open(path)?)).read_info()?;
    let mut pixels = vec![0; png.output_buffer_size().context("the picture is too large")?];
    let png::OutputInfo { width, height, .. } = png.next_frame(&mut pixels)?;
    for (at, pixel) in (0..).zip(pixels.chunks(4)) {
        let expected = [at % width * 200 / width, at / width * 216 / height, 20];
        let is_near = |(&is, should): (&u8, u32)| should.abs_diff(is.into()) < 30;
        ensure!(
            pixel.iter().zip(expected).all(is_near),
            "pixel {at} is {pixel:?}, not {expected:?}"
        );
    }
    Ok(())
}
