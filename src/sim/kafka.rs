//! A Kafka topic and Flink's readers of it, with the consumer's default fetches.
//!
//! A fetch takes all that a partition holds, up to 1 MiB, and the reader works through one partition's records before
//! the next. The consumer's count of what waits is as of that fetch.

use std::collections::VecDeque;
use std::rc::Rc;

use crate::engine::{BrokerSample, Offsets, Seconds, SourceSample, TimeLag, count};

/// `max.poll.records`, and the polls that Flink holds ahead of the record that it emits.
const POLL: f64 = 500.0;
const POLLS_AHEAD: usize = 4;
/// Fetches are simulated in steps of this long.
const STEP: Seconds = 0.125;

#[derive(Clone, smart_default::SmartDefault)]
pub struct Kafka {
    /// Each partition's part of the load.
    #[default(vec![1.0; 12])]
    pub weights: Vec<f64>,
    /// What 1 MiB holds.
    #[default(9000.0)]
    pub fetch_records: f64,
    /// A consumer with a `group.id` fetches each partition as it runs dry. One without fetches once all have.
    pub has_group: bool,
    /// A record's timestamp, from the time at which it was written.
    #[default(Some(Rc::new(|time| time)))]
    pub timestamp: Option<Rc<dyn Fn(Seconds) -> Seconds>>,
    pub is_broker_asked: bool,
    pub hides_offsets: bool,
}

#[derive(Clone, Default)]
struct Partition {
    share: f64,
    emitted: f64,
    fetched: f64,
    /// The end of the log at its last fetch, and the consumer's lag as of its last poll in this run.
    known_end: f64,
    lag: Option<f64>,
    has_emitted: bool,
}

/// Records of one partition.
type Chunk = (usize, f64);

#[derive(Clone, Default)]
struct Reader {
    partitions: Vec<usize>,
    fetched: VecDeque<Chunk>,
    polls: VecDeque<VecDeque<Chunk>>,
    /// The partition of its latest record, and all that it has read in this run.
    last: Option<usize>,
    /// The end of the last tick in which it read any. Flink's lag gauge stands still from then on.
    last_read_at: Seconds,
    records: f64,
    fetches: f64,
}

#[derive(Clone)]
pub struct Topic {
    settings: Kafka,
    /// How many records had arrived by each moment.
    log: VecDeque<(Seconds, f64)>,
    partitions: Vec<Partition>,
    readers: Vec<Reader>,
    random: fastrand::Rng,
}

impl Topic {
    pub fn new(settings: Kafka, readers: u32, seed: u64) -> Self {
        let total: f64 = settings.weights.iter().sum();
        let partitions =
            settings.weights.iter().map(|weight| Partition { share: weight / total, ..Partition::default() }).collect();
        let random = fastrand::Rng::with_seed(seed);
        let mut topic = Self { settings, log: [(0.0, 0.0)].into(), partitions, readers: Vec::new(), random };
        topic.restart(readers, 0.0);
        topic
    }

    /// These records arrived evenly in the time before the simulation began.
    pub fn begin_behind(&mut self, records: f64, time: Seconds) {
        self.log = [(-time, 0.0), (0.0, records)].into();
    }

    fn arrived(&self) -> f64 {
        self.log[self.log.len() - 1].1
    }

    pub fn append(&mut self, until: Seconds, records: f64) {
        self.log.push_back((until, self.arrived() + records));
    }

    /// Returns the backlog.
    pub fn restart(&mut self, readers: u32, replay: f64) -> f64 {
        for partition in &mut self.partitions {
            let (share, emitted) = (partition.share, (partition.emitted - replay * partition.share).max(0.0));
            *partition = Partition { share, emitted, fetched: emitted, ..Partition::default() };
        }
        let dealt = |first| (first..self.partitions.len()).step_by(readers as usize).collect();
        self.readers =
            (0..readers as usize).map(|first| Reader { partitions: dealt(first), ..Reader::default() }).collect();
        self.arrived() - self.partitions.iter().map(|partition| partition.emitted).sum::<f64>()
    }

    /// Each reader takes at most `each` records in the tick that has just been appended. Returns what each took.
    pub fn read(&mut self, each: f64, tick: Seconds) -> Vec<f64> {
        let before: Vec<f64> = self.readers.iter().map(|reader| reader.records).collect();
        let (from, to, steps) =
            (self.log[self.log.len() - 2].1, self.arrived(), crate::engine::whole(tick / STEP).max(1));
        for step in 1..=steps {
            let arrived = from + (to - from) * f64::from(step) / f64::from(steps);
            (0..self.readers.len()).for_each(|reader| self.emit(reader, each / f64::from(steps), arrived));
        }
        let now = self.log[self.log.len() - 1].0;
        let taken = |(reader, before): (&mut Reader, f64)| {
            if reader.records > before {
                reader.last_read_at = now;
            }
            reader.records - before
        };
        self.readers.iter_mut().zip(before).map(taken).collect()
    }

