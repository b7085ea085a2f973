//! A cluster's topics, and their files.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use klamm_client::{ConfigResource, TopicDescription};
use rustix::fs::{Advice, fadvise};

use super::Cluster;

/// Both systems give a directory this suffix before they delete it.
const DOOMED: &str = "-delete";

#[derive(Clone, Copy, Default)]
pub(crate) struct NewTopic {
    pub(crate) partitions: i32,
    /// `None` for one on every broker.
    pub(crate) replicas: Option<i16>,
    pub(crate) config: &'static [(&'static str, &'static str)],
}

impl From<i32> for NewTopic {
    fn from(partitions: i32) -> Self {
        Self { partitions, ..Self::default() }
    }
}

impl Cluster {
    pub(crate) fn create_topic(&mut self, topic: impl Into<NewTopic>) -> Result<TopicDescription> {
        self.create_topics(1, topic.into())?.pop().context("no topic")
    }

    /// Asks for one after another, and returns once every broker knows of them all.
    pub(crate) fn create_topics(
        &mut self,
        count: usize,
        NewTopic { partitions, replicas, config }: NewTopic,
    ) -> Result<Vec<TopicDescription>> {
        let numbers = self.topics_created..self.topics_created + count;
        self.topics_created = numbers.end;
        let names = Vec::from_iter(numbers.map(|number| format!("bench{number:06}")));
        let config = config.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        for name in &names {
            self.ask(async |admin| {
                admin.create_topic(name, Some(partitions), replicas, &config).await
            })?;
        }
        self.wait_until("new topics", |cluster| {
            let mut topics = cluster.describe_if_healthy()?.topics;
            topics.retain(|topic| names.binary_search(&topic.name).is_ok());
            ensure!(topics.len() == count, "only {} are listed", topics.len());
            Ok(topics)
        })
    }

    pub(crate) fn configure(&self, topic: &TopicDescription, key: &str, value: &str) -> Result<()> {
        let change = [(key.into(), Some(value.into()))].into();
        self.ask(async |admin| {
            admin.alter_config(ConfigResource::Topic(&topic.name), &change).await
        })
    }

    /// Waits for the files to go too, so that no later workload is charged for that.
    pub(crate) fn delete_topic(&mut self, topic: &TopicDescription) -> Result<()> {
        self.ask(async |admin| admin.delete_topic(topic.id).await)?;
        self.wait_until("a topic's deletion", |cluster| {
            let left =
                cluster.logs(|name| name.starts_with(&topic.name) || name.ends_with(DOOMED))?;
            ensure!(left.is_empty(), "{left:?} are still there");
            Ok(())
        })
    }

    /// Writes a topic's records to the disk, and takes them out of the page cache.
    pub(crate) fn evict(&self, topic: &TopicDescription) -> Result<()> {
        for segment in self.segments(topic)? {
            let file = File::open(segment)?;
            file.sync_data()?;
            fadvise(file, 0, None, Advice::DontNeed)?;
        }
        Ok(())
    }

    /// What the segments of all its replicas take.
    pub(crate) fn stored_bytes(&self, topic: &TopicDescription) -> Result<u64> {
        // One may be replaced meanwhile.
        let sizes = self.segments(topic)?.into_iter().filter_map(|path| path.metadata().ok());
        Ok(sizes.map(|file| file.len()).sum())
    }

    fn segments(&self, topic: &TopicDescription) -> io::Result<Vec<PathBuf>> {
        entries(self.logs(|name| name.starts_with(&topic.name))?, |name| name.ends_with(".log"))
    }

    fn logs(&self, is_wanted: impl Fn(&str) -> bool) -> io::Result<Vec<PathBuf>> {
        entries(self.nodes.values().map(super::Node::data), is_wanted)
    }
}

fn entries(
    directories: impl IntoIterator<Item = PathBuf>,
    is_wanted: impl Fn(&str) -> bool,
) -> io::Result<Vec<PathBuf>> {
    let mut wanted = Vec::new();
    for directory in directories {
        for entry in fs::read_dir(directory)? {
            let entry = entry?;
            wanted.extend(is_wanted(&entry.file_name().to_string_lossy()).then(|| entry.path()));
        }
    }
    Ok(wanted)
}
