//! The shared count behind handles, and how the manager hears that it changed.
//!
//! A node is counted like an `Arc`. Besides the manager's own references, all of a node's [`Hold`]s
//! together own one strong count, and the [`Inbox`] owns one while the node is listed there.
//!
//! Sound because each of those counts changes hands in a single step on `Node::word`: whoever
//! takes the holders from 0 to 1 adds the first, whoever takes them to 0 gives it up, and only
//! whoever sets `LISTED` may push, so a node is in the list at most once and `next` has one writer.
//! A node stays `LISTED` for as long as it is in the inbox, or in a list that was taken from there.

#![allow(unsafe_code)]

use super::key::{Key, KeyRef, TypeInfo};
use super::rank::Rank;
use super::thin_arc::ThinArc;
use crate::assets::{AssetPath, PathError, UntypedId};
use crate::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::{Arc, AtomicPtr, AtomicU32};
use alloc::vec::Vec;
use core::mem::{self, ManuallyDrop};
use core::ptr::{self, NonNull};

const LISTED: u32 = 1;
const ONE_HOLDER: u32 = 2;

/// An asset's [`Head`], named by its path.
pub(crate) type Node = ThinArc<Head>;

pub(crate) struct Head {
    shape: Arc<Shape>,
    pub(crate) id: UntypedId,
    /// The holders, and `LISTED`.
    word: AtomicU32,
    /// The [`Rank`] that the holders ask for.
    held_rank: AtomicU32,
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

/// Makes the nodes of one manager, and hears from them.
pub(crate) struct Nodes {
    inbox: Arc<Inbox>,
    plain: Vec<Arc<Shape>>,
    /// What was last taken from the inbox, newest first. Eviction goes by the order of release, so
    /// it is turned round, into `oldest_first`, before any of it is handed over.
    newest_first: Listed,
    oldest_first: Listed,
}

impl Nodes {
    pub(crate) fn new() -> Self {
        Self {
            inbox: Arc::new(Inbox(AtomicPtr::new(ptr::null_mut()))),
            plain: Vec::new(),
            newest_first: Listed(None),
            oldest_first: Listed(None),
        }
    }

    pub(crate) fn inbox(&self) -> Arc<Inbox> {
        self.inbox.clone()
    }

    pub(crate) fn has_heard_all(&self) -> bool {
        !self.has_backlog() && self.inbox.is_empty()
    }

    /// Whether it has taken more from the inbox than it has handed over.
    pub(crate) fn has_backlog(&self) -> bool {
        self.newest_first.0.is_some() || self.oldest_first.0.is_some()
    }

    /// Hands over up to `most` nodes whose holders have changed, oldest first, and returns the
    /// units of work that it did. Each may be its node's last reference. A change made from then on
    /// lists the node again.
    pub(crate) fn hear(&mut self, most: usize, visit: impl FnMut(Node)) -> usize {
        if !self.has_backlog() {
            self.newest_first = self.inbox.take();
        }
        let mut units = 0;
        for node in self.newest_first.by_ref().take(most) {
            self.oldest_first.push(node);
            units += 1;
        }
        if self.newest_first.0.is_none() {
            let heard = self.oldest_first.by_ref().take(most);
            units += heard.map(unlist).map(visit).count();
        }
        units
    }

