//! The command line that scripts rely on.

use framemill::assets::PackWriter;
use serde_json::{Value, json};
use std::fs;
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

fn command(folder: &Path, args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_city"));
    command.args(args.split_whitespace()).current_dir(folder);
    command
}

/// The exit code, standard output and standard error.
fn city(folder: &TempDir, args: &str) -> (i32, String, String) {
    let output = command(folder.path(), args).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn write_texture(folder: &TempDir, name: &str, color: [u8; 3]) {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, 1, 1);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header().unwrap().write_image_data(&color).unwrap();
    fs::write(folder.path().join("art").join(name), file).unwrap();
}

/// A pyramid of four triangles, drawn by two nodes.
fn write_model(folder: &TempDir, path: &str, texture: &str) {
    let model = json!({
        "asset": {"version": "2.0"},
        "nodes": [{"mesh": 0}, {"mesh": 0, "scale": [1, 0.5, 1]}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "mode": 6, "material": 0}]}],
        "materials": [{"doubleSided": true, "pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}],
        "textures": [{"source": 0}],
        "images": [{"uri": texture}],
        "accessors": [{"bufferView": 0, "componentType": 5120, "type": "VEC3", "count": 6}],
        "bufferViews": [{"buffer": 0, "byteLength": 18}],
        "buffers": [{"uri": "data:,%01%04%01%00%00%00%02%00%00%02%00%02%00%00%02%00%00%00", "byteLength": 18}],
    });
    fs::write(folder.path().join("art").join(path), model.to_string()).unwrap();
}

/// A folder with two models in `art/`, both painted magenta.
fn scratch() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join("art/old town")).unwrap();
    write_texture(&folder, "wall.png", [255, 0, 255]);
    write_model(&folder, "tower.gltf", "wall.png");
    write_model(&folder, "old town/Café.GLTF", "../wall.png");
    folder
}

/// How many pixels of `city.png` are strong in exactly these channels.
fn painted(folder: &TempDir, channels: [bool; 3]) -> usize {
    let file = std::io::Cursor::new(fs::read(folder.path().join("city.png")).unwrap());
    let mut pixels = vec![0; 1280 * 720 * 3];
    png::Decoder::new(file).read_info().unwrap().next_frame(&mut pixels).unwrap();
    let fits = |value: u8, strong| if strong { value > 130 } else { value < 25 };
    pixels.chunks(3).filter(|pixel| (0..3).all(|at| fits(pixel[at], channels[at]))).count()
}

#[test]
fn bad_arguments_exit_with_2() {
    let folder = scratch();
    fs::create_dir(folder.path().join("empty")).unwrap();
    for (args, words) in [
        ("--fast", "--fast"),
        ("--frames", "--frames"),
        ("--frames -1", "--frames takes a whole number"),
        ("--workers many", "\"many\""),
        ("--budget-mib 0", "--budget-mib"),
        ("--list", "--list needs --assets"),
        ("--pose walk", "--pose needs --assets"),
        ("--assets nowhere", "nowhere"),
        ("--assets empty", "no .gltf or .glb"),
        ("--assets art/wall.png", "not a ZIP archive"),
        ("--png nowhere/city.png", "--png"),
    ] {
        let (code, output, errors) = city(&folder, args);
        assert!(
            code == 2 && output.is_empty() && errors.contains(words),
            "{args}: {code} {errors}"
        );
    }
}

#[test]
fn a_folder_and_its_pack_list_the_same() {
    let folder = scratch();
    write_model(&folder, "ruin.gltf", "gone.png");
    let pack = PackWriter::new().folder("", folder.path().join("art")).unwrap();
    pack.deflate(|_| true).write(folder.path().join("art.pak")).unwrap();
    let pyramid = |path: &str| {
        json!({
            "path": path, "triangles": 4, "images": 1,
            "skins": 0, "animations": 0, "morph_targets": 0, "ignored": [],
        })
    };
    for assets in ["art", "art.pak"] {
        let (code, output, _) = city(&folder, &format!("--list --assets {assets}"));
        let lines: Vec<Value> =
            output.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!((code, lines.len()), (1, 3));
        assert_eq!(lines[0], pyramid("old town/Café.GLTF"));
        assert_eq!(lines[1]["path"], "ruin.gltf");
        assert!(lines[1]["error"].as_str().unwrap().starts_with("ruin.gltf needs gone.png: "));
        assert_eq!(lines[2], pyramid("tower.gltf"));
    }
}

