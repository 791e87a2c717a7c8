//! Flies over 40 GB under an 8 GB budget, on a simulated disk and clock: a test that a game could
//! run in its CI. `cargo run --release --example big_world`

use framemill::PoolBuilder;
use framemill::assets::sim::{SimClock, SimDisk};
use framemill::assets::{Assets, BoxError, Bytes, Event, Memory, State};
use framemill::streaming::{Bounds, Observer, Region, Streamer};
use std::process::ExitCode;
use std::time::{Duration, Instant};

const MB: u64 = 1_000_000;
const FRAME: Duration = Duration::from_nanos(1_000_000_000 / 60);
const ASSETS_A_REGION: usize = 100;
const MEAN_SIZE: u64 = 40_000;

// Distances are in regions.
const VIEW: f32 = 3.0;
const LOAD: f32 = 4.5;
const UNLOAD: f32 = 5.0;
const LANE: f32 = 10.0;
const SPEED: f32 = 1.5;

struct Flight {
    columns: usize,
    rows: usize,
    bytes_per_second: u64,
    seconds: u32,
}

struct Report {
    budget: u64,
    peak: u64,
    read: u64,
    evictions: u64,
    frames_with_placeholder: usize,
    reloads: usize,
    ticks: Vec<Duration>,
}

impl Flight {
    fn assets(&self) -> usize {
        self.columns * self.rows * ASSETS_A_REGION
    }

    /// To and fro in lanes, as a field is mown, and at the end the whole way back.
    fn position(&self, seconds: f32) -> [f32; 2] {
        let length = self.columns as f32 - LANE;
        let lanes = (self.rows as f32 / LANE).floor();
        let whole = lanes * (length + LANE) - LANE;
        let flown = whole - (seconds * SPEED % (2.0 * whole) - whole).abs();
        let lane = (flown / (length + LANE)).floor();
        let along = flown % (length + LANE);
        let x = if lane % 2.0 == 0.0 { along.min(length) } else { (length - along).max(0.0) };
        [LANE / 2.0 + x, LANE / 2.0 + lane * LANE + (along - length).max(0.0)]
    }

    fn world(&self) -> Result<Streamer, BoxError> {
        let mut world = Streamer::new(1.0)?;
        for cell in 0..self.columns * self.rows {
            let bounds =
                Bounds::cell([cell % self.columns, cell / self.columns].map(|at| at as i32), 1.0);
            let numbers = cell * ASSETS_A_REGION..(cell + 1) * ASSETS_A_REGION;
            let names = numbers.map(|number| number.to_string());
            world.add_region(names.fold(Region::new(bounds), Region::asset::<Bytes>))?;
        }
        Ok(world)
    }

    fn run(&self) -> Result<Report, BoxError> {
        let pool = PoolBuilder::new().workers(0).build()?;
        let clock = SimClock::new();
        let disk = SimDisk::new(&clock);
        disk.set_bandwidth(self.bytes_per_second);
        disk.set_latency(Duration::from_micros(200));
        // From half the mean to one and a half times it.
        disk.declare(|path| {
            Some(MEAN_SIZE / 2 + path.parse::<u64>().ok()? * 7_919 % (MEAN_SIZE + 1))
        });
        let budget = self.assets() as u64 * MEAN_SIZE / 5;
        let builder = Assets::builder(&pool).mount("", disk.clone()).clock(clock);
        let mut assets = builder.budget(Memory::Ram, budget).capacity(self.assets() / 4).build();

        let mut world = self.world()?;
        let observer = Observer::new(self.position(0.0), LOAD, UNLOAD);
        let camera = world.add_observer(observer.look_ahead(Duration::from_millis(500)))?;
        world.update(&assets);
        assets.wait_until_idle(&mut ())?;

        let mut seen = vec![false; self.assets()];
        let mut frames_with_placeholder = 0;
        let mut reloads = 0;
        let mut ticks = Vec::new();
        for frame in 0..self.seconds * 60 {
            let [now, next] = [frame, frame + 1].map(|frame| self.position(frame as f32 / 60.0));
            world.move_observer(camera, now, [0, 1].map(|axis| (next[axis] - now[axis]) * 60.0))?;
            let began = Instant::now();
            world.update(&assets);
            assets.tick(&mut ());
            ticks.push(began.elapsed());

            let mut in_view = world.active().filter(|region| region.distance() <= VIEW);
            frames_with_placeholder +=
                usize::from(in_view.any(|at| at.state(&assets) != State::Ready));
            for event in assets.events() {
                if let Event::Loaded { path, .. } = event {
                    reloads +=
                        usize::from(std::mem::replace(&mut seen[path.parse::<usize>()?], true));
                }
            }
            // What the disk and a worker would do during the frame.
            disk.advance(FRAME);
            pool.pump(Duration::MAX);
        }
        ticks.sort();
        let stats = assets.stats();
        let (peak, read, evictions) =
            (stats.peak.get(Memory::Ram), stats.bytes_read, stats.evictions);
        Ok(Report { budget, peak, read, evictions, frames_with_placeholder, reloads, ticks })
    }

    fn run_and_print(&self) -> Result<Report, BoxError> {
        let report = self.run()?;
        let tick = |percent: usize| report.ticks[(report.ticks.len() - 1) * percent / 100];
        println!(
            "{} assets, {} MB, at {} MB/s for {} s",
            self.assets(),
            self.assets() as u64 * MEAN_SIZE / MB,
            self.bytes_per_second / MB,
            self.seconds
        );
        println!("  peak charge   {} MB of a budget of {}", report.peak / MB, report.budget / MB);
        println!(
            "  read          {} MB, {} evictions, {} reloads",
            report.read / MB,
            report.evictions,
            report.reloads
        );
        println!(
            "  placeholders  in view in {} of {} frames",
            report.frames_with_placeholder,
            report.ticks.len()
        );
        println!(
            "  update + tick p50 {:.0?}, p99 {:.0?}, max {:.1?}",
            tick(50),
            tick(99),
            tick(100)
        );
        Ok(report)
    }
}

fn main() -> Result<ExitCode, BoxError> {
    let flight = Flight { columns: 100, rows: 100, bytes_per_second: 100 * MB, seconds: 450 };
    let big = flight.run_and_print()?;
    let slow = Flight { bytes_per_second: 10 * MB, seconds: 30, ..flight }.run_and_print()?;
    let small = Flight { columns: 50, rows: 20, ..flight }.run_and_print()?;

    let claims = [
        (
            "the budget holds",
            [&big, &slow, &small].iter().all(|report| report.peak <= report.budget),
        ),
        (
            "three budgets' worth is read, with evictions",
            big.read >= 3 * big.budget && big.evictions > 0,
        ),
        ("no placeholder shows after warm-up", big.frames_with_placeholder == 0),
        ("they do show at a tenth of the bandwidth", slow.frames_with_placeholder > 0),
    ];
    for (claim, holds) in claims {
        println!("{}: {claim}", if holds { "ok" } else { "FAILED" });
    }
    Ok(if claims.iter().all(|claim| claim.1) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
