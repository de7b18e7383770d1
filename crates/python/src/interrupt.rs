//! Lets Ctrl-C and `RunOptions.terminate` end a run that does not hold the GIL.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

/// Taking the GIL can mean waiting 5 ms for another thread, so it is done rarely.
const INTERVAL: Duration = Duration::from_millis(100);
/// Reading the clock takes a tenth of the time of a small node, so it is done once in this many.
const NODES_PER_READING: u32 = 8;

pub(crate) struct Interrupt {
    run_options: Option<Py<PyAny>>,
    questions: AtomicU32,
    last_look: Mutex<Instant>,
    raised: Mutex<Option<PyErr>>,
}

impl Interrupt {
    pub(crate) fn new(run_options: Option<Py<PyAny>>) -> Self {
        Interrupt {
            run_options,
            questions: 0.into(),
            last_look: Instant::now().into(),
            raised: None.into(),
        }
    }

    /// Whether the run is to end.
    pub(crate) fn is_due(&self) -> bool {
        if !self.questions.fetch_add(1, Ordering::Relaxed).is_multiple_of(NODES_PER_READING) {
            return false;
        }
        let mut last_look = self.last_look.lock().expect("no holder panics");
        if last_look.elapsed() < INTERVAL {
            return false;
        }
        let is_due = Python::try_attach(|py| {
            self.look(py).unwrap_or_else(|error| {
                *self.raised.lock().expect("no holder panics") = Some(error);
                true
            })
        });
        *last_look = Instant::now();
        is_due.unwrap_or(false)
    }

    fn look(&self, py: Python) -> PyResult<bool> {
        py.check_signals()?;
        self.run_options
            .as_ref()
            .map_or(Ok(false), |options| options.getattr(py, "terminate")?.is_truthy(py))
    }

    /// What a signal handler raised, such as `KeyboardInterrupt`.
    pub(crate) fn take_raised(&self) -> Option<PyErr> {
        self.raised.lock().expect("no holder panics").take()
    }
}