#[test]
fn a_character_is_listed_and_posed() {
    let folder = scratch();
    let worm = include_bytes!("../../../tests/formats/fixtures/gltf/worm.glb");
    fs::write(folder.path().join("art/worm.glb"), worm).unwrap();
    let (code, output, _) = city(&folder, "--list --assets art");
    let line: Value = serde_json::from_str(output.lines().last().unwrap()).unwrap();
    let expected = json!({
        "path": "worm.glb", "triangles": 97, "images": 1,
        "skins": 1, "animations": 3, "morph_targets": 2, "ignored": ["KHR_materials_clearcoat"],
    });
    assert_eq!((code, line), (0, expected));

    let pictures = ["bend", "swell"].map(|name| {
        assert_eq!(city(&folder, &format!("--assets art --pose {name}")).0, 0);
        assert!(painted(&folder, [true, false, true]) > 5000);
        fs::read(folder.path().join("city.png")).unwrap()
    });
    assert!(pictures[0] != pictures[1]);
    let (code, _, errors) = city(&folder, "--assets art --pose fly");
    assert!(code == 1 && errors.contains(r#"["bend", "hop", "swell"]"#), "{errors}");
}

#[test]
fn flights() {
    // One test, so that the city's files are generated once.
    let folder = scratch();
    let hash = a_broken_model_is_reported_and_the_rest_fly(&folder);
    half_the_budget_blurs_the_distance(&folder, &hash);
    #[cfg(debug_assertions)]
    watch_redraws(&folder);
}

fn a_broken_model_is_reported_and_the_rest_fly(folder: &TempDir) -> String {
    write_model(folder, "ruin.gltf", "gone.png");
    let args = "--assets art --frames 3 --workers 0 --json --png city.png --trace trace.json";
    let (code, output, _) = city(folder, args);
    let summary: Value = serde_json::from_str(&output).unwrap();
    assert_eq!((code, &summary["workers"], &summary["frames"]), (1, &json!(0), &json!(3)));
    assert_eq!(summary["failed"].as_array().unwrap().len(), 1);
    assert_eq!(summary["failed"][0]["path"], "ruin.gltf");
    assert!(summary["failed"][0]["error"].as_str().unwrap().contains("gone.png"));
    assert!(summary["frame_ms"]["p50"].as_f64() > summary["tick_ms"]["p50"].as_f64());
    assert!(painted(folder, [true, false, true]) > 20_000);

    let trace: Value =
        serde_json::from_slice(&fs::read(folder.path().join("trace.json")).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    assert_eq!(events.iter().filter(|event| event["name"] == "render").count(), 3);
    summary["state_hash"].as_str().unwrap().into()
}

fn half_the_budget_blurs_the_distance(folder: &TempDir, hash: &str) {
    let [whole, half] = [32, 16].map(|budget| {
        let (code, output, errors) =
            city(folder, &format!("--frames 3 --workers 2 --budget-mib {budget}"));
        assert!(
            code == 0 && output.contains(hash) && output.contains("critical path"),
            "{output}{errors}"
        );
        let number = |name: &str| {
            let line = output.lines().find_map(|line| line.strip_prefix(name)).unwrap();
            line.split_whitespace().next().unwrap().parse::<f32>().unwrap()
        };
        assert!(number("memory") <= budget as f32, "{output}");
        number("ground")
    });
    assert!(0.0 < half && half < whole, "{half} and {whole} fine regions");
}

#[cfg(debug_assertions)]
fn watch_redraws(folder: &TempDir) {
    use std::io::{BufRead, BufReader};
    use std::process::{Child, Stdio};

    struct Running(Child);
    impl Drop for Running {
        fn drop(&mut self) {
            let _ = self.0.kill();
            let _ = self.0.wait();
        }
    }

    let mut command = command(folder.path(), "--assets art --frames 1 --watch");
    let mut running =
        Running(command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
    let (errors, (sender, lines)) = (running.0.stderr.take().unwrap(), std::sync::mpsc::channel());
    std::thread::spawn(move || {
        BufReader::new(errors).lines().try_for_each(|line| sender.send(line))
    });
    let until = |words: &str| {
        let watchdog = std::time::Duration::from_secs(180);
        while !lines.recv_timeout(watchdog).expect(words).unwrap().contains(words) {}
    };
    until("watching");
    write_texture(folder, "wall.png", [0, 255, 0]);
    until("redrew");
    assert!(painted(folder, [false, true, false]) > 20_000);

    // The broken model joins the city once its texture, which is yellow, appears.
    write_texture(folder, "gone.png", [255, 255, 0]);
    until("redrew");
    assert!(painted(folder, [true, true, false]) > 5000);
}
