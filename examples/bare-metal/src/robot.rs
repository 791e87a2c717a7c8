//! The game's objects.

use alloc::{collections::VecDeque, vec, vec::Vec};
use framemill::tasks::{Context, Denied, Game, Task};

/// The level's text, line ends and all.
pub(crate) struct Maze {
    pub(crate) cells: Vec<u8>,
    pub(crate) stride: usize,
}

impl Game for Maze {
    type Kind = u8;
    type World = Self;
    type Host = ();
    type Event = ();
}

/// Walks to the nearest coin, and leaves a trail.
pub(crate) struct Robot {
    pub(crate) at: usize,
}

impl Task<Maze> for Robot {
    fn update(&mut self, cx: &mut Context<Maze>) -> Result<(), Denied> {
        let Maze { cells, stride } = cx.world_mut()?;
        // A flood from every coin reaches the robot from the cell that it should step to.
        let mut front: VecDeque<_> = (0..cells.len()).filter(|&at| cells[at] == b'o').collect();
        let mut seen = vec![false; cells.len()];
        while let Some(from) = front.pop_front() {
            for next in [from - 1, from + 1, from - *stride, from + *stride] {
                if next == self.at {
                    (cells[next], cells[from], self.at) = (b' ', b'@', from);
                    return Ok(());
                }
                if cells[next] != b'#' && !core::mem::replace(&mut seen[next], true) {
                    front.push_back(next);
                }
            }
        }
        Ok(())
    }
}
