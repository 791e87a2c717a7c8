//! Writes KTX2 and DDS files whose every image is filled with a byte of its own.

/// The files in `fixtures` were encoded by basisu 1.16 from a picture of 100 by 72 whose pixel at
/// (x, y) is this. The second layer of the array has a blue of 220.
pub(super) fn fixture_pixel(x: u32, y: u32) -> [u32; 4] {
    [2 * x, 3 * y, 20, 255 - x]
}

pub(super) const ETC1S: &[u8] = include_bytes!("../../fixtures/etc1s.ktx2");
pub(super) const ETC1S_ARRAY: &[u8] = include_bytes!("../../fixtures/etc1s-array.ktx2");
pub(super) const UASTC: &[u8] = include_bytes!("../../fixtures/uastc.ktx2");

#[derive(Clone, Copy, Debug)]
pub(super) struct Format {
    pub(super) name: &'static str,
    pub(super) vulkan: u32,
    pub(super) dxgi: u32,
    pub(super) block: [u32; 2],
    pub(super) bytes: u32,
}

const fn format(name: &'static str, numbers: [u32; 2], block: [u32; 2], bytes: u32) -> Format {
    Format { name, vulkan: numbers[0], dxgi: numbers[1], block, bytes }
}

pub(super) const RGBA: Format = format("rgba8unorm", [37, 28], [1, 1], 4);
pub(super) const RGB: Format = format("rgb8unorm-srgb", [29, 0], [1, 1], 3);
pub(super) const BC1: Format = format("bc1-rgba-unorm", [133, 71], [4, 4], 8);
pub(super) const FORMATS: [Format; 9] = [
    RGBA,
    RGB,
    BC1,
    format("rgba16float", [97, 10], [1, 1], 8),
    format("bc5-rg-snorm", [142, 84], [4, 4], 16),
    format("bc7-rgba-unorm-srgb", [146, 99], [4, 4], 16),
    format("etc2-rgb8a1unorm", [149, 0], [4, 4], 8),
    format("astc-10x6-unorm-srgb", [176, 0], [10, 6], 16),
    format("astc-12x12-hdr", [1_000_066_013, 0], [12, 12], 16),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Packing {
    Plain,
    Zstd,
    Zlib,
}

/// As in KTX2, a depth or an array of 0 means that there is none.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spec {
    pub(super) format: Format,
    pub(super) size: [u32; 3],
    pub(super) array: u32,
    pub(super) faces: u32,
    pub(super) levels: u32,
}

fn words(file: &mut Vec<u8>, words: &[u32]) {
    file.extend(words.iter().flat_map(|word| word.to_le_bytes()));
}

pub(super) fn set_word(file: &mut [u8], offset: usize, word: u32) {
    file[offset..offset + 4].copy_from_slice(&word.to_le_bytes());
}

impl Spec {
    pub(super) fn flat(format: Format, [width, height]: [u32; 2], levels: u32) -> Self {
        Self { format, size: [width, height, 0], array: 0, faces: 1, levels }
    }

    pub(super) fn layers(&self) -> u32 {
        self.array.max(1) * self.faces
    }

    pub(super) fn size_of(&self, level: u32) -> [u32; 3] {
        self.size.map(|side| (side >> level).max(1))
    }

    fn image(&self, level: u32, layer: u32) -> Vec<u8> {
        let [width, height, depth] = self.size_of(level);
        let blocks = width.div_ceil(self.format.block[0]) * height.div_ceil(self.format.block[1]);
        vec![(16 * level + layer) as u8; (blocks * depth * self.format.bytes) as usize]
    }

    pub(super) fn level(&self, level: u32) -> Vec<u8> {
        (0..self.layers()).flat_map(|layer| self.image(level, layer)).collect()
    }

    pub(super) fn ktx2(&self, packing: Packing) -> Vec<u8> {
        self.ktx2_with(packing, &[])
    }

    pub(super) fn ktx2_with(&self, packing: Packing, pairs: &[&str]) -> Vec<u8> {
        let mut metadata = Vec::new();
        words(&mut metadata, &[28, 0, 2 | 24 << 16, 0, 0, 0, 0]);
        for pair in pairs {
            words(&mut metadata, &[pair.len() as u32]);
            metadata.extend(pair.bytes());
            metadata.resize(metadata.len().next_multiple_of(4), 0);
        }
        let pack = |level: Vec<u8>| match packing {
            Packing::Plain => level,
            Packing::Zstd => ruzstd::encoding::compress_to_vec(
                &level[..],
                ruzstd::encoding::CompressionLevel::Fastest,
            ),
            Packing::Zlib => miniz_oxide::deflate::compress_to_vec_zlib(&level, 1),
        };
        let levels: Vec<Vec<u8>> = (0..self.levels).map(|level| pack(self.level(level))).collect();

        let mut file = b"\xabKTX 20\xbb\r\n\x1a\n".to_vec();
        let scheme = [0, 2, 3][packing as usize];
        words(&mut file, &[self.format.vulkan, 1]);
        words(&mut file, &self.size);
        words(&mut file, &[self.array, self.faces, self.levels, scheme]);
        let metadata_at = 80 + 24 * self.levels;
        words(
            &mut file,
            &[metadata_at, 28, metadata_at + 28, metadata.len() as u32 - 28, 0, 0, 0, 0],
        );
        // The smallest level comes first.
        for (level, packed) in levels.iter().enumerate() {
            let smaller: usize = levels[level + 1..].iter().map(Vec::len).sum();
            let offset = metadata_at + (metadata.len() + smaller) as u32;
            let unpacked = self.level(level as u32).len() as u32;
            words(&mut file, &[offset, 0, packed.len() as u32, 0, unpacked, 0]);
        }
        file.extend(metadata);
        levels.iter().rev().for_each(|level| file.extend(level));
        file
    }

    /// `pixel_format` is its flags, FourCC, bits, and four masks.
    pub(super) fn legacy_dds(&self, pixel_format: [u32; 7]) -> Vec<u8> {
        self.dds(pixel_format, &[])
    }

    pub(super) fn dx10_dds(&self) -> Vec<u8> {
        let dimension = if self.size[2] > 0 { 4 } else { 3 };
        let misc = if self.faces == 6 { 4 } else { 0 };
        self.dds(four_cc(b"DX10"), &[self.format.dxgi, dimension, misc, self.array, 0])
    }

    fn dds(&self, pixel_format: [u32; 7], extension: &[u32]) -> Vec<u8> {
        let [width, height, depth] = self.size;
        let mut file = b"DDS ".to_vec();
        // The declared size is wrong, as it often is.
        words(&mut file, &[124, 0x1007, height, width, 12_345, depth, self.levels]);
        words(&mut file, &[0; 11]);
        words(&mut file, &[32]);
        words(&mut file, &pixel_format);
        let caps = if self.faces == 6 { 0xfe00 } else { u32::from(depth > 0) << 21 };
        words(&mut file, &[0x1000, caps, 0, 0, 0]);
        words(&mut file, extension);
        for layer in 0..self.layers() {
            (0..self.levels).for_each(|level| file.extend(self.image(level, layer)));
        }
        file
    }
}

pub(super) fn four_cc(code: &[u8; 4]) -> [u32; 7] {
    [4, u32::from_le_bytes(*code), 0, 0, 0, 0, 0]
}
