//! Range queries, in pieces that stay within Prometheus' limits.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow, bail};
use http_body_util::{BodyExt, Limited};
use serde::Deserialize;
use url::Url;

use crate::engine::{Seconds, whole, words};
use crate::http::{self as web, Route};

/// Prometheus refuses more than 11,000 points of a series, and a query that loads too many samples.
const POINTS_AT_ONCE: u32 = 2000;
const SIZE_LIMIT: usize = 32 << 20;
/// Prometheus' own limit on a query.
const TIME_LIMIT: std::time::Duration = std::time::Duration::from_mins(2);

pub struct Prometheus {
    http: reqwest::Client,
    url: Url,
    token: Option<String>,
}

/// Evenly spaced moments.
#[derive(Clone, Copy)]
pub struct Grid {
    pub since: Seconds,
    pub step: Seconds,
    pub points: u32,
}

pub type Labels = BTreeMap<String, String>;
/// For each set of labels, a value at each point of a grid. It is NaN where there is none.
pub type Series = BTreeMap<Labels, Vec<f64>>;

#[derive(Deserialize)]
struct Reply {
    data: Option<Matrix>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct Matrix {
    result: Vec<Row>,
}

#[derive(Deserialize)]
struct Row {
    metric: Labels,
    values: Vec<(Seconds, String)>,
}

impl Prometheus {
    pub fn new(mut url: Url, token: Option<String>) -> anyhow::Result<Self> {
        let http = web::builder(Route::to(&url)).timeout(TIME_LIMIT).build()?;
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(["api", "v1", "query_range"]);
        }
        Ok(Self { http, url, token })
    }

    /// `most` bounds the series, since each takes room for the whole grid.
    pub(super) async fn range(&self, query: &str, grid: Grid, most: usize) -> anyhow::Result<Series> {
        let mut series = Series::new();
        for first in (0..grid.points).step_by(POINTS_AT_ONCE as usize) {
            let [start, end] =
                [first, (first + POINTS_AT_ONCE).min(grid.points) - 1].map(|point| grid.at(point).to_string());
            let body = self
                .get(&[("query", query), ("start", &start), ("end", &end), ("step", &grid.step.to_string())])
                .await?;
            add(&mut series, &body, grid, most).with_context(|| format!("cannot use the reply of {}", self.url))?;
        }
        Ok(series)
    }

    async fn get(&self, query: &[(&str, &str)]) -> anyhow::Result<bytes::Bytes> {
        let (mut request, url) = (self.http.get(self.url.clone()).query(query), &self.url);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let response =
            request.send().await.map_err(|error| anyhow!("cannot reach {url}: {}", web::root_cause(&error)))?;
        match response.status().as_u16() {
            401 | 403 => bail!(
                "{url} answered {}; give a token that it takes in --prometheus-token-file or WEIR_PROMETHEUS_TOKEN",
                response.status()
            ),
            // Prometheus says in the body what is wrong with a query.
            200 | 400 | 422 | 503 => {}
            _ => bail!(
                "{url} answered {}; --prometheus takes the address under which /api/v1 is served",
                response.status()
            ),
        }
        let body = Limited::new(http::Response::from(response).into_body(), SIZE_LIMIT).collect().await;
        Ok(body.map_err(|error| anyhow!("cannot read the reply of {url}: {error}"))?.to_bytes())
    }
}

impl Grid {
    pub fn at(self, point: u32) -> Seconds {
        self.since + f64::from(point) * self.step
    }
}

fn add(series: &mut Series, body: &[u8], grid: Grid, most: usize) -> anyhow::Result<()> {
    let reply: Reply = serde_json::from_slice(body).map_err(|_| anyhow!("it is not that of Prometheus' query API"))?;
    let Some(matrix) = reply.data.filter(|_| reply.error.is_none()) else {
        bail!("Prometheus refused the query: {}", words::printable(&reply.error.unwrap_or_default(), 300));
    };
    for row in matrix.result {
        if series.len() >= most && !series.contains_key(&row.metric) {
            bail!("it holds more than {most} vertices; choose one job with --job and --prometheus-label");
        }
        let values = series.entry(row.metric).or_insert_with(|| vec![f64::NAN; grid.points as usize]);
        for (at, text) in row.values {
            let value = text.parse().ok().filter(|value: &f64| (0.0..1e18).contains(value));
            if let Some((place, value)) =
                values.get_mut(whole(((at - grid.since) / grid.step).round()) as usize).zip(value)
            {
                *place = value;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPLY: &str = r#"{"status":"success","data":{"resultType":"matrix","result":[{"metric":{"task_id":"a"},"values":[[100,"1"],[120,"NaN"],[130,"3e2"],[9e99,"4"]]}]}}"#;
    const GRID: Grid = Grid { since: 100.0, step: 10.0, points: 4 };

    #[test]
    fn gaps_and_numbers_that_are_none_stay_unknown() {
        let mut series = Series::new();
        add(&mut series, REPLY.as_bytes(), GRID, 1).unwrap();
        assert_eq!(format!("{:?}", series.into_values().collect::<Vec<_>>()), "[[1.0, NaN, NaN, 300.0]]");
    }

    #[test]
    fn no_damage_to_a_reply_causes_a_panic_or_a_number_that_is_none() {
        let (mut random, mut taken) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let (mut body, mut series) = (REPLY.as_bytes().to_vec(), Series::new());
            for _ in 0..random.u8(1..4) {
                let at = random.usize(..body.len());
                body[at] = random.choice(*b"0129-e.,[]{}\"NIn\xff").unwrap();
            }
            taken += usize::from(add(&mut series, &body, GRID, 1).is_ok());
            assert!(series.values().flatten().all(|value| value.is_nan() || (0.0..1e18).contains(value)));
        }
        assert!(taken > 500, "{taken}");
    }
}
