//! Waiting for a condition.

use std::fmt::Debug;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// The bound on every wait. Only a test that is going to fail comes near it.
pub const PATIENCE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Calls `attempt` until it succeeds. If it never does, its last error says how things stood.
#[track_caller]
pub fn for_ok<T, E: Debug>(what: &str, mut attempt: impl FnMut() -> Result<T, E>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt() {
            Ok(found) => return found,
            Err(state) => {
                assert!(Instant::now() < deadline, "gave up waiting for {what}: {state:?}")
            }
        }
        sleep(POLL_INTERVAL);
    }
}

/// Calls `look` until what it sees is `wanted`, and returns that.
#[track_caller]
pub fn until<T: Debug>(what: &str, mut look: impl FnMut() -> T, wanted: impl Fn(&T) -> bool) -> T {
    for_ok(what, || {
        let seen = look();
        if wanted(&seen) { Ok(seen) } else { Err(seen) }
    })
}
