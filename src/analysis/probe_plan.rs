//! The steps of a probe, checked before the job is touched.

use std::fmt;

use crate::engine::{Facts, Motive, Observation, Order, Safety, Sample, Selector, SlotGroups, why_pinned, words};

const MOST_STEPS: usize = 12;
/// Without sizes from the user, a probe tries these multiples of the present one, as far as they fit.
const MULTIPLES: [u32; 4] = [1, 2, 4, 8];

#[derive(Clone, Debug)]
pub struct ProbePlan {
    pub id: String,
    pub name: String,
    /// The vertex, and those that FORWARD edges tie to it.
    pub moved: Vec<String>,
    pub present: u32,
    /// The present size first, as it needs no restart, and then from the fewest up.
    pub sizes: Vec<u32>,
}

impl ProbePlan {
    /// The error says why the job must not be probed so.
    pub fn new(seen: &Observation, safety: &Safety, selector: &Selector, wanted: &[u32]) -> Result<Self, String> {
        let (sample, facts) = (seen.sample.as_ref().map_err(|why| why.message.clone())?, &seen.facts);
        let (graph, original) = (&sample.graph, facts.requirements.clone().map_err(|why| why.message)?);
        let index = only_match(sample, selector)?;
        let (vertex, present) = (graph.vertex(index), sample.vertices[index].parallelism);
        if let Some(hold) = why_pinned(graph, safety, index) {
            return Err(format!("{} must stay at {present}: {hold}, in a manifest that --file names", vertex.label()));
        }
        let runs_as_asked =
            |(at, size): (usize, u32)| original.get(&graph.vertex(at).id).is_some_and(|asked| asked.upper == size);
        if !sample.sizes().into_iter().enumerate().all(runs_as_asked) {
            return Err("the job does not run at the sizes that it asks for; wait for its rescale, or add slots".into());
        }
        let group = safety.groups.iter().find(|group| group.members.contains(&index));
        let members = group.map_or(vec![index], |group| group.members.clone());
        let fits = |size: &u32| fit(sample, facts, &members, *size);
        let mut sizes = wanted.to_vec();
        if wanted.is_empty() {
            fits(&(2 * present)).map_err(|why| format!("{why}; or name smaller sizes with --parallelism"))?;
            sizes = MULTIPLES.iter().map(|multiple| multiple * present).filter(|size| fits(size).is_ok()).collect();
        }
        sizes.sort_by_key(|&size| (size != present, size));
        sizes.dedup();
        if !(2..=MOST_STEPS).contains(&sizes.len()) {
            return Err(format!("a probe takes from 2 to {MOST_STEPS} different sizes"));
        }
        sizes.iter().try_for_each(fits)?;
        let moved = members.iter().map(|&at| graph.vertex(at).id.clone()).collect();
        let (id, name) = (vertex.id.clone(), vertex.name.clone());
        Ok(Self { id, name, moved, present, sizes })
    }

    pub fn order(&self, size: u32, motive: Motive) -> Order {
        Order { sizes: self.moved.iter().map(|id| (id.clone(), size)).collect(), motive }
    }
}

impl fmt::Display for ProbePlan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let restarts = self.sizes.iter().filter(|&&size| size != self.present).count() + 1;
        let sizes = words::some_of(self.sizes.iter().map(u32::to_string), MOST_STEPS, ", ");
        let tied = if self.moved.len() > 1 { ", with the vertices that FORWARD edges tie to it," } else { "" };
        let (name, present) = (words::label(&self.name), self.present);
        write!(
            formatter,
            "This restarts the job {restarts} times: {name}{tied} runs at {sizes}, and then at {present} again"
        )
    }
}

fn only_match(sample: &Sample, selector: &Selector) -> Result<usize, String> {
    let graph = &sample.graph;
    let matches = |at: &usize| selector.matches(graph.vertex(*at), graph);
    let list = |all: Vec<usize>| {
        let each = all.into_iter().map(|at| format!("\"{}\" ({})", graph.vertex(at).label(), graph.vertex(at).id));
        words::some_of(each, 8, ", ")
    };
    let (found, text): (Vec<usize>, _) = ((0..graph.len()).filter(matches).collect(), words::label(selector.text()));
    match found[..] {
        [index] => Ok(index),
        [] => Err(format!("no vertex matches \"{text}\"; the job has {}", list(graph.sources_first().to_vec()))),
        _ => Err(format!("several vertices match \"{text}\"; choose one by its id: {}", list(found))),
    }
}

fn fit(sample: &Sample, facts: &Facts, members: &[usize], size: u32) -> Result<(), String> {
    let (graph, present) = (&sample.graph, sample.sizes());
    if let Some(vertex) = members.iter().map(|&at| graph.vertex(at)).find(|vertex| vertex.max_parallelism < size) {
        let (name, most) = (vertex.label(), vertex.max_parallelism);
        return Err(format!("{name} cannot run at {size}: its maximum parallelism is {most}"));
    }
    let mut sizes = present.clone();
    for &member in members {
        sizes[member] = size;
    }
    // Flink 1.18 does not say how vertices share slots, and asking for too many would shrink another vertex.
    let further = if graph.vertices().all(|vertex| vertex.slot_group.is_some()) {
        SlotGroups::of(graph).slots(&sizes).saturating_sub(SlotGroups::of(graph).slots(&present))
    } else {
        members.iter().map(|&member| size.saturating_sub(present[member])).sum()
    };
    let free = facts.cluster.free_slots;
    if further > free && !facts.cluster.elastic {
        return Err(format!("{size} subtasks need {further} further slots, and {free} are free; add TaskManagers"));
    }
    Ok(())
}
