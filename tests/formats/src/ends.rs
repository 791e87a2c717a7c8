//! Finding an archive's directory: after other bytes, behind comments, and in files that lack one.

use crate::archives::{both_ways, run, scratch, zip};
use crate::assert_says;
use crate::packs::{packed, read};
use framemill::assets::{ErrorKind, Pack, SourceError};
use std::fs;

/// The end record of one of our packs, with its comment.
const END_LENGTH: usize = 22 + "framemill pack 1".len();

fn holding(text: &str) -> Vec<u8> {
    packed(&[("a.s".into(), text.into()), ("b.z".into(), text.into())])
}

/// One of our packs with another comment.
pub(crate) fn with_comment(pack: &[u8], comment: &[u8]) -> Vec<u8> {
    let length = u16::try_from(comment.len()).unwrap().to_le_bytes();
    [&pack[..pack.len() - END_LENGTH + 20], &length, comment].concat()
}

/// One of our packs with Zip64 end records, which alone say where its directory is.
pub(crate) fn as_zip64(pack: &[u8]) -> Vec<u8> {
    let (body, end) = pack.split_at(pack.len() - END_LENGTH);
    let mut file = [body, b"PK\x06\x06", &44_u64.to_le_bytes(), &[45, 0, 45, 0], &[0; 8]].concat();
    for field in [8..10, 10..12, 12..16, 16..20] {
        file.extend(end[field].iter().chain(&[0; 8]).take(8));
    }
    let start = (body.len() as u64).to_le_bytes();
    file.extend([&b"PK\x06\x07\0\0\0\0"[..], &start, &[1, 0, 0, 0]].concat());
    [&file, &end[..8], &[0xff; 12], &end[20..]].concat()
}

#[track_caller]
fn assert_holds(file: Vec<u8>, text: &str) {
    for pack in both_ways(&tempfile::tempdir().unwrap(), file) {
        assert!(pack.paths().eq(["a.s", "b.z"]));
        for path in pack.paths() {
            assert_eq!(read(&pack, path).unwrap(), text.as_bytes());
        }
    }
}

#[track_caller]
fn errors(bytes: &[u8]) -> [SourceError; 2] {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    [Pack::open(&file).unwrap_err(), Pack::new(bytes.to_vec()).unwrap_err()]
}

#[test]
fn other_bytes_may_come_before_and_after() {
    let plain = holding("right");
    let other = holding("an earlier archive");
    let padded = [&other[..], &[0; 100]].concat();
    let two = other.repeat(2);
    for archive in [as_zip64(&plain), plain] {
        for before in [&[][..], &[0x90], &[0x90; 200_000], &other, &padded, &two] {
            for after in [&[][..], &[7; 100_000]] {
                assert_holds([before, &archive, after].concat(), "right");
            }
        }
    }
    let empty = [&[0x90; 100][..], &packed(&[])].concat();
    assert_eq!(Pack::new(empty.clone()).unwrap().paths().len(), 0);
    assert!(Pack::new([&empty[..], b"more of a program"].concat()).is_err());
}

#[test]
fn info_zips_zip64_may_follow_a_program() {
    let folder = scratch();
    let file = [&[0x90; 4096][..], &zip(&folder, "-fz ../out.zip")].concat();
    for pack in both_ways(&folder, file) {
        assert_eq!(read(&pack, "plain.txt").unwrap().len(), 70_000);
    }
}

#[test]
fn a_comment_may_look_like_an_end_record() {
    let longest = [&[b' '; 65_531][..], b"PK\x05\x06"].concat();
    let many = b"PK\x05\x06".repeat(1000);
    let comments = [&b"PK\x05\x06"[..], &longest, &many, &packed(&[]), &holding("in the comment")];
    let plain = holding("right");
    for archive in [as_zip64(&plain), plain] {
        for comment in comments {
            let file = with_comment(&archive, comment);
            assert_holds([b"before", &file[..], b"after"].concat(), "right");
            assert_holds(file, "right");
        }
    }
}

#[test]
fn a_cut_pack_does_not_mount_an_archive_stored_inside_it() {
    let inner = holding("inner");
    let cut_everywhere = |before: &[u8], stored: &[u8]| {
        let files = ["1.zip", "2.zip"].map(|name| (name.into(), stored.to_vec()));
        let file = [before, &packed(&files)].concat();
        assert_eq!(read(&Pack::new(file.clone()).unwrap(), "2.zip").unwrap(), stored);
        for length in 0..file.len() {
            assert_says(Pack::new(file[..length].to_vec()), "cut short");
        }
        for error in errors(&file[..file.len() - END_LENGTH]) {
            assert_says(Err::<(), _>(error), "an archive stored inside it");
        }
    };
    for stored in [&inner, &as_zip64(&inner)] {
        cut_everywhere(b"", stored);
        cut_everywhere(b"a program", stored);
    }
    let file = packed(&[("empty.zip".into(), packed(&[]))]);
    assert_says(Pack::new(file[..64 + END_LENGTH].to_vec()), "cut short");
    cut_everywhere(b"", &[b"a self-extractor", &inner[..]].concat());
}

#[test]
fn each_part_of_a_split_archive_is_named() {
    for options in ["-0 -s 64k", "-0 -s 64k -fz"] {
        let folder = scratch();
        let last = zip(&folder, &format!("{options} ../out.zip"));
        let first = fs::read(folder.path().join("out.z01")).unwrap();
        for error in [errors(&first), errors(&last)].into_iter().flatten() {
            assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
            assert_says(Err::<(), _>(error), "one part of a split archive");
        }
    }
}

#[test]
fn a_split_archive_opens_once_joined_as_the_error_advises() {
    let folder = scratch();
    run(folder.path(), "zip", &["-q", "-0", "-s", "64k", "split.zip", "files/plain.txt"]);
    assert_says(Pack::open(folder.path().join("split.zip")), "zip -s 0 split.zip --out whole.zip");
    run(folder.path(), "zip", &["-s", "0", "split.zip", "--out", "whole.zip"]);
    let pack = Pack::open(folder.path().join("whole.zip")).unwrap();
    assert_eq!(read(&pack, "files/plain.txt").unwrap().len(), 70_000);
}

#[test]
fn a_whole_archive_may_number_its_only_part_1() {
    let mut file = holding("right");
    let end = file.len() - END_LENGTH;
    file[end + 4..end + 8].copy_from_slice(&[1, 0, 1, 0]);
    assert_holds(file, "right");
}

#[test]
fn a_directory_may_close_with_a_digital_signature() {
    let file = holding("right");
    let (body, end) = file.split_at(file.len() - END_LENGTH);
    assert_holds([body, b"PK\x05\x05\x03\0abc", end].concat(), "right");
}
