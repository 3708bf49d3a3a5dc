//! A stand-in for a Kafka broker, and a stand-in job that reads from it.
//!
//! Its one topic, `eu.orders`, has 100 partitions. The first ends at offset 5,000 and the others at 1,100, and the job
//! has read 1,000 records of each.

use std::io;
use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{JobManager, Server};

const TOPIC: &str = "eu.orders";
const PARTITIONS: i32 = 100;
const METADATA: u8 = 3;

type Alter = Box<dyn FnMut(&mut [u8]) + Send>;

#[derive(Default)]
struct Shared {
    /// The port that it gives as the leader's.
    advertised: u16,
    is_hung: bool,
    alter: Option<Alter>,
    connections: usize,
    requests: Vec<Vec<u8>>,
}

pub struct StandInBroker {
    /// `HOST:PORT`.
    pub address: String,
    shared: Arc<Mutex<Shared>>,
    server: Server,
}

impl StandInBroker {
    pub const BACKLOG: f64 = 4000.0 + 99.0 * 100.0;

    pub fn start() -> Self {
        let shared = Arc::<Mutex<Shared>>::default();
        let own = Arc::clone(&shared);
        let server = Server::start(|listener| async move {
            while let Ok((stream, _)) = listener.accept().await {
                own.lock().unwrap().connections += 1;
                tokio::spawn(serve(stream, Arc::clone(&own)));
            }
        });
        shared.lock().unwrap().advertised = server.port;
        Self { address: format!("127.0.0.1:{}", server.port), shared, server }
    }

    /// A JobManager whose source shows the metrics of Flink's `KafkaSource`.
    pub fn job() -> JobManager {
        JobManager::start(&["Source: orders", "store"], 1, 2).altering(|_, reply| {
            let Some(metrics) = reply.as_array_mut() else { return };
            metrics.retain(|one| one["max"].is_number() || !one["id"].to_string().contains("Offset"));
            let mut names = metrics.iter().filter(|one| one["max"].is_null()).filter_map(|one| one["id"].as_str());
            if let Some(operator) = names.find_map(|name| Some(name.strip_prefix("Source__")?.split_once('.')?.0)) {
                let topic = format!("Source__{operator}.KafkaSourceReader.topic.eu_orders");
                metrics
                    .extend((0..PARTITIONS).map(|at| json!({"id": format!("{topic}.partition.{at}.currentOffset")})));
            }
            for one in
                metrics.iter_mut().filter(|one| one["max"].is_number() && one["id"].to_string().contains("Offset"))
            {
                one["max"] = json!(999);
            }
        })
    }

    pub fn advertise(&self, leader: &Self) {
        self.shared.lock().unwrap().advertised = leader.server.port;
    }

    /// While it hangs, it reads requests and answers none.
    pub fn hang(&self, is_hung: bool) {
        self.shared.lock().unwrap().is_hung = is_hung;
    }

    /// `alter` gets the body of each reply.
    pub fn alter(&self, alter: impl FnMut(&mut [u8]) + Send + 'static) {
        self.shared.lock().unwrap().alter = Some(Box::new(alter));
    }

    pub fn connections(&self) -> usize {
        self.shared.lock().unwrap().connections
    }

    /// Each without its length, and so beginning with its API key.
    pub fn requests(&self) -> Vec<Vec<u8>> {
        self.shared.lock().unwrap().requests.clone()
    }
}

async fn serve(mut stream: TcpStream, shared: Arc<Mutex<Shared>>) -> io::Result<()> {
    loop {
        let mut request = vec![0; stream.read_u32().await? as usize];
        stream.read_exact(&mut request).await?;
        let reply = {
            let shared = &mut *shared.lock().unwrap();
            shared.requests.push(request.clone());
            if shared.is_hung {
                continue;
            }
            let mut body =
                if request[1] == METADATA { metadata(&request, shared.advertised) } else { offsets(&request) };
            shared.alter.iter_mut().for_each(|alter| alter(&mut body));
            [&request[4..8], &int(0), &body].concat()
        };
        stream.write_all(&[int(reply.len().try_into().unwrap()), reply].concat()).await?;
    }
}

fn int(value: i32) -> Vec<u8> {
    value.to_be_bytes().into()
}

fn text(value: &str) -> Vec<u8> {
    [&u16::try_from(value.len()).unwrap().to_be_bytes(), value.as_bytes()].concat()
}

/// Version 4.
fn metadata(request: &[u8], port: u16) -> Vec<u8> {
    let cluster = [int(1), int(1), text("127.0.0.1"), int(port.into()), text(""), text(""), int(1), int(1)].concat();
    if request.ends_with(b"eu_orders\0") {
        return [cluster, vec![0, 3], text("eu_orders"), vec![0], int(0)].concat();
    }
    let partitions = (0..PARTITIONS).flat_map(|at| [vec![0, 0], int(at), int(1), int(0), int(0)].concat());
    [cluster, vec![0, 0], text(TOPIC), vec![0], int(PARTITIONS), partitions.collect()].concat()
}

/// Version 2.
fn offsets(request: &[u8]) -> Vec<u8> {
    let wants_start = request.ends_with(&(-2_i64).to_be_bytes());
    let offset = |at| {
        if wants_start {
            0
        } else if at == 0 {
            5000
        } else {
            1100
        }
    };
    let partitions = (0..PARTITIONS).flat_map(|at| [int(at), vec![0; 14], int(offset(at))].concat());
    [int(1), text(TOPIC), int(PARTITIONS), partitions.collect()].concat()
}
