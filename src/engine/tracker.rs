//! One job's way through the stages. A sample changes their state once; deciding on it is pure, and may be repeated.

use super::adopt::Drift;
use itertools::Itertools;

use super::{
    Action, Assessment, Checkup, Decision, Diagnosis, Direction, Doubts, Environment, Estimate, Examination, Facts,
    Finding, Gate, Hold, Intent, JobProblem, Judgement, LastRescale, Limits, Measurement, Memory, Meter, Mode, Model,
    Moment, Motive, News, NoForecast, Observation, Order, Plan, PodTime, Policy, Proposed, Reads, Reason, Report,
    Requests, RestartCost, RestartKind, Restarts, Room, Safety, Sample, Seconds, Sightings, Signs, Sizing, Stopwatch,
    Submission, Trends, Unmeasured, Verdict, Workings, act, adopt, against_max_lag, approval, checkpoint_in_doubt,
    count_restart, doubts, exact_backlog, examine, follow, is_cut_off, judge, lasting_sizes, left_alone,
    measure_downtime, misfits, neighbours, ordered, problems, restarts, saving, slot_claim, subtasks_due,
};

/// Stored costs are rewritten at most this often.
const STORE_COSTS_EVERY: Seconds = 600.0;

/// What the loop hands the engine. The stages get only the parts that they need.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub observation: &'a Observation,
    pub policy: &'a Policy,
    pub environment: &'a Environment,
    pub now: Moment,
}

/// What is known of a job beyond its [`Memory`]. It is rebuilt within a few samples, so it is never stored.
#[derive(Debug, Default)]
pub struct Tracker {
    submission: Submission,
    meter: Meter,
    has_unlearned_interval: bool,
    model: Option<Model>,
    costs_stored: Moment,
    sightings: Sightings,
    trends: Trends,
    stopwatch: Stopwatch,
    requests: Requests,
    checkup: Checkup,
    doubts: Doubts,
    /// When the run whose restart was recorded last was last seen.
    last_running: Option<Moment>,
    /// The restarts that the last observation has shown, until they are taken.
    pub new_restarts: Option<(RestartKind, u32)>,
}

impl Tracker {
    /// Takes in a sample's totals, and says which subtasks should be read as well.
    pub fn read(&mut self, submission: &Submission, sample: &Sample) -> Reads {
        let is_other_graph = self.model.as_ref().is_some_and(|model| model.vertices.len() != sample.graph.len());
        if self.submission != *submission || is_other_graph {
            let requests = Requests { rescale: self.requests.rescale, ..Requests::default() };
            *self =
                Self { submission: submission.clone(), requests, last_running: self.last_running, ..Self::default() };
        }
        let is_fresh = self.meter.read(sample);
        self.has_unlearned_interval |= is_fresh;
        subtasks_due(sample, &self.meter, if is_fresh { self.meter.latest.as_ref() } else { None })
    }

    /// The TaskManagers to read as well, once the sample has its subtasks.
    pub fn hosts_due(&self, sample: &Sample) -> Reads {
        // A stall makes a TaskManager look idle, so one that is under suspicion is read all the same.
        self.meter.strained_hosts(sample, self.sightings.values().map(|seen| seen.fault.task_manager.clone()))
    }

    /// Takes in the subtasks that the sample has gained.
    pub fn read_details(&mut self, sample: &Sample) {
        self.meter.read_details(sample);
    }

    /// What else to read, to look for the job's problems.
    pub fn examination_due(&mut self, sample: &Sample, facts: &Facts, is_one_look: bool) -> Examination {
        let checkpoint = facts.checkpoints.as_ref().and_then(|all| checkpoint_in_doubt(all, sample));
        facts.checkpoints.iter().for_each(|all| self.checkup.note_state(all));
        self.checkup.due(sample, checkpoint, &self.doubts, is_one_look)
    }

    pub fn read_signs(&mut self, signs: Signs, sample: &Sample) {
        self.checkup.note(signs, sample, self.meter.latest.as_ref());
    }

    /// Learns from an observation, and brings memory up to date. Returns what is news.
    pub fn learn(&mut self, inputs: Inputs, memory: &mut Memory) -> Vec<Finding> {
        let Inputs { observation, now, .. } = inputs;
        let mut events = self.learn_of_sample(inputs, memory);
        let restarted = restarts::record(memory, observation, self.meter.startup(), self.last_running, now);
        self.new_restarts = restarted.as_ref().map(|(_, kind, times)| (*kind, *times));
        events.extend(restarted.map(|(finding, ..)| finding));
        if observation.sample.as_ref().is_ok_and(|sample| memory.run.is_some_and(|known| known.id == sample.run)) {
            self.last_running = Some(now);
        }
        events
    }

