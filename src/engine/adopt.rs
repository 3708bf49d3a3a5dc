//! Keeps memory in step with what others do to the job: redeploys, rescales by hand, and resets.

use std::collections::BTreeMap;

use super::{
    Change, Changes, Curve, DAY, Environment, Finding, Identity, Lesson, Memory, Moment, Motive, News, Observation,
    PROBE_HOLDS, Policy, Proposal, Purpose, Sample, Seconds, Showed, SizeUntil, Tried, VertexMemory,
    first_operator_key, has_same_operators,
};

/// Sizes that could not be brought back within this time no longer say much about the load.
const RESTORE_WITHIN: Seconds = 3600.0;
/// Short at first, since an ordinary deploy interrupts a rescale too. It doubles if that keeps happening.
const INTERRUPTED_BACK_OFF: Seconds = 30.0;

pub fn obey_reset(memory: &mut Memory, policy: &Policy) -> Option<Finding> {
    if policy.reset.is_none() || memory.reset == policy.reset {
        return None;
    }
    memory.reset.clone_from(&policy.reset);
    for known in memory.vertices.values_mut() {
        let VertexMemory { submitted, original, size, operator, .. } = std::mem::take(known);
        *known = VertexMemory { submitted, original, size, operator, ..VertexMemory::default() };
        known.rebase(size);
    }
    (memory.back_offs, memory.stray, memory.load_jumps) = (Vec::new(), None, None);
    (memory.keeps_task_managers, memory.honours_overrides) = (false, None);
    memory.pod_times.clear();
    memory.rescales.clear();
    memory.reversals.clear();
    memory.submission.is_some().then(|| News::Reset.finding())
}

/// Starts afresh if this is another job than the one that memory is of. It needs no sample, so that a rescale of the
/// last job is never sent to, or undone on, one that is still starting.
pub fn follow_identity(memory: &mut Memory, observation: &Observation, policy: &Policy) -> Option<Finding> {
    let (identity, graph) = (Identity::new(&policy.target, &observation.job_name), observation.sample.as_ref().ok());
    let is_alike = || {
        let known = memory.vertices.iter().filter_map(|(id, known)| Some((id.as_str(), known.operator.clone()?)));
        graph.is_none_or(|sample| {
            has_same_operators(&known.collect(), sample.graph.vertices().map(|vertex| (&*vertex.id, &*vertex.name)))
        })
    };
    let is_same_job = memory.submission.as_ref() == Some(&observation.submission)
        || (memory.job.as_ref().is_none_or(|known| *known == identity) && is_alike());
    if is_same_job {
        memory.job = Some(identity);
        return None;
    }
    let news = News::AnotherJob(&identity.name).finding();
    let Memory { reset, probed, approval, .. } = std::mem::take(memory);
    *memory = Memory { job: Some(identity), reset, probed, approval, ..Memory::default() };
    Some(news)
}

/// Notes the operators of the job as it is now, for [`follow_identity`].
pub fn note_operators(memory: &mut Memory, sample: &Sample) {
    for vertex in sample.graph.vertices() {
        if let Some(known) = memory.vertices.get_mut(&vertex.id) {
            known.operator.get_or_insert_with(|| first_operator_key(&vertex.name));
        }
    }
}

/// Takes note of a new submission. A vertex that merely fell back to its submitted size gets its old one back.
pub fn follow_submission(memory: &mut Memory, observation: &Observation, environment: &Environment) -> Vec<Finding> {
    let Ok(sample) = &observation.sample else { return Vec::new() };
    let is_known = memory.vertices.len() == sample.graph.len()
        && sample.graph.vertices().all(|vertex| memory.vertices.contains_key(&vertex.id));
    if is_known && memory.submission.as_ref() == Some(&observation.submission) {
        return Vec::new();
    }
    let is_own_redeploy = environment.redeploys && observation.facts.requirements.is_err();
    if is_known && !is_own_redeploy && has_only_failed_over(memory, observation) {
        memory.submission = Some(observation.submission.clone());
        return Vec::new();
    }
    memory.honours_overrides = has_honoured(&environment.overrides, memory, observation).or(memory.honours_overrides);
    let interrupted = memory.intent.take_if(|_| !is_own_redeploy);
    let mut before = std::mem::take(&mut memory.vertices);
    let is_undo = interrupted.as_ref().is_some_and(|intent| intent.purpose == Purpose::Undo);
    // A rescale that had no verdict may be what brought the job down, so it is not one to restore.
    for (id, change) in interrupted.iter().flat_map(|intent| &intent.changes) {
        before.entry(id.clone()).and_modify(|known| known.size = if is_undo { change.to } else { change.from });
    }
    let mut adopted = Vec::new();
    for (vertex, sampled) in sample.graph.vertices().zip(&sample.vertices) {
        let size = observation.asked(&vertex.id).unwrap_or(sampled.parallelism);
        let mut known =
            before.remove(&vertex.id).unwrap_or(VertexMemory { submitted: size, size, ..VertexMemory::default() });
        let intended = memory.intent.as_ref().and_then(|intent| intent.changes.get(&vertex.id));
        if intended.is_some_and(|change| change.to == size) {
            known.rebase(size);
            known.restore = None;
        } else if size == known.submitted {
            let lost = known.restore.map_or(known.size, |restore| restore.size.max(known.size));
            known.restore =
                (lost > size).then_some(SizeUntil { size: lost, until: (sample.run_started + RESTORE_WITHIN).round() });
        } else {
            adopted.push((vertex.label(), size));
            // The sizes that Weir chose come back in the overrides of a deploy.
            if size == known.size {
                known.rebase(size);
            } else {
                (known.submitted, known.original) = (size, None);
            }
            known.restore = None;
        }
        if !is_own_redeploy {
            // Busy time that is wrongly put down to overhead would hide an overload.
            known.curve.forget(|point| matches!(point.showed, Showed::Overhead { .. }));
            known.cost_before_deploy = known.cost;
        }
        memory.vertices.insert(vertex.id.clone(), VertexMemory { size, came_from: None, operator: None, ..known });
    }
    (memory.submission, memory.stray) = (Some(observation.submission.clone()), None);
    if !is_own_redeploy {
        (memory.load_jumps, memory.keeps_task_managers) = (None, false);
    }
    let abandoned = interrupted.map(|intent| {
        let why = News::Interrupted(&intent.changes).finding();
        if intent.accepted && !is_undo && memory.back_off(intent.direction(), sample.at).is_none() {
            memory.learn(vec![Lesson::BackOff(intent.direction(), INTERRUPTED_BACK_OFF)], &why, sample.at);
        }
        why
    });
    let adopted = (!adopted.is_empty() && !is_own_redeploy).then(|| News::Redeployed(adopted).finding());
    abandoned.into_iter().chain(adopted).collect()
}

