//! A problem in words.

use crate::engine::{Bottleneck, Finding, MORE_IN_FLIGHT, Moment, ProblemKind, Reason, Severity, Subject, words};

#[derive(Clone, Debug)]
pub struct Problem {
    pub subject: Subject,
    pub severity: Severity,
    /// The evidence and the advice.
    pub message: String,
    /// How to approve the plan that would help.
    pub invitation: Option<String>,
    /// The finding that tells of it, if one does.
    pub finding: Option<Finding>,
}

/// A problem of the job itself, other than a bottleneck.
#[derive(Clone, Debug, PartialEq)]
pub struct JobProblem {
    pub subject: Subject,
    pub reason: Reason,
    pub subtask: Option<usize>,
    pub task_manager: Option<String>,
    pub since: Option<Moment>,
    pub evidence: String,
    pub advice: String,
    /// What an exception says, which only the job's owner may be told.
    pub exception: Option<String>,
    /// The innermost frame first.
    pub stack: Vec<String>,
    /// The problem that brings it about, and whose alert stands for both.
    pub symptom_of: Option<ProblemKind>,
    pub stops_the_job: bool,
}

impl JobProblem {
    /// Its kind, and its cause where that says more.
    pub fn title(&self) -> String {
        let (kind, cause) = (self.subject.problem.to_string(), &self.subject.cause);
        if kind == *cause { kind } else { format!("{kind} ({cause})") }
    }

    pub fn finding(&self) -> Finding {
        let message = format!("{}. Advice: {}", self.evidence, self.advice);
        Finding { reason: self.reason, message, exception: self.exception.clone() }
    }

    /// Its own remedy would be wasted while its cause lasts.
    pub fn put_down_to(self, cause: ProblemKind) -> Self {
        Self {
            advice: format!("mend the problem {cause} first, which brings this one about"),
            symptom_of: Some(cause),
            ..self
        }
    }

    /// Whatever restarts the job, or keeps a source from reading, also makes it fall behind.
    pub fn symptoms(&self) -> &'static [ProblemKind] {
        if self.stops_the_job { ProblemKind::RestartLoop } else { self.subject.problem }.symptoms()
    }

    pub fn disclosed(&self) -> Self {
        let evidence =
            Finding { exception: self.exception.clone(), ..self.reason.because(&self.evidence) }.disclosed().message;
        Self { evidence, exception: None, ..self.clone() }
    }
}

impl From<&JobProblem> for Problem {
    fn from(problem: &JobProblem) -> Self {
        let severity = if problem.symptom_of.is_some() { Severity::Notice } else { Severity::Warning };
        let finding = problem.finding();
        let (subject, message) = (problem.subject.clone(), finding.message.clone());
        Self { subject, severity, message, invitation: None, finding: problem.symptom_of.is_none().then_some(finding) }
    }
}

impl Problem {
    /// `at` is the vertex that it is about, and `why` is what Weir does about it or why it cannot.
    pub fn new(problem: ProblemKind, severity: Severity, at: Option<&Bottleneck>, why: &Finding) -> Self {
        let (vertex, vertex_id) = at.map(|at| (words::label(&at.name), at.id.clone())).unwrap_or_default();
        let cause = match at {
            Some(at) if problem != ProblemKind::LimitReached && why.reason != Reason::OutOfCpu => at.cause.to_string(),
            _ => why.reason.to_string(),
        };
        let message = match (problem, at) {
            (ProblemKind::Bottleneck, Some(at)) => format!("{}. {why}", at.story()),
            (ProblemKind::ScalingCannotHelp, Some(at)) => format!("{}. Evidence: {}", why.message, at.story()),
            _ => why.message.clone(),
        };
        let finding = (problem != ProblemKind::Bottleneck && !problem.is_a_deed()).then(|| why.clone());
        Self { subject: Subject { problem, vertex, vertex_id, cause }, severity, message, invitation: None, finding }
    }
}

impl Subject {
    pub fn summary(&self) -> String {
        let Subject { problem, vertex, cause, .. } = self;
        let what = match problem {
            ProblemKind::Bottleneck => format!("{vertex} holds the job back"),
            ProblemKind::ScalingCannotHelp => format!("{vertex} holds the job back, and scaling cannot help"),
            ProblemKind::LimitReached if vertex.is_empty() => "a limit keeps the job from growing".into(),
            ProblemKind::LimitReached => format!("a limit keeps {vertex} from growing"),
            ProblemKind::Lagging => return "the job is far behind its input".into(),
            ProblemKind::RolledBack => return "a rescale was undone".into(),
            ProblemKind::SlotsTaken => {
                return "the job has given up slots that it needs to a job of higher priority".into();
            }
            ProblemKind::RestartLoop => "the job keeps failing and restarting".into(),
            ProblemKind::Stuck => return format!("{vertex} is stuck, and gets through no record"),
            ProblemKind::WatermarkStalled => format!("{vertex} holds the watermark back, so no results come out"),
            ProblemKind::LateRecords => return format!("{vertex} drops records that come late"),
            ProblemKind::SinkErrors => return format!("{vertex} fails to write some records"),
            ProblemKind::CheckpointsFailing => return "checkpoints are failing".into(),
            ProblemKind::CheckpointsSlow => format!("checkpoints are slow at {vertex}"),
            ProblemKind::StateGrowing => return "the job's state keeps growing".into(),
            ProblemKind::MemoryPressure => "a TaskManager is running out of memory".into(),
            ProblemKind::AsyncQueueFull => return format!("the async queue of {vertex} is full"),
            ProblemKind::OtherAutoscaler => "something else rescales the job too, so Weir holds".into(),
            ProblemKind::InputMultiplies => return "each rescale may add a copy of every record, so Weir holds".into(),
            ProblemKind::CannotRescale | ProblemKind::Other => "the job needs a look".into(),
            ProblemKind::FlinkUnreachable => "Weir cannot measure the job".into(),
        };
        format!("{what} ({cause})")
    }
}

impl Bottleneck {
    /// Its full queue, as a problem. The bottleneck's alert stands for it.
    pub fn full_queue(&self) -> Option<JobProblem> {
        let (problem, vertex) = (ProblemKind::AsyncQueueFull, words::label(&self.name));
        self.has_full_queue.then(|| JobProblem {
            evidence: format!("{vertex} is busy only with waiting for room in its async operator's queue"),
            subject: Subject { problem, vertex, vertex_id: self.id.clone(), cause: problem.to_string() },
            reason: Reason::AsyncQueueFull,
            subtask: None,
            task_manager: None,
            since: None,
            advice: MORE_IN_FLIGHT.into(),
            exception: None,
            stack: Vec::new(),
            symptom_of: Some(ProblemKind::Bottleneck),
            stops_the_job: false,
        })
    }
}
