//! PNG and JPEG.

use crate::{Bench, Random, assert_says, capped::peak_of};
use framemill::assets::{AssetError, Limits, Memory, Request};
use framemill::image::{Image, ImageSettings, PixelFormat};
use jpeg_encoder::{ColorType as Jpeg, SamplingFactor};
use png::{BitDepth, ColorType};

pub(crate) fn png(size: [u32; 2], color: ColorType, depth: BitDepth, data: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, size[0], size[1]);
    encoder.set_color(color);
    encoder.set_depth(depth);
    encoder.set_compression(png::Compression::Fastest);
    if color == ColorType::Indexed {
        encoder.set_palette(&[1, 2, 3, 4, 5, 6][..]);
        encoder.set_trns(&[9][..]);
    }
    encoder.write_header().unwrap().write_image_data(data).unwrap();
    file
}

pub(crate) fn jpeg(
    side: u16,
    color: Jpeg,
    data: &[u8],
    progressive: bool,
    sampling: SamplingFactor,
) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = jpeg_encoder::Encoder::new(&mut file, 95);
    encoder.set_progressive(progressive);
    encoder.set_sampling_factor(sampling);
    encoder.encode(data, side, side, color).unwrap();
    file
}

fn noisy(side: u16) -> [Vec<u8>; 3] {
    let data = Random(0).bytes(usize::from(side).pow(2) * 3);
    let jpeg = |progressive| jpeg(side, Jpeg::Rgb, &data, progressive, SamplingFactor::F_1_1);
    [png([side.into(); 2], ColorType::Rgb, BitDepth::Eight, &data), jpeg(false), jpeg(true)]
}

pub(crate) fn decode(file: &[u8], format: PixelFormat) -> Result<Vec<u8>, AssetError> {
    let limits = Limits::new().with_decoded_size(16 << 20);
    let mut bench = Bench::with(&[("Photo.PNG", file)], |builder| builder.limits(limits));
    let handle = bench
        .load(Request::<Image>::new("Photo.PNG").settings(ImageSettings::new().format(format)))?;
    let image = bench.assets.get(&handle).unwrap();
    assert_eq!(image.format(), format);
    Ok(image.pixels().to_vec())
}

#[test]
fn every_png_colour_type_and_depth() {
    use {BitDepth::*, ColorType::*};
    let palette = [1, 2, 3, 9, 4, 5, 6, 255];
    let cases: &[(ColorType, BitDepth, &[u8], [u8; 8])] = &[
        (Grayscale, One, &[0b0100_0000], [0, 0, 0, 255, 255, 255, 255, 255]),
        (Grayscale, Two, &[0b0110_0000], [85, 85, 85, 255, 170, 170, 170, 255]),
        (Grayscale, Four, &[0x12], [17, 17, 17, 255, 34, 34, 34, 255]),
        (Grayscale, Eight, &[7, 8], [7, 7, 7, 255, 8, 8, 8, 255]),
        (Grayscale, Sixteen, &[7, 7, 8, 8], [7, 7, 7, 255, 8, 8, 8, 255]),
        (GrayscaleAlpha, Eight, &[1, 2, 3, 4], [1, 1, 1, 2, 3, 3, 3, 4]),
        (GrayscaleAlpha, Sixteen, &[1, 1, 2, 2, 3, 3, 4, 4], [1, 1, 1, 2, 3, 3, 3, 4]),
        (Indexed, One, &[0b0100_0000], palette),
        (Indexed, Two, &[0b0001_0000], palette),
        (Indexed, Four, &[0x01], palette),
        (Indexed, Eight, &[0, 1], palette),
        (Rgb, Eight, &[1, 2, 3, 4, 5, 6], [1, 2, 3, 255, 4, 5, 6, 255]),
        (Rgb, Sixteen, &[1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6], [1, 2, 3, 255, 4, 5, 6, 255]),
        (Rgba, Eight, &[1, 2, 3, 4, 5, 6, 7, 8], [1, 2, 3, 4, 5, 6, 7, 8]),
        (
            Rgba,
            Sixteen,
            &[1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 8, 8],
            [1, 2, 3, 4, 5, 6, 7, 8],
        ),
    ];
    for &(color, depth, data, rgba) in cases {
        let file = png([2, 1], color, depth, data);
        assert_eq!(decode(&file, PixelFormat::Rgba8Srgb).unwrap(), rgba, "{color:?} {depth:?}");
        let deep = rgba.map(|byte| [byte; 2]);
        assert_eq!(
            decode(&file, PixelFormat::Rgba16Linear).unwrap(),
            deep.as_flattened(),
            "{color:?} {depth:?}"
        );
    }
    let height = png([1, 1], Grayscale, Sixteen, &[0x12, 0x34]);
    assert_eq!(decode(&height, PixelFormat::Rgba16Linear).unwrap()[..2], 0x1234_u16.to_le_bytes());
}

