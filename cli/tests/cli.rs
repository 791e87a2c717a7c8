//! The program, run as a user runs it.

use framemill::assets::PackWriter;
use serde_json::{Value, json};
use std::fs;
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

/// A working directory, with the files under `assets/`.
struct Project(TempDir);

struct Run {
    code: i32,
    out: String,
    err: String,
}

impl Project {
    fn new(files: &[(&str, &[u8])]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        fs::create_dir(project.path().join("assets")).unwrap();
        for (name, bytes) in files {
            let file = project.path().join("assets").join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, bytes).unwrap();
        }
        project
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn run(&self, arguments: &str) -> Run {
        let mut command = Command::new(env!("CARGO_BIN_EXE_framemill"));
        let output = command.args(arguments.split(' ')).current_dir(self.path()).output().unwrap();
        Run {
            code: output.status.code().unwrap(),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    fn json(&self, arguments: &str, code: i32) -> Value {
        let run = self.run(&format!("{arguments} --json"));
        assert_eq!((run.code, run.err.as_str()), (code, ""), "{arguments}: {}", run.out);
        serde_json::from_str(&run.out).unwrap()
    }

    /// Checks the folder and a pack of it, and returns the two reports.
    #[track_caller]
    fn check_both(&self, code: i32) -> [Value; 2] {
        self.json("pack --deflate assets game.pak", 0);
        ["check assets", "check game.pak"].map(|arguments| self.json(arguments, code))
    }
}

/// One field of each object in a list.
fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|row| row[field].as_str().unwrap()).collect()
}

fn png(side: u32) -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = png::Encoder::new(&mut file, side, side).write_header().unwrap();
    writer.write_image_data(&vec![0; (side * side) as usize]).unwrap();
    writer.finish().unwrap();
    file
}

