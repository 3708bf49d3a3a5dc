//! Why the gate holds, in words.

use crate::engine::{Finding, Hold, Reason, cannot_replay, vertex_names, words};

impl Hold {
    /// As the reason why a proposal is not carried out. `wanted` tells of that proposal.
    pub fn instead_of(&self, wanted: &Finding) -> Finding {
        match self {
            Self::Mistake(_) | Self::UnmatchedRules(..) | Self::Refused { .. } => self.finding(),
            _ => self.finding().instead_of(wanted),
        }
    }

    pub fn finding(&self) -> Finding {
        let awaiting = Reason::AwaitingCheckpoint;
        match self {
            Self::UnmatchedRules(selectors, graph) => {
                let each = selectors.iter().map(|selector| format!("\"{}\"", words::label(selector.text())));
                let (rules, names) = (words::some_of(each, 3, ", "), vertex_names(graph));
                Reason::RuleMatchesNothing.because(format!("no vertex matches {rules}; correct or remove the rule. The job has {names}"))
            }
            Self::Mistake(mistake) => Reason::InvalidSpec.because(format!("{mistake}. Weir watches the job, and rescales nothing until that is mended")),
            Self::RecommendOnly => Reason::RecommendOnly.because("only recommending, so nothing was changed"),
            Self::Paused => Reason::Paused.because("rescaling is paused, so nothing was changed"),
            Self::UnknownAnnotation(name) => Reason::Paused.because(format!(
                "Weir does not know the annotation {}, and takes it for a mistyped weir.dev/paused; correct or remove it",
                words::label(name)
            )),
            Self::Frozen { until } => {
                Reason::Frozen.because(format!("a freeze forbids rescales until {}", words::moment(until.0)))
            }
            Self::Savepoint => awaiting.because("a savepoint is being taken, and a restart would abort it"),
            Self::CheckpointingOff => Reason::CheckpointingOff.because(
                "checkpointing is off, so a rescale would lose the job's state and source positions; \
                 set execution.checkpointing.interval, or allowStateLoss",
            ),
            Self::SourceNotReplayable(source, loss) => cannot_replay(source, *loss),
            Self::CheckpointsNotRetained { attempts } => Reason::CheckpointsNotRetained.because(format!(
                "the job's restart strategy allows {}, and Flink deletes its checkpoints when it gives up, so a rescale \
                 that fails could lose all its state; set execution.checkpointing.externalized-checkpoint-retention: \
                 RETAIN_ON_CANCELLATION, or restart-strategy.type: exponential-delay, or allowStateLoss",
                words::count(attempts, "attempt")
            )),
            Self::Contested { reversals } => Reason::OtherAutoscaler.because(format!(
                "something else has reversed Weir's rescales {reversals} times in the last day, so Weir holds; stop the \
                 other autoscaler, and then set the weir.dev/reset annotation or wait a day"
            )),
            Self::LoadJumps { rescales } => Reason::InputMultiplies.because(format!(
                "the job's input has jumped right after each of its last {rescales} rescales, so its source may hand out its \
                 splits again at every restore, and records may come several times. Weir holds, and undoes nothing, as that \
                 would restore once more. Check the job's output for copies; then redeploy it, or set the weir.dev/reset annotation"
            )),
            Self::BackingOff { why, until } | Self::Refused { why, until } => {
                why.reworded(format!("{}; the next try is at {}", why.message, words::moment(until.0)))
            }
            Self::DailyCap { done, cap } => Reason::DailyCapReached.because(format!(
                "the job was rescaled {} in the last day, and maxRescalesPerDay is {cap}",
                words::count(done, "time")
            )),
            Self::NoCheckpointYet => {
                awaiting.because("no checkpoint has completed yet, and a rescale without one could lose the job's state")
            }
            Self::CheckpointsFailing { failed, goes_back_to } => {
                let last = goes_back_to.map(|at| format!("a restart would go back to {}", words::moment(at.0)));
                let last = last.as_deref().unwrap_or("none has ever completed");
                Reason::CheckpointsFailing.because(format!("the last {failed} checkpoints failed, and {last}"))
            }
            Self::Cooldown { left } => awaiting.because(format!(
                "Flink applies no rescale for another {}, and a fresh checkpoint has to come just before it",
                words::duration(*left)
            )),
            Self::StaleCheckpoint { age } => awaiting.because(format!(
                "a fresh checkpoint comes first, as the job would otherwise do the last {} of its work again",
                words::duration(*age)
            )),
            Self::Told(why) | Self::NotNow(why) => why.clone(),
        }
    }
}
