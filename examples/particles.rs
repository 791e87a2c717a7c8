//! Parallel loops over a structure of arrays: `cargo run --release --example particles`.
//!
//! The same frames run with no workers and with one for each core, and end in the same bits.

use framemill::jobs::Tuner;
use framemill::{Pool, PoolBuilder};
use std::time::Instant;

const COUNT: usize = 1_000_000;
const DT: f32 = 1.0 / 60.0;

fn simulate(pool: &Pool) -> f32 {
    let mut height: Vec<f32> = (0..COUNT).map(|at| (at % 997) as f32 / 10.0).collect();
    let mut speed = vec![0.0_f32; COUNT];
    // Both are kept between frames, so a frame allocates nothing.
    let tuner = Tuner::new();
    let mut airborne = Vec::new();
    let mut energy = 0.0;
    let began = Instant::now();
    for _ in 0..300 {
        pool.for_each((&mut height, &mut speed), &tuner, |(height, speed)| {
            *speed = if *height < 0.0 { speed.abs() * 0.8 } else { *speed - 9.81 * DT };
            *height += *speed * DT;
        });
        pool.collect((0..COUNT, &height), 16_384, &mut airborne, |(id, &y)| {
            (y > 20.0).then_some(id)
        });
        let of_chunk = |speeds: &[f32]| speeds.iter().map(|v| v * v / 2.0).sum::<f32>();
        energy = pool.reduce(&speed, 16_384, of_chunk, |a, b| a + b);
    }
    let workers = pool.workers();
    let frame = began.elapsed() / 300;
    let airborne = airborne.len();
    println!("{workers} workers: {frame:.2?} a frame, {airborne} airborne, energy {energy:e}");
    energy
}

fn main() -> Result<(), framemill::StartError> {
    let alone = simulate(&PoolBuilder::new().workers(0).build()?);
    let together = simulate(&framemill::pool());
    assert_eq!(alone.to_bits(), together.to_bits());
    Ok(())
}
