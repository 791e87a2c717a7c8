//! The fetch source against a server that misbehaves; its half is in `xtask/web/src/faults.rs`.

use framemill::Pool;
use framemill::assets::sim::SimClock;
use framemill::assets::{
    AssetError, Assets, Bytes, ErrorKind, Folder, Limits, Memory, MemorySource, Mounts, Request,
    Source, StreamedPack,
};
use framemill::streaming::{Bounds, Observer, Region, Streamer};
use framemill::texture::{Texture, TextureLoader, TextureSettings};
use framemill::web::Frames;
use std::ops::Range;
use std::time::Duration;
use wasm_bindgen::prelude::{JsValue, wasm_bindgen};

const FILE_LIMIT: u64 = 1 << 20;

struct Client {
    pool: Pool,
    assets: Assets,
}

impl Client {
    fn new(url: &str) -> Self {
        Self::of(Folder::new(url))
    }

    fn of(source: impl Source) -> Self {
        let pool = framemill::pool();
        let builder = Assets::builder(&pool).mount("", source).max_reads(2);
        let builder = builder.loader(TextureLoader::new());
        Self { assets: builder.limits(Limits::new().with_file_size(FILE_LIMIT)).build(), pool }
    }

    async fn frame(&mut self) {
        self.assets.tick(&mut ());
        self.pool.pump(Duration::from_millis(1));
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
    ask(&format!("count/{thing}")).await.parse().unwrap()
}

async fn ask(path: &str) -> String {
    let mounts = Mounts::new();
    mounts.mount("", Folder::new("/faults")).unwrap();
    String::from_utf8(mounts.read(path).await.unwrap().into_vec()).unwrap()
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
    stream_mip_levels(&mut Client::new("faults")).await;
}

async fn stream_mip_levels(client: &mut Client) {
    let mut world = Streamer::new(1.0).unwrap();
    let mips = TextureSettings::new().mips::<Texture>("grey.dds", 1.0);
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

/// As the server's packs have it: the file `name` of the pack's first release.
fn packed(name: &str) -> Vec<u8> {
    name.bytes().cycle().take(200_000).collect()
}

pub(crate) async fn packs_stream_over_http() {
    let other = ask("other-origin").await + "/cors";
    // The other origin hides the tag and the length, so parts are confirmed by a further request.
    for (origin, host, opening, confirming) in [
        ("", "tagged", 2, 0),
        ("", "untagged", 2, 1),
        (&other, "dated", 3, 0),
        (&other, "tagged-unseen", 3, 1),
    ] {
        let mut client = Client::of(MemorySource::new().with("lower", "from below"));
        let folder = Folder::new(format!("{origin}/faults/packs/{host}"));
        let pack = StreamedPack::new(folder, "game.pak").unwrap();
        client.assets.mounts().mount("", pack).unwrap();
        let requests = format!("packs/{host}/game.pak");

        assert_eq!(client.get("lower", None).await.unwrap(), b"from below", "{host}");
        assert_eq!(count(&requests).await, opening, "{host}");
        assert!(client.get("stored-1", None).await.unwrap() == packed("stored-1"));
        assert!(client.get("deflated", None).await.unwrap() == packed("deflated"));
        assert_eq!(count(&requests).await, opening + 2, "{host}");
        for range in [10..20, 150_000..150_100] {
            let part = client.get("stored-2", Some(range.start as u64..range.end as u64)).await;
            assert_eq!(part.unwrap(), packed("stored-2")[range], "{host}");
        }
        assert_eq!(count(&requests).await, opening + 4 + 2 * confirming, "{host}");
        // The pack's end and one stored entry, of the ten that it has.
        let sent = count(&format!("asked/{host}")).await;
        assert!((200_000..280_000).contains(&sent), "{sent} bytes from {host}");

        // The next release has the same length and layout, and other bytes.
        ask(&format!("add/releases/{host}")).await;
        for (path, range) in
            [("stored-3", None), ("stored-2", Some(5..9)), ("stored-4", Some(9000..9009))]
        {
            let error = client.get(path, range).await.expect_err(host).to_string();
            assert!(error.contains("game.pak") && error.contains("was replaced"), "{error}");
        }
    }

    for (origin, host) in [("", "ignores-ranges"), ("", "gzipped"), (&other, "gzipped-unseen")] {
        let folder = Folder::new(format!("{origin}/faults/packs/{host}"));
        let mut client = Client::of(StreamedPack::new(folder, "game.pak").unwrap());
        assert!(client.get("stored-1", None).await.unwrap() == packed("stored-1"));
        let requests = count(&format!("packs/{host}/game.pak")).await;
        assert!(client.get("deflated", None).await.unwrap() == packed("deflated"));
        assert_eq!(client.get("stored-9", Some(3..9)).await.unwrap(), packed("stored-9")[3..9]);
        assert_eq!(count(&format!("packs/{host}/game.pak")).await, requests, "{host}");
    }

    // The browser keeps ranges of this host's pack, and they must not reach a mount of the next.
    let cached =
        || Client::of(StreamedPack::new(Folder::new("faults/packs/cached"), "game.pak").unwrap());
    let mut old = cached();
    assert!(old.get("stored-1", None).await.unwrap() == packed("stored-1"));
    assert!(cached().get("stored-2", None).await.unwrap() == packed("stored-2"));
    ask("add/releases/cached").await;
    let mut new = cached();
    let shifted = Vec::from_iter(packed("stored-1").iter().map(|byte| byte + 1));
    assert_eq!(new.get("stored-1", Some(9000..9009)).await.unwrap(), shifted[9000..9009]);
    assert!(new.get("stored-1", None).await.unwrap() == shifted);
    let error = old.get("stored-3", Some(9000..9009)).await.unwrap_err().to_string();
    assert!(error.contains("was replaced"), "{error}");

    let pack = StreamedPack::new(Folder::new("faults/packs/mips"), "game.pak").unwrap();
    let mut client = Client::of(pack.clone());
    assert_eq!(client.assets.mounts().list("").unwrap_err().kind(), ErrorKind::NotReady);
    pack.ready().await.unwrap();
    assert_eq!(client.assets.mounts().list("").unwrap().len(), 12);
    stream_mip_levels(&mut client).await;

    let mut client = Client::of(StreamedPack::new(Folder::new("faults"), "absent.pak").unwrap());
    client.fails("absent.pak", None, ErrorKind::Io, "404 Not Found").await;
}

pub(crate) async fn forbidden_may_mean_missing() {
    let mut client = Client::of(MemorySource::new().with("forbidden/a", "from below"));
    let strict = client.assets.mounts().mount("", Folder::new("faults")).unwrap();
    client.fails("forbidden/a", Some(0..4), ErrorKind::Io, "403").await;
    client.assets.mounts().unmount(strict);
    client.assets.mounts().mount("", Folder::new("faults").forbidden_means_missing()).unwrap();
    assert_eq!(client.get("forbidden/a", None).await.unwrap(), b"from below");
}

pub(crate) async fn a_404_without_cors_is_explained() {
    let other = ask("other-origin").await;
    let mut client = Client::new(&format!("{other}/faults"));
    client.fails("absent", None, ErrorKind::Transient, "many hosts leave that off a 404").await;
    let mut client = Client::new(&format!("{other}/cors/faults"));
    client.fails("absent", None, ErrorKind::NotFound, "404 Not Found").await;
}

pub(crate) async fn retry_after_is_obeyed() {
    for path in ["retry-after/seconds", "retry-after/date"] {
        let pool = framemill::pool();
        let clock = SimClock::new();
        let assets = Assets::builder(&pool).mount("", Folder::new("faults")).clock(clock.clone());
        let mut client = Client { assets: assets.build(), pool };
        let file = client.assets.load::<Bytes>(path);
        while client.assets.stats().retries == 0 {
            client.frame().await;
        }
        // The server has asked for 20 seconds. A retry would start within the tick.
        for _ in 0..19 {
            clock.advance(Duration::from_secs(1));
            client.frame().await;
        }
        assert_eq!(count(path).await, 1);
        clock.advance(Duration::from_secs(1));
        while !client.assets.is_ready(&file) {
            client.frame().await;
        }
        assert_eq!(count(path).await, 2);
    }
}

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = history, js_name = pushState)]
    fn push_state(state: JsValue, title: &str, url: &str);
}