/// A triangle, whose 36 bytes are in `buffer`, with a material for each of `images`.
fn model(buffer: &str, images: &[&str]) -> Value {
    let numbers = 0..images.len();
    json!({
        "asset": {"version": "2.0"},
        "buffers": [{"uri": buffer, "byteLength": 36}],
        "bufferViews": [{"buffer": 0, "byteLength": 36}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "nodes": [{"mesh": 0}],
        "images": Vec::from_iter(images.iter().map(|uri| json!({"uri": uri}))),
        "textures": Vec::from_iter(numbers.clone().map(|at| json!({"source": at}))),
        "materials": Vec::from_iter(numbers.map(|at| json!({"emissiveTexture": {"index": at}}))),
    })
}

fn bytes(value: Value) -> Vec<u8> {
    value.to_string().into_bytes()
}

#[test]
fn pack_deflates_and_excludes_and_list_shows_it() {
    let text = [b'a'; 5000];
    let project = Project::new(&[
        ("a.txt", &text),
        ("art/b.PNG", &text),
        ("art/b.blend", b""),
        ("art/raw/c.txt", b""),
        ("raw/d.txt", b""),
        ("raw/e.txt", b""),
    ]);
    let excluding = "--exclude *.blend --exclude /raw/ --exclude *.typo";
    let written = project.json(&format!("pack assets game.pak --deflate {excluding}"), 0);
    assert_eq!([&written["files"], &written["excluded"], &written["size"]], [3, 2, 10_000]);
    assert_eq!(written["pack_size"], fs::metadata(project.path().join("game.pak")).unwrap().len());
    assert_eq!(written["warnings"], json!(["--exclude '*.typo' matches nothing"]));

    let entries = &project.json("list game.pak", 0)["entries"];
    assert_eq!(column(entries, "path"), ["a.txt", "art/b.PNG", "art/raw/c.txt"]);
    assert!(entries[0]["size"] == 5000 && entries[0]["packed_size"].as_u64() < Some(100));
    assert_eq!([&entries[0]["stored"], &entries[1]["stored"]], [false, true]);
    assert!(project.run("list game.pak").out.contains("5000       stored  art/b.PNG\n"));
}

#[test]
fn a_plain_pack_is_the_librarys_and_no_bar_goes_to_a_pipe() {
    let project = Project::new(&[("a.txt", b"a"), ("b/c.txt", b"c")]);
    let run = project.run("pack assets game.pak");
    assert_eq!((run.code, run.err.as_str()), (0, ""));
    let mut expected = Vec::new();
    let writer = PackWriter::new().folder("", project.path().join("assets")).unwrap();
    writer.write_to(&mut expected).unwrap();
    assert_eq!(fs::read(project.path().join("game.pak")).unwrap(), expected);
}

#[cfg(unix)]
#[test]
fn what_cannot_be_packed_fails_unless_it_is_excluded() {
    let project = Project::new(&[("a.txt", b"a")]);
    std::os::unix::fs::symlink("nowhere", project.path().join("assets/link")).unwrap();
    assert!(project.json("pack assets game.pak", 1)["error"].as_str().unwrap().contains("link"));
    assert!(!project.path().join("game.pak").exists());
    assert_eq!(project.json("pack assets game.pak --exclude link", 0)["files"], 1);
}

#[test]
fn check_ranks_sound_files_by_decoded_size_and_counts_the_unknown() {
    let project = Project::new(&[
        ("models/a.gltf", &bytes(model("a.bin", &["../large.png"]))),
        ("models/a.bin", &[0; 36]),
        ("large.png", &png(256)),
        ("small.PNG", &png(64)),
        ("level.json", b"[1, 2]"),
        ("troll.ron", b"Troll(health: 40, weapon: Some(Club), drops: {Gold(3): 1.5})"),
        ("README", b""),
    ]);
    for report in project.check_both(0) {
        assert_eq!([&report["checked"], &report["skipped"]], [5, 2]);
        assert_eq!(report["skipped_by_extension"], json!({"": 1, "bin": 1}));
        let largest = &report["largest"];
        assert_eq!(column(largest, "path")[..3], ["large.png", "small.PNG", "models/a.gltf"]);
        assert_eq!(largest[0]["decoded_size"], 256 * 256 * 4);
    }
    let text = project.run("check assets --largest 1").out;
    assert!(text.contains("256.00 KiB  large.png") && !text.contains("small"), "{text}");
    assert!(text.contains("Skipped 2 files") && text.contains("5 files and found 0 faults"));
    assert_eq!(Project::new(&[]).json("check assets", 0)["checked"], 0);
}

#[test]
fn check_reports_every_missing_and_misspelt_dependency() {
    let project = Project::new(&[
        ("a.gltf", &bytes(model("mesh.bin", &["gone.png", "Wall.png", "wall.png", "lost.png"]))),
        ("b.gltf", &bytes(model("gone.bin", &[]))),
        ("c.gltf", &bytes(model("MESH.bin", &[]))),
        ("d.gltf", &bytes(model("mesh.bin", &["Wall.png"]))),
        ("mesh.bin", &[0; 36]),
        ("wall.png", &png(4)),
    ]);
    let expected = [
        ("a.gltf", "missing", "gone.png"),
        ("a.gltf", "missing", "lost.png"),
        ("a.gltf", "case", "Wall.png"),
        ("b.gltf", "missing", "gone.bin"),
        ("c.gltf", "case", "MESH.bin"),
        ("d.gltf", "case", "named \"wall.png\", so a web host will not find it"),
    ];
    for report in project.check_both(1) {
        let faults = report["faults"].as_array().unwrap();
        assert_eq!(faults.len(), expected.len(), "{report}");
        for (fault, (path, kind, words)) in faults.iter().zip(expected) {
            assert_eq!([&fault["path"], &fault["kind"]], [path, kind], "{fault}");
            assert!(fault["message"].as_str().unwrap().contains(words), "{fault}");
        }
        assert_eq!(report["warnings"], json!([]));
    }
}

#[test]
fn check_reports_a_broken_file_of_each_format() {
    let names =
        ["a.dds", "a.glb", "a.gltf", "a.jpeg", "a.jpg", "a.json", "a.ktx2", "a.png", "a.ron"];
    let mut animated = model("mesh.bin", &[]);
    animated["animations"] = json!([{
        "channels": [{"sampler": 0, "target": {"node": 0, "path": "scale"}}],
        "samplers": [{"input": 7, "output": 0}],
    }]);
    let animated = bytes(animated);
    let mut files = names.map(|name| (name, &b"{ cut"[..])).to_vec();
    files.extend([("animated.gltf", &animated[..]), ("mesh.bin", &[0; 36])]);
    for report in Project::new(&files).check_both(1) {
        assert_eq!(column(&report["faults"], "path"), [&names[..], &["animated.gltf"]].concat());
        assert_eq!(column(&report["faults"], "kind"), ["broken"; 10]);
    }
}

#[test]
fn check_reports_names_that_collide_and_a_damaged_pack() {
    let project = Project::new(&[]);
    let file = project.path().join("game.pak");
    let writer = PackWriter::new().file("a.txt", "").unwrap().file("A.txt", "").unwrap();
    writer.file("b.json", "[12345]").unwrap().write(&file).unwrap();
    let mut pack = fs::read(&file).unwrap();
    let digit = pack.windows(5).position(|bytes| bytes == b"12345").unwrap();
    pack[digit] = b'9';
    fs::write(&file, &pack).unwrap();
    let faults = &project.json("check game.pak", 1)["faults"];
    assert_eq!(column(faults, "kind"), ["case", "broken"]);
    assert!(column(faults, "message")[1].contains("checksum"));

    fs::write(&file, &pack[..100]).unwrap();
    for command in ["check game.pak", "list game.pak"] {
        assert!(project.json(command, 1)["error"].as_str().unwrap().contains("cut short"));
    }
}

#[test]
fn bad_arguments_exit_with_2_and_say_why() {
    let project = Project::new(&[("a.txt", b"")]);
    for (arguments, words) in [
        ("unpack", "unrecognized subcommand"),
        ("pack assets", "<FILE>"),
        ("pack absent game.pak", "absent"),
        ("pack assets/a.txt game.pak", "not a folder"),
        ("pack assets assets", "not a regular file"),
        ("pack assets absent/game.pak", "does not exist"),
        ("pack assets game.pak --exclude [", "unclosed"),
        ("list assets", "a folder, not a pack"),
        ("list absent", "absent"),
        ("check absent", "absent"),
        ("check assets --largest many", "many"),
    ] {
        let run = project.run(arguments);
        assert!(run.code == 2 && run.out.is_empty() && run.err.contains(words), "{}", run.err);
        assert!(project.json(arguments, 2)["error"].as_str().unwrap().contains(words));
    }
    for arguments in ["--help", "pack --help", "list --help", "check --help"] {
        let run = project.run(arguments);
        assert!(run.code == 0 && run.out.contains("--json"), "{arguments}");
    }
}

#[cfg(unix)]
#[test]
fn no_control_character_is_printed_raw() {
    let project = Project::new(&[
        ("red\u{1b}[31m\u{9b}.json", b""),
        ("turned\u{202e}.json", b""),
        ("a.gltf", &bytes(model("bell\u{7}\u{7f}.bin", &[]))),
    ]);
    let is_raw = |code: char| (code.is_control() && code != '\n') || code == '\u{202e}';
    for arguments in ["check assets", "pack assets game.pak", "list \u{1b}[2J", "li\u{9b}st"] {
        for format in ["", " --json"] {
            let run = project.run(&format!("{arguments}{format}"));
            let printed = run.out + &run.err;
            assert!(run.code != 0 && printed.contains("\\u"), "{printed:?}");
            assert!(!printed.contains(is_raw), "{printed:?}");
        }
    }
    assert_eq!(project.json("check assets", 1)["faults"][1]["path"], "turned\u{202e}.json");
}
