//! Where a job stands against its `maxLag`, in words.

use crate::engine::{
    Estimate, Finding, LONG_MEMORY, Measurement, NoDeadline, Policy, Reason, Seconds, TWO_SAMPLES, words,
};

/// `can_grow` says that Weir would step in before the bound is passed.
pub fn against_max_lag(
    job: &Measurement,
    estimate: &Estimate,
    policy: &Policy,
    max_lag: Seconds,
    can_grow: bool,
) -> Vec<Finding> {
    let (bound, mut warnings) = (words::duration(max_lag), Vec::new());
    let lag = job.live_sources().filter_map(|source| estimate[source].lag.seconds).fold(0.0, f64::max);
    if lag > max_lag {
        let lag = words::duration(lag);
        warnings.push(
            Reason::MaxLagExceeded
                .because(format!("the job is {lag} behind its input, and so has passed its maxLag of {bound}")),
        );
    } else if !can_grow
        && estimate.deadline().is_some_and(|deadline| deadline.is_passed_within(LONG_MEMORY) && lag * 2.0 > max_lag)
    {
        warnings.push(Reason::MaxLagAtRisk.because(format!(
            "the job is {} behind its input, and at this load will pass its maxLag of {bound} within {}; Weir cannot grow it",
            words::duration(lag),
            words::duration(LONG_MEMORY)
        )));
    }
    let why = match estimate.deadline {
        Some(Err(NoDeadline::RescaleTakes(time))) => {
            format!("noticing a surge and rescaling the job takes about {}; set a longer maxLag", words::duration(time))
        }
        // A witness may miss a sample.
        Some(Err(NoDeadline::LagUnknown { source })) if estimate[source].lag.unknown_for > TWO_SAMPLES => {
            format!(
                "Weir cannot tell how far behind {} is; name its brokers in target.kafka, or give it watermarks",
                job.label(source)
            )
        }
        _ => return warnings,
    };
    warnings.push(Reason::MaxLagNotUsed.because(format!(
        "a maxLag of {bound} cannot be kept, because {why}. Until then Weir keeps the job {} busy, and grows it as soon as it falls behind",
        words::percent(policy.target_utilization)
    )));
    warnings
}
