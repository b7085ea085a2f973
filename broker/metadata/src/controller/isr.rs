//! Changes to an ISR that its leader asks for.

use super::membership::current;
use super::{Controller, Draft};
use crate::control::{AlterIsr, Refusal};

impl Controller {
    pub(super) fn alter_isr(&self, draft: &mut Draft, request: &AlterIsr) -> Result<(), Refusal> {
        current(draft, request.node, request.epoch)?;
        for proposal in &request.proposals {
            let Some(partition) = draft.partition(proposal.partition) else { continue };
            if partition.epoch != proposal.epoch || partition.leader != Some(request.node) {
                continue;
            }
            let joining: Vec<_> = (proposal.joining.iter())
                .filter(|&&(node, epoch)| partition.is_on(node) && draft.is_active_in(node, epoch))
                .map(|&(node, _)| node)
                .collect();
            self.revise(draft, proposal.partition, |partition| {
                joining.iter().for_each(|&node| partition.join_isr(node));
                let leaving = proposal.leaving.iter().filter(|&&node| node != request.node);
                leaving.for_each(|&node| partition.leave_isr(node));
                // Even if nothing was granted: see `AlterIsr`.
                partition.epoch.0 += 1;
            });
        }
        Ok(())
    }
}
