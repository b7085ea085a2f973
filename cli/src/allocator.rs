//! Keeps glibc's allocator from hoarding a broker's memory.
//!
//! Left alone, it gives nearly every thread an arena, and lets each keep twice the largest block that the
//! process has ever freed. Threads for the disk come and go, and one compaction's table of keys is
//! megabytes. So a broker that uses 12 MB would come to hold 100.

use std::ffi::c_int;
use std::thread::available_parallelism;

use libc::{M_ARENA_MAX, M_MMAP_THRESHOLD, M_TRIM_THRESHOLD};

/// A block of this size goes back to the kernel when it is freed. It is above that of a usual request.
const LARGE_BLOCK_BYTES: c_int = 2 << 20;
/// What an arena may keep free at its end.
const SPARE_BYTES: c_int = 4 << 20;

/// Call it before any thread is started.
#[expect(unsafe_code, reason = "glibc offers these settings to C alone")]
pub(crate) fn restrain() {
    let cores = available_parallelism().map_or(1, |cores| cores.get() as c_int);
    for (setting, value) in [
        (M_ARENA_MAX, cores),
        (M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES),
        (M_TRIM_THRESHOLD, SPARE_BYTES),
    ] {
        // SAFETY: it takes two integers, and no other thread is allocating.
        unsafe { libc::mallopt(setting, value) };
    }
}
