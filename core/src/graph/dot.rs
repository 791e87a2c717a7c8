//! The graph in Graphviz's language.

use super::Graph;
use alloc::{format, string::String};

impl Graph {
    /// The nodes and declared edges in Graphviz's DOT language, for `dot -Tsvg`. Nodes that are bound
    /// to the caller have a double border. Names are shown as text, whatever they contain.
    ///
    /// ```
    /// # use framemill_core::graph::*;
    /// let mut graph = Graph::builder();
    /// graph.node("input").run((), |_, ()| {});
    /// graph.node("physics").after("input").run((), |_, ()| {});
    /// assert!(graph.build()?.to_dot().contains("n0 -> n1"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn to_dot(&self) -> String {
        let mut dot = String::from("digraph frame {\n  rankdir=LR;\n  node [shape=box];\n");
        for (node, (name, body)) in self.declared.names.iter().zip(&self.bodies).enumerate() {
            let border = if body.is_on_caller() { ", peripheries=2" } else { "" };
            dot += &format!("  n{node} [label=\"{}\"{border}];\n", label(name));
        }
        for (from, to) in self.edges.pairs() {
            dot += &format!("  n{from} -> n{to};\n");
        }
        dot + "}\n"
    }
}

/// Graphviz reads both backslash escapes and HTML entities in a label.
fn label(name: &str) -> String {
    let mut label = String::new();
    for c in name.chars() {
        match c {
            '"' | '\\' => label.extend(['\\', c]),
            '&' => label += "&amp;",
            '\n' => label += "\\n",
            _ if c.is_control() => label.push(char::REPLACEMENT_CHARACTER),
            _ => label.push(c),
        }
    }
    label
}
