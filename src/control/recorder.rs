//! One job's side of the history: it records each step, and brings what the past has taught. It never waits.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use jiff::tz::TimeZone;
use tokio::sync::oneshot;

use super::enrolment::Enrolment;
use super::{Archive, Journal, Seen, now};
use crate::engine::{
    FORECAST_SLOT, LoadForecast, Observation, Policy, Priors, Reason, Report, Sample, Seconds, TimedRescale,
};
use crate::history::{Entry, Event, JobKey, Period};
use crate::learn::{LOOKS_BACK, RENEW_EVERY};
use crate::past::{Layout, Measure, Note};

/// Upkeep keeps a layout long enough for this.
const LAYOUT_EVERY: Seconds = 86_400.0;
const RETRY_FORECAST_AFTER: Seconds = 60.0;

type Foretold = Result<Arc<dyn LoadForecast>, String>;

pub struct Recorder {
    archive: Arc<Archive>,
    /// That of its resource. Without one, the job goes by its name in Flink.
    name: Option<JobKey>,
    /// Since an entry was last taken.
    dropped: usize,
    job: Recorded,
}

/// What begins anew with another job.
#[derive(smart_default::SmartDefault)]
struct Recorded {
    name_in_flink: Option<JobKey>,
    enrolment: Enrolment,
    journal: Journal,
    last_sample: Seconds,
    /// The fingerprint of the layout that was last recorded, and when that was.
    layout: (u64, Seconds),
    rescale: Option<TimedRescale>,
    /// The losses of the store that this job has been told of.
    losses: Option<usize>,
    #[default(Err("the history has not been read yet".into()))]
    forecast: Foretold,
    next_forecast: Seconds,
    /// It gives `None` if the store could not be read.
    coming_forecast: Option<oneshot::Receiver<Option<Foretold>>>,
}

impl Recorder {
    pub fn new(archive: &Arc<Archive>, name: Option<JobKey>) -> Box<Self> {
        Box::new(Self { archive: Arc::clone(archive), name, dropped: 0, job: Recorded::default() })
    }

    pub(super) fn priors(&mut self, policy: &Policy) -> Priors {
        let Some(job) = self.job.enrolment.key().cloned() else { return Priors::default() };
        if policy.uses_a_forecast() {
            self.renew_forecast(job.clone(), &policy.time_zone);
        }
        Priors { forecast: Some(self.job.forecast.clone()), ..self.archive.lessons().for_job(&job) }
    }

    fn renew_forecast(&mut self, job: JobKey, zone: &TimeZone) {
        match self.job.coming_forecast.as_mut().map(oneshot::Receiver::try_recv) {
            Some(Err(oneshot::error::TryRecvError::Empty)) => {}
            Some(Ok(Some(forecast))) => {
                (self.job.forecast, self.job.next_forecast, self.job.coming_forecast) =
                    (forecast, now() + RENEW_EVERY, None);
            }
            Some(_) => (self.job.next_forecast, self.job.coming_forecast) = (now() + RETRY_FORECAST_AFTER, None),
            None if now() >= self.job.next_forecast => {
                let ((sender, receiver), store) = (oneshot::channel(), self.archive.history.store.clone());
                self.job.coming_forecast = Some(receiver);
                let zone = zone.clone();
                tokio::spawn(async move {
                    let period = Period { since: now() - LOOKS_BACK, until: now(), step: Some(FORECAST_SLOT) };
                    // A server that is away would look like days without a pattern.
                    let traffic = store.traffic(&job, period).await.ok().filter(|found| found.missed.is_empty());
                    sender.send(traffic.map(|traffic| traffic.value.forecast(now(), &zone))).ok();
                });
            }
            None => {}
        }
    }

