//! The causes `GarbageCollection` and `SlowHost`: something is wrong with a TaskManager.

use crate::engine::{ABOUT_THE_SAME, Cause, Estimate, Measurement, OUT_OF_CPU, Peers, SLIGHT, SubtaskRates};

/// A JVM at full speed may well spend less than this on garbage collection, and is sick past the second share.
const MUCH_COLLECTING: f64 = 0.3;
pub const THRASHING: f64 = 0.5;

/// Something wrong with a TaskManager.
#[derive(Clone, Debug, PartialEq)]
pub struct HostFault {
    pub task_manager: String,
    /// How many times longer it makes a record take.
    pub slowdown: f64,
    pub kind: FaultKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FaultKind {
    /// For this share of the time.
    Collecting(f64),
    /// `is_certain` is false where the only witness is one subtask with keys of its own.
    Slow { is_certain: bool },
}

impl HostFault {
    pub fn cause(&self) -> Cause {
        match self.kind {
            FaultKind::Collecting(_) => Cause::GarbageCollection,
            FaultKind::Slow { .. } => Cause::SlowHost,
        }
    }
}

pub fn collecting(subtask: &SubtaskRates) -> Option<HostFault> {
    let share = subtask.collecting.filter(|share| *share >= MUCH_COLLECTING)?;
    let (task_manager, slowdown) = (subtask.task_manager.to_string(), 1.0 / (1.0 - share).max(SLIGHT));
    Some(HostFault { task_manager, slowdown, kind: FaultKind::Collecting(share) })
}

/// A record must cost more on all of the TaskManager's subtasks than elsewhere. A starved JVM reports a low CPU load,
/// so a high one means that the job's own subtasks have used the cores up.
pub fn slow_host(job: &Measurement, vertex: usize, suspect: &SubtaskRates, has_own_records: bool) -> Option<HostFault> {
    let peers = &job[vertex].detail.peers;
    let host = suspect.host_load.is_none_or(|load| load < OUT_OF_CPU).then_some(&suspect.task_manager)?;
    let own = peers.costs_on(host);
    let slowdown = own.iter().copied().reduce(f64::min).filter(|&least| Peers::is_costly(least))?;
    let mut is_certain = own.len() > 1 || !has_own_records;
    if !is_certain {
        let is_fresh = |other: &usize| *other != vertex && job[*other].is_detail_fresh;
        let others = (0..job.graph.len()).filter(is_fresh);
        let neighbours: Vec<f64> = others.flat_map(|other| job[other].detail.peers.costs_on(host)).collect();
        is_certain = neighbours.iter().any(|&factor| Peers::is_costly(factor));
        // A subtask with little to do fits its work between the stalls, so it takes several to clear a host.
        if !is_certain && neighbours.len() > 1 {
            return None;
        }
    }
    Some(HostFault { task_manager: host.to_string(), slowdown, kind: FaultKind::Slow { is_certain } })
}

/// Not if the vertex would be overloaded without the fault, nor if it is a rise in the load that brought it on.
pub fn is_to_blame(job: &Measurement, estimate: &Estimate, vertex: usize, fault: &HostFault) -> bool {
    let Some(flow) = estimate.usual.present.flows()[vertex] else { return true };
    let fair = job[vertex].division.fair(job.sizes[vertex]);
    let calm = estimate[vertex].calm;
    let load_has_risen =
        calm.is_some_and(|calm| flow > ABOUT_THE_SAME * calm.flow && flow * calm.cost * fair > ABOUT_THE_SAME);
    // While a checkpoint's alignment stalls the sound subtasks, only the ailing one shows the vertex's pace.
    let busiest = job[vertex].detail.peers.busiest().filter(|subtask| *subtask.task_manager == fault.task_manager);
    let pace = job.rates(vertex).records_in.max(busiest.map_or(0.0, |subtask| subtask.records / fair));
    let would_keep_up = flow <= pace * fault.slowdown * ABOUT_THE_SAME;
    !load_has_risen && (would_keep_up || matches!(fault.kind, FaultKind::Collecting(THRASHING..)))
}
