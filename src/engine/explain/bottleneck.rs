//! A bottleneck in words: the evidence, and what to do about it.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use crate::engine::{
    Activity, Cause, Chain, Culprit, Diagnosis, Estimate, FaultKind, HostFault, HotFrame, MORE_IN_FLIGHT, Measurement,
    PRE_AGGREGATE, Profile, Safety, Skew, tenths, why_pinned, words,
};

/// A path can be as long as the job, and every bottleneck has one.
const LONGEST_PATH: usize = 20;
/// A vertex that waits for less than this share of its busy time is not held by anything outside.
const HARDLY_WAITING: f64 = 0.25;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bottleneck {
    pub name: String,
    pub id: String,
    pub cause: Cause,
    /// A second cause that the evidence does not rule out.
    pub could_also_be: Option<Cause>,
    pub skew: Option<Skew>,
    pub straggler: Option<Straggler>,
    /// The one that collects garbage or is slow.
    pub task_manager: Option<String>,
    pub evidence: String,
    pub advice: String,
    /// The names of the vertices that wait on it, the furthest first, and then its own.
    pub path: Vec<String>,
    pub hot_frames: Vec<HotFrame>,
    pub profile: Option<Arc<Profile>>,
    pub chain: Option<Arc<Chain>>,
    /// The operator of its chain that takes the most time. In SQL, that is a part of the query.
    pub operator: Option<String>,
    /// It waits for room in an async operator's queue.
    pub has_full_queue: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Straggler {
    pub subtask: usize,
    pub task_manager: String,
    /// Its busy time against the median of its vertex.
    pub ratio: f64,
}

impl Bottleneck {
    pub(super) fn of(
        job: &Measurement,
        estimate: &Estimate,
        diagnosis: &Diagnosis,
        safety: &Safety,
        culprit: &Culprit,
        recommended: u32,
    ) -> Self {
        let (at, peers) = (culprit.vertex, &job[culprit.vertex].detail.peers);
        // Only a trial shows an external limit.
        let tried = estimate[at].curve.knee().filter(|_| culprit.cause == Cause::Underprovisioned);
        let cause = tried.map_or(culprit.cause, |(_, cause, _)| cause);
        let straggler = peers.busiest().cloned().zip(peers.straggler_ratio().map(tenths));
        let straggler = straggler.map(|(one, ratio)| Straggler {
            subtask: one.index,
            task_manager: one.task_manager.to_string(),
            ratio,
        });
        let has_gained_before = estimate[at].curve.saturations().next().is_some();
        let fault = diagnosis.host_fault(at);
        let hold = why_pinned(&job.graph, safety, at);
        let is_hung = estimate[at].hung_for > 0.0;
        let could_also_be = match fault.map(|fault| fault.kind) {
            _ if is_hung => (cause != Cause::Stuck).then_some(Cause::Stuck),
            Some(FaultKind::Slow { is_certain: false }) => Some(Cause::Skew),
            // That doubt takes a trial, which a vertex that is held must not get.
            _ => (cause == Cause::Underprovisioned && !has_gained_before && hold.is_none())
                .then_some(Cause::ExternalLimit),
        };
        let name = |&at: &usize| job.graph.vertex(at).name.chars().take(200).collect();
        let advice = || advice(job, culprit, if is_hung { Cause::Stuck } else { cause }, recommended, hold.as_deref());
        let nearest = culprit.path.len().saturating_sub(LONGEST_PATH);
        Self {
            name: job.graph.vertex(at).name.clone(),
            id: job.graph.vertex(at).id.clone(),
            cause,
            could_also_be,
            skew: culprit.skew,
            task_manager: fault.map(|fault| fault.task_manager.clone()),
            evidence: evidence(job, estimate, diagnosis, culprit, cause, straggler.as_ref()),
            advice: fault.map_or_else(advice, |fault| fault.remedy().into()),
            straggler,
            chain: job.graph.chain(at).cloned(),
            path: culprit.path[nearest..].iter().map(name).collect(),
            ..Self::default()
        }
    }

    /// Adds what sampling its threads has shown.
    pub fn add_profile(&mut self, profile: Arc<Profile>) {
        if profile.waiting < HARDLY_WAITING {
            self.could_also_be.take_if(|cause| *cause == Cause::ExternalLimit);
        }
        let operator = self.slowest_operator(&profile);
        if let Some((text, share)) = &operator {
            self.evidence =
                format!("{}; {} of its time goes to the operator {text}", self.evidence, words::percent(*share));
        }
        self.operator = operator.map(|(text, _)| text);
        if let Some(hottest) = profile.hot.first() {
            self.has_full_queue |= hottest.activity == Activity::AsyncQueue;
            self.evidence = format!("{}; {hottest}", self.evidence);
            if matches!(self.cause, Cause::Underprovisioned | Cause::Skew) && !self.advice.ends_with(&cheaper(hottest))
            {
                self.advice = format!("{}; or {}", self.advice, cheaper(hottest));
            }
        }
        self.hot_frames.clone_from(&profile.hot);
        self.profile = Some(profile);
    }

    /// Where a chain forks, all the operators at that depth are named.
    fn slowest_operator(&self, profile: &Profile) -> Option<(String, f64)> {
        let ((depth, share), operators) = (profile.slowest?, &self.chain.as_ref()?.operators);
        let texts = operators.iter().filter(|operator| operator.depth == depth).map(|operator| operator.text.clone());
        let is_telling = operators.len() > 1 || operators.iter().any(|operator| operator.is_sql);
        Some((words::some_of(texts, 2, " or "), share)).filter(|(text, _)| is_telling && !text.is_empty())
    }

    /// What one look cannot tell, if anything.
    pub fn doubt(&self) -> Option<&'static str> {
        match (self.could_also_be, self.skew) {
            (Some(Cause::ExternalLimit), _) => Some(
                "a slow database or service (ExternalLimit) would look the same, so look there if more subtasks do not help",
            ),
            (Some(Cause::Stuck), _) => Some("it gets through no record, so it is Stuck unless a window is firing"),
            (Some(_), _) => {
                Some("slow records under its keys (Skew) would look the same, as no other subtask there is busy")
            }
            (None, Some(Skew::HotKey)) => Some("several keys on one subtask would look the same as one hot key"),
            (None, _) => None,
        }
    }

    /// The evidence, the advice and the doubt, for a place that takes one text.
    pub fn story(&self) -> String {
        let doubt = self.doubt().map(|doubt| format!(". Not certain: {doubt}")).unwrap_or_default();
        format!("{}. Advice: {}{doubt}", self.evidence, self.advice)
    }
}