#[test]
fn every_jpeg_colour_type_and_layout() {
    let cases: [(Jpeg, &[u8], [u8; 4]); 4] = [
        (Jpeg::Luma, &[90], [90, 90, 90, 255]),
        (Jpeg::Rgb, &[200, 100, 50], [200, 100, 50, 255]),
        (Jpeg::Cmyk, &[55, 155, 205, 0], [200, 100, 50, 255]),
        (Jpeg::CmykAsYcck, &[55, 155, 205, 0], [200, 100, 50, 255]),
    ];
    for (color, pixel, rgba) in cases {
        for (progressive, sampling) in [
            (false, SamplingFactor::F_1_1),
            (false, SamplingFactor::F_2_2),
            (true, SamplingFactor::F_2_1),
        ] {
            let file = jpeg(19, color, &pixel.repeat(19 * 19), progressive, sampling);
            let pixels = decode(&file, PixelFormat::Rgba8Srgb).unwrap();
            assert_eq!(pixels.len(), 19 * 19 * 4);
            let worst = pixels.iter().zip(rgba.iter().cycle()).map(|(a, b)| a.abs_diff(*b)).max();
            assert!(worst <= Some(3), "{color:?} {sampling:?}: {:?}", &pixels[..4]);
        }
    }
}

#[test]
fn a_wrong_or_cut_file_is_named() {
    let fails = |file: &[u8], words| assert_says(decode(file, PixelFormat::Rgba8Srgb), words);
    fails(b"", "Photo.PNG: the file is empty");
    fails(b"RIFF\0\0\0\0WEBPVP8 ", "is a WebP");
    fails(b"version https://git-lfs.github.com/spec/v1", "git lfs pull");
    fails(b"hello", "neither");
    for file in noisy(64) {
        (1..10).for_each(|tenths| fails(&file[..file.len() * tenths / 10], "cut short"));
    }
}

#[test]
fn a_huge_header_is_refused_before_allocating() {
    let [mut png, mut jpeg, _] = noisy(8);
    png[16..24].copy_from_slice(&[0, 0, 0xea, 0x60, 0, 0, 0xea, 0x60]);
    let crc = crc32fast::hash(&png[12..29]);
    png[29..33].copy_from_slice(&crc.to_be_bytes());
    let frame = jpeg.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    jpeg[frame + 5..frame + 9].copy_from_slice(&[0xea, 0x60, 0xea, 0x60]);
    for file in [png, jpeg] {
        let mut bench = Bench::new(&[("a.png", &file)]);
        let (peak, result) = peak_of(|| bench.load(Request::<Image>::new("a.png")));
        assert_says(result, "limit");
        assert!(peak < 200_000, "{peak}");
    }
}

#[test]
fn decoding_stays_within_what_it_reserved() {
    for (index, file) in noisy(512).iter().enumerate() {
        let mut bench = Bench::new(&[("a.jpg", file)]);
        let (peak, _image) = peak_of(|| bench.load(Request::<Image>::new("a.jpg")).unwrap());
        let stats = bench.assets.stats();
        let reserved = stats.peak.get(Memory::Ram) - file.len() as u64;
        assert!(peak <= reserved && reserved < 2 * peak, "file {index}: {peak} of {reserved}");
        assert_eq!(stats.charged.get(Memory::Ram), 512 * 512 * 4);
    }
}

#[test]
fn damage_never_panics() {
    for file in noisy(16) {
        let results =
            (0..300).map(|seed| decode(&Random(seed).damage(&file), PixelFormat::Rgba8Srgb));
        let errors: Vec<_> =
            results.filter_map(Result::err).map(|error| error.to_string()).collect();
        assert!(
            errors.len() > 50 && errors.iter().all(|error| !error.contains("panicked")),
            "{errors:?}"
        );
    }
}

pub(crate) fn chunk(name: &[u8], data: &[u8]) -> Vec<u8> {
    let body = [name, data].concat();
    [&(data.len() as u32).to_be_bytes()[..], &body, &crc32fast::hash(&body).to_be_bytes()].concat()
}

#[test]
fn a_palette_of_the_wrong_length_is_an_error_where_it_is_used() {
    const HEADER: usize = 33;
    let indexed = png([1, 1], ColorType::Indexed, BitDepth::Eight, &[0]);
    let after_palette = &indexed[HEADER + chunk(b"PLTE", &[0; 6]).len()..];
    let rgb = png([1, 1], ColorType::Rgb, BitDepth::Eight, &[1, 2, 3]);
    for length in [0, 1, 2, 3, 4, 5, 767, 768, 769, 771] {
        let palette = chunk(b"PLTE", &vec![7; length]);
        let file = [&indexed[..HEADER], &palette, after_palette].concat();
        let result = decode(&file, PixelFormat::Rgba8Srgb);
        match length {
            3 | 768 => assert_eq!(result.unwrap(), [7, 7, 7, 9]),
            4 | 5 | 767 => assert_says(result, &format!("its palette has {length} bytes")),
            _ => assert_says(result, "the PNG is damaged"),
        }
    }
    // In a picture of true colours, a palette is only a suggestion.
    let file = [&rgb[..HEADER], &chunk(b"PLTE", &[7; 4]), &rgb[HEADER..]].concat();
    assert_eq!(decode(&file, PixelFormat::Rgba8Srgb).unwrap(), [1, 2, 3, 255]);
}
