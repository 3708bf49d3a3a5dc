//! What the planner wants, or why it wants nothing, in words.

use crate::engine::{
    CATCH_UP_MULTIPLE, Cause, Changes, Diagnosis, Estimate, Falloff, Finding, Ground, JobGraph, Limit, Measurement,
    NoForecast, PRE_AGGREGATE, Policy, Prediction, Reason, Shortfall, Sizing, Wanted, Why, stays_spread, tied_to,
    why_and_remedy, words,
};

pub fn direction(changes: &Changes) -> Reason {
    if changes.values().any(|change| change.to > change.from) { Reason::ScalingUp } else { Reason::ScalingDown }
}

impl Wanted {
    pub fn finding(&self, graph: &JobGraph, prediction: &Prediction) -> Finding {
        let changes = &self.proposal.changes;
        let line = |&(vertex, ground): &(usize, Ground)| {
            format!("{}: {}", changes[&graph.vertex(vertex).id].step(), ground.describe())
        };
        let lines = words::some_of(self.grounds.iter().map(line), 4, "; ");
        let guess = match (self.is_guess, self.is_high_end) {
            (true, _) => " (arrivals are a guess: Weir cannot tell how far behind the source is)",
            (_, true) => " (arrivals are the high end of an estimate from timestamps)",
            _ => "",
        };
        let reason = self.grounds.iter().find_map(|(_, ground)| match ground {
            Ground::Restored => Some(Reason::Restoring),
            Ground::GivenUp => Some(Reason::GivingWay),
            _ => None,
        });
        let reason = reason.unwrap_or_else(|| direction(changes));
        reason.because(format!("{lines}{guess}. Expect {prediction}"))
    }
}

impl Ground {
    fn describe(self) -> String {
        match self {
            Self::Load { arrive, passes, each_handles, is_tied } => {
                let limit = passes
                    .map(|flow| format!(" (the job can take only {} within its limits)", words::amount(flow)))
                    .unwrap_or_default();
                let tie = if is_tied { ", and a FORWARD edge ties it to a neighbour" } else { "" };
                let (arrive, each) = (words::amount(arrive), words::amount(each_handles));
                format!("{arrive} records/s arrive{limit}, one subtask handles {each}{tie}")
            }
            Self::Tied => "a FORWARD edge ties it to a neighbour".into(),
            Self::NearlyIdle => "it is nearly idle, or outside its bounds".into(),
            Self::Forecast { peak, within } => {
                let (peak, within) = (words::amount(peak), words::duration(within));
                format!("the forecast expects a peak of {peak} records/s within about {within}")
            }
            Self::Climb { arrive, peak } => {
                format!(
                    "{} records/s arrive, and the forecast expects them to climb to {}",
                    words::amount(arrive),
                    words::amount(peak)
                )
            }
            Self::Restored => "a redeploy put it back to its submitted size".into(),
            Self::Spare => "its load needs no more, and another job of the cluster is short of slots".into(),
            Self::GivenUp => "a job of higher priority needs the slots, so this one may fall behind".into(),
            Self::Minimum => "a rule or a scheduled floor sets that minimum".into(),
            Self::Maximum => "a rule or maxSlots sets that maximum".into(),
        }
    }
}

