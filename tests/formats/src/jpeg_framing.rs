//! JPEGs whose markers are untidy, which load, against those that lack pixels, which do not.

use crate::images::decode;
use crate::{Random, assert_says};
use framemill::assets::AssetError;
use framemill::image::PixelFormat;
use jpeg_encoder::{ColorType, Encoder, SamplingFactor};

const START_OF_SCAN: u8 = 0xda;

/// A JPEG of each layout of scans.
pub(crate) fn layouts() -> Vec<Vec<u8>> {
    let noise: Vec<u8> = Random(0).bytes(24 * 20 * 3).iter().map(|byte| byte * 16).collect();
    let encode = |color, set_up: fn(&mut Encoder<&mut Vec<u8>>)| {
        let mut file = Vec::new();
        let mut encoder = Encoder::new(&mut file, 40);
        set_up(&mut encoder);
        encoder.encode(&noise, 24, 20, color).unwrap();
        file
    };
    vec![
        encode(ColorType::Luma, |_| {}),
        encode(ColorType::Rgb, |encoder| encoder.set_sampling_factor(SamplingFactor::F_2_2)),
        encode(ColorType::Rgb, |encoder| encoder.set_restart_interval(1)),
        // This gives each component a scan of its own.
        encode(ColorType::Rgb, |encoder| encoder.set_optimized_huffman_tables(true)),
        encode(ColorType::Rgb, |encoder| encoder.set_progressive(true)),
        encode(ColorType::Rgb, |encoder| {
            encoder.set_progressive_scans(2);
            encoder.set_sampling_factor(SamplingFactor::F_2_1);
            encoder.set_restart_interval(2);
        }),
        // Written by Pillow. Unlike our encoder's, its later scans refine the bits of earlier ones.
        include_bytes!("../fixtures/refined.jpg").into(),
    ]
}

fn pixels(file: &[u8]) -> Result<Vec<u8>, AssetError> {
    decode(file, PixelFormat::Rgba8Srgb)
}

/// Where each marker but the first starts, without restart markers.
fn markers(file: &[u8]) -> Vec<usize> {
    let is_marker = |&at: &usize| matches!(file[at..], [0xff, 0xc0..=0xcf | 0xd9..=0xfe, ..]);
    (2..file.len()).filter(is_marker).collect()
}

fn inserted(file: &[u8], at: usize, bytes: &[u8]) -> Vec<u8> {
    [&file[..at], bytes, &file[at..]].concat()
}

/// The file with a height of zero in its header, and the segment that gives the real one.
fn without_height(file: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let frame = markers(file).into_iter().find(|&at| matches!(file[at + 1], 0xc0 | 0xc2)).unwrap();
    let lines = [&[0xff, 0xdc, 0, 4], &file[frame + 5..frame + 7]].concat();
    ([&file[..frame + 5], &[0, 0], &file[frame + 7..]].concat(), lines)
}

pub(crate) fn with_late_height(file: &[u8]) -> Vec<u8> {
    let (file, lines) = without_height(file);
    let markers = markers(&file);
    let first_scan = markers.iter().position(|&at| file[at + 1] == START_OF_SCAN).unwrap();
    inserted(&file, markers[first_scan + 1], &lines)
}

#[track_caller]
fn assert_same(changed: &[u8], right: &[u8], case: std::fmt::Arguments<'_>) {
    let pixels = pixels(changed).unwrap_or_else(|error| panic!("{case}: {error}"));
    assert!(pixels == right, "{case}: other pixels");
}

#[test]
fn stray_bytes_may_come_before_any_marker() {
    for (layout, file) in layouts().iter().enumerate() {
        let right = pixels(file).unwrap();
        for at in markers(file) {
            for stray in [&[0][..], &[0; 40], b"stray text\r\n", &[0xff; 5]] {
                let case = format_args!("layout {layout}, {stray:?} at {at}");
                assert_same(&inserted(file, at, stray), &right, case);
            }
        }
    }
}

#[test]
fn the_end_marker_may_be_missing() {
    for (layout, file) in layouts().iter().enumerate() {
        let right = pixels(file).unwrap();
        let body = &file[..file.len() - 2];
        let comment = b"\xff\xfe\0\x04hi";
        for end in [&[][..], &[0xff], &[0; 2], &[0; 500], b"\r\n", comment, &comment[..5], file] {
            let case = format_args!("layout {layout}, {} bytes after", end.len());
            assert_same(&[body, end].concat(), &right, case);
        }
    }
}

#[test]
fn the_height_may_come_after_the_first_scan() {
    for (layout, file) in layouts().iter().enumerate() {
        assert_same(&with_late_height(file), &pixels(file).unwrap(), format_args!("{layout}"));
        assert_says(pixels(&without_height(file).0), "it does not give its height");
    }
}

#[test]
fn no_cut_loads_with_other_pixels() {
    for (layout, file) in layouts().iter().enumerate() {
        let right = pixels(file).unwrap();
        // Each early cut fails for the same reason, so only some of those are tried.
        let late = file.len() - 150;
        for length in (2..late).step_by(17).chain(late..file.len() - 2).chain(markers(file)) {
            // The second is a download whose file was made at its full length.
            for fill in [0, file.len() - length] {
                match pixels(&[&file[..length], &vec![0; fill]].concat()) {
                    Ok(pixels) => assert!(pixels == right, "layout {layout}: {length} and {fill}"),
                    error => assert_says(error, "cut short"),
                }
            }
        }
    }
}

#[test]
fn a_scan_whose_marker_is_lost_does_not_pass_for_stray_bytes() {
    for file in layouts() {
        let last = markers(&file).into_iter().rfind(|&at| file[at + 1] == START_OF_SCAN).unwrap();
        let mut damaged = file.clone();
        damaged[last] = 0;
        assert_says(pixels(&inserted(&damaged, 2, &[0; 8])), "damaged");
    }
}
