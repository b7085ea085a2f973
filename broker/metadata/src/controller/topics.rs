//! Creating, growing and deleting topics. Each topic in a request succeeds or fails by itself.

use std::collections::{BTreeMap, BTreeSet};

use klamm_config::{Layers, Overrides, check_topic_setting, topic_keys};
use klamm_wire::messages::*;
use klamm_wire::topic_name::{self, InvalidTopicName};
use klamm_wire::{ApiError, ErrorCode, NodeId, PartitionId, TopicId};

use super::placement::place;
use super::{Controller, Draft};
use crate::{Image, Partition, Record, Replica, Topic};

/// The most partitions that one request may create, as in Kafka.
const MAX_NEW_PARTITIONS: usize = 10_000;

/// Each partition's replicas, preferred leader first.
type Assignment = Vec<Vec<NodeId>>;

impl Controller {
    pub(super) fn create_topics(
        &mut self,
        draft: &mut Draft,
        request: &CreateTopicsRequest,
    ) -> CreateTopicsResponse {
        let total = request.topics.iter().map(|topic| self.partitions_asked_for(topic)).sum();
        let within_limit = check_total(total);
        let topics =
            distinct(&request.topics, |topic| topic.name.clone()).map(|(topic, distinct)| {
                distinct
                    .and(within_limit.clone())
                    .and_then(|()| self.create_topic(draft, topic, request.validate_only))
                    .unwrap_or_else(|error| CreatedTopic {
                        name: topic.name.clone(),
                        error_code: error.code,
                        error_message: error.wire_message(),
                        ..Default::default()
                    })
            });
        CreateTopicsResponse { throttle_time_ms: 0, topics: topics.collect() }
    }

    fn partitions_asked_for(&self, topic: &NewTopic) -> usize {
        match (topic.assignments.len(), topic.num_partitions) {
            (0, -1) => self.settings.num_partitions as usize,
            (0, count) => count.max(0) as usize,
            (assigned, _) => assigned,
        }
    }

    fn create_topic(
        &mut self,
        draft: &mut Draft,
        request: &NewTopic,
        validate_only: bool,
    ) -> Result<CreatedTopic, ApiError> {
        check_new_name(draft, &request.name)?;
        let config = new_config(&request.configs)?;
        let id = TopicId::random(&mut self.rng);
        let assignment = match request.assignments[..] {
            [] => self.automatic_assignment(draft, id, request)?,
            _ => manual_assignment(draft, request)?,
        };

        let layers =
            Layers { topic: &config, cluster: &draft.cluster().config, file: &self.settings.file };
        let described = topic_keys::ALL.iter().map(|key| CreatedTopicConfig {
            name: key.key.name.into(),
            value: Some(layers.in_force(key).scaled_value().into()),
            config_source: layers.in_force(key).layer,
            ..Default::default()
        });
        let created = CreatedTopic {
            name: request.name.clone(),
            topic_id: (!validate_only).then_some(id),
            num_partitions: assignment.len() as i32,
            replication_factor: assignment[0].len() as i16,
            configs: Some(described.collect()),
            ..Default::default()
        };
        if !validate_only {
            draft.push(Record::Topic { id, name: request.name.to_string(), config });
            add_partitions(draft, PartitionId { topic: id, index: 0 }, assignment);
        }
        Ok(created)
    }

    fn automatic_assignment(
        &self,
        image: &Image,
        id: TopicId,
        request: &NewTopic,
    ) -> Result<Assignment, ApiError> {
        let positive = |given: i32, default: i32, code, what: &str| match given {
            -1 => Ok(default as usize),
            1.. => Ok(given as usize),
            _ => Err(ApiError::new(
                code,
                format!("The {what} must be at least 1, or -1 for the default."),
            )),
        };
        let replication_factor = positive(
            request.replication_factor.into(),
            self.settings.default_replication_factor,
            ErrorCode::INVALID_REPLICATION_FACTOR,
            "replication factor",
        )?;
        let count = positive(
            request.num_partitions,
            self.settings.num_partitions,
            ErrorCode::INVALID_PARTITIONS,
            "number of partitions",
        )?;
        checked_placement(image, id, count, replication_factor)
    }

