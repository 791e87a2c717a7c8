//! Seeded mutations of good files. Each must load or get an error that names it, with no panic and
//! within its reservation.

use crate::capped::peak_of;
use crate::ends::{as_zip64, with_comment};
use crate::images::{chunk, png};
use crate::jpeg_framing::{layouts, with_late_height};
use crate::packs::{finish, mounted, packed, read};
use crate::reserving::MANAGER_BYTES;
use crate::{Bench, Random};
use framemill::assets::{AssetError, Bytes, ErrorKind, Limits, Memory, Pack, Request};
use framemill::image::{Image, ImageSettings, PixelFormat};
use png::{BitDepth, ColorType};
use std::io::Write;

const LIMITS: Limits = Limits::new().with_file_size(4 << 20).with_decoded_size(4 << 20);

/// Gives `check` mutations of the seeds, in which `tokens` are the bytes that mean most to the
/// format. It returns whether the file loaded.
fn mutate(seeds: &[Vec<u8>], tokens: &[&[u8]], check: impl Fn(Vec<u8>, &mut Random) -> bool) {
    crate::fuzz::run(1000, |random| {
        let mut file = seeds[random.below(seeds.len())].clone();
        for _ in 0..=random.below(3) {
            change(&mut file, tokens, random);
        }
        check(file, random)
    });
}

fn change(file: &mut Vec<u8>, tokens: &[&[u8]], random: &mut Random) {
    let token = tokens[random.below(tokens.len())];
    let mut at = random.below(file.len() + 1);
    // Half of the changes fall just after a token, where the lengths and offsets are.
    if random.below(2) == 0
        && let Some(ahead) = file[at..].windows(token.len()).position(|bytes| bytes == token)
    {
        let reach = [12, 56][random.below(2)];
        at = file.len().min(at + ahead + random.below(reach));
    }
    let width = 1 << random.below(4);
    let (removed, added) = match random.below(12) {
        0 => (file.len(), vec![]),
        1 => (random.below(64), vec![]),
        2 => (0, token.to_vec()),
        3 => (token.len(), token.to_vec()),
        4 => (
            0,
            file[random.below(file.len() + 1)..].iter().take(random.below(200)).copied().collect(),
        ),
        5 => (width, vec![0; width]),
        6 => (width, vec![0xff; width]),
        7 => (width, random.below(file.len() + 1).to_le_bytes().into_iter().take(width).collect()),
        8 => (1, file.get(at).map(|byte| byte ^ 1 << random.below(8)).into_iter().collect()),
        9 => (1, vec![random.below(20) as u8]),
        _ => (1, vec![random.below(256) as u8]),
    };
    file.splice(at..file.len().min(at + removed), added);
}

/// On native targets the manager turns a panic into an error, but in a browser it is fatal.
fn assert_proper(error: &AssetError, path: &str) {
    assert_ne!(error.root().kind(), ErrorKind::Panicked, "{error}");
    assert!(error.to_string().contains(path), "{error}");
}

#[test]
fn zip() {
    let inner = packed(&[("inner.s".into(), b"inner".into())]);
    let contents = [Random(0).bytes(300), b"again ".repeat(200), vec![], inner, b"inner".into()];
    let names = ["a.s", "é/b.z", "empty.z", "nested.s"].map(String::from);
    let plain = packed(&names.into_iter().zip(contents.clone()).collect::<Vec<_>>());
    let mut seeds = vec![as_zip64(&plain), plain];
    for seed in seeds.clone() {
        seeds.push([&[0x90; 100], &seed[..]].concat());
        seeds.push(with_comment(&seed, &contents[3]));
    }
    // Info-ZIP's `-fz` also gives each entry a Zip64 field.
    seeds.push(include_bytes!("../fixtures/zip64-fields.zip").into());
    let tokens: [&[u8]; 7] = [
        b"PK\x01\x02",
        b"PK\x03\x04",
        b"PK\x05\x05",
        b"PK\x05\x06",
        b"PK\x06\x06",
        b"PK\x06\x07",
        b"PK\x07\x08",
    ];
    mutate(&seeds, &tokens, |file, random| {
        let mut copy = tempfile::NamedTempFile::new().unwrap();
        copy.write_all(&file).unwrap();
        let path = copy.path();
        let most = 8 * file.len() as u64 + MANAGER_BYTES;
        let (allocated, opened) = peak_of(|| (Pack::new(file), Pack::open(path)));
        assert!(allocated <= most, "{allocated}");
        match opened {
            (Ok(in_memory), Ok(on_disk)) => {
                assert!(in_memory.paths().eq(on_disk.paths()));
                let is_read =
                    |name: &&str| check_entry(name, &in_memory, &on_disk, &contents, random);
                in_memory.paths().filter(is_read).count() > 0
            }
            (Err(in_memory), Err(on_disk)) => {
                assert_eq!(on_disk.to_string(), format!("{}: {in_memory}", path.display()));
                false
            }
            differing => panic!("{differing:?}"),
        }
    });
}

