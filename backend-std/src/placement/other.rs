//! Where the system alone decides which core a woken worker gets. See linux.rs for the interface.

#[derive(Clone, Copy)]
pub(crate) struct Cores;

impl Cores {
    pub(crate) fn of_this_thread() -> Option<Self> {
        None
    }

    pub(crate) fn of_this_process() -> Option<Self> {
        None
    }

    pub(crate) fn give_to_this_thread(self) {}
}

pub(crate) fn register_worker(_is_crowded: bool) {}

#[derive(Default)]
pub(crate) struct Steering {}

impl Steering {
    pub(crate) fn sleep(&self, park: impl FnOnce()) {
        park();
    }

    pub(crate) fn before_wake(&self) {}
}