    pub(super) fn delete_topics(
        &self,
        draft: &mut Draft,
        request: &DeleteTopicsRequest,
    ) -> DeleteTopicsResponse {
        // One topic can be named twice in two ways, by its name and by its id.
        let before = Image::clone(draft);
        let identity = |target: &TopicToDelete| match self.topic_to_delete(&before, target) {
            Ok(topic) => (None, Some(topic.id)),
            Err(_) => (target.name.clone(), target.topic_id),
        };
        let responses =
            distinct(&request.topics, identity).map(|(target, distinct)| {
                match distinct.and_then(|()| self.topic_to_delete(draft, target)) {
                    Ok(&Topic { id, ref name, .. }) => {
                        let name = Some(name.as_ref().into());
                        draft.push(Record::TopicDeleted(id));
                        DeletedTopic { name, topic_id: Some(id), ..Default::default() }
                    }
                    Err(error) => DeletedTopic {
                        name: target.name.clone(),
                        topic_id: target.topic_id,
                        error_code: error.code,
                        error_message: error.wire_message(),
                    },
                }
            });
        DeleteTopicsResponse { throttle_time_ms: 0, responses: responses.collect() }
    }

    fn topic_to_delete<'a>(
        &self,
        image: &'a Image,
        target: &TopicToDelete,
    ) -> Result<&'a Topic, ApiError> {
        if !self.settings.delete_topics {
            return Err(ApiError::new(
                ErrorCode::TOPIC_DELETION_DISABLED,
                "delete.topic.enable is false.",
            ));
        }
        match (&target.name, target.topic_id) {
            (Some(name), None) => existing(image, name),
            (None, Some(id)) => image.topic(id).ok_or_else(|| {
                ApiError::new(ErrorCode::UNKNOWN_TOPIC_ID, format!("No topic has the id {id}."))
            }),
            _ => Err(ApiError::new(
                ErrorCode::INVALID_REQUEST,
                "Give either a topic's name or its id.",
            )),
        }
    }
}

pub(super) fn create_partitions(
    draft: &mut Draft,
    request: &CreatePartitionsRequest,
) -> CreatePartitionsResponse {
    let mut total = 0;
    let results = distinct(&request.topics, |topic| topic.name.clone()).map(|(topic, distinct)| {
        let name = topic.name.clone();
        match distinct.and_then(|()| growth(draft, topic, &mut total)) {
            Ok((first, assignment)) => {
                if !request.validate_only {
                    add_partitions(draft, first, assignment);
                }
                GrownTopic { name, ..Default::default() }
            }
            Err(error) => {
                GrownTopic { name, error_code: error.code, error_message: error.wire_message() }
            }
        }
    });
    CreatePartitionsResponse { throttle_time_ms: 0, results: results.collect() }
}

/// The first new partition, and the replicas of each. `total` counts those of the whole request.
fn growth(
    image: &Image,
    request: &TopicToGrow,
    total: &mut usize,
) -> Result<(PartitionId, Assignment), ApiError> {
    let topic = existing(image, &request.name)?;
    let present = topic.partitions.len() as i32;
    if request.count <= present {
        let message = format!(
            "The topic has {present} partitions; {} would not be an increase.",
            request.count
        );
        return Err(ApiError::new(ErrorCode::INVALID_PARTITIONS, message));
    }
    let (count, replication_factor) =
        ((request.count - present) as usize, topic.partitions[0].replicas.len());
    check_total(*total + count)?;
    *total += count;
    let assignment = match &request.assignments {
        None => checked_placement(image, topic.id, count, replication_factor)?,
        Some(given) if given.len() != count => {
            return Err(invalid_assignment(format!(
                "{count} partitions are added, but {} are assigned.",
                given.len()
            )));
        }
        Some(given) => {
            given.iter().try_for_each(|partition| {
                check_replicas(image, &partition.broker_ids, replication_factor)
            })?;
            given.iter().map(|partition| partition.broker_ids.clone()).collect()
        }
    };
    Ok((PartitionId { topic: topic.id, index: present }, assignment))
}

/// Each item once, with an error if the request has it more than once.
pub(super) fn distinct<T, K: Ord>(
    items: &[T],
    key: impl Fn(&T) -> K,
) -> impl Iterator<Item = (&T, Result<(), ApiError>)> {
    let mut counts = BTreeMap::new();
    for item in items {
        *counts.entry(key(item)).or_insert(0) += 1;
    }
    items.iter().filter_map(move |item| match counts.remove(&key(item))? {
        1 => Some((item, Ok(()))),
        _ => Some((
            item,
            Err(ApiError::new(
                ErrorCode::INVALID_REQUEST,
                "The request names this more than once.",
            )),
        )),
    })
}

pub(super) fn existing<'a>(image: &'a Image, name: &str) -> Result<&'a Topic, ApiError> {
    let unknown = || {
        ApiError::new(
            ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
            format!("Topic '{name}' does not exist."),
        )
    };
    image.topic_named(name).ok_or_else(unknown)
}

