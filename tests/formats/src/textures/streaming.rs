//! Mip levels that follow the camera.

use super::assert_is;
use super::files::{BC1, ETC1S, Packing, RGBA, Spec};
use framemill::PoolBuilder;
use framemill::assets::{Assets, Folder, Memory, MemorySource, Pack, PackWriter, Source};
use framemill::streaming::{Bounds, Importance, Observer, ObserverId, Region, Streamer, View};
use framemill::texture::{Texture, TextureLoader, TextureSettings};

/// Walls that are 4 wide, along the x axis, and a camera in front of the first.
struct Street {
    assets: Assets,
    world: Streamer,
    camera: ObserverId,
    _pool: framemill::Pool,
}

impl Street {
    fn new(source: impl Source, files: &[&str], settings: TextureSettings) -> Self {
        let pool = PoolBuilder::new().workers(1).build().unwrap();
        let assets = Assets::builder(&pool).mount("", source).loader(TextureLoader::new()).build();
        let mut world = Streamer::new(4.0).unwrap();
        for (x, file) in (0..).zip(files) {
            let mips = settings.mips::<Texture>(file, 4.0);
            world.add_region(Region::new(Bounds::cell([x, 0, 0], 4.0)).progressive(mips)).unwrap();
        }
        let camera = world.add_observer(Observer::new([0.0; 3], 1e4, 1e4)).unwrap();
        Self { assets, world, camera, _pool: pool }
    }

    /// The width of each wall's best texture, once loading has settled.
    fn widths_from(&mut self, distance: f32) -> Vec<u32> {
        self.world.move_observer(self.camera, [0.0, 2.0, -distance], [0.0; 3]).unwrap();
        self.world.update(&self.assets);
        while !self.assets.is_idle() {
            self.assets.wait_until_idle(&mut ()).unwrap();
            self.world.update(&self.assets);
        }
        self.textures().map(Texture::width).collect()
    }

    fn textures(&self) -> impl Iterator<Item = &Texture> {
        self.world.cover(&self.assets).map(|wall| wall.best(&self.assets, 0).unwrap().1)
    }
}

/// Walks up to one wall of 1,000 texels, and checks that it reads little more than it shows.
fn walk_up(source: impl Source, spec: &Spec) {
    let mut street = Street::new(source, &["my walls/a%20b.ktx2"], TextureSettings::new());
    // A texel of the level that is 62 wide is a pixel from 66 away.
    for (distance, first) in [(67.0, 4), (65.0, 3), (17.0, 2), (1.0, 0)] {
        street.widths_from(distance);
        let texture = street.textures().next().unwrap();
        assert_is(texture, spec, first);
        let read = street.assets.stats().bytes_read;
        let headers = (5 - u64::from(first)) * 8192;
        assert!(read <= texture.byte_length() * 3 / 2 + headers, "{read} bytes at {distance}");
    }
    assert_eq!(street.widths_from(500.0), [62]);
}

#[test]
fn levels_are_read_by_range_from_a_folder_and_from_a_pack() {
    let flat = Spec::flat(BC1, [1000, 600], 10);
    let cube = Spec { faces: 6, ..Spec::flat(BC1, [1000, 1000], 10) };
    let files = [
        (flat, flat.ktx2(Packing::Plain)),
        (flat, flat.ktx2(Packing::Zstd)),
        (flat, flat.dx10_dds()),
        (cube, cube.dx10_dds()),
    ];
    for (spec, file) in files {
        let folder = tempfile::tempdir().unwrap();
        let loose = folder.path().join("loose");
        std::fs::create_dir_all(loose.join("my walls")).unwrap();
        std::fs::write(loose.join("my walls/a%20b.ktx2"), file).unwrap();
        walk_up(Folder::new(&loose), &spec);

        let pack = folder.path().join("walls.pak");
        PackWriter::new().folder("", &loose).unwrap().write(&pack).unwrap();
        walk_up(Pack::open(&pack).unwrap(), &spec);
    }
}

#[test]
fn fine_levels_give_way_and_coarse_ones_stay() {
    let file = Spec::flat(RGBA, [512, 512], 10).ktx2(Packing::Plain);
    let names = ["0", "1", "2", "3"];
    let source = names.iter().fold(MemorySource::new(), |all, name| all.with(name, file.clone()));
    let mut street = Street::new(source, &names, TextureSettings::new());
    assert_eq!(street.widths_from(1.0), [512; 4]);
    for (budget, expected) in [(2_600_000, [512, 256, 64, 64]), (100_000, [64; 4])] {
        street.assets.set_budget(Memory::Ram, budget);
        assert_eq!(street.widths_from(1.0), expected);
        assert!(street.assets.stats().charged.get(Memory::Ram) <= budget);
    }
}

#[test]
fn levels_follow_the_size_on_screen() {
    let file = Spec::flat(BC1, [1024, 1024], 11).dx10_dds();
    let mut street =
        Street::new(MemorySource::new().with("a", file), &["a"], TextureSettings::new());
    let cameras = [(1.0, 1080, 64), (1.0, 2160, 128), (0.1, 1080, 1024)];
    for (fov_y, height, width) in cameras {
        let view = View::perspective(
            [0.0, 2.0, -70.0],
            [0.0, 0.0, 1.0],
            [0.0, 1.0, 0.0],
            fov_y,
            [height; 2],
        );
        street.world.set_importance(street.camera, Importance::view(view.unwrap(), 16.0)).unwrap();
        assert_eq!(street.widths_from(70.0), [width]);
    }
}

#[test]
fn any_chain_of_levels_streams() {
    let files = MemorySource::new()
        .with("small", Spec::flat(BC1, [16, 16], 5).dx10_dds())
        .with("no mips", Spec::flat(BC1, [256, 256], 1).dx10_dds())
        .with("stops early", Spec::flat(BC1, [1024, 1024], 4).dx10_dds())
        .with("basis", ETC1S);
    let names = ["small", "no mips", "stops early", "basis"];
    let mut street = Street::new(files, &names, TextureSettings::new().srgb().max_size(512));
    assert_eq!(street.widths_from(500.0), [16, 256, 128, 50]);
    assert_eq!(street.widths_from(0.0), [16, 256, 512, 100]);
    assert!(street.textures().all(|texture| texture.format().is_srgb()));
    assert_eq!(street.assets.stats().failures, 0);
}
