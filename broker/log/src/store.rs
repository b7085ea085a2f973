//! The logs of one data directory, and what is saved about them as a whole.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use klamm_config::TopicConfig;
use klamm_wire::{BrokerEpoch, Offset, PartitionId, Timestamp, topic_name};
use parking_lot::Mutex;
use tracing::error;

use crate::layout::{Folder, LOG};
use crate::{Disk, Log};

/// Every log's [`Position`], saved now and then.
const CHECKPOINT: &str = "checkpoint";
/// The same at a clean stop, after the broker's epoch. It is there only while no log has changed.
const CLEAN_STOP: &str = "clean-stop";
/// Ends the name of a directory that is to be deleted.
const DELETED: &str = "-delete";

/// How far one log had come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub start: Offset,
    pub high_watermark: Offset,
    pub end: Offset,
}

type Positions = BTreeMap<PartitionId, Position>;

/// What a data directory holds when a node starts.
pub struct Recovered {
    /// Each log, with its last saved high watermark.
    pub logs: Vec<(Log, Offset)>,
    /// The broker's epoch, if it stopped cleanly.
    pub clean_stop: Option<BrokerEpoch>,
    /// The logs that are missing, or shorter than at that stop.
    pub damaged: Vec<PartitionId>,
}

pub struct Store {
    disk: Arc<dyn Disk>,
    path: PathBuf,
}

impl Store {
    pub fn new(disk: Arc<dyn Disk>, path: &Path) -> Self {
        Self { disk, path: path.to_owned() }
    }

    /// Opens every log, `threads` at a time. They have `config` until their topics' own are known.
    pub fn recover(
        &self,
        config: TopicConfig,
        threads: usize,
        now: Timestamp,
    ) -> io::Result<Recovered> {
        let clean_stop =
            self.read(CLEAN_STOP)?.and_then(|(epoch, positions)| Some((epoch?, positions)));
        let (clean_stop, positions) = match clean_stop {
            Some((epoch, positions)) => (Some(epoch), positions),
            None => (None, self.read(CHECKPOINT)?.unwrap_or_default().1),
        };
        let opened = in_parallel(self.disk.list(&self.path)?, threads, |name| {
            let log = self.open(&name, config, now)?;
            log.iter().filter(|_| clean_stop.is_none()).try_for_each(Log::sync_after_crash)?;
            Ok(log)
        })?;

        let mut unaccounted =
            if clean_stop.is_some() { positions.clone() } else { Positions::new() };
        let mut logs = Vec::new();
        for mut log in opened.into_iter().flatten() {
            let position = positions.get(&log.id()).copied().unwrap_or_default();
            if log.end() >= position.end && log.start() <= position.start {
                unaccounted.remove(&log.id());
            }
            log.raise_start(position.start);
            let high_watermark = position.high_watermark.clamp(log.start(), log.end());
            logs.push((log, high_watermark));
        }
        unaccounted.retain(|_, position| position.end > Offset(0));
        Ok(Recovered { logs, clean_stop, damaged: unaccounted.into_keys().collect() })
    }

    /// `None` if `name` is not a log's.
    fn open(&self, name: &str, config: TopicConfig, now: Timestamp) -> io::Result<Option<Log>> {
        let parts = name.rsplit_once('-').filter(|(topic, _)| topic_name::validate(topic).is_ok());
        let Some(index) = parts.and_then(|(_, index)| index.parse().ok()) else { return Ok(None) };
        let folder = self.folder(name);
        if let Some(topic) = folder.read_topic_id()? {
            return Log::open(folder, PartitionId { topic, index }, config, now).map(Some);
        }
        let size = |base| Ok(self.disk.file(&folder.numbered(base, LOG)).stat()?.0);
        if folder.offsets(LOG)?.into_iter().map(size).sum::<io::Result<u64>>()? == 0 {
            self.disk.remove_directory(&folder.path)?;
        } else {
            let aside = self.path.join(format!("{name:.200}.{now}-stray"));
            error!(log = name, moved_to = %aside.display(), "the log's partition.metadata is missing or damaged");
            self.disk.rename(&folder.path, &aside)?;
        }
        Ok(None)
    }

    /// Makes an empty log. Any earlier one of that name must have been [deleted](Self::delete).
    pub fn create(&self, topic: &str, id: PartitionId, config: TopicConfig) -> io::Result<Log> {
        let folder = self.folder(&format!("{topic}-{}", id.index));
        self.disk.create_directory(&folder.path)?;
        Log::create(folder, id, config)
    }

    /// Frees a log's name at once; [`empty_trash`](Self::empty_trash) frees its space. The log must
    /// not be used again.
    pub fn delete(&self, log: &mut Log) -> io::Result<()> {
        log.move_to(&self.path.join(format!("{}{DELETED}", log.id())))
    }

    pub fn empty_trash(&self) -> io::Result<()> {
        let mut deleted =
            self.disk.list(&self.path)?.into_iter().filter(|name| name.ends_with(DELETED));
        deleted.try_for_each(|name| self.disk.remove_directory(&self.path.join(name)))
    }

    pub fn save_positions(&self, positions: &Positions) -> io::Result<()> {
        self.write(CHECKPOINT, None, positions)
    }

    /// Call it only after every log's last flush.
    pub fn mark_clean_stop(&self, epoch: BrokerEpoch, positions: &Positions) -> io::Result<()> {
        self.save_positions(positions)?;
        self.write(CLEAN_STOP, Some(epoch), positions)
    }

    /// Call it before the first write to any log.
    pub fn unmark_clean_stop(&self) -> io::Result<()> {
        self.disk.file(&self.path.join(CLEAN_STOP)).remove()?;
        self.disk.sync_directory(&self.path)
    }

    fn folder(&self, name: &str) -> Folder {
        Folder { disk: self.disk.clone(), path: self.path.join(name).into() }
    }

    /// A line with the format's version, the epoch and the number of logs; then a line for each log.
    fn write(
        &self,
        name: &str,
        epoch: Option<BrokerEpoch>,
        positions: &Positions,
    ) -> io::Result<()> {
        let mut text = format!("0 {} {}\n", BrokerEpoch::to_wire(epoch), positions.len());
        for (PartitionId { topic, index }, Position { start, high_watermark, end }) in positions {
            let _infallible = writeln!(text, "{topic} {index} {start} {high_watermark} {end}");
        }
        self.disk.replace(&self.path.join(name), text.as_bytes())?;
        self.disk.sync_directory(&self.path)
    }

    /// `None` if the file is missing or damaged. Either only makes the node more careful.
    fn read(&self, name: &str) -> io::Result<Option<(Option<BrokerEpoch>, Positions)>> {
        let position = |line: &str| {
            let [topic, index, start, high_watermark, end] =
                line.split(' ').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let offset = |text: &str| text.parse().ok().map(Offset);
            let position = Position {
                start: offset(start)?,
                high_watermark: offset(high_watermark)?,
                end: offset(end)?,
            };
            Some((PartitionId { topic: topic.parse().ok()?, index: index.parse().ok()? }, position))
        };
        Ok(self.disk.read(&self.path.join(name))?.and_then(|bytes| {
            let mut lines =
                str::from_utf8(&bytes).ok()?.strip_prefix("0 ")?.strip_suffix('\n')?.lines();
            let (epoch, count) = lines.next()?.split_once(' ')?;
            let positions: Positions = lines.map(position).collect::<Option<_>>()?;
            (count.parse() == Ok(positions.len()))
                .then_some((BrokerEpoch::from_wire(epoch.parse().ok()?), positions))
        }))
    }
}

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
