//! The real file system.

use std::fs;
use std::io::{self, ErrorKind, IoSlice};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use klamm_wire::Timestamp;
use parking_lot::Mutex;
use rustix::io::Errno;
use tracing::debug;

use super::headroom::{Headroom, Space};
use super::open_files::{OpenFiles, Slot};
use super::reserve::Reserve;
use super::stall::{Activity, StallWatch};
use super::syncs::{Syncs, evict};
use super::{Disk, File, Wait};
use crate::scanner::LONG_READS;

const RESERVE: &str = "reserve";

/// Opens files when they are used, and closes them when they are idle or too many.
#[derive(Clone)]
pub struct OsDisk {
    open_files: Arc<OpenFiles>,
    activity: Arc<Activity>,
    headroom: Arc<Headroom>,
    reserve: Option<Arc<Reserve>>,
    syncs: Arc<Syncs>,
    /// The first write that the device or the file system refused for a fault of its own.
    write_fault: Arc<OnceLock<String>>,
}

impl OsDisk {
    pub fn new(max_open_files: usize) -> Self {
        Self {
            open_files: OpenFiles::new(max_open_files).into(),
            activity: Arc::default(),
            headroom: Arc::default(),
            reserve: None,
            syncs: Arc::default(),
            write_fault: Arc::default(),
        }
    }

    /// From the first record on, keeps a file in `directory` whose space it can fall back on.
    pub fn with_reserve(self, directory: &Path) -> Self {
        Self { reserve: Some(Reserve::new(directory.join(RESERVE)).into()), ..self }
    }

    /// Closes the files that have not been used since the last call.
    pub fn close_idle_files(&self) {
        self.open_files.close_idle();
    }

    pub fn watch(&self, now: Instant) -> StallWatch {
        StallWatch::new(self.activity.clone(), self.syncs.clone(), now)
    }

    /// Fails once a write has met a broken disk. The logs are sound all the same.
    pub fn check_writes(&self) -> io::Result<()> {
        self.write_fault.get().map_or(Ok(()), |fault| Err(io::Error::other(fault.clone())))
    }

    pub fn space(&self, directory: &Path) -> io::Result<Space> {
        self.run(directory, || Space::of(directory))
    }

    /// Runs an operation under the stall watch, and names the path in its error.
    fn run<T>(&self, path: &Path, operation: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let named = |kind, error| io::Error::new(kind, format!("{}: {error}", path.display()));
        self.activity.during(operation).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => error,
            ErrorKind::QuotaExceeded => named(ErrorKind::StorageFull, error),
            kind => named(kind, error),
        })
    }

    /// Runs an operation that may need blocks, and again with each piece of the reserve while the
    /// disk is full.
    fn grow<T>(&self, path: &Path, operation: impl Fn() -> io::Result<T>) -> io::Result<T> {
        let note_fault = |error: &io::Error| {
            const FAULTS: [Errno; 7] = [
                Errno::IO,
                Errno::ROFS,
                Errno::ACCESS,
                Errno::PERM,
                Errno::STALE,
                Errno::NXIO,
                Errno::NODEV,
            ];
            if Errno::from_io_error(error).is_some_and(|errno| FAULTS.contains(&errno)) {
                self.write_fault.get_or_init(|| format!("{}: {error}", path.display()));
            }
        };
        loop {
            match self.run(path, || operation().inspect_err(note_fault)) {
                Err(error) if error.kind() == ErrorKind::StorageFull => {
                    self.headroom.revoke_credit();
                    if !self
                        .activity
                        .during(|| self.reserve.as_deref().is_some_and(Reserve::release))
                    {
                        return Err(error);
                    }
                }
                outcome => return outcome,
            }
        }
    }

    fn measure(&self, directory: &Path) -> io::Result<Space> {
        let space = Space::of(directory)?;
        let replenished =
            self.reserve.as_ref().map_or(Ok(space), |reserve| reserve.replenish(space));
        // Not every file system can set blocks aside.
        Ok(replenished.inspect_err(|error| debug!("no reserve: {error}")).unwrap_or(space))
    }
}

