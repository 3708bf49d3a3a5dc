//! The verdict on a scale-up: whether each vertex's true processing rate has risen, by more than its own noise.

use crate::engine::{
    Blame, CLEARLY_MORE, Cause, Change, Deadline, Diagnosis, Estimate, Facts, Gain, Intent, Judgement, LONGEST_WARM_UP,
    Lesson, MOST_OVERHEAD, Measurement, OUT_OF_CPU, Overhead, Policy, READINGS, SATURATED, SETBACK_BACK_OFF, Setback,
    Shown, SizeAtRate, Step, TrueRate, Unit, WORTHWHILE_GAIN, count, per_vertex, whole, without_overhead,
};

/// A step that brought less than this share of its promise has met a limit that subtasks do not lift.
const EFFECTIVE_SHARE: f64 = 0.2;

enum Outcome {
    Paid,
    Open,
    /// Another vertex has yet to let more through than before.
    Untried,
    Futile(TrueRate),
    /// It was busy with an overhead of this share, and not with its records.
    Needless(TrueRate, f64),
}

pub fn judge_growth(
    job: &Measurement,
    estimate: &Estimate,
    diagnosis: &Diagnosis,
    units: &[Unit],
    facts: &Facts,
    policy: &Policy,
    intent: &Intent,
) -> Judgement {
    let (steps, flows, mut futile) = (Step::all(job, intent), estimate.usual.present.flows(), Vec::new());
    let mut is_any_untried = false;
    for step in &steps {
        match outcome(job, estimate, diagnosis, policy, step, flows[step.vertex]) {
            Outcome::Paid => {}
            Outcome::Untried => is_any_untried = true,
            Outcome::Open => return Judgement::TooEarly,
            Outcome::Futile(now) => futile.push((step, now.rate, blame(diagnosis, facts, step.vertex))),
            Outcome::Needless(now, share) => futile.push((step, now.rate, Blame::Overhead(share))),
        }
    }
    // A few subtasks too many are not worth a restart, where the rescale was needed for another vertex.
    let is_futile = |step: &Step| futile.iter().any(|(other, ..)| other.vertex == step.vertex);
    if steps.iter().any(|step| !is_futile(step) && would_strain(job, step, policy)) {
        futile.retain(|(.., blame)| !matches!(blame, Blame::Overhead(_)));
    }
    if futile.is_empty() && is_any_untried {
        Judgement::TooEarly
    } else if futile.is_empty() {
        good_growth(job, estimate, diagnosis, &steps, policy)
    } else {
        futile_growth(job, units, intent, &steps, &futile, policy)
    }
}

/// Whether the vertex would be near its ceiling at its old size, with what it reads now.
fn would_strain(job: &Measurement, step: &Step, policy: &Policy) -> bool {
    job.rates(step.vertex).records_in > step.before.capacity * policy.utilization_ceiling()
}

fn outcome(
    job: &Measurement,
    estimate: &Estimate,
    diagnosis: &Diagnosis,
    policy: &Policy,
    step: &Step,
    flow: Option<f64>,
) -> Outcome {
    let &Step { vertex, change, before, .. } = step;
    let (own, division) = (&estimate[vertex], diagnosis.divisions[vertex]);
    let promised = division.fair(change.from) / division.fair(change.to);
    let Some(now) = own.true_rate.filter(|_| promised > 1.0) else { return Outcome::Paid };
    // The last trial of this vertex may have been ended too soon.
    let may_be_cold = estimate.restart.is_state_on_disk || own.has_levelled_off_before;
    let warm_up = if may_be_cold { LONGEST_WARM_UP } else { policy.smoothing().max(2.0 * estimate.restart.warm_up()) };
    let is_behind = job.graph.sources_of([vertex]).iter().any(|&source| estimate[source].lag.is_behind(&job[source]));

    let did_keep_up = flow.unwrap_or(0.0).max(before.demand) < before.capacity * CLEARLY_MORE;
    if did_keep_up && now.busy >= SATURATED && !estimate.deadline().is_some_and(Deadline::is_threatened) {
        // The old size was about enough, and it is nearly as busy as it was then, if only with the restart's own backlog.
        // Little is lost by waiting until it is plain why.
        let needless = |overhead: Option<Overhead>| overhead.filter(|found| found.was_step_needless);
        let is_sure = now.samples >= count(READINGS) && needless(Overhead::surely(job, step, now, policy)).is_some();
        if job.run_age < if is_sure { warm_up } else { LONGEST_WARM_UP } {
            return Outcome::Open;
        } else if let Some(Overhead { share, .. }) = needless(Overhead::of(job, step, now, now.busy, policy)) {
            return Outcome::Needless(now, share);
        }
    }
    let is_full = without_overhead(now.busy, MOST_OVERHEAD) >= SATURATED;
    if !(is_full || (now.is_limit && (is_behind || own.pressure.is_limit()))) {
        let is_untried = is_behind && now.rate * now.busy < before.capacity * WORTHWHILE_GAIN;
        let is_early = now.samples < count(READINGS) && job.run_age < LONGEST_WARM_UP + warm_up;
        return if is_untried && is_early { Outcome::Untried } else { Outcome::Paid };
    }
    // A small step is hard to judge, which is worth the risk only where a further one would follow.
    if promised < CLEARLY_MORE && flow.is_none_or(|flow| flow <= now.rate) {
        return Outcome::Paid;
    }

    let mut enough = 1.0 + EFFECTIVE_SHARE * (promised - 1.0);
    if division.hot > 0.0 {
        // A skewed vertex that gained at all needs every subtask that it was given to keep the gain.
        enough = enough.min(WORTHWHILE_GAIN);
    }
    let (gained, noise) = (now.rate / before.capacity, now.noise.max(before.noise.unwrap_or(0.0)));
    // Two standard errors of the ratio.
    let margin = 1.0 + 2.0 * noise * (now.samples.recip() + before.samples.unwrap_or(1.0).recip()).sqrt();

    if gained / margin >= enough {
        Outcome::Paid
    } else if job.run_age < warm_up || (gained * margin >= enough && job.run_age < LONGEST_WARM_UP) {
        Outcome::Open
    } else if gained >= enough {
        Outcome::Paid
    } else {
        Outcome::Futile(now)
    }
}

