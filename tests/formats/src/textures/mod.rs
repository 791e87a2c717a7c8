//! KTX2 and DDS.

mod damaged;
mod files;
mod in_models;
mod streaming;

use crate::Bench;
use files::{BC1, ETC1S, ETC1S_ARRAY, FORMATS, Packing, RGB, RGBA, Spec, UASTC, four_cc, set_word};
use framemill::assets::{AssetError, Handle, Memory, Request};
use framemill::texture::{BasisTarget, Shape, Texture, TextureLoader, TextureSettings};

struct Loaded {
    bench: Bench,
    handle: Handle<Texture>,
}

impl std::ops::Deref for Loaded {
    type Target = Texture;

    fn deref(&self) -> &Texture {
        self.bench.assets.get(&self.handle).unwrap()
    }
}

fn load_with(
    file: &[u8],
    loader: TextureLoader,
    settings: TextureSettings,
) -> Result<Loaded, AssetError> {
    let mut bench = Bench::with(&[("a.ktx2", file)], |builder| builder.loader(loader));
    let handle = bench.load(Request::new("a.ktx2").settings(settings))?;
    Ok(Loaded { bench, handle })
}

fn load(file: &[u8]) -> Result<Loaded, AssetError> {
    load_with(file, TextureLoader::new(), TextureSettings::new())
}

/// `texture` must be `spec` from its level `first` on.
#[track_caller]
fn assert_is(texture: &Texture, spec: &Spec, first: u32) {
    assert_eq!(texture.format().name(), spec.format.name);
    assert_eq!(
        [texture.width(), texture.height(), texture.depth()],
        spec.size_of(first),
        "{spec:?}"
    );
    assert_eq!(
        (texture.layers(), texture.levels().len() as u32),
        (spec.layers(), spec.levels - first)
    );
    for (number, level) in (first..).zip(texture.levels()) {
        assert!(level.bytes() == spec.level(number), "level {number} of {spec:?}");
        let [width, height, images] = level.padded_size();
        let [block_width, block_height] = spec.format.block;
        assert_eq!(level.bytes_per_row() * block_width, width * spec.format.bytes);
        assert_eq!(level.rows_per_image() * block_height, height);
        assert_eq!(
            level.bytes().len() as u32,
            level.bytes_per_row() * level.rows_per_image() * images
        );
        assert!(width - level.size()[0] < block_width && height - level.size()[1] < block_height);
    }
    assert_eq!(
        texture.byte_length(),
        texture.levels().map(|at| at.bytes().len() as u64).sum::<u64>()
    );
}

fn shapes(format: files::Format) -> [(Spec, Shape); 7] {
    let flat = Spec::flat(format, [27, 13], 5);
    let cube = Spec { faces: 6, ..Spec::flat(format, [27, 27], 3) };
    [
        (flat, Shape::Flat),
        (Spec::flat(format, [1, 1], 1), Shape::Flat),
        (Spec::flat(format, [3, 40], 6), Shape::Flat),
        (Spec { array: 3, ..flat }, Shape::Array),
        (cube, Shape::Cube),
        (Spec { array: 2, ..cube }, Shape::CubeArray),
        (Spec { size: [9, 5, 21], ..flat }, Shape::Volume),
    ]
}

/// Every way in which `spec` can be written.
fn files_of(spec: &Spec) -> Vec<Vec<u8>> {
    let mut files =
        [Packing::Plain, Packing::Zstd, Packing::Zlib].map(|packing| spec.ktx2(packing)).to_vec();
    if spec.format.dxgi != 0 {
        files.push(spec.dx10_dds());
    }
    if spec.format.name == BC1.name && spec.array == 0 {
        files.push(spec.legacy_dds(four_cc(b"DXT1")));
    }
    files
}

#[test]
fn every_shape_loads_in_every_container() {
    for (spec, shape) in FORMATS.into_iter().flat_map(shapes) {
        for file in files_of(&spec) {
            let whole = load(&file).unwrap();
            assert_is(&whole, &spec, 0);
            assert_eq!(whole.shape(), shape);
            assert_eq!(whole.format().vulkan(), spec.format.vulkan);
            assert_eq!(whole.format().dxgi().unwrap_or(0), spec.format.dxgi);
            let smallest = TextureSettings::new().max_size(0);
            assert_is(
                &load_with(&file, TextureLoader::new(), smallest).unwrap(),
                &spec,
                spec.levels - 1,
            );
        }
    }
}

#[test]
fn untidy_counts_are_read_as_they_are_meant() {
    let spec = Spec::flat(RGBA, [5, 5], 1);
    let mut dds = spec.dx10_dds();
    set_word(&mut dds, 28, 0);
    dds.extend(b"a tool's trailer");
    assert_is(&load(&dds).unwrap(), &spec, 0);
    let mut ktx = spec.ktx2(Packing::Plain);
    set_word(&mut ktx, 40, 0);
    assert_is(&load(&ktx).unwrap(), &spec, 0);

    let cube = Spec { faces: 6, ..Spec::flat(BC1, [4, 4], 3) };
    let past_one_texel = Spec { levels: 5, ..cube };
    assert_is(&load(&past_one_texel.dx10_dds()).unwrap(), &cube, 0);
    let mut typeless = cube.dx10_dds();
    set_word(&mut typeless, 128, 70);
    assert_is(&load(&typeless).unwrap(), &cube, 0);
}

