//! OffsetFetch for one group. Each version carries one of two forms: that group, or a list of groups.

use klamm_wire::messages::{
    OffsetFetchGroup, OffsetFetchRequest, OffsetFetchResponse, OffsetFetchTopic, TopicOffsets,
};
use klamm_wire::{ApiError, Str};

/// For `topics`, or for all.
pub(crate) fn request(
    group_id: Str,
    topics: Option<Vec<OffsetFetchTopic>>,
    require_stable: bool,
) -> OffsetFetchRequest {
    let listed = OffsetFetchGroup {
        group_id: group_id.clone(),
        topics: topics.clone(),
        ..Default::default()
    };
    OffsetFetchRequest { group_id, topics, groups: vec![listed], require_stable }
}

/// Fails if the group was refused. Each partition has its own error code.
pub(crate) fn topics(mut response: OffsetFetchResponse) -> Result<Vec<TopicOffsets>, ApiError> {
    let (error_code, topics) = match response.groups.pop() {
        Some(group) => (group.error_code, group.topics),
        None => (response.error_code, response.topics),
    };
    error_code.check(None)?;
    Ok(topics)
}
