//! What comes out of the engine.

use std::collections::BTreeMap;

use super::{
    Approval, Bounds, Checkpoints, DAY, Diagnosis, Estimate, Finding, Gate, Intent, LastRescale, Limits, Measurement,
    Memory, Observation, Plan, Proposal, Purpose, Reason, Report, Requirements, Safety, SlotEntry, SlotGroups, summary,
};

pub struct Decision {
    pub report: Report,
    pub action: Option<Action>,
    /// To be kept whether or not the action is carried out.
    pub memory: Memory,
    /// Whether the gate lets changes be made around the job, with no rescale under way.
    pub allows_upkeep: bool,
    /// For the account of a shared cluster.
    pub slot_entry: Option<SlotEntry>,
    pub workings: Option<Box<Workings>>,
}

/// What each stage made of a sample. It only leaves the engine, for a history or an analysis: no stage takes it.
pub struct Workings {
    pub job: Measurement,
    pub safety: Safety,
    pub estimate: Estimate,
    pub diagnosis: Diagnosis,
    pub limits: Limits,
    pub plan: Plan,
    pub slot_entry: Option<SlotEntry>,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// Ask Flink for a checkpoint, for a rescale that is under way.
    Checkpoint,
    /// Make ready for this rescale, take a checkpoint, and decide again as soon as that has completed.
    CheckpointFirst(Box<Rescale>),
    Rescale(Box<Rescale>),
}

#[derive(Clone, Debug)]
pub struct Rescale {
    /// What it changes, and why.
    pub finding: Finding,
    /// Every vertex. No lower bound ever rises: a job that cannot get its lower bound fails for good.
    pub requirements: Requirements,
    /// The slots that the job would hold, and holds now. Unknown while it is down.
    pub slots: Option<SlotChange>,
    /// It takes back or repeats an earlier request, and should not queue behind other jobs' rescales.
    pub is_correction: bool,
    /// If not, it takes a redeploy.
    pub is_in_place: bool,
    /// Holds the intent. It must be stored before the request is sent.
    pub memory: Memory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotChange {
    pub held: u32,
    pub wanted: u32,
}

impl SlotChange {
    /// For a job that holds this many, which can be fewer than [`Self::held`] assumes.
    pub fn applied_to(self, holds: u32) -> u32 {
        (holds + self.wanted).saturating_sub(self.held).max(1)
    }
}

impl Rescale {
    pub(super) fn new(proposal: Proposal, finding: Finding, mut memory: Memory, gate: &Gate) -> Self {
        let Gate { observation, now, is_approved: approved, .. } = *gate;
        if let Some(offer) = memory.offer.take().filter(|_| approved) {
            memory.approval = Some(Approval { id: offer.id, was_used: true });
        }
        let (at, reason) = (now.floor(), finding.reason);
        memory.rescales.retain(|&sent| now - sent < DAY);
        if reason != Reason::Withdrawing {
            memory.rescales.push(at);
            let mut planned = proposal.changes.clone();
            planned.extend(proposal.awaited.iter().flat_map(|awaited| awaited.deferred.clone()));
            memory.last_rescale =
                Some(LastRescale { at, summary: summary(&planned), reason, waited: None, freed: None, timed: None });
        }
        for known in memory.vertices.values_mut() {
            known.restore = None;
        }
        let are_healthy = observation.facts.checkpoints.as_ref().is_some_and(Checkpoints::are_healthy);
        let checkpointed = match (&memory.intent, proposal.suspicion) {
            (Some(undone), Some(_)) => undone.checkpointed,
            _ => are_healthy,
        };
        let earlier_failures = Some(observation.facts.failures.iter().map(|failure| failure.id).collect());
        let (written, accepted, applied) = (false, false, None);
        let Proposal { purpose, changes, flowing, timely, arrivals, suspicion, awaited, .. } = proposal;
        memory.intent = Some(Intent {
            purpose,
            at,
            changes,
            earlier_failures,
            checkpointed,
            flowing,
            timely,
            arrivals,
            suspicion,
            approved,
            written,
            accepted,
            awaited,
            applied,
        });
        Self { is_correction: purpose == Purpose::Undo, ..Self::again(finding, memory, observation) }
    }

    /// The memory to keep once the request has been answered with success.
    pub fn memory_once_taken(&self) -> Memory {
        let mut memory = self.memory.clone();
        if let Some(intent) = memory.intent.as_mut().filter(|intent| intent.purpose == Purpose::Undo) {
            intent.written = !self.is_in_place;
        }
        memory
    }

    /// The request for the intent that this memory holds.
    pub(super) fn again(finding: Finding, memory: Memory, observation: &Observation) -> Self {
        let present = observation.facts.requirements.clone().unwrap_or_else(|_| {
            let bounds =
                |id: &String, known| (id.clone(), Bounds { lower: 1, upper: observation.asked(id).unwrap_or(known) });
            memory.vertices.iter().map(|(id, known)| bounds(id, known.size)).collect()
        });
        let requirements: BTreeMap<String, Bounds> = (present.into_iter())
            .map(|(id, old)| {
                let upper = memory.intent.as_ref().and_then(|intent| intent.asks_for(&id)).unwrap_or(old.upper);
                (id, Bounds { lower: old.lower.min(upper), upper })
            })
            .collect();
        let slots = observation.sample.as_ref().ok().map(|sample| {
            let groups = SlotGroups::assumed(&sample.graph, &sample.sizes(), &observation.facts.cluster);
            let upper = |id: &String| requirements.get(id).map_or(1, |bounds| bounds.upper);
            let wanted: Vec<u32> = sample.graph.vertices().map(|vertex| upper(&vertex.id)).collect();
            SlotChange { held: groups.slots(&sample.sizes()), wanted: groups.slots(&wanted) }
        });
        let is_in_place = observation.facts.requirements.is_ok();
        Self { finding, requirements, slots, is_correction: true, is_in_place, memory }
    }
}
