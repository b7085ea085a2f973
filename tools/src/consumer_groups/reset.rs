//! `klamm consumer-groups --reset-offsets`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, bail, ensure};
use clap::ArgGroup;
use futures::{StreamExt, stream};
use itertools::Itertools;
use klamm_client::{Admin, TopicPartition};
use klamm_wire::messages::offset_spec::{EARLIEST, LATEST};
use klamm_wire::{Offset, Timestamp};
use serde::Serialize;

use super::offset_file::{self, OffsetsByGroup};
use super::{CONCURRENT_GROUPS, Options, scope};
use crate::frame::{Named, Table, USUAL, Width, iso_duration, progress_bar, read_text};

type Offsets = BTreeMap<TopicPartition, Offset>;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("target"))]
#[group(conflicts_with_all = ["list", "describe", "delete", "delete_offsets"])]
pub(super) struct Flags {
    /// Reset to this offset.
    #[arg(long, value_name = "OFFSET", group = "target", allow_negative_numbers = true)]
    to_offset: Option<i64>,
    /// Reset to the first record.
    #[arg(long, group = "target")]
    to_earliest: bool,
    /// Reset to the end.
    #[arg(long, group = "target")]
    to_latest: bool,
    /// Keep the offsets. With --export, this saves them.
    #[arg(long, group = "target")]
    to_current: bool,
    /// Move the offsets by this many records, forwards or backwards.
    #[arg(long, value_name = "COUNT", group = "target", allow_negative_numbers = true)]
    shift_by: Option<i64>,
    /// Reset to the first record from this time on, such as 2030-01-31T09:00:00.000. That is UTC,
    /// unless it ends with an offset.
    #[arg(long, value_name = "TIME", group = "target", value_parser = datetime)]
    to_datetime: Option<Timestamp>,
    /// Reset to the first record from this long ago on, such as PT1H30M.
    #[arg(long, value_name = "DURATION", group = "target", value_parser = iso_duration)]
    by_duration: Option<Duration>,
    /// Reset to the offsets in a file that --export wrote.
    #[arg(long, value_name = "FILE", group = "target")]
    from_file: Option<PathBuf>,

    /// Make the reset.
    #[arg(long)]
    execute: bool,
    /// Only show the reset, which is the default.
    #[arg(long, conflicts_with = "execute")]
    dry_run: bool,
    /// Print the offsets as CSV.
    #[arg(long)]
    export: bool,
}

/// Where offsets go, in which partitions.
enum Reset {
    File(OffsetsByGroup),
    /// `None` is those in which a group has an offset.
    Rule(Rule, Option<BTreeSet<TopicPartition>>),
}

#[derive(Clone, Copy)]
enum Rule {
    Offset(Offset),
    Current,
    Shift(i64),
    /// A time, or an `offset_spec`.
    Listed(i64),
}

#[derive(Serialize)]
struct Report {
    executed: bool,
    offsets: Vec<NewOffset>,
    /// The text, if it is to be CSV.
    #[serde(skip)]
    export: Option<String>,
}

#[derive(Serialize)]
struct NewOffset {
    group: String,
    #[serde(flatten)]
    name: Named,
    offset: i64,
}

pub(super) async fn run(
    admin: &Admin,
    groups: Vec<String>,
    options: &Options,
) -> anyhow::Result<()> {
    let flags = &options.reset;
    let only_group = options.group.iter().all_equal_value().ok().map(String::as_str);
    let reset = Reset::read(admin, options, only_group).await?;
    if !flags.execute && !flags.dry_run {
        tracing::warn!("nothing is changed without --execute");
    }

    let progress = progress_bar(groups.len() as u64, "groups");
    let resets = stream::iter(groups).map(async |group| {
        let outcome = reset.apply(admin, &group, flags.execute).await;
        progress.inc(1);
        let offsets =
            outcome.map_err(|error| format!("cannot reset group '{group}': {error:#}"))?;
        Ok::<_, String>(Vec::from_iter(offsets.iter().map(|(partition, offset)| NewOffset {
            group: group.clone(),
            name: partition.into(),
            offset: offset.0,
        })))
    });
    let outcomes: Vec<_> = resets.buffered(CONCURRENT_GROUPS).collect().await;
    progress.finish_and_clear();
    let (offsets, failures): (Vec<_>, Vec<_>) = outcomes.into_iter().partition_result();
    let offsets = Vec::from_iter(offsets.into_iter().flatten());

    let rows = offsets.iter().map(|NewOffset { group, name, offset }| {
        let group = only_group.is_none().then(|| group.clone());
        let rest = [name.topic.clone(), name.partition.to_string(), offset.to_string()];
        group.into_iter().chain(rest).collect()
    });
    let export = flags.export.then(|| offset_file::format(rows)).transpose()?;
    options.output.finish(&Report { executed: flags.execute, offsets, export }, &failures)
}