impl Why {
    pub fn finding(self, job: &Measurement, estimate: &Estimate, diagnosis: &Diagnosis, policy: &Policy) -> Finding {
        let paid_for = |by_task_manager: bool| if by_task_manager { "TaskManagers" } else { "slots" };
        match self {
            Self::KeepingUp => Reason::KeepingUp.because("the job keeps up with its input"),
            Self::InputStopped => Reason::InputStopped
                .because("no records arrive; that may be an outage upstream, so the job keeps its size"),
            Self::CouldShrink { fits, holds, by_task_manager, has_price } => {
                let fewer = format!("the job would fit {fits} of its {holds} {}", paid_for(by_task_manager));
                match policy.scale_down_after.map(words::duration) {
                    Some(after) if has_price => Reason::ScaleDownPending.because(format!(
                        "{fewer}, and shrinks once the load has stayed this low for at least {after}, and for long enough to be worth a restart"
                    )),
                    Some(after) => Reason::ScaleDownPending
                        .because(format!("{fewer}, and shrinks once the load has stayed this low for {after}")),
                    None => Reason::ScaleDownDisabled.because(format!("{fewer}, but scale-down is switched off")),
                }
            }
            Self::SavingTooSmall { by_task_manager } => Reason::SavingTooSmall.because(format!(
                "the job keeps up; fewer subtasks would do, but would free too few {} to be worth a restart",
                paid_for(by_task_manager)
            )),
            Self::StaysSpread { packing, fits, holds } => stays_spread(packing, fits, holds, estimate),
            Self::WarmingUp => Reason::Measuring.because("the job has just started, and its costs are not yet the usual ones"),
            Self::CatchingUp { clears_in: ..1.0 } => Reason::CatchingUp.because("the job has all but caught up"),
            Self::CatchingUp { clears_in } => {
                let (backlog, time) = (words::amount(estimate.lag.backlog), words::duration(clears_in));
                Reason::CatchingUp.because(format!("the backlog of {backlog} records should clear in about {time}"))
            }
            Self::WithinMaxLag => Reason::WithinMaxLag
                .because("the job is behind its input but within its maxLag, so nothing needs doing; Weir grows it only if it would pass that"),
            Self::CatchUpBounded => Reason::LimitReached.because(format!(
                "the backlog will not clear within {}, as catching up buys at most {CATCH_UP_MULTIPLE} times the subtasks that the load needs; set a min in spec.vertices to go faster",
                words::duration(policy.catch_up_within)
            )),
            Self::ConfirmingOverload => confirming(job, estimate, diagnosis, policy),
            Self::NearSaturation { patience } => Reason::ConfirmingOverload.because(format!(
                "a vertex is close to saturation; it grows once that has lasted {}, or when the job falls behind",
                words::duration(patience)
            )),
            Self::CannotSize => cannot_size(job, diagnosis, policy),
            Self::Hung { vertex } => {
                let (name, time) = (job.label(vertex), words::moment(job.at.0 - estimate[vertex].hung_for));
                let signs = format!("{name} is busy, and has got through no record since {time}");
                if estimate[vertex].is_stuck {
                    Reason::Stuck.because(format!("{signs}; more subtasks would not end a call that hangs"))
                } else {
                    Reason::ConfirmingOverload.because(format!("{signs}; a window may be firing, or a call may hang"))
                }
            }
            Self::Unexplained { vertex } => unexplained(job, estimate, vertex),
            Self::OutOfCpu { least_load } => Reason::OutOfCpu.because(format!(
                "every TaskManager uses at least {} of its cores, so more subtasks would only share them; add cores or TaskManagers",
                words::percent(least_load)
            )),
            Self::Shortfall(shortfall) => shortfall.finding(job, estimate, diagnosis),
            Self::AwaitsNeighbours { on_their_way: 0 } => Reason::ConfirmingOverload.because(
                "the job needs many of the cluster's free slots, and grows once the other jobs have had a sample in which to ask for them",
            ),
            Self::AwaitsNeighbours { on_their_way } => Reason::AwaitingSlots.because(format!(
                "the job waits for {} that other jobs are giving up, and nothing needs doing; Flink frees them after slot.idle.timeout",
                words::count(on_their_way, "slot")
            )),
            Self::UnmetMinimum { vertex, min } => Reason::NotEnoughSlots.because(format!(
                "{} should run at {min} or more, but maxSlots or the cluster has too few slots",
                job.label(vertex)
            )),
            Self::UnmetRequest { vertex, asked, lacks_slots } => {
                let both = format!("{} runs at {}, and the job asks for {asked}", job.label(vertex), job.sizes[vertex]);
                if lacks_slots {
                    Reason::NotEnoughSlots.because(format!("{both}; Flink grows it once there are slots, so add TaskManagers"))
                } else {
                    Reason::JobNotReady.because(format!("{both}; waiting for Flink to apply that"))
                }
            }
        }
    }
}

