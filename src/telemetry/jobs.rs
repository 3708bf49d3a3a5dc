//! The series of each job and vertex. They are written out from the job's last step, so none can go stale.

use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, MetricEncoder};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;

use crate::board::{self, Card, OUTCOMES};
use crate::engine::{Level, ProblemKind, RestartKind, Subject, VertexReport, words};

const MOST_VERTICES: usize = 50;

/// A name, its help, and how it is read.
type Gauge = (&'static str, &'static str, fn(&VertexReport) -> Option<f64>);

const VERTEX_GAUGES: [Gauge; 7] = [
    ("weir_vertex_backpressure_level", "0 for OK, 1 for LOW, 2 for HIGH.", |vertex| match vertex.level {
        Level::Unknown => None,
        Level::Ok => Some(0.0),
        Level::Low => Some(1.0),
        Level::High => Some(2.0),
    }),
    ("weir_vertex_utilization_ratio", "The mean share of time that its subtasks are busy.", |vertex| vertex.busy),
    ("weir_vertex_input_buffer_usage_ratio", "The usage of its fullest input pool.", |vertex| {
        vertex.input_buffer_usage
    }),
    ("weir_vertex_output_buffer_usage_ratio", "The usage of its fullest output pool.", |vertex| {
        vertex.output_buffer_usage
    }),
    ("weir_vertex_backlog_records", "Records that wait for a source.", |vertex| vertex.backlog),
    ("weir_vertex_parallelism", "The subtasks that run.", |vertex| Some(vertex.parallelism.into())),
    ("weir_vertex_recommended_parallelism", "The subtasks that Weir would give it.", |vertex| {
        Some(vertex.recommended_parallelism.into())
    }),
];

impl Card {
    fn labels(&self) -> Vec<(&str, &str)> {
        let own = [("namespace", &*self.owner.namespace), ("autoscaler", &self.owner.autoscaler)];
        own.into_iter().chain(self.labels.iter().map(|(name, value)| (&**name, &**value))).collect()
    }

    fn gauge(&self, family: &mut MetricEncoder, labels: &[(&str, &str)], value: f64) -> fmt::Result {
        family.encode_family(&(self.labels(), labels))?.encode_gauge(&value)
    }
}

#[derive(Debug)]
pub(super) struct AllJobs;

impl Collector for AllJobs {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let jobs = board::cards();
        let mut write = |name: &str, help: &str, kind, each: &dyn Fn(&Card, &mut MetricEncoder) -> fmt::Result| {
            let mut family = encoder.encode_descriptor(name, help, None, kind)?;
            jobs.iter().try_for_each(|job| each(job, &mut family))
        };

        write("weir_job_state", "What Weir does, or why it holds still.", MetricType::Gauge, &|job, family| {
            job.gauge(family, &[("state", &job.report.finding.reason.to_string())], 1.0)
        })?;
        write(
            "weir_job_lag_seconds",
            "How long the oldest unread record has waited.",
            MetricType::Gauge,
            &|job, family| {
                let lag = job.report.assessment.as_ref().and_then(|all| all.lag_seconds);
                lag.map_or(Ok(()), |lag| job.gauge(family, &[], lag))
            },
        )?;
        write("weir_job_rescales", "Rescales, by how they ended.", MetricType::Counter, &|job, family| {
            job.counts.rescales.iter().zip(OUTCOMES).try_for_each(|(&count, (_, outcome))| {
                ConstCounter::new(count).encode(family.encode_family(&(job.labels(), [("outcome", outcome)]))?)
            })
        })?;
        write("weir_job_restarts", "Restarts of the job, by their cause.", MetricType::Counter, &|job, family| {
            job.counts.restarts.iter().zip(RestartKind::ALL).try_for_each(|(&count, kind)| {
                ConstCounter::new(count).encode(family.encode_family(&(job.labels(), [("cause", kind.to_string())]))?)
            })
        })?;
        write(
            "weir_job_slot_seconds",
            "The slots that the job has held, times the seconds.",
            MetricType::Counter,
            &|job, family| {
                ConstCounter::new(job.counts.slot_seconds.round()).encode(family.encode_family(&job.labels())?)
            },
        )?;
        write(
            "weir_job_watched_seconds",
            "The time over which its slots were counted.",
            MetricType::Counter,
            &|job, family| ConstCounter::new(job.counts.watched.round()).encode(family.encode_family(&job.labels())?),
        )?;
        write(
            "weir_job_needed_slots",
            "The slots that would carry its present load for good.",
            MetricType::Gauge,
            &|job, family| {
                job.report.assessment.as_ref().map_or(Ok(()), |all| job.gauge(family, &[], all.needed_slots.into()))
            },
        )?;
        write("weir_job_problem", "Something that needs a person.", MetricType::Gauge, &|job, family| {
            job.open.iter().filter(|open| open.problem != ProblemKind::Bottleneck).try_for_each(|open| {
                let problem = open.problem.to_string();
                job.gauge(family, &[&[("problem", problem.as_str())], &place(open)[..]].concat(), 1.0)
            })
        })?;
        write("weir_vertex_bottleneck", "A vertex that holds its job back.", MetricType::Gauge, &|job, family| {
            let mut bottlenecks = job.open.iter().filter(|open| open.problem == ProblemKind::Bottleneck);
            bottlenecks.try_for_each(|open| job.gauge(family, &place(open), 1.0))
        })?;
        for (name, help, read) in VERTEX_GAUGES {
            write(name, help, MetricType::Gauge, &|job, family| {
                job.report.assessment.iter().flat_map(|all| all.worst(MOST_VERTICES)).try_for_each(|vertex| {
                    let labels = [("vertex", &*words::label(&vertex.name)), ("vertex_id", &vertex.id)];
                    read(vertex).map_or(Ok(()), |value| job.gauge(family, &labels, value))
                })
            })?;
        }
        Ok(())
    }
}

fn place(subject: &Subject) -> [(&str, &str); 3] {
    [("vertex", &subject.vertex), ("vertex_id", &subject.vertex_id), ("cause", &subject.cause)]
}
