//! Replays an Azure request log on inference-lab, and prints the mean latency and first-token time
//! as JSON.
//!
//! Arguments: the log, the number of replicas, and how many times slower than the usual timing each
//! step is.

use std::error::Error;

use inference_lab::request::Request;
use inference_lab::simulation::{Engine, Topology};
use serde_json::{from_value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [log, replicas, slowdown] = &arguments[..] else {
        return Err("give LOG REPLICAS SLOWDOWN".into());
    };
    let mut engine = engine(replicas.parse()?, slowdown.parse()?)?;
    let mut requests = read(log)?.into_iter().peekable();
    let (mut count, mut latency, mut ttft) = (0_u32, 0.0, 0.0);
    while requests.peek().is_some() || !engine.is_idle() {
        // Feeding arrivals as they fall due keeps its event queue short, which is its fastest way.
        let next_event = engine.next_event_time().unwrap_or(f64::INFINITY);
        if let Some(request) = requests.next_if(|request| request.arrival_time <= next_event) {
            engine.submit(request);
            continue;
        }
        for done in engine.step()?.completions {
            (count, latency, ttft) = (count + 1, latency + done.e2e(), ttft + done.ttft());
        }
    }
    let mean_ms = |sum: f64| sum / f64::from(count) * 1e3;
    println!(
        "{}",
        json!({ "completed": count, "latency_ms": mean_ms(latency), "ttft_ms": mean_ms(ttft) })
    );
    Ok(())
}

fn engine(replicas: u32, slowdown: f64) -> Result<Engine> {
    let [t0, tp, td, tk] = [6e-3, 28e-6, 20e-6, 45e-9].map(|secs| secs * slowdown);
    let step_cost = json!({ "model": "linear", "t0": t0, "tp": tp, "td": td, "tk": tk });
    let cluster =
        from_value(json!({ "hardware": "h100", "num_workers": replicas, "step_cost": step_cost }))?;
    let scheduler = from_value(json!({
        "max_num_batched_tokens": 8192,
        "max_num_seqs": 256,
        "policy": "fcfs",
        "enable_chunked_prefill": true,
        "block_size": 16,
    }))?;
    let topology = Topology::aggregated(
        cluster,
        inference_lab::catalog::model("llama-3.1-8b-instruct")?,
        scheduler,
    )?;
    Ok(Engine::new(topology.with_router(&from_value(
        json!({ "policy": "round_robin" }),
    )?)))
}

/// The log lies within one day.
fn read(path: &str) -> Result<Vec<Request>> {
    let (mut requests, mut first) = (Vec::new(), None);
    for (index, line) in std::fs::read_to_string(path)?.lines().skip(1).enumerate() {
        let cells: Vec<&str> = line.split([' ', ':', ',']).collect();
        let [_, hours, minutes, secs, input, output] = cells[..] else {
            return Err(format!("bad row: {line}").into());
        };
        let time = hours.parse::<f64>()? * 3600.0
            + minutes.parse::<f64>()? * 60.0
            + secs.parse::<f64>()?;
        requests.push(Request::new(
            index.to_string(),
            0,
            time - *first.get_or_insert(time),
            input.parse()?,
            output.parse()?,
        ));
    }
    Ok(requests)
}
