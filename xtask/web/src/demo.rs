//! Uses the web demo as a person would: by its keys, pointer and controls, and by what it shows.

use crate::browser::Browser;
use crate::{report, server, site};
use anyhow::{Context, Result, ensure};
use framemill::assets::{Pack, PackWriter, Source};
use serde_json::json;
use std::io::Read;
use std::path::Path;
use std::time::Instant;

/// A file name that must reach the page as text.
const MARKUP: &str = "<img src=x id=injected>.png";

pub(crate) fn run(chromium: &Path, folder: &Path, frames: &str, pictures: &Path) -> Result<bool> {
    let folder = folder.to_owned();
    let broken_pack = with_broken_regions(&folder.join("city.pak"))?;
    let server = server::start(0, move |request| {
        if request.path == "/broken/city.pak" {
            return request.send_range("", &broken_pack);
        }
        let is_broken = request.path.starts_with("/broken/");
        site::send(request, &folder, if is_broken { "/broken/" } else { "/some/sub-path/" })
    })?;
    let url = format!("{server}/some/sub-path/");
    std::fs::create_dir_all(pictures)?;
    let page = &mut Browser::start(chromium)?;
    let results = [
        report("demo_flies_on_autopilot", autopilot(page, &url, frames, pictures)),
        report("demo_obeys_keys_and_pointer", keys_and_pointer(page, &url)),
        report("demo_obeys_its_controls", controls(page, &url)),
        report("demo_works_on_a_phone", phone(page, &url, pictures)),
        report("demo_shows_names_as_text", names_as_text(page, &format!("{server}/broken/"))),
    ];
    Ok(results == [true; 5])
}

/// The city's pack, in which every region's ground is a file named [`MARKUP`].
fn with_broken_regions(pack: &Path) -> Result<Vec<u8>> {
    let pack = Pack::open(pack)?;
    let mut writer = PackWriter::new();
    for path in pack.paths() {
        let mut bytes = Vec::new();
        if path.starts_with("regions/") {
            bytes = json!({"ground": MARKUP, "lots": []}).to_string().into();
        } else {
            pack.open(path)?.read_to_end(&mut bytes)?;
        }
        writer = writer.file(path, bytes)?;
    }
    let mut broken = Vec::new();
    writer.write_to(&mut broken)?;
    Ok(broken)
}

pub(crate) fn text(page: &mut Browser, id: &str) -> Result<String> {
    let text = page.eval(&format!("document.getElementById('{id}').textContent"))?;
    Ok(text.as_str().unwrap_or_default().to_owned())
}

pub(crate) fn number(page: &mut Browser, id: &str) -> Result<f64> {
    text(page, id)?.parse().with_context(|| format!("#{id} shows no number"))
}

/// The point that lies `across` of the way along an element, half way down.
fn point(page: &mut Browser, id: &str, across: f64) -> Result<[f64; 2]> {
    let rect =
        page.eval(&format!("document.getElementById('{id}').getBoundingClientRect().toJSON()"))?;
    let side = |name: &str| rect[name].as_f64().unwrap_or_default();
    Ok([side("x") + side("width") * across, side("y") + side("height") / 2.0])
}

fn mouse(page: &mut Browser, kind: &str, [x, y]: [f64; 2]) -> Result<()> {
    let event = json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1});
    page.call("Input.dispatchMouseEvent", event).map(drop)
}

fn click(page: &mut Browser, id: &str, across: f64) -> Result<()> {
    let at = point(page, id, across)?;
    mouse(page, "mousePressed", at)?;
    mouse(page, "mouseReleased", at)
}

pub(crate) fn open(page: &mut Browser, url: &str, [width, height]: [u32; 2]) -> Result<()> {
    let is_phone = width < height;
    let scale = 1 + u32::from(is_phone);
    let screen =
        json!({"width": width, "height": height, "deviceScaleFactor": scale, "mobile": is_phone});
    page.call("Emulation.setDeviceMetricsOverride", screen)?;
    page.call("Emulation.setTouchEmulationEnabled", json!({"enabled": is_phone}))?;
    page.open(url)?;
    page.wait("the progress bar to go", |page| {
        Ok(page.eval("document.getElementById('loading').hidden")? == true)
    })
}