impl Disk for OsDisk {
    fn file(&self, path: &Path) -> Arc<dyn File> {
        Arc::new(OsFile {
            disk: self.clone(),
            path: path.to_owned(),
            slot: Arc::default(),
            syncing: Mutex::default(),
        })
    }

    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        self.grow(path, || fs::File::create(path))?;
        Ok(self.file(path))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.grow(from, || fs::rename(from, to))
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<String>> {
        let name =
            |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
        self.run(directory, || fs::read_dir(directory)?.map(name).collect())
    }

    fn create_directory(&self, directory: &Path) -> io::Result<()> {
        self.grow(directory, || fs::create_dir(directory))
    }

    fn remove_directory(&self, directory: &Path) -> io::Result<()> {
        // File by file, so that a large directory does not look like a stall.
        for name in self.list(directory)? {
            self.file(&directory.join(name)).remove()?;
        }
        self.run(directory, || fs::remove_dir(directory))
    }

    fn sync_directory(&self, directory: &Path) -> io::Result<()> {
        let handle = self.run(directory, || fs::File::open(directory))?;
        self.activity.during(|| self.syncs.run(directory, &handle, fs::File::sync_all))
    }

    fn claim_space(&self, directory: &Path, bytes: usize) -> io::Result<()> {
        self.headroom.claim(bytes as u64, || self.run(directory, || self.measure(directory)))
    }

    fn claim_headroom(&self, directory: &Path, bytes: usize) -> io::Result<()> {
        let space = self.run(directory, || self.measure(directory))?;
        let has_room = space.free >= space.headroom() / 2 + bytes as u64;
        if has_room { Ok(()) } else { Err(io::ErrorKind::StorageFull.into()) }
    }
}

struct OsFile {
    disk: OsDisk,
    path: PathBuf,
    slot: Arc<Mutex<Slot>>,
    /// Of two fsyncs at once on one descriptor, only one would hear of a failure.
    syncing: Mutex<()>,
}

impl OsFile {
    fn open(&self, wait: Wait) -> io::Result<Arc<fs::File>> {
        let mut slot = self.slot.lock();
        slot.used = true;
        match &slot.descriptor {
            Some(descriptor) => return Ok(descriptor.clone()),
            None if slot.retired => return Err(ErrorKind::NotFound.into()),
            None if wait == Wait::No => return Err(ErrorKind::WouldBlock.into()),
            None => {}
        }
        let descriptor = Arc::new(fs::File::options().read(true).write(true).open(&self.path)?);
        slot.descriptor = Some(descriptor.clone());
        drop(slot);
        self.disk.open_files.admit(&self.slot);
        Ok(descriptor)
    }

    fn with_open<T>(
        &self,
        wait: Wait,
        operation: impl FnOnce(&fs::File) -> io::Result<T>,
    ) -> io::Result<T> {
        self.disk.run(&self.path, || operation(self.open(wait)?.as_ref()))
    }
}

impl File for OsFile {
    fn path(&self) -> &Path {
        &self.path
    }

    fn stat(&self) -> io::Result<(u64, Timestamp)> {
        let metadata = self.with_open(Wait::Yes, fs::File::metadata)?;
        Ok((metadata.len(), metadata.modified()?.into()))
    }

    fn read_at(&self, buffer: &mut [u8], position: u64, wait: Wait) -> io::Result<()> {
        // So much is read by long work: compaction, checks, loading, cold fetches. A scheduler would let
        // it run for milliseconds before a request that has just come, so each step offers the core.
        if wait == Wait::Yes && buffer.len() >= LONG_READS {
            std::thread::yield_now();
        }
        self.with_open(wait, |file| match wait {
            Wait::Yes => file.read_exact_at(buffer, position),
            Wait::No => read_cached(file, buffer, position),
        })
    }