impl Reset {
    async fn read(
        admin: &Admin,
        options: &Options,
        only_group: Option<&str>,
    ) -> anyhow::Result<Self> {
        let rule = match options.reset {
            Flags { from_file: Some(ref path), .. } => {
                if !options.topic.is_empty() {
                    tracing::warn!("--topic has no effect: the file names the partitions");
                }
                let offsets = offset_file::parse(&read_text(path)?, only_group);
                return Ok(Self::File(offsets.with_context(|| path.display().to_string())?));
            }
            Flags { to_offset: Some(offset), .. } => Rule::Offset(Offset(offset)),
            Flags { shift_by: Some(records), .. } => Rule::Shift(records),
            Flags { to_datetime: Some(time), .. } => Rule::Listed(time.0),
            Flags { by_duration: Some(age), .. } => {
                let time = SystemTime::now().checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH);
                Rule::Listed(Timestamp::from(time).0)
            }
            Flags { to_earliest: true, .. } => Rule::Listed(EARLIEST),
            Flags { to_latest: true, .. } => Rule::Listed(LATEST),
            Flags { .. } => Rule::Current,
        };
        if options.all_topics {
            return Ok(Self::Rule(rule, None));
        }
        ensure!(!options.topic.is_empty(), "--reset-offsets needs --topic or --all-topics");
        Ok(Self::Rule(rule, Some(scope::partitions(admin, &options.topic).await?)))
    }

    /// Commits nothing unless every offset of the group could be worked out.
    async fn apply(&self, admin: &Admin, group: &str, execute: bool) -> anyhow::Result<Offsets> {
        if let Some(described) = admin.describe_group(group).await? {
            let state = described.state;
            ensure!(state == "Empty", "it must be inactive, but its state is {state}");
        }
        let offsets = match self {
            Self::File(file) => {
                let wanted = file.get(group).context("the file has no offsets for it")?;
                within_logs(admin, wanted.clone()).await?
            }
            Self::Rule(rule, partitions) => {
                let commits = admin.committed_offsets(group).await?.into_iter();
                let committed: Offsets =
                    commits.map(|(key, it)| (key, it.committed_offset)).collect();
                let all = || committed.keys().cloned().collect();
                rule.plan(admin, partitions.clone().unwrap_or_else(all), &committed).await?
            }
        };
        if execute
            && !offsets.is_empty()
            && let Some((partition, error)) =
                admin.commit_offsets(group, &offsets).await?.pop_first()
        {
            bail!("the commit in {partition} was refused: {error}");
        }
        Ok(offsets)
    }
}

impl Rule {
    async fn plan(
        self,
        admin: &Admin,
        partitions: BTreeSet<TopicPartition>,
        committed: &Offsets,
    ) -> anyhow::Result<Offsets> {
        let mut offsets: Offsets = match self {
            Self::Offset(offset) => {
                let wanted = partitions.into_iter().map(|partition| (partition, offset));
                return within_logs(admin, wanted.collect()).await;
            }
            Self::Shift(records) => {
                let shifted =
                    partitions.into_iter().map(|partition| match committed.get(&partition) {
                        Some(&offset) => Ok((partition, offset + records)),
                        None => bail!("it has no offset in {partition} to shift"),
                    });
                return within_logs(admin, shifted.try_collect()?).await;
            }
            Self::Current => {
                committed.clone().into_iter().filter(|(it, _)| partitions.contains(it)).collect()
            }
            Self::Listed(time) => list(admin, &partitions, time).await?,
        };
        // Without a commit, or without a record that late, the end is the place.
        let ends =
            list(admin, partitions.iter().filter(|it| !offsets.contains_key(it)), LATEST).await?;
        offsets.extend(ends);
        Ok(offsets)
    }
}

/// Moves each offset that lies outside its log to the nearer end.
async fn within_logs(admin: &Admin, mut offsets: Offsets) -> anyhow::Result<Offsets> {
    let starts = list(admin, offsets.keys(), EARLIEST).await?;
    let ends = list(admin, offsets.keys(), LATEST).await?;
    for (partition, offset) in &mut offsets {
        let bounds = starts.get(partition).zip(ends.get(partition));
        let (&start, &end) = bounds.with_context(|| format!("{partition} has no offsets"))?;
        let nearest = (*offset).min(end).max(start);
        if nearest != *offset {
            tracing::warn!("offset {offset} is outside {partition}, so {nearest} takes its place");
            *offset = nearest;
        }
    }
    Ok(offsets)
}

async fn list(
    admin: &Admin,
    partitions: impl IntoIterator<Item = &TopicPartition>,
    time: i64,
) -> anyhow::Result<Offsets> {
    let times = partitions.into_iter().map(|partition| (partition.clone(), time)).collect();
    let mut offsets = Offsets::new();
    for (partition, outcome) in admin.list_offsets(&times).await? {
        let found = outcome.with_context(|| format!("no offset for {partition}"))?;
        offsets.extend(found.map(|offset| (partition, offset)));
    }
    Ok(offsets)
}

fn datetime(text: &str) -> Result<Timestamp, &'static str> {
    let time = text.parse::<jiff::Timestamp>().or_else(|_| format!("{text}Z").parse());
    let time = time.map_err(|_| "expected a time such as 2030-01-31T09:00:00.000")?;
    // To a broker, a negative time is a code for something else.
    Ok(Timestamp(time.as_millisecond().max(0)))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(csv) = &self.export {
            return writeln!(f, "{csv}");
        }
        let mut table = Table::of(&self.offsets);
        table.column("GROUP", Width::AtLeast(USUAL), |it| &it.group);
        table.column("TOPIC", Width::AtLeast(USUAL), |it| &it.name.topic);
        table.column("PARTITION", Width::Fixed(10), |it| it.name.partition);
        table.column("NEW-OFFSET", Width::Fixed(0), |it| it.offset);
        write!(f, "\n{table}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_in_utc_unless_it_says_otherwise() {
        for text in [
            "2020-01-01T01:00:00.000",
            "2020-01-01T01:00:00Z",
            "2020-01-01T03:00:00.000+02",
            "2020-01-01T00:00:00.000-0100",
            "2020-01-01T06:30:00.000+05:30",
        ] {
            assert_eq!(datetime(text), Ok(Timestamp(1_577_840_400_000)), "{text}");
        }
        assert!(datetime("01/02/2020").is_err());
    }
}