impl HostFault {
    pub(super) fn describe(&self) -> String {
        let host = words::label(&self.task_manager);
        match self.kind {
            FaultKind::Collecting(share) => {
                format!("TaskManager {host} spends {} of its time on garbage collection", words::percent(share))
            }
            FaultKind::Slow { .. } => {
                format!("a record takes {:.1} times as long on TaskManager {host} as on the others", self.slowdown)
            }
        }
    }

    pub(super) fn remedy(&self) -> &'static str {
        match self.kind {
            FaultKind::Collecting(_) => {
                "give the TaskManagers more heap, or look for state or a cache that keeps growing"
            }
            FaultKind::Slow { .. } => {
                "check that TaskManager's node for throttling or a noisy neighbour, or replace it"
            }
        }
    }
}

fn evidence(
    job: &Measurement,
    estimate: &Estimate,
    diagnosis: &Diagnosis,
    culprit: &Culprit,
    cause: Cause,
    straggler: Option<&Straggler>,
) -> String {
    let at = culprit.vertex;
    let (rates, detail) = (job.rates(at), &job[at].detail);
    let busy = job[at].busiest.map_or_else(|| "an unknown share".into(), words::percent);
    let mut parts = vec![match straggler {
        _ if cause == Cause::Network => {
            format!("it is only {busy} busy and its input buffers are empty, while its sender's are full")
        }
        _ if estimate[at].waits_on_fetcher => {
            format!("it fetches only {} records/s, though nothing blocks it", words::amount(rates.records_in))
        }
        Some(Straggler { subtask, task_manager, ratio }) => {
            let (size, host) = (job.sizes[at], words::label(task_manager));
            format!("subtask {subtask} of {size}, on {host}, is {busy} busy, {ratio:.1} times the median")
        }
        None => format!("it is {busy} busy at {} records/s", words::amount(rates.records_in)),
    }];
    parts.extend(culprit.skew.and_then(|skew| skew_evidence(job, at, skew)));
    parts.extend(diagnosis.host_fault(at).map(HostFault::describe));
    if cause == Cause::ExternalLimit {
        parts.push("more subtasks gained nothing".into());
    }
    if let Some(&parent) = culprit.path.iter().nth_back(1) {
        parts.push(format!("{} waits on it ({})", job.label(parent), job[parent].level));
    } else if let Some(sent) = job.sent_to(at, |of| of.rates).filter(|_| !job.graph.is_source(at)) {
        let (read, sent) = (words::amount(rates.records_in), words::amount(sent));
        parts.push(format!(
            "it reads {read} of the {sent} records/s that are sent to it, and the rest fill its buffers"
        ));
    }
    if detail.buffers.is_some_and(|buffers| buffers.input >= 0.8 && buffers.output <= 0.5) {
        parts.push("its input buffers are full and its output buffers free".into());
    }
    if let Some(backlog) = estimate[at].lag.now.backlog {
        let how = if backlog.growth.is_none() {
            "at least "
        } else if backlog.doubt > 0.0 {
            "about "
        } else {
            ""
        };
        parts.push(format!("{how}{} records wait", words::amount(backlog.records)));
    }
    let lags = job.graph.sources_of([at]).into_iter().filter_map(|source| estimate[source].lag.seconds);
    if let Some(lag) = lags.reduce(f64::max).filter(|&lag| lag >= 1.0) {
        parts.push(format!("the job is {} behind its input", words::duration(lag)));
    }
    parts.join("; ")
}

