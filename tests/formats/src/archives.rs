//! Other tools' archives in our reader, and ours in theirs.

use crate::packs::read;
use crate::{Random, assert_says};
use framemill::assets::{ErrorKind, Pack, PackWriter};
use std::fs;
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

const NAMES: [&str; 4] = ["plain.txt", "a folder/façade 100%.PNG", "a folder/日本語", "empty"];

fn contents(name: &str) -> Vec<u8> {
    Random(name.len() as u64).bytes(if name == "empty" { 0 } else { 70_000 })
}

/// A scratch folder with the files of [`NAMES`] in `files/`.
pub(crate) fn scratch() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join("files/a folder")).unwrap();
    NAMES.iter().for_each(|name| {
        fs::write(folder.path().join("files").join(name), contents(name)).unwrap()
    });
    folder
}

pub(crate) fn run(folder: &Path, program: &str, args: &[&str]) -> Vec<u8> {
    let output =
        Command::new(program).args(args).current_dir(folder).env("PYTHONUTF8", "1").output();
    let output = output.unwrap_or_else(|error| panic!("these tests need {program}: {error}"));
    assert!(output.status.success(), "{program} {args:?}: {output:?}");
    output.stdout
}

/// An archive that Info-ZIP makes of the files. It writes to a pipe if `options` has a lone `-`.
pub(crate) fn zip(folder: &TempDir, options: &str) -> Vec<u8> {
    let (target, args) = (folder.path().join("out.zip"), format!("-q -r {options} ."));
    let piped = run(&folder.path().join("files"), "zip", &args.split(' ').collect::<Vec<_>>());
    fs::read(&target).inspect(|_| fs::remove_file(&target).unwrap()).unwrap_or(piped)
}

/// The pack both as a file and in memory.
pub(crate) fn both_ways(folder: &TempDir, archive: Vec<u8>) -> [Pack; 2] {
    let file = tempfile::NamedTempFile::new_in(folder).unwrap().into_temp_path().keep().unwrap();
    fs::write(&file, &archive).unwrap();
    [Pack::open(file).unwrap(), Pack::new(archive).unwrap()]
}

#[test]
fn we_read_info_zip_and_python() {
    let folder = scratch();
    let options = ["../out.zip", "-0 ../out.zip", "-9 -fz ../out.zip", "-fd ../out.zip", "-fz- -"];
    let mut archives: Vec<_> = options.iter().map(|options| zip(&folder, options)).collect();
    run(&folder.path().join("files"), "python3", &["-m", "zipfile", "-c", "../py.zip", "."]);
    archives.push(fs::read(folder.path().join("py.zip")).unwrap());
    // An archive appended to a program.
    archives.push([&[7; 1001][..], &archives[0]].concat());
    for (index, archive) in archives.into_iter().enumerate() {
        for pack in both_ways(&folder, archive) {
            assert_eq!(pack.paths().len(), NAMES.len(), "archive {index}");
            NAMES.iter().for_each(|name| {
                assert!(read(&pack, name).unwrap() == contents(name), "{index}: {name}")
            });
        }
    }
}

#[test]
fn info_zip_and_python_read_ours() {
    let folder = scratch();
    let writer = PackWriter::new().folder("", folder.path().join("files")).unwrap();
    writer.deflate(|path| path.len() < 10).write(folder.path().join("ours.pak")).unwrap();
    run(folder.path(), "unzip", &["-t", "ours.pak"]);
    run(folder.path(), "python3", &["-m", "zipfile", "-e", "ours.pak", "out"]);
    NAMES.iter().for_each(|name| {
        assert!(fs::read(folder.path().join("out").join(name)).unwrap() == contents(name))
    });
}