    fn emit(&mut self, at: usize, mut left: f64, arrived: f64) {
        while left > 0.0 {
            while self.readers[at].polls.len() < POLLS_AHEAD && self.poll(at, arrived) {}
            let reader = &mut self.readers[at];
            let Some((partition, records)) = reader.polls.front_mut().and_then(VecDeque::pop_front) else { return };
            let taken = records.min(left);
            (left, reader.records, reader.last) = (left - taken, reader.records + taken, Some(partition));
            self.partitions[partition].emitted += taken;
            self.partitions[partition].has_emitted = true;
            if taken < records {
                reader.polls[0].push_front((partition, records - taken));
            }
            reader.polls.retain(|poll| !poll.is_empty());
        }
    }

    /// Returns whether it got any records.
    fn poll(&mut self, at: usize, arrived: f64) -> bool {
        let reader = &mut self.readers[at];
        if reader.fetched.is_empty() || self.settings.has_group {
            let mut dry = reader.partitions.clone();
            dry.retain(|&partition| reader.fetched.iter().all(|chunk| chunk.0 != partition));
            self.random.shuffle(&mut dry);
            reader.fetches += f64::from(!dry.is_empty());
            for index in dry {
                let partition = &mut self.partitions[index];
                partition.known_end = arrived * partition.share;
                let records = (partition.known_end - partition.fetched).min(self.settings.fetch_records);
                if records > 1e-6 {
                    partition.fetched += records;
                    reader.fetched.push_back((index, records));
                }
            }
        }
        let (mut poll, mut room) = (VecDeque::new(), POLL);
        while let Some((index, records)) = reader.fetched.pop_front() {
            let (taken, partition) = (records.min(room), &mut self.partitions[index]);
            partition.lag = Some(partition.known_end - partition.fetched + records - taken);
            poll.push_back((index, taken));
            room -= taken;
            if taken < records {
                reader.fetched.push_front((index, records - taken));
            }
            if room <= 0.0 {
                break;
            }
        }
        let has_records = !poll.is_empty();
        reader.polls.extend(has_records.then_some(poll));
        has_records
    }

    /// Each reader's share of what this run has read.
    pub fn shares(&self) -> Vec<f64> {
        let all: f64 = self.readers.iter().map(|reader| reader.records).sum();
        self.readers.iter().map(|reader| reader.records / all.max(1e-9)).collect()
    }

    fn written_at(&self, partition: &Partition) -> Seconds {
        let position = partition.emitted / partition.share - 1e-3;
        let after = self.log.partition_point(|&(_, arrived)| arrived < position).clamp(1, self.log.len() - 1);
        let ((from, low), (to, high)) = (self.log[after - 1], self.log[after]);
        from + (to - from) * ((position - low) / (high - low).max(1e-9)).clamp(0.0, 1.0)
    }

    /// Replaces the exact backlog with what Flink and the broker would say.
    pub fn report(&self, now: Seconds, source: &mut SourceSample) -> (Option<Offsets>, Option<BrokerSample>) {
        let lag_of = |reader: &Reader| {
            reader.partitions.iter().filter_map(|&at| self.partitions[at].lag).reduce(|sum, one| sum + one)
        };
        let counts = || self.readers.iter().filter_map(lag_of).map(|lag| lag.max(0.0).floor());
        (source.backlog, source.longest_backlog) = (counts().reduce(|sum, one| sum + one), counts().reduce(f64::max));
        (source.is_backlog_stale, source.fetches) =
            (true, Some(self.readers.iter().map(|reader| reader.fetches).sum()));
        let age = |reader: &Reader| {
            let is_idle = reader.polls.is_empty() && reader.fetched.is_empty();
            let now = if is_idle { reader.last_read_at } else { now };
            Some(now - self.settings.timestamp.as_ref()?(self.written_at(&self.partitions[reader.last?])))
        };
        let ages: Vec<f64> = self.readers.iter().filter_map(age).collect();
        let mean = ages.iter().sum::<f64>() / count(self.readers.len());
        source.time_lag =
            ages.into_iter().reduce(f64::max).map(|longest| TimeLag { mean, longest, is_from_service: false });

        let offset = |partition: &Partition| partition.has_emitted.then(|| partition.emitted.floor());
        let offsets = (!self.settings.hides_offsets).then(|| self.partitions.iter().map(offset).collect());
        let waiting = || self.partitions.iter().map(|partition| self.arrived() * partition.share - partition.emitted);
        let broker = BrokerSample { backlog: waiting().sum(), longest_backlog: waiting().fold(0.0, f64::max) };
        (offsets, self.settings.is_broker_asked.then_some(broker))
    }
}
