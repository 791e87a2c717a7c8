//! A hecs world under the frame graph. Every system shares `&World`, and a key without data stands
//! for each component, so `build` refuses two systems that hecs would catch only when they met.

use framemill::Pool;
use framemill::graph::{BuildError, Graph, Key};
use hecs::{CommandBuffer, Entity, World};

struct Position(i32);
struct Velocity(i32);
struct Life(u32);

const SPARKS: u32 = 10_000;
const FRAMES: u32 = 20;

struct Schedule {
    graph: Graph,
    world: Key<World>,
    commands: Key<CommandBuffer>,
}

fn schedule(movement_waits: bool) -> Result<Schedule, BuildError> {
    let mut graph = Graph::builder();
    let world = graph.key::<World>("world");
    let commands = graph.key::<CommandBuffer>("commands");
    let [positions, velocities, lives] =
        ["positions", "velocities", "lives"].map(|name| graph.key::<()>(name));

    graph.node("gravity").writes(velocities).run(world.read(), |_, world| {
        world.query::<&mut Velocity>().iter().for_each(|velocity| velocity.0 -= 1);
    });
    let movement = graph.node("movement").reads(velocities).writes(positions);
    let movement = if movement_waits { movement.after("gravity") } else { movement };
    movement.run(world.read(), |pool, world| {
        let mut query = world.query::<(&mut Position, &Velocity)>();
        pool.for_each_of(query.iter_batched(1024), |batch| {
            batch.for_each(|(position, velocity)| position.0 += velocity.0);
        });
    });
    // This shares no component with the two above, so it runs beside them.
    let access = (world.read(), commands.write());
    graph.node("ageing").writes(lives).run(access, |_, (world, commands)| {
        for (entity, life) in &mut world.query::<(Entity, &mut Life)>() {
            life.0 -= 1;
            if life.0 == 0 {
                commands.despawn(entity);
            }
        }
    });
    // Entities come and go through `&mut World`, which must follow every reader.
    let apply = graph.node("apply").after("movement").after("ageing").after("gravity");
    apply.run((world.write(), commands.write()), |_, (world, commands)| commands.run_on(world));
    Ok(Schedule { graph: graph.build()?, world, commands })
}

fn simulate(pool: &Pool) -> Result<World, Box<dyn std::error::Error>> {
    let Schedule { mut graph, world: world_key, commands: commands_key } = schedule(true)?;
    let mut world = World::new();
    let mut commands = CommandBuffer::new();
    for spark in 0..SPARKS {
        world.spawn((Position(0), Velocity(30), Life(1 + spark % (2 * FRAMES))));
    }
    for _ in 0..FRAMES {
        graph.frame().lend(world_key, &mut world).lend(commands_key, &mut commands).run(pool)?;
    }
    Ok(world)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let race = schedule(false).err().ok_or("the race on velocities went unnoticed")?;
    println!("Without one `after`, {race}");

    for workers in [0, 3] {
        let world = simulate(&framemill::PoolBuilder::new().workers(workers).build()?)?;
        let height: i32 = (1..=FRAMES as i32).map(|frame| 30 - frame).sum();
        assert_eq!(world.len(), SPARKS / 2);
        assert!(world.query::<&Position>().iter().all(|position| position.0 == height));
        println!("With {workers} workers, {} sparks are left, at height {height}", world.len());
    }
    Ok(())
}
