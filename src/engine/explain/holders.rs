//! Who holds the slots that a job lacks, in words.

use crate::engine::{Finding, Moment, Observation, Reason, SLOTS_KEPT_FOR, Sharing, SlotGroups, words};

pub fn cannot_start() -> Finding {
    Reason::NotEnoughSlots
        .because("the job cannot start, as the cluster has no free slot; add TaskManagers, or shrink another job")
}

pub fn slots_just_promised() -> Finding {
    Reason::AwaitingSlots.because("the slots for it are promised to another job of the cluster")
}

/// `None` for a job that has the cluster to itself. A job of another namespace is never named.
pub fn slot_holders(observation: &Observation, sharing: Option<&Sharing>, now: Moment) -> Option<String> {
    let (cluster, kept) = (&observation.facts.cluster, observation.kept_for_others());
    let own = observation.sample.as_ref().map_or(0, |sample| SlotGroups::of(&sample.graph).slots(&sample.sizes()));
    let (mut parts, mut elsewhere, mut promised) = (Vec::new(), 0, 0);
    let mut explained = cluster.job_slots.unwrap_or(own);
    if let Some(sharing) = sharing {
        for (name, claim) in sharing.account.others(&sharing.name, &observation.submission.id, now) {
            explained += claim.holds;
            promised += claim.reserves.saturating_sub(claim.holds);
            if claim.namespace == sharing.namespace {
                parts.push(format!("{name} (priority {}) has {}", claim.priority, claim.holds));
            } else {
                elsewhere += claim.holds;
            }
        }
    }
    let mut parts = Vec::from_iter((!parts.is_empty()).then(|| words::some_of(parts, 5, ", ")));
    parts.extend((elsewhere > 0).then(|| format!("jobs of other namespaces have {elsewhere}")));
    let others = cluster.slots.saturating_sub(cluster.free_slots + explained);
    parts.extend((cluster.is_shared && others > 0).then(|| format!("other jobs have {others}")));
    parts.extend((promised > 0).then(|| format!("other jobs' rescales have a claim on {promised}")));
    let time = words::duration(SLOTS_KEPT_FOR);
    parts.extend((kept > 0).then(|| format!("{kept} are kept for a job that was stopped in the last {time}")));
    (!parts.is_empty())
        .then(|| format!("Of the cluster's {}, {}", words::count(cluster.slots, "slot"), parts.join("; ")))
}