fn skew_evidence(job: &Measurement, vertex: usize, skew: Skew) -> Option<String> {
    let (peers, division) = (&job[vertex].detail.peers, job[vertex].division);
    let records: f64 = peers.all().iter().map(|subtask| subtask.records).sum();
    let share = words::percent(peers.busiest().filter(|_| records > 0.0)?.records / records);
    let size = job.sizes[vertex];
    let kind = if job.graph.is_source(vertex) { "partitions" } else { "key groups" };
    Some(match (skew, division.pieces) {
        (Skew::CostlyRecords, _) => format!("it gets only {share} of the records, but they are larger or slower"),
        (Skew::UnevenKeyGroups | Skew::UnevenPartitions, Some(pieces)) => {
            format!("it gets {share} of the records, as it holds {} of {pieces} {kind}", pieces.div_ceil(size))
        }
        _ => {
            format!("it gets {share} of the records, where its {kind} explain {}", words::percent(division.fair(size)))
        }
    })
}

fn advice(job: &Measurement, culprit: &Culprit, cause: Cause, recommended: u32, hold: Option<&str>) -> String {
    let grow = if job.graph.vertex(culprit.vertex).max_parallelism == 1 && hold.is_none() {
        format!("it cannot have more subtasks: {PRE_AGGREGATE}")
    } else if let Some(hold) = hold {
        format!("do not give it more subtasks as it is: {hold}")
    } else if recommended > job.sizes[culprit.vertex] {
        format!("give it {recommended} subtasks")
    } else {
        "give it more subtasks if it stays behind".into()
    };
    match (cause, culprit.skew) {
        (Cause::Skew, Some(Skew::UnevenKeyGroups | Skew::UnevenPartitions)) if hold.is_some() => grow,
        (Cause::Skew, Some(Skew::UnevenKeyGroups | Skew::UnevenPartitions)) => grow + ", which evens the load",
        (Cause::Skew, Some(Skew::CostlyRecords)) => "find the keys or partitions whose records cost so much".into(),
        (Cause::Skew, ..) if job.graph.is_source(culprit.vertex) => {
            "have the producer spread its records over the partitions, as no rescale splits one".into()
        }
        (Cause::Skew, ..) => {
            "spread the hot key with a salt, or aggregate before the keyBy, as no rescale splits it".into()
        }
        (Cause::ExternalLimit, ..) => {
            "raise the limit of the system that it calls, or send it fewer, larger requests".into()
        }
        (Cause::Stuck, ..) => {
            "take a thread dump of its TaskManager to find the call that hangs, and give that call a timeout".into()
        }
        (Cause::Network, ..) => "check the network between the TaskManagers, or send fewer bytes over this edge".into(),
        (Cause::Unknown, ..) => "check that the source can reach the system that it reads".into(),
        _ if job.graph.vertex(culprit.vertex).is_asynchronous() => format!("{grow}; or {MORE_IN_FLIGHT}"),
        _ => grow,
    }
}

fn cheaper(hot: &HotFrame) -> String {
    // SQL's generated classes have no package, and names that tell their owner nothing.
    let is_generated = hot.frame.matches('.').count() == 1 && hot.frame.contains('$');
    let method = if is_generated { "that part of the query" } else { words::method(&hot.frame) };
    match hot.activity {
        Activity::Computing => format!("make {method} cheaper"),
        Activity::Serializing => format!("use a cheaper serializer in {method}"),
        Activity::State => format!("touch less state in {method}"),
        Activity::Socket | Activity::Waiting => format!("batch the call in {method}, or make it asynchronous"),
        Activity::AsyncQueue => MORE_IN_FLIGHT.into(),
        Activity::Lock => format!("stop its subtasks from sharing the lock in {method}"),
    }
}

impl fmt::Display for HotFrame {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} of its work is {}, {}", words::percent(self.share), self.frame, self.activity)
    }
}
