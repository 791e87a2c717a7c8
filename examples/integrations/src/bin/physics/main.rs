//! Steps a pile of boxes in Box2D on pools of several sizes, and checks that all give the same result.

#![allow(unsafe_code, reason = "Box2D is a C library")]

mod adapter;

use adapter::Tasks;
use boxdd_sys::ffi::*;
use framemill::{Pool, PoolBuilder, StartError};
use std::hash::{DefaultHasher, Hasher};
use std::process::ExitCode;
use std::time::{Duration, Instant};

const COLUMNS: usize = 100;
const ROWS: usize = 50;
const STEPS: usize = 300;

/// # Safety
/// `world` must be live.
unsafe fn add_box(
    world: b2WorldId,
    kind: b2BodyType,
    [x, y]: [f32; 2],
    size: [f32; 2],
) -> b2BodyId {
    // SAFETY: the caller's promise. Box2D copies what the pointers refer to.
    unsafe {
        let def = b2BodyDef { type_: kind, position: b2Vec2 { x, y }, ..b2DefaultBodyDef() };
        let body = b2CreateBody(world, &def);
        b2CreatePolygonShape(body, &b2DefaultShapeDef(), &b2MakeBox(size[0] / 2.0, size[1] / 2.0));
        body
    }
}

/// Adds a bin and the boxes that fall into it, and returns the boxes.
///
/// # Safety
/// `world` must be live.
unsafe fn add_pile(world: b2WorldId) -> Vec<b2BodyId> {
    let walls =
        [([0.0, -1.0], [140.0, 2.0]), ([-65.0, 50.0], [2.0, 100.0]), ([65.0, 50.0], [2.0, 100.0])];
    for (centre, size) in walls {
        // SAFETY: the caller's promise.
        unsafe { add_box(world, b2BodyType_b2_staticBody, centre, size) };
    }
    let mut boxes = Vec::new();
    for row in 0..ROWS {
        for column in 0..COLUMNS {
            // Each row is offset from the one below, so that the boxes tumble.
            let x = (column as f32 - COLUMNS as f32 / 2.0) * 1.2 + (row % 3) as f32 * 0.4;
            let y = 0.6 + row as f32 * 1.1;
            // SAFETY: the caller's promise.
            boxes.push(unsafe { add_box(world, b2BodyType_b2_dynamicBody, [x, y], [1.0, 1.0]) });
        }
    }
    boxes
}

/// Returns how long the steps took, and a hash of where the boxes ended up.
fn simulate(pool: &Pool) -> (Duration, u64) {
    let tasks = Tasks::new(pool);
    // SAFETY: the world is live from its creation to the end of the block, and `tasks` does not move.
    unsafe {
        let mut def = b2DefaultWorldDef();
        tasks.install(&mut def);
        let world = b2CreateWorld(&def);
        let boxes = add_pile(world);

        let began = Instant::now();
        for _ in 0..STEPS {
            tasks.step(world, 1.0 / 60.0, 4);
        }
        let time = began.elapsed();

        let mut hasher = DefaultHasher::new();
        for body in boxes {
            let position = b2Body_GetPosition(body);
            hasher.write_u32(position.x.to_bits());
            hasher.write_u32(position.y.to_bits());
        }
        b2DestroyWorld(world);
        (time, hasher.finish())
    }
}

fn main() -> Result<ExitCode, StartError> {
    println!("{} boxes, {STEPS} steps", COLUMNS * ROWS);
    let mut alone = None;
    let mut all_agree = true;
    for workers in [0, 1, 7] {
        let (time, hash) = simulate(&PoolBuilder::new().workers(workers).build()?);
        let (time_alone, hash_alone) = *alone.get_or_insert((time, hash));
        let millis = time.as_millis();
        let ratio = time.div_duration_f64(time_alone);
        println!(
            "{workers} workers: {millis} ms ({ratio:.2} of the time with none), hash {hash:016x}"
        );
        all_agree &= hash == hash_alone;
    }
    if !all_agree {
        eprintln!("the hashes differ");
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}
