//! Keeps a forked child from waiting for its parent's threads.
//!
//! The child inherits rayon's global pool, but none of its workers. A thread that belongs to a pool uses that one
//! instead, so each of the child's calling threads is made the only member of its own.

use std::ffi::c_int;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static IS_CHILD: AtomicBool = AtomicBool::new(false);

type Handler = Option<extern "C" fn()>;

// SAFETY: this is POSIX's declaration. The C library drops the handlers when this library is unloaded.
unsafe extern "C" {
    safe fn pthread_atfork(prepare: Handler, parent: Handler, child: Handler) -> c_int;
}

extern "C" fn note_fork() {
    IS_CHILD.store(true, Relaxed);
}

/// To be called before any work.
pub(crate) fn leave_inherited_pool() {
    static WATCH: Once = Once::new();
    WATCH.call_once(|| _ = pthread_atfork(None, None, Some(note_fork)));
    if IS_CHILD.load(Relaxed) && rayon::current_thread_index().is_none() {
        // The thread stays a member for life, so the pool must outlive it.
        std::mem::forget(
            rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build(),
        );
    }
}