fn blame(diagnosis: &Diagnosis, facts: &Facts, vertex: usize) -> Blame {
    match diagnosis.host_fault(vertex) {
        _ if diagnosis.divisions[vertex].hot > 0.0 => Blame::Skew,
        Some(fault) => Blame::Host(fault.clone()),
        None if facts.cluster.cpu.is_some_and(|cpu| cpu.most >= OUT_OF_CPU) => Blame::Cpu,
        None => Blame::Outside,
    }
}

/// With the capacity that it has shown, and what is to blame.
type Futile<'a> = (&'a Step<'a>, f64, Blame);

/// Keeps only the subtasks that explain what was gained, and those that the other vertices need for what they now read.
/// Tied vertices go back together.
fn futile_growth(
    job: &Measurement,
    units: &[Unit],
    intent: &Intent,
    steps: &[Step],
    futile: &[Futile],
    policy: &Policy,
) -> Judgement {
    let (mut needs, mut lessons) = (vec![1; job.sizes.len()], Vec::new());
    for step in steps {
        needs[step.vertex] = if would_strain(job, step, policy) { step.change.to } else { step.change.from };
    }
    for &(step, rate, ref blame) in futile {
        let (&Change { from, to, .. }, gained) = (step.change, rate / step.before.capacity);
        let size = if gained < WORTHWHILE_GAIN || matches!(blame, Blame::Overhead(_)) {
            from
        } else {
            whole((f64::from(from) * gained).ceil()).clamp(from, to)
        };
        needs[step.vertex] = size;
        match blame {
            Blame::Skew => lessons.push(step.shows(Shown::LevelsOff(SizeAtRate { size, rate }, Cause::Skew))),
            Blame::Outside => {
                lessons.push(step.shows(Shown::LevelsOff(SizeAtRate { size, rate }, Cause::ExternalLimit)));
            }
            &Blame::Overhead(share) => lessons.push(step.shows(Shown::Overhead(SizeAtRate { size, rate }, share))),
            // A limit that lies with a TaskManager says nothing about the vertex.
            Blame::Host(_) | Blame::Cpu => {}
        }
    }
    let (worst, capacity, blame) = futile[0].clone();
    if matches!(blame, Blame::Host(_) | Blame::Cpu) {
        lessons.push(Lesson::BackOff(intent.direction(), SETBACK_BACK_OFF));
    }
    let sizes = per_vertex(units, |unit| {
        unit.members.iter().map(|&member| needs[member]).fold(if unit.is_held { 1 } else { unit.min }, u32::max)
    });
    let changes = intent.taken_back(|id, change| match job.graph.index_of(id) {
        Some(at) if change.to > change.from => sizes[at].clamp(change.from, change.to),
        _ => change.to,
    });
    let why = Setback::Futile { change: worst.change.clone(), was: worst.before.capacity, is: capacity, blame };
    if changes.is_empty() {
        Judgement::Good(Gain::TooLittle(why), lessons)
    } else {
        Judgement::Undo(why, changes, lessons)
    }
}

fn good_growth(
    job: &Measurement,
    estimate: &Estimate,
    diagnosis: &Diagnosis,
    steps: &[Step],
    policy: &Policy,
) -> Judgement {
    let mut lessons = Vec::new();
    for step in steps.iter().filter(|step| step.change.to > step.change.from) {
        let (&Change { from, to, .. }, before) = (step.change, step.before);
        let steady =
            whole((f64::from(from) * before.demand / before.capacity / policy.target_utilization).ceil()).max(from);
        lessons.push(step.shows(Shown::Grew { to, steady }));
        let (own, division) = (&estimate[step.vertex], diagnosis.divisions[step.vertex]);
        if let Some(now) = own.true_rate.filter(|now| !now.is_limit)
            && let Some(Overhead { share, .. }) = Overhead::surely(job, step, now, policy)
        {
            lessons.push(step.shows(Shown::Overhead(SizeAtRate { size: to, rate: now.rate }, share)));
        }
        if before.saturated && division.hot <= 0.0 && diagnosis.host_fault(step.vertex).is_none() {
            // Doubt argues for the higher capacity, as the point can only make a vertex look dearer.
            let saturated =
                |size, rate: f64, noise: f64| Shown::Saturated(SizeAtRate { size, rate: rate * (1.0 + noise) });
            lessons.push(step.shows(saturated(from, before.capacity, before.noise.unwrap_or(0.0))));
            if let Some(now) = own.true_rate.filter(|_| own.pressure.is_limit()) {
                lessons.push(step.shows(saturated(to, now.rate, now.noise)));
            }
        }
    }
    let largest = steps.iter().max_by_key(|step| step.change.to.abs_diff(step.change.from));
    let Some(Step { change, before, vertex, .. }) = largest else { return Judgement::Good(Gain::IsHealthy, lessons) };
    let gain =
        Gain::Throughput { label: change.label.clone(), was: before.throughput, is: job.rates(*vertex).records_in };
    Judgement::Good(gain, lessons)
}
