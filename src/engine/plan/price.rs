//! What a restart is worth in subtasks, and how far ahead it therefore pays to size a job.

use crate::engine::{DAY, Estimate, FORECAST_SLOT, Load, Measurement, Moment, Policy, Priors, Seconds, count};

/// With `maxLag`, a job is sized to be this busy at its mean load over that time. It runs fuller, and behind, before it
/// grows again.
pub const SIZED_TO_BE_BUSY: f64 = 0.8;
/// Without `maxLag`, this share of the daily cap is spent without a thought.
const FREE_SHARE: f64 = 1.0 / 6.0;

fn share_of_cap_used(estimate: &Estimate, policy: &Policy) -> f64 {
    count(estimate.rescales_today) / f64::from(policy.max_rescales_per_day)
}

/// How dear rescales have become for a job without `maxLag`. It is 0 within the free share, and then rises ever faster,
/// so that the last rescales are kept for a job that falls behind. It is 1 with as many paid for as are left.
pub fn scarcity(estimate: &Estimate, policy: &Policy) -> f64 {
    let used = share_of_cap_used(estimate, policy);
    if policy.max_lag.is_some() { 0.0 } else { ((used - FREE_SHARE).max(0.0) / (1.0 - used).max(FREE_SHARE)).powi(2) }
}

/// The subtasks that the job's load has called for, on average over about a day.
#[derive(Clone, Copy, Debug, Default)]
pub struct UsualSize {
    subtasks: f64,
    watched: Seconds,
    at: Moment,
}

impl UsualSize {
    pub fn record(&mut self, subtasks: u32, span: Seconds, now: Moment) {
        let time = (now - self.at).clamp(0.0, span);
        (self.watched, self.at) = ((self.watched + time).min(DAY), now);
        self.subtasks += (f64::from(subtasks) - self.subtasks) * time / self.watched.max(f64::MIN_POSITIVE);
    }

    /// In subtask-seconds. It rises with each rescale of the last day, so that one setting suits calm and restless loads.
    pub fn price_of_a_restart(self, estimate: &Estimate, policy: &Policy) -> f64 {
        let used = share_of_cap_used(estimate, policy);
        let time = match policy.max_lag {
            // The cap itself holds the job then, and says so.
            _ if used >= 1.0 => 0.0,
            // The first are cheap, so that a scale-up which was too large soon goes back.
            Some(_) => DAY * used * used,
            None => 2.0 * policy.scale_down_after.unwrap_or(0.0) * scarcity(estimate, policy),
        };
        self.subtasks * time
    }
}

/// Raises a load to the top of the climb that the forecast sees, as far as holding the subtasks early costs less than
/// the further restart would. `None` without a forecast that fits the present load.
pub fn looking_ahead(job: &Measurement, load: &Load, priors: &Priors, price: f64) -> Option<Load> {
    let mut ahead = load.clone();
    let forecast = priors.forecast.as_ref()?.as_ref().ok()?;
    let coming = |source: usize| Some((source, forecast.coming(&job.graph.vertex(source).id, job.at)?));
    let coming: Vec<(usize, &[f64])> = job.live_sources().filter_map(coming).collect();
    // A load that is far below its pattern today says nothing for the next hours of that pattern.
    if coming.is_empty()
        || coming.iter().any(|&(source, rates)| rates.first().is_none_or(|&now| load.demand[source] * 2.0 < now))
    {
        return None;
    }
    let subtasks = |load: &Load| load.work().into_iter().flatten().sum::<f64>() / SIZED_TO_BE_BUSY;
    let mut needed_so_far = Vec::new();
    for slot in 0..coming.iter().map(|(_, rates)| rates.len()).min().unwrap_or(0) {
        let mut further = ahead.clone();
        for &(source, rates) in &coming {
            further.demand[source] = further.demand[source].max(rates[slot]);
        }
        let needed = subtasks(&further);
        // It pays only half the price, as a forecast may be wrong.
        if needed_so_far.iter().map(|earlier| (needed - earlier) * FORECAST_SLOT).sum::<f64>() > price / 2.0 {
            break;
        }
        needed_so_far.push(needed);
        ahead = further;
    }
    Some(ahead)
}
