//! The steps of a load. Each holds what exists at that step, and nothing else.

use crate::assets::machine::protocol::{DecodeFuture, FileRange, RecordId, SourceId, Value, Work};
use crate::assets::{AssetError, Size};
use alloc::boxed::Box;
use core::time::Duration;

pub(crate) enum Step {
    /// A rule has taken its step apart, and gives it another before the lock is released.
    Changing,
    /// For a tick to start it again, once all that must be reloaded with it has been found.
    Deferred,
    /// For room that is being made for it, and that later loads may not take.
    Blocked(Block),
    /// An optional load for which no room can be made. It holds nobody up.
    Starved(Block),
    /// For a read slot.
    Readable(Fetch),
    Reading(Fetch, ReadId),
    /// Until this time, after a transient error.
    BackingOff(Fetch, Duration),
    /// For a decoder.
    Runnable(Work),
    /// A decoder has its work.
    Running(PollNote),
    /// Its loader awaits a future that is not ours.
    Suspended(DecodeFuture),
    /// Its loader awaits the value of a dependency.
    AwaitingValue(DecodeFuture),
    /// A part, for its whole to be decoded.
    Following,
    /// It gave up its decoded bytes, and starts again once its dependencies are ready.
    Parked,
    /// Decoded, for its dependencies.
    Waiting(Value),
    /// For the tick to run its finisher.
    Finishable(Value),
    /// The tick has its value.
    Finishing,
    /// For the tick to show its value.
    Publishable(Value),
    /// For the tick to show its error.
    Failing(Failure),
    /// Loaded, for the rest of its batch of reloads. The tick has its value.
    Staged,
    /// Failed, for the rest of its batch of reloads.
    Rejected(Failure),
}

impl Step {
    /// Whether its loader has yet to run to its end, and is on its way to.
    pub(crate) fn will_decode(&self) -> bool {
        match self {
            Self::Blocked(block) | Self::Starved(block) => !matches!(block.then, Resume::Finish(_)),
            Self::Deferred
            | Self::Readable(_)
            | Self::Reading(..)
            | Self::BackingOff(..)
            | Self::Runnable(_)
            | Self::Running(_)
            | Self::Suspended(_)
            | Self::AwaitingValue(_) => true,
            _ => false,
        }
    }

    pub(crate) fn block(&self) -> Option<&Block> {
        match self {
            Self::Blocked(block) | Self::Starved(block) => Some(block),
            _ => None,
        }
    }

    pub(crate) fn fetch(&self) -> Option<&Fetch> {
        match self {
            Self::Readable(fetch) | Self::Reading(fetch, _) | Self::BackingOff(fetch, _) => {
                Some(fetch)
            }
            _ => None,
        }
    }

    /// Whether dropping it frees bytes of the asset, or runs a user's destructor.
    pub(crate) fn holds_user_data(&self) -> bool {
        match self {
            Self::Changing | Self::Deferred | Self::Following | Self::Parked => false,
            Self::Running(_) | Self::Finishing | Self::Staged => false,
            Self::Blocked(Block { then: Resume::Read(fetch), .. })
            | Self::Starved(Block { then: Resume::Read(fetch), .. })
            | Self::Readable(fetch)
            | Self::Reading(fetch, _)
            | Self::BackingOff(fetch, _) => fetch.further.is_some(),
            _ => true,
        }
    }
}

/// A wait for room.
pub(crate) struct Block {
    /// The whole charge that the load must have to go on.
    pub(crate) want: Size,
    /// More that should be free, for a file whose size is not known. It is not charged.
    pub(crate) guess: Size,
    pub(crate) then: Resume,
}

impl Block {
    pub(crate) fn new(want: Size, then: Resume) -> Self {
        Self { want, guess: Size::ZERO, then }
    }

    /// The room that it waits for, when the load has `charge` already.
    pub(crate) fn need(&self, charge: Size) -> Size {
        self.want + self.guess - charge
    }
}

/// What a load does once it has room.
pub(crate) enum Resume {
    Read(Fetch),
    Decode(DecodeFuture),
    Finish(Value),
}

impl Resume {
    pub(crate) fn into_step(self) -> Step {
        match self {
            Self::Read(fetch) => Step::Readable(fetch),
            Self::Decode(loader) => Step::Runnable(Work::Resume(loader)),
            Self::Finish(value) => Step::Finishable(value),
        }
    }
}

/// The search for one file, through mounts and retries.
pub(crate) struct Fetch {
    /// `None` for the asset's own file.
    pub(crate) further: Option<Box<FurtherFile>>,
    /// The mount whose slot it waits for, if any covers the path.
    pub(crate) mount: Option<SourceId>,
    /// The last mount that lacked the file. Only older ones may still have it.
    pub(crate) missed: Option<SourceId>,
    pub(crate) failures: u32,
    /// Whether it has waited for room for a file of the usual size.
    pub(crate) has_guessed: bool,
}

impl Fetch {
    pub(crate) fn own_file(mount: Option<SourceId>) -> Self {
        Self { further: None, mount, missed: None, failures: 0, has_guessed: false }
    }
}

/// A file that a loader has asked for, and that loader.
pub(crate) struct FurtherFile {
    pub(crate) file: FileRange,
    pub(crate) loader: DecodeFuture,
}

/// Names a read while its source has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ReadId(pub(crate) u32);

/// What has happened during one poll of a loader, which decides where it waits next.
pub(crate) enum PollNote {
    Quiet,
    /// A future that is not ours has asked for another poll.
    Woken,
    AskedForRoom(Size),
    AskedForFile(FileRange),
    AskedForValue(RecordId),
}

pub(crate) struct Failure {
    pub(crate) error: AssetError,
    /// The member of its batch of reloads that took it down, if it has no fault of its own.
    pub(crate) echo_of: Option<RecordId>,
}