    /// Adds a warning to the report if records are not reaching the store.
    pub(super) fn record(&mut self, report: &mut Report, seen: Option<&Seen>, layout: impl Fn() -> Option<Layout>) {
        // Memory is also reset when another job has taken this one's place, and that job has a history of its own.
        if report.events.iter().any(|event| event.reason == Reason::MemoryReset) {
            self.job = Recorded::default();
        }
        self.job.name_in_flink =
            report.job.as_ref().map(|job| JobKey::new(&job.name)).or(self.job.name_in_flink.take());
        let Some(name) = self.name.clone().or_else(|| self.job.name_in_flink.clone()) else { return };
        let running = seen.and_then(|seen| Some((seen, seen.observation.sample.as_ref().ok()?)));
        self.job.enrolment.ask(&self.archive, &name, running.is_some(), &layout);
        let job = self.job.enrolment.key().cloned().unwrap_or(name);
        let losses = self.archive.history.losses(&job);
        if self.job.losses.replace(losses).is_some_and(|told| told != losses) {
            // Without a layout, the new store would not know the vertices' names.
            self.job.layout = (0, 0.0);
            report.events.push(Reason::HistoryNotStored.because("the history was lost, and has been begun again"));
        }
        let (mut entry, now, recorded_layout) = (Entry::new(job.clone()), now(), self.job.layout);
        if let (Some((Seen { observation, workings: Some(workings), .. }, sample)), Some(assessment)) =
            (running, &report.assessment)
            && self.is_new(workings.job.ended.0)
        {
            let (at, fingerprint) = (workings.job.ended.0, fingerprint(observation, sample));
            self.job.last_sample = at;
            entry.add_samples(at, Measure::all(&workings.job, assessment));
            if fingerprint != self.job.layout.0 || (at - self.job.layout.1).abs() >= LAYOUT_EVERY {
                self.job.layout = (fingerprint, at);
                layout().inspect(|layout| entry.add_event(at, &Event::Layout(layout)));
            }
        }
        for note in self.job.journal.news(report) {
            entry.add_event(now, &Event::Note(&note));
        }
        self.note_rescale(report, &mut entry);

        let (is_in_trouble, dropped) =
            (self.archive.history.is_in_trouble(&job), self.job.enrolment.record(&self.archive, entry));
        if dropped > 0 {
            (self.job.layout, self.dropped) = (recorded_layout, self.dropped + dropped);
        } else if self.dropped > 0 && !is_in_trouble {
            let mut gap = Entry::new(job);
            let lost = format!("{} records before this one were dropped, as the store did not take them", self.dropped);
            gap.add_event(now + 0.002, &Event::Note(&Note::from(&Reason::HistoryNotStored.because(lost))));
            self.dropped = if self.job.enrolment.record(&self.archive, gap) == 0 { 0 } else { self.dropped };
        }
        if is_in_trouble || self.dropped > 0 {
            let why =
                format!("the history takes no records, and {} have been dropped; Weir's log says why", self.dropped);
            report.warnings.push(Reason::HistoryNotStored.because(why));
        }
    }

    /// An earlier moment is new too: the last one may have come from a clock that was ahead.
    fn is_new(&self, at: Seconds) -> bool {
        at.total_cmp(&self.job.last_sample).is_ne()
    }

    /// A rescale is recorded once its timing is over, or another has taken its place.
    fn note_rescale(&mut self, report: &Report, entry: &mut Entry) {
        let latest = report.last_rescale.as_ref().and_then(|last| last.timed);
        let before = std::mem::replace(&mut self.job.rescale, latest);
        let replaced = before.filter(|before| !before.is_over && latest.map(|latest| latest.sent) != Some(before.sent));
        for rescale in replaced.into_iter().chain(latest.filter(|latest| latest.is_over && before != Some(*latest))) {
            entry.add_event(rescale.sent.0, &Event::Rescale(&rescale));
        }
    }
}

/// Changes with the job's vertices and partitions, and once the size of its state is known.
fn fingerprint(seen: &Observation, sample: &Sample) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&seen.submission.id, seen.submission.started).hash(&mut hasher);
    seen.facts.checkpoints.as_ref().is_some_and(|checkpoints| checkpoints.latest.is_some()).hash(&mut hasher);
    for vertex in &sample.vertices {
        vertex.source.as_ref().and_then(|source| source.partitions).hash(&mut hasher);
    }
    hasher.finish()
}
