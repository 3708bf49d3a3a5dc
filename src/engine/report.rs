//! All that one step of a job's loop found, and the problems in it.

use super::{
    Assessment, Bottleneck, Cause, Finding, JobName, JobProblem, LastRescale, Moment, Offer, Problem, ProblemKind,
    Reason, RestartKind, Seconds, Severity,
};

/// A rescale that people must hear of is over in a moment. It counts as a problem for long enough to be noticed.
const DEED_SHOWS_FOR: Seconds = 900.0;
/// Those nearest to the sources.
const MOST_BOTTLENECKS: usize = 3;

#[derive(Clone, Debug)]
pub struct Report {
    pub at: Moment,
    pub job: Option<JobName>,
    /// What Weir does, or why it holds still.
    pub finding: Finding,
    /// `None` while the job cannot be measured, which says nothing about whether it has a bottleneck.
    pub assessment: Option<Assessment>,
    /// What stays true for a while, and is worth knowing. Their numbers change from step to step.
    pub warnings: Vec<Finding>,
    /// What has just happened, such as a rescale or its verdict. Each is told once.
    pub events: Vec<Finding>,
    pub last_rescale: Option<LastRescale>,
    pub plan: Option<Proposed>,
    pub max_lag: Option<Seconds>,
    /// Those that the events tell of.
    pub new_restarts: Option<(RestartKind, u32)>,
    /// In Recommend mode, for a job that is measured: all that would hold a rescale in Auto mode.
    pub holds_in_auto: Option<Vec<Finding>>,
    /// What is wrong with the job itself, besides its bottlenecks.
    pub found: Vec<JobProblem>,
    /// The problems that further samples must confirm or rule out.
    pub undecided: Vec<ProblemKind>,
}

/// A plan that waits for approval.
#[derive(Clone, Debug)]
pub struct Proposed {
    pub id: String,
    pub message: String,
    /// A sentence that ends with the command to paste.
    pub invitation: String,
}

impl Proposed {
    pub(super) fn of(offer: &Offer, command: &str) -> Self {
        Self { id: offer.id.clone(), message: offer.message.clone(), invitation: offer.invitation(command) }
    }
}

impl Report {
    /// With nothing but this finding.
    pub fn of(finding: Finding, at: Moment) -> Self {
        Self {
            at,
            job: None,
            finding,
            assessment: None,
            warnings: Vec::new(),
            events: Vec::new(),
            last_rescale: None,
            plan: None,
            max_lag: None,
            holds_in_auto: None,
            new_restarts: None,
            found: Vec::new(),
            undecided: Vec::new(),
        }
    }

    /// With what the exceptions say, for the job's owner.
    pub fn disclosed(&self) -> Self {
        let all = |findings: &[Finding]| findings.iter().map(Finding::disclosed).collect();
        let (warnings, events) = (all(&self.warnings), all(&self.events));
        let found = self.found.iter().map(JobProblem::disclosed).collect();
        Self { finding: self.finding.disclosed(), warnings, events, found, ..self.clone() }
    }

    /// With those that a bottleneck's threads have shown. Symptoms come last.
    pub fn job_problems(&self) -> Vec<JobProblem> {
        let bottlenecks = self.assessment.iter().flat_map(|all| &all.bottlenecks);
        let (causes, symptoms): (Vec<_>, Vec<_>) = self.found.iter().cloned().partition(|one| one.symptom_of.is_none());
        causes.into_iter().chain(bottlenecks.filter_map(Bottleneck::full_queue)).chain(symptoms).collect()
    }