fn confirming(job: &Measurement, estimate: &Estimate, diagnosis: &Diagnosis, policy: &Policy) -> Finding {
    let names = words::some_of(diagnosis.culprits.iter().map(|culprit| job.label(culprit.vertex)), 3, ", ");
    let wait = if estimate.lag.is_unknown {
        format!(
            "Weir cannot tell how far behind the job is, so that must last {}",
            words::duration(policy.confirmation_time())
        )
    } else if estimate.is_mid_leap {
        "the load has just risen sharply, and Weir needs another sample to tell by how much".into()
    } else if estimate.is_cost_in_doubt {
        let time = words::duration(policy.confirmation_time());
        format!("a record now takes clearly longer than it did, and Weir goes by that once it has lasted {time}")
    } else {
        "the backlog is not yet worth a restart".into()
    };
    Reason::ConfirmingOverload.because(format!("the job is held back by {names}; {wait}"))
}

fn cannot_size(job: &Measurement, diagnosis: &Diagnosis, policy: &Policy) -> Finding {
    let culprit = &diagnosis.culprits[0];
    let name = job.label(culprit.vertex);
    ailing(job, diagnosis, culprit.vertex).unwrap_or_else(|| match culprit.cause {
        Cause::Network => Reason::ScalingDoesNotHelp.because(format!("the network to {name} is the limit, not its subtasks")),
        Cause::Unknown => Reason::PressureUnexplained.because(format!("{name} has a backlog and reads nothing")),
        _ => Reason::ConfirmingOverload.because(format!(
            "{name} is saturated, but arrivals do not explain that; it may be a burst, and counts once it has lasted {}",
            words::duration(policy.confirmation_time())
        )),
    })
}

fn unexplained(job: &Measurement, estimate: &Estimate, vertex: usize) -> Finding {
    let what = if job[vertex].level.waits() {
        "waits for output buffers, yet nothing below it is saturated"
    } else if !job.graph.is_source(vertex) {
        "is saturated and reads less than is sent to it; the next sample will show whether that lasts"
    } else if job[vertex].is_saturated {
        "is saturated, but reports no backlog that would show whether it keeps up"
    } else if estimate[vertex].lag.now.backlog.is_none() {
        "reports no busy time, backlog or watermark, so Weir cannot tell whether it keeps up; give it watermarks, or move to the connector's newer source"
    } else {
        "has a long or growing backlog, yet is neither busy nor blocked"
    };
    Reason::PressureUnexplained.because(format!("{} {what}", job.label(vertex)))
}

/// Why a vertex is not grown, if its TaskManager is to blame.
fn ailing(job: &Measurement, diagnosis: &Diagnosis, vertex: usize) -> Option<Finding> {
    let (fault, name, size) = (diagnosis.host_fault(vertex)?, job.label(vertex), job.sizes[vertex]);
    Some(Reason::TaskManagerAiling.because(format!("{name} stays at {size}: {}; {}", fault.describe(), fault.remedy())))
}

