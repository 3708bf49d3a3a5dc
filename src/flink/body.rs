//! Reads replies within one allowance of memory, so that a JobManager that sends too much costs only its own job.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use serde::de::{DeserializeOwned, Error as _};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use super::Error;
use crate::http::TIME_LIMIT;

/// A vertex with Flink's most subtasks, 32,768, takes about 24 MiB to describe, in 100,000 objects.
const SIZE_LIMIT: usize = 32 << 20;
const MOST_OBJECTS: usize = 150_000;
/// No more of a refusal is read. A stack trace is far shorter.
const LONGEST_REFUSAL: usize = 128 << 10;
/// A reply that grows past one of these sizes needs a place in its lane. Those of most jobs need none.
static LANES: [(usize, Semaphore); 2] = [(128 << 10, Semaphore::const_new(32)), (1 << 20, Semaphore::const_new(1))];
const LONGEST_BAN: Duration = Duration::from_mins(10);

pub struct Body {
    pub bytes: Vec<u8>,
    places: Vec<SemaphorePermit<'static>>,
}

/// One JobManager's use of the lanes. Each time that it breaks off in one, it stays out for twice as long.
#[derive(Debug, Default)]
pub struct BodyReader {
    ban: Mutex<Option<(Instant, Duration)>>,
}

impl BodyReader {
    pub async fn read(
        &self,
        response: http::Response<impl BodyExt<Data = Bytes, Error = Error> + Unpin>,
        url: impl Fn() -> String,
    ) -> Result<Body, Error> {
        let (is_refusal, mut frames) = (!response.status().is_success(), response.into_body());
        let mut body = Body { bytes: Vec::new(), places: Vec::new() };
        let mut last_wait_ended = Instant::now();
        while let Some(frame) = frames.frame().await {
            // A request may have run out of time while it queued, which is not its server's fault.
            let is_at_fault = !body.places.is_empty() && last_wait_ended.elapsed() > TIME_LIMIT / 10;
            let chunk = frame.inspect_err(|_| self.ban_if(is_at_fault))?.into_data().unwrap_or_default();
            let length = body.bytes.len() + chunk.len();
            if is_refusal && length > LONGEST_REFUSAL {
                break;
            } else if length > SIZE_LIMIT {
                self.ban_if(true);
                return Err(Error::TooLarge { url: url(), limit: SIZE_LIMIT });
            }
            while let Some((_, lane)) = LANES.get(body.places.len()).filter(|(from, _)| length > *from) {
                if self.ban.lock().is_some_and(|(since, length)| since.elapsed() < length) {
                    return Err(Error::LargeRepliesFail { url: url(), limit: SIZE_LIMIT });
                }
                body.places.extend(lane.acquire().await);
                last_wait_ended = Instant::now();
                // All at once: the allocator would keep each step of a buffer that grows, and only written pages count.
                body.bytes.reserve(LANES.get(body.places.len()).map_or(SIZE_LIMIT, |(next, _)| *next));
            }
            body.bytes.extend_from_slice(&chunk);
        }
        if !body.places.is_empty() {
            *self.ban.lock() = None;
        }
        Ok(body)
    }

    fn ban_if(&self, is_at_fault: bool) {
        if is_at_fault {
            let mut ban = self.ban.lock();
            *ban = Some((Instant::now(), ban.map_or(TIME_LIMIT * 3, |(_, last)| (last * 2).min(LONGEST_BAN))));
        }
    }
}

/// Millions of tiny objects would take many times the memory of their text.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    if bytes.iter().filter(|byte| b"{[".contains(byte)).nth(MOST_OBJECTS).is_some() {
        return Err(serde_json::Error::custom("too many objects"));
    }
    serde_json::from_slice(bytes)
}

#[cfg(test)]
mod tests {
    use http_body_util::Full;

    use super::*;

    async fn read(reader: &BodyReader, status: u16, length: usize) -> Result<Body, Error> {
        let frames = Full::new(Bytes::from(vec![b' '; length])).map_err(|never| match never {});
        reader.read(http::Response::builder().status(status).body(frames).unwrap(), String::new).await
    }

    #[tokio::test]
    async fn large_replies_take_turns_and_a_server_that_floods_stays_out_while_small_ones_never_wait() {
        let [first, second, flooding] = [(); 3].map(|()| BodyReader::default());
        let held = read(&first, 200, 2 << 20).await.unwrap();
        let mut queued = Box::pin(read(&second, 200, 2 << 20));
        assert!(tokio::time::timeout(Duration::from_millis(50), &mut queued).await.is_err());
        assert!(read(&second, 200, 500_000).await.is_ok());
        assert!(read(&second, 500, 31 << 20).await.unwrap().bytes.is_empty());
        drop(held);
        assert_eq!(queued.await.unwrap().bytes.len(), 2 << 20);

        assert!(matches!(read(&flooding, 200, 33 << 20).await, Err(Error::TooLarge { .. })));
        assert!(matches!(read(&flooding, 200, 2 << 20).await, Err(Error::LargeRepliesFail { .. })));
        assert!(read(&flooding, 200, 1000).await.is_ok());
    }

    #[test]
    fn a_reply_of_countless_tiny_objects_is_not_parsed() {
        let list = |objects| parse::<Vec<serde_json::Value>>(format!("[{}{{}}]", "{},".repeat(objects)).as_bytes());
        assert!(list(100_000).is_ok() && list(MOST_OBJECTS).is_err());
    }
}