    /// The job's own first, then the bottlenecks, then what the finding tells of, then the warnings.
    pub fn problems(&self) -> Vec<Problem> {
        // A vertex that works off a backlog in time is saturated, and rightly so.
        let bottlenecks = match &self.assessment {
            Some(assessment) if !matches!(self.finding.reason, Reason::CatchingUp | Reason::WithinMaxLag) => {
                &assessment.bottlenecks[..]
            }
            _ => &[],
        };
        let bottleneck = |at| Problem::new(ProblemKind::Bottleneck, Severity::Warning, Some(at), &self.finding);
        let own = self.found.iter().map(Problem::from);
        let mut problems: Vec<Problem> = own.chain(bottlenecks.iter().take(MOST_BOTTLENECKS).map(bottleneck)).collect();
        for why in std::iter::once(&self.finding).chain(&self.warnings) {
            let kind = match why.reason.problem() {
                // With a sound target, the job is in sight.
                _ if why.reason == Reason::InvalidSpec && self.job.is_some() => ProblemKind::CannotRescale,
                Some(kind) => kind,
                None => continue,
            };
            let (is_behind, is_main) = (!bottlenecks.is_empty(), why.reason == self.finding.reason);
            let (is_warning, at) = match kind {
                // Of several, it is the one that more subtasks would not mend.
                ProblemKind::ScalingCannotHelp => (
                    is_behind,
                    bottlenecks.iter().find(|at| at.cause != Cause::Underprovisioned).or(bottlenecks.first()),
                ),
                // A limit that only trims headroom hurts nobody. Slots that were asked for and are missing always matter.
                ProblemKind::LimitReached => {
                    let only = if bottlenecks.len() == 1 { bottlenecks.first() } else { None };
                    (is_behind || (is_main && why.reason == Reason::NotEnoughSlots), only)
                }
                ProblemKind::FlinkUnreachable => (is_main && self.assessment.is_none(), None),
                ProblemKind::CannotRescale | ProblemKind::Other => (false, None),
                _ => (true, None),
            };
            if problems.iter().all(|known| known.subject.problem != kind) {
                let severity = if is_warning { Severity::Warning } else { Severity::Notice };
                problems.push(Problem::new(kind, severity, at, why));
            }
        }
        // One illness is one alert.
        let symptoms: Vec<_> = self.found.iter().flat_map(JobProblem::symptoms).collect();
        for problem in problems.iter_mut().skip(self.found.len()).filter(|one| symptoms.contains(&&one.subject.problem))
        {
            (problem.severity, problem.finding) = (Severity::Notice, None);
        }
        if let Some(plan) = &self.plan {
            let is_of_load = |kind| {
                matches!(
                    kind,
                    ProblemKind::Bottleneck
                        | ProblemKind::LimitReached
                        | ProblemKind::Lagging
                        | ProblemKind::ScalingCannotHelp
                )
            };
            for problem in problems.iter_mut().filter(|problem| is_of_load(problem.subject.problem)) {
                problem.invitation = Some(plan.invitation.clone());
            }
        }
        if let Some(last) = self.last_rescale.as_ref().filter(|last| self.at - last.at < DEED_SHOWS_FOR)
            && matches!(last.reason, Reason::RollingBack | Reason::GivingWay)
        {
            let kind = if last.reason == Reason::GivingWay { ProblemKind::SlotsTaken } else { ProblemKind::RolledBack };
            let event = self.events.iter().find(|event| event.reason == last.reason).cloned();
            let why = event.unwrap_or_else(|| last.reason.because(&last.summary));
            problems.push(Problem::new(kind, Severity::Warning, None, &why));
        }
        problems
    }

    /// The first of the problems that has a sentence of its own.
    pub fn trouble(&self) -> Option<Finding> {
        self.problems().into_iter().find_map(|problem| problem.finding)
    }

    /// Whether a problem that was not found is really gone. Not seeing a job is no sign that it is well.
    pub fn rules_out(&self, kind: ProblemKind) -> bool {
        match (kind, &self.assessment) {
            _ if self.finding.reason == Reason::TargetSuspended => true,
            _ if self.found.iter().flat_map(JobProblem::symptoms).any(|&symptom| symptom == kind) => true,
            _ if self.undecided.contains(&kind) => false,
            (ProblemKind::Bottleneck | ProblemKind::ScalingCannotHelp | ProblemKind::LimitReached, Some(all)) => {
                self.finding.reason != Reason::CatchingUp && (!all.inconclusive || !all.bottlenecks.is_empty())
            }
            (ProblemKind::Lagging, Some(all)) => all.lag_seconds.is_some(),
            (_, None) if kind.is_a_deed() => self.last_rescale.is_some(),
            (_, assessment) => assessment.is_some(),
        }
    }
}
