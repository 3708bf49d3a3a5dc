//! What a decision tells the other jobs of its cluster, and what it says of them.

use super::{
    Direction, Environment, Gate, Motive, Observation, Reason, Report, SlotEntry, Workings, cannot_start, slot_holders,
};

/// `None` where Weir manages no other job on the cluster, or slots come on request.
pub fn entry(gate: &Gate, workings: Option<&Workings>) -> Option<SlotEntry> {
    let Gate { observation, policy, environment, memory, now, .. } = *gate;
    let sharing = environment.sharing.as_ref().filter(|_| !environment.is_elastic(&observation.facts.cluster))?;
    let mut entry = match workings {
        Some(workings) => workings.slot_entry.clone()?,
        None => sharing.standing_entry(observation, policy, now)?,
    };
    let is_free_to_move = workings.is_some() && memory.intent.is_none() && !policy.is_released;
    entry.claim.may_grow = !policy.is_released && gate.allows(Motive::Urgent, Direction::Up);
    entry.claim.may_shrink =
        is_free_to_move && policy.scale_down_after.is_some() && gate.allows(Motive::Planned, Direction::Down);
    Some(entry)
}

pub fn name_holders(report: &mut Report, observation: &Observation, environment: &Environment) {
    let cluster = &observation.facts.cluster;
    if environment.is_elastic(cluster) {
        return;
    }
    let cannot_be_placed = observation.facts.waits_for_slots && cluster.is_shared && cluster.free_slots == 0;
    if cannot_be_placed && report.finding.reason == Reason::JobNotReady {
        report.finding = cannot_start();
    }
    let all = std::iter::once(&mut report.finding).chain(&mut report.warnings);
    for finding in all.filter(|finding| finding.reason == Reason::NotEnoughSlots) {
        if let Some(holders) = slot_holders(observation, environment.sharing.as_ref(), report.at) {
            finding.message = [finding.message.as_str(), &holders].join(". ");
        }
    }
}
