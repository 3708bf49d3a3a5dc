//! What the cluster has room for: slots, cores, and memory for state.

use crate::engine::{
    Cap, Facts, Limit, Memory, OUT_OF_CPU, Observation, Policy, Sample, SlotGroups, Unit, Vertex, per_vertex, whole,
};

const DEFAULT_MAX_SLOTS: u32 = 128;
/// How much of a slot's heap state may fill, measured as it is checkpointed. Objects take more room than that.
const HEAP_SHARE: f64 = 0.5;
/// Flink does not report disk space, so a scale-down never takes a subtask past this much state on disk.
const DISK_BYTES: f64 = 10.0 * 1024.0 * 1024.0 * 1024.0;

#[derive(Clone, Debug)]
pub struct Room {
    pub groups: SlotGroups,
    /// Where Flink does not report the groups, those that would take the most further slots.
    assumed: SlotGroups,
    /// By how many slots that assumption is known to be too high at the present sizes.
    overcount: u32,
    max_slots: u32,
    /// The most slots that the job could have, were it alone on the cluster.
    pub most_ever: u32,
    /// What the job takes now, and on a fixed cluster what it could with the free slots, both by the assumed groups.
    held: u32,
    fixed: Option<u32>,
    /// On a fixed cluster whose TaskManagers are all out of CPU, the least load among them.
    pub out_of_cpu: Option<f64>,
    /// For each vertex, the fewest subtasks that its state fits.
    pub state_floors: Vec<u32>,
    /// A job that runs below what it asks for will restart by itself when slots come, so a request would not help.
    pub unmet_request: Option<(usize, u32)>,
    pub has_free_slots: bool,
}

impl Room {
    pub fn of(observation: &Observation, sample: &Sample, is_elastic: bool, policy: &Policy, memory: &Memory) -> Self {
        let (graph, sizes, cluster) = (&sample.graph, sample.sizes(), &observation.facts.cluster);
        let (groups, assumed) = (SlotGroups::of(graph), SlotGroups::assumed(graph, &sizes, cluster));

        let submitted =
            graph.vertices().map(|vertex| memory.vertices.get(&vertex.id).map_or(0, |known| known.submitted));
        let held = assumed.slots(&sizes);
        let overcount = held - cluster.slots_in_use().max(groups.slots(&sizes)).min(held);
        let ever_held = groups.slots(&submitted.collect::<Vec<_>>()).max(held - overcount);
        let unmet = |(at, vertex): (usize, &Vertex)| {
            Some((at, observation.asked(&vertex.id).filter(|&asked| asked != sizes[at])?))
        };
        let kept = observation.kept_for_others();
        let max_slots = policy.max_slots.unwrap_or(ever_held.max(DEFAULT_MAX_SLOTS));
        Self {
            max_slots,
            most_ever: if is_elastic { max_slots } else { max_slots.min(cluster.slots) },
            fixed: (!is_elastic).then(|| held.saturating_add(cluster.free_slots.saturating_sub(kept))),
            out_of_cpu: cluster.cpu.map(|cpu| cpu.least).filter(|&least| least >= OUT_OF_CPU && !is_elastic),
            state_floors: graph.vertices().map(|vertex| state_floor(&observation.facts, vertex)).collect(),
            unmet_request: graph.vertices().enumerate().find_map(unmet),
            has_free_slots: cluster.free_slots > 0,
            groups,
            assumed,
            overcount,
            held,
        }
    }

    pub fn is_fixed(&self) -> bool {
        self.fixed.is_some()
    }

    /// As far as that is known, and otherwise the most.
    pub fn slots_for(&self, sizes: &[u32]) -> u32 {
        self.assumed.slots(sizes).saturating_sub(self.overcount).max(self.groups.slots(sizes))
    }

    /// On a shared cluster, the job may grow to this many slots, whatever Flink calls free.
    pub fn allow(&mut self, slots: u32) {
        self.fixed = Some(slots.saturating_add(self.overcount).max(self.held));
    }

    /// The sizes between `least` and `wanted` that pass the most records through this many slots.
    pub fn narrowed(&self, units: &[Unit], least: &[u32], wanted: &[u32], slots: u32) -> Vec<u32> {
        let widths = self.groups.deal(least, wanted, slots);
        let size = |&at: &usize| wanted[at].min(widths[self.groups.of_vertex[at]]);
        per_vertex(units, |unit| unit.members.iter().map(size).min().unwrap_or(unit.size))
    }

    /// Sizes the units within `maxSlots` and, on a fixed cluster, within the slots that can be had.
    pub fn fit(&self, units: &mut [Unit], size: impl Fn(&[Unit]) -> Vec<u32>) -> Vec<u32> {
        let (mut sizes, allowed) = (size(units), self.max_slots);
        if trim(&self.groups, units, &sizes, allowed, |wanted| Limit::MaxSlots { allowed, wanted }) {
            sizes = size(units);
        }
        // A mere assumption stops growth, and never takes subtasks away.
        let budget = allowed.saturating_add(self.overcount).max(self.held);
        let limit = |wanted: u32| Limit::MaxSlots { allowed, wanted: wanted.saturating_sub(self.overcount) };
        if trim(&self.assumed, units, &sizes, budget, limit) {
            sizes = size(units);
        }
        let is_assumed = self.assumed.of_vertex != self.groups.of_vertex;
        if let Some(available) = self.fixed
            && trim(&self.assumed, units, &sizes, available, |wanted| Limit::Slots { available, wanted, is_assumed })
        {
            sizes = size(units);
        }
        sizes
    }
}

/// Caps the units so that `wanted` fits the budget. Returns whether it had to.
fn trim(groups: &SlotGroups, units: &mut [Unit], wanted: &[u32], budget: u32, limit: impl Fn(u32) -> Limit) -> bool {
    let slots = groups.slots(wanted);
    if slots <= budget {
        return false;
    }
    let kept = per_vertex(units, |unit| unit.size.min(unit.cap.size));
    let least = if groups.slots(&kept) <= budget { kept } else { per_vertex(units, |unit| unit.min.min(unit.size)) };
    let widths = groups.deal(&least, wanted, budget);
    for unit in units {
        for vertex in unit.members.clone() {
            unit.tighten(Cap { size: widths[groups.of_vertex[vertex]], limit: limit(slots), vertex });
        }
    }
    true
}

fn state_floor(facts: &Facts, vertex: &Vertex) -> u32 {
    let Some(checkpoints) = &facts.checkpoints else { return u32::MAX };
    // With checkpointing off a rescale drops the state, if it is allowed at all.
    let Some(latest) = &checkpoints.latest else { return if checkpoints.interval.is_some() { u32::MAX } else { 0 } };
    let own = latest.bytes_by_vertex.get(&vertex.id).copied().unwrap_or(latest.bytes);
    if !checkpoints.state_on_heap {
        return whole((own / DISK_BYTES).ceil());
    }
    // Vertices share a slot's heap, so each one that holds much of the state makes room for all of it.
    let shared = if own > latest.bytes / 10.0 { latest.bytes } else { own };
    let heap = facts.cluster.heap_per_slot.unwrap_or(256e6);
    whole((shared / (heap * HEAP_SHARE)).ceil())
}
