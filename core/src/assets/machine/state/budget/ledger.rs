//! The account of bytes against the budget.

use crate::assets::machine::protocol::Departures;
use crate::assets::{Memory, Size};

#[derive(Default)]
pub(crate) struct Ledger {
    budget: Size,
    charged: Size,
    peak: Size,
    /// The part of `charged` that has been given up and is not yet freed.
    releasing: Size,
    /// The part that is old versions which pins keep. Nobody may wait for that to be freed.
    pinned: Size,
    /// Room that is not charged, and that only a save may take.
    for_saves: Size,
    /// Whether any of them has changed since room was last made.
    pub(super) is_dirty: bool,
}

impl Ledger {
    pub(crate) fn new(budget: Size) -> Self {
        Self { budget, ..Self::default() }
    }

    pub(crate) fn budget(&self) -> Size {
        self.budget
    }

    pub(crate) fn charged(&self) -> Size {
        self.charged
    }

    pub(crate) fn peak(&self) -> Size {
        self.peak
    }

    pub(crate) fn releasing(&self) -> Size {
        self.releasing
    }

    pub(crate) fn pinned(&self) -> Size {
        self.pinned
    }

    /// What will still be charged once all that has been given up is free, with the room that
    /// is set aside for saves.
    pub(crate) fn staying(&self) -> Size {
        self.charged + self.for_saves - self.releasing
    }

    /// A tenth of the budget.
    pub(crate) fn tenth(&self) -> Size {
        self.budget.scaled(1, 10)
    }

    /// Whether `extra` can be charged now. An overrun of a kind that it has none of is no bar.
    pub(crate) fn fits(&self, extra: Size) -> bool {
        self.fits_save(extra + self.for_saves.only(extra.kinds()))
    }

    /// The same for a save, which may take the room that is set aside.
    pub(crate) fn fits_save(&self, extra: Size) -> bool {
        (self.charged + extra - self.budget).only(extra.kinds()).is_zero()
    }

    pub(crate) fn set_aside(&mut self, for_saves: Size) {
        self.is_dirty |= core::mem::replace(&mut self.for_saves, for_saves) != for_saves;
    }

    /// Whether `extra` bytes of RAM would still leave half of it free.
    pub(crate) fn is_roomy(&self, extra: u64) -> bool {
        let taken = (self.charged + self.for_saves).get(Memory::Ram);
        taken.saturating_add(extra) <= self.budget.get(Memory::Ram) / 2
    }

    /// What more must be given up before `extra` fits.
    pub(crate) fn shortfall(&self, extra: Size) -> Size {
        self.staying() + extra - self.budget
    }

    pub(super) fn set_budget(&mut self, memory: Memory, bytes: u64) {
        self.budget.set(memory, bytes);
        self.is_dirty = true;
    }

    /// Changes one holder's charge, whether or not that fits.
    pub(crate) fn exchange(&mut self, before: Size, after: Size) {
        self.charged = self.charged - before + after;
        self.peak = self.peak.max(self.charged);
        self.is_dirty |= before != after;
    }

    /// Notes that charged bytes are on their way out.
    pub(crate) fn give_up(&mut self, size: Size) {
        self.releasing += size;
        self.is_dirty |= !size.is_zero();
    }

    /// Notes what the tick has done with bytes that were given up.
    pub(crate) fn departed(&mut self, departures: Departures) {
        let Departures { pinned, unpinned, freed } = departures;
        self.releasing = self.releasing + unpinned - pinned;
        self.pinned = self.pinned + pinned - unpinned;
        self.is_dirty |= pinned != unpinned;
        self.freed(freed);
    }

    /// Notes that bytes which were given up are now free.
    pub(crate) fn freed(&mut self, size: Size) {
        debug_assert!(self.releasing.covers(size));
        self.releasing -= size;
        self.exchange(size, Size::ZERO);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_given_up_count_until_they_are_freed() {
        let mut ledger = Ledger::new(Size::ram(100) + Size::gpu(10));
        ledger.exchange(Size::ZERO, Size::ram(80) + Size::gpu(20));
        assert!(ledger.fits(Size::ram(20)) && !ledger.fits(Size::gpu(1)));
        ledger.give_up(Size::ram(30));
        assert!(!ledger.fits(Size::ram(50)));
        assert_eq!(ledger.shortfall(Size::ram(55)), Size::ram(5) + Size::gpu(10));
        ledger.freed(Size::ram(30));
        assert!(ledger.fits(Size::ram(50)));
        assert_eq!(ledger.peak().get(Memory::Ram), 80);
    }
}
