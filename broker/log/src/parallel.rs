//! Opening or closing many logs at once.

use std::io;

use parking_lot::Mutex;

/// Does `work` on each item, on up to `threads` threads. The results come in no particular order.
pub fn in_parallel<T: Send, R: Send>(
    items: Vec<T>,
    threads: usize,
    work: impl Fn(T) -> io::Result<R> + Sync,
) -> io::Result<Vec<R>> {
    let helpers = threads.min(items.len()).saturating_sub(1);
    let (items, results) = (Mutex::new(items.into_iter()), Mutex::new(Vec::new()));
    let drain = || {
        for result in std::iter::from_fn(|| items.lock().next()).map(&work) {
            results.lock().push(result);
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..helpers {
            scope.spawn(drain);
        }
        drain();
    });
    results.into_inner().into_iter().collect()
}