/// Whether a new submission has the sizes that its overrides name. `None` if it would have them either way.
fn has_honoured(overrides: &BTreeMap<String, u32>, memory: &Memory, observation: &Observation) -> Option<bool> {
    // A job that Weir sees for the first time may have been rescaled in place since its deploy.
    if memory.submission.is_none() && observation.facts.requirements.is_ok() {
        return None;
    }
    let mut is_shown = false;
    for vertex in observation.sample.as_ref().ok()?.graph.vertices() {
        let Some((&wanted, size)) = overrides.get(&vertex.id).zip(observation.asked(&vertex.id)) else { continue };
        if size != wanted.min(vertex.max_parallelism) {
            return Some(false);
        }
        is_shown |= memory.vertices.get(&vertex.id).is_some_and(|known| known.owners_size() != size);
    }
    is_shown.then_some(true)
}

/// A new JobManager gives the job a new start time, and recovers its id and its requirements.
fn has_only_failed_over(memory: &Memory, observation: &Observation) -> bool {
    let is_as_left = |(id, known): (&String, &VertexMemory)| {
        let intended = memory.intent.as_ref().and_then(|intent| intent.asks_for(id));
        observation.asked(id).is_some_and(|size| size == known.size || Some(size) == intended)
    };
    memory.submission.as_ref().is_some_and(|last| last.id == observation.submission.id)
        && memory.vertices.iter().all(is_as_left)
}

pub enum Drift {
    None,
    Adopted(Finding),
    /// A request of Weir's own has landed out of turn.
    Repair(Proposal),
}

/// Looks for sizes that Weir did not ask for, unless a rescale is under way.
pub fn follow_sizes(memory: &mut Memory, observation: &Observation, policy: &Policy) -> Drift {
    let (Ok(sample), None) = (&observation.sample, &memory.intent) else { return Drift::None };
    let changes: Changes = (sample.graph.vertices())
        .filter_map(|vertex| {
            let (from, to) = (memory.vertices.get(&vertex.id)?.size, observation.asked(&vertex.id)?);
            (from != to).then(|| (vertex.id.clone(), Change { label: vertex.label(), from, to, before: None }))
        })
        .collect();
    if changes.is_empty() {
        return Drift::None;
    }
    let is_stray = memory.stray.as_ref().is_some_and(|stray| {
        sample.at < stray.until && stray.sizes.iter().all(|(id, size)| observation.asked(id) == Some(*size))
    });
    if is_stray {
        let back = |(id, change): (String, Change)| (id, Change { from: change.to, to: change.from, ..change });
        return Drift::Repair(Proposal::undoing(Motive::Undo, changes.into_iter().map(back).collect()));
    }
    let mut is_reversal = false;
    for (id, change) in &changes {
        let Some(known) = memory.vertices.get_mut(id) else { continue };
        is_reversal |= known.came_from.take().is_some_and(|before| (before > change.from) == (change.to > change.from));
        (known.size, known.restore, known.steady) = (change.to, None, None);
        // Whoever chose that size may know better, unless the job failed there.
        known.curve.forget(|point| !matches!(point.showed, Showed::Carried | Showed::Failed { .. }));
    }
    // Whoever pauses Weir and resizes the job is its owner, and no rival.
    if is_reversal && !policy.paused {
        memory.reversals.retain(|&at| sample.at - at < DAY);
        memory.reversals.push(sample.at.floor());
    }
    Drift::Adopted(News::Rescaled(&changes).finding())
}

/// Takes each probe into memory once. From there on, its knee is one like any other.
pub fn follow_probes(memory: &mut Memory, probes: &[Curve], now: Moment) -> Vec<Finding> {
    let mut events = Vec::new();
    for curve in probes {
        let until = curve.measured_at + PROBE_HOLDS;
        let is_new = now < until && Some(curve.measured_at) > memory.probed;
        let (true, Some(known)) = (is_new, memory.vertices.get_mut(&curve.id)) else { continue };
        known.curve.forget_knee(|old| curve.steps.iter().any(|step| step.records_per_second > 1.1 * old.rate));
        if let Some((size, rate)) = curve.knee.zip(curve.limit_per_second) {
            let showed = Showed::LevelledOff { cause: curve.cause(), strikes: 0 };
            known.curve.note(Tried { size, rate, showed, until: Some(until) });
        }
        known.cost = known.cost.or(curve.cost());
        memory.probed = Some(curve.measured_at);
        events.push(News::Probed(curve).finding());
    }
    events
}
