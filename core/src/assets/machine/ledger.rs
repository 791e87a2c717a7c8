//! The account of bytes against the budget.

use crate::assets::{Memory, Size};

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) budget: Size,
    charged: Size,
    peak: Size,
    /// The part of `charged` that has been given up and is not yet freed.
    releasing: Size,
}

impl Ledger {
    pub(super) fn new(budget: Size) -> Self {
        Self { budget, ..Self::default() }
    }

    pub(super) fn charged(&self) -> Size {
        self.charged
    }

    pub(super) fn peak(&self) -> Size {
        self.peak
    }

    pub(super) fn releasing(&self) -> Size {
        self.releasing
    }

    /// Whether `extra` can be charged now. An overrun of a kind that it has none of is no bar.
    pub(super) fn fits(&self, extra: Size) -> bool {
        (self.charged + extra - self.budget).in_kinds_of(extra).is_zero()
    }

    /// Whether `extra` bytes of RAM would still leave half of it free.
    pub(super) fn is_roomy(&self, extra: u64) -> bool {
        self.charged.get(Memory::Ram).saturating_add(extra) <= self.budget.get(Memory::Ram) / 2
    }

    /// What more must be given up before `extra` fits.
    pub(super) fn shortfall(&self, extra: Size) -> Size {
        self.charged - self.releasing + extra - self.budget
    }

    /// Changes one holder's charge, whether or not that fits.
    pub(super) fn adjust(&mut self, charge: &mut Size, to: Size) {
        self.charged = self.charged - *charge + to;
        self.peak = self.peak.max(self.charged);
        *charge = to;
    }

    /// Notes that charged bytes are on their way out.
    pub(super) fn give_up(&mut self, size: Size) {
        self.releasing += size;
    }

    /// Notes that bytes which were given up are now free.
    pub(super) fn freed(&mut self, size: Size) {
        debug_assert!((size - self.releasing).is_zero());
        self.releasing -= size;
        self.charged -= size;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_given_up_count_until_they_are_freed() {
        let mut ledger = Ledger::new(Size::ram(100) + Size::gpu(10));
        ledger.adjust(&mut Size::default(), Size::ram(80) + Size::gpu(20));
        assert!(ledger.fits(Size::ram(20)) && !ledger.fits(Size::gpu(1)));
        ledger.give_up(Size::ram(30));
        assert!(!ledger.fits(Size::ram(50)));
        assert_eq!(ledger.shortfall(Size::ram(55)), Size::ram(5) + Size::gpu(10));
        ledger.freed(Size::ram(30));
        assert!(ledger.fits(Size::ram(50)));
        assert_eq!(ledger.peak().get(Memory::Ram), 80);
    }
}