    fn learn_of_sample(&mut self, inputs: Inputs, memory: &mut Memory) -> Vec<Finding> {
        let Inputs { observation, policy, environment, now } = inputs;
        let unread = std::mem::take(&mut memory.unread);
        let mut events = Vec::from_iter((!unread.is_empty()).then(|| News::Unread(unread).finding()));
        memory.leave_the_future(now);
        events.extend(adopt::obey_reset(memory, policy));
        events.extend(adopt::follow_identity(memory, observation, policy));
        let Ok(sample) = &observation.sample else { return events };
        events.extend(adopt::follow_submission(memory, observation, environment));
        adopt::note_operators(memory, sample);
        events.extend(memory.age(now));
        events.extend(adopt::follow_probes(memory, &environment.priors.probes, now));
        if let (Some(Intent { applied: None, .. }), Some(LastRescale { timed: Some(timed), .. })) =
            (&memory.intent, &mut memory.last_rescale)
        {
            count_restart(timed, sample, &observation.facts);
        }
        events.extend(saving::check(memory, sample, &observation.facts.cluster));
        if self.meter.is_unusable {
            return events;
        }
        let restart = self.plain_restart(&observation.facts, now);
        let model = self.model.get_or_insert_with(|| Model::seeded(sample, memory, restart.warm_up()));
        let mut backlog = exact_backlog(sample);
        if std::mem::take(&mut self.has_unlearned_interval)
            && let Ok(job) = Measurement::of(sample, &self.meter, memory, now)
        {
            model.learn(&job, restart, policy.confirmation_time());
            backlog = model.backlog(&job);
            let costs =
                sample.graph.vertices().zip(model.firm_costs()).filter_map(|(vertex, cost)| Some((&vertex.id, cost?)));
            let costs: Vec<_> = costs.collect();
            memory.compare_deploys(&costs);
            if now - self.costs_stored >= STORE_COSTS_EVERY && memory.note_costs(&costs) {
                self.costs_stored = now;
            }
        }
        if let Some(timed) = memory.last_rescale.as_mut().and_then(|last| last.timed.as_mut()) {
            let was_timed = timed.actual.downtime_seconds.is_some();
            self.stopwatch.follow(timed, sample, &observation.facts, self.meter.startup(), backlog);
            if let (false, Some(downtime), Err(_)) =
                (was_timed, timed.actual.downtime_seconds, &observation.facts.requirements)
            {
                let pods = (downtime - timed.circumstances.plain_downtime_seconds).max(0.0).round();
                memory.note_pod_time(PodTime { first: pods, last: pods });
            }
        }
        events
    }

    pub fn plain_restart(&self, facts: &Facts, now: Moment) -> RestartCost {
        let lost_while_cold = self.model.as_ref().map_or(0.0, |model| model.lost_while_cold);
        RestartCost { lost_while_cold, ..RestartCost::plain(facts, self.meter.startup(), now) }
    }

    /// Of the restart that began this run, which cannot have stopped the job before `asked`.
    pub fn downtime(&self, asked: Moment, sample: &Sample, facts: &Facts) -> Option<Seconds> {
        self.meter.startup().map(|startup| measure_downtime(asked, sample, facts, startup))
    }

    /// Keeps what the last decision on a sample has added to the trends of the samples before it.
    pub fn keep(&mut self, workings: &Workings) {
        self.sightings.clone_from(&workings.diagnosis.sightings);
        self.trends.clone_from(&workings.plan.trends);
        self.doubts = doubts(&workings.job, &workings.estimate, &self.checkup);
    }

    /// The action of the last decision is being carried out.
    pub fn acted(&mut self, action: &Action, now: Moment) {
        let Requests { checkpoint, checkpoint_before_restart, rescale } = &mut self.requests;
        match action {
            Action::Checkpoint => *checkpoint = Some(now),
            Action::CheckpointFirst(_) => (*checkpoint, *checkpoint_before_restart) = (Some(now), Some(now)),
            Action::Rescale(_) => (*rescale, *checkpoint_before_restart) = (Some(now), None),
        }
    }

