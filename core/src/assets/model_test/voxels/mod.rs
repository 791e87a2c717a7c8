//! A game that edits chunks, pins them and has meshes made of them, while its sink comes and goes.
//!
//! The model is only the last edit of each chunk. Whatever is evicted, reloaded, saved or restarted
//! meanwhile, every version that becomes visible must have it.

mod game;
mod makers;

use super::Tally;

pub(super) const MECHANISMS: &[&str] = &[
    "a copy for an edit",
    "a failed flush",
    "a failed save",
    "a refused edit",
    "a restart",
    "a save",
    "a skipped reload",
    "an optional mesh that was remade in place",
    "a step with the budget promised",
    "an edit that was read back",
    "an edit during its save",
    "an eviction",
];

const ROUNDS: usize = 3;
const STEPS_IN_A_ROUND: usize = 150;

pub(super) fn play(seed: u64, logs: bool, tally: &mut Tally) {
    let mut game = game::Game::new(seed, logs, tally);
    for _ in 0..ROUNDS {
        for _ in 0..STEPS_IN_A_ROUND {
            game.step();
            game.check();
        }
        game.end_round();
    }
    game.assert_empties();
}
