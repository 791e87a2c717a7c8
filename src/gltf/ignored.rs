//! The list of what a model lacks.

use super::load::Load;
use crate::parse::brief;
use alloc::{format, string::String, string::ToString};
use core::fmt;
use framemill_core::assets::{AssetError, BoxError, ErrorKind};
use log::Level;

/// The longest list. Two bytes of a file can be a broken item, and its entry takes a hundred.
const MOST_LISTED: usize = 256;

/// Something in a file that its [`Model`](super::Model) lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ignored {
    name: String,
    reason: String,
}

impl Ignored {
    /// The name of an extension, or a place in the file such as `animations`, `skin 0` or `image 2`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Why it was left out.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    pub(super) fn text_bytes(&self) -> usize {
        self.name.capacity() + self.reason.capacity()
    }
}

impl fmt::Display for Ignored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.reason)
    }
}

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
            return Err(super::load::within(format!("the file requires {name}"), error));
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
