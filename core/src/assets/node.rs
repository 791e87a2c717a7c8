//! The shared count behind handles, and how the manager hears that it changed.
//!
//! A node is counted like an `Arc`. Besides the manager's own references, all of a node's [`Hold`]s
//! together own one strong count, and the [`Inbox`] owns one while the node is listed there.
//!
//! Sound because each of those counts changes hands in a single step on `Node::word`: whoever
//! takes the holders from 0 to 1 adds the first, whoever takes them to 0 gives it up, and only
//! whoever sets `LISTED` may push, so a node is in the list at most once and `next` has one writer.

#![allow(unsafe_code)]

use super::key::{Key, KeyRef, TypeInfo};
use super::named::Named;
use super::rank::Rank;
use super::{AssetPath, PathError, UntypedId};
use crate::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::{Arc, AtomicPtr, AtomicU32};
use alloc::vec::Vec;
use core::mem::{self, ManuallyDrop};
use core::ptr::{self, NonNull};

const LISTED: u32 = 1;
const ONE_HOLDER: u32 = 2;

/// An asset's [`Head`], named by its path.
pub(crate) type Node = Named<Head>;

pub(crate) struct Head {
    shape: Arc<Shape>,
    pub(crate) id: UntypedId,
    /// The holders, and `LISTED`.
    word: AtomicU32,
    /// The [`Rank`] that the holders ask for.
    wish: AtomicU32,
    next: AtomicPtr<()>,
}

/// What most nodes have in common with many others.
struct Shape {
    identity: Identity,
    invalid: Option<PathError>,
    inbox: Arc<Inbox>,
}

enum Identity {
    /// With the node's name, this is the whole key.
    Plain(&'static TypeInfo),
    /// The shape is one node's, which needs no name. The parts of a file share this key's path.
    Varied(Key),
}

/// Makes the nodes of one manager.
pub(crate) struct Nodes {
    pub(crate) inbox: Arc<Inbox>,
    plain: Vec<Arc<Shape>>,
}

impl Nodes {
    pub(crate) fn new() -> Self {
        Self { inbox: Arc::new(Inbox(AtomicPtr::new(ptr::null_mut()))), plain: Vec::new() }
    }

    pub(crate) fn make(&mut self, key: &Key, invalid: Option<PathError>, id: UntypedId) -> Node {
        let shape = |identity| Arc::new(Shape { identity, invalid, inbox: self.inbox.clone() });
        let fits = |shape: &&Arc<Shape>| {
            shape.invalid == invalid
                && matches!(shape.identity, Identity::Plain(ty) if ty == key.ty)
        };
        let (name, shape) = if key.borrowed().variant.is_some() {
            ("", shape(Identity::Varied(key.clone())))
        } else if let Some(known) = self.plain.iter().find(fits) {
            (key.path.as_str(), known.clone())
        } else {
            (key.path.as_str(), self.plain.push_mut(shape(Identity::Plain(key.ty))).clone())
        };
        let (word, wish) = (AtomicU32::new(0), AtomicU32::new(Rank::LOWEST.0));
        Node::new(name, Head { shape, id, word, wish, next: AtomicPtr::new(ptr::null_mut()) })
    }
}

impl Node {
    #[inline]
    pub(crate) fn key(&self) -> KeyRef<'_> {
        match &self.shape.identity {
            Identity::Plain(ty) => KeyRef { ty, path: self.name(), variant: None },
            Identity::Varied(key) => key.borrowed(),
        }
    }

    pub(crate) fn to_key(&self) -> Key {
        match &self.shape.identity {
            Identity::Plain(ty) => Key::new(AssetPath::of_plain(self), ty),
            Identity::Varied(key) => key.clone(),
        }
    }

    /// The path, with `#label` for a part.
    pub(crate) fn title(&self) -> AssetPath {
        match &self.shape.identity {
            Identity::Plain(_) => AssetPath::of_plain(self),
            Identity::Varied(key) => key.name(),
        }
    }
}

impl Head {
    /// Why its path can never be read, if so.
    pub(crate) fn invalid(&self) -> Option<PathError> {
        self.shape.invalid
    }

