//! DescribeConfigs.

use std::collections::BTreeSet;

use klamm_config::{Key, Layers, Overrides, Source, node_keys, topic_keys};
use klamm_metadata::Image;
use klamm_wire::messages::*;
use klamm_wire::{ApiError, ErrorCode};

use super::Caller;
use super::metadata::absence;

/// One key, with each place that has a value for it, strongest first.
struct Setting<'a> {
    key: &'static Key,
    sources: Vec<Source<'a>>,
    read_only: bool,
}

impl Caller {
    pub(super) fn describe_configs(
        &self,
        request: DescribeConfigsRequest,
    ) -> DescribeConfigsResponse {
        let image = &self.view().image;
        // An answer is a thousand times the size of its question, so each is given once.
        let mut seen = BTreeSet::new();
        let resources = request
            .resources
            .iter()
            .filter(|resource| seen.insert((resource.resource_type, &resource.resource_name)));
        let results = resources.map(|resource| {
            let mut result = DescribedResource {
                resource_type: resource.resource_type,
                resource_name: resource.resource_name.clone(),
                ..Default::default()
            };
            let wanted = resource.configuration_keys.as_deref().unwrap_or_default();
            let is_wanted = |setting: &Setting| {
                wanted.is_empty() || wanted.iter().any(|name| **name == *setting.key.name)
            };
            match self.settings(image, resource) {
                Ok(settings) => {
                    result.configs = settings
                        .into_iter()
                        .filter(is_wanted)
                        .map(|setting| describe(&setting, &request))
                        .collect()
                }
                Err(error) => {
                    (result.error_code, result.error_message) = (error.code, error.wire_message())
                }
            }
            result
        });
        DescribeConfigsResponse { throttle_time_ms: 0, results: results.collect() }
    }

    fn settings<'a>(
        &'a self,
        image: &'a Image,
        resource: &ResourceToDescribe,
    ) -> Result<Vec<Setting<'a>>, ApiError> {
        const NONE: &Overrides = &Overrides::new();
        let (config, cluster) = (&self.broker.config, &image.cluster().config);
        let of_node = |file, key: &'static Key| Setting {
            key,
            sources: Layers { topic: NONE, cluster, file }.node_sources(key).collect(),
            read_only: node_keys::OWN.contains(key),
        };
        match (resource.resource_type, &*resource.resource_name) {
            (resource_type::TOPIC, name) => {
                let topic = image.topic_named(name).ok_or_else(|| {
                    ApiError::new(absence(name), format!("Topic '{name}' does not exist."))
                })?;
                let layers = image.layers(topic, &config.given);
                Ok(topic_keys::ALL
                    .iter()
                    .map(|key| Setting {
                        key: &key.key,
                        sources: layers.sources(key).collect(),
                        read_only: false,
                    })
                    .collect())
            }
            (resource_type::BROKER, "") => Ok(node_keys::all()
                .filter(|key| cluster.contains_key(key.name))
                .map(|key| of_node(NONE, key))
                .collect()),
            (resource_type::BROKER, id) if id == config.node_id.to_string() => {
                Ok(node_keys::all().map(|key| of_node(&config.given, key)).collect())
            }
            (resource_type::BROKER, id) => Err(ApiError::new(
                ErrorCode::INVALID_REQUEST,
                format!("This is broker {}, not '{id}'.", config.node_id),
            )),
            _ => Err(ApiError::new(
                ErrorCode::INVALID_REQUEST,
                "Only topics and brokers have settings.",
            )),
        }
    }
}

fn describe(
    Setting { key, sources, read_only }: &Setting,
    request: &DescribeConfigsRequest,
) -> DescribedConfig {
    let synonym = |source: &Source| ConfigSynonym {
        name: source.name.into(),
        value: Some(source.value.into()),
        source: source.layer,
    };
    DescribedConfig {
        name: key.name.into(),
        value: sources.first().map(|source| source.scaled_value().into()),
        read_only: *read_only,
        config_source: sources.first().map_or(config_source::DEFAULT, |source| source.layer),
        is_sensitive: false,
        synonyms: sources.iter().filter(|_| request.include_synonyms).map(synonym).collect(),
        config_type: key.kind.wire_type(),
        documentation: request.include_documentation.then(|| key.doc.into()),
    }
}