fn autopilot(page: &mut Browser, url: &str, frames: &str, pictures: &Path) -> Result<()> {
    open(page, &format!("{url}?frames={frames}"), [1280, 720])?;
    let started = Instant::now();
    let first = number(page, "drawn")?;
    page.wait("the flight to end", |page| Ok(!text(page, "hash")?.is_empty()))?;
    let rate = (number(page, "drawn")? - first) / started.elapsed().as_secs_f64();
    println!("measured the web demo: {rate:.0} frames a second, ending at {}", text(page, "size")?);
    println!("digest city_state_hash {}", text(page, "hash")?);
    page.wait("the view to load", |page| Ok(number(page, "pending")? == 0.0))?;
    page.screenshot(&pictures.join("desktop.png"))?;
    ensure!(number(page, "evictions")? > 0.0, "nothing was evicted");
    ensure!(number(page, "peak")? <= number(page, "budget-mib")?, "the budget was passed");
    ensure!(text(page, "failures")?.is_empty(), "{}", text(page, "failures")?);
    let colors = "const view = document.getElementById('view'); \
        const image = view.getContext('2d').getImageData(0, 0, view.width, view.height); \
        new Set(new Uint32Array(image.data.buffer)).size";
    ensure!(page.eval(colors)?.as_u64() > Some(5000), "the canvas shows no textured city");
    Ok(())
}

fn keys_and_pointer(page: &mut Browser, url: &str) -> Result<()> {
    open(page, url, [1280, 720])?;
    let key = |kind| json!({"type": kind, "code": "KeyE", "key": "e"});
    page.call("Input.dispatchKeyEvent", key("keyDown"))?;
    page.wait("E to climb", |page| Ok(number(page, "height")? > 12.0))?;
    page.call("Input.dispatchKeyEvent", key("keyUp"))?;
    ensure!(
        page.eval("document.getElementById('autopilot').checked")? == false,
        "still on autopilot"
    );

    let heading = number(page, "heading")?;
    mouse(page, "mousePressed", [800.0, 400.0])?;
    mouse(page, "mouseMoved", [900.0, 400.0])?;
    page.wait("a drag to turn", |page| Ok((number(page, "heading")? - heading).abs() > 45.0))?;
    mouse(page, "mouseReleased", [900.0, 400.0])?;

    click(page, "autopilot", 0.5)?;
    page.wait("the autopilot to descend", |page| Ok(number(page, "height")? < 9.5))
}

fn controls(page: &mut Browser, url: &str) -> Result<()> {
    open(page, &format!("{url}?frames=1"), [1280, 720])?;
    page.wait("detail to load", |page| Ok(number(page, "memory-mib")? > 16.0))?;
    click(page, "budget", 0.02)?;
    page.wait("memory to fit a lower budget", |page| {
        Ok(number(page, "budget-mib")? < 16.0
            && number(page, "memory-mib")? <= number(page, "budget-mib")?)
    })?;
    let regions = number(page, "regions")?;
    click(page, "radius", 0.02)?;
    page.wait("a small radius to drop regions", |page| Ok(number(page, "regions")? < regions / 2.0))
}

fn phone(page: &mut Browser, url: &str, pictures: &Path) -> Result<()> {
    open(page, url, [390, 844])?;
    ensure!(
        page.eval("document.documentElement.scrollWidth <= 390")? == true,
        "the page is too wide"
    );
    page.wait("some flight", |page| Ok(number(page, "drawn")? > 60.0))?;
    page.screenshot(&pictures.join("phone.png"))?;
    let touch = |page: &mut Browser, kind, points| {
        page.call("Input.dispatchTouchEvent", json!({"type": kind, "touchPoints": points}))
    };
    touch(page, "touchStart", json!([{"x": 200, "y": 300}]))?;
    touch(page, "touchMove", json!([{"x": 80, "y": 300}]))?;
    let heading = number(page, "heading")?;
    page.wait("a touch to turn", |page| Ok((number(page, "heading")? - heading).abs() > 90.0))?;
    touch(page, "touchEnd", json!([]))?;
    ensure!(
        page.eval("document.getElementById('autopilot').checked")? == false,
        "still on autopilot"
    );
    Ok(())
}

fn names_as_text(page: &mut Browser, url: &str) -> Result<()> {
    open(page, url, [1280, 720])?;
    page.wait("the failure to show", |page| Ok(text(page, "failures")?.contains(MARKUP)))?;
    ensure!(page.eval("document.getElementById('injected') === null")? == true, "it became markup");
    Ok(())
}