    pub(crate) fn holders(&self) -> u32 {
        self.word.load(Acquire) / ONE_HOLDER
    }

    pub(crate) fn wish(&self) -> Rank {
        Rank(self.wish.load(Relaxed))
    }

    /// Lets the next holder set any rank. Call it only while nobody can acquire the node.
    pub(crate) fn forget_wish(&self) {
        self.wish.store(Rank::LOWEST.0, Relaxed);
    }

    /// Adds a holder and returns whether it is the only one.
    #[inline]
    fn add_holder(&self) -> bool {
        let before = self.word.fetch_add(ONE_HOLDER, Relaxed);
        if before > u32::MAX / 2 {
            self.word.fetch_sub(ONE_HOLDER, Relaxed);
            panic!("an asset has over a billion handles");
        }
        before < ONE_HOLDER
    }
}

/// One counted hold on a node.
pub(crate) struct Hold(ManuallyDrop<Node>);

impl Hold {
    /// Holds `node` at `rank` or above, and tells the manager if that is news.
    #[inline]
    pub(crate) fn acquire(node: &Node, rank: Rank) -> Self {
        let (hold, is_news) = Self::count(node, rank);
        if is_news {
            hold.announce();
        }
        hold
    }

    /// The same for the manager itself, which needs no telling.
    pub(crate) fn acquire_quietly(node: &Node, rank: Rank) -> Self {
        Self::count(node, rank).0
    }

    #[inline]
    fn count(node: &Node, rank: Rank) -> (Self, bool) {
        let first = node.add_holder();
        if first {
            mem::forget(node.clone());
        }
        let raised = rank > node.wish();
        if raised {
            node.wish.fetch_max(rank.0, Relaxed);
        }
        // SAFETY: the holders' strong count keeps the node alive while this one exists.
        (Self(unsafe { node.alias() }), first || raised)
    }

    #[inline]
    pub(crate) fn node(&self) -> &Node {
        &self.0
    }

    pub(crate) fn set_rank(&self, rank: Rank) {
        if self.node().wish.swap(rank.0, Relaxed) != rank.0 {
            self.announce();
        }
    }

    fn announce(&self) {
        // Release: a drain that clears `LISTED` after this sees the new wish.
        if self.node().word.fetch_or(LISTED, AcqRel) & LISTED == 0 {
            Inbox::push(self.node().clone());
        }
    }

    #[cold]
    fn drop_last(&mut self, was_listed: bool) {
        // SAFETY: the caller took the holders to 0, so their strong count is now its own.
        let node = unsafe { ManuallyDrop::take(&mut self.0) };
        if !was_listed {
            Inbox::push(node);
        }
    }
}

impl Clone for Hold {
    #[inline]
    fn clone(&self) -> Self {
        self.node().add_holder();
        // SAFETY: the holders' strong count keeps the node alive while the new one exists.
        Self(unsafe { self.0.alias() })
    }
}

impl Drop for Hold {
    #[inline]
    fn drop(&mut self) {
        let word = &self.node().word;
        let mut before = word.load(Relaxed);
        loop {
            let last = before < 2 * ONE_HOLDER;
            let after = if last { LISTED } else { before - ONE_HOLDER };
            // AcqRel: every holder's use of the node comes before the last one lets it go.
            match word.compare_exchange_weak(before, after, AcqRel, Relaxed) {
                Ok(_) if last => return self.drop_last(before & LISTED != 0),
                Ok(_) => return,
                Err(now) => before = now,
            }
        }
    }
}

/// The nodes whose holders came, went or changed their minds: a stack linked through the nodes,
/// so that a push cannot fail or allocate.
pub(crate) struct Inbox(AtomicPtr<()>);

/// Marks the inbox of a manager that is gone. No node has this address.
const CLOSED: *mut () = ptr::without_provenance_mut(1);

