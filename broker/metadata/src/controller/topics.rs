//! Creating and deleting topics. Each topic in a request succeeds or fails by itself.

use klamm_config::node_keys::DEFAULT_REPLICATION_FACTOR;
use klamm_config::{Layers, Overrides, check_topic_setting, topic_keys};
use klamm_wire::messages::*;
use klamm_wire::topic_name::{self, InvalidTopicName};
use klamm_wire::{ApiError, ErrorCode, PartitionId, TopicId};

use super::assignment::{add_partitions, check_capacity, check_total, manual_assignment};
use super::configs::invalid_config;
use super::items::{distinct, existing};
use super::placement::{Assignment, Placement};
use super::{Controller, Draft};
use crate::{Image, Record, Topic};

impl Controller {
    pub(super) fn create_topics(
        &mut self,
        draft: &mut Draft,
        request: &CreateTopicsRequest,
    ) -> CreateTopicsResponse {
        let total = request.topics.iter().map(|topic| self.partitions_asked_for(topic)).sum();
        let (within_limit, mut placement) = (check_total(total), Placement::new(draft));
        let topics =
            distinct(&request.topics, |topic| topic.name.clone()).map(|(topic, distinct)| {
                distinct
                    .and(within_limit.clone())
                    .and_then(|()| {
                        self.create_topic(draft, &mut placement, topic, request.validate_only)
                    })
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
        placement: &mut Placement,
        request: &NewTopic,
        validate_only: bool,
    ) -> Result<CreatedTopic, ApiError> {
        check_new_name(draft, &request.name)?;
        let config = new_config(&request.configs)?;
        let id = TopicId::random(&mut self.rng);
        let assignment = match request.assignments[..] {
            [] => self.automatic_assignment(draft, placement, request)?,
            _ => manual_assignment(draft, request)?,
        };
        // Groups and transactions must not depend on there being room.
        if !topic_name::is_internal(&request.name) {
            check_capacity(draft, assignment.len(), self.settings.max_partitions)?;
        }

        let layers = Layers {
            topic: &config,
            cluster: &draft.cluster().config,
            file: &self.settings.file,
            ..Layers::NONE
        };
        layers.check().map_err(invalid_config)?;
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
        placement: &mut Placement,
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
        let live = image.live_replication_factor(DEFAULT_REPLICATION_FACTOR.name);
        let replication_factor = positive(
            request.replication_factor.into(),
            live.map_or(self.settings.default_replication_factor, i32::from),
            ErrorCode::INVALID_REPLICATION_FACTOR,
            "replication factor",
        )?;
        let count = positive(
            request.num_partitions,
            self.settings.num_partitions,
            ErrorCode::INVALID_PARTITIONS,
            "number of partitions",
        )?;
        placement.place(None, count, replication_factor)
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
    match image.topic_colliding_with(name) {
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
    let checked = settings.iter().map(|NewTopicConfig { name, value }| {
        let value = value.as_ref().ok_or_else(|| invalid_config(format!("{name} has no value")))?;
        Ok((name.to_string(), check_topic_setting(name, value).map_err(invalid_config)?))
    });
    checked.collect()
}
