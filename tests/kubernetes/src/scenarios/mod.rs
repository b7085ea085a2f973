//! What users do, and what must hold when they do it.

mod basics;
mod restarts;
mod specs;
mod storage;
mod topics;

use anyhow::Result;

use crate::namespace::Namespace;
use crate::operator::Operator;

pub(crate) type Scenario = fn(&Namespace, &Operator) -> Result<()>;

macro_rules! scenarios {
    ($($module:ident::$name:ident,)*) => {
        pub(crate) const ALL: &[(&str, Scenario)] =
            &[$((concat!(stringify!($module), "::", stringify!($name)), $module::$name)),*];
    };
}

scenarios! {
    basics::the_quickstart_gives_three_replicated_brokers,
    basics::a_million_records_survive_the_forced_deletion_of_a_leader,
    basics::a_converged_cluster_causes_no_writes,
    basics::deleting_the_namespace_finishes,
    specs::the_schema_refuses_what_cannot_work,
    specs::a_bad_config_stalls_and_changes_nothing,
    specs::another_operators_claim_is_left_alone,
    topics::a_topic_follows_its_spec,
    topics::deleting_a_topic_obeys_its_policy,
    restarts::a_config_change_rolls_the_brokers_under_load,
    restarts::a_bad_image_stops_at_the_first_pod,
    restarts::growing_and_live_settings_restart_no_broker,
    storage::a_broker_whose_volume_is_wiped_rejoins,
    storage::a_wiped_cluster_founds_no_second_one,
    storage::a_cluster_made_again_takes_back_its_data,
}
