//! Changing the settings of a topic, of one broker, or of all brokers.

use klamm_config::{
    InvalidSetting, Layers, Overrides, check_broker_setting, check_cluster_setting,
    check_topic_setting, node_keys, topic_keys,
};
use klamm_wire::messages::*;
use klamm_wire::{ApiError, ErrorCode, NodeId};

use super::items::{distinct, existing};
use super::{Controller, Draft};
use crate::{Cluster, Image, Node, Record, Topic};

/// What becomes of a resource's settings that a request does not name.
#[derive(Clone, Copy)]
pub(super) enum Others {
    Keep,
    Remove,
}

type Check = fn(&str, &str) -> Result<String, ApiError>;

impl Controller {
    pub(super) fn alter_configs(
        &self,
        draft: &mut Draft,
        request: &IncrementalAlterConfigsRequest,
        others: Others,
    ) -> IncrementalAlterConfigsResponse {
        let before = Image::clone(draft);
        let resources = distinct(&request.resources, |resource| {
            (resource.resource_type, resource.resource_name.clone())
        });
        let responses = resources.map(|(resource, distinct)| {
            let outcome = distinct.and_then(|()| altered(draft, resource, others)).map(|record| {
                record.filter(|_| !request.validate_only).into_iter().for_each(|it| draft.push(it))
            });
            resource.answer(outcome)
        });
        let responses = responses.collect();
        self.revise_for_new_settings(draft, &before);
        IncrementalAlterConfigsResponse { throttle_time_ms: 0, responses }
    }

    pub(super) fn replace_configs(
        &self,
        draft: &mut Draft,
        request: AlterConfigsRequest,
    ) -> IncrementalAlterConfigsResponse {
        let resources = request.resources.into_iter().map(ResourceToAlter::from).collect();
        let request =
            IncrementalAlterConfigsRequest { resources, validate_only: request.validate_only };
        self.alter_configs(draft, &request, Others::Remove)
    }

    /// Under a lower minimum the watermark may move on without the eligible replicas, and unclean
    /// elections may have become possible.
    fn revise_for_new_settings(&self, draft: &mut Draft, before: &Image) {
        let after = Image::clone(draft);
        let config =
            |image: &Image, topic: &Topic| image.layers(topic, &self.settings.file).resolve();
        for (old, new) in before.topics().zip(after.topics()) {
            let (old_config, new_config) = (config(before, old), config(&after, new));
            for (id, partition) in new.partitions().filter(|_| old_config != new_config) {
                let lowered = partition.min_isr(&new_config) < partition.min_isr(&old_config);
                self.revise(draft, id, |partition| {
                    if lowered {
                        partition.last_known.append(&mut partition.eligible);
                    }
                });
            }
        }
    }
}

/// The record that makes the change; `None` if there is nothing to change.
fn altered(
    image: &Image,
    resource: &ResourceToAlter,
    others: Others,
) -> Result<Option<Record>, ApiError> {
    let changed = |present: &Overrides, check: Check| match others {
        Others::Keep => apply(present.clone(), &resource.configs, check),
        Others::Remove => apply(Overrides::new(), &resource.configs, check),
    };
    let cluster = image.cluster();
    let inherited = Layers { cluster: &cluster.config, ..Layers::NONE };
    match (resource.resource_type, &*resource.resource_name) {
        (resource_type::TOPIC, name) if !name.is_empty() => {
            let topic = existing(image, name)?;
            let config = changed(&topic.config, |name, value| {
                check_topic_setting(name, value).map_err(invalid_config)
            })?;
            // A later default may have brought them into conflict, which must not block other changes.
            if (Layers { topic: &topic.config, ..inherited }).check().is_ok() {
                Layers { topic: &config, ..inherited }.check().map_err(invalid_config)?;
            }
            let (id, name) = (topic.id, name.to_owned());
            Ok((config != *topic.config).then_some(Record::Topic { id, name, config }))
        }
        (resource_type::BROKER, "") => {
            let config = changed(&cluster.config, |name, value| {
                check_cluster_setting(name, value).map_err(invalid_for_brokers)
            })?;
            Layers { cluster: &config, ..inherited }.check().map_err(invalid_config)?;
            if !config.contains_key(topic_keys::MIN_INSYNC_REPLICAS.key.name) {
                return Err(invalid_config(
                    "The cluster's min.insync.replicas can be changed, but not removed.",
                ));
            }
            Ok((config != cluster.config)
                .then(|| Record::Cluster(Cluster { config, ..cluster.clone() })))
        }
        (resource_type::BROKER, id) => {
            let node = id.parse().ok().and_then(|id| image.node(NodeId(id))).ok_or_else(|| {
                ApiError::new(ErrorCode::INVALID_REQUEST, format!("No broker has the id '{id}'."))
            })?;
            let config = changed(&node.config, |name, value| {
                check_broker_setting(name, value).map_err(invalid_for_brokers)
            })?;
            Layers { broker: &config, ..inherited }.check().map_err(invalid_config)?;
            Ok((config != node.config).then(|| Record::Node(Node { config, ..node.clone() })))
        }
        _ => {
            let message = "Only the settings of topics and of brokers can be changed this way.";
            Err(ApiError::new(ErrorCode::INVALID_REQUEST, message))
        }
    }
}

fn apply(
    mut config: Overrides,
    changes: &[ConfigChange],
    check: Check,
) -> Result<Overrides, ApiError> {
    for (change, distinct) in distinct(changes, |change| change.name.clone()) {
        distinct?;
        let name = &*change.name;
        let value = match (change.config_operation, change.value.as_deref()) {
            (config_operation::DELETE, _) => {
                config.remove(name);
                continue;
            }
            (config_operation::SET, Some(value)) => value.to_owned(),
            (config_operation::APPEND | config_operation::SUBTRACT, Some(items)) => {
                edit_list(name, config.get(name), items, change.config_operation)?
            }
            (_, None) => {
                return Err(ApiError::new(
                    ErrorCode::INVALID_REQUEST,
                    format!("{name} has no value"),
                ));
            }
            (other, _) => {
                return Err(ApiError::new(
                    ErrorCode::INVALID_REQUEST,
                    format!("{other} is not an operation"),
                ));
            }
        };
        config.insert(name.to_owned(), check(name, &value)?);
    }
    Ok(config)
}

fn edit_list(
    name: &str,
    present: Option<&String>,
    items: &str,
    operation: i8,
) -> Result<String, ApiError> {
    let lists = topic_keys::find(name)
        .map(|key| &key.key)
        .or_else(|| node_keys::find(name))
        .and_then(|key| {
            let present = present.map(String::as_str).or(key.default).unwrap_or_default();
            key.kind.items(present).zip(key.kind.items(items))
        });
    let (mut list, items) = lists.ok_or_else(|| invalid_config(format!("{name} is not a list")))?;
    list.retain(|item| !items.contains(item));
    if operation == config_operation::APPEND {
        list.extend(items);
    }
    Ok(list.join(","))
}

pub(super) fn invalid_config(message: impl ToString) -> ApiError {
    ApiError::new(ErrorCode::INVALID_CONFIG, message)
}

/// With Kafka's codes, which differ from those for a topic.
fn invalid_for_brokers(problem: InvalidSetting) -> ApiError {
    match problem {
        InvalidSetting::NotForOneBroker(_) => invalid_config(problem),
        _ => ApiError::new(ErrorCode::INVALID_REQUEST, problem),
    }
}
