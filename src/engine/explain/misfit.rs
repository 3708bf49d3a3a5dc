//! Why a rule or a floor will not do what its owner expects, in words.

use crate::engine::{Finding, JobGraph, Misfit, Moment, Reason, Selector, vertex_names, words};

pub fn never_applies(rule: &Selector, by: &Selector) -> Finding {
    let [rule, by] = [rule, by].map(|selector| words::label(selector.text()));
    Reason::RuleNeverApplies.because(format!(
        "the rule for \"{rule}\" never applies, because the rule for \"{by}\" stands before it and only the first match \
         counts; put it first"
    ))
}

pub fn opens_in_a_freeze(opens: Moment) -> Finding {
    Reason::FloorCannotBeMet.because(format!(
        "the floor that opens at {} falls into a freeze, so the job cannot grow for it; let the floor open earlier",
        words::moment(opens.0)
    ))
}

impl Misfit {
    pub fn finding(&self, graph: &JobGraph) -> Finding {
        match self {
            Self::Shadowed { rule, by } => never_applies(rule, by),
            Self::NoVertex { floor } => Reason::RuleMatchesNothing.because(format!(
                "no vertex matches the floor for \"{}\"; correct or remove it. The job has {}",
                words::label(floor.text()),
                vertex_names(graph)
            )),
            Self::AboveCap { floor, most } => Reason::FloorCannotBeMet.because(format!(
                "a floor asks for {} of \"{}\", which can have at most {most}; see its rule's max, its maximum parallelism \
                 in Flink, and whether Weir leaves it alone",
                words::count(floor.min, "subtask"),
                words::label(floor.selector.text())
            )),
            Self::LacksSlots { opens, wanted, most } => Reason::FloorCannotBeMet.because(format!(
                "the floor that opens at {} needs {wanted} slots, and the job can have at most {most}; lower the floor, \
                 or raise maxSlots and add TaskManagers",
                words::moment(opens.0)
            )),
            Self::Frozen { opens } => opens_in_a_freeze(*opens),
        }
    }
}