fn check_new_name(image: &Image, name: &str) -> Result<(), ApiError> {
    topic_name::validate(name).map_err(|error| match error {
        InvalidTopicName::Reserved => ApiError::new(ErrorCode::INVALID_REQUEST, error),
        _ => ApiError::new(ErrorCode::INVALID_TOPIC_EXCEPTION, error),
    })?;
    if image.topic_named(name).is_some() {
        return Err(ApiError::new(
            ErrorCode::TOPIC_ALREADY_EXISTS,
            format!("Topic '{name}' already exists."),
        ));
    }
    match image.topics().find(|topic| topic_name::collide(&topic.name, name)) {
        Some(other) => {
            let message = format!(
                "Topic '{name}' collides with '{}': metrics cannot tell '.' from '_'.",
                other.name
            );
            Err(ApiError::new(ErrorCode::INVALID_TOPIC_EXCEPTION, message))
        }
        None => Ok(()),
    }
}

fn new_config(settings: &[NewTopicConfig]) -> Result<Overrides, ApiError> {
    let invalid = |message: String| ApiError::new(ErrorCode::INVALID_CONFIG, message);
    let checked = settings.iter().map(|NewTopicConfig { name, value }| {
        let value = value.as_ref().ok_or_else(|| invalid(format!("{name} has no value")))?;
        Ok((
            name.to_string(),
            check_topic_setting(name, value).map_err(|error| invalid(error.to_string()))?,
        ))
    });
    checked.collect()
}

fn check_total(new_partitions: usize) -> Result<(), ApiError> {
    if new_partitions > MAX_NEW_PARTITIONS {
        let message = format!("One request can create at most {MAX_NEW_PARTITIONS} partitions.");
        return Err(ApiError::new(ErrorCode::POLICY_VIOLATION, message));
    }
    Ok(())
}

fn checked_placement(
    image: &Image,
    topic: TopicId,
    count: usize,
    replication_factor: usize,
) -> Result<Assignment, ApiError> {
    let brokers = image.brokers().count();
    let problem = if brokers < replication_factor {
        format!(
            "A replication factor of {replication_factor} needs as many brokers; the cluster has {brokers}."
        )
    } else if !image.brokers().any(crate::Node::is_active) {
        "Every broker is fenced.".to_owned()
    } else {
        return Ok(place(image, topic, count, replication_factor));
    };
    Err(ApiError::new(ErrorCode::INVALID_REPLICATION_FACTOR, problem))
}

fn manual_assignment(image: &Image, request: &NewTopic) -> Result<Assignment, ApiError> {
    if (request.num_partitions, request.replication_factor) != (-1, -1) {
        let message =
            "With an assignment, the number of partitions and the replication factor must be -1.";
        return Err(ApiError::new(ErrorCode::INVALID_REQUEST, message));
    }
    let mut partitions: Vec<_> = request.assignments.iter().collect();
    partitions.sort_by_key(|partition| partition.partition_index);
    for (index, partition) in (0..).zip(&partitions) {
        if partition.partition_index != index {
            return Err(invalid_assignment(
                "Partitions must be numbered from 0 up, each once.".to_owned(),
            ));
        }
        check_replicas(image, &partition.broker_ids, partitions[0].broker_ids.len())?;
    }
    Ok(partitions.into_iter().map(|partition| partition.broker_ids.clone()).collect())
}

fn check_replicas(
    image: &Image,
    replicas: &[NodeId],
    replication_factor: usize,
) -> Result<(), ApiError> {
    let problem = if let Some(node) =
        replicas.iter().find(|&&node| image.brokers().all(|broker| broker.id() != node))
    {
        format!("No broker has the id {node}.")
    } else if BTreeSet::from_iter(replicas).len() != replicas.len() {
        "A partition is assigned to one broker twice.".to_owned()
    } else if replicas.len() != replication_factor {
        format!(
            "A partition is given {} replicas, but the others have {replication_factor}.",
            replicas.len()
        )
    } else if !replicas.iter().any(|&node| image.is_active(node)) {
        "A partition needs a replica on a broker that is not fenced.".to_owned()
    } else {
        return Ok(());
    };
    Err(invalid_assignment(problem))
}

fn invalid_assignment(message: String) -> ApiError {
    ApiError::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, message)
}

fn add_partitions(draft: &mut Draft, first: PartitionId, assignment: Assignment) {
    for (index, nodes) in (first.index..).zip(assignment) {
        let registered = nodes.iter().filter_map(|&node| draft.node(node));
        let replicas = registered
            .map(|node| Replica { node: node.id(), directory: node.registration.directory })
            .collect();
        let isr: Vec<_> = nodes.into_iter().filter(|&node| draft.is_active(node)).collect();
        let partition =
            Partition { replicas, leader: isr.first().copied(), isr, ..Partition::default() };
        draft.push(Record::Partition(PartitionId { index, ..first }, partition));
    }
}
