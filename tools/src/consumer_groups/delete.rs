//! `klamm consumer-groups --delete` and `--delete-offsets`.

use std::fmt;

use anyhow::anyhow;
use futures::{StreamExt, stream};
use itertools::Itertools;
use klamm_client::{Admin, ClientError};
use klamm_wire::ErrorCode;
use serde::Serialize;

use super::CONCURRENT_GROUPS;
use super::scope::{self, TopicScope};
use crate::frame::{Named, Output, Table, USUAL, Width};

#[derive(Serialize)]
struct DeletedGroups {
    deleted: Vec<String>,
    #[serde(skip)]
    is_whole: bool,
}

#[derive(Serialize)]
struct DeletedOffsets<'a> {
    group: &'a str,
    partitions: Vec<Outcome>,
}

#[derive(Serialize)]
struct Outcome {
    #[serde(flatten)]
    name: Named,
    error: Option<String>,
}

pub(super) async fn groups(admin: &Admin, ids: Vec<String>, output: Output) -> anyhow::Result<()> {
    let deletions = stream::iter(ids).map(async |id| match admin.delete_group(&id).await {
        Ok(()) => Ok(id),
        Err(error) => Err(format!("cannot delete group '{id}': {}", cause(&error))),
    });
    let outcomes: Vec<_> = deletions.buffered(CONCURRENT_GROUPS).collect().await;
    let (deleted, failures): (_, Vec<_>) = outcomes.into_iter().partition_result();
    output.finish(&DeletedGroups { deleted, is_whole: failures.is_empty() }, &failures)
}

pub(super) async fn offsets(
    admin: &Admin,
    group: &str,
    scopes: &[TopicScope],
    output: Output,
) -> anyhow::Result<()> {
    let partitions = scope::partitions(admin, scopes).await?;
    let mut refusals = (admin.delete_offsets(group, &partitions).await)
        .map_err(|error| anyhow!("cannot delete offsets of group '{group}': {}", cause(&error)))?;
    let partitions = Vec::from_iter(partitions.iter().map(|partition| Outcome {
        name: partition.into(),
        error: refusals.remove(partition).map(|error| cause(&error.into())),
    }));
    let failures = Vec::from_iter(partitions.iter().filter_map(|Outcome { name, error }| {
        Some(format!("cannot delete the offset in {name}: {}", error.as_ref()?))
    }));
    output.finish(&DeletedOffsets { group, partitions }, &failures)
}

/// These responses have no room for a message.
fn cause(error: &ClientError) -> String {
    match error.code() {
        Some(ErrorCode::NON_EMPTY_GROUP) => "it has members".to_owned(),
        Some(ErrorCode::GROUP_ID_NOT_FOUND) => "it does not exist".to_owned(),
        Some(ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC) => "a member is subscribed to it".to_owned(),
        _ => error.to_string(),
    }
}

impl fmt::Display for DeletedGroups {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let list = self.deleted.iter().map(|group| format!("'{group}'")).join(", ");
        if self.is_whole {
            writeln!(f, "Deletion of requested consumer groups ({list}) was successful.")
        } else if self.deleted.is_empty() {
            Ok(())
        } else {
            writeln!(f, "\nThese consumer groups were deleted successfully: {list}")
        }
    }
}

impl fmt::Display for DeletedOffsets<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.partitions.iter().all(|outcome| outcome.error.is_none()) {
            writeln!(f, "Request succeeded for deleting offsets from group {}.", self.group)?;
        }
        let mut table = Table::of(&self.partitions);
        table.column("TOPIC", Width::AtLeast(USUAL), |it| &it.name.topic);
        table.column("PARTITION", Width::Fixed(10), |it| it.name.partition);
        table.column("STATUS", Width::Fixed(USUAL), |it| match &it.error {
            Some(error) => format!("Error: {error}"),
            None => "Successful".to_owned(),
        });
        write!(f, "\n{table}")
    }
}