    /// Empties the inbox for good, so that the last handle frees its node.
    pub(crate) fn close(&mut self, visit: impl FnMut(Node)) {
        let listed = self.inbox.close().chain(&mut self.newest_first).chain(&mut self.oldest_first);
        listed.map(unlist).for_each(visit);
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
        let word = AtomicU32::new(0);
        let held_rank = AtomicU32::new(Rank::LOWEST.0);
        Node::new(name, Head { shape, id, word, held_rank, next: AtomicPtr::new(ptr::null_mut()) })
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

    /// The path of its file.
    pub(crate) fn path(&self) -> AssetPath {
        match &self.shape.identity {
            Identity::Plain(_) => AssetPath::of_plain(self),
            Identity::Varied(key) => key.path.clone(),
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

    pub(crate) fn held_rank(&self) -> Rank {
        Rank(self.held_rank.load(Relaxed))
    }

    /// Lets the next holder set any rank. Call it only while nobody can acquire the node.
    pub(crate) fn forget_held_rank(&self) {
        self.held_rank.store(Rank::LOWEST.0, Relaxed);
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
        let raised = rank > node.held_rank();
        if raised {
            node.held_rank.fetch_max(rank.0, Relaxed);
        }
        // SAFETY: the holders' strong count keeps the node alive while this one exists.
        (Self(unsafe { node.alias() }), first || raised)
    }

    #[inline]
    pub(crate) fn node(&self) -> &Node {
        &self.0
    }

    pub(crate) fn set_rank(&self, rank: Rank) {
        if self.node().held_rank.swap(rank.0, Relaxed) != rank.0 {
            self.announce();
        }
    }

    fn announce(&self) {
        // Release: whoever clears `LISTED` after this sees the new rank.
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
        // Once the node is listed, a tick may free it, and with it the inbox.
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

    fn take(&self) -> Listed {
        let taken = |head: *mut ()| (!head.is_null() && head != CLOSED).then(ptr::null_mut);
        let head = self.0.fetch_update(Acquire, Relaxed, taken).unwrap_or_default();
        // SAFETY: the inbox no longer has the list, so it is ours alone.
        unsafe { Listed::from_raw(head) }
    }

    fn close(&self) -> Listed {
        let head = self.0.swap(CLOSED, Acquire);
        // SAFETY: as in `take`.
        unsafe { Listed::from_raw(if head == CLOSED { ptr::null_mut() } else { head }) }
    }
}

/// A stack of nodes that are `LISTED`, so that nobody else writes their `next`. Each `next` is
/// null, or owns a strong count of the node below.
struct Listed(Option<Node>);

impl Listed {
    /// # Safety
    /// `head` must be null or the top of such a stack, which the caller owns and gives up.
    unsafe fn from_raw(head: *mut ()) -> Self {
        // SAFETY: whoever linked the node left a strong count with it.
        Self(NonNull::new(head).map(|raw| unsafe { Node::from_raw(raw) }))
    }

    /// `node` has just been taken from another such stack.
    fn push(&mut self, node: Node) {
        let below = self.0.take().map(ManuallyDrop::new);
        node.next.store(below.map_or(ptr::null_mut(), |below| below.as_raw().as_ptr()), Relaxed);
        self.0 = Some(node);
    }
}

impl Iterator for Listed {
    type Item = Node;

    fn next(&mut self) -> Option<Node> {
        let node = self.0.take()?;
        // SAFETY: the rest of the stack was ours, and the node's `next` is not read again before
        // it has been written.
        *self = unsafe { Self::from_raw(node.next.load(Relaxed)) };
        Some(node)
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.for_each(drop);
    }
}

fn unlist(node: Node) -> Node {
    node.word.fetch_and(!LISTED, AcqRel);
    node
}

#[cfg(all(test, loom))]
mod loom_models {
    use super::*;
    use crate::assets::identity::rank::Class;
    use loom::thread;

    fn setup() -> (Nodes, Node, Hold) {
        let mut nodes = Nodes::new();
        let key = Key::new(AssetPath::unchecked("a"), TypeInfo::of::<()>());
        let node = nodes.make(&key, None, UntypedId { index: 0, generation: 1 });
        let hold = Hold::acquire_quietly(&node, rank(0));
        (nodes, node, hold)
    }

    fn rank(priority: i32) -> Rank {
        Rank::new(Class::Required, priority)
    }

    /// What a tick does to learn whether the node may be evicted.
    fn tick(nodes: &mut Nodes, held: &mut bool) {
        nodes.hear(usize::MAX, |node| *held = node.holders() > 0);
    }

    #[test]
    fn a_drop_during_a_tick_is_never_lost() {
        loom::model(|| {
            let (mut nodes, node, first) = setup();
            let droppers = [first.clone(), first].map(|hold| thread::spawn(move || drop(hold)));
            let mut held = true;
            tick(&mut nodes, &mut held);
            droppers.into_iter().for_each(|dropper| dropper.join().unwrap());
            tick(&mut nodes, &mut held);
            assert!(!held);
            assert_eq!(node.owners(), 1);
        });
    }

    #[test]
    fn a_reacquired_node_is_never_taken_for_unheld() {
        loom::model(|| {
            let (mut nodes, node, old) = setup();
            let dropper = thread::spawn(move || drop(old));
            let mut held = true;
            tick(&mut nodes, &mut held);
            let new = Hold::acquire(&node, rank(0));
            tick(&mut nodes, &mut held);
            assert!(held);
            dropper.join().unwrap();
            tick(&mut nodes, &mut held);
            assert!(held);
            drop(new);
            tick(&mut nodes, &mut held);
            assert!(!held);
            assert_eq!(node.owners(), 1);
        });
    }

    #[test]
    fn a_priority_set_during_a_tick_arrives() {
        loom::model(|| {
            let (mut nodes, _node, hold) = setup();
            hold.set_rank(rank(1));
            let setter = thread::spawn(move || {
                hold.set_rank(rank(2));
                hold
            });
            let mut seen = rank(0);
            nodes.hear(usize::MAX, |node| seen = node.held_rank());
            let _hold = setter.join().unwrap();
            nodes.hear(usize::MAX, |node| seen = node.held_rank());
            assert_eq!(seen, rank(2));
            nodes.close(drop);
        });
    }

    #[test]
    fn a_handle_that_outlives_its_manager_leaks_nothing() {
        loom::model(|| {
            let (mut nodes, node, hold) = setup();
            let dropper = thread::spawn(move || drop(hold));
            nodes.close(drop);
            dropper.join().unwrap();
            assert_eq!(node.owners(), 1);
        });
    }
}