impl Shortfall {
    fn finding(&self, job: &Measurement, estimate: &Estimate, diagnosis: &Diagnosis) -> Finding {
        let (name, size) = (job.label(self.vertex), self.cap.size);
        let has_hot_key = diagnosis.divisions[self.vertex].hot > 0.0;
        // Where no size would do, the number is only the end of the search.
        let needs = if has_hot_key && self.wanted > job.graph.vertex(self.vertex).max_parallelism {
            format!("{name} is skewed, and could try more subtasks")
        } else {
            format!("{name} needs {} subtasks", self.wanted)
        };
        let tie = tied_to(&job.graph, self.vertex, self.cap.vertex);
        let limited = |why: &str| Reason::LimitReached.because(format!("{needs}, but {tie}{why}"));
        let futile = |why: &str| Reason::ScalingDoesNotHelp.because(format!("{name} stays at {size}: {tie}{why}"));
        if let Some(Falloff { fewest, most, .. }) = estimate[self.vertex].falloff.filter(Falloff::is_steep)
            && matches!(
                self.cap.limit,
                Limit::Falloff | Limit::Partitions | Limit::MaxParallelism | Limit::MaxSlots { .. }
            )
        {
            return Reason::ScalingDoesNotHelp.because(format!(
                "{name} gains little from more subtasks: {} take only {:.1} times the records that {} did; check whether \
                 its TaskManagers' hosts are short of CPU, or whether its subtasks share a lock or a service",
                most.size,
                most.rate / fewest.rate,
                fewest.size
            ));
        }
        // Partitions cannot be taken away again, so that advice takes a scale-up that has paid.
        let has_gained = estimate[self.vertex].curve.saturations().next().is_some();
        match self.cap.limit {
            Limit::Falloff => futile("more subtasks gain little"),
            Limit::Rule => limited(&format!(
                "its rule allows {size}{}; raise the rule's max",
                self.key_groups(Sizing::new(job, diagnosis))
            )),
            Limit::MaxParallelism if size == 1 => {
                limited(&format!("its maximum parallelism in Flink is 1; {PRE_AGGREGATE}"))
            }
            Limit::MaxParallelism => limited(&format!("its maximum parallelism in Flink is {size}")),
            Limit::Partitions => limited(&format!(
                "it reads {}, one subtask each at most; {}",
                words::count(size, "partition"),
                if has_gained {
                    "add partitions"
                } else {
                    "move its slow step behind a rebalance, and only if that helps, add partitions"
                }
            )),
            Limit::IdleReaders => limited("some of its subtasks already read nothing, so more would too"),
            Limit::Held(hold) => limited(&why_and_remedy(job.graph.vertex(self.cap.vertex), hold)),
            Limit::FailedAt(failed) => limited(&format!(
                "the job failed with it at {failed}; once that is mended, set the weir.dev/reset annotation"
            )),
            Limit::HotKey => {
                futile("one key or partition takes up a whole subtask, and no rescale can split it; spread that key")
            }
            Limit::HostFault => {
                ailing(job, diagnosis, self.cap.vertex).unwrap_or_else(|| futile("its TaskManager is to blame"))
            }
            Limit::Ceiling { cause, retry_in } => {
                let why = if cause == Cause::Skew { "its load is skewed" } else { "something outside Flink limits it" };
                futile(&format!(
                    "more subtasks gained nothing, as {why}; the next try is at {}",
                    words::moment(job.at.0 + retry_in)
                ))
            }
            Limit::MaxSlots { allowed, wanted } => Reason::LimitReached
                .because(format!("{needs} and the job {wanted} slots, but maxSlots allows {allowed}; raise maxSlots")),
            Limit::Slots { available, wanted, is_assumed } => Reason::NotEnoughSlots.because(format!(
                "{needs}, but the cluster is {} short{}; add TaskManagers",
                words::count(wanted.saturating_sub(available), "slot"),
                if is_assumed {
                    ", assuming that no two vertices share a slot, as this Flink does not say"
                } else {
                    ""
                }
            )),
        }
    }

    fn key_groups(&self, sizing: Sizing) -> &'static str {
        let size = sizing.sizes[self.vertex];
        let no_gain =
            self.cap.size > size && sizing.fullest(self.vertex, self.cap.size) >= sizing.fullest(self.vertex, size);
        if no_gain { ", at which its fullest subtask would hold as many key groups or partitions as now" } else { "" }
    }
}

impl NoForecast {
    pub fn finding(&self) -> Finding {
        Reason::NoForecast.because(match self {
            Self::NoHistory => "a forecast needs a history; start Weir with --history",
            Self::NoPattern(why) => why,
            Self::LoadTooLow => "far less arrives than the forecast expects, so it stands down",
            Self::OutOfDate => "the forecast is out of date, or is for other sources",
        })
    }
}
