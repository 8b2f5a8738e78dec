//! Running jobs on threads that live for one call, so that none is left over at a `fork()`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::Engine;
use crate::Error;

/// Work of fewer numbers than this ends within milliseconds, and is done on the calling thread.
const SMALL: usize = 1 << 17;
const POLL: Duration = Duration::from_millis(20);

/// Jobs that workers share.
pub(super) struct Queue<I> {
    jobs: Mutex<I>,
    stopped: AtomicBool,
}

impl<I: Iterator> Queue<I> {
    pub fn next(&self) -> Option<I::Item> {
        self.jobs.lock().unwrap_or_else(PoisonError::into_inner).next().filter(|_| !self.is_stopped())
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }
}

impl Engine<'_> {
    /// Runs `worker` on each thread and returns what each gave. The calling thread watches for an interrupt.
    pub(super) fn share<I: ExactSizeIterator + Send, R: Send>(
        &self,
        jobs: I,
        numbers: usize,
        worker: impl Fn(&Queue<I>) -> R + Sync,
    ) -> Result<Vec<R>, Error> {
        let count = jobs.len();
        let queue = Queue { jobs: Mutex::new(jobs), stopped: AtomicBool::new(false) };
        if numbers < SMALL {
            return Ok(vec![worker(&queue)]);
        }
        let threads = self.threads.or_else(|| std::thread::available_parallelism().ok());
        let (sender, receiver) = channel();
        let mut results = Vec::new();
        std::thread::scope(|scope| {
            for sender in vec![sender; threads.map_or(1, usize::from).min(count)] {
                let (worker, queue) = (&worker, &queue);
                scope.spawn(move || sender.send(worker(queue)));
            }
            loop {
                match receiver.recv_timeout(POLL) {
                    Ok(result) => results.push(result),
                    Err(RecvTimeoutError::Disconnected) => break,
                    Err(RecvTimeoutError::Timeout) => {
                        if !queue.is_stopped() && self.interrupted.is_some_and(|interrupted| interrupted()) {
                            queue.stopped.store(true, Ordering::Relaxed);
                        }
                    }
                }
            }
        });
        if queue.is_stopped() { Err(Error::Interrupted) } else { Ok(results) }
    }
}