pub(crate) async fn a_relative_base_stays_put() {
    let mut clients = [("faults/echo", "a"), ("", "faults/echo/a"), ("/", "faults/echo/a")]
        .map(|(base, path)| (Client::new(base), path));
    push_state(JsValue::NULL, "", "/levels/2/");
    for (client, path) in &mut clients {
        assert_eq!(client.get(path, None).await.unwrap(), b"a");
    }
}

pub(crate) async fn only_a_reload_revalidates() {
    // The file's text is the number of requests that have reached the server.
    let mut client = Client::new("faults");
    for _ in 0..3 {
        assert_eq!(client.get("immutable", None).await.unwrap(), b"1");
        client.assets.evict_unused();
        while client.assets.stats().charged.get(Memory::Ram) > 0 {
            client.frame().await;
        }
    }
    // Even though nothing is loaded from it at the time.
    client.assets.reload("immutable").unwrap();
    client.frame().await;
    assert_eq!(client.get("immutable", None).await.unwrap(), b"2");
}

pub(crate) async fn ranges_survive_gzip_and_hidden_headers() {
    let body = "0123456789".repeat(1000).into_bytes();
    let other = ask("other-origin").await + "/cors/faults";
    for base in ["faults", &other] {
        let mut client = Client::new(base);
        for path in ["stored-gzipped", "ranges"] {
            for (start, end) in [
                (0, 1),
                (0, 30),
                (0, 5000),
                (3, 17),
                (20, 20),
                (4003, 4010),
                (9990, 20_000),
                (10_000, 10_001),
            ] {
                let bytes = client.get(path, Some(start..end)).await.unwrap();
                let expected = &body[start as usize..end.min(10_000) as usize];
                assert!(bytes == expected, "{start}..{end} of {base}/{path} gave {bytes:?}");
            }
            client.fails(path, Some(10_001..10_002), ErrorKind::Io, "a file of 10000").await;
        }
        client
            .fails("short-ranges", Some(100..110), ErrorKind::Io, "asked for bytes 100..110")
            .await;
    }
}
