//! Files on a web server.

mod address;
mod download;
mod reply;

use download::Download;
use framemill_core::assets::{ErrorKind, Read, Save, SaveSink, Source, SourceError};

/// The files under a URL, read with `fetch`.
///
/// The manager bounds how many are in flight, retries transient failures and times out a silent
/// server. Names must match exactly, as servers require.
#[derive(Clone, Debug)]
pub struct Folder {
    base: String,
    query: String,
    forbidden_is_missing: bool,
}

impl Folder {
    /// The files under `url`. A relative one is taken from the page's address as it is now. A query
    /// in it, such as `?v=2`, goes on every request.
    pub fn new(url: impl AsRef<str>) -> Self {
        let url = url.as_ref();
        let (base, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let base = address::absolute(if base.is_empty() { "." } else { base });
        let base = base.trim_end_matches('/').into();
        Self { base, query: query.into(), forbidden_is_missing: false }
    }

    /// Takes the status 403 to mean that there is no such file, so that the next mount is tried.
    /// Amazon S3 answers so for a missing file, unless the public may list the bucket.
    ///
    /// ```no_run
    /// # use framemill_wasm::Folder;
    /// let mods = Folder::new("https://bucket.example/mods").forbidden_means_missing();
    /// ```
    #[must_use]
    pub fn forbidden_means_missing(self) -> Self {
        Self { forbidden_is_missing: true, ..self }
    }

    /// Has no effect, since a server reports no changes. Call the manager's `reload` instead.
    #[must_use]
    pub fn watch(self) -> Self {
        self
    }

    /// Has no effect, as for [`watch`](Self::watch).
    #[must_use]
    pub fn watch_by_polling(self, _interval: core::time::Duration) -> Self {
        self
    }

    /// Has no effect, since the browser decides how many requests run at once.
    #[must_use]
    pub fn threads(self, _threads: usize) -> Self {
        self
    }

    /// Always false.
    pub fn is_watched(&self) -> bool {
        false
    }

    fn url(&self, path: &str) -> String {
        let mut url = self.base.clone();
        for segment in path.split('/') {
            url += "/";
            url += &String::from(js_sys::encode_uri_component(segment));
        }
        url + &self.query
    }
}

impl Source for Folder {
    fn read(&self, read: Read) {
        let folder = self.clone();
        crate::on_page(move || {
            let url = folder.url(read.path());
            crate::spawn(Download::new(url, read, folder.forbidden_is_missing).run());
        });
    }

    fn wait(&self) -> bool {
        false
    }
}

/// So that a game which saves to a folder compiles for the web. Every save fails, and says why.
impl SaveSink for Folder {
    fn save(&self, save: Save) {
        let message = "a browser cannot save to a `Folder`; mount a `SaveSink` of your own";
        save.finish(Err(SourceError::new(ErrorKind::Unsupported, message)));
    }
}
