//! A job's side of a shared cluster: what it claims, and how its plan keeps to its share.

use crate::engine::{
    CLAIM_LASTS, Estimate, Ground, Intent, Limits, Measurement, Moment, Observation, Plan, Policy, Purpose, Sharing,
    SlotClaim, SlotEntry, SlotShare, Why, per_vertex, wanted, words,
};

impl Sharing {
    /// For a job that cannot be measured. What it last claimed stands, unless it has no slots to start on.
    pub fn standing_entry(&self, observation: &Observation, policy: &Policy, now: Moment) -> Option<SlotEntry> {
        if !observation.facts.waits_for_slots {
            return Some(self.entry(self.own_claim()?, observation, policy, now));
        }
        let wants = observation.facts.requirements.iter().flatten().map(|(_, bounds)| bounds.upper).fold(1, u32::max);
        let claim = SlotClaim { guarantee: 1, wants, is_due: true, ..SlotClaim::default() };
        Some(self.entry(&claim, observation, policy, now))
    }

    /// What the gate allows is known only later, so it is taken from the last claim.
    pub fn entry(&self, claim: &SlotClaim, observation: &Observation, policy: &Policy, now: Moment) -> SlotEntry {
        let (before, is_short) = (self.own_claim(), claim.wants > claim.heads_for);
        let claim = SlotClaim {
            namespace: self.namespace.clone(),
            job_id: observation.submission.id.clone(),
            job_name: words::label(&observation.job_name),
            priority: policy.priority,
            wants_since: is_short.then(|| before.and_then(|before| before.wants_since).unwrap_or(now.floor())),
            lag: if is_short { claim.lag.round() } else { 0.0 },
            may_grow: before.is_some_and(|before| before.may_grow),
            may_shrink: before.is_some_and(|before| before.may_shrink),
            until: (now + CLAIM_LASTS).round(),
            ..*claim
        };
        let (cluster, kept) = (observation.facts.cluster, observation.facts.kept_slots.clone());
        SlotEntry {
            name: self.name.clone(),
            claim,
            cluster,
            kept,
            crosses_namespaces: self.crosses_namespaces,
            at: now,
        }
    }
}

/// `alone` is the plan that the job would have with the cluster to itself.
pub fn slot_claim(
    job: &Measurement,
    estimate: &Estimate,
    limits: &Limits,
    alone: &Plan,
    intent: Option<&Intent>,
) -> SlotClaim {
    let slots = |sizes: &[u32]| limits.room.slots_for(sizes);
    let change = |at: usize| intent?.changes.get(&job.graph.vertex(at).id);
    let asked: Vec<u32> = job.all().map(|at| change(at).map_or(job.sizes[at], |change| change.to)).collect();
    let undone: Vec<u32> = job.all().map(|at| change(at).map_or(job.sizes[at], |change| change.from)).collect();
    let (holds, heads_for) = (slots(&job.sizes), slots(&asked));
    SlotClaim {
        holds,
        heads_for,
        reserves: holds.max(heads_for).max(slots(&undone)),
        guarantee: slots(&guaranteed(job, limits)),
        needs: slots(&alone.lately_needed),
        wants: if slots(&alone.recommended) > holds { slots(&alone.recommended) } else { heads_for },
        is_due: intent.is_none() && alone.next.is_ok() && slots(&alone.recommended) > holds,
        lag: estimate.lag.behind.values().copied().fold(0.0, f64::max),
        ..SlotClaim::default()
    }
}

fn guaranteed(job: &Measurement, Limits { units, room }: &Limits) -> Vec<u32> {
    per_vertex(units, |unit| {
        unit.members.iter().map(|&at| room.state_floors[at].min(job.sizes[at])).fold(unit.min, u32::max)
    })
}

impl SlotShare {
    /// The slots to plan with. Those that others have yet to give up take minutes to come, so a job that can have half
    /// of them now does not wait.
    pub fn to_plan_with(self, holds: u32) -> u32 {
        if self.at_hand >= (holds + self.dealt).div_ceil(2) { self.at_hand.min(self.dealt) } else { self.dealt }
    }
}

impl Plan {
    /// Gives up the slots that are dealt to others, or waits for those that are not at hand.
    pub fn keep_to(&mut self, share: SlotShare, job: &Measurement, estimate: &Estimate, limits: &Limits) {
        let room = &limits.room;
        let (holds, planned) = (room.slots_for(&job.sizes), room.slots_for(&self.recommended));
        if self.next.is_ok() && planned > holds && (share.is_early || planned > share.at_hand) {
            let on_their_way = planned.saturating_sub(share.at_hand);
            self.next = Err(Why::AwaitsNeighbours { on_their_way });
        } else if share.dealt < holds && (self.next.is_err() || planned > share.dealt) && room.unmet_request.is_none() {
            let (purpose, ground, sizes) = if room.slots_for(&self.lately_needed) <= share.dealt {
                (Purpose::Shrink, Ground::Spare, self.lately_needed.clone())
            } else {
                let sizes = room.narrowed(&limits.units, &guaranteed(job, limits), &self.lately_needed, share.dealt);
                (Purpose::Comply, Ground::GivenUp, sizes)
            };
            if room.slots_for(&sizes) < holds {
                self.next = Ok(wanted(job, estimate, purpose, &sizes, &estimate.usual.settled, |_| ground));
                self.recommended = sizes;
            }
        }
    }
}