    fn write_at(&self, head: &[u8], body: &[u8], position: u64) -> io::Result<()> {
        self.disk.grow(&self.path, || {
            let (file, mut position) = (self.open(Wait::Yes)?, position);
            let mut unwritten = &mut [IoSlice::new(head), IoSlice::new(body)][..];
            IoSlice::advance_slices(&mut unwritten, 0);
            while !unwritten.is_empty() {
                let written =
                    rustix::io::retry_on_intr(|| rustix::io::pwritev(&file, unwritten, position))?;
                if written == 0 {
                    return Err(ErrorKind::WriteZero.into());
                }
                IoSlice::advance_slices(&mut unwritten, written);
                position += written as u64;
            }
            Ok(())
        })
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.with_open(Wait::Yes, |file| file.set_len(size))
    }

    fn sync(&self) -> io::Result<()> {
        let file = match self.descriptor() {
            Err(error) if error.kind() == ErrorKind::NotFound && self.slot.lock().retired => {
                return Ok(());
            }
            file => file?,
        };
        let (OsDisk { activity, syncs, .. }, _turn) = (&self.disk, self.syncing.lock());
        activity.during(|| syncs.run(&self.path, &file, fs::File::sync_data))
    }

    fn reload(&self) -> io::Result<()> {
        // Dirty pages would stay, and so would whatever shares a page with them.
        self.sync()?;
        self.with_open(Wait::Yes, evict)
    }

    fn remove(&self) -> io::Result<()> {
        if std::mem::replace(&mut self.slot.lock().retired, true) {
            return Ok(());
        }
        match self.disk.run(&self.path, || fs::remove_file(&self.path)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    fn retire(&self) {
        self.slot.lock().retired = true;
    }

    fn descriptor(&self) -> io::Result<Arc<fs::File>> {
        self.disk.run(&self.path, || self.open(Wait::Yes))
    }
}

/// Any failure reads as `WouldBlock`: the read that then waits will meet a real one again.
#[cfg(target_os = "linux")]
fn read_cached(file: &fs::File, buffer: &mut [u8], position: u64) -> io::Result<()> {
    let (wanted, buffers) = (buffer.len(), &mut [io::IoSliceMut::new(buffer)]);
    match rustix::io::preadv2(file, buffers, position, rustix::io::ReadWriteFlags::NOWAIT) {
        Ok(read) if read == wanted => Ok(()),
        _ => Err(ErrorKind::WouldBlock.into()),
    }
}

/// Only Linux can say whether a read would wait.
#[cfg(not(target_os = "linux"))]
fn read_cached(_: &fs::File, _: &mut [u8], _: u64) -> io::Result<()> {
    Err(ErrorKind::WouldBlock.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_beyond_the_limit_are_closed_and_still_work() {
        let (directory, disk) = (tempfile::tempdir().unwrap(), OsDisk::new(2));
        let files: Vec<_> = (0..10)
            .map(|number| disk.create(&directory.path().join(number.to_string())).unwrap())
            .collect();
        let mut descriptors = Vec::new();
        for (number, file) in (0..).zip(&files) {
            file.write_at(&[number], &[], 0).unwrap();
            descriptors.push(Arc::downgrade(&file.descriptor().unwrap()));
        }
        let open = || descriptors.iter().filter(|descriptor| descriptor.strong_count() > 0).count();
        assert_eq!(open(), 2);
        disk.close_idle_files();
        disk.close_idle_files();
        assert_eq!(open(), 0);

        let mut byte = [0];
        files[3].read_at(&mut byte, 0, Wait::Yes).unwrap();
        assert_eq!(byte, [3]);
    }

    #[test]
    fn a_retired_handle_never_reaches_the_file_that_took_its_path() {
        let (directory, disk) = (tempfile::tempdir().unwrap(), OsDisk::new(2));
        let path = directory.path().join("file");
        let old = disk.create(&path).unwrap();
        old.remove().unwrap();
        disk.create(&path).unwrap().write_at(b"new", &[], 0).unwrap();

        assert_eq!(old.read_at(&mut [0; 3], 0, Wait::Yes).unwrap_err().kind(), ErrorKind::NotFound);
        old.remove().unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"new");
    }
}
