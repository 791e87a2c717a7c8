//! Runs Box2D's tasks on a framemill pool.

use boxdd_sys::ffi::{b2TaskCallback, b2World_Step, b2WorldDef, b2WorldId};
use framemill::Pool;
use framemill::jobs::{FrameJobs, JobBuffer};
use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::ptr;

// Box2D's own limits.
const MOST_WORKERS: usize = 32;
const MOST_TASKS: usize = 256;

pub struct Tasks<'p> {
    pool: &'p Pool,
    buffer: RefCell<JobBuffer>,
    /// The `FrameJobs` of the step that is under way.
    jobs: Cell<*const c_void>,
}

impl<'p> Tasks<'p> {
    pub fn new(pool: &'p Pool) -> Self {
        Self { pool, buffer: JobBuffer::new(MOST_TASKS).into(), jobs: Cell::new(ptr::null()) }
    }

    /// A world that is made from `def` must be stepped only by [`step`](Self::step), on this very value.
    pub fn install(&self, def: &mut b2WorldDef) {
        def.workerCount = (self.pool.workers() + 1).min(MOST_WORKERS) as i32;
        def.enqueueTask = Some(enqueue);
        def.finishTask = Some(finish);
        def.userTaskContext = self.jobs.as_ptr().cast();
    }

    /// # Safety
    /// `world` must be live, and have this value installed. The value must not have moved since.
    pub unsafe fn step(&self, world: b2WorldId, seconds: f32, substeps: i32) {
        self.pool.frame_jobs(&mut self.buffer.borrow_mut(), |jobs| {
            self.jobs.set(ptr::from_ref(jobs).cast());
            // SAFETY: the caller's promise. Box2D calls back only from this thread, within this call.
            unsafe { b2World_Step(world, seconds, substeps) };
        });
    }
}

unsafe extern "C" fn enqueue(
    task: b2TaskCallback,
    data: *mut c_void,
    user: *mut c_void,
) -> *mut c_void {
    // SAFETY: `step` has just stored the pointer.
    let jobs = unsafe { *user.cast::<&FrameJobs>() };
    let task = task.expect("Box2D passes a task");
    let data = data.expose_provenance();
    // SAFETY: Box2D lets any thread run the task, and keeps its data until it has called `finish`.
    let job = move |()| unsafe { task(ptr::with_exposed_provenance_mut(data)) };
    jobs.start((), job).expect("the buffer has room for all of a step's tasks");
    // Null would tell Box2D that the task has already run.
    user
}

/// Box2D starts a task for each thread, and finishes them one by one. If a worker has the first, a
/// wait for that alone would leave this thread idle and the last unclaimed, so it waits for them all.
unsafe extern "C" fn finish(_task: *mut c_void, user: *mut c_void) {
    // SAFETY: as in `enqueue`.
    unsafe { *user.cast::<&FrameJobs>() }.wait_for_all();
}
