//! What others have done to the job, in words.

use crate::engine::{Changes, Curve, Failure, Finding, Memory, ProblemKind, Reason, direction, summary, words};

pub enum News<'a> {
    Reset,
    /// These fields of the stored memory.
    Unread(Vec<String>),
    /// By its name.
    AnotherJob(&'a str),
    /// Each vertex's label, and its size.
    Redeployed(Vec<(String, u32)>),
    Interrupted(&'a Changes),
    Rescaled(&'a Changes),
    /// These changes put right what a late request did.
    LandedLate(&'a Changes),
    Probed(&'a Curve),
    Ordered(&'a Changes),
    OrderMet,
    Releasing(&'a Changes),
    Released(&'a Memory),
    TooOldToRestore,
    /// One look has ended before this could be told.
    Undecided(ProblemKind),
    /// The job has just been stopped.
    Stopped,
    Ended(&'a Changes, Option<&'a Failure>),
}

impl News<'_> {
    pub fn finding(self) -> Finding {
        match self {
            Self::Reset => Reason::MemoryReset.because(
                "forgot the job's costs, ceilings, floors, back-off and the sizes to restore; its sizes stay as they are",
            ),
            Self::Unread(fields) => Reason::MemoryUnreadable.because(format!(
                "a part of the stored memory cannot be read ({}), so Weir goes on without it",
                words::some_of(fields.iter().map(|field| words::label(field)), 5, ", ")
            )),
            Self::AnotherJob(name) => Reason::MemoryReset
                .because(format!("\"{}\" is another job than the one before it, so Weir starts afresh", words::label(name))),
            Self::Redeployed(sizes) => {
                let each = sizes.into_iter().map(|(label, size)| format!("{label} at {size}"));
                Reason::ChangeAdopted.because(format!("the job was redeployed with {}", words::some_of(each, 3, ", ")))
            }
            Self::Interrupted(changes) => Reason::RescaleAbandoned
                .because(format!("the job was submitted anew before {} had a verdict", summary(changes))),
            Self::Rescaled(changes) => {
                Reason::ChangeAdopted.because(format!("someone else rescaled the job: {}", summary(changes)))
            }
            Self::LandedLate(changes) => {
                Reason::Restoring.because(format!("{}: an earlier request reached Flink late", summary(changes)))
            }
            Self::Probed(curve) => Reason::ChangeAdopted.because(format!("going by a probe: {}", curve.conclusion())),
            Self::Ordered(changes) => direction(changes).because(format!("{}: a probe asks for it", summary(changes))),
            Self::Releasing(changes) => direction(changes)
                .because(format!("{}: weir.dev/release asks for the sizes that the job was submitted with", summary(changes))),
            Self::Released(memory) => {
                let each = memory.vertices.values().filter_map(|known| {
                    Some(format!("{} at {}", known.operator.as_ref()?, known.size))
                });
                Reason::Released.because(format!(
                    "the job has the sizes that it was submitted with, as far as Weir knows them: {}. It keeps them even if it \
                     falls behind; delete the FlinkAutoscaler, or remove weir.dev/release to have it scaled again",
                    words::some_of(each, 8, ", ")
                ))
            }
            Self::TooOldToRestore => Reason::ChangeAdopted.because(
                "the sizes that a redeploy took away are too old to restore, so the present load decides the job's sizes",
            ),
            Self::Undecided(kind) => Reason::LookTooShort.because(match kind {
                ProblemKind::Stuck => "a vertex gets through no record; it is stuck unless a window is firing, so look again in a minute",
                ProblemKind::MemoryPressure => "a TaskManager's memory is nearly full, which may be garbage that it has yet to collect",
                _ => "a watermark has not risen while Weir looked; it has stalled if that lasts, so look again in a minute",
            }),
            Self::Stopped => Reason::JobNotReady.because("the job has been stopped, as for a deploy, and Weir waits for it to come back"),
            Self::OrderMet => Reason::Measuring.because("the job runs at the sizes that the probe asks for"),
            Self::Ended(changes, failure) => {
                let ended = format!("after {}, the job ended as FAILED", summary(changes));
                let why = failure.map_or_else(|| Reason::RescaleFailed.because(&ended), |failure| failure.told_as(&ended));
                why.reworded(format!("{}; submit it again from its last retained checkpoint or savepoint", why.message))
            }
        }
    }
}
