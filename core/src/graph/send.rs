//! A graph that can move to another thread.
//!
//! Sound because a graph is not `Send` only for its bodies and its loans. A body that is not bound to the
//! caller is `Send`, and no `&mut Graph` is given out through which to add one that is. A loan is read
//! only in the frame that made it.

#![allow(unsafe_code)]

use super::{Frame, Graph, Profile};
use alloc::{boxed::Box, string::String};
use core::ops::Deref;

/// A [`Graph`] with no node that is bound to its thread; see [`Graph::into_send`].
#[derive(Debug)]
pub struct SendGraph(Graph);

// SAFETY: see the top of this file.
unsafe impl Send for SendGraph {}

/// A graph cannot leave its thread. It holds the graph.
#[derive(Debug, thiserror::Error)]
#[error("the graph cannot leave its thread, because {node:?} was added with `run_on_caller`")]
pub struct ThreadBound {
    node: String,
    graph: Box<Graph>,
}

impl ThreadBound {
    /// The graph.
    pub fn into_inner(self) -> Graph {
        *self.graph
    }
}

impl Graph {
    /// Lets the graph move to another thread.
    ///
    /// ```
    /// # use framemill_core::{graph::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut graph = Graph::builder();
    /// let volume = graph.key::<f32>("volume");
    /// graph.node("fade").run(volume.write(), |_, volume| *volume /= 2.0);
    /// let mut graph = graph.build()?.into_send()?;
    ///
    /// let mut level = 1.0;
    /// std::thread::scope(|threads| {
    ///     threads.spawn(|| graph.frame().lend(volume, &mut level).run(&pool).unwrap());
    /// });
    /// assert_eq!(level, 0.5);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If a node was added with [`run_on_caller`](super::NodeBuilder::run_on_caller).
    pub fn into_send(self) -> Result<SendGraph, ThreadBound> {
        match self.bodies.iter().position(|body| body.is_on_caller()) {
            Some(node) => {
                Err(ThreadBound { node: self.declared.names[node].clone(), graph: Box::new(self) })
            }
            None => Ok(SendGraph(self)),
        }
    }
}

impl SendGraph {
    /// As [`Graph::frame`].
    pub fn frame(&mut self) -> Frame<'_> {
        self.0.frame()
    }

    /// As [`Graph::profile`].
    pub fn profile(&mut self) -> Option<Profile> {
        self.0.profile()
    }

    /// Makes it a graph of this thread, which can be [extended](Graph::extend) in any way.
    pub fn into_inner(self) -> Graph {
        self.0
    }
}

impl Deref for SendGraph {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        &self.0
    }
}