fn check_entry(
    name: &str,
    in_memory: &Pack,
    on_disk: &Pack,
    contents: &[Vec<u8>],
    random: &mut Random,
) -> bool {
    let mut bench = Bench::with(&[], |builder| builder.mount("", in_memory.clone()).limits(LIMITS));
    let (allocated, result) = peak_of(|| bench.load(Request::<Bytes>::new(name)));
    let reserved = bench.assets.stats().peak.get(Memory::Ram);
    assert!(allocated <= reserved + MANAGER_BYTES, "{allocated} of {reserved}");

    let start = random.below(400) as u64;
    let mounts = mounted(in_memory);
    if let Err(error) = finish(mounts.read_range(name, start..start + 500)) {
        assert_ne!(error.root().kind(), ErrorKind::Panicked, "{error}");
    }
    match result {
        Ok(handle) => {
            let bytes = bench.assets.get(&handle).unwrap().to_vec();
            assert!(contents.contains(&bytes), "{name} has wrong bytes");
            assert_eq!(read(on_disk, name).unwrap(), bytes);
            true
        }
        Err(error) => {
            assert_proper(&error, name);
            if !matches!(error.kind(), ErrorKind::TooLarge | ErrorKind::InvalidName) {
                assert_eq!(read(on_disk, name).unwrap_err().to_string(), error.to_string());
            }
            false
        }
    }
}

fn check_image(file: &[u8], random: &mut Random) -> bool {
    let format = [PixelFormat::Rgba8Srgb, PixelFormat::Rgba16Linear][random.below(2)];
    let request = Request::<Image>::new("mutant.png").settings(ImageSettings::new().format(format));
    let mut bench = Bench::with(&[("mutant.png", file)], |builder| builder.limits(LIMITS));
    let (allocated, result) = peak_of(|| bench.load(request));
    let reserved = bench.assets.stats().peak.get(Memory::Ram);
    assert!(allocated <= reserved + MANAGER_BYTES, "{allocated} of {reserved}");
    result.inspect_err(|error| assert_proper(error, "mutant.png")).is_ok()
}

#[test]
fn jpeg() {
    let mut seeds = layouts();
    for seed in layouts() {
        seeds.push(with_late_height(&seed));
        seeds.push(seed[..seed.len() - 2].into());
    }
    let markers = [0xc0, 0xc2, 0xc3, 0xc4, 0xd0, 0xd8, 0xd9, 0xda, 0xdb, 0xdc, 0xdd, 0xe1, 0xee];
    let markers = markers.map(|marker| [0xff, marker]);
    let tokens = markers.each_ref().map(|marker| &marker[..]);
    mutate(&seeds, &tokens, |file, random| check_image(&file, random));
}

#[test]
fn png_with_right_checksums() {
    use {BitDepth::*, ColorType::*};
    let kinds = [(Indexed, Two), (Indexed, Eight), (Grayscale, One), (Rgb, Eight), (Rgba, Sixteen)];
    let seeds = kinds.map(|(color, depth)| {
        let data = Random(0).bytes(5 * color.samples() * depth as usize);
        png([8, 5], color, depth, &data)
    });
    let tokens = [b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND", b"eXIf", b"acTL", b"fcTL", b"sBIT"];
    mutate(&seeds, &tokens.map(|name| &name[..]), |file, random| {
        check_image(&with_right_checksums(file, random), random)
    });
}

/// Otherwise the decoder would stop at nearly every change. Some chunks also change their length.
fn with_right_checksums(file: Vec<u8>, random: &mut Random) -> Vec<u8> {
    let Some((signature, mut rest)) = file.split_at_checked(8) else { return file };
    let mut mended = signature.to_vec();
    while let Some((length, after)) = rest.split_first_chunk()
        && let Some((whole, after)) =
            after.split_at_checked(u32::from_be_bytes(*length) as usize + 8)
    {
        let (name, data) = whole[..whole.len() - 4].split_at(4);
        let mut data = data.to_vec();
        if random.below(16) == 0 {
            data.resize(random.below(2 * data.len() + 4), 1);
        }
        mended.extend(chunk(name, &data));
        rest = after;
    }
    [&mended, rest].concat()
}
