//! What one case of a row came to.

use crate::rows::{Row, SEQUENTIAL};

/// A contestant's result at its best setting, in the row's unit.
pub struct Figure {
    pub name: String,
    pub setting: String,
    pub value: f64,
}

pub struct Outcome {
    pub row: &'static Row,
    pub case: String,
    pub threads: usize,
    /// In nanoseconds, if it was probed.
    pub round_trip: Option<f64>,
    pub ours: Figure,
    /// Best first.
    pub others: Vec<Figure>,
}

impl Outcome {
    fn best_of(&self, names: &[&str]) -> Option<&Figure> {
        self.others.iter().find(|other| names.contains(&other.name.as_str()))
    }

    /// The peer that the target is about, if it took part.
    pub fn peer(&self) -> Option<&Figure> {
        self.best_of(self.row.against)
    }

    pub fn ratio(&self) -> f64 {
        self.peer().map_or(f64::NAN, |peer| self.ours.value / peer.value)
    }

    /// How many times quicker framemill is than one thread, if the row is a time and has such an entry.
    pub fn speed_up(&self) -> Option<f64> {
        if self.row.unit == "% core" {
            return None;
        }
        Some(self.best_of(SEQUENTIAL)?.value / self.ours.value)
    }
}
