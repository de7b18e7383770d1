//! Records how long each node takes.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use tract_nnef::internal::*;

/// The most events that are kept, as in ONNX Runtime. The totals go on.
const MOST_EVENTS: usize = 1_000_000;

/// The type and the shape of each of some tensors.
pub type Shapes = Vec<(DatumType, TVec<usize>)>;

/// One evaluation of a node, or one run of a model.
#[derive(Debug)]
pub struct Event {
    /// The node's name and its op. A run has none.
    pub node: Option<(String, StaticName)>,
    /// The time since the recording began.
    pub start: Duration,
    /// How long it took, its bodies included.
    pub duration: Duration,
    /// The number of the requesting thread, from 0.
    pub thread: usize,
    /// Its inputs.
    pub inputs: Shapes,
    /// Its outputs.
    pub outputs: Shapes,
}

/// All that has been recorded.
#[derive(Debug, Default)]
pub struct Log {
    /// In the order in which they ended.
    pub events: Vec<Event>,
    /// For each node's name and op, its evaluations and their time without that of its bodies.
    pub totals: HashMap<(String, StaticName), (usize, Duration)>,
    /// Each thread, and the time of all its nodes so far.
    threads: Vec<(ThreadId, Duration)>,
}

/// A log that runs on any thread write to.
#[derive(Debug)]
pub struct Recording {
    began: Instant,
    log: Mutex<Log>,
}

impl Default for Recording {
    fn default() -> Self {
        Recording { began: Instant::now(), log: Mutex::default() }
    }
}

/// An event that has begun.
pub struct Span {
    thread: usize,
    counted: Duration,
    inputs: Shapes,
    start: Instant,
}

fn shapes<'v>(values: impl IntoIterator<Item = &'v TValue>) -> Shapes {
    values.into_iter().map(|value| (value.datum_type(), value.shape().into())).collect()
}

impl Recording {
    /// What it has so far.
    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Begins an event with these inputs.
    pub fn begin<'v>(&self, inputs: impl IntoIterator<Item = &'v TValue>) -> Span {
        let (id, threads) = (std::thread::current().id(), &mut self.log().threads);
        let thread = threads.iter().position(|(own, _)| *own == id).unwrap_or(threads.len());
        threads.extend((thread == threads.len()).then_some((id, Duration::ZERO)));
        Span { thread, counted: threads[thread].1, inputs: shapes(inputs), start: Instant::now() }
    }

    /// Ends the event of a node with this name and op, or of a whole run.
    pub fn end(&self, span: Span, node: Option<(String, StaticName)>, outputs: &[TValue]) {
        let Span { thread, counted, inputs, start } = span;
        let (duration, mut log) = (start.elapsed(), self.log());
        if let Some(node) = node.clone() {
            let own = duration.saturating_sub(log.threads[thread].1 - counted);
            log.threads[thread].1 += own;
            let total = log.totals.entry(node).or_default();
            *total = (total.0 + 1, total.1 + own);
        }
        if log.events.len() < MOST_EVENTS {
            let start = start - self.began;
            log.events.push(Event {
                node,
                start,
                duration,
                thread,
                inputs,
                outputs: shapes(outputs),
            });
        }
    }
}
