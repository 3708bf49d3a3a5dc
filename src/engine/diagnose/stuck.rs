//! The problem `Stuck`: a subtask is busy and gets through no record.

use crate::engine::{Checkup, Estimate, FAR_MORE, Facts, LATELY, Measurement, ProblemKind, Thread, Trouble, Troubles};

/// A thread in one of these fires a window or a timer, or flushes for a checkpoint, which may rightly take long.
const LONG_WORK: [&str; 4] = [".advanceWatermark", ".onEventTime", ".onProcessingTime", ".performCheckpoint"];
const WAITS_FOR_ROOM: &str = ".AsyncWaitOperator.addToWorkQueue";

pub fn find_stuck(job: &Measurement, estimate: &Estimate, facts: &Facts, checkup: &Checkup, troubles: &mut Troubles) {
    let Some(vertex) = job.graph.sources_first().iter().copied().rfind(|&at| estimate[at].hung_for > 0.0) else {
        return;
    };
    let (hung_for, stack) = (estimate[vertex].hung_for, checkup.stacks.get(&vertex));
    let stack = stack.filter(|(at, _, frames)| job.at - *at <= hung_for + job.span && !frames.is_empty());
    // A hang from before Weir first looked shows in a checkpoint that cannot pass it, and in the lag.
    let unfinished = facts.checkpoints.as_ref().and_then(|all| all.unfinished).map(|(_, since)| job.at - since);
    let lags = job.graph.sources_of([vertex]).into_iter().filter_map(|source| estimate[source].lag.seconds);
    let lasted = lags.chain(unfinished).fold(hung_for, f64::max).min(job.run_age.max(hung_for));
    let is_in_a_call = stack.is_some_and(|(.., frames)| !LONG_WORK.iter().any(|work| has_frame(frames, work)));
    if estimate[vertex].is_stuck || (is_in_a_call && hung_for > FAR_MORE * job.span && lasted >= LATELY) {
        let stack = stack.map(|(_, thread, frames)| (thread.clone(), frames.clone()));
        troubles.found.push(Trouble::Stuck { vertex, since: job.at + -lasted, stack });
    } else {
        troubles.undecided.push(ProblemKind::Stuck);
    }
}

fn has_frame(frames: &[String], method: &str) -> bool {
    frames.iter().any(|frame| frame.split('(').next().is_some_and(|name| name.ends_with(method)))
}

/// Whether its last thread dump has shown a vertex waiting for room in an async operator's queue.
pub fn has_full_queue(checkup: &Checkup, vertex: usize) -> bool {
    checkup.stacks.get(&vertex).is_some_and(|(.., frames)| has_frame(frames, WAITS_FOR_ROOM))
}

/// The subtasks whose stacks would tell something, each with whether it hangs.
pub fn threads_in_doubt(job: &Measurement, estimate: &Estimate) -> Vec<(Thread, bool)> {
    let thread = |vertex: usize| {
        let is_hung = estimate[vertex].hung_for > 0.0;
        let may_await_replies = estimate[vertex].pressure.is_limit() && job.graph.vertex(vertex).is_asynchronous();
        if !is_hung && !may_await_replies {
            return None;
        }
        let peers = &job[vertex].detail.peers;
        let subtask = peers.all().iter().find(|subtask| is_hung && subtask.records <= 0.0).or(peers.busiest())?;
        Some((Thread { vertex, subtask: subtask.index, task_manager: subtask.task_manager.to_string() }, is_hung))
    };
    job.all().filter_map(thread).collect()
}
