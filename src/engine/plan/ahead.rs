//! Makes room for a peak that a forecast foretells.
//!
//! A forecast only ever raises a vertex's least size, so the present load still gets all that it needs.

use std::collections::BTreeMap;

use crate::engine::{
    ABOUT_THE_SAME, Estimate, FAR_MORE, Ground, Measurement, NoForecast, Policy, Priors, Sizing, Unit,
};

/// Keeps the job from shrinking below the coming peak's need, and grows it to that just before the load outruns it.
/// Returns why, for each vertex that it wants to grow.
pub fn raise_minimums(
    job: &Measurement,
    estimate: &Estimate,
    sizing: Sizing,
    units: &mut [Unit],
    policy: &Policy,
    priors: &Priors,
) -> Result<BTreeMap<usize, Ground>, NoForecast> {
    let forecast = priors.forecast.clone().ok_or(NoForecast::NoHistory)?.map_err(NoForecast::NoPattern)?;
    let present = &estimate.usual.present;
    let (mut soon, mut peak, mut outlooks) = (present.clone(), present.clone(), Vec::new());
    let mut is_as_expected = true;
    for source in job.live_sources() {
        let Some(outlook) = forecast.outlook(&job.graph.vertex(source).id, job.at) else { continue };
        if present.demand[source] * FAR_MORE < outlook.lately || estimate[source].has_stopped {
            return Err(NoForecast::LoadTooLow);
        }
        // Stricter than standing down, or a load near that line would shrink the job and grow it again.
        is_as_expected &= present.demand[source] * ABOUT_THE_SAME >= outlook.lately;
        (soon.demand[source], peak.demand[source]) = (outlook.soon.unwrap_or(0.0), outlook.peak);
        outlooks.push(outlook);
    }
    if outlooks.is_empty() {
        return Err(NoForecast::OutOfDate);
    }
    outlooks.retain(|outlook| outlook.soon.is_some());
    let within = outlooks.iter().map(|outlook| outlook.peak_in).fold(0.0, f64::max);

    let soon = sizing.within_caps(&soon, units).work();
    let mut can_grow =
        units.iter().filter(|unit| !unit.is_held && unit.size < unit.cap.size).flat_map(|unit| &unit.sized);
    let is_outrun = can_grow.any(|&vertex| sizing.strains(vertex, &soon, policy.utilization_ceiling()));
    let is_due = !outlooks.is_empty() && estimate.is_warm && is_as_expected && is_outrun;
    let peak = sizing.within_caps(&peak, units);
    let (flows, work, mut grounds) = (peak.flows(), peak.work(), BTreeMap::new());
    for unit in units.iter_mut().filter(|unit| !unit.is_held) {
        let need = |&vertex: &usize| Some(sizing.need(vertex, work[vertex]?, policy.target_utilization));
        let need = unit.sized.iter().filter_map(need).max().unwrap_or(1).min(unit.cap.size);
        let least = if is_due { need } else { need.min(unit.size) };
        if least > unit.size.max(unit.min) {
            grounds.extend(
                unit.members.iter().map(|&at| (at, Ground::Forecast { peak: flows[at].unwrap_or(0.0), within })),
            );
        }
        unit.min = unit.min.max(least);
    }
    Ok(grounds)
}
