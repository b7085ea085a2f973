//! A broker's pod, reduced to what decisions depend on.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodStatus};
use k8s_openapi::jiff::Timestamp;
use klamm_wire::NodeId;
use kube::ResourceExt;
use kube::core::OwnerRefExt;

use super::names::{KAFKA, node_of};

const REVISION_LABEL: &str = "controller-revision-hash";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct BrokerPod {
    pub node: NodeId,
    pub name: String,
    pub uid: String,
    /// Whether it was made from the StatefulSet's newest template.
    pub is_updated: bool,
    pub state: PodState,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum PodState {
    Ready {
        since: Option<Timestamp>,
    },
    /// The process runs, but is recovering its logs or has found no quorum.
    Running,
    /// No process runs, for this reason.
    Down(String),
    Terminating,
}

impl BrokerPod {
    /// `None` unless the pod is one of `set`'s.
    pub(super) fn new(pod: &Pod, set: &StatefulSet) -> Option<Self> {
        // `currentRevision` says nothing reliable under `OnDelete`.
        let newest = set.status.as_ref().and_then(|status| status.update_revision.as_ref());
        pod.has_owner_reference(&set.uid()?).then_some(Self {
            node: node_of(&pod.name_any())?,
            name: pod.name_any(),
            uid: pod.uid()?,
            is_updated: pod.labels().get(REVISION_LABEL) == newest,
            state: match &pod.status {
                _ if pod.metadata.deletion_timestamp.is_some() => PodState::Terminating,
                Some(status) => state(status),
                None => PodState::Down("Pending".to_owned()),
            },
        })
    }

    pub(super) fn is_ready(&self) -> bool {
        matches!(self.state, PodState::Ready { .. })
    }
}

fn state(status: &PodStatus) -> PodState {
    let condition = |type_| status.conditions.iter().flatten().find(|found| found.type_ == type_);
    if let Some(ready) = condition("Ready").filter(|ready| ready.status == "True") {
        return PodState::Ready { since: ready.last_transition_time.as_ref().map(|time| time.0) };
    }
    match status.container_statuses.iter().flatten().find(|container| container.name == KAFKA) {
        Some(container) => container_state(container),
        None => {
            let unscheduled = condition("PodScheduled").and_then(|found| found.message.clone());
            PodState::Down(unscheduled.unwrap_or_else(|| "Pending".to_owned()))
        }
    }
}

fn container_state(container: &ContainerStatus) -> PodState {
    let state = container.state.clone().unwrap_or_default();
    if state.running.is_some() {
        return PodState::Running;
    }
    // The broker's last words say more than "CrashLoopBackOff".
    let ended = state.terminated.or(container.last_state.clone().and_then(|last| last.terminated));
    let (reason, message) = match (ended, state.waiting) {
        (Some(ended), _) => {
            let last_line = ended.message.and_then(|log| log.lines().last().map(str::to_owned));
            (ended.reason, last_line)
        }
        (None, waiting) => waiting.map(|it| (it.reason, it.message)).unwrap_or_default(),
    };
    PodState::Down(Vec::from_iter(reason.into_iter().chain(message)).join(": "))
}
