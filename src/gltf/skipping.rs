//! Going on without a part of the file, and listing it.

use super::Ignored;
use super::load::{Load, within};
use crate::parse::brief;
use alloc::{format, string::ToString};
use framemill_core::assets::{AssetError, BoxError, ErrorKind};
use log::Level;

/// The longest list. Two bytes of a file can be a broken item, and its entry takes a hundred.
const MOST_LISTED: usize = 256;

impl Load<'_> {
    /// Lists something that is in order, but is not loaded.
    pub(super) async fn leave_out(&mut self, name: &str, reason: &str) -> Result<(), AssetError> {
        self.list(Level::Info, name, reason).await
    }

    /// Lists something that is broken, with a warning. It hands the error back if the load cannot go
    /// on, or if `name` is an extension that the file requires.
    pub(super) async fn skip(&mut self, name: &str, error: BoxError) -> Result<(), BoxError> {
        use ErrorKind::{InvalidName, Io, NotFound, TooLarge};
        // A cancelled load must end, and a source that is only unreachable must be tried again.
        let kind = error.downcast_ref::<AssetError>().map(|error| error.root().kind());
        if kind.is_some_and(|kind| !matches!(kind, InvalidName | Io | NotFound | TooLarge)) {
            return Err(error);
        }
        if self.required.contains(&name) {
            return Err(within(format!("the file requires {name}"), error));
        }
        Ok(self.list(Level::Warn, name, &brief(error)).await?)
    }

    async fn list(&mut self, level: Level, name: &str, reason: &str) -> Result<(), AssetError> {
        if self.ignored.len() > MOST_LISTED {
            return Ok(());
        }
        let name = brief(name);
        if self.ignored.iter().any(|entry| entry.name == name) {
            return Ok(());
        }
        let entry = if self.ignored.len() < MOST_LISTED {
            Ignored { name, reason: reason.to_string() }
        } else {
            Ignored { name: "more".into(), reason: format!("only {MOST_LISTED} are listed") }
        };
        // The list doubles as it grows, and starts with four places.
        self.room.keep((entry.text_bytes() + 4 * size_of::<Ignored>()) as u64).await?;
        log::log!(level, "{}: ignored {entry}", self.room.cx.path());
        self.ignored.push(entry);
        Ok(())
    }
}
