//! What a node runs.
//!
//! Sound because the closure is reached only through [`Body::call`], whose caller has the node to itself.

#![allow(unsafe_code)]

use super::access::{Access, Loans, SendAccess};
use crate::jobs::Pool;
use crate::sync::UnsafeCell;
use alloc::boxed::Box;

type Call = dyn FnMut(&Pool, &Loans);

pub(super) struct Body {
    call: UnsafeCell<Box<Call>>,
    on_caller: bool,
    pub(super) skipped: bool,
}

impl Body {
    pub(super) fn empty() -> Self {
        Self::anywhere((), |_, ()| {})
    }

    pub(super) fn anywhere<A: SendAccess>(
        access: A,
        body: impl for<'a> FnMut(&Pool, A::Data<'a>) + Send + 'static,
    ) -> Self {
        Self { on_caller: false, ..Self::on_caller(access, body) }
    }

    pub(super) fn on_caller<A: Access>(
        access: A,
        mut body: impl for<'a> FnMut(&Pool, A::Data<'a>) + 'static,
    ) -> Self {
        // SAFETY: only `Self::call` calls this, and `body` cannot keep the references.
        let call = move |pool: &Pool, loans: &Loans| body(pool, unsafe { access.fetch(loans) });
        Self { call: UnsafeCell::new(Box::new(call)), on_caller: true, skipped: false }
    }

    pub(super) fn is_on_caller(&self) -> bool {
        self.on_caller
    }

    /// # Safety
    /// The conditions of [`Access::fetch`] must hold. No other thread may be in this call, and a body
    /// that is bound to the caller must be called on the thread that made it.
    #[inline(always)]
    pub(super) unsafe fn call(&self, pool: &Pool, loans: &Loans) {
        // SAFETY: the caller's promise.
        self.call.with_mut(|call| unsafe { (*call)(pool, loans) });
    }
}