impl Inbox {
    /// The caller has just set `LISTED`.
    fn push(node: Node) {
        // Once the node is listed, a drain may free it, and with it the inbox.
        let inbox = node.shape.inbox.clone();
        let pointer = node.as_raw().as_ptr();
        let mut head = inbox.0.load(Relaxed);
        while head != CLOSED {
            node.next.store(head, Relaxed);
            match inbox.0.compare_exchange_weak(head, pointer, Release, Relaxed) {
                Ok(_) => return mem::forget(node),
                Err(now) => head = now,
            }
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.load(Relaxed).is_null()
    }

    /// Hands over each listed node, which may be its last reference. A change made from then on
    /// lists the node again.
    pub(crate) fn drain(&self, visit: impl FnMut(Node)) {
        let taken = |head: *mut ()| (!head.is_null() && head != CLOSED).then(ptr::null_mut);
        if let Ok(head) = self.0.fetch_update(Acquire, Relaxed, taken) {
            Self::unlist(head, visit);
        }
    }

    /// Empties the list for good, so that the last handle frees its node.
    pub(crate) fn close(&self, visit: impl FnMut(Node)) {
        Self::unlist(self.0.swap(CLOSED, Acquire), visit);
    }

    /// `next` is a list that the caller has just taken from the inbox.
    fn unlist(mut next: *mut (), mut visit: impl FnMut(Node)) {
        while let Some(raw) = NonNull::new(next).filter(|_| next != CLOSED) {
            // SAFETY: `push` left a strong count with each node of the list, which is ours alone.
            let node = unsafe { Node::from_raw(raw) };
            next = node.next.load(Relaxed);
            node.word.fetch_and(!LISTED, AcqRel);
            visit(node);
        }
    }
}

#[cfg(all(test, loom))]
mod loom_models {
    use super::*;
    use crate::assets::rank::Class;
    use loom::thread;

    fn setup() -> (Arc<Inbox>, Node, Hold) {
        let mut nodes = Nodes::new();
        let key = Key::new(AssetPath::unchecked("a"), TypeInfo::of::<()>());
        let node = nodes.make(&key, None, UntypedId { index: 0, generation: 1 });
        let hold = Hold::acquire_quietly(&node, rank(0));
        (nodes.inbox, node, hold)
    }

    fn rank(priority: i32) -> Rank {
        Rank::new(Class::Required, priority)
    }

    /// What a tick does to learn whether the node may be evicted.
    fn tick(inbox: &Inbox, held: &mut bool) {
        inbox.drain(|node| *held = node.holders() > 0);
    }

    #[test]
    fn a_drop_during_a_tick_is_never_lost() {
        loom::model(|| {
            let (inbox, node, first) = setup();
            let droppers = [first.clone(), first].map(|hold| thread::spawn(move || drop(hold)));
            let mut held = true;
            tick(&inbox, &mut held);
            droppers.into_iter().for_each(|dropper| dropper.join().unwrap());
            tick(&inbox, &mut held);
            assert!(!held);
            assert_eq!(node.owners(), 1);
        });
    }

    #[test]
    fn a_reacquired_node_is_never_taken_for_unheld() {
        loom::model(|| {
            let (inbox, node, old) = setup();
            let dropper = thread::spawn(move || drop(old));
            let mut held = true;
            tick(&inbox, &mut held);
            let new = Hold::acquire(&node, rank(0));
            tick(&inbox, &mut held);
            assert!(held);
            dropper.join().unwrap();
            tick(&inbox, &mut held);
            assert!(held);
            drop(new);
            tick(&inbox, &mut held);
            assert!(!held);
            assert_eq!(node.owners(), 1);
        });
    }

    #[test]
    fn a_priority_set_during_a_tick_arrives() {
        loom::model(|| {
            let (inbox, _node, hold) = setup();
            hold.set_rank(rank(1));
            let setter = thread::spawn(move || {
                hold.set_rank(rank(2));
                hold
            });
            let mut seen = rank(0);
            inbox.drain(|node| seen = node.wish());
            let _hold = setter.join().unwrap();
            inbox.drain(|node| seen = node.wish());
            assert_eq!(seen, rank(2));
            inbox.close(drop);
        });
    }

    #[test]
    fn a_handle_that_outlives_its_manager_leaks_nothing() {
        loom::model(|| {
            let (inbox, node, hold) = setup();
            let dropper = thread::spawn(move || drop(hold));
            inbox.close(drop);
            dropper.join().unwrap();
            assert_eq!(node.owners(), 1);
        });
    }
}
