//! A structure of arrays to run loops over.

use crate::tools::{Dice, hash_floats, stir};
use alloc::vec::Vec;

#[derive(Clone)]
pub(crate) struct Particles {
    pub(crate) x: Vec<f32>,
    pub(crate) vx: Vec<f32>,
}

impl Particles {
    pub(crate) fn new(count: usize) -> Self {
        let mut dice = Dice(1);
        let mut column = || (0..count).map(|_| dice.unit() * 100.0).collect();
        Self { x: column(), vx: column() }
    }

    pub(crate) fn step((x, vx): (&mut f32, &mut f32)) {
        *vx -= *x * 0.016;
        *x += *vx * 0.016;
    }

    pub(crate) fn hash(&self) -> u64 {
        stir(hash_floats(&self.x), hash_floats(&self.vx))
    }
}