#[test]
fn over_65535_entries_use_zip64() {
    let folder = tempfile::tempdir().unwrap();
    let mut names = (0..66_000).map(|index| index.to_string());
    let writer = names.try_fold(PackWriter::new(), |writer, name| writer.file(&name, name.clone()));
    writer.unwrap().write(folder.path().join("many.pak")).unwrap();
    run(folder.path(), "unzip", &["-tq", "many.pak"]);
    let pack = Pack::open(folder.path().join("many.pak")).unwrap();
    assert_eq!((pack.paths().len(), read(&pack, "65999").unwrap()), (66_000, b"65999".into()));
}

#[test]
fn unsupported_entries_are_named() {
    let folder = scratch();
    let mut cases = vec![
        ("-P secret", "plain.txt", "encrypted"),
        ("-Z bzip2", "plain.txt", "BZIP2 (method 12)"),
    ];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("plain.txt", folder.path().join("files/link")).unwrap();
        cases.push(("-y", "link", "symbolic link"));
    }
    for (options, name, words) in cases {
        for pack in both_ways(&folder, zip(&folder, &format!("{options} ../out.zip"))) {
            assert_says(read(&pack, name), words);
            assert_eq!(read(&pack, name).unwrap_err().kind(), ErrorKind::Unsupported);
        }
    }
}

/// An archive of entries with these raw names and extra fields, each holding its index as a byte.
fn by_hand(entries: &[(&[u8], &[u8])]) -> Pack {
    let (mut data, mut directory) = (Vec::new(), Vec::new());
    for (index, (name, extra)) in (0..).zip(entries) {
        let lengths = [name.len(), extra.len()].map(|len| (len as u16).to_le_bytes());
        let sums = [crc32fast::hash(&[index]), 1, 1].map(u32::to_le_bytes);
        let shared = [&[20, 0][..], &[0; 8], sums.as_flattened(), lengths.as_flattened()].concat();
        let offset = (data.len() as u32).to_le_bytes();
        directory
            .extend([b"PK\x01\x02\x14\0", &shared[..], &[0; 10], &offset, name, extra].concat());
        data.extend([b"PK\x03\x04", &shared[..], name, extra, &[index]].concat());
    }
    let count = (entries.len() as u16).to_le_bytes();
    let places = [directory.len(), data.len()].map(|len| (len as u32).to_le_bytes());
    Pack::new(
        [
            &data[..],
            &directory,
            b"PK\x05\x06\0\0\0\0",
            &count,
            &count,
            places.as_flattened(),
            &[0; 2],
        ]
        .concat(),
    )
    .unwrap()
}

#[test]
fn names_as_windows_and_macos_write_them() {
    let unicode = |of: &[u8], name: &str| {
        [
            &[0x75, 0x70, 5 + name.len() as u8, 0, 1][..],
            &crc32fast::hash(of).to_le_bytes(),
            name.as_bytes(),
        ]
        .concat()
    };
    let pack = by_hand(&[
        (b"maps\\Town.JSON", b""),
        (b"caf\x82 \xff\xe1.png", b""),
        (b"\xa4\xae\xac", &unicode(b"\xa4\xae\xac", "дом")),
        (b"renamed", &unicode(b"before", "stale")),
        ("re\u{301}sume\u{301}".as_bytes(), b""),
        (b"./x/../inside", b""),
        (b"/rooted", b""),
        (b"maps\\", b""),
        (b"__MACOSX/._a", b""),
        (b"../outside", b""),
        (b"a/../../outside", b""),
        (b"C:\\outside", b""),
        (b"rooted", b""),
    ]);
    assert_eq!(pack.paths().len(), 7);
    let names = ["MAPS/town.json", "café \u{a0}ß.png", "дом", "renamed", "résumé", "inside"];
    (0..)
        .zip(names)
        .for_each(|(index, name)| assert_eq!(read(&pack, name).unwrap(), [index], "{name}"));
    assert_eq!(read(&pack, "rooted").unwrap(), [12]);
    assert_says(read(&pack, "outside"), "no such file");
    assert_says(read(&by_hand(&[(b"Ab", b""), (b"aB", b"")]), "ab"), "spell it exactly");
}
