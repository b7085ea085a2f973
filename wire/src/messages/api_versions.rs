//! ApiVersions: what a broker speaks.

use klamm_wire_derive::Wire;

use crate::{ErrorCode, Str};

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct ApiVersionsRequest {
    #[wire(since = 3)]
    pub client_software_name: Str,
    #[wire(since = 3)]
    pub client_software_version: Str,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct ApiVersionsResponse {
    pub error_code: ErrorCode,
    pub api_keys: Vec<ApiVersion>,
    #[wire(since = 1)]
    pub throttle_time_ms: i32,
    #[wire(since = 3, tag = 0)]
    pub supported_features: Vec<SupportedFeature>,
    #[wire(since = 3, tag = 1, default = -1)]
    pub finalized_features_epoch: i64,
    #[wire(since = 3, tag = 2)]
    pub finalized_features: Vec<FinalizedFeature>,
    #[wire(since = 3, tag = 3)]
    pub zk_migration_ready: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct ApiVersion {
    pub api_key: i16,
    pub min_version: i16,
    pub max_version: i16,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct SupportedFeature {
    pub name: Str,
    pub min_version: i16,
    pub max_version: i16,
}

#[derive(Clone, Debug, PartialEq, Eq, Wire)]
pub struct FinalizedFeature {
    pub name: Str,
    pub max_version_level: i16,
    pub min_version_level: i16,
}
