//! Textures that are wrong, on purpose and at random.

use super::files::{BC1, ETC1S, ETC1S_ARRAY, Packing, RGB, RGBA, Spec, UASTC, four_cc, set_word};
use super::{files_of, load, shapes};
use crate::capped::peak_of;
use crate::reserving::MANAGER_BYTES;
use crate::{Bench, assert_says};
use framemill::assets::{ErrorKind, Limits, Memory, Request};
use framemill::texture::{BasisTarget, Texture, TextureLoader, TextureSettings};

#[test]
fn errors_name_the_file_and_the_cause() {
    let spec = Spec::flat(BC1, [16, 16], 5);
    let with = |mut file: Vec<u8>, offset, word| {
        set_word(&mut file, offset, word);
        file
    };
    let ktx = || spec.ktx2(Packing::Plain);
    let mut zstd = spec.ktx2(Packing::Zstd);
    *zstd.last_mut().unwrap() ^= 1;
    let cases = [
        (Vec::new(), "neither a KTX2 nor a DDS"),
        (b"\xabKTX 11\xbb\r\n\x1a\n".to_vec(), "KTX 1 file; convert it"),
        (b"\x89PNG".to_vec(), "load it as an `Image`"),
        (ktx()[..50].to_vec(), "cut short: its header"),
        (ktx()[..300].to_vec(), "cut short: its mip levels"),
        (spec.dx10_dds()[..300].to_vec(), "cut short: its mip levels"),
        (with(ktx(), 12, 130), "D32_SFLOAT_S8_UINT, is not supported"),
        (with(ktx(), 20, 32), "level 0 has 128 bytes, and should have 256"),
        (with(ktx(), 20, u32::MAX), "over the limit of 65536"),
        (with(ktx(), 36, 3), "3 faces"),
        (with(ktx(), 40, 6), "cannot have 6 mip levels"),
        (with(ktx(), 44, 77), "supercompression"),
        (with(spec.ktx2(Packing::Zstd), 20, 20), "does not hold the 160 bytes"),
        (zstd, "checksum is wrong"),
        (with(spec.dx10_dds(), 16, 0), "it is empty"),
        (with(spec.dx10_dds(), 128, 103), "DXGI format 103"),
        (with(spec.dx10_dds(), 140, 60_000), "cut short"),
        (spec.legacy_dds(four_cc(b"UYVY")), "FourCC \"UYVY\""),
        (with(spec.legacy_dds(four_cc(b"DXT1")), 112, 0x600), "lacks some of its six faces"),
    ];
    for (file, words) in cases {
        assert_says(load(&file), "a.ktx2: ");
        assert_says(load(&file), words);
    }
}

#[test]
fn no_damage_makes_it_panic_or_pass_its_reservation() {
    let specs = [BC1, RGB].into_iter().flat_map(shapes).map(|(spec, _)| spec);
    let mut seeds: Vec<Vec<u8>> = specs.flat_map(|spec| files_of(&spec)).collect();
    seeds.push(Spec::flat(RGBA, [300, 300], 9).ktx2(Packing::Zstd));
    seeds.push(Spec::flat(RGBA, [9, 9], 2).legacy_dds([0x40, 0, 32, 0xff_0000, 0xff00, 0xff, 0]));
    seeds.extend([ETC1S, ETC1S_ARRAY, UASTC].repeat(6).into_iter().map(Vec::from));

    crate::fuzz::run(3000, |random| {
        let mut file = seeds[random.below(seeds.len())].clone();
        if random.below(2) == 0 {
            file = random.damage(&file);
        } else {
            let words =
                [0, 1, 2, 6, 255, 4096, 65_536, 1 << 31, u32::MAX, random.below(300) as u32];
            let offset = 4 * random.below(file.len().min(400) / 4);
            set_word(&mut file, offset, words[random.below(words.len())]);
        }
        let targets = [BasisTarget::Astc, BasisTarget::Bc7, BasisTarget::Etc2, BasisTarget::Rgba8];
        let loader = TextureLoader::new().add_alpha().basis_target(targets[random.below(4)]);
        let settings = TextureSettings::new().max_size([20, u32::MAX][random.below(2)]);
        let limits = Limits::new().with_decoded_size(32 << 20);
        let mut bench =
            Bench::with(&[("a.dds", &file)], |builder| builder.loader(loader).limits(limits));

        let (allocated, result) =
            peak_of(|| bench.load(Request::<Texture>::new("a.dds").settings(settings)));
        let reserved = bench.assets.stats().peak.get(Memory::Ram) - file.len() as u64;
        assert!(allocated <= reserved + MANAGER_BYTES, "{allocated} of {reserved}");
        match result {
            Ok(handle) => {
                let texture = bench.assets.get(&handle).unwrap();
                let bytes: usize = texture.levels().map(|level| level.bytes().len()).sum();
                assert_eq!(bytes as u64, texture.byte_length());
                true
            }
            Err(error) => {
                let is_refusal = matches!(error.kind(), ErrorKind::Decode | ErrorKind::TooLarge);
                assert!(is_refusal && error.path() == "a.dds", "{error:?}");
                false
            }
        }
    });
}
