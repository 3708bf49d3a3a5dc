//! What a measured job calls for, before any guard: meet the bounds, grow, shrink, or stay.

use std::collections::BTreeMap;

use crate::engine::{
    Diagnosis, Estimate, Ground, Growth, Limits, Load, Measurement, Moment, Motive, Needs, NoForecast, Policy, Priors,
    Purpose, Sizing, Wanted, Why, growth, growth_by_deadline, looking_ahead, near_ceiling, per_vertex, raise_minimums,
    shrinkage, wanted,
};

/// What the choice of moment remembers from sample to sample. Losing it only delays a rescale.
#[derive(Clone, Debug, Default)]
pub struct Trends {
    needs: Needs,
    near_ceiling_since: Vec<Option<Moment>>,
    sizes: Vec<u32>,
}

#[derive(Debug)]
pub struct Plan {
    /// A rescale, or the reason for none.
    pub next: Result<Wanted, Why>,
    pub recommended: Vec<u32>,
    pub lately_needed: Vec<u32>,
    /// What keeps a vertex from the size that the load calls for.
    pub shortfall: Option<Why>,
    /// What keeps one from its least size.
    pub unmet_minimum: Option<Why>,
    pub no_forecast: Option<NoForecast>,
    /// For the next sample.
    pub trends: Trends,
}

impl Plan {
    pub fn of(
        job: &Measurement,
        estimate: &Estimate,
        diagnosis: &Diagnosis,
        limits: &Limits,
        policy: &Policy,
        priors: &Priors,
        trends: &Trends,
    ) -> Self {
        let (sizing, now, mut trends, mut limits) =
            (Sizing::new(job, diagnosis), job.at, trends.clone(), limits.clone());
        if trends.sizes != job.sizes {
            (trends.sizes, trends.needs.since, trends.near_ceiling_since) =
                (job.sizes.clone(), now, vec![None; job.sizes.len()]);
        }
        let are_near = near_ceiling(job, estimate, sizing, policy.utilization_ceiling());
        for (since, is_near) in trends.near_ceiling_since.iter_mut().zip(are_near) {
            *since = is_near.then(|| since.unwrap_or(now));
        }
        let near_ceiling_for: Vec<_> = trends.near_ceiling_since.iter().map(|&since| Some(now - since?)).collect();
        let mut foretold = Ok(BTreeMap::new());
        let deadline = estimate.deadline();
        if policy.forecasts && deadline.is_none() {
            foretold = raise_minimums(job, estimate, sizing, &mut limits.units, policy, priors);
        }

        let price = trends.needs.usual.price_of_a_restart(estimate, policy);
        let ahead = |load: &Load| deadline.and_then(|_| looking_ahead(job, load, priors, price));
        let by_utilization = || growth(job, estimate, diagnosis, &limits, policy, &near_ceiling_for);
        let growth = match deadline.filter(|_| job.all().all(|vertex| estimate[vertex].hung_for <= 0.0)) {
            Some(_) if diagnosis.culprits.is_empty() => None,
            Some(deadline) => {
                growth_by_deadline(job, estimate, sizing, &limits, policy, deadline, &ahead).or_else(by_utilization)
            }
            None => by_utilization(),
        };
        let is_stuck = growth.as_ref().is_some_and(|growth| growth.is_stuck);
        let shortfall = growth.as_ref().and_then(|growth| growth.limit);
        trends.needs.follow(job, estimate, sizing, &limits, policy, is_stuck);
        let shrinkage = shrinkage(job, estimate, sizing, &limits, policy, &trends.needs, &ahead);
        let (Limits { units, room }, lately_needed) = (limits, shrinkage.lately_needed);
        let bounded = room.fit(&mut units.clone(), |units| per_vertex(units, |unit| unit.clamp(unit.size)));
        let breaks_bounds = bounded != per_vertex(&units, |unit| unit.size);
        let comply = |motive: Motive| {
            let ground = |vertex: usize| match foretold.as_ref().ok().and_then(|grounds| grounds.get(&vertex)) {
                Some(&ground) => ground,
                None if bounded[vertex] < job.sizes[vertex] => Ground::Maximum,
                None if estimate[vertex].restore.is_some() => Ground::Restored,
                None => Ground::Minimum,
            };
            let mut wanted = wanted(job, estimate, Purpose::Comply, &bounded, &estimate.usual.present, ground);
            wanted.proposal.motive = motive;
            (Ok(wanted), bounded.clone())
        };

        let (mut next, recommended) = match growth {
            // Where the bounds give all that the load asks for, they are the reason for the sizes.
            Some(Growth { next: Ok(wanted), sizes, .. }) if sizes == bounded => comply(wanted.proposal.motive),
            Some(Growth { next: Ok(wanted), sizes, .. }) => (Ok(wanted), sizes),
            _ if breaks_bounds => comply(Motive::Planned),
            Some(_) if is_stuck && shrinkage.next.is_ok() => (shrinkage.next, shrinkage.sizes),
            Some(growth) => (growth.next, growth.sizes),
            None => (
                diagnosis.unexplained.first().map_or(shrinkage.next, |&vertex| Err(Why::Unexplained { vertex })),
                shrinkage.sizes,
            ),
        };
        if let Some((vertex, asked)) = room.unmet_request {
            let lacks_slots = asked > job.sizes[vertex] && !room.has_free_slots;
            next = Err(Why::UnmetRequest { vertex, asked, lacks_slots });
        } else if next.is_ok() && !estimate.is_warm && !breaks_bounds {
            next = Err(Why::WarmingUp);
        }
        let unmet = units.iter().find(|unit| recommended[unit.members[0]] < unit.min);
        let unmet_minimum = unmet.map(|unit| Why::UnmetMinimum { vertex: unit.members[0], min: unit.min });
        Self { next, recommended, lately_needed, shortfall, unmet_minimum, no_forecast: foretold.err(), trends }
    }
}
