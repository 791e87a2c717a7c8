//! Running finishers, over as many ticks as each takes.

use super::finisher::{FinishContext, Finishers, Host};
use super::store::{Local, Store};
use crate::assets::machine::protocol::{Attempt, Finish};
use crate::assets::runtime::driver::Driver;
use crate::assets::{AssetError, AssetPath, Size};
use alloc::collections::VecDeque;
use core::task::Poll;

/// An asset that a finisher has made, and that the store keeps until it is ready.
struct Unfinished {
    attempt: Attempt,
    finisher: usize,
    name: AssetPath,
    size: Size,
}

/// What came of one call of a finisher.
pub(super) enum Outcome {
    /// There was no room, or the load has been given up.
    PutOff,
    Pending,
    Ended(Attempt, Result<Size, AssetError>),
}

/// All that one call of a finisher needs.
pub(super) struct Call<'a, 'frame, H: Host> {
    pub(super) finishers: &'a mut Finishers<H>,
    pub(super) host: &'a mut H::Lent<'frame>,
    pub(super) store: &'a mut Store,
    pub(super) local: &'a Local,
    pub(super) driver: &'a Driver,
}

#[derive(Default)]
pub(super) struct Finishing {
    unfinished: VecDeque<Unfinished>,
    /// How many at the front have not been polled in this tick.
    resumable: usize,
}

impl Finishing {
    pub(super) fn pending(&self) -> usize {
        self.unfinished.len()
    }

    pub(super) fn begin_tick(&mut self) {
        self.resumable = self.unfinished.len();
    }

    pub(super) fn can_resume(&self) -> bool {
        self.resumable > 0
    }

    /// Goes on with the finish that has waited longest.
    pub(super) fn resume<H: Host>(&mut self, call: Call<'_, '_, H>) -> Outcome {
        self.resumable -= 1;
        let unfinished = self.unfinished.pop_front().expect("it was resumable");
        self.poll(unfinished, call)
    }

    pub(super) fn start<H: Host>(&mut self, finish: Finish, call: Call<'_, '_, H>) -> Outcome {
        let Finish { attempt, finisher, .. } = finish;
        let name = finish.name.clone();
        let _span = call.driver.spawner.trace().span_of("finish", &name);
        let made = call.driver.spawner.catch(|| {
            let size = call.finishers[finisher].size(&finish.input);
            let finish = call.driver.update(|machine| machine.reserve_finish(finish, size))?;
            let cx = FinishContext { path: &name, store: call.store, local: call.local };
            Some((call.finishers[finisher].finish(call.host, finish.input, &cx), size))
        });
        match made {
            Ok(None) => Outcome::PutOff,
            Ok(Some((Ok(asset), size))) => {
                call.store.values().keep(attempt, asset);
                self.poll(Unfinished { attempt, finisher, name: name.clone(), size }, call)
            }
            Ok(Some((Err(error), _))) => {
                Outcome::Ended(attempt, Err(AssetError::from_loader(&name, error)))
            }
            Err(panic) => Outcome::Ended(attempt, Err(AssetError::from_panic(&name, &panic))),
        }
    }

    fn poll<H: Host>(&mut self, unfinished: Unfinished, call: Call<'_, '_, H>) -> Outcome {
        let Unfinished { attempt, finisher, ref name, size } = unfinished;
        // The store keeps it no longer if its load was given up.
        let Some(asset) = call.store.values().unfinished(attempt) else { return Outcome::PutOff };
        let poll = || call.finishers[finisher].poll_finish(call.host, asset);
        let result = match call.driver.spawner.catch(poll) {
            Ok(Poll::Pending) => {
                self.unfinished.push_back(unfinished);
                return Outcome::Pending;
            }
            Ok(Poll::Ready(Ok(()))) => Ok(size),
            Ok(Poll::Ready(Err(error))) => Err(AssetError::from_loader(name, error)),
            Err(panic) => Err(AssetError::from_panic(name, &panic)),
        };
        Outcome::Ended(attempt, result)
    }
}