    /// It may be asked again on the same sample, once that has gained details or fresher facts.
    pub fn decide(&self, inputs: Inputs, memory: &Memory) -> Decision {
        let Inputs { observation, policy, environment, now } = inputs;
        let mut memory = memory.clone();
        let drift = adopt::follow_sizes(&mut memory, observation, policy);
        let mut workings = self.work_out(inputs, &memory);
        let command = environment.approve_with.as_deref().filter(|_| policy.mode == Mode::Recommend);
        let (mut events, ignored) =
            approval::follow(&mut memory, workings.as_mut().ok(), &observation.facts, policy, command);
        let is_approved = command.is_some() && memory.is_approved(policy.approval.as_deref());
        let for_this_plan = is_approved.then(|| Policy { mode: Mode::Auto, ..policy.clone() });
        let policy = for_this_plan.as_ref().unwrap_or(policy);
        let safety = workings.as_ref().ok().map(|workings| &workings.safety);
        let measured = workings.as_ref().ok().map(|workings| (&workings.job, &workings.estimate));
        let troubles = examine(observation, measured, &self.meter, &self.checkup, now);
        let mut found = problems::tell(&troubles, observation);
        let told: Vec<_> = troubles.found.iter().zip(found.iter().map(JobProblem::finding)).collect();
        let gate = Gate {
            observation,
            safety,
            policy,
            environment,
            memory: &memory,
            troubles: &told,
            requests: self.requests,
            is_approved,
            now,
        };

        let mut kept = memory.clone();
        if let Drift::Adopted(news) = &drift {
            events.push(news.clone());
        }
        let job = workings.as_ref().ok().map(|workings| &workings.job);
        let release = policy.is_released.then(|| Order::back_to_submitted(&memory));
        let order = environment.order.as_ref().or(release.as_ref()).map(|order| ordered(order, job, &memory));
        let (finding, action) = match (&memory.intent, drift, order, &workings) {
            (Some(intent), ..) => {
                let judgement = match &workings {
                    Ok(Workings { job, .. }) if is_cut_off(job, environment.brokers_silent_at) => Judgement::TooEarly,
                    Ok(Workings { job, estimate, diagnosis, limits, .. }) => {
                        judge(job, estimate, diagnosis, &limits.units, &observation.facts, policy, intent)
                    }
                    Err(Finding { reason: Reason::MetricsUnavailable, .. }) => Judgement::NoMetrics,
                    Err(_) => Judgement::TooEarly,
                };
                let progress = follow(intent, observation, judgement, policy, &memory, self.requests.rescale, now);
                let outcome = act::follow_up(&gate, progress, &mut kept);
                events.extend(kept.intent.is_none().then(|| outcome.0.clone()));
                outcome
            }
            (None, Drift::Repair(proposal), ..) => act::propose(&gate, proposal, |changes| News::LandedLate(changes)),
            (None, _, Some(Some(proposal)), _) if release.is_some() => {
                act::propose(&gate, proposal, |changes| News::Releasing(changes))
            }
            (None, _, Some(None), Ok(_)) if release.is_some() => (News::Released(&memory).finding(), None),
            (None, _, Some(Some(proposal)), _) => act::propose(&gate, proposal, |changes| News::Ordered(changes)),
            (None, _, Some(None), Ok(_)) => (News::OrderMet.finding(), None),
            (None, _, None, Ok(workings)) => act::carry_out(&gate, workings),
            (None, .., Err(why)) => (why.clone(), None),
        };

        let allows_upkeep =
            kept.intent.is_none() && !is_approved && matches!(gate.judge(Motive::Upkeep, Direction::Down), Verdict::Go);
        let mut warnings = warnings(&gate, workings.as_ref().ok());
        let assessment = workings.as_ref().ok().map(|workings| {
            let mut assessment = assess(workings, policy, memory.intent.as_ref());
            assessment.add_checkup(&workings.job.graph, &self.checkup, &found);
            problems::put_down_to_bottleneck(&mut found, &troubles, &assessment);
            assessment
        });
        let finding = problems::instead_of(&finding, &found).unwrap_or(finding);
        warnings.extend(match (policy.max_lag, &workings) {
            (Some(max_lag), Ok(Workings { job, estimate, plan, .. })) => {
                let can_grow = plan.shortfall.is_none() && gate.allows(Motive::Urgent, Direction::Up);
                against_max_lag(job, estimate, policy, max_lag, can_grow)
            }
            _ => Vec::from_iter(assessment.as_ref().and_then(|all| all.lagging(policy.catch_up_within, &finding))),
        });
        warnings.extend(ignored);
        let plan = kept.offer.as_ref().zip(command).map(|(offer, command)| Proposed::of(offer, command));
        let holds = || gate.holds_in_auto().iter().map(Hold::finding).unique_by(|why| why.reason as usize).collect();
        let mut report = Report {
            holds_in_auto: (command.is_some() && workings.is_ok()).then(holds),
            assessment,
            warnings,
            events,
            plan,
            max_lag: policy.max_lag,
            found,
            undecided: troubles.undecided,
            ..Report::of(finding, now)
        };
        neighbours::name_holders(&mut report, observation, environment);
        let slot_entry = neighbours::entry(&gate, workings.as_ref().ok());
        Decision { report, action, memory: kept, allows_upkeep, slot_entry, workings: workings.ok().map(Box::new) }
    }