#[test]
fn what_a_file_says_of_its_channels_is_kept() {
    let with_masks = |bytes: u32, flags: u32, masks: [u32; 4]| {
        let spec = Spec::flat(files::Format { bytes, ..RGBA }, [3, 2], 1);
        spec.legacy_dds([flags, 0, 8 * bytes, masks[0], masks[1], masks[2], masks[3]])
    };
    let bgrx = with_masks(4, 0x40, [0xff_0000, 0xff00, 0xff, 0]);
    let bgr = with_masks(3, 0x40, [0xff_0000, 0xff00, 0xff, 0]);
    let pairs = ["KTXorientation\0ru\0", "KTXswizzle\0ar01\0"];
    let swizzled = Spec::flat(RGBA, [2, 2], 1).ktx2_with(Packing::Plain, &pairs);
    let cases = [
        (&bgrx, "bgra8unorm", "rgb1"),
        (&bgr, "bgr8unorm", "rgba"),
        (&with_masks(4, 0x41, [0xff, 0xff00, 0xff_0000, 0xff00_0000]), "rgba8unorm", "rgba"),
        (&with_masks(2, 0x40, [0xf800, 0x7e0, 0x1f, 0]), "b5g6r5unorm", "rgba"),
        (&with_masks(1, 0x2_0000, [0xff, 0, 0, 0]), "r8unorm", "rrr1"),
        (&with_masks(2, 0x2_0001, [0xff, 0, 0, 0xff00]), "rg8unorm", "rrrg"),
        (&swizzled, "rgba8unorm", "ar01"),
    ];
    for (file, name, swizzle) in cases {
        let texture = load(file).unwrap();
        assert_eq!((texture.format().name(), texture.swizzle()), (name, swizzle));
        assert_eq!(
            (texture.is_bottom_up(), texture.is_premultiplied()),
            (swizzle == "ar01", false)
        );
    }
    let bc2 = Spec::flat(files::Format { bytes: 16, ..BC1 }, [4, 4], 1);
    assert!(load(&bc2.legacy_dds(four_cc(b"DXT2"))).unwrap().is_premultiplied());

    let rgb = Spec::flat(RGB, [3, 2], 1).ktx2(Packing::Plain);
    for (file, name) in [(bgrx, "bgra8unorm"), (bgr, "bgra8unorm"), (rgb, "rgba8unorm-srgb")] {
        let texture =
            load_with(&file, TextureLoader::new().add_alpha(), TextureSettings::new()).unwrap();
        assert_eq!((texture.format().name(), texture.swizzle()), (name, "rgba"));
        assert_eq!(texture.levels().next().unwrap().bytes(), [0, 0, 0, 255].repeat(6));
    }
}

#[test]
fn settings_choose_the_colour_space() {
    let name = |format, settings| {
        let file = Spec::flat(format, [4, 4], 1).ktx2(Packing::Plain);
        load_with(&file, TextureLoader::new(), settings).unwrap().format().name()
    };
    assert_eq!(name(BC1, TextureSettings::new().srgb()), "bc1-rgba-unorm-srgb");
    assert_eq!(name(RGB, TextureSettings::new().linear()), "rgb8unorm");
    assert_eq!(name(FORMATS[3], TextureSettings::new().srgb()), "rgba16float");
}

#[test]
fn a_texture_is_charged_what_it_keeps() {
    let spec = Spec::flat(RGBA, [512, 512], 10);
    for file in [spec.ktx2(Packing::Plain), spec.dx10_dds()] {
        let whole = load(&file).unwrap();
        assert_eq!(
            whole.bench.assets.stats().peak.get(Memory::Ram),
            file.len() as u64,
            "a copy was made"
        );
        let small =
            load_with(&file, TextureLoader::new(), TextureSettings::new().max_size(100)).unwrap();
        assert_is(&small, &spec, 3);
        assert_eq!(small.bench.assets.stats().charged.get(Memory::Ram), small.byte_length());
    }
}

#[test]
fn basis_universal_is_transcoded() {
    let as_rgba = TextureLoader::new().basis_target(BasisTarget::Rgba8);
    for (file, layers) in [(ETC1S, 1), (UASTC, 1), (ETC1S_ARRAY, 2)] {
        let whole = load_with(file, as_rgba, TextureSettings::new()).unwrap();
        assert_eq!((whole.format().name(), whole.layers()), ("rgba8unorm-srgb", layers));
        let pixels = whole.levels().next().unwrap().bytes().as_chunks::<4>().0;
        for (at, pixel) in (0..).zip(pixels) {
            let mut expected = files::fixture_pixel(at % 100, at / 100 % 72);
            expected[2] += 200 * (at / 7200);
            let is_near =
                pixel.iter().zip(expected).all(|(&is, should)| should.abs_diff(is.into()) < 30);
            assert!(is_near, "{pixel:?} at {at} should be {expected:?}");
        }

        let targets = [
            (BasisTarget::Astc, "astc-4x4-unorm-srgb"),
            (BasisTarget::Bc7, "bc7-rgba-unorm-srgb"),
            (BasisTarget::Etc2, "etc2-rgba8unorm-srgb"),
        ];
        for (target, name) in targets {
            let loader = TextureLoader::new().basis_target(target);
            let whole = load_with(file, loader, TextureSettings::new()).unwrap();
            assert_eq!(
                (whole.format().name(), whole.byte_length()),
                (name, 9840 * u64::from(layers))
            );
            let part = load_with(file, loader, TextureSettings::new().max_size(30)).unwrap();
            assert!(
                part.levels().map(|at| at.bytes()).eq(whole.levels().skip(2).map(|at| at.bytes()))
            );
        }
    }
}
