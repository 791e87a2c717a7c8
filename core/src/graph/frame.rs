//! The loans for one run.
//!
//! Sound because a [`Frame`] borrows the graph and everything that it is lent until its run ends,
//! starts with no loan left from an earlier frame, and checks each loan's type and strength before
//! any node starts.

#![allow(unsafe_code)]

use super::access::Level;
use super::{FrameError, Graph, Key, NodeId};
use crate::jobs::Pool;

/// One run of a [`Graph`], being set up. It holds what it is lent until [`run`](Self::run) returns.
#[derive(Debug)]
#[must_use = "a frame does nothing until it is run"]
pub struct Frame<'a> {
    graph: &'a mut Graph,
    foreign_id: bool,
    measure: bool,
}

impl Graph {
    /// Starts a frame with nothing lent and every node switched on.
    ///
    /// ```
    /// # use framemill_core::{graph::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut graph = Graph::builder();
    /// let time = graph.key::<f32>("time");
    /// graph.node("clock").run(time.write(), |_, time| *time += 0.5);
    /// let mut graph = graph.build()?;
    ///
    /// let mut seconds = 0.0;
    /// graph.frame().lend(time, &mut seconds).run(&pool)?;
    /// assert_eq!(seconds, 0.5);
    /// assert!(graph.frame().run(&pool).is_err()); // Each frame needs its own loans.
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn frame(&mut self) -> Frame<'_> {
        self.loans.clear();
        self.switch_all_on();
        Frame { graph: self, foreign_id: false, measure: false }
    }

    #[inline]
    pub(super) fn switch_all_on(&mut self) {
        while let Some(node) = self.switched.pop() {
            self.is_switched[node as usize] = false;
            self.bodies[node as usize].skipped = false;
        }
    }
}

impl<'a> Frame<'a> {
    /// Lends `data` for nodes to read and write as `key`.
    #[inline]
    pub fn lend<T: ?Sized>(self, key: Key<T>, data: &'a mut T) -> Self {
        self.loan(key, data, Level::Exclusive)
    }

    /// Lends `data` for nodes only to read as `key`.
    #[inline]
    pub fn share<T: ?Sized>(self, key: Key<T>, data: &'a T) -> Self {
        self.loan(key, core::ptr::from_ref(data).cast_mut(), Level::Shared)
    }

    #[inline]
    fn loan<T: ?Sized>(mut self, key: Key<T>, data: *mut T, level: Level) -> Self {
        if key.used(level).is_of(self.graph.declared.id, &self.graph.declared.keys) {
            self.graph.loans.set(key, data, level);
        } else {
            self.foreign_id = true;
        }
        self
    }

    /// Switches `node` on or off for this frame. While off it needs no loans, and the nodes around it
    /// keep their order.
    ///
    /// ```
    /// # use framemill_core::{graph::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut graph = Graph::builder();
    /// let time = graph.key::<f32>("time");
    /// let clock = graph.node("clock").run(time.write(), |_, time| *time += 0.5);
    ///
    /// let mut seconds = 0.0;
    /// graph.build()?.frame().lend(time, &mut seconds).enable(clock, false).run(&pool)?;
    /// assert_eq!(seconds, 0.0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn enable(mut self, node: NodeId, on: bool) -> Self {
        let graph = &mut *self.graph;
        let index = node.index as usize;
        if node.graph != graph.declared.id || index >= graph.declared.names.len() {
            self.foreign_id = true;
            return self;
        }
        graph.bodies[index].skipped = !on;
        // The list only tells the next frame what to reset, so a node that is switched on again can
        // stay in it. Each node is listed once at most, so the list never outgrows its allocation.
        if !on && !graph.is_switched[index] {
            graph.is_switched[index] = true;
            graph.switched.push(node.index);
        }
        self
    }

    /// Whether to time this frame's nodes for [`Graph::profile`], at two clock reads a node and loop.
    pub fn measure(mut self, measure: bool) -> Self {
        self.measure = measure;
        self
    }

    /// Runs every node, with this thread taking part, and returns when all are done.
    ///
    /// ```
    /// # use framemill_core::{graph::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut graph = Graph::builder();
    /// let score = graph.key::<u32>("score");
    /// graph.node("coins").run(score.write(), |_, score| *score += 1);
    /// let mut graph = graph.build()?;
    ///
    /// assert!(graph.frame().lend(score, &mut 0).run(&pool).is_ok());
    /// let refused = graph.frame().share(score, &0).run(&pool);
    /// assert!(matches!(refused, Err(FrameError::OnlyShared { .. })));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// Before any node starts, if a loan is missing, a key that a node writes was only shared, or a
    /// key or id is another graph's.
    ///
    /// # Panics
    /// If a node does, once the running nodes have ended. Its dependents do not run, other nodes may
    /// or may not, and the graph can be run again.
    pub fn run(self, pool: &Pool) -> Result<(), FrameError> {
        self.check()?;
        self.graph.measured_frames += u32::from(self.measure);
        // SAFETY: the loans have been checked, and each borrows for `'a`, which outlasts this call.
        unsafe { self.graph.run(pool, self.measure) };
        Ok(())
    }

    fn check(&self) -> Result<(), FrameError> {
        if self.foreign_id {
            return Err(FrameError::ForeignId);
        }
        let graph = &*self.graph;
        for (index, key) in graph.declared.keys.iter().enumerate() {
            let lent = graph.loans.level(index);
            let short = |&&(node, level): &&(u32, Level)| {
                level > lent && !graph.bodies[node as usize].skipped
            };
            if key.needed > lent
                && let Some(&(node, _)) = key.receivers.iter().find(short)
            {
                let node = graph.declared.names[node as usize].clone();
                let key = key.name.clone();
                return Err(match lent {
                    Level::None => FrameError::NotLent { node, key },
                    _ => FrameError::OnlyShared { node, key },
                });
            }
        }
        Ok(())
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::Graph;
    use alloc::{format, vec::Vec};

    #[test]
    fn switching_neither_searches_nor_grows_the_list() {
        let mut graph = Graph::builder();
        let nodes: Vec<_> =
            (0..50).map(|n| graph.node(format!("{n}")).run((), |_, ()| {})).collect();
        let mut graph = graph.build().unwrap();
        for _ in 0..2 {
            let mut frame = graph.frame();
            assert!(frame.graph.bodies.iter().all(|body| !body.skipped));
            for on in [false, true, false] {
                for &node in &nodes {
                    frame = frame.enable(node, on);
                }
                assert!(frame.graph.bodies.iter().all(|body| body.skipped != on));
                // Taking a node out would need a search.
                assert_eq!(frame.graph.switched.len(), nodes.len());
            }
        }
    }
}
