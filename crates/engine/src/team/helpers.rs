//! The threads that help a request. Waking one takes as long as many ops do, so after an op a helper
//! looks out for the next for a while. It leaves at once when other requests need its core.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use rayon_core::ThreadPool;
use tract_nnef::internal::*;

use super::SHARED_FROM;
use crate::errors::guarded;
use crate::fork::{self, HELPERS};

/// How long a helper waits for the next op.
const PATIENCE: Duration = Duration::from_micros(500);

/// After this long it goes back to the pool and queues itself again. Its thread may have been in the middle of
/// one of tract's ops, for another request, when it took up the help.
const LONGEST_STAY: Duration = Duration::from_millis(2);

/// The number of requests and helpers that may run at once, with a pool of this size.
fn room(pool: usize) -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    pool.max(*CORES)
}

fn running() -> usize {
    fork::busy_threads().max(1) + HELPERS.load(Relaxed)
}

/// One thread's part in an op, given its number in the team.
type Job<'a> = &'a (dyn Fn(usize) + Sync);

/// What a requesting thread and its helpers share.
#[derive(Default)]
struct Team {
    /// The pool's address, and the generation of the process.
    home: (usize, u64),
    /// The current job, or null. It lives until `working` is 0.
    job: AtomicPtr<Job<'static>>,
    jobs: AtomicUsize,
    working: AtomicUsize,
    /// For each helper, whether it is there.
    seats: Vec<AtomicBool>,
}

thread_local! {
    /// This thread's team. A method's arguments have no place for it, as they have none for tract's executor.
    static TEAM: RefCell<Arc<Team>> = RefCell::default();
}

pub(super) fn share(
    pool: &Arc<ThreadPool>,
    tasks: usize,
    multiplications: usize,
    work: &(dyn Fn(Range<usize>) -> TractResult<()> + Sync),
) -> TractResult<()> {
    let (home, size) = ((Arc::as_ptr(pool).addr(), fork::generation()), pool.current_num_threads());
    let team = TEAM.with_borrow_mut(|team| {
        if team.home != home || team.seats.len() + 1 != size {
            *team = Arc::new(Team {
                home,
                seats: (1..size).map(|_| false.into()).collect(),
                ..Team::default()
            });
        }
        team.clone()
    });
    let threads = size.min(tasks).min(2 * multiplications / SHARED_FROM);
    if !team.job.load(Relaxed).is_null() || !team.gather(pool, threads - 1) {
        return work(0..tasks);
    }
    // Each thread starts with pieces of its own, whose memory it may have from the last op, and then takes over others.
    let count = tasks.min(threads * (multiplications / threads / (8 * SHARED_FROM)).clamp(1, 6));
    let taken = Vec::from_iter((0..count).map(|_| AtomicBool::new(false)));
    let (failure, set) = (Mutex::new(Ok(())), tract_random_kernels::internal::current_set());
    team.run(&|member| {
        let first = (member * count / threads).min(count);
        let others = (0..first).rev().chain((first..count).rev());
        let own = first..((member + 1) * count / threads).min(count);
        let mut free = own.chain(others).filter(|&piece| !taken[piece].swap(true, Relaxed));
        let done = set.scope(|| {
            guarded(|| {
                free.try_for_each(|piece| work(piece * tasks / count..(piece + 1) * tasks / count))
            })
        });
        if done.is_err() {
            *failure.lock().expect("no holder panics") = done;
        }
    });
    failure.into_inner().expect("no holder panics")
}

impl Team {
    /// Calls for this many helpers, as far as there are cores for them. Tells whether there is any.
    fn gather(self: &Arc<Self>, pool: &ThreadPool, wanted: usize) -> bool {
        let room = room(pool.current_num_threads());
        for (seat, is_there) in self.seats.iter().enumerate().take(wanted) {
            if !is_there.load(Relaxed) && running() < room {
                is_there.store(true, SeqCst);
                HELPERS.fetch_add(1, SeqCst);
                let team = self.clone();
                pool.spawn(move || team.help(seat, room));
            }
        }
        self.seats.iter().any(|is_there| is_there.load(Relaxed))
    }

    /// Does the job here and on every helper that comes in time. The job must not panic.
    fn run(&self, job: Job) {
        self.job.store((&raw const job).cast_mut().cast(), SeqCst);
        self.jobs.fetch_add(1, SeqCst);
        job(0);
        self.job.store(std::ptr::null_mut(), SeqCst);
        let mut wait = Wait::default();
        while self.working.load(SeqCst) > 0 {
            wait.a_little();
        }
    }

    fn help(self: Arc<Self>, seat: usize, room: usize) {
        let arrival = Instant::now();
        let (mut seen, mut idle_since, mut wait) = (0, arrival, Wait::default());
        while running() <= room {
            let jobs = self.jobs.load(SeqCst);
            if std::mem::replace(&mut seen, jobs) != jobs {
                self.working.fetch_add(1, SeqCst);
                // SAFETY: `run` keeps the job alive until it has taken it away and nobody is working.
                if let Some(job) = unsafe { self.job.load(SeqCst).as_ref() } {
                    job(seat + 1);
                }
                self.working.fetch_sub(1, SeqCst);
                (idle_since, wait) = (Instant::now(), Wait::default());
                if idle_since - arrival > LONGEST_STAY {
                    return rayon_core::spawn(move || self.help(seat, room));
                }
            } else if wait.a_little() {
                // tract's own ops and the samplers give their work to the pool itself.
                rayon_core::yield_now();
                if idle_since.elapsed() > PATIENCE {
                    break;
                }
            }
        }
        HELPERS.fetch_sub(1, SeqCst);
        self.seats[seat].store(false, SeqCst);
    }
}

#[derive(Default)]
struct Wait(usize);

impl Wait {
    /// Spins. Now and then it offers the core to other threads instead, and says so.
    fn a_little(&mut self) -> bool {
        self.0 += 1;
        let yields = self.0.is_multiple_of(256);
        if yields {
            std::thread::yield_now()
        } else {
            std::hint::spin_loop()
        }
        yields
    }
}
