//! The fetch source against a server that misbehaves; its half is in `xtask/web/src/faults.rs`.

use framemill::Pool;
use framemill::assets::{
    AssetError, Assets, Bytes, ErrorKind, Folder, Limits, Memory, Mounts, Request,
};
use framemill::streaming::{Bounds, Observer, Region, Streamer};
use framemill::texture::{self, Texture, TextureLoader};
use framemill::web::Frames;
use std::ops::Range;

const FILE_LIMIT: u64 = 1 << 20;

struct Client {
    pool: Pool,
    assets: Assets,
}

impl Client {
    fn new(url: &str) -> Self {
        let pool = framemill::pool();
        let builder = Assets::builder(&pool).mount("", Folder::new(url)).max_reads(2);
        let builder = builder.loader(TextureLoader::new());
        Self { assets: builder.limits(Limits::new().with_file_size(FILE_LIMIT)).build(), pool }
    }

    async fn frame(&mut self) {
        self.assets.tick(&mut ());
        self.pool.pump(std::time::Duration::from_millis(1));
        Frames::new().next().await;
    }

    async fn get(&mut self, path: &str, range: Option<Range<u64>>) -> Result<Vec<u8>, AssetError> {
        let handle =
            self.assets.load(range.into_iter().fold(Request::<Bytes>::new(path), Request::range));
        loop {
            self.frame().await;
            if let Some(error) = self.assets.error(&handle) {
                return Err(error.clone());
            }
            if let Some(bytes) = self.assets.get(&handle) {
                return Ok(bytes.to_vec());
            }
        }
    }

    async fn fails(&mut self, path: &str, range: Option<Range<u64>>, kind: ErrorKind, words: &str) {
        let error = self.get(path, range).await.expect_err(path);
        let text = error.to_string();
        assert!(text.contains(&format!("faults/{path}")) && text.contains(words), "{text}");
        assert_eq!(error.kind(), kind, "{text}");
    }

    /// Goes on until the server has seen `thing` happen `times` times.
    async fn until(&mut self, thing: &str, times: usize) {
        while count(thing).await < times {
            self.frame().await;
        }
    }
}

async fn count(thing: &str) -> usize {
    let mounts = Mounts::new();
    mounts.mount("", Folder::new("/faults/count")).unwrap();
    str::from_utf8(&mounts.read(thing).await.unwrap()).unwrap().parse().unwrap()
}

pub(crate) async fn http_faults_are_clear() {
    let (mut client, body) = (Client::new("faults/?v=2"), "0123456789".repeat(1000).into_bytes());

    client.fails("missing", None, ErrorKind::NotFound, "404 Not Found").await;
    client
        .fails("forbidden", None, ErrorKind::Io, "403 Forbidden: \"the token has expired\"")
        .await;
    assert_eq!((count("missing").await, count("forbidden").await), (1, 1));
    client.fails("fallback", None, ErrorKind::NotFound, "an HTML page").await;
    client.fails("busy", None, ErrorKind::Transient, "503").await;
    client.fails("cut", None, ErrorKind::Transient, "cut short").await;
    client.fails("endless", None, ErrorKind::TooLarge, "limit").await;

    for path in ["busy-once", "gzip", "no-length"] {
        assert_eq!(client.get(path, None).await.unwrap(), body, "{path}");
    }
    assert_eq!(count("busy-once").await, 2);

    for path in ["ranges", "ignores-ranges"] {
        for (start, end) in
            [(4003, 4010), (0, 1), (9990, 20_000), (7, 7), (10_000, 10_001), (5, u64::MAX)]
        {
            let expected = &body[start as usize..end.min(10_000) as usize];
            assert_eq!(
                client.get(path, Some(start..end)).await.unwrap(),
                expected,
                "{path} from {start}"
            );
        }
        client.fails(path, Some(10_001..10_002), ErrorKind::Io, "a file of 10000").await;
    }
    client.fails("wrong-range", Some(100..110), ErrorKind::Io, "bytes 0-4/10000").await;

    for name in ["a b", "100%", "%41", "#1?.txt", "façade/é+ü&.png"] {
        assert_eq!(client.get(&format!("echo/{name}"), None).await.unwrap(), name.as_bytes());
    }
}

pub(crate) async fn reload_passes_the_browsers_cache() {
    let mut client = Client::new("faults");
    let text = client.assets.load::<String>("cached");
    for version in ["1", "2"] {
        client.until("cached", version.parse().unwrap()).await;
        while client.assets.get(&text).is_none_or(|text| text != version) {
            client.frame().await;
        }
        client.assets.reload("cached").unwrap();
    }
}

pub(crate) async fn fetches_are_bounded_and_aborted() {
    let mut client = Client::new("faults");
    let load =
        |client: &Client, index| client.assets.load::<Bytes>(format!("stalls/{index}").as_str());
    let handles: Vec<_> = (0..5).map(|index| load(&client, index)).collect();
    client.until("stalled", 2).await;
    assert!(client.assets.wait(&handles[0], &mut ()).is_err(), "a browser cannot block");
    drop(handles);
    client.until("aborted", 2).await;
    while client.assets.stats().charged.get(Memory::Ram) > 0 {
        client.frame().await;
    }
    assert_eq!(count("stalled").await, 2);

    // So is a fetch whose manager has gone.
    let _handle = load(&client, 5);
    client.until("stalled", 3).await;
    client = Client::new("faults");
    client.until("aborted", 3).await;
}

pub(crate) async fn mip_levels_stream_over_http() {
    let mut client = Client::new("faults");
    let mut world = Streamer::new(1.0).unwrap();
    let mips = texture::mips::<Texture>("grey.dds", 1.0);
    world.add_region(Region::new(Bounds::cell([0, 0], 1.0)).progressive(mips)).unwrap();
    let camera = world.add_observer(Observer::new([0.0; 2], 100.0, 100.0)).unwrap();
    for (distance, side) in [(50.0, 64), (10.0, 128), (0.0, 512)] {
        world.move_observer(camera, [-distance, 0.0], [0.0; 2]).unwrap();
        world.update(&client.assets);
        while !client.assets.is_idle() {
            client.frame().await;
            world.update(&client.assets);
        }
        let wall = world.cover(&client.assets).next().expect("the texture has loaded");
        let (_, texture) = wall.best::<Texture>(&client.assets, 0).unwrap();
        assert_eq!(texture.width(), side);
        for level in texture.levels() {
            assert!(level.bytes().iter().all(|&texel| u32::from(texel) == level.size()[0].ilog2()));
        }
        let read = client.assets.stats().bytes_read;
        assert!(read < 2 * texture.byte_length() + 16_384, "{read} bytes were fetched");
    }
}
