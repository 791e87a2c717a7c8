//! What the `tracing` feature gives to a subscriber.

use framemill_core::assets::{Assets, MemorySource};
use framemill_core::jobs::{Config, Pool};
use std::io::{Read, pipe};
use std::sync::Arc;
use std::time::Duration;
use tracing::Level;
use tracing_subscriber::fmt::format::FmtSpan;

/// What a subscriber of this level prints while a file loads, with the pool's own trace off.
fn printed_at(level: Level) -> String {
    let (mut reader, writer) = pipe().unwrap();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(level)
        .with_span_events(FmtSpan::CLOSE)
        .with_writer(Arc::new(writer))
        .finish();
    let game = std::thread::spawn(move || {
        tracing::subscriber::with_default(subscriber, || {
            let pool = Pool::single_threaded(|| Duration::ZERO, Config::new());
            let mut assets = Assets::new(&pool, MemorySource::new().with("a.txt", "a"));
            let _span = pool.trace().span("my level");
            let file = assets.load::<String>("a.txt");
            assets.wait(&file, &mut ()).unwrap();
        });
    });
    let mut printed = String::new();
    reader.read_to_string(&mut printed).unwrap();
    game.join().unwrap();
    printed
}

#[test]
fn a_subscriber_hears_of_the_work_only_at_debug() {
    assert_eq!(printed_at(Level::INFO), "");
    let printed = printed_at(Level::DEBUG);
    for fields in [
        r#"category="user" name="my level""#,
        r#"category="decode" name="a.txt""#,
        r#"category="load" name="a.txt""#,
        r#"category="memory" name="RAM""#,
    ] {
        assert!(printed.contains(fields), "{fields} is not in {printed}");
    }
}
