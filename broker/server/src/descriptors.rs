//! Shares out the process's file descriptors, so that no use of them can starve another.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// For the quorum, follower fetches, and the files that blocking threads hold for a moment.
const MAX_RESERVE: usize = 1024;

#[derive(Clone, Copy)]
pub(crate) struct Descriptors {
    pub(crate) log_files: usize,
    /// Across all Kafka listeners.
    pub(crate) connections: usize,
}

impl Descriptors {
    /// Raises the limit on open files as far as it goes, and divides it.
    pub(crate) fn claim() -> Self {
        let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
        // macOS refuses its own unlimited maximum, and the present limit then stands.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
        let limit = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize);
        let limit = limit.min(i32::MAX as usize);
        // A connection that is sending keeps its file open too, so it may count twice.
        let share = (limit - MAX_RESERVE.min(limit / 4)) / 3;
        Self { log_files: share, connections: share }
    }
}
