//! Work without the GIL, on a limited number of threads, that Ctrl-C can stop.
//!
//! Every pool lives for one call, or as long as a cluster's node. Rayon's global pool is never used: its
//! threads would not survive the `fork` with which `multiprocessing` starts its workers, and the child
//! would wait for ever.

use std::num::NonZero;
use std::ops::ControlFlow;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, mpsc};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::error::Result;

/// The least time between two looks for a signal, each of which may have to wait for the GIL.
const PERIOD: Duration = Duration::from_millis(40);

/// The number of threads to use, which is never more than the number of cores. Worker pools such as
/// loky's set `OMP_NUM_THREADS` to keep libraries from oversubscribing them.
pub fn count(requested: Option<usize>) -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    let limit = requested.or_else(|| std::env::var("OMP_NUM_THREADS").ok()?.parse().ok());
    limit.filter(|&limit| limit > 0).map_or(*CORES, |limit| limit.min(*CORES))
}

pub fn pool(threads: usize) -> Result<rayon::ThreadPool> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    Ok(pool.map_err(|error| PyErr::from(std::io::Error::other(error)))?)
}

/// Releases the GIL for `work`. If a signal handler raises meanwhile, that is the result.
pub fn released<R: Send>(
    py: Python,
    work: impl FnOnce(&Arc<Signals>) -> Result<R> + Send,
) -> Result<R> {
    let signals = Arc::new(Signals {
        caller: thread::current().id(),
        last_look: Mutex::new(Instant::now()),
        raised: OnceLock::new(),
    });
    let result = py.detach(|| work(&signals));
    signals.raised.get().map_or(result, |raised| Err(raised.clone_ref(py).into()))
}

/// Runs Python's signal handlers, which only the calling thread can do, on behalf of all threads.
pub struct Signals {
    caller: ThreadId,
    last_look: Mutex<Instant>,
    raised: OnceLock<PyErr>,
}

impl Signals {
    /// Ends the work with an exception, unless it has one already.
    pub fn raise(&self, raised: PyErr) {
        self.raised.get_or_init(|| raised);
    }

    /// Breaks once a handler has raised.
    pub fn poll(&self) -> ControlFlow<()> {
        if thread::current().id() == self.caller
            && let Ok(mut last_look) = self.last_look.lock()
            && last_look.elapsed() >= PERIOD
        {
            if let Some(Err(raised)) = Python::try_attach(|py| py.check_signals()) {
                self.raise(raised);
            }
            *last_look = Instant::now();
        }
        if self.raised.get().is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// Does `work` in a pool of its own, while the calling thread looks for signals.
    pub fn in_pool<R: Send>(&self, threads: usize, work: impl FnOnce() -> R + Send) -> Result<R> {
        let pool = pool(threads)?;
        let (sender, receiver) = mpsc::channel();
        let result = pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(work())));
            loop {
                match receiver.recv_timeout(PERIOD) {
                    Err(mpsc::RecvTimeoutError::Timeout) => _ = self.poll(),
                    ended => break ended,
                }
            }
        });
        Ok(result.expect("the scope passes on a panic, so the work has sent its result"))
    }
}