    /// The stages that need a measurement, in their order. The error says why there is none.
    fn work_out(&self, inputs: Inputs, memory: &Memory) -> Result<Workings, Finding> {
        let Inputs { observation, policy, environment, now } = inputs;
        let (sample, facts) = (observation.sample.as_ref().map_err(Finding::clone)?, &observation.facts);
        if facts.has_metrics_off {
            return Err(Unmeasured::MetricsOff.finding());
        }
        let job = Measurement::of(sample, &self.meter, memory, now).map_err(|why| why.finding())?;
        let model = self.model.as_ref().ok_or_else(|| Unmeasured::NotYet.finding())?;
        let safety = Safety::of(sample, facts, policy, memory);
        let restarts = Restarts::of(&job, facts, &model.lags(), self.plain_restart(facts, now), environment, memory);
        let estimate = Estimate::of(&job, model, facts, restarts, policy, memory);
        let diagnosis = Diagnosis::of(&job, &estimate, &self.sightings);
        let room = Room::of(observation, sample, environment.is_elastic(&facts.cluster), policy, memory);
        let mut limits = Limits::of(&job, &estimate, &diagnosis, &safety.groups, room, policy);
        let plan_within =
            |limits: &Limits| Plan::of(&job, &estimate, &diagnosis, limits, policy, &environment.priors, &self.trends);
        let (plan, slot_entry) = match environment.sharing.as_ref().filter(|_| limits.room.is_fixed()) {
            None => (plan_within(&limits), None),
            Some(sharing) => {
                limits.room.allow(facts.cluster.slots);
                let mut plan = plan_within(&limits);
                let claim = slot_claim(&job, &estimate, &limits, &plan, memory.intent.as_ref());
                let entry = sharing.entry(&claim, observation, policy, now);
                let share = sharing.account.share_of(&entry);
                if share.to_plan_with(claim.holds) < claim.wants {
                    limits.room.allow(share.to_plan_with(claim.holds));
                    plan = plan_within(&limits);
                }
                plan.keep_to(share, &job, &estimate, &limits);
                (plan, Some(entry))
            }
        };
        Ok(Workings { job, safety, estimate, diagnosis, limits, plan, slot_entry })
    }
}

fn warnings(gate: &Gate, workings: Option<&Workings>) -> Vec<Finding> {
    let failing = if gate.observation.sample.is_ok() { gate.failing_checkpoints() } else { None };
    let mut warnings: Vec<Finding> = gate.obstacles().chain(failing).map(|hold| hold.finding()).collect();
    if let Some(Workings { job, safety, estimate, diagnosis, limits, plan, .. }) = workings {
        let is_undoing = gate.memory.intent.is_some() && !gate.memory.is_on_trial();
        // While the slots that were asked for are missing, a higher limit would not help.
        let limit = if is_undoing || gate.memory.awaited_slots().is_some() { None } else { plan.shortfall }
            .or(plan.unmet_minimum);
        warnings.extend(limit.map(|limit| limit.finding(job, estimate, diagnosis, gate.policy)));
        warnings.extend(gate.wrong_rules().map(|hold| hold.finding()));
        let misfits = misfits(&job.graph, &limits.units, &limits.room, gate.policy);
        warnings.extend(misfits.iter().map(|misfit| misfit.finding(&job.graph)));
        warnings.extend(left_alone(&job.graph, &safety.groups));
        warnings.extend(plan.no_forecast.as_ref().map(NoForecast::finding));
    }
    warnings
}

fn assess(
    Workings { job, safety, estimate, diagnosis, limits, plan, .. }: &Workings,
    policy: &Policy,
    intent: Option<&Intent>,
) -> Assessment {
    let mut assessment = Assessment::of(job, estimate, diagnosis, safety, &plan.recommended);
    let needed = lasting_sizes(job, estimate, Sizing::new(job, diagnosis), limits, policy);
    (assessment.slots, assessment.needed_slots) = (limits.room.slots_for(&job.sizes), limits.room.slots_for(&needed));
    // Until the verdict, the sizes to recommend are those that were asked for.
    if let Some(intent) = intent {
        for vertex in &mut assessment.vertices {
            let change = intent.all_changes().find(|(id, _)| **id == vertex.id);
            vertex.recommended_parallelism = change.map_or(vertex.parallelism, |(_, change)| change.to);
        }
    }
    assessment
}
