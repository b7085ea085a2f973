//! `klamm consumer-groups --describe`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::Context;
use futures::{StreamExt, stream};
use itertools::Itertools;
use klamm_client::{Admin, ClientError, GroupMember, TopicPartition};
use klamm_wire::Offset;
use klamm_wire::messages::offset_spec;
use serde::Serialize;

use super::CONCURRENT_GROUPS;
use crate::frame::Width::{AtLeast, Fixed};
use crate::frame::{Named, Output, Table, USUAL, commas, or_dash, topics_of};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum View {
    Offsets,
    Members,
    State,
}

#[derive(Serialize)]
struct Report {
    groups: Vec<Group>,
    #[serde(skip)]
    view: View,
    #[serde(skip)]
    is_verbose: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Group {
    group: String,
    state: String,
    coordinator_id: i32,
    coordinator: String,
    assignment_strategy: String,
    group_epoch: Option<i32>,
    target_assignment_epoch: Option<i32>,
    members: Vec<Member>,
    /// Looked up only for [`View::Offsets`].
    #[serde(skip_serializing_if = "Option::is_none")]
    offsets: Option<Vec<Position>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Member {
    consumer_id: String,
    group_instance_id: Option<String>,
    host: String,
    client_id: String,
    epoch: Option<i32>,
    assignment: Vec<Named>,
    target_assignment: Option<Vec<Named>>,
    upgraded: Option<bool>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Position {
    #[serde(flatten)]
    name: Named,
    leader_epoch: Option<i32>,
    current_offset: Option<i64>,
    log_end_offset: Option<i64>,
    lag: Option<i64>,
    consumer_id: Option<String>,
    host: Option<String>,
    client_id: Option<String>,
}

pub(super) async fn run(
    admin: &Admin,
    ids: Vec<String>,
    view: View,
    is_verbose: bool,
    output: Output,
) -> anyhow::Result<()> {
    let descriptions = stream::iter(ids).map(async |id| {
        let described = describe(admin, &id, view).await;
        described.map_err(|error| format!("cannot describe group '{id}': {error:#}"))
    });
    let outcomes: Vec<_> = descriptions.buffered(CONCURRENT_GROUPS).collect().await;
    let (groups, failures): (Vec<Group>, Vec<_>) = outcomes.into_iter().partition_result();
    for Group { group, state, .. } in &groups {
        match state.as_str() {
            "Stable" => {}
            "Empty" => tracing::info!("Consumer group '{group}' has no active members."),
            _ => tracing::warn!("Consumer group '{group}' is rebalancing."),
        }
    }
    output.finish(&Report { groups, view, is_verbose }, &failures)
}

async fn describe(admin: &Admin, id: &str, view: View) -> anyhow::Result<Group> {
    let group = admin.describe_group(id).await?.context("it does not exist")?;
    let offsets = match view {
        View::Offsets => Some(positions(admin, id, &group.members).await?),
        View::Members | View::State => None,
    };
    Ok(Group {
        group: id.to_owned(),
        state: group.state.to_string(),
        coordinator_id: group.coordinator.0.0,
        coordinator: group.coordinator.1.to_string(),
        assignment_strategy: group.assignor.to_string(),
        group_epoch: group.epoch,
        target_assignment_epoch: group.target_epoch,
        members: group.members.iter().map(Member::from).collect(),
        offsets,
    })
}

/// The partitions of the busiest member come first, and those that nobody has come last.
async fn positions(
    admin: &Admin,
    group: &str,
    members: &[GroupMember],
) -> Result<Vec<Position>, ClientError> {
    let committed = admin.committed_offsets(group).await?;
    let busiest = members.iter().sorted_by_key(|member| Reverse(member.assignment.len()));
    let mut rows = Vec::from_iter(
        busiest.flat_map(|member| member.assignment.iter().map(move |it| (it, Some(member)))),
    );
    let assigned = BTreeSet::from_iter(rows.iter().map(|&(partition, _)| partition));
    rows.extend(committed.keys().filter(|it| !assigned.contains(it)).map(|it| (it, None)));

    let ends = log_ends(admin, rows.iter().map(|&(partition, _)| partition).collect()).await?;
    let positions = rows.into_iter().map(|(partition, member)| {
        let (commit, end) = (committed.get(partition), ends.get(partition));
        Position {
            name: partition.into(),
            leader_epoch: commit.and_then(|commit| Some(commit.committed_leader_epoch?.0)),
            current_offset: commit.map(|commit| commit.committed_offset.0),
            log_end_offset: end.map(|end| end.0),
            lag: commit.zip(end).map(|(commit, &end)| end - commit.committed_offset),
            consumer_id: member.map(|member| member.id.to_string()),
            host: member.map(|member| member.host.to_string()),
            client_id: member.map(|member| member.client_id.to_string()),
        }
    });
    Ok(positions.collect())
}

/// Waits for no partition that lacks a leader: an outage is when lag is looked at most.
async fn log_ends(
    admin: &Admin,
    partitions: BTreeSet<&TopicPartition>,
) -> Result<BTreeMap<TopicPartition, Offset>, ClientError> {
    let mut led = admin.describe_partitions(Some(&topics_of(partitions.iter().copied()))).await?;
    led.retain(|partition, state| state.leader_id.is_some() && partitions.contains(partition));
    let latest = led.into_keys().map(|partition| (partition, offset_spec::LATEST)).collect();
    let mut ends = BTreeMap::new();
    for (partition, outcome) in admin.list_offsets(&latest).await? {
        match outcome {
            Ok(end) => ends.extend(end.map(|end| (partition, end))),
            Err(error) => tracing::warn!("the end of {partition} is not known: {error}"),
        }
    }
    Ok(ends)
}

impl From<&GroupMember> for Member {
    fn from(member: &GroupMember) -> Self {
        let named = |all: &BTreeSet<TopicPartition>| all.iter().map(Named::from).collect();
        Self {
            consumer_id: member.id.to_string(),
            group_instance_id: member.instance_id.as_deref().map(str::to_owned),
            host: member.host.to_string(),
            client_id: member.client_id.to_string(),
            epoch: member.epoch,
            assignment: named(&member.assignment),
            target_assignment: member.target.as_ref().map(named),
            upgraded: member.is_upgraded,
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.groups.iter().try_for_each(|group| match self.view {
            View::Offsets => write!(f, "\n{}", group.offsets_table(self.is_verbose)),
            View::Members => write!(f, "\n{}", group.members_table(self.is_verbose)),
            View::State => write!(f, "\n{}", group.state_table(self.is_verbose)),
        })
    }
}

impl Group {
    fn offsets_table(&self, is_verbose: bool) -> Table<'_, Position> {
        let mut table = Table::of(self.offsets.as_deref().unwrap_or_default());
        table.column("GROUP", AtLeast(USUAL), |_| &self.group);
        table.column("TOPIC", AtLeast(USUAL), |it| &it.name.topic);
        table.column("PARTITION", Fixed(10), |it| it.name.partition);
        if is_verbose {
            table.column("LEADER-EPOCH", Fixed(USUAL), |it| or_dash(it.leader_epoch));
        }
        table.column("CURRENT-OFFSET", Fixed(USUAL), |it| or_dash(it.current_offset));
        table.column("LOG-END-OFFSET", Fixed(USUAL), |it| or_dash(it.log_end_offset));
        table.column("LAG", Fixed(USUAL), |it| or_dash(it.lag));
        table.column("CONSUMER-ID", AtLeast(USUAL), |it| or_dash(it.consumer_id.as_ref()));
        table.column("HOST", AtLeast(USUAL), |it| or_dash(it.host.as_ref()));
        table.column("CLIENT-ID", Fixed(0), |it| or_dash(it.client_id.as_ref()));
        table
    }

    fn members_table(&self, is_verbose: bool) -> Table<'_, Member> {
        let mut table = Table::of(&self.members);
        table.column("GROUP", AtLeast(USUAL), |_| &self.group);
        table.column("CONSUMER-ID", AtLeast(USUAL), |it| &it.consumer_id);
        if self.members.iter().any(|member| member.group_instance_id.is_some()) {
            table.column("GROUP-INSTANCE-ID", AtLeast(17), |it| {
                it.group_instance_id.as_deref().unwrap_or_default()
            });
        }
        table.column("HOST", AtLeast(USUAL), |it| &it.host);
        table.column("CLIENT-ID", AtLeast(USUAL), |it| &it.client_id);
        table.column("#PARTITIONS", Fixed(USUAL), |it| it.assignment.len());
        if !is_verbose {
            // Kafka ends each line with a space.
            table.column("", Fixed(0), |_| "");
            return table;
        }
        table.column("CURRENT-EPOCH", Fixed(USUAL), |it| or_dash(it.epoch));
        table.column("CURRENT-ASSIGNMENT", AtLeast(20), |it| assignment(&it.assignment));
        table.column("TARGET-EPOCH", Fixed(USUAL), |_| or_dash(self.target_assignment_epoch));
        table.column("TARGET-ASSIGNMENT", AtLeast(20), |it| {
            assignment(it.target_assignment.as_deref().unwrap_or_default())
        });
        if !self.members.iter().filter_map(|member| member.upgraded).all_equal() {
            table.column("UPGRADED", Fixed(0), |it| or_dash(it.upgraded));
        }
        table
    }

    fn state_table(&self, is_verbose: bool) -> Table<'_, Self> {
        let mut table = Table::of(std::slice::from_ref(self));
        table.column("GROUP", AtLeast(USUAL), |it| &it.group);
        table.column("COORDINATOR (ID)", AtLeast(25), |it| {
            format!("{}  ({})", it.coordinator, it.coordinator_id)
        });
        table.column("ASSIGNMENT-STRATEGY", Fixed(20), |it| or_dash(Some(&it.assignment_strategy)));
        table.column("STATE", Fixed(20), |it| &it.state);
        if is_verbose {
            table.column("GROUP-EPOCH", Fixed(USUAL), |it| or_dash(it.group_epoch));
            table.column("TARGET-ASSIGNMENT-EPOCH", Fixed(25), |it| {
                or_dash(it.target_assignment_epoch)
            });
        }
        table.column("#MEMBERS", Fixed(0), |it| it.members.len());
        table
    }
}

/// Such as `orders:0,1;refunds:0`.
fn assignment(partitions: &[Named]) -> String {
    let mut topics = partitions.chunk_by(|a, b| a.topic == b.topic).map(|partitions| {
        format!("{}:{}", partitions[0].topic, commas(partitions.iter().map(|it| it.partition)))
    });
    or_dash(Some(topics.join(";")))
}
